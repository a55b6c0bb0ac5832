"""`check`, against every kind of row."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema
from ruleprune.core.builder import pack_rules
from ruleprune.core.ruleset import packed, rule_set
from tests.sample_books import books_with_actions, points_books
from tests.strategies import EVERY_ROW, SCHEMA, numeric_rule_sets, rule_sets

WHOLE_X = EVERY_ROW[~(EVERY_ROW["x"] % 1 > 0)]
cases = given(rule_sets(alternatives=True, max_size=10), st.booleans())


def checked(rules, whole, **options):
    X = WHOLE_X if whole else EVERY_ROW
    found = rp.check(rules, integers=["x"] * whole, **options)
    assert not found.partial
    return found, X, rules.covers(X).toarray()


def inside(region, X):
    return RuleSet([Rule(region.alternatives, "a")], SCHEMA).covers(X).toarray()[:, 0]


def by_weight(*tests, **options):
    rules = [Rule([Condition("kg", *test)], label, name=name) for name, *test, label in tests]
    return RuleSet(rules, **options)


@cases
def test_conflicts_are_the_rows_on_which_two_rules_disagree(rules, whole):
    found, X, fired = checked(rules, whole)
    classes = [rule.conclusion for rule in rules]
    if rules.policy in ("first", "best") or any(rule.scores for rule in rules):
        classes = [
            {max(sorted(rule.conclusion), key=lambda label: (rule.scores or {}).get(label, 0))}
            for rule in rules
        ]
    expected = {
        (a, b): (fired[:, a] & fired[:, b]).tolist()
        for a, b in combinations(range(len(rules)), 2)
        if not classes[a] & classes[b] and (fired[:, a] & fired[:, b]).any()
    }
    listed = {tuple(sorted(c.rules)): inside(c.where, X).tolist() for c in found.conflicts}
    assert listed == expected


@given(rule_sets(alternatives=True), st.booleans(), st.booleans())
def test_gaps_are_the_rows_without_a_rule(rules, whole, missing):
    found, X, fired = checked(rules, whole, gaps=True, missing=missing)
    counted = X.notna().all(axis=1).to_numpy() | missing
    in_gap = np.any([np.zeros(len(X), bool), *(inside(gap, X) for gap in found.gaps)], axis=0)
    assert (in_gap == ~fired.any(axis=1))[counted].all()
    if not missing:
        met = X[counted & fired.any(axis=1)]
        lost = [n for n in X if not rules.covers(met.assign(**{n: np.nan})).sum(axis=1).all()]
        assert found.required == lost


@cases
def test_dead_rules_are_those_that_never_decide(rules, whole):
    found, X, fired = checked(rules, whole)
    dead = {each.rule: each for each in found.dead}
    assert {at for at in dead if not dead[at].by} == set(np.flatnonzero(~fired.any(axis=0)))
    if rules.policy in ("first", "best"):
        assert set(dead) == set(range(len(rules))) - set(rules.explain(X)["decided"].explode())
    for rule, by in ((each.rule, list(each.by)) for each in found.dead if each.by):
        covering = fired[fired[:, rule]][:, by]
        assert covering.any(axis=1).all()
        assert covering[covering.sum(axis=1) == 1].any(axis=0).all()


@settings(max_examples=200)
@cases
def test_following_the_findings_changes_no_prediction(rules, whole):
    found, X, _ = checked(rules, whole)
    left = dict(enumerate(rules))
    for each in found.dead:
        del left[each.rule]
    for each in found.mergeable:
        leader, *others = each.rules
        left[leader] = replace(left[leader], conditions=each.into.alternatives)
        for other in others:
            del left[other]
    tidy = RuleSet(left.values(), SCHEMA, rules.policy, rules.default, intercept=rules.intercept)
    assert tidy.predict(X).tolist() == rules.predict(X).tolist()


def test_findings_read_as_sentences():
    rules = by_weight(
        ("a", "<", 2, "van"), ("b", "within", [(2, 4)], "van"), ("c", ">", 5, "truck"),
        ("d", "<", 3, "bike"),
    )  # fmt: skip
    assert str(rp.check(rules)).splitlines() == [
        "2 conflicts, 1 gap, 1 dead rule, 1 merger",
        "Conflicts:",
        "  a and d meet at kg < 2; a goes first",
        "  b and d meet at 2 <= kg < 3; b goes first",
        "No rule fires where:",
        "  4 < kg <= 5",
        "A row can also be left without a rule if:",
        "  kg is missing",
        "Dead rules:",
        "  d never decides: it is covered by a and b together",
        "Rules that can be merged:",
        "  a can take in b as kg <= 4",
    ]


def test_a_later_and_wider_rule_takes_in_an_earlier_one():
    narrow = Rule([Condition("kg", ">", 9), Condition("far", "=", True)], 1, name="narrow")
    rules = RuleSet([narrow, Rule([Condition("kg", ">", 5)], 1, name="wide")], default=0)
    assert [each.rules for each in rp.check(rules).mergeable] == [("wide", "narrow")]


def test_a_fallback_leaves_no_gaps_unless_they_are_asked_for():
    rules = by_weight(("a", ">", 5, "flag"), default="pass")
    assert rp.check(rules).ok
    assert str(rp.check(rules, gaps=True).gaps) == "[kg <= 5]"


def test_whole_numbers_and_booleans_have_nothing_between():
    schema = Schema(
        [Attribute("n", dtype="integer"), Attribute("ok", "nominal", [False, True])], "ab"
    )
    tests = [("n", "<=", 4), ("n", ">=", 5)], [("ok", "=", True), ("ok", "=", False)]
    for pair in tests:
        assert rp.check(RuleSet([Rule([Condition(*test)], "a") for test in pair], schema)).ok
    only_true = RuleSet([Rule([Condition("ok", "=", True)], "a")], schema)
    assert str(rp.check(only_true).gaps) == "[ok = False]"


def test_gaps_that_explode_give_a_marked_part():
    rules = RuleSet(Rule([Condition(f"{x}{at}", ">", 0) for x in "ab"], 1) for at in range(40))
    found = rp.check(rules, max_findings=90)
    assert (len(found.gaps), found.partial, found.ok) == (90, ["gaps"], False)
    assert "at least 90 gaps" in str(found)


def test_too_many_rules_and_wrong_arguments_are_refused():
    n = 20_001
    many = RuleSet.from_arrays([Condition("x", ">", 0)], np.arange(n + 1), [0] * n, [1] * n)
    with pytest.raises(rp.LimitError, match="20,000"):
        rp.check(many)
    with pytest.raises(rp.RulePruneError, match="Did you mean 'kg'"):
        rp.check(by_weight(("a", ">", 5, "van")), integers="kgs")


def test_a_deep_tree_has_no_gap_but_the_leaf_that_it_lost():
    rng = np.random.default_rng(0)
    X, y = rng.random((600, 20)), rng.integers(2, size=600)
    tree = rp.from_model(DecisionTreeClassifier(random_state=0).fit(X, y), X)
    tree = tree.with_policy("first", default=None)
    assert rp.check(tree).ok
    found = rp.check(tree[1:])
    gaps = RuleSet([Rule(gap.alternatives, 0) for gap in found.gaps], tree.schema)
    assert (len(gaps), found.partial) == (1, [])
    assert gaps.covers(X).toarray().tolist() == tree[:1].covers(X).toarray().tolist()


@given(numeric_rule_sets(alternatives=True) | books_with_actions() | points_books())
def test_taking_all_the_advice_changes_no_number_and_no_action(rules):
    found = rp.check(rules)
    gone = {each.rule for each in found.dead} | {at for m in found.mergeable for at in m.rules[1:]}
    bodies = {merger.rules[0]: merger.into.alternatives for merger in found.mergeable}
    left = [
        replace(r, conditions=bodies.get(r.id, r.conditions)) for r in rules if r.id not in gone
    ]
    after = rule_set(pack_rules(left, rules.schema, packed(rules).policy))
    pd.testing.assert_series_equal(*(pd.Series(each.actions(EVERY_ROW)) for each in (after, rules)))


def test_a_list_of_numbers_has_conflicts_and_a_sum_has_none():
    tests = [("light", "<", 6, 4.5), ("heavy", ">", 5, 9.0)]
    assert str(rp.check(by_weight(*tests, task="regression")).conflicts) == (
        "[light and heavy meet at 5 < kg < 6; light goes first]"
    )
    assert rp.check(by_weight(*tests, policy="sum")).ok
