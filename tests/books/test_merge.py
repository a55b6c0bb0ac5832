"""`merge`."""

import pandas as pd
import pytest
from hypothesis import given

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet
from tests.sample_books import books_with_actions, points_books
from tests.strategies import EVERY_ROW, numeric_rule_sets, rule_sets


def over(limit, name=None, weight=None):
    return Rule([Condition("x", ">", limit)], 1, weight, name=name)


@given(rule_sets(alternatives=True) | numeric_rule_sets() | books_with_actions() | points_books())
def test_a_set_merged_with_itself_is_unchanged(rules):
    both = rp.merge(rules, rules)
    assert rp.diff(rules, both).same
    assert pd.Series(both.actions(EVERY_ROW)).equals(pd.Series(rules.actions(EVERY_ROW)))


@given(*[rule_sets(["first"], alternatives=True, set_conclusions=False)] * 2)
def test_the_second_list_decides_what_the_first_leaves(first, second):
    first, second = (each.with_policy("first", default=None) for each in (first, second))
    pairs = zip(first.predict(EVERY_ROW), second.predict(EVERY_ROW), strict=True)
    assert rp.merge(first, second).predict(EVERY_ROW).tolist() == [a or b for a, b in pairs]


def test_united_values_keep_each_rule_s_meaning():
    first = RuleSet([Rule([Condition("c", "!=", "red"), Condition("x", "=", 7)], "a")])
    second = RuleSet([Rule([Condition("c", "=", "blue"), Condition("x", ">", 1)], "b")])
    X = pd.DataFrame({"c": ["blue", "blue", "red"], "x": [7, 8, 7]})
    assert rp.merge(first, second).predict(X).tolist() == ["a", "b", None]
    with pytest.raises(rp.RulePruneError, match="'c' is a number in one set"):
        rp.merge(first, RuleSet([Rule([Condition("c", ">", 1)], "a")]))


def test_a_clash_of_names_is_an_error_until_it_is_settled():
    left, right = RuleSet([over(1, "a"), over(5, "b")]), RuleSet([over(2, "a"), over(5, "c")])
    with pytest.raises(rp.RulePruneError, match=r"versions of a\. .*prefer=.*rename=True"):
        rp.merge(left, right)
    assert list(rp.merge(left, right, prefer="left")) == [over(1), over(5)]
    assert list(rp.merge(left, right, prefer="right")) == [over(2), over(5)]
    assert rp.merge(left, right, rename=True).names == ["a", "b", "a (2)"]


def test_a_rule_is_not_lost_with_the_version_that_it_equals():
    merged = rp.merge(
        RuleSet([over(1, "a")]), RuleSet([over(1, "b"), over(2, "a")]), prefer="right"
    )
    assert dict(zip(merged.names, merged, strict=True)) == {"a": over(2), "b": over(1)}


def test_weights_policies_and_fallbacks_can_clash():
    light, heavy = (RuleSet([over(1, weight=weight)], policy="vote") for weight in (1, 3))
    for left, right, message in [
        (light, heavy, "versions of rule 0"),
        (light, RuleSet([over(2)]), "policy: 'vote' and 'first'"),
        (RuleSet([over(1)], default=0), RuleSet([over(1)], default=1), "fallback: 0 and 1"),
    ]:
        with pytest.raises(rp.RulePruneError, match=message):
            rp.merge(left, right)
        merged = rp.merge(left, right, prefer="right")
        assert (merged.policy, merged.default) == (right.policy, right.default)
    assert rp.merge(light, heavy, prefer="right").weights.tolist() == [3]


def test_sums_are_joined_and_a_rule_with_two_values_is_a_clash():
    def total(*terms, **options):
        rules = [Rule([Condition("x", ">", limit)], value) for limit, value in terms]
        return RuleSet(rules, policy="sum", **options)

    X = pd.DataFrame({"x": [0, 2, 6]})
    assert rp.merge(total((1, 10)), total((1, 10), (5, 3))).predict(X).tolist() == [0, 10, 13]
    with pytest.raises(rp.RulePruneError, match="different versions of rule 0"):
        rp.merge(total((1, 10)), total((1, 20)))
    left, right = total((1, 10), cutoff=10), total((5, 3), cutoff=12)
    with pytest.raises(rp.RulePruneError, match=r"cutoff: 10\.0 and 12\.0"):
        rp.merge(left, right)
    assert rp.merge(left, right, prefer="right").predict(X).tolist() == [0, 0, 1]


def test_a_vote_keeps_its_cut_off_beside_a_set_with_more_attributes():
    options = {"policy": "vote", "default": 0, "intercept": {0: 2}, "link": "softmax"}
    other = RuleSet([Rule([Condition("z", ">", 0)], 1, 0.1)], **options)
    merged = rp.merge(RuleSet([over(1, weight=1)], cutoff=0.2, **options), other, prefer="left")
    assert merged.predict(pd.DataFrame({"x": [0, 2], "z": 0})).tolist() == [0, 1]
