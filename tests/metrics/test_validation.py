import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import ruleprune as rp
from ruleprune.pruning.comparison import comparison_text, evaluations

EFFECTS = {"a": 2.0, "b": 1.0, "c": 0.6, "d": 0.3}


def vote(names, **options):
    listed = [rp.Rule([rp.Condition(name, ">", 0)], "bad", EFFECTS[name]) for name in names]
    return rp.RuleSet(
        listed, None, "vote", "good", intercept={"good": 2.5}, link="softmax", **options
    )


def loans(n=3000, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(shift, size=(n, 4)), columns=list(EFFECTS))
    is_bad = rng.random(n) < expit((X > 0).to_numpy() @ [*EFFECTS.values()] - 2.5)
    return X.assign(sex=np.where(X.a + rng.normal(size=n) > 0, "m", "f")), np.where(
        is_bad, "bad", "good"
    )


def test_every_figure_speaks_of_the_positive_class():
    rules, (X, y) = vote("abcd", cutoff=0.2), loans()
    result, risk = rp.evaluate(rules, X, y), rules.predict_proba(X)[:, 0]
    assert result.positive == "bad"
    assert result.alert_rate == np.mean(risk >= 0.2)
    assert result.gini == pytest.approx(2 * metrics.roc_auc_score(y == "bad", risk) - 1)
    assert result.average_precision == pytest.approx(
        metrics.average_precision_score(y == "bad", risk)
    )
    assert result.d2 == pytest.approx(metrics.d2_log_loss_score(y == "bad", risk))
    assert result.calibration["predicted"] @ result.calibration["rows"] == pytest.approx(risk.sum())
    with pytest.raises(rp.RulePruneError, match="nonsense"):
        rp.evaluate(rules, X, y, positive="nonsense")


def test_lift_shares_tied_rows_between_deciles():
    X, y = pd.DataFrame({"a": [1] * 15 + [0] * 85}), ["bad"] * 9 + ["good"] * 74 + ["bad"] * 17
    lift = rp.evaluate(vote("a"), X, y).lift
    assert lift["observed"].tolist() == pytest.approx([0.6, 0.4] + [0.2] * 8)
    assert lift["lift"][1] == pytest.approx(0.6 / 0.26) and lift["captured"][10] == 1


@pytest.mark.parametrize(
    "rules", [vote("a"), vote("a").with_policy("first")], ids=["scores", "classes"]
)
def test_the_stability_index_by_hand(rules):
    X, reference = (pd.DataFrame({"a": [1] * n + [0] * (100 - n)}) for n in (50, 20))
    y, expected = ["bad", "good"] * 50, 0.3 * np.log(0.5 / 0.2) - 0.3 * np.log(0.5 / 0.8)
    for rows in (reference, rp.scan(reference, chunk_rows=30)):
        result = rp.evaluate(rules, X, y, reference=rows)
        assert [result.psi, result.rule_counts["psi"][0]] == pytest.approx([expected] * 2)
    assert "shifted much" in str(result)
    assert rp.evaluate(rules, X, y, reference=X).psi == 0


def test_groups_are_the_evaluations_of_their_rows_also_on_a_scan():
    rules, (X, y) = vote("abcd"), loans(600)
    X.loc[:40, "sex"] = None
    groups = rp.evaluate(rules, X, y, by="sex").groups
    assert groups.index.tolist() == ["f", "m", "(missing)"]
    own = rp.evaluate(rules, X[X.sex == "m"], y[X.sex == "m"])
    assert groups.loc["m", ["rows", "alert_rate", "recall", "auc"]].tolist() == pytest.approx(
        [own.n_rows, own.alert_rate, own.recall["bad"], own.auc]
    )
    table = rp.scan(X.assign(y=y), target="y", chunk_rows=35)
    pd.testing.assert_frame_equal(rp.evaluate(rules, table, by="sex").groups, groups)
    pd.testing.assert_frame_equal(rp.evaluate(rules, X, y, by=X.sex.to_numpy()).groups, groups)
    with pytest.raises(rp.LimitError, match="1,000 groups"):
        rp.evaluate(rules, *loans(), by="a")


def test_a_gap_that_widened_is_named():
    X, y = loans()
    few, many = vote("a", cutoff=0.3), vote("abcd", cutoff=0.3)
    result = rp.evaluate(few, X, y, by="sex", baseline=many)
    rates = pd.Series(few.predict(X) == "bad").groupby(X.sex).mean()
    assert result.gaps.loc["alert_rate", "after"] == pytest.approx(rates["m"] - rates["f"])
    assert "in share flagged widened" in str(result) and "highest for m" in str(result)
    assert "widened from" not in str(rp.evaluate(few, X, y, by="sex", baseline=few))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"][0]["group"] == "f"


def test_the_interval_of_a_change_holds_the_true_one_19_times_in_20():
    few, many = vote("ac"), vote("abcd")
    truth = rp.evaluate(few, *loans(200_000, seed=999), baseline=many).change["change"]
    changes = [rp.evaluate(few, *loans(500, seed), baseline=many).change for seed in range(60)]
    held = sum((each["low"] <= truth) & (truth <= each["high"]) for each in changes) / 60
    assert held[["accuracy", "auc", "average_precision", "log_loss"]].min() > 0.85
    assert np.mean([each.loc["auc", "high"] < 0 for each in changes]) > 0.5


def test_a_model_is_compared_at_the_cut_off_of_the_rules():
    X, y = loans()
    model = LogisticRegression().fit(X[list(EFFECTS)], y)
    before = rp.evaluate(vote("ab", cutoff=0.2), X, y, baseline=model).baseline
    risk = model.predict_proba(X[list(EFFECTS)])[:, 0]
    assert before.alert_rate == np.mean(risk >= 0.2)
    assert before.auc == pytest.approx(metrics.roc_auc_score(y == "bad", risk))


@pytest.mark.parametrize(
    ("fraction", "metric", "power"), [(0, None, 1), (0.5, None, 1.5), (0.5, "tweedie:1.2", 1.2)]
)
def test_the_deviance_of_a_log_link_is_of_rates(fraction, metric, power):
    rng, (X, _) = np.random.default_rng(0), loans(500)
    X["years"] = rng.uniform(0.1, 2, 500)
    rule = rp.Rule([rp.Condition("a", ">", 0)], 1)
    rules = rp.RuleSet([rule], policy="sum", link="log", exposure="years")
    y = rng.poisson(rules.predict(X)) * (1 + fraction)
    result = rp.evaluate(rules, X, y, metric=metric, by="sex", reference=X)
    rates = y / X.years, rules.predict(X) / X.years
    options = {"sample_weight": X.years, "power": power}
    assert result.d2 == pytest.approx(metrics.d2_tweedie_score(*rates, **options))
    assert result.deviance == pytest.approx(metrics.mean_tweedie_deviance(*rates, **options))
    assert result.lift["observed"].mean() == pytest.approx(y.sum() / X.years.sum())
    assert "D²" in str(result) and result.psi == 0


def test_a_pruning_by_costs_is_compared_at_a_like_cut_off():
    X, y = loans()
    result = rp.prune(vote("abcd"), X, y, max_rules=2, costs={("bad", "good"): 9})
    scores = evaluations(result, *loans(seed=1))
    assert scores["before"].cost < scores["original"].cost / 2
    assert scores["after"].change.loc["cost", "before"] == scores["before"].cost
    assert "chosen as that of" in comparison_text(result, scores, "later")
