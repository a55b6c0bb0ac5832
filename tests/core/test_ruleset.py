import pickle

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema

TALL, RED = Condition("height", ">", 1.5), Condition("colour", "=", "red")
RULES = RuleSet([Rule([TALL, RED], "yes"), Rule([RED], "maybe")], default="no")
X = pd.DataFrame({"height": [2.0, 1.0, 2.0], "colour": ["red", "red", "blue"]}, index=[7, 7, 2])
PREDICTED = ["yes", "maybe", "no"]


@pytest.mark.parametrize(
    "table",
    [
        X,
        X[["colour", "height"]],
        X.assign(extra=0),
        X.convert_dtypes(),
        X.astype({"colour": pd.CategoricalDtype(["green", "red", "blue"])}),
        X.astype(str),
        X.to_numpy(),
        X.to_numpy().tolist(),
        pd.DataFrame(X.to_numpy()),
        X.rename(columns={"height": " height "}),
    ],
)
def test_columns_meet_by_name_and_values_by_value(table):
    assert RULES.predict(table).tolist() == PREDICTED


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA])
def test_every_kind_of_gap_fails_every_test_but_the_word_none_is_a_value(gap):
    tests = [("n", "<=", 1), ("n", ">", 1), ("c", "!=", "a"), ("c", "is missing")]
    rules = RuleSet([Rule([Condition(*test)], 1) for test in tests])
    table = pd.DataFrame({"n": [gap, 1], "c": [gap, "None"]}, dtype=object)
    assert rules.covers(table).toarray().tolist() == [[0, 0, 0, 1], [1, 0, 1, 0]]


def test_a_number_meets_its_text_but_two_texts_must_be_equal():
    rules = RuleSet([Rule([Condition("c", "=", "1")], "hit")], default="miss")
    table = pd.DataFrame({"c": [1, 1.0, "1.0", "01"]}, dtype=object)
    assert rules.predict(table).tolist() == ["hit", "hit", "miss", "miss"]


def test_a_value_in_another_letter_case_warns():
    with pytest.warns(rp.RulePruneWarning, match="'Red', where the rules know 'red'"):
        RULES.predict(X.replace("red", "Red"))


def test_dates_are_seconds_since_1970():
    rules = RuleSet([Rule([Condition("day", ">=", 86_400)], "later")], default="first")
    table = pd.DataFrame({"day": pd.to_datetime(["1970-01-01", "1970-01-02", None])})
    assert rules.predict(table).tolist() == ["first", "later", "first"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            X.rename(columns={"height": "Height"}),
            "no column 'height'. Did you mean 'Height'.*Rule 0",
        ),
        (X.assign(height=[1, "tall", 2]), "'height' is numeric, but row 2 holds the text 'tall'"),
        (np.zeros((2, 3)), "3 columns without names"),
        (np.zeros(2), "Reshape"),
        (pd.concat([X, X], axis=1), "more than one column"),
    ],
)
def test_tables_that_do_not_fit_name_the_cause(table, message):
    with pytest.raises(rp.RulePruneError, match=message):
        RULES.predict(table)


def test_labels_keep_their_type_and_abstention_is_none():
    rules = RuleSet([Rule([TALL], 7)])
    assert rules.predict(X).tolist() == [7, None, 7]
    assert rules.with_policy("first", default=7).predict(X).dtype == np.int64
    assert rules.predict(X[:0]).shape == (0,)


def test_bounds_merge_and_rules_are_equal_in_any_order():
    below, above = Condition("a", "<=", 5), Condition("a", ">=", 5)
    assert Rule([below, above], 1).conditions == (Condition("a", "=", 5),)
    assert str(Rule([Condition("a", "<", 5), above], 1)) == "IF a in {} THEN class = 1"
    assert {Rule([TALL, RED], 1)} == {Rule([RED, TALL], 1)}


def test_each_rule_keeps_its_id_and_counts_when_chosen_or_sorted():
    counted = RULES.with_stats(X, ["yes", "yes", "no"])
    assert [(r.id, r.covered, r.support) for r in counted[::-1]] == [(1, 2, 0), (0, 1, 1)]
    assert counted[np.array([False, True])].ids.tolist() == counted[[1]].ids.tolist() == [1]
    assert counted.to_frame(["lift"]).lift.tolist() == [1.5, 0]
    assert list(pickle.loads(pickle.dumps(counted))) == list(counted)


def test_with_policy_takes_the_rules_weights_else_support_or_laplace():
    counted = RULES.with_stats(X, ["yes", "maybe", "no"])
    assert counted.with_policy("vote").weights.tolist() == [1, 1]
    assert counted.with_policy("best").weights.tolist() == [2 / 3, 1 / 2]
    assert counted.with_policy("best").with_policy("vote").weights.tolist() == [2 / 3, 1 / 2]
    assert counted.with_policy("vote", "covered").predict(X)[0] == "maybe"
    assert counted.with_policy("unanimous").predict(X).tolist() == [None, "maybe", "no"]
    with pytest.raises(rp.RulePruneError, match="finite weights"):
        counted.with_policy("vote", "conviction")


