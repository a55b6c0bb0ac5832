from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import ruleprune as rp
from inducers import DRSA
from ruleprune.core.ruleset import packed, replaced
from ruleprune.engine import floors
from tests import oracles
from tests.strategies import SCHEMA, rule_sets, tables


def plain_sweep(rules, levels, X, y):
    rows = []
    for recalled in levels:
        supports = sorted(set(rules.support[recalled]), reverse=True) or [0]
        kept = [rules[recalled & (rules.support >= floor)] for floor in supports]
        right = [sum(y.to_numpy() == np.array(oracles.predictions(k, X), object)) for k in kept]
        best = int(np.argmax(right))
        rows.append([recalled.sum(), right[best], supports[best], len(kept[best])])
    return rows


@pytest.mark.parametrize("table_cells", [2**24, 2])
@given(rule_sets(), tables(max_rows=25), st.permutations(SCHEMA.names), st.booleans(), st.data())
def test_a_sweep_equals_one_evaluation_for_each_step_and_floor(
    monkeypatch, table_cells, rules, table, order, by_qm, data
):
    monkeypatch.setattr(floors, "_TABLE_CELLS", table_cells)
    supports = data.draw(st.lists(st.integers(0, 4), min_size=len(rules), max_size=len(rules)))
    rules = replaced(
        rules, counts=replace(packed(rules).counts, support=np.array(supports, np.int64))
    )
    places = [[order.index(each.attribute) + 1 for each in rule.conditions] for rule in rules]
    if by_qm:
        products = np.array([np.prod(each) for each in places])
        levels = [products <= level for level in sorted(set(products))]
    else:
        worst = np.array([max(each, default=0) for each in places])
        levels = [worst <= n for n in range(1, len(order) + 1)]
    curve = rp.sweep(rules, rp.Ranking(order), *table, by="qm" if by_qm else "attributes")
    found = curve.table[["recalled", "correct", "min_support", "rules"]]
    assert found.to_numpy().tolist() == plain_sweep(rules, levels, *table)
    for row in curve.table.itertuples():
        assert rp.evaluate(curve.rules_at(row.step), *table).correct == row.correct


def test_a_named_ranking_never_sees_the_rows_that_score_it():
    rules = rp.RuleSet([rp.Rule([rp.Condition("x0", ">", 1)], 1, support=3)], default=0)
    with pytest.raises(rp.RulePruneError, match="training table"):
        rp.sweep(rules, "info_gain", [[0], [2]], [0, 1])


def test_a_sweep_says_that_it_is_optimistic_and_how_many_steps_it_has():
    rules = rp.RuleSet([rp.Rule([rp.Condition("x0", ">", 1)], 1, support=3)], default=0)
    curve = rp.sweep(rules, "mrevm", [[0], [2]], [0, 1])
    assert "optimistic" in str(curve)
    with pytest.raises(rp.RulePruneError, match="the sweep has 1"):
        curve.rules_at(2)


def by_scikit_learn(metric, y, rules, X):
    predicted = [-1 if label is None else label for label in rules.predict(X)]
    worst = np.maximum(y, 2 - y)
    recalls = metrics.recall_score(y, predicted, labels=[0, 1, 2], average=None)
    return {
        "balanced_accuracy": recalls.mean(),
        "g_mean": recalls.prod() ** (1 / 3),
        "recall:2": recalls[2],
        "f1": metrics.f1_score(y, predicted, labels=[0, 1, 2], average="macro"),
        "auc": metrics.roc_auc_score(y, rules.predict_proba(X).round(12), multi_class="ovr"),
        "ordinal_mae": np.where(np.less(predicted, 0), worst, abs(y - predicted)).mean(),
        "mcc": metrics.matthews_corrcoef(y, predicted),
    }[metric]


@pytest.mark.parametrize(
    "metric", ["balanced_accuracy", "f1", "g_mean", "mcc", "recall:2", "auc", "ordinal_mae"]
)
def test_a_sweep_by_length_and_any_metric_with_and_without_a_floor(metric):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(90, 3))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=90), [6, 10])
    rules = DRSA().fit(X[:40], y[:40]).rules_.with_policy("vote", default=None)
    X, y = X[40:], y[40:]
    floored, whole = (
        rp.sweep(rules, None, X, y, "length", metric=metric, floor=floor) for floor in (True, False)
    )
    for length in whole.table["level"]:
        short = rules[rules.lengths <= length]
        kept = [short[short.support >= floor] for floor in np.unique(short.support)]
        scores = [by_scikit_learn(metric, y, each, X) for each in kept]
        best = min(scores) if metric == "ordinal_mae" else max(scores)
        assert floored.table[metric][length - 1] == pytest.approx(best)
        assert whole.table[metric][length - 1] == pytest.approx(scores[0])
        assert list(whole.rules_at(length)) == list(short)


@pytest.mark.parametrize("by", ["laplace", "fisher", lambda rules: -rules.lengths, "array"])
def test_a_sweep_by_any_score_recalls_the_best_rules_first(by):
    X = np.random.default_rng(0).integers(9, size=(40, 3))
    y = X.sum(axis=1) > 12
    rules = DRSA().fit(X, y).rules_
    by = rules.ids % 3 if by == "array" else by
    scores = rules.measure(by) if isinstance(by, str) else by(rules) if callable(by) else by
    curve = rp.sweep(rules, None, X, y, by, floor=False)
    sign = -1 if curve.by == "fisher" else 1
    assert curve.table["level"].tolist() == sorted(set(scores), reverse=sign > 0)
    for row in curve.table.itertuples():
        assert list(curve.rules_at(row.step)) == list(rules[sign * scores >= sign * row.level])
