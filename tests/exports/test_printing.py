"""What is shown of a rule selects the rows that the rule does."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import ruleprune as rp
from inducers import MODLEM
from ruleprune import Attribute, Condition, Interval, Rule, RuleSet, Schema

NUMBER = r"(?<![\w.])-?\d[\d.]*(?:e[-+]?\d+)?"


def assert_shown_truly(rules, X, folder):
    """Read the print-out back, and compare on the rows and at every number that it shows."""
    text = "\n".join(rules.to_frame()["rule"])
    for rule in rules:
        for condition in rule.conditions:
            name, written = condition.attribute, repr(condition)
            assert written in text
            cells = [*X[name].dropna().tolist(), *map(float, re.findall(NUMBER, written))]
            table = pd.DataFrame({name: cells})
            (folder / "shown.txt").write_text(f"IF {written} THEN yes\nELSE no")
            own = RuleSet(
                [Rule([condition], "yes")],
                rp.Schema([Attribute(name)], ["yes", "no"]),
                default="no",
            )
            shown = rp.read_rules(folder / "shown.txt")
            assert shown.predict(table).tolist() == own.predict(table).tolist(), written


def on(dtype, *conditions):
    schema = Schema([Attribute("x", dtype=dtype)], ["yes"])
    return RuleSet([Rule(conditions, "yes")], schema)


@settings(max_examples=200)
@given(
    st.sampled_from([None, "integer", "float32"]),
    st.floats(-1e9, 1e9) | st.integers(-999, 999).map(lambda tenths: tenths / 10),
    st.sampled_from([0, 1e-15, 1e-7, 0.4, 1, 2.5]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_any_interval_is_shown_truly(tmp_path, dtype, low, width, flags):
    ends = np.array([low, low + width])
    if dtype == "integer":
        cells = [np.floor(ends) + step for step in (-1, 0, 1, 2)]
    else:
        ends_held = ends.astype(dtype or float)
        cells = [ends_held, np.nextafter(ends_held, -np.inf), np.nextafter(ends_held, np.inf)]
    condition = Condition("x", "within", Interval(*ends, *flags[:2]))
    if condition.as_intervals():
        rules = on(dtype, ~condition if flags[2] else condition)
        assert_shown_truly(rules, pd.DataFrame({"x": np.concatenate(cells)}), tmp_path)


@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm"])
def test_models_are_shown_truly(tmp_path, library):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(5, 300))
    X = pd.DataFrame(
        {"long": draws[0], "short": draws[1].round(2), "whole": (draws[2] * 3).round()}
    )
    X = X.assign(single=draws[3].astype(np.float32), large=1.7e9 + draws[4] * 900)
    y = draws.sum(axis=0) > 0
    if library == "sklearn":
        model = DecisionTreeClassifier(max_depth=5, random_state=0)
    else:
        name, quiet = ("XGB", {}) if library == "xgboost" else ("LGBM", {"verbose": -1})
        maker = getattr(pytest.importorskip(library), f"{name}Classifier")
        model = maker(n_estimators=3, max_depth=4, n_jobs=1, **quiet)
    assert_shown_truly(rp.from_model(model.fit(X, y), X), X, tmp_path)


def test_models_print_their_own_splits():
    X, y = pd.DataFrame({"a": [1, 2, 3, 4] * 20}), [0, 0, 1, 1] * 20
    tree = DecisionTreeClassifier().fit(X, y)
    assert repr(rp.from_model(tree)[0].conditions[0]).strip("(").startswith("a <= 2.5")
    assert re.match(r"IF \(?a <= 2 ", repr(rp.from_model(tree, X)[0]))
    booster = pytest.importorskip("xgboost").XGBClassifier(n_estimators=1, n_jobs=1).fit(X, y)
    for rules in rp.from_model(booster), rp.from_model(booster, X):
        assert "a < 3 " in str(rules)
        assert "a >= 3 " in str(rules)


@pytest.mark.parametrize(
    ("dtype", "operator", "value", "text"),
    [
        (None, ">", 15000.25, "x > 15000.25"),
        (None, "<", np.nextafter(2.5, 3), "x <= 2.5"),
        ("float32", "<=", 0.1 + 0.05, "x <= 0.15"),
        ("integer", "within", Interval(1.5, 2.5, True, True), "x = 2"),
        ("integer", "within", Interval(1.2, 1.8), "1.2 <= x <= 1.8"),
        ("date", ">", pd.Timestamp("2024-06-01 12:00"), "x > 2024-06-01"),
        ("datetime", ">", pd.Timestamp("2024-06-01 12:30:00.25"), "x > 2024-06-01T12:30:00.25"),
        ("date", "in", [date(2024, 6, 1), np.datetime64(0, "ns")], "x in {1970-01-01, 2024-06-01}"),
        ("duration", "<=", pd.Timedelta(days=3, hours=4), "x <= P3DT4H"),
        ("duration", "!=", timedelta(seconds=-90.5), "x != -PT1M30.5S"),
    ],
)
def test_the_shortest_threshold(dtype, operator, value, text):
    rules = on(dtype, Condition("x", operator, value))
    assert repr(rules[0].conditions[0]) == text
    assert f"IF {text} THEN" in str(rules)


def test_times_need_no_table():
    after = Condition("opened", ">", pd.Timestamp("2024-06-01 02:00+02:00"))
    assert (
        repr(after & Condition("opened", "<", date(2025, 1, 1)))
        == "2024-06-01 < opened < 2025-01-01"
    )
    assert repr(~Condition("wait", ">", timedelta(3))) == "(wait <= P3D OR wait is missing)"


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        ([1.0, None, 4.0], "integer"),
        ([0.1, 0.25, 4.0], "float32"),
        ([0.1, 1 / 3, 4.0], None),
        ([date(2024, 6, 1), None, date(2024, 7, 1)], "date"),
        (pd.to_datetime(["2024-06-01 10:00", None, "2024-07-01 00:00"]), "datetime"),
        (pd.to_timedelta([1, None, 4], "D"), "duration"),
    ],
)
def test_tables_tell_the_dtype(cells, dtype):
    X = pd.DataFrame({"x": cells}).iloc[[0, 1, 2] * 10]
    assert MODLEM().fit(X, [0, 0, 1] * 10).rules_.schema["x"].dtype == dtype


def test_names_and_weighted_counts_print():
    rule = Rule([Condition("x", ">", 1)], "yes", covered=0.1 + 0.2, support=0.2, name="R-1")
    rules = RuleSet([rule])
    assert "R-1: IF x > 1 THEN class = yes  [0.2 of 0.3 right]" in str(rules)
    assert rules.to_frame()["name"].tolist() == ["R-1"]


ROWS = pd.DataFrame({"age": [10, 30, 80, 90, None] * 4, "job": [*"aacc", None] * 4})
OLD, CLERK = Condition("age", ">", 70), Condition("job", "=", "c")


def risks(bad="bad", good="good", **settings):
    rules = [
        Rule([OLD], bad, scores={bad: 0.5, good: -0.46}, id=7, name="R #7"),
        Rule([~CLERK], good, scores={good: 0.3}, id=12),
    ]
    attributes = [Attribute("age", typical=30), Attribute("job", "nominal", "ac", typical="a")]
    schema = Schema(attributes, sorted([bad, good]), "default")
    vote = RuleSet(rules, schema, "vote", good, intercept={good: 1.2}, link="softmax", **settings)
    return vote.with_stats(ROWS, [good, good, bad, good, good] * 4)


def points(**settings):
    rules = [Rule([OLD], 40, action="call"), Rule([CLERK], -7.5), Rule([], 1, shadow=True)]
    return RuleSet(rules, policy="sum", intercept=5, **settings)


def factors():
    slope = Rule([Condition("x", "is present")], 0.01, linear=(0, 50, 20))
    rules = [Rule([OLD], np.log(1.25)), slope]
    return RuleSet(rules, policy="sum", link="log", intercept=np.log(0.08), exposure="years")


def test_two_classes_print_on_one_signed_scale():
    assert str(risks(cutoff=0.2)).splitlines() == [
        "2 rules, 2 conditions; the rules that fire add to the log-odds",
        ' 7: "R #7": IF age > 70 THEN +0.96 to the risk of bad  '
        "[40% of rows; rate 50% against 20%]",
        "12: IF job != c THEN -0.3 to the risk of bad  [60% of rows; rate 0% against 20%]",
        "START with -1.2 (a risk of 23%)",
        "Predict default = bad where the risk is at least 20%, else good",
        "A missing age counts as 30; job as a",
    ]
    assert repr(risks(1, 0)[0]) == "IF age > 70 THEN +0.96 to the risk of default = 1"


def test_a_log_link_prints_factors():
    assert "THEN y × 1.25\n" in str(factors())
    assert "START with 0.08\nMultiply by the exposure years" in str(factors())


@pytest.mark.parametrize(
    "rules",
    [
        risks(),
        risks(cutoff=0.2),
        risks(cutoff=0.2)[:0],
        risks(1, 0, cutoff=0.3),
        risks("so; bad", "else, good", positive="else, good"),
        risks(cutoff=0.3).with_policy("first"),
        points(),
        points(cutoff=37.5),
        points(tiers={30: "look, twice", 45: "block"}, default_action="allow"),
        factors(),
        RuleSet([Rule([OLD], "a", action="block")], default="b", positive="b", default_action="go"),
        RuleSet(
            [Rule([OLD], "a", scores={"a": 1, "b": -1})],
            policy="vote",
            default="c",
            intercept={"c": 2},
            link="softmax",
            cutoff={"a": 5},
        ),
    ],
    ids=lambda _: "",
)
def test_a_pasted_print_out_decides_alike(tmp_path, rules):
    rows = ROWS.assign(x=np.arange(20) * 4, years=2)
    (tmp_path / "pasted.txt").write_text(str(rules), encoding="utf-8")
    pasted = rp.read_rules(tmp_path / "pasted.txt")
    assert pasted.actions(rows).tolist() == pytest.approx(rules.actions(rows).tolist())
    for name in ("positive", "cutoff", "names", "tiers"):
        assert getattr(pasted, name) == getattr(rules, name)
    assert [*pasted.ids, *pasted.shadow.ids] == [*rules.ids, *rules.shadow.ids]
    if rules.policy == "vote":
        assert pasted.predict_proba(rows) == pytest.approx(rules.predict_proba(rows))
