import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import ruleprune as rp


def fitted(model, n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["a", "b", "c"])
    y = np.digitize(X.a + X.b + rng.normal(size=900), [0, 1][: n_classes - 1])
    rules = rp.from_model(model.fit(X[:300], y[:300]), X[:300])
    return rules, X[300:], y[300:], rng.integers(1, 4, 600)


FOREST = RandomForestClassifier(10, max_depth=4, random_state=0)
BOOSTER = GradientBoostingClassifier(n_estimators=10, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [FOREST, BOOSTER], ids=["forest", "booster"])
def test_figures_equal_scikit_learn_s_on_a_table_and_on_a_scan(model, n_classes):
    rules, X, y, weights = fitted(model, n_classes)
    shares, truth, weighted = (
        rules.predict_proba(X),
        np.eye(n_classes)[y],
        {"sample_weight": weights},
    )
    errors = ((shares - truth) ** 2).sum(axis=1) / (2 if n_classes == 2 else 1)
    expected = [
        metrics.roc_auc_score(truth, shares, **weighted),
        metrics.log_loss(y, shares, **weighted),
        np.average(errors, weights=weights),
        metrics.accuracy_score(y, rules.predict(X), **weighted),
    ]
    whole = rp.evaluate(rules, X, y, **weighted)
    table = rp.scan(X.assign(y=y, w=weights), target="y", chunk_rows=70)
    for result in (whole, rp.evaluate(rules, table, sample_weight="w")):
        assert [result.auc, result.log_loss, result.brier, result.accuracy] == pytest.approx(
            expected
        )
        pd.testing.assert_frame_equal(result.calibration, whole.calibration)
    groups = whole.calibration
    event = y == 1 if n_classes == 2 else shares.argmax(axis=1) == y
    assert groups["observed"] @ groups["rows"] == pytest.approx(event @ weights)
    assert 5 < len(groups) <= 10 and groups["predicted"].is_monotonic_increasing
    assert f"AUC {expected[0]:.3f}" in str(whole) and whole.to_dict()["auc"] == whole.auc


def test_past_the_limit_the_auc_is_near_and_does_not_depend_on_the_chunks(monkeypatch):
    rules, X, y, _ = fitted(FOREST, 2)
    exact = rp.evaluate(rules, X, y).auc
    monkeypatch.setattr("ruleprune.metrics.histogram.MAX_DISTINCT", 60)
    tables = [rp.scan(X.assign(y=y), target="y", chunk_rows=size) for size in (50, 170, 600)]
    (found,) = {rp.evaluate(rules, table).auc for table in tables}
    assert 0 < abs(found - exact) < 0.005


@pytest.mark.parametrize(("default", "correct"), [("a", 2), ("b", 3), (None, 1)])
def test_the_fallback_decides_though_another_class_is_likelier(default, correct):
    rule = rp.Rule([rp.Condition("x0", ">", 0)], "b", weight=2)
    rules = rp.RuleSet([rule], None, "vote", default, intercept={"a": 1}, link="softmax")
    assert rp.evaluate(rules, [[0], [0], [0], [1]], list("abbb")).correct == correct


def test_calibration_is_of_the_positive_class_and_one_class_has_no_auc():
    rule = rp.Rule([], "b", scores={"a": 0.2, "b": 0.8})
    result = rp.evaluate(rp.RuleSet([rule]), pd.DataFrame({"x": [0, 0]}), ["a", "a"], positive="a")
    assert result.calibration[["predicted", "observed", "rows"]].to_numpy().tolist() == [
        [0.2, 1, 2]
    ]
    assert "AUC undefined" in str(result) and result.to_dict()["auc"] is None
