"""`explain(clear=True)`, against trying every kind of row."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema
from tests.strategies import CLASSES, EVERY_ROW, rule_sets


def flagging(*bodies, schema=None):
    rules = [Rule([Condition(*test) for test in body], "flag") for body in bodies]
    return RuleSet(rules, schema, default="pass")


def advice(rules, fixed=(), **row):
    return rules.explain(pd.DataFrame([row]), clear=True, fixed=fixed).iloc[0]


@settings(max_examples=150)
@given(
    rule_sets(alternatives=True, any_fallback=True),
    st.sampled_from(CLASSES),
    st.integers(0, 2**16),
    st.sampled_from([[], ["x"], ["z", "colour"]]),
)
def test_the_change_clears_the_row_and_none_has_fewer_attributes(rules, positive, seed, fixed):
    X = EVERY_ROW.sample(6, random_state=seed)
    table = rules.explain(X, clear=True, positive=positive, fixed=fixed)
    clear = EVERY_ROW[rules.predict(EVERY_ROW) != positive]
    for (_, row), (_, found) in zip(X.iterrows(), table.iterrows(), strict=True):
        if found["prediction"] != positive:
            assert found["clear"] is None
            continue
        differs = (clear != row) & ~(clear.isna() & row.isna())
        barred = clear.isna() | (clear.columns.isin(fixed))
        barred["size"] |= clear["size"] == "unseen"
        sizes = differs[~(differs & barred).any(axis=1)].sum(axis=1)
        if sizes.empty:
            assert found["clear"] == "no change clears it"
        else:
            assert len(found["changes"]) == sizes.min()
            (result,) = rules.predict(pd.DataFrame([{**row, **found["changes"]}]))
            assert result == found["cleared_as"] != positive


@given(rule_sets(alternatives=True, any_fallback=True), st.floats(-1, 3), st.floats(-1, 3))
def test_no_nearer_value_clears_the_row(rules, x, z):
    row = pd.DataFrame([{"x": x, "z": z, "colour": "red", "size": "small"}])
    (label,) = rules.predict(row)
    table = rules.explain(row, clear=True, positive=label or "a", fixed=["z", "colour", "size"])
    if changes := table["changes"][0]:
        grid = np.arange(-1, 3.01, 0.125)
        nearer = grid[abs(grid - x) < abs(changes["x"] - x) - 1e-9]
        assert set(rules.predict(row.iloc[[0] * len(nearer)].assign(x=nearer))) <= {label}


def test_a_change_gets_past_the_rules_that_it_would_wake():
    rules = flagging([("amount", ">=", 400)], [("amount", "within", [(150, 400, False, True)])])
    assert advice(rules, amount=420.5)["clear"] == "amount from 420.5 to just under 150"


def test_the_least_distance_is_measured_against_the_thresholds():
    rules = flagging([("amount", ">", 1000), ("tries", ">", 2)])
    assert advice(rules, amount=1100, tries=4)["changes"] == {"amount": 1000}
    assert advice(rules, amount=9000, tries=4)["changes"] == {"tries": 2}
    assert advice(rules, "tries", amount=9000, tries=4)["changes"] == {"amount": 1000}


def test_new_values_are_of_their_columns_type():
    schema = Schema([Attribute("n", dtype="integer")], ["flag", "pass"])
    whole = flagging([("n", ">=", 3)], schema=schema)
    assert advice(whole, n=5)["clear"] == "n from 5 to 2"
    assert advice(whole, n=5.5)["clear"] == "n from 5.5 to just under 3"
    dated = advice(flagging([("on", ">=", date(2025, 3, 1))]), on=pd.Timestamp("2025-04-01"))
    assert dated["changes"] == {"on": pd.Timestamp("2025-02-28")}
    assert advice(flagging([("new", "=", True)]), new=True)["changes"] == {"new": False}
    assert (
        advice(flagging([("by", "=", "fax")]), by="fax")["clear"] == "by from fax to another value"
    )
    assert advice(flagging([("n", "is missing")]), n=None)["cleared_as"] == "pass"


def test_without_a_fallback_the_flag_must_be_named():
    rules = RuleSet([Rule([Condition("x", ">", 1)], "a"), Rule([], "b"), Rule([], "c")])
    with pytest.raises(rp.RulePruneError, match="positive="):
        advice(rules, x=2)


def test_expressions_are_computed_anew_and_what_is_assumed_is_marked():
    attributes = [Attribute("a"), Attribute("b"), Attribute("ratio", expression="a / b")]
    schema = Schema(attributes, ["flag", "pass"])
    rules = flagging([("b", ">", 10)], [("ratio", ">", 3)], schema=schema)
    X = pd.DataFrame({"a": [20, 40, 40], "b": [20, 20, 5]}, index=[7, 7, 2])
    table = rules.explain(X, clear=True)
    assert table["changes"].tolist() == [{"b": 10}, {"b": 10}, {"ratio": 3}]
    assert table["cleared_as"].tolist() == ["pass", "flag", "pass"]
    assert table["checked"].tolist() == [True, False, False]
    assert "not enough" in table["clear"].iloc[1]
    assert advice(rules, ["a", "b"], a=40, b=5)["clear"] == "no change clears it"
    assert "independent of their columns: ratio" in str(rp.check(rules))


def test_rules_that_predict_a_number_are_refused():
    rules = RuleSet([Rule([Condition("x", ">", 1)], 2.5)], policy="sum")
    with pytest.raises(rp.RulePruneError, match="predict a number"):
        advice(rules, x=2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_infinite_expression_is_cleared_quietly():
    attributes = [Attribute("a"), Attribute("b"), Attribute("ratio", expression="a / b")]
    rules = flagging([("ratio", ">", 3)], schema=Schema(attributes, ["flag", "pass"]))
    table = rules.explain(pd.DataFrame({"a": [40.0], "b": [0.0]}), clear=True)
    assert table["changes"].tolist() == [{"ratio": 3}]


def test_the_flag_is_the_positive_class_at_the_cut_off():
    rule, X = Rule([Condition("x", ">", 5)], "bad"), pd.DataFrame({"x": [9, 1]})
    allowing = RuleSet([Rule([Condition("x", "<=", 5)], "good")], default="bad", positive="bad")
    options = {"intercept": {"good": 2}, "link": "softmax", "positive": "bad", "cutoff": 0.2}
    for rules in allowing, RuleSet([rule], policy="vote", default="good", **options):
        assert rules.explain(X, clear=True)["clear"].tolist() == ["x from 9 to 5", None]
