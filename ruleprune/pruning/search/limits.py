"""What the rules of a result may look like: how long, with which tests, and in which direction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.packed import unpack_conditions
from ruleprune.core.ruleset import RuleSet, packed, replaced
from ruleprune.engine.arrays import Bools, Ints, owners, reduce_segments


@dataclass(frozen=True)
class Limits:
    """The most conditions of a set and of a rule, whether ``!=`` may be used, and directions.

    `monotone` has +1 for an attribute with which the second of two classes may only grow more
    probable, and -1 for one with which it may only grow less so.
    """

    max_conditions: int | None = None
    max_length: int | None = None
    negation: bool = True
    monotone: Mapping[str, int] = field(default_factory=dict)

    @property
    def longest(self) -> float:
        """The most conditions of one rule."""
        return min(np.inf if n is None else n for n in (self.max_conditions, self.max_length))

    def admits(self, rules: RuleSet) -> Bools:
        """Tell which rules a result may hold as they are."""
        admitted = rules.lengths <= self.longest
        if not self.negation:
            admitted &= _in_all(rules, ~_negated(rules))
        return admitted & self.may_conclude(rules).any(axis=1) if self.monotone else admitted

    def may_conclude(self, rules: RuleSet) -> Bools:
        """Tell, rules by classes, for which a rule can speak without going against a direction."""
        if not self.monotone:
            return np.broadcast_to(True, (len(rules), len(rules.classes)))
        table, attributes = packed(rules).bodies.table, rules.schema.attributes
        signs = np.array([self.monotone.get(each.name, 0) for each in attributes])[table.attribute]
        # An ordinal attribute's values are the numbers from 0 to their count.
        ranges = [
            (0, len(each.values)) if each.values else (-np.inf, np.inf) for each in attributes
        ]
        owner = owners(table.offsets)
        bottom, top = np.reshape(ranges, (-1, 2))[table.attribute[owner]].T
        falls, rises = (
            np.bincount(owner, has_end, len(table)) == 0
            for has_end in (table.ends[:, 0] > bottom, table.ends[:, 1] < top)
        )
        fits = [(signs == 0) | np.where(signs == side, rises, falls) for side in (-1, 1)]
        return np.column_stack([_in_all(rules, each) for each in fits])

    def keeps_direction(self, rules: RuleSet) -> Bools:
        """Tell which rules may conclude what they do."""
        if rules.schema.is_regression:  # Its value is refitted with the sign that fits.
            return np.logical_or(self.may_conclude(rules).any(axis=1), not self.monotone)
        conclusions = packed(rules).conclusions
        return np.all(self.may_conclude(rules) | ~conclusions.sets[conclusions.index], axis=1)

    def fit_beside(self, lengths: Ints, members: Ints) -> Bools:
        """Tell which rules, given all their lengths, could join some of them."""
        most = np.inf if self.max_conditions is None else self.max_conditions
        return lengths <= most - lengths[members].sum()

    def within_budget(self, sets: list[RuleSet]) -> list[RuleSet]:
        """Return sets of rising size for as long as they have few enough conditions."""
        most = np.inf if self.max_conditions is None else self.max_conditions
        return list(takewhile(lambda rules: rules.n_conditions <= most, sets))

    def monotone_list(self, rules: RuleSet) -> RuleSet:
        """Let each rule of a refitted list go at least as far in its direction as all after it."""
        arrays = packed(rules)
        if not self.monotone or arrays.scores is None or arrays.policy.prior is None:
            return rules
        shares = np.append(arrays.scores[:, 1], arrays.policy.prior[1])
        classes = np.append(arrays.own_classes, arrays.policy.fallback)
        for at, (may_lower, may_raise) in reversed(list(enumerate(self.may_conclude(rules)))):
            if may_lower != may_raise:
                extreme = np.max if may_raise else np.min
                shares[at], classes[at] = extreme(shares[at:]), extreme(classes[at:])
        both = np.column_stack([1 - shares, shares])
        return replaced(
            rules,
            conclusions=Conclusions.of_classes(classes[:-1], 2),
            scores=both[:-1],
            policy=replace(arrays.policy, prior=both[-1]),
        )


NO_LIMITS = Limits()


def _in_all(rules: RuleSet, holds: Bools) -> Bools:
    """Tell of which rules all conditions have a property, given which of the table have it."""
    bodies = packed(rules).bodies
    return reduce_segments(np.minimum, holds[bodies.members] * 1, bodies.offsets, 1) > 0


def _negated(rules: RuleSet) -> Bools:
    """Tell which conditions of the table are written with ``!=`` or ``not in``."""
    conditions = unpack_conditions(packed(rules).bodies.table, rules.schema)
    return np.array([each.negated and bool(each.values) for each in conditions], bool)
