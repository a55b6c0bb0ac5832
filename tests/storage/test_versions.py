"""What JSON, text and CSV all keep, and what they all refuse."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema

pytestmark = pytest.mark.parametrize("suffix", ["json", "txt", "csv"])

OLD, YOUNG = Condition("age", ">", 70), Condition("age", "<", 20)
META = {"owner": 'A; "B" #1]', "since": datetime.date(2024, 1, 2), "tags": [1, None, {"k": 0.5}]}
X = pd.DataFrame({"age": [10, 30, 80], "job": ["a", "c", "c"]})


def book():
    rules = [
        Rule([[OLD], [YOUNG], [OLD, Condition("job", "=", "c")]], "bad", name="=R 17", meta=META),
        Rule([OLD | YOUNG], "good", id=7, name="12"),
        Rule([Condition("job", "=", "c")], "good", id=8, part_of=7),
    ]
    schema = Schema(
        [Attribute("age", dtype="integer"), Attribute("job", "nominal", "ac")], ["bad", "good"]
    )
    return RuleSet(rules, schema).with_stats(X, ["bad", "good", "good"], [0.1, 0.2, 2])


def everything(rules):
    fields = [
        (
            r.alternatives,
            r.conclusion,
            r.id,
            r.name,
            r.meta,
            r.part_of,
            r.covered,
            r.support,
            r.scores,
            r.weight,
            r.action,
        )
        for r in rules
    ]
    return fields, rules.policy, [(each, each.dtype) for each in rules.schema.attributes]


@pytest.fixture
def path(tmp_path, suffix):
    return tmp_path / f"rules.{suffix}"


def test_a_set_of_version_2_reads_back(path, suffix):
    rp.write_rules(book(), path)
    for file in (path, Path(__file__).with_name(f"rules-v2.{suffix}")):
        back = rp.read_rules(file)
        assert everything(back) == everything(book())
        assert back.measure("lift").tolist() == book().measure("lift").tolist()


def test_text_values_match_as_they_did_when_they_were_stored(path, suffix):
    padded = pd.DataFrame({"age": [30], "job": ["c "]})
    old = rp.read_rules(Path(__file__).with_name(f"rules-v2.{suffix}"))
    rp.write_rules(old, path)
    assert old.predict(padded).tolist() == rp.read_rules(path).predict(padded).tolist() == ["good"]
    rp.write_rules(book(), path)
    with pytest.warns(rp.RulePruneWarning, match="another value"):
        assert rp.read_rules(path).predict(padded).tolist() == [None]


def test_a_plain_set_is_version_2_which_older_releases_read(path):
    plain = RuleSet([Rule([OLD], "bad"), Rule([], "good", name="rest")])[:1]
    rp.write_rules(plain.with_stats(X, ["bad"] * 3, [0.5, 0.5, 2.0]), path)
    assert "version: 2" in path.read_text().replace('"', "")


def points():
    rules = [
        Rule([OLD], 40, name="old"),
        Rule([[YOUNG], [Condition("job", "=", "c")]], 25.5, action="call back"),
        Rule([Condition("job", "=", "a")], -30),
        Rule([], 99, name="trial", shadow=True, action="block"),
    ]
    attributes = [Attribute("age", typical=45), Attribute("job", "nominal", "ac", typical="c")]
    schema = Schema(attributes, (), "fraud", task="regression")
    tiers = {25: "review", 60: "block"}
    return RuleSet(rules, schema, "sum", intercept=1, tiers=tiers, default_action="allow")


def sets_of_version_3():
    risky = Rule([OLD], "bad", scores={"bad": 0.6, "good": 0.4})
    doubtful = Rule([YOUNG], "good", scores={"bad": 0.3, "good": 0.7})
    start = {"good": 2, "fair": 1}
    return [
        points(),
        points().with_cutoff(None),
        RuleSet([risky, doubtful], default="good", positive="bad", cutoff=0.25),
        RuleSet([risky, doubtful], default="good", positive="good")[:0],
        RuleSet([risky, doubtful], default="good").with_policy("first", default="bad"),
        RuleSet([risky], None, "vote", "good", intercept={"good": 1}, link="softmax", cutoff=0.1),
        RuleSet([risky], None, "vote", "good", intercept=start).with_cutoff({"fair": 3}),
        RuleSet([Rule([Condition("job", "=", "a")], 0.5)], None, "sum", link="log", exposure="age"),
    ]


def decisions(rules):
    typical = [(each.typical, each.loose) for each in rules.schema.attributes]
    settings = rules.positive, rules.cutoff, rules.tiers, rules.exposure, rules.default, typical
    shares = rules.predict_proba(X).tolist() if rules.classes else None
    return everything(rules), everything(rules.shadow), settings, shares, list(rules.actions(X))


@pytest.mark.parametrize("rules", sets_of_version_3(), ids=lambda _: "")
def test_what_came_with_version_3_reads_back(path, rules):
    rp.write_rules(rules, path)
    assert "version: 3" in path.read_text().replace('"', "")
    assert decisions(rp.read_rules(path)) == decisions(rules)


def test_a_file_of_version_3_opens(suffix):
    stored = rp.read_rules(Path(__file__).with_name(f"points-v3.{suffix}"))
    assert decisions(stored) == decisions(points())
    assert stored.actions(X).tolist() == ["allow", "review", "block"]


class Longest(rp.Policy):
    name, ranked = "longest-first", True

    def order(self, rules):
        return np.argsort(-rules.lengths)


def test_a_policy_is_stored_by_name_and_never_imported(path):
    rp.write_rules(RuleSet([Rule([], "good"), Rule([OLD], "bad")], policy=Longest), path)
    assert rp.read_rules(path).predict(X).tolist() == ["good", "good", "bad"]
    path.write_text(path.read_text().replace("longest-first", "json:JSONDecoder"))
    with pytest.raises(rp.InputError, match="import its class first"):
        rp.read_rules(path)


@pytest.mark.parametrize("scores", [{"bad": 2, "good": -2}, {"bad": 0.9, "good": 0.1}, {"bad": 1}])
def test_an_edited_conclusion_must_agree_with_the_scores(path, suffix, scores):
    rules = RuleSet([Rule([], "good"), Rule([OLD], "bad", scores=scores)], policy="vote")
    rp.write_rules(rules.with_stats(X, ["bad", "good", "bad"]), path)
    text = path.read_text().replace("THEN class = bad", "THEN class = good")
    message = "rule 1 concludes 'good', but its scores favour 'bad'"
    if suffix == "json":
        document = json.loads(text)
        document["rules"]["conclusion"][1] = document["rules"]["conclusion"][0]
        path.write_text(json.dumps(document | {"version": 1}))
        with pytest.warns(rp.RulePruneWarning, match=message):  # Version 1 could store this.
            old = rp.read_rules(path)
        rp.write_rules(old, path)
        assert everything(rp.read_rules(path)) == everything(old)
        text = json.dumps(document)
    path.write_text(text)
    with pytest.raises(rp.InputError, match=message) as caught:
        rp.read_rules(path)
    assert suffix == "json" or "age > 70" in text.splitlines()[caught.value.line - 1]
    with pytest.raises(rp.RulePruneError, match=message):
        RuleSet([rules[0], Rule([OLD], "good", scores=scores)], policy="vote")


@pytest.mark.parametrize(
    ("rule", "policy"),
    [
        (Rule([OLD], "bad", scores={"bad": 3, "good": 9}, covered=12, support=3), "vote"),
        (Rule([OLD], "bad", scores={"bad": 0.3, "good": 0.7}), "first"),
        (Rule([OLD], "bad", weight=-2), "vote"),
    ],
)
def test_a_rarer_class_and_a_negative_weight_stand(path, rule, policy):
    rules = RuleSet([rule, Rule([], "good", scores={"good": 1})], policy=policy)
    rp.write_rules(RuleSet(list(rules), policy=policy), path)
    assert everything(rp.read_rules(path)) == everything(rules)


def test_a_long_whole_number_is_a_threshold_only_as_a_float(path):
    large = float(2**53 + 2)
    tests = [("<", large), ("in", [3, large]), ("within", rp.Interval(3, large))]
    schema = Schema([Attribute("id")], ["a"])
    rules = RuleSet([Rule([Condition("id", *test)], "a") for test in tests], schema)
    rp.write_rules(rules, path)
    assert everything(rp.read_rules(path)) == everything(rules)
    with pytest.raises(rp.RulePruneError, match="more digits than a number keeps"):
        RuleSet([Rule([Condition("id", "=", 2**60)], "a")], schema)


def test_dates_and_durations_read_back(path):
    schema = Schema([Attribute("at", dtype="datetime"), Attribute("wait", dtype="duration")], ["a"])
    seconds = np.random.default_rng(0).integers(-(2 * 10**15), 2 * 10**15, 50) / 10**6
    rules = [
        Rule(
            [Condition("at", "within", rp.Interval(s, s + 1)), Condition("wait", "in", [s, 60])],
            "a",
        )
        for s in seconds
    ]
    rp.write_rules(RuleSet(rules, schema), path)
    assert everything(rp.read_rules(path)) == everything(RuleSet(rules, schema))
