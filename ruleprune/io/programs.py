"""What the exports that are programs have in common: their conditions, and what they return."""

from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ruleprune.core.packed import PackedRules, unpack_bodies, unpack_conditions
from ruleprune.core.policies import Mean, Sum, linked
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import Attribute
from ruleprune.core.times import TIMES
from ruleprune.core.values import spelling_key
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.text.rendering import Dialect, condition_formula, finite

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
NOT_IN_XML = "\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"  # For a class of characters.


def rendered_bodies(rules: PackedRules, dialect: Dialect) -> list[str]:
    """Write each rule's IF part; each distinct condition is written once."""
    conditions = [
        dialect.render(condition_formula(condition, rules.schema[condition.attribute], "portable"))
        for condition in unpack_conditions(rules.bodies.table, rules.schema)
    ]
    return list(map(dialect.body, unpack_bodies(rules.bodies, conditions)))


def tie_order(rules: PackedRules) -> list[int]:
    """Return the classes in the order in which they win ties."""
    return rules.policy.ties(len(rules.schema.classes)).tolist()


def common_type(values: Collection[Hashable]) -> type:
    """Return the type of a column that holds these values; mixed ones can only be text."""
    kinds = set(map(type, values))
    if kinds in ({bool}, {int}):
        return kinds.pop()
    are_finite = (
        kinds and kinds <= {int, float} and np.isfinite(np.array(list(values), float)).all()
    )
    return float if are_finite else str


def truth_values(attribute: Attribute) -> dict[Hashable, Hashable]:
    """Return the values under ``true`` and ``false`` if the attribute has no others, else none."""
    if len(attribute.values) > 2:
        return {}
    found = {spelling_key(value): value for value in attribute.values}
    is_boolean = found.keys() <= {"true", "false"} and len(found) == len(attribute.values)
    return found if is_boolean else {}


OUTPUTS = ("class", "score", "probability", "rule")


class Output:
    """One of the `OUTPUTS` of a set; `positive` is the position of the class that it speaks of."""

    def __init__(self, rules: RuleSet, name: str, positive: Hashable | None) -> None:
        check_choice("output", name, OUTPUTS)
        policy, n_classes = packed(rules).policy, len(rules.classes)
        fits = {"score": policy.votes, "rule": policy.ranked}
        needs = "'first' or 'best'" if name == "rule" else "'vote'"
        if rules.schema.is_regression:
            check_numeric_policy(packed(rules))
            if name == "probability" or positive is not None:
                raise RulePruneError(
                    "rules that predict a number have no classes, and so no probability or "
                    "positive class. Leave that out."
                )
            fits["score"], needs = isinstance(policy, Sum), "'first'" if name == "rule" else "'sum'"
        if not (fits | {"probability": policy.votes or policy.ranked}).get(name, True):
            raise RulePruneError(
                f"under the policy {policy.name!r}, an export cannot give the {name}. Choose "
                f"another output, or change the policy to {needs} with rules.with_policy(...)."
            )
        if name in ("score", "probability") and positive is None and n_classes not in (0, 2):
            raise RulePruneError(f"name the class whose {name} you want with positive=.")
        self.name, self._rules = name, rules
        self.positive = 1 if positive is None else rules.schema.outcome.position(positive)

    def of_each_rule(self) -> list[Any]:
        """Return the result where each rule decides alone."""
        rules = packed(self._rules)
        if self.name == "class" and rules.values is not None:
            return list(rules.values.tolist())
        if self.name == "class":
            return [rules.schema.classes[at] for at in rules.own_classes]
        if self.name == "rule":
            pairs = zip(self._rules.names, rules.ids.tolist(), strict=True)
            return [name or id for name, id in pairs]
        if rules.scores is not None:
            return list(linked(rules.scores, rules.policy.link)[:, self.positive].tolist())
        shares = linked(rules.conclusions.sets.astype(float))
        return list(shares[rules.conclusions.index, self.positive].tolist())

    def fallback(self) -> Any:
        """Return the result where no rule fires."""
        if self.name == "probability":
            return self._rules[:0].predict_proba(pd.DataFrame({"": [0]}))[0, self.positive].item()
        return self._rules.default if self.name == "class" else None

    def points(self) -> tuple[Floats, float]:
        """Return what each rule adds to the score, and its start. Of two classes: the lead."""
        rules = packed(self._rules)
        if rules.values is not None:
            return rules.values, float(rules.policy.start(1)[0])
        signs = np.full(len(rules.schema.classes), -1.0 * (len(rules.schema.classes) == 2))
        signs[self.positive] = 1
        return rules.contributions @ signs, float(rules.policy.start(len(signs)) @ signs)


class LinearTerm(NamedTuple):
    """What a rule's value is multiplied by: ``clip(attribute, low, high) - centre``."""

    attribute: Attribute
    low: float
    high: float
    centre: float


def linear_terms(rules: PackedRules) -> dict[int, LinearTerm]:
    """Return the linear terms by their rules' positions."""
    terms = {}
    for at in np.flatnonzero(rules.is_linear).tolist():
        assert rules.linear is not None
        attribute = rules.schema.attributes[rules.bodies.attributes[rules.bodies.offsets[at]]]
        if attribute.dtype in TIMES:
            raise RulePruneError(
                f"an export cannot multiply the time {attribute.name!r}, as a linear term does. "
                "Give it as a number, such as days."
            )
        terms[at] = LinearTerm(attribute, *map(finite, rules.linear[at].tolist()))
    return terms


def check_numeric_policy(rules: PackedRules) -> None:
    """Refuse a policy for numbers whose way of deciding an export cannot know."""
    if not (rules.policy.ranked or isinstance(rules.policy, Sum | Mean)):
        raise RulePruneError(
            f"an export cannot express the policy {rules.policy.name!r}, only a list, a sum or a "
            "mean. Change it with rules.with_policy(...), or write JSON."
        )
