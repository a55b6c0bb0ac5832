import json
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import ruleprune as rp

LOG_ODDS = {"a": 2.0, "b": 1.0, "c": -1.5, "d": 0.5, "idle": 0.0}


def loans(n_rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(2, size=(n_rows, 5)), columns=list(LOG_ODDS))
    risks = expit(X.to_numpy() @ list(LOG_ODDS.values()) - 1.8)
    return X, np.where(rng.random(n_rows) < risks, "late", "good"), risks


RULES = rp.RuleSet(
    [
        rp.Rule([rp.Condition(name, ">", 0)], "good" if amount < 0 else "late", abs(amount))
        for name, amount in LOG_ODDS.items()
    ],
    policy="vote",
    default="good",
    intercept={"good": 1.8},
    link="softmax",
)


def test_points_recover_the_model_that_made_the_rows():
    card, (X, y, risks) = rp.scorecard(RULES, *loans()[:2], max_points=4), loans(seed=1)
    assert card.points.to_numpy().tolist() == [
        [0, "a > 0", 4],
        [1, "b > 0", 2],
        [3, "d > 0", 1],
        [2, "c > 0", -3],
    ]
    assert card.rules.predict_proba(X)[:, 1] == pytest.approx(risks, abs=0.04)
    assert roc_auc_score(y, card.score(X)) > roc_auc_score(y, risks) - 0.01


@pytest.mark.parametrize("positive", ["late", "good"])
def test_score_risk_rules_and_export_agree(positive, tmp_path):
    X, y, _ = loans(600)
    card = rp.scorecard(RULES, X, y, positive=positive)
    scores, table = card.score(X), card.risks.set_index("score")
    by_hand = card.start + X.to_numpy()[:, card.points["id"]] @ card.points["points"].to_numpy()
    assert scores.dtype.kind == "i" and scores.tolist() == by_hand.tolist()
    rp.write_rules(card.rules, tmp_path / "card.json")
    stored = rp.read_rules(tmp_path / "card.json")
    risks = stored.predict_proba(X)[:, stored.classes.index(positive)]
    assert risks == pytest.approx(table["risk"][scores].to_numpy())
    assert risks.mean() == pytest.approx(np.mean(y == positive), abs=1e-4)
    for rules in (card.rules, card.integer_rules):
        assert ((rules.predict(X) == positive) == (scores > 0)).all()
    observed = pd.Series(y == positive).groupby(scores).agg(["size", "mean"])
    assert table.loc[observed.index, ["rows", "observed"]].to_numpy() == pytest.approx(observed)
    rp.write_rules(card.integer_rules, tmp_path / "card.py", output="score", positive=positive)
    predict = runpy.run_path(str(tmp_path / "card.py"))["predict"]
    assert [predict(row) for row in X.to_dict("records")] == scores.tolist()
    assert json.loads(json.dumps(card.to_dict(), allow_nan=False))["start"] == card.start


def test_a_weight_is_so_many_rows():
    X, y, _ = loans(300)
    weights = np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    weighted = rp.scorecard(RULES, X, y, sample_weight=weights)
    assert str(weighted) == str(rp.scorecard(RULES, X.iloc[rows], y[rows]))


def test_without_a_useful_rule_the_risk_is_the_share_of_the_class():
    X, y, _ = loans(200)
    card = rp.scorecard(RULES[:0], X, y)
    assert card.risks["risk"].tolist() == pytest.approx([np.mean(y == "late")], abs=1e-4)
    assert "START" in str(card) and set(card.score(X)) == {card.start}


def test_lost_auc_is_reported():
    with pytest.warns(rp.RulePruneWarning, match="Raise max_points"):
        rp.scorecard(RULES, *loans()[:2], max_points=1)


