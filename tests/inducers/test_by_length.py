import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleprune as rp
from inducers import RRules, Rules
from inducers import rules as pure_bodies
from tests.inducers import plain

METHODS = {"rules": Rules, "rrules": RRules}


@pytest.mark.parametrize("method", [Rules, RRules])
@settings(max_examples=100)
@given(table=plain.nominal_tables(), max_length=st.sampled_from([None, None, None, 2, 9]))
def test_the_search_follows_its_definition(method, table, max_length):
    rules = method(max_length=max_length).fit(*table).rules_
    assert plain.listed(rules) == plain.by_length(*table, method is RRules, max_length)


def test_a_search_of_many_batches_finds_each_shortest_pure_body():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(60, size=(4000, 14))).add_prefix("c")
    X, y = pd.concat([X, X]), np.r_[rng.integers(2, size=4000), np.zeros(4000, int)]
    rules = Rules(max_length=2, nominal="all").fit(X, y).rules_
    pure = sum(
        (pd.Series(y).groupby([X[one].to_numpy(), X[other].to_numpy()]).nunique() == 1).sum()
        for one in X
        for other in X
        if one < other
    )
    assert len(rules) == pure > pure_bodies._BODIES_A_CALL


def test_the_example_of_the_rrules_paper():
    X = pd.DataFrame({"A": [1, 1, 2, 2, 2], "B": [1, 1, 1, 2, 2], "C": [1, 1, 2, 1, 2]})
    y, idle = [0, 0, 1, 2, 3], ((("B", 1), ("C", 1)), 0)
    assert idle in plain.listed(Rules(nominal="all").fit(X, y).rules_)
    assert idle not in plain.listed(RRules(nominal="all").fit(X, y).rules_)


def test_contradictory_rows_do_not_send_rrules_through_every_length():
    X = pd.DataFrame(np.random.default_rng(0).choice(["a", "b"], (50, 80)))
    y = (X[0] == "a").astype(int).tolist()
    X.iloc[1], X.iloc[2] = X.iloc[0], X.iloc[3]
    X.iloc[2, 5:] = None
    X[80] = ["same", "same", None, "too", *(f"row {at}" for at in range(46))]
    y[:4] = 0, 1, 0, 1
    rules = RRules().fit(X, y).rules_
    assert sorted(set(rules.lengths)) == [1, 81]


@pytest.mark.parametrize("method", [Rules, RRules])
def test_a_wide_table_is_refused_with_a_length_that_fits(method):
    rng = np.random.default_rng(0)
    X, y = rng.choice(["a", "b"], (500, 300)), rng.integers(2, size=500)
    with pytest.raises(rp.LimitError, match="300 attributes.*Set max_length=2"):
        method().fit(X, y)
    assert not len(method(max_length=2).fit(X, y).rules_)


@pytest.mark.parametrize("method", [Rules, RRules])
def test_max_rules_refuses_and_never_truncates(method):
    X, y = [["a"], ["b"], ["c"], ["c"]], [0, 1, 0, 1]
    assert len(method(max_rules=3).fit(X, y).rules_) == 3
    with pytest.raises(rp.LimitError, match="max_rules=2"):
        method(max_rules=2).fit(X, y)


@pytest.mark.parametrize("line", range(18))
def test_table_3_of_the_rrules_paper(shared, line):
    expected = pd.read_csv(shared / "expected" / "rrules-table3.tsv", sep="\t").iloc[line]
    is_split, stem = pd.notna(expected.test_accuracy), shared / "data" / "rrules" / expected.data
    X, y = rp.read_table(f"{stem}-train.csv" if is_split else f"{stem}.csv")
    fitted = METHODS[expected.method](nominal="all").fit(X, y)
    rules = fitted.rules_
    assert len(rules) == expected.rules
    assert round(100 * np.mean(rules.support / rules.covered), 2) == expected.mean_precision
    assert round(100 * rules.covered.sum() / len(X), 2) == expected.total_coverage
    if is_split:
        accuracy = fitted.score(*rp.read_table(f"{stem}-test.csv"))
        assert round(100 * accuracy, 2) == expected.test_accuracy
