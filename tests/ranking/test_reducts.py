from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import ruleprune as rp
from inducers import DRSA

NAMES = ["x0", "x1", "x2", "x3"]


def consistent_rows(X, y, names, directions):
    def in_cone(row, other):
        """Tell whether the other row meets the conditions that a rule from this row would have."""
        for name in names:
            own, theirs, word = X[name][row], X[name][other], directions[name]
            if word == "unordered":
                meets = theirs == own
            else:
                meets = theirs >= own if (word == "gain") == (y[row] > y[other]) else theirs <= own
            if not (meets or np.isnan(own)):
                return False
        return True

    pairs = permutations(range(len(y)), 2)
    return set(range(len(y))) - {a for a, b in pairs if y[a] != y[b] and in_cone(a, b)}


def brute_force(X, y, directions):
    X, found = {name: column.tolist() for name, column in X.items()}, []
    whole = consistent_rows(X, y, list(X), directions)
    for names in (each for size in range(len(X) + 1) for each in combinations(X, size)):
        is_minimal = not any(set(shorter) <= set(names) for shorter in found)
        if is_minimal and consistent_rows(X, y, names, directions) == whole:
            found.append(names)
    return found


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans())
def test_reducts_and_the_core_equal_brute_force(seed, by_dominance):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 16), rng.integers(1, 8)
    cells = rng.integers(rng.integers(2, 5), size=shape)
    X = pd.DataFrame(np.where(rng.random(shape) < rng.choice([0, 0.15]), np.nan, cells))
    X, y = X.add_prefix("a"), np.append([0, 1], rng.integers(3, size=len(X) - 2))
    words = ["gain", "cost", "unordered"] if by_dominance else ["unordered"]
    directions = {name: str(rng.choice(words)) for name in X}
    expected, given = brute_force(X, y, directions), directions if by_dominance else None
    assert rp.reducts(X, y, directions=given) == expected
    consistent = consistent_rows(X.to_dict("list"), y, list(X), directions)
    found = rp.approximations(X, y, directions=given)
    assert set(X.index[~found.boundary.any(axis=1)]) == consistent
    assert found.quality == len(consistent) / len(X)
    assert set(rp.reduct_core(X, y, directions=given)) == set(X).intersection(*expected)
    assert set() < set(rp.reducts(X, y, directions=given, search="greedy")) <= set(expected)


def test_more_than_64_attributes():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(3, size=(20, 7))).add_prefix("a"), rng.integers(2, size=20)
    padded = pd.concat([X.iloc[:, :3], pd.DataFrame(np.zeros((20, 70))), X.iloc[:, 3:]], axis=1)
    assert rp.reducts(padded, y) == rp.reducts(X, y) != [()]


def test_past_the_limit_the_greedy_search_takes_over_and_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(40, 14)), rng.integers(2, size=40)
    every = rp.reducts(X, y)
    assert rp.reducts(X, y, max_reducts=len(every)) == every
    with pytest.warns(rp.RulePruneWarning, match="max_reducts=30.*greedy search found"):
        assert set() < set(rp.reducts(X, y, max_reducts=30)) < set(every)
    with pytest.raises(rp.LimitError, match="search='greedy'"):
        rp.reducts(X, y, max_reducts=30, search="all")


def test_fractions_are_cut_unless_told_otherwise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.random(60), "signal": np.arange(60) / 7})
    assert rp.reducts(X, X.signal > 4) == [("signal",)]
    assert rp.reducts(X, X.signal > 4, discretise=None) == [("noise",), ("signal",)]


def test_nothing_is_cut_unasked_where_that_would_lower_the_quality():
    X, y = load_iris(return_X_y=True)
    assert rp.reducts(X, y) == rp.reducts(X, y, discretise=None) == list(combinations(NAMES, 3))
    assert len(rp.reducts(X, y, discretise="mdl")) == 1


def test_drsa_decides_exactly_the_rows_in_a_lower_approximation():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(4, size=(40, 4))).add_prefix("a"), rng.integers(2, size=40)
    X = X.mask(rng.random(X.shape) < 0.15)
    lower = rp.approximations(X, y, directions="gain").lower.any(axis=1)
    assert 0 < lower.sum() < len(X)
    for columns in [X.columns, *rp.reducts(X, y, directions="gain")]:
        decided = DRSA("gain").fit(X[list(columns)], y).rules_.predict(X) == y
        assert decided.tolist() == lower.tolist()


def test_variable_consistency_by_either_measure():
    X, y = np.arange(10)[:, None], [0, 0, 0, 0, 0, 1, 1, 1, 1, 0]

    def sizes(**level):
        return rp.approximations(X, y, directions="gain", **level).lower.sum().tolist()

    assert sizes() == sizes(epsilon=0.16) == [5, 0]
    assert sizes(epsilon=0.17) == [5, 4]  # One of the six rows outside lies in each cone.
    assert sizes(consistency=0.75) == [5, 2]


def test_the_ranking_weighs_reducts():
    X, y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], [0, 1, 1, 0]
    assert rp.reduct_ranking(X, y, "equal").scores.tolist() == [0.5] * 3
    assert rp.reduct_ranking(X, y).scores == pytest.approx([2 / 3, 1 / 3, 1 / 3])


def test_the_rules_within_a_dominance_reduct_still_fit_the_table():
    X, y, _, _ = rp.load_novels()
    X = X.iloc[:, :12]
    rules = DRSA().fit(X, y).rules_
    kept = rp.prune(rules, X, y, [rp.WithinReduct(directions="auto")]).rules
    assert kept.attributes in rp.reducts(X, y, directions="auto")
    assert len(kept) < len(rules)
    assert kept.predict(X).tolist() == rules.predict(X).tolist()


def test_a_given_reduct_needs_no_table_and_is_checked():
    rules = rp.RuleSet([rp.Rule([rp.Condition(name, ">", 0)], 1) for name in ("age", "debt")])
    assert rp.prune(rules, steps=[rp.WithinReduct(["debt"])]).rules.ids.tolist() == [1]
    with pytest.raises(rp.RulePruneError, match="Did you mean 'debt'"):
        rp.prune(rules, steps=[rp.WithinReduct(["debts"])])


def test_the_units_of_a_measurement_do_not_change_the_reducts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.permutation(60), "smokes": np.arange(60) % 2})
    assert rp.reducts(X, X["smokes"])[0] == rp.reducts(X / [10, 1], X["smokes"])[0] == ("smokes",)
    assert len(rp.reducts(X, X["smokes"])) == 1
