"""What differs between the rules of a file and those that are to take their place."""

import re
from collections.abc import Hashable
from functools import cache

from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet
from ruleprune.core.values import spelling_key
from ruleprune.errors import InputError
from ruleprune.io.rules.sql.conditions import edited_words

NUMBER = re.compile(r"'[^']*'|(?<![\w.])(-?\d*\.?\d+(?:[eE][-+]?\d+)?)(?![\w.])")


def meaning(rule: Rule) -> Hashable:
    """Return a rule's conditions in a form that does not depend on the table's spellings."""
    return frozenset(
        frozenset(
            (
                each.attribute.casefold(),
                frozenset(map(spelling_key, each.values or ())),
                each.negated,
                each.intervals,
                each.missing,
            )
            for each in alternative
        )
        for alternative in rule.alternatives
    )


def thresholds(rule: Rule) -> list[tuple[str, float, bool]]:
    """Return the ends of a rule's intervals, each with its attribute and whether it is open."""
    ends = {
        (each.attribute.casefold(), end, is_open)
        for each in rule.conditions
        for part in each.intervals or ()
        for end, is_open in ((part.low, part.low_open), (part.high, part.high_open))
        if abs(end) < float("inf")
    }
    return sorted(ends)


def numbers(rule: Rule) -> set[frozenset[tuple[str, float, bool]]]:
    """Return each alternative's thresholds, and the numbers inside its expressions in order."""
    return {
        frozenset(thresholds(Rule(alternative, rule.conclusion)))
        | {
            (f"{at} {NUMBER.sub('#', each.attribute).casefold()}", number, False)
            for each in alternative
            for at, number in enumerate(numbers_in(each.attribute))
        }
        for alternative in rule.alternatives
    }


def numbers_in(text: str) -> list[float]:
    """Return the numbers of a condition that stand outside quotes."""
    return [float(each) for each in NUMBER.findall(text) if each]


class Changes:
    """The `original` rules of a file that are `dropped` or `kept`, and the `rules` that are `new`.

    Rules are told apart by their names, or else by their ids.
    """

    def __init__(self, original: RuleSet, rules: RuleSet) -> None:
        self.original, self.rules = original, rules
        self.has_points = rules.policy in ("points", "sum")
        self._originals = {_key(rule): rule for rule in original}
        self.kept = {_key(rule): rule for rule in rules if _key(rule) in self._originals}
        self.new = [rule for rule in rules if _key(rule) not in self._originals]
        self.dropped = [rule for key, rule in self._originals.items() if key not in self.kept]
        self.words = cache(lambda rule_id: edited_words(by_id[rule_id], rules.schema))
        by_id = {rule.id: rule for rule in rules}
        if len(rules) and len(original) and not self.kept:
            raise InputError("holds none of these rules. Give the file that they were read from.")

    def original_of(self, rule: Rule) -> Rule | None:
        """Return the file's rule of the same name or id."""
        return self._originals.get(_key(rule))

    def now(self, old: Rule) -> Rule | None:
        """Return what has become of one of the file's rules, or None if it was dropped."""
        return self.kept.get(_key(old))

    def is_reworded(self, rule: Rule) -> bool:
        """Tell whether a kept rule has other conditions than the file's."""
        old = self._originals[_key(rule)]
        if meaning(old) == meaning(rule):
            return False
        return "condition" not in old.meta or self.words(rule.id) != old.meta["condition"]

    def points(self, rule: Rule) -> float:
        """Return what a rule of a book of points, or of a sum, adds."""
        return rule.value if rule.weight is None else rule.weight


def _key(rule: Rule) -> Hashable:
    return rule.name or rule.id
