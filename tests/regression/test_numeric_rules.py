"""Rules that conclude a number: prediction, statistics, evaluation and the exact steps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn import metrics

import ruleprune as rp
from ruleprune import Condition, Rule, RulePruneError, RuleSet
from tests import oracles
from tests.strategies import EVERY_ROW, numeric_rule_sets, repeated

X = EVERY_ROW.sample(120, random_state=0)
y = pd.Series(np.random.default_rng(0).normal(1e6, 3, len(X)), X.index, name="price")
WEIGHTS = np.random.default_rng(0).integers(3, size=len(X))
HOUSES = RuleSet(
    [
        Rule([Condition("x", ">", 1)], 5, name="large"),
        Rule([Condition("colour", "=", "red")], -7.5),
        Rule([Condition("z", "is present")], 2, linear=(0, 2, 1)),
    ],
    policy="sum",
    intercept=10,
)


@given(numeric_rule_sets(alternatives=True))
def test_predictions_follow_the_definition(rules):
    np.testing.assert_allclose(rules.predict(X), oracles.numbers(rules, X), atol=1e-12)


@given(numeric_rule_sets(alternatives=True))
def test_a_rule_s_statistics_are_its_rows_mean_and_spread(rules):
    table, (rows, targets) = rules.with_stats(X, y, WEIGHTS).to_frame(), repeated(X, y, WEIGHTS)
    covered = [targets[fires] for fires in oracles.coverage(rules, rows).T]
    assert table["covered"].tolist() == list(map(len, covered))
    np.testing.assert_allclose(table["mean"], [each.mean() for each in covered])
    np.testing.assert_allclose(table["spread"], [each.std(ddof=0) for each in covered], atol=1e-6)


@pytest.mark.parametrize("scanned", [False, True])
def test_evaluation_agrees_with_scikit_learn(scanned):
    truth = y - 1e6 + 10
    rows = rp.scan(X.assign(y=truth, w=WEIGHTS), "y", chunk_rows=17) if scanned else X
    found = rp.evaluate(
        HOUSES, rows, None if scanned else truth, sample_weight="w" if scanned else WEIGHTS
    )
    scorers = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    expected = [score(truth, HOUSES.predict(X), sample_weight=WEIGHTS) for score in scorers]
    assert [found.r2, found.rmse, found.mae] == pytest.approx(expected)


@given(numeric_rule_sets(alternatives=True))
def test_dropping_redundant_rules_changes_no_prediction(rules):
    kept = rp.prune(rules, steps=[rp.DropRedundant()]).rules
    np.testing.assert_allclose(kept.predict(EVERY_ROW), rules.predict(EVERY_ROW), atol=1e-12)
    bodies = [frozenset(map(frozenset, rule.alternatives)) for rule in kept if not rule.linear]
    assert len(set(bodies)) == len(bodies)


@given(numeric_rule_sets())
def test_rules_that_the_rows_do_not_need_can_go(rules):
    result = rp.prune(rules, X[:9], y[:9], [rp.DropRedundant("data")])
    np.testing.assert_allclose(result.rules.predict(X[:9]), rules.predict(X[:9]), atol=1e-12)
    assert result.rules.covered.all()
    assert result.log.steps["predictions_changed"].tolist() == [0]


def test_a_sum_prints_its_start_and_terms():
    assert repr(HOUSES).splitlines()[1:] == [
        "0: large: IF x > 1 THEN y += 5",
        "1: IF colour = red THEN y += -7.5",
        "2: IF z is present THEN y += 2 * (clip(z, 0, 2) - 1)",
        "START with 10",
    ]


def test_explain_lists_the_largest_effect_first():
    rows = pd.DataFrame({"x": [2, 0], "colour": ["red", "blue"], "z": [9, None]})
    assert HOUSES.explain(rows).to_dict("list") == {
        "prediction": [9.5, 10],
        "reason": ["rule", "fallback"],
        "decided": [[1, 0, 2], []],
        "fired": [[0, 1, 2], []],
    }


def test_the_threshold_steps_and_rankings_from_rules_work():
    steps = [rp.MinSupport(30), rp.MaxLength(1), rp.TopAttributes("rule_frequency", 1)]
    result = rp.prune(HOUSES, X, y, steps, pin=["large"])
    assert result.rules.ids.tolist() == [0, 2]
    assert "training R²" in repr(result)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: HOUSES.predict_proba(X),
        lambda: rp.redundancy_graph(HOUSES),
        lambda: RuleSet.from_arrays([], [0, 0], [], [2.5], policy="sum"),
        lambda: HOUSES.with_stats(X, y).measure("confidence"),
        lambda: rp.evaluate(HOUSES, X, y, costs={}),
        lambda: rp.prune(HOUSES, X, y, [rp.Cover()]),
        lambda: rp.prune(HOUSES, X, y, [rp.Significant()]),
        lambda: rp.prune(HOUSES, X, y, [rp.TopAttributes("info_gain", 1)]),
        lambda: rp.prune(HOUSES, X, y, max_alerts=0.1),
    ],
)
def test_what_compares_classes_is_refused(attempt):
    with pytest.raises(RulePruneError, match="a number"):
        attempt()


def test_a_sum_with_a_link_keeps_its_policy():
    with pytest.raises(RulePruneError, match="not in the target's units"):
        RuleSet(HOUSES[:2], policy="sum", link="log").with_policy("first")


def test_a_scan_is_pruned_on_a_uniform_sample():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.integers(4, size=300_000), "colour": "blue", "z": 1})
    rows["y"] = 100 + 20 * (rows["x"] > 1) + rng.choice([-3, 3], len(rows))
    results = [
        rp.prune(HOUSES, rp.scan(rows, "y", chunk_rows=size), max_rules=1)
        for size in (70_000, 300_000)
    ]
    assert repr(results[0].rules) == repr(results[1].rules)
    kept = results[0].rules
    assert [*kept.values, kept.intercept] == pytest.approx([20, 100], abs=0.1)
    assert kept.covered.tolist() == [(rows["x"] > 1).sum()]


def test_a_scan_keeps_every_rule_that_some_row_needs():
    rows = rp.scan(X.assign(y=y)[:9], "y", chunk_rows=4)
    steps = [rp.DropRedundant("data")]
    assert repr(rp.prune(HOUSES, rows, steps=steps).rules) == repr(
        rp.prune(HOUSES, X[:9], y[:9], steps).rules
    )
    with pytest.raises(rp.LimitError, match="a call of its own"):
        rp.prune(HOUSES, rows, steps=steps, max_rules=1)
