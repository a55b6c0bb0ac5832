import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ruleprune import Condition, Rule, RulePruneError, RuleSet, ShortenRules, prune
from ruleprune.core.ruleset import replaced
from ruleprune.logic.redundancy import shortening
from ruleprune.logic.redundancy.relations import Relations
from ruleprune.logic.redundancy.shortening import merged
from tests import oracles
from tests.redundancy import cases
from tests.strategies import CLASSES, EVERY_ROW, POLICIES, SCHEMA, conditions, rule_sets, tables

RED, BLUE = (Condition("colour", "=", value) for value in ("red", "blue"))


def plainly_shortened(rule, X, y):
    passing = oracles.coverage([Rule([each], "a") for each in rule.conditions], X)
    right = y.isin(rule.conclusion).to_numpy()

    def error(kept):
        fired = passing[:, kept].all(axis=1)
        good, bad = (fired & right).sum(), (fired & ~right).sum()
        return stats.beta.ppf(0.75, bad + 1, good) if good else 1

    kept = list(range(len(rule)))
    while len(kept) > 1:
        best = min(([at for at in kept if at != gone] for gone in kept[::-1]), key=error)
        if error(best) > error(kept):
            break
        kept = best
    return Rule([rule.conditions[at] for at in kept], rule.conclusion)


@given(rule_sets(["vote"]), tables())
def test_conditions_go_as_in_a_plain_version(rules, table):
    expected = {rule.id: plainly_shortened(rule, *table) for rule in rules}
    outcome = ShortenRules(merge=False).apply(rules, *table)
    assert all(rule == expected[rule.id] for rule in outcome.rules)
    assert all(outcome.stand_ins[gone] >= 0 for gone in set(expected) - set(outcome.rules.ids))
    assert outcome.rules.weights is None or outcome.rules.weights.sum() == rules.weights.sum()


def test_pessimistic_errors_are_those_in_quinlans_book():
    errors = shortening.pessimistic_errors(np.array([6, 9, 1, 0]), np.array([6, 9, 1, 0]), 0.25)
    assert errors.round(3).tolist() == [0.206, 0.143, 0.75, 1]


def test_batches_change_nothing(monkeypatch):
    rules, X, y = cases.crowded("mixed")
    whole = ShortenRules().apply(rules, X, y).rules
    monkeypatch.setattr(shortening, "_CONDITIONS_AT_ONCE", 500)
    assert list(ShortenRules().apply(rules, X, y).rules) == list(whole)
    assert whole.n_conditions < rules.n_conditions


def after_merging(rules):
    bodies, pairs = merged(Relations(rules), np.zeros(len(rules), bool))
    return replaced(rules, bodies=bodies)[np.delete(np.arange(len(rules)), pairs.redundant)]


@pytest.mark.parametrize("policy", POLICIES)
def test_merging_changes_no_prediction(policy):
    labels, weights = st.sampled_from(CLASSES[:2]), st.sampled_from([1, 1, 2])
    bodies = st.builds(lambda own, red: [own, RED][: 1 + red], conditions, st.booleans())
    bodies |= st.builds(lambda own, other: [[own], [other, RED]], conditions, conditions)
    listed = st.builds(lambda *parts: Rule(*parts), bodies, labels, weights)
    n_merged = []

    @given(st.lists(listed, min_size=10, max_size=24))
    def check(listed):
        rules = RuleSet(listed, SCHEMA, policy)
        fewer = after_merging(rules)
        assert fewer.predict(EVERY_ROW).tolist() == rules.predict(EVERY_ROW).tolist()
        n_merged.append(len(rules) - len(fewer))

    check()
    assert any(n_merged)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("x", "within", [(0, 1)]), ("x", ">", 1), ["IF x >= 0 AND z > 0 THEN class = a"]),
        (("x", "<", 1), ("x", ">", 1), None),
        (
            ("colour", "=", "red"),
            ("colour", "=", "blue"),
            ["IF colour in {red, blue} AND z > 0 THEN class = a"],
        ),
        (
            ("size", "=", "small"),
            ("size", "=", "medium"),
            ["IF size <= medium AND z > 0 THEN class = a"],
        ),
        (("size", "=", "small"), ("size", "=", "large"), None),
        (("x", "is missing"), ("x", "is present"), ["IF z > 0 THEN class = a"]),
    ],
)
def test_only_what_adjoins_is_merged(first, second, expected):
    listed = [Rule([Condition(*test), Condition("z", ">", 0)], "a") for test in (first, second)]
    rules = RuleSet(listed, SCHEMA)
    assert list(map(repr, after_merging(rules))) == (expected or list(map(repr, rules)))


def test_a_merged_rule_keeps_its_id_and_is_recounted():
    X = pd.DataFrame({"colour": ["red", "blue", "green"] * 10, "x": np.arange(30)})
    y = X.colour.map({"red": "a", "blue": "a", "green": "b"})
    listed = [Rule([RED, Condition("x", ">", 9)], "a", id=7), Rule([BLUE], "a", id=3)]
    result = prune(RuleSet(listed, SCHEMA), X, y, steps=[ShortenRules()])
    assert list(result.rules) == [Rule([RED | BLUE], "a")]
    assert (result.rules[0].id, result.rules[0].support) == (7, 20)
    assert "merged" in result.log.why(3)


def test_bad_arguments_are_named():
    with pytest.raises(RulePruneError, match="between 0 and 1"):
        ShortenRules(25)
    with pytest.raises(RulePruneError, match="training table"):
        prune(RuleSet([Rule([], 1)]), steps=[ShortenRules()])
