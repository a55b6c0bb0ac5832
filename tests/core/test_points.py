"""Books of points, actions and shadow rules."""

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet

X = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (300, 3)), columns=["a", "b", "c"])
A, B, C = (Condition(name, ">", 5) for name in "abc")
TOTAL = (5 + 40 * (X.a > 5) + 25 * (X.b > 5) - 30 * (X.c > 5)).to_numpy()


def book(**settings):
    rules = [Rule([A], 40), Rule([], 500, shadow=True), Rule([B], 25), Rule([C], -30)]
    return RuleSet(rules, policy="sum", intercept=5, **settings)


@pytest.mark.parametrize("cutoff", [-26, -25, 0, 5, 5.5, 45, 70, 71])
def test_points_flag_at_the_cutoff_or_above(cutoff):
    for flagging in (book(cutoff=cutoff), book().with_cutoff(9).with_cutoff(cutoff)):
        assert (flagging.predict(X) == (cutoff <= TOTAL)).all()
        assert (flagging.predict_proba(X)[:, 1] == (cutoff <= TOTAL)).all()
        assert (flagging.with_policy("vote").predict(X) == (cutoff <= TOTAL)).all()
        assert (flagging.points(X) == TOTAL).all()
        assert (flagging.with_cutoff(None).predict(X) == TOTAL).all()


def test_points_may_be_weights_of_rules_for_the_flag():
    rules = [Rule([A], "flag", 40), Rule([B], "flag", 25), Rule([C], "flag", -30)]
    flagging = RuleSet(rules, None, "points", "pass", cutoff=40)
    assert (flagging.predict(X) == np.where(TOTAL >= 45, "flag", "pass")).all()
    with pytest.raises(rp.RulePruneError, match="needs a number as its cut-off"):
        RuleSet(rules, None, "points", "pass")
    with pytest.raises(rp.RulePruneError, match="every rule concludes the positive class"):
        RuleSet([*rules, Rule([], "pass")], None, "points", cutoff=40)


def test_the_rules_that_decided_are_those_whose_points_went_that_way():
    rows = pd.DataFrame({"a": [9, 0], "b": [9, 9], "c": [9, 9]})
    assert book(cutoff=40).explain(rows)["decided"].tolist() == [[0, 2], [3]]


def test_tiers_give_actions_and_follow_the_cutoff():
    tiered = book(tiers={70: "block", 30: "review", 0: "log"}, default_action="allow")
    expected = np.select(
        [TOTAL >= 70, TOTAL >= 30, TOTAL >= 0], ["block", "review", "log"], "allow"
    )
    assert (tiered.actions(X) == expected).all()
    assert (tiered.predict(X) == (TOTAL >= 30)).all()
    assert tiered.with_cutoff(45).tiers == {0: "log", 45: "review", 70: "block"}
    assert tiered.with_cutoff(80).tiers == {0: "log", 80: "block"}
    assert tiered.with_cutoff(-5).tiers == {-5: "review", 70: "block"}


@pytest.mark.parametrize("policy", ["first", "vote"])
def test_each_rule_keeps_its_own_action(policy):
    rules = [
        Rule([], 1, 99, action="block", shadow=True, name="trial"),
        Rule([C], 0, 9, action="trust"),
        Rule([A], 1, 1, action="block"),
        Rule([B], 1, 1, action="review"),
    ]
    listed = RuleSet(rules, None, policy, 0, default_action="allow")
    expected = np.select([X.c > 5, X.a > 5, X.b > 5], ["trust", "block", "review"], "allow")
    assert (listed.actions(X) == expected).all()
    assert (len(listed), listed[:1].shadow.names) == (3, ["trial"])
    assert set(listed.with_policy(policy, default=1).actions(X)) == {"trust", "block", "review", 1}
