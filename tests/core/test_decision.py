"""The positive class and the cut-off, exposures and typical values."""

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema

X = pd.DataFrame(np.random.default_rng(0).integers(0, 10, (300, 3)), columns=["a", "b", "c"])
HIGH = Condition("a", ">", 7)


def scored(policy, link, classes=("bad", "good"), seed=0):
    random = np.random.default_rng(seed)

    def scores():
        numbers = random.integers(1, 6, len(classes)) - 3 * (link == "softmax")
        return dict(zip(classes, numbers.tolist(), strict=True))

    rules = [
        Rule([Condition(name, ">", cut)], max(own, key=own.get), scores=own)
        for name in "abc"
        for cut, own in ((8, scores()), (5, scores()))
    ]
    start = scores()
    default = max(start, key=start.get)
    return RuleSet(rules, None, policy, default, intercept=start, link=link, positive="bad")


KINDS = pytest.mark.parametrize(
    ("policy", "link"), [("vote", "softmax"), ("vote", "normalise"), ("first", "normalise")]
)


@KINDS
@pytest.mark.parametrize("seed", range(4))
def test_a_cutoff_moves_decisions_and_no_probability(policy, link, seed):
    rules = scored(policy, link, seed=seed)
    shares = rules.predict_proba(X)
    for cutoff in [0.01, 0.99, *np.unique(shares[:, 0].round(14))[::3]]:
        moved = rules.with_cutoff(0.4).with_cutoff(cutoff)
        assert moved.predict_proba(X) == pytest.approx(shares, abs=1e-15)
        assert ((moved.predict(X) == "bad") == (shares[:, 0] >= cutoff - 1e-13)).all()
        assert (moved.explain(X)["prediction"] == moved.predict(X)).all()
        for kept in (moved[:2], moved.with_stats(X, moved.predict(X)), moved.with_policy("vote")):
            assert (kept.positive, kept.cutoff) == ("bad", cutoff)


@KINDS
def test_more_classes_take_a_weight_each(policy, link):
    rules = scored(policy, link, ("bad", "fair", "good"))
    moved = rules.with_cutoff({"bad": 2.71, "good": 0.37})
    expected = (rules.predict_proba(X) * [2.71, 1, 0.37]).argmax(axis=1)
    assert moved.predict(X).tolist() == [rules.classes[at] for at in expected]
    with pytest.raises(rp.RulePruneError, match="a weight for each class"):
        rules.with_cutoff(0.2)


@pytest.mark.parametrize("cutoff", [0, 1, 50, np.nan, "high", {"bad": -1}, {"ugly": 2}])
def test_a_senseless_cutoff_is_refused(cutoff):
    with pytest.raises(rp.RulePruneError):
        scored("vote", "softmax").with_cutoff(cutoff)


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("YES", "NO"), ("1", "-1")])
def test_one_true_and_yes_are_positive(yes, no):
    assert RuleSet([Rule([HIGH], no)], default=yes).positive == yes


def test_a_new_fallback_or_count_never_turns_the_positive_class_round():
    rules = RuleSet([Rule([HIGH], "bad"), Rule([~HIGH], "good")], default="good")
    assert rules.with_policy("first", default="bad")[1:].positive == "bad"
    counted = rules.with_stats(X, np.where(X.a > 0, "bad", "good"))
    assert counted.positive == counted.with_stats(X, ["good"] * len(X)).positive == "good"
    assert RuleSet(rules, default="fair").positive is None
    assert RuleSet(rules[:1], Schema([Attribute("a")], ["bad", "fair", "good"])).positive == "bad"
    with pytest.raises(rp.RulePruneError, match="no value 'nonsense'"):
        RuleSet(rules, positive="nonsense")


def test_an_exposure_multiplies_the_rate():
    rules = RuleSet([Rule([HIGH], np.log(3))], policy="sum", link="log", exposure="b")
    assert rules.predict(X) == pytest.approx(np.where(X.a > 7, 3, 1) * X.b)
    assert rules.attributes == ("a", "b")
    with pytest.raises(rp.RulePruneError, match="It is the exposure"):
        rules.predict(X[["a"]])


def test_a_typical_value_is_said_once_unless_a_condition_departs_from_it():
    schema = Schema([Attribute("a", typical=2)], ["bad", "good"])
    rules = RuleSet([Rule([HIGH], "bad"), Rule([~HIGH], "good")], schema)
    assert "is missing" not in f"{rules} {rules[1]} {rules.to_frame().rule[1]}"
    assert str(rules).endswith("A missing a counts as 2")
    departing = RuleSet([*rules, Rule([Condition("a", "<", 5)], "bad")], schema)
    assert "OR a is missing" in str(departing)
    assert "counts as" not in str(departing)
