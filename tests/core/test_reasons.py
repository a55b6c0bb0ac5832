"""Reason codes, against their definition."""

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet

random = np.random.default_rng(0)
X = pd.DataFrame(random.integers(0, 10, (333, 3)), columns=["a", "b", "c"], index=range(999, 0, -3))
Y = np.where(X.a + X.b > 13, "bad", "good")
EFFECTS = random.normal(size=12)
BODIES = [[Condition(name, ">", cut)] for name in "abc" for cut in (1, 4, 6, 8)]


def assert_ranks(found, pushes, top):
    expected = [
        (label, rank, rule, pytest.approx(row[rule]))
        for label, row in zip(X.index, pushes, strict=True)
        for rank, rule in enumerate(np.argsort(-row)[:top], 1)
        if row[rule] > 0
    ]
    assert list(found.drop(columns="text").itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize("top", [1, 4, 50])
@pytest.mark.parametrize(("positive", "sign"), [(None, 1), ("good", -1)])
def test_reasons_are_the_largest_pushes_against_an_average_row(top, positive, sign):
    listed = [
        Rule(body, "bad" if effect > 0 else "good", scores={"bad": effect + 1, "good": 1})
        for body, effect in zip(BODIES, EFFECTS, strict=True)
    ]
    rules = RuleSet(listed, None, "vote", "good", link="softmax").with_stats(X, Y)
    fired = rules.covers(X).toarray()
    pushes = sign * EFFECTS * (fired - fired.mean(axis=0))
    assert_ranks(rules.reasons(X, top, positive), pushes, top)
    assert rules.reasons(X[:0]).empty
    assert rules[:0].reasons(X).empty


def test_linear_terms_rank_among_the_rules():
    slope = Rule([Condition("a", "is present")], -0.3, linear=(1, 8, 4))
    rules = RuleSet([*map(Rule, BODIES, EFFECTS), slope], policy="sum")
    fired = rules[:-1].covers(X).toarray()
    found = rules.reasons(X, top=2)
    assert_ranks(found, np.column_stack([EFFECTS * fired, -0.3 * (X.a.clip(1, 8) - 4)]), 2)
    assert set(found.text[found.rule == 12]) == {"a is low"}


def test_a_list_gives_its_deciding_rule_in_the_owner_s_words():
    listed = [Rule(BODIES[11], "good"), Rule(BODIES[3], "bad", name="R-1"), Rule(BODIES[7], "bad")]
    rules = RuleSet(listed, default="good").with_stats(X, Y).with_reasons({"R-1": "Too much a"})
    found = rules.reasons(X).set_index("row")
    flagged = X[rules.predict(X) == "bad"]
    assert found.text.tolist() == np.where(flagged.a > 8, "Too much a", "b > 8").tolist()
    assert found.points.tolist() == pytest.approx([np.mean(Y == "good")] * len(flagged))


def test_what_has_no_reasons_is_refused():
    three = RuleSet([Rule([], "a"), Rule([], "b"), Rule([], "c")], policy="vote")
    for rules, message in [
        (three, "positive="),
        (three.with_policy("unanimous"), "need a sum"),
        (RuleSet([Rule([], 1.5)], policy="mean"), "need a sum"),
    ]:
        with pytest.raises(rp.RulePruneError, match=message):
            rules.reasons(X)
    with pytest.raises(rp.RulePruneError, match="no rule has the id or name 7"):
        three.with_reasons({7: "words"})