def test_a_rule_that_covers_nothing_never_ranks_first():
    rules = RuleSet([Rule([Condition("height", ">", 9)], "a"), Rule([], "b")])
    assert rules.with_stats(X, ["a", "a", "b"]).with_policy("best").weights.argmax() == 1


def test_text_and_html_keep_names_as_text():
    schema = Schema([Attribute("a<=b"), Attribute("<b>", "ordinal", "lmh")], [1, 2, 3], "é", True)
    rule = Rule([Condition("a<=b", ">", 0.1 + 0.2), schema["<b>"].condition(">=", "m")], {2, 3})
    rules = RuleSet([rule], schema)
    assert str(rules[0]) == 'IF "a<=b" > 0.30000000000000004 AND "<b>" >= m THEN é >= 2'
    assert "&lt;b&gt;" in rules._repr_html_()
    assert "<b>" not in rules._repr_html_()
    assert str(RuleSet([rule] * 100, schema)).endswith("... and 60 more\nELSE abstain")


@pytest.mark.parametrize("method", ["explain", "covers"])
def test_listing_more_firings_than_memory_holds_is_refused_at_once(method):
    rules = RuleSet([Rule([Condition("x0", ">=", 0)], 1)] * 20_000)
    with pytest.raises(rp.LimitError, match="2,000,000,000 times.*fewer rows"):
        getattr(rules, method)(np.zeros((100_000, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Condition("a", "=", None), "is missing"),
        (lambda: Condition("a", "=", ["r", "o"]), "Use in for a list"),
        (lambda: Condition("a", "not in", rp.Interval(1, 2)), "within for an Interval"),
        (lambda: Condition("a", "within", (1, 2)), "takes Interval"),
        (lambda: Rule([("a", "<", 2)], 1), "is no Condition"),
        (lambda: rp.evaluate(list(RULES), X, PREDICTED), "takes a RuleSet, not a list"),
    ],
)
def test_slips_in_building_rules_name_the_way_out(call, message):
    with pytest.raises(rp.RulePruneError, match=message):
        call()


def test_in_an_interval_is_within_it():
    assert str(Rule(Condition("a", "in", rp.Interval(1, 2)), 1)) == "IF 1 <= a <= 2 THEN class = 1"


def test_new_weights_leave_the_start_scores_and_the_link():
    X = pd.DataFrame({"age": [20, 25, 50]})
    listed = [rp.Rule([rp.Condition("age", "<", cut)], "bad", 0.8) for cut in (22, 30)]
    rules = rp.RuleSet(listed, policy="vote", default="good", intercept={"good": 1}, link="softmax")
    same = rules.with_policy("vote", weights=rules.weights)
    assert np.array_equal(same.predict_proba(X), rules.predict_proba(X))
    assert same.predict(X).tolist() == ["bad", "good", "good"]
    assert rules.with_policy("vote", weights=[0.1, 0.2]).intercept == {"bad": 0, "good": 1}


def test_a_rule_with_alternatives_is_one_rule_that_votes_once():
    old, job = rp.Condition("age", ">", 70), rp.Condition("job", "=", "c")
    either = rp.Rule([[old], [job]], "bad", name="R-1", meta={"owner": "cards"})
    rules = rp.RuleSet([either, rp.Rule([], "good", 1.5)], policy="vote")
    X = pd.DataFrame({"age": [80, 80, 20, 20], "job": list("cdcd")})
    assert rules.with_stats(X, ["bad"] * 4).covered.tolist() == [3, 4]
    assert set(rules.predict(X)) == {"good"}
    assert rules["R-1"] == rp.Rule(either.conditions, "bad") != rp.Rule([old, job], "bad")
    assert (rules[["R-1"]].names, rules[0].meta) == (["R-1"], {"owner": "cards"})
    with pytest.raises(rp.RulePruneError, match="more than one rule has the name 'R-1'"):
        rp.RuleSet([either, either])


@pytest.mark.parametrize(
    ("offsets", "members", "classes", "message"),
    [
        ([0, 3], [0, 1], ["a"], "offsets must rise"),
        ([0, 1], [2], ["a"], "positions among the 2"),
        ([0, 2], [0, 1], ["a"], "rule 0 tests one attribute twice"),
        ([0, 1], [0.5], ["a"], "whole numbers"),
        ([0, 1], [0], ["a", "b"], "one class"),
    ],
)
def test_arrays_are_checked(offsets, members, classes, message):
    conditions = [rp.Condition("x", ">", 1), rp.Condition("x", "<", 5)]
    with pytest.raises(rp.RulePruneError, match=message):
        rp.RuleSet.from_arrays(conditions, offsets, members, classes)
