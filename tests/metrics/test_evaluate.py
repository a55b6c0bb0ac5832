import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn import metrics

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet
from tests import oracles
from tests.strategies import rule_sets, tables

X = pd.DataFrame({"x": [0, 1, 2, 3]})
RULES = RuleSet(
    [Rule([Condition("x", ">=", 1)], "a", support=9), Rule([Condition("x", ">=", 3)], "b")],
    policy="unanimous",
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(rule_sets(), tables())
def test_metrics_equal_scikit_learn_s(rules, table):
    X, y = table
    result, predicted = rp.evaluate(rules, X, y), [p or "-" for p in oracles.predictions(rules, X)]
    assert result.accuracy == metrics.accuracy_score(y, predicted)
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    precision = metrics.precision_score(
        y, predicted, labels=rules.classes, average=None, zero_division=np.nan
    )
    assert np.allclose(result.precision, precision, equal_nan=True)
    assert result.total_coverage == pytest.approx(oracles.coverage(rules, X).sum() / len(X))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["correct"] == result.correct


def test_abstentions_costs_and_a_class_that_the_rules_do_not_know():
    result = rp.evaluate(RULES, X, ["a", "a", "c", "b"], costs={("a", "b"): 5, ("c", "a"): 2})
    assert result.abstentions == {"no rule": 1, "conflict": 1}
    assert result.confusion.to_numpy().tolist() == [[1, 0, 0, 1], [0, 0, 0, 1], [1, 0, 0, 0]]
    assert result.cost == (5 + 0 + 2 + 1) / 4
    assert result.rule_counts.to_numpy().round(2).tolist() == [
        [0, 3, 1, 0.06, 0.79],
        [1, 1, 1, 0.21, 1],
    ]
    assert result.auc is None and "auc" not in result.to_dict() and "AUC" not in str(result)
    assert result.mean_precision == pytest.approx(2 / 3)
    assert RULES[0].support == 9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["A", "a", "b", "b"], "no class 'A'. Did you mean 'a'"),
        ([0, 0, 1, 1], "no class 0"),
        (["a", None, "b", "b"], "missing.*row 2"),
        (["a"], "X has 4 rows, but y has 1"),
    ],
)
def test_labels_that_do_not_fit_name_the_cause(y, message):
    with pytest.raises(rp.RulePruneError, match=message):
        rp.evaluate(RULES, X, y)


def test_the_print_out_explains_its_terms_and_a_notebook_gets_a_table():
    rules = rp.RuleSet([rp.Rule([], "<b>"), rp.Rule([rp.Condition("x0", ">", 0)], "<b>")])
    result = rp.evaluate(rules, [[0], [1]], ["<b>", "b"])
    for shown in (repr(result), result._repr_html_()):
        assert "1.50 rules fire on a row" in shown and "F1 joins" in shown
    assert "<td>50.0%</td>" in shown and "&lt;b&gt;" in shown and "<b>" not in shown
    numbers = rp.evaluate(rp.RuleSet([], policy="sum", intercept=1), [[0], [1]], [0, 5])
    assert "<th>MAE</th>" in numbers._repr_html_() and "<td>2.5</td>" in numbers._repr_html_()
