"""Weight 2 is a repeated row, and weight 0 a removed one."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleprune as rp
from tests.strategies import repeated, row_weights, rule_sets, tables

pytestmark = pytest.mark.filterwarnings("ignore:No rule is left", "ignore:min_recall is not met")

WAYS = [
    {},
    {"ordered": True, "metric": "f1"},
    {"keep_policy": True, "min_recall": 0.3},
    {"steps": [rp.MinSupport(0.1), rp.Cover()]},
    {"steps": [rp.Cover(method="cba")]},
    {"steps": [rp.Select(direction="backward")]},
    {"steps": [rp.Select(2, refit=True)]},
]


def assert_same(first, second):
    assert str(first.rules) == str(second.rules)
    pd.testing.assert_frame_equal(first.log.steps, second.log.steps)
    pd.testing.assert_frame_equal(first.log.rules, second.log.rules)
    if first.frontier is not None:
        pd.testing.assert_frame_equal(first.frontier, second.frontier)


@pytest.mark.parametrize("way", WAYS, ids=str)
@settings(max_examples=10)
@given(rule_sets(min_size=3, alternatives=True), tables(40, 60), st.data())
def test_pruning(way, rules, table, data):
    weights = data.draw(row_weights(len(table[0]))) + (np.arange(len(table[0])) % 2)
    weighted = rp.prune(rules, *table, sample_weight=weights, **way)
    assert_same(weighted, rp.prune(rules, *repeated(*table, weights), **way))


@given(rule_sets(alternatives=True), tables(), st.data())
def test_evaluation(rules, table, data):
    weights, costs = data.draw(row_weights(len(table[0]))), {("a", "b"): 3}
    weighted = rp.evaluate(rules, *table, costs, sample_weight=weights)
    found, expected = (
        weighted.to_dict(),
        rp.evaluate(rules, *repeated(*table, weights), costs).to_dict(),
    )
    # Sums of probabilities differ in their last bits.
    assert found == json.loads(json.dumps(expected), parse_float=lambda n: pytest.approx(float(n)))
    shares = rp.evaluate(rules, *table, costs, sample_weight=weights / 7)
    assert (shares.f1, shares.cost) == pytest.approx((weighted.f1, weighted.cost))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(150), "z": rng.random(150), "c": rng.choice(list("uv"), 150)})
    return X, pd.Series((X.x > 0.5) ^ (rng.random(150) < 0.2)), rng.integers(4, size=150)


@pytest.mark.parametrize(("source", "factor"), [(None, 1), (None, 100), ("prism", 1), ("tree", 1)])
def test_the_classifier(table, source, factor):
    X, y, weights = table
    model = rp.PrunedClassifier(source, max_rules=3)
    expected = model.fit(*repeated(X, y, factor * weights)).result_
    assert_same(model.fit(X.assign(w=factor * weights), y, sample_weight="w").result_, expected)
    assert model.feature_names_in_.tolist() == ["x", "z", "c"]


@pytest.mark.parametrize("options", [{}, {"ordered": True}])
def test_fractional_weights_turn_the_answer(options):
    X = pd.DataFrame({"x": np.arange(200) % 2})
    y = np.where(np.arange(200) < 140, X.x, 1 - X.x)
    weights = np.where(np.arange(200) < 140, 0.001, 0.009)
    model = rp.PrunedClassifier(**options).fit(X, y, sample_weight=weights)
    assert model.predict(X[:2]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "has the shape"),
        (np.r_[1, -1, np.ones(148)], "is -1.0 in row 2"),
        (np.r_[np.nan, np.ones(149)], "is nan in row 1"),
        (np.zeros(150), "every sample_weight is zero"),
        ("c", "must hold numbers"),
        ("xx", "Did you mean 'x'"),
    ],
)
def test_bad_weights_name_their_fault(table, weights, message):
    with pytest.raises(rp.RulePruneError, match=message):
        rp.evaluate(rp.RuleSet([rp.Rule([], True)]), *table[:2], sample_weight=weights)
