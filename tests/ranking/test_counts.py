import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import ruleprune as rp
from ruleprune.binning.cuts import mdl_cuts, midpoints
from ruleprune.ranking.lookup import OF_ROWS


def entropy(items):
    return -sum(n / len(items) * math.log2(n / len(items)) for n in Counter(items).values())


def plain_cuts(pairs):
    values, whole = sorted({value for value, _ in pairs}), [label for _, label in pairs]
    best = None
    for low, high in itertools.pairwise(values):
        below = [label for value, label in pairs if value <= low]
        above = [label for value, label in pairs if value > low]
        left = (len(below) * entropy(below) + len(above) * entropy(above)) / len(pairs)
        if best is None or left < best[0] - 1e-12:
            best = left, (low + high) / 2, below, above
    if best is None:
        return []
    left, cut, below, above = best
    spread = [len(set(part)) * entropy(part) for part in (whole, below, above)]
    delta = math.log2(3 ** len(set(whole)) - 2) - spread[0] + spread[1] + spread[2]
    if entropy(whole) - left <= max((math.log2(len(values) - 1) + delta) / len(pairs), 1e-12):
        return []
    lower, upper = ([pair for pair in pairs if (pair[0] > cut) == side] for side in (False, True))
    return [*plain_cuts(lower), cut, *plain_cuts(upper)]


runs = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.integers(1, 9)), max_size=14)


@given(runs)
def test_cuts_are_those_of_the_plain_method(runs):
    pairs = [(value, label) for value, label, times in runs for _ in range(times)]
    values = np.array([value for value, _ in pairs] + [np.nan])
    labels = np.array([label for _, label in pairs] + [0])
    assert mdl_cuts(values, labels).tolist() == plain_cuts(pairs)


def test_a_cut_parts_neighbouring_and_infinite_values():
    low, high = (
        np.array([1.0, -np.inf, 0.1, 5]),
        np.array([np.nextafter(1, 2), np.inf, 0.2, np.inf]),
    )
    cuts = midpoints(low, high)
    assert ((low <= cuts) & (cuts < high)).all()
    assert cuts[2] == 0.15


@given(st.lists(st.tuples(st.sampled_from(["a", "b", "c", None]), st.sampled_from("pqr"))))
def test_scores_follow_their_definitions_on_the_known_rows(rows):
    rows = [("a", "p"), ("b", "q"), *rows]
    X, y = pd.DataFrame({"x": [row[0] for row in rows]}), [row[1] for row in rows]
    known = [row for row in rows if row[0]]
    values, labels = zip(*known, strict=True)
    share, gain = len(known) / len(rows), entropy(values) + entropy(labels) - entropy(known)
    table = pd.crosstab(np.array(values), np.array(labels))
    expected = {
        rp.info_gain: share * gain,
        rp.gain_ratio: share * gain / entropy(values),
        rp.symmetrical_uncertainty: share * 2 * gain / (entropy(values) + entropy(labels)),
        rp.chi_square: chi2_contingency(table, correction=False).statistic,
        rp.one_r: table.max(axis=1).sum() / len(rows),
    }
    for rank, score in expected.items():
        assert rank(X, y).scores[0] == pytest.approx(score, abs=1e-9), rank.__name__


@pytest.mark.parametrize("rank", OF_ROWS.values())
def test_empty_and_constant_columns_come_after_a_telling_one(rank):
    X = pd.DataFrame({"empty": np.nan, "word": "a", "one": 1, "x": np.r_[:39, np.inf]})
    ranking = rank(X, ["low"] * 20 + ["high"] * 20)
    assert ranking.attributes[0] == "x"
    assert np.isfinite(ranking.scores).all()


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_every_kind_of_gap_costs_its_share(gap):
    X = pd.DataFrame({"x": pd.Series([1] * 9 + [gap] * 2 + [2] * 9, dtype=object)})
    assert rp.info_gain(X, [0] * 10 + [1] * 10).scores[0] == pytest.approx(0.9)


def test_ties_keep_the_order_of_the_columns():
    X = pd.DataFrame({"z": list("aabbcc"), "noise": "n", "a": list("ccbbaa")})
    assert rp.info_gain(X, list("pppqqq")).attributes == ["z", "a", "noise"]


def test_codes_can_be_nominal():
    X, y = np.arange(8)[:, None], [0, 1] * 4
    assert (rp.info_gain(X, y).scores[0], rp.info_gain(X, y, nominal="all").scores[0]) == (0, 1)


@pytest.mark.parametrize("rank", OF_ROWS.values())
def test_one_class_is_refused(rank):
    with pytest.raises(rp.RulePruneError, match="only one class"):
        rank([[1], [2]], ["a", "a"])