def test_users_text_stays_text_in_a_notebook():
    X, y = pd.DataFrame({"<i>": ["<b>", "plain"] * 20}), ["<u>", "ok"] * 20
    rules = rp.RuleSet(
        [rp.Rule([rp.Condition("<i>", "=", "<b>")], "<u>", name="<s>")], default="ok"
    )
    card = rp.scorecard(rules, X, y, positive="<u>")
    for tag in "ibu":
        assert f"<{tag}>" in str(card) and f"<{tag}>" not in card._repr_html_()
        assert f"&lt;{tag}&gt;" in card._repr_html_()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["good", "late", "lost"], {}, "two classes"),
        (["good"] * 3, {}, "rows of both"),
        (["good", "late", "late"], {"max_points": 0}, "max_points"),
        (["good", "late", "late"], {"max_points": 10**6}, "at most 1,000"),
        (["good", "late", "late"], {"positive": "lat"}, "late"),
        (["good", "late", "late"], {"pdo": 20, "max_points": 5}, "those or max_points"),
        (["good", "late", "late"], {"base": 600}, "such as"),
        (["good", "late", "late"], {"pdo": 0}, "pdo must"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(rp.RulePruneError, match=message):
        rp.scorecard(RULES, loans(3)[0], y, **options)


@pytest.mark.parametrize("max_points", [3, 5, 7, 10])
def test_rows_of_one_score_have_exactly_one_risk(max_points):
    X, y, _ = loans()
    card = rp.scorecard(RULES, X, y, max_points, positive="late")
    risks, scores = card.rules.predict_proba(X)[:, 0], card.score(X)
    assert len(set(risks)) == len(set(scores))
    assert rp.evaluate(card.rules, X, y).auc == pytest.approx(roc_auc_score(y == "late", scores))


def applicants(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 80, n)),
            "debt": rng.random(n).round(2),
            "home": rng.choice(["own", "rent", "a & b", "van", None], n),
        }
    )
    effects = [
        ([rp.Condition("age", "<", 25, missing=True)], 0.9),
        ([rp.Condition("age", "<", 40)], 0.5),
        ([rp.Condition("age", "!=", 50)], -0.6),
        ([rp.Condition("home", "in", ["own", "a & b"])], -0.7),
        ([rp.Condition("home", "!=", "own", missing=True)], 0.5),
        ([rp.Condition("debt", ">", 0.6), rp.Condition("home", "=", "rent")], 1.2),
    ]
    listed = [rp.Rule(body, "bad" if w > 0 else "good", abs(w)) for body, w in effects]
    rules = rp.RuleSet(listed, None, "vote", "good", intercept={"good": 2.5}, link="softmax")
    return rules, X, np.where(rng.random(n) < rules.predict_proba(X)[:, 0], "bad", "good")


SCALES = pytest.mark.parametrize("scale", [{}, {"base": (600, 50), "pdo": 20}], ids=str)


def test_a_lenders_scale_has_its_base_and_doubles_the_odds():
    rules, X, y = applicants()
    card = rp.scorecard(rules, X, y, base=(600, 50), pdo=20)
    risk = card.rules.predict_proba(X)[:, 0]
    assert (1 - risk) / risk == pytest.approx(50 * 2 ** ((card.score(X) - 600) / 20))
    assert card.integer_rules.predict(X).tolist() == card.score(X).tolist()
    assert card.bands()["rows"].sum() == len(X) and len(card.bands(X, y)) <= 21


@SCALES
def test_the_cut_off_stays_and_moves_no_risk(scale):
    rules, X, y = applicants()
    card = rp.scorecard(rules.with_cutoff(0.12), X, y, **scale)
    risk, scores = card.rules.predict_proba(X)[:, 0], card.score(X)
    assert (card.positive, card.rules.cutoff) == ("bad", 0.12)
    assert risk.mean() == pytest.approx(np.mean(y == "bad"), rel=0.02)
    is_flagged = scores <= card.cutoff_score if scale else scores >= card.cutoff_score
    assert (is_flagged == (risk >= 0.12)).all()
    assert rp.evaluate(card, X, y).alert_rate == is_flagged.mean() > 0


@SCALES
def test_bins_part_the_rows_and_reasons_are_the_worst_bins(scale):
    rules, X, y = applicants()
    card = rp.scorecard(rules, X, y, **scale)
    bins = card.bins.set_index("bin")
    assert bins.index[bins.attribute == "age"].tolist() == [
        *("age < 25", "25 <= age < 40", "40 <= age < 50", "age = 50", "age > 50", "age is missing")
    ]
    assert set(bins.groupby("attribute")["rows"].sum()) == {len(X)}
    assert bins.loc["age is missing", "observed"] == np.mean(y[X.age.isna()] == "bad")
    assert card.start + bins["points"] @ bins["rows"] / len(X) == pytest.approx(
        card.score(X).mean()
    )
    row = pd.DataFrame({"age": [20], "debt": [0.9], "home": ["rent"]}, ["x"])
    assert card.reasons(row, top=1)[["row", "rank", "attribute"]].to_numpy().tolist() == [
        ["x", 1, "debt & home"]
    ]
    assert card.reasons(row.assign(age=60, home="own")).empty


@SCALES
def test_a_pmml_engine_gives_the_score_the_risk_and_the_reasons(scale, tmp_path):
    pypmml = pytest.importorskip("pypmml")
    rules, X, y = applicants()
    card, X = rp.scorecard(rules, X, y, **scale), applicants(60, seed=1)[1]
    rp.write_rules(card, tmp_path / "card.pmml")
    engine = pypmml.Model.load(str(tmp_path / "card.pmml"))
    assert engine.modelElement == "Scorecard"
    found = pd.DataFrame([dict(engine.predict(row.dropna().to_dict())) for _, row in X.iterrows()])
    assert found["score"].tolist() == card.score(X).tolist()
    assert found["risk"].to_numpy() == pytest.approx(card.rules.predict_proba(X)[:, 0])
    for reason in card.reasons(X).itertuples():
        assert found.loc[reason.row, f"reason_{reason.rank}"] == reason.text
