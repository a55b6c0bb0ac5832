"""One IF-THEN rule."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ruleprune.core.condition import Condition
from ruleprune.core.schema import Schema
from ruleprune.core.values import is_number, plain
from ruleprune.errors import RulePruneError, listing
from ruleprune.text.rendering import conclusion_text, condition_text, rule_text

Alternatives = tuple[tuple[Condition, ...], ...]


class _Either(tuple[Condition, ...]):
    """All the conditions of a rule with an OR, which still make that rule if they are passed on."""

    alternatives: Alternatives


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """IF all the conditions hold THEN the class is one of the conclusion's.

    Two rules are equal when they have the same conditions, in any order, and the same conclusion.

    Parameters
    ----------
    conditions : iterable of Condition, or list of such lists
        Tests on one attribute merge into one condition. With none, the rule covers every row.
        Several lists are `alternatives`: the rule fires, once, where any of them holds.
    conclusion : label, or set of labels
        Kept as a frozenset, which usually holds one class. For a numeric target it is a number,
        the rule's `value`.
    weight : float, optional
        What the rule counts for under the policies ``best``, ``vote`` and ``dominance``.
    scores : mapping of label to float, optional
        What the rule adds to each class under ``vote``, in place of its weight. Under ``first``
        and ``best``, the class probabilities of the rows that it decides.
    id : int, optional
        A number that survives pruning; by default, the rule's position in its first `RuleSet`.
    covered, support : int, optional
        Training rows that meet the conditions, and those of them that also meet the conclusion.
    name : str, optional
        What people call the rule. Within a set, names are unique.
    meta : mapping of str to value, optional
        Whatever else is known of the rule, such as its owner.
    part_of : int, optional
        Where a written rule was split at its ORs, the id of its first piece.
    mean, spread : float, optional
        For a numeric target, its mean and standard deviation on the covered rows.
    linear : (low, high, centre), optional
        Makes the rule, whose one condition is ``x is present``, a linear term: it adds its value
        times ``clip(x, low, high) - centre``.
    action : str, optional
        What is done with the rows that it decides, such as "block"; see `RuleSet.actions`.
    shadow : bool
        Whether it is only on trial. A set keeps it apart, in `RuleSet.shadow`, and never asks it.

    Examples
    --------
    >>> rule = Rule([Condition("age", "<", 5), Condition("age", "<", 10)], "child")
    >>> rule, len(rule), rule.conclusion
    (IF age < 5 THEN class = child, 1, frozenset({'child'}))
    >>> Rule([[Condition("age", ">", 70)], [Condition("job", "=", "none")]], "bad")
    IF age > 70 OR job = none THEN class = bad
    """

    conditions: tuple[Condition, ...]
    conclusion: frozenset[Hashable]
    weight: float | None
    scores: Mapping[Hashable, float] | None
    id: int | None
    covered: float | None
    support: float | None
    name: str | None
    meta: Mapping[str, Any]
    part_of: int | None
    mean: float | None
    spread: float | None
    linear: tuple[float, float, float] | None
    action: str | None
    shadow: bool

    def __init__(
        self,
        conditions: Iterable[Condition] | Iterable[Iterable[Condition]],
        conclusion: Any,
        weight: float | None = None,
        scores: Mapping[Hashable, float] | None = None,
        id: int | None = None,
        covered: float | None = None,
        support: float | None = None,
        *,
        name: str | None = None,
        meta: Mapping[str, Any] | None = None,
        part_of: int | None = None,
        mean: float | None = None,
        spread: float | None = None,
        linear: tuple[float, float, float] | None = None,
        action: str | None = None,
        shadow: bool = False,
    ) -> None:
        several = isinstance(conclusion, set | frozenset | list | tuple)
        classes = frozenset(map(plain, conclusion if several else [conclusion]))
        if not classes or None in classes:
            raise RulePruneError("a rule must conclude at least one class. Give its label.")
        vars(self).update(
            conditions=_body(conditions),
            conclusion=classes,
            weight=weight,
            scores=None if scores is None else dict(scores),
            id=id,
            covered=covered,
            support=support,
            name=None if name is None else str(name),
            meta=dict(meta or {}),
            part_of=part_of,
            mean=mean,
            spread=spread,
            linear=None if linear is None else tuple(linear),
            action=None if action is None else str(action),
            shadow=bool(shadow),
        )

    @property
    def value(self) -> float:
        """The number that the rule concludes."""
        value, *others = self.conclusion
        if others or not is_number(value):
            raise RulePruneError(f"the rule concludes {listing(self.conclusion)}, and no number.")
        return float(value)  # type: ignore[arg-type]

    @property
    def alternatives(self) -> Alternatives:
        """The lists of conditions of which any makes the rule fire; usually just one."""
        return getattr(self.conditions, "alternatives", (self.conditions,))

    def _in_schema(self, schema: Schema, ending: str | None = None) -> "Rule":
        """Let the rule print with the schema's target and orders of values."""
        vars(self).update(_schema=schema, _ending=ending)
        return self

    def _identity(self) -> Hashable:
        return frozenset(map(frozenset, self.alternatives)), self.conclusion, self.linear

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __len__(self) -> int:
        return len(self.conditions)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        schema: Schema | None = vars(self).get("_schema")
        alternatives = [
            [condition_text(part, schema[part.attribute] if schema else None) for part in each]
            for each in self.alternatives
        ]
        outcome = schema.outcome if schema else None
        ending = vars(self).get("_ending") or conclusion_text(self.conclusion, outcome)
        return rule_text(alternatives, ending)


def _body(conditions: Any) -> tuple[Condition, ...]:
    if isinstance(conditions, _Either):
        return conditions
    listed: list[Any] = [conditions] if isinstance(conditions, Condition) else list(conditions)
    if not (listed and all(isinstance(each, list | tuple) for each in listed)):
        return _merged(listed)
    alternatives = tuple({frozenset(each): each for each in map(_merged, listed)}.values())
    if len(alternatives) == 1 or not all(alternatives):
        return min(alternatives, key=len)
    either = _Either(condition for each in alternatives for condition in each)
    either.alternatives = alternatives
    return either


def _merged(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    merged: dict[str, Condition] = {}
    for condition in conditions:
        if not isinstance(condition, Condition):
            raise RulePruneError(f"{condition!r} is no Condition. Write Condition('age', '<', 5).")
        earlier = merged.get(condition.attribute)
        merged[condition.attribute] = condition if earlier is None else earlier & condition
    return tuple(merged.values())
