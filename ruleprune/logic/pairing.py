"""Two rule sets under one schema, and which of their rules mean the same."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.decision import cutoff_of
from ruleprune.core.packed import pack_bodies
from ruleprune.core.policies import NumericPolicy
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import Attribute, Schema
from ruleprune.errors import RulePruneError
from ruleprune.logic.redundancy.boxes import boxes_of, duplicate_numbers, maximal
from ruleprune.logic.regions import Budget, ExhaustedError, Space

MAX_COMPARISONS = 1_000_000


def united(first: RuleSet, second: RuleSet) -> Schema:
    """Return the schema that has the attributes, values and classes of both sets."""
    one, two = first.schema, second.schema
    if one.task != two.task:
        raise RulePruneError(
            f"one set predicts {one.task.predicts}, and the other {two.task.predicts}. Give two "
            "of a kind; a sum of points predicts classes once it has a cut-off."
        )
    attributes = {each.name: each for each in two.attributes + one.attributes}
    tested = set(first.attributes)
    for name in second.attributes:
        attributes[name] = _either(one[name], two[name]) if name in tested else two[name]
    names, outcome = dict.fromkeys(one.names + two.names), _either(one.outcome, two.outcome)
    return Schema(
        map(attributes.__getitem__, names),
        outcome.values,
        two.target if one.target == one.task.default_target else one.target,
        outcome.kind == "ordinal",
        one.task,
    )


def _either(first: Attribute, second: Attribute) -> Attribute:
    if first.expression != second.expression and _reading(first) != _reading(second):
        raise RulePruneError(
            f"{first.name!r} is {first.expression or 'a column'} in one set, and "
            f"{second.expression or 'a column'} in the other. Rename it in one."
        )
    if first.kind == second.kind == "numeric":
        dtypes = {first.dtype, second.dtype} - {None}
        return replace(first, dtype=dtypes.pop() if len(dtypes) == 1 else _finer(dtypes))
    if "numeric" in (first.kind, second.kind):
        # Where rules only test codes for equality, their schema takes those for nominal values.
        numeric, listed = (first, second) if first.kind == "numeric" else (second, first)
        for value in listed.values:
            if isinstance(value, str):
                raise RulePruneError(
                    f"{first.name!r} is a number in one set, and has the value {value!r} in the "
                    "other. Rename it in one, or read both with the same table."
                )
        return numeric
    for scale, other in (first, second), (second, first):
        if scale.kind == "ordinal" and all(scale.find(value) >= 0 for value in other.values):
            return scale
    further = [value for value in second.values if first.find(value) < 0]
    return replace(first, kind="nominal", values=(*first.values, *further))


def _reading(attribute: Attribute) -> str | None:
    """Return an expression as a sheet would mean it, so that a sheet and its SQL agree."""
    from ruleprune.core.expressions import first_reading  # sqlglot is slow to import.

    return first_reading(attribute.expression)


def _finer(dtypes: set[str | None]) -> str | None:
    return "datetime" if "datetime" in dtypes else None


class Pairing:
    """The `first` and `second` rules, shadow ones last, with equal numbers for equal `bodies`."""

    def __init__(self, first: RuleSet, second: RuleSet) -> None:
        self.schema = united(first, second)
        self.first, self.second = ([*each, *packed(each).shadow] for each in (first, second))
        bodies = pack_bodies([rule.alternatives for rule in self.first + self.second], self.schema)
        boxes = boxes_of(bodies, self.schema)
        numbers = duplicate_numbers(boxes.only(maximal(boxes)), np.zeros(len(bodies), np.int64))
        self.bodies = numbers[: len(self.first)].tolist(), numbers[len(self.first) :].tolist()

    def fire_alike(self, at: int, other: int) -> bool:
        """Tell whether a first and a second rule are shown to fire on the same rows."""
        if self.bodies[0][at] == self.bodies[1][other]:
            return True
        both = [self.first[at].alternatives, self.second[other].alternatives]
        space, budget = Space(pack_bodies(both, self.schema), self.schema), Budget(MAX_COMPARISONS)
        one, two = space.boxes
        try:
            return space.covered(one, two, budget) and space.covered(two, one, budget)
        except ExhaustedError:
            return False

    def conclusion(self, rule: Rule) -> Hashable:
        """Return a rule's number, or its classes however its set spells them."""
        if not self.schema.classes:
            return rule.conclusion, rule.linear
        return frozenset(map(self.schema.outcome.position, rule.conclusion))

    def strength(self, rule: Rule) -> Hashable:
        """Return what a rule counts for."""
        position, scores = self.schema.outcome.position, (rule.scores or {}).items()
        weight = 1.0 if rule.weight is None else rule.weight
        return weight, frozenset((position(label), score) for label, score in scores if score)


def settings(rules: RuleSet, schema: Schema) -> dict[str, Any]:
    """Return what decides besides the rules, with the classes as a united schema spells them."""
    policy = packed(rules).policy
    spelling = {label: schema.classes[schema.outcome.position(label)] for label in rules.classes}
    labels = list(spelling.values())
    if isinstance(policy, NumericPolicy):
        fallback: Any = policy.otherwise
        intercept: Any = rules.intercept
    else:
        fallback, start = spelling.get(rules.default), policy.start(len(labels)).tolist()
        intercept = {label: score for label, score in zip(labels, start, strict=True) if score}
    return {
        "policy": rules.policy,
        "fallback": fallback,
        "default_action": policy.default_action,
        "intercept": intercept or None,
        "link": policy.link,
        "exposure": rules.exposure,
        "positive": spelling.get(rules.schema.positive),
        "cutoff": cutoff_of(packed(rules)),
        "tiers": rules.tiers or None,
        "tie_order": [labels[at] for at in policy.ties(len(labels))],
    }


def differing_settings(
    first: RuleSet, second: RuleSet, schema: Schema
) -> dict[str, tuple[Any, Any]]:
    """Return both values of each setting that differs. Ties count only where there can be any."""
    one, two = settings(first, schema), settings(second, schema)
    shared = set(one["tie_order"]) & set(two["tie_order"])
    orders = [[label for label in each["tie_order"] if label in shared] for each in (one, two)]
    if orders[0] == orders[1] or not (_can_tie(first) and _can_tie(second)):
        del one["tie_order"]
    if None in (one["positive"], two["positive"]):  # One that was never named is only a guess.
        del one["positive"]
    if one["cutoff"] != two["cutoff"]:
        one["cutoff"], two["cutoff"] = first.cutoff, second.cutoff
    return {name: (value, two[name]) for name, value in one.items() if value != two[name]}


def _can_tie(rules: RuleSet) -> bool:
    sets, index = packed(rules).conclusions.sets, packed(rules).conclusions.index
    return packed(rules).policy.adds or bool((sets.sum(axis=1)[index] > 1).any())
