"""The relations that follow from the rules alone.

No index helps here, so these searches compare rules one by one. They give up after a fixed number
of comparisons, and what they have not proved by then counts as false.
"""

from functools import cached_property

import numpy as np

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Bools, Ints, distinct_rows
from ruleprune.engine.threads import borrowing_kernel, inlined, kernel
from ruleprune.logic.actions import action_numbers
from ruleprune.logic.redundancy.boxes import (
    ATTRIBUTE,
    MISSING,
    SLICES,
    Boxes,
    box_within,
    boxes_of,
    duplicate_numbers,
    implies,
    maximal,
    narrowness,
)
from ruleprune.logic.redundancy.index import Index, Pairs


class Relations:
    """Finds the pairs of a set's rules in which one makes the other redundant.

    Every relation has up to `most` witnesses a rule, and no cycles. A rule implies another if each
    of its alternatives implies one of the other's.
    """

    def __init__(self, rules: RuleSet, most: int = 1) -> None:
        self.rules, self.most = rules, most
        self.boxes = boxes_of(packed(rules).bodies, rules.schema)
        if packed(rules).bodies.ors is not None:
            self.boxes = self.boxes.only(maximal(self.boxes))
        self.narrowness = narrowness(self.boxes)
        self.never_fire = self.boxes.empty[self.boxes.firsts[:-1]]

    @cached_property
    def _kinds(self) -> tuple[Ints, Bools]:
        """A number for each conclusion with its action, and which of those include which."""
        conclusions = packed(self.rules).conclusions
        if packed(self.rules).actions is None:
            return conclusions.index, _includes(self._allowed)
        actions = action_numbers(packed(self.rules))[:-1]
        first, kinds = distinct_rows(conclusions.index, actions)
        includes = _includes(conclusions.sets[conclusions.index[first]])
        return kinds, includes & np.equal.outer(actions[first], actions[first])

    @property
    def _allowed(self) -> Bools:
        """What each conclusion leaves open: its classes or, of items, all the others."""
        sets = packed(self.rules).conclusions.sets
        return sets if self.rules.schema.task.has_target else ~sets

    @cached_property
    def by_conclusion(self) -> Index:
        """The index in which rules are grouped by conclusion and action."""
        kinds, includes = self._kinds
        return Index.of(self.boxes, kinds, len(includes))

    def duplicates(self, order: Ints | None = None) -> Pairs:
        """Pair each repeated rule with the copy that is asked first, or is first in `order`."""
        order = packed(self.rules).order if order is None else order
        numbers = duplicate_numbers(self.boxes, self._kinds[0])
        first, number = distinct_rows(numbers[order])
        pairs = Pairs(order[first[number]], order)
        return pairs.where(pairs.witness != pairs.redundant)

    def subsumed(self) -> Pairs:
        """Find rules that are no less general and conclude no less, other than duplicates."""
        sets, index = self._allowed, packed(self.rules).conclusions.index
        rank = ranks(self.narrowness, sets.sum(axis=1)[index])
        if not self.rules.schema.task.has_target:
            # An association rule also claims its confidence, which the other must reach.
            rank = ranks(-self.rules.measure("confidence"), rank)
        return self.by_conclusion.more_general(rank, self.most, self._kinds[1])

    def shadowed(self, rank: Ints | None = None) -> Pairs:
        """Find rules that are no less general and are asked earlier, or have a lower `rank`."""
        rank = np.argsort(packed(self.rules).order) if rank is None else rank
        return Index.of(self.boxes, np.zeros(len(rank), np.int64), 1).more_general(rank, self.most)

    def dominated(self, ties: Bools | None = None, chosen: Bools | None = None) -> Pairs:
        """Find more general rules with the same conclusion that are no less confident.

        With `ties`, the most confident of equal rules, or else the first by it, dominates the rest.
        Witnesses are sought for all rules, or only for the `chosen` ones.
        """
        keys = -self.rules.measure("confidence"), self.narrowness
        rank = ranks(*keys) if ties is None else strict_ranks(*keys, ties)
        pairs = self.by_conclusion.more_general(rank, self.most, chosen=chosen)
        if ties is not None:
            return pairs
        return pairs.where(self.narrowness[pairs.witness] < self.narrowness[pairs.redundant])


def ranks(*keys: np.ndarray) -> Ints:
    """Rank by the first key, then the next; equal keys give equal ranks."""
    return distinct_rows(*keys)[1]


def strict_ranks(*keys: np.ndarray) -> Ints:
    """Rank by the first key, then the next, then by position."""
    rank = np.empty(len(keys[0]), np.int64)
    rank[np.lexsort(keys[::-1])] = np.arange(len(rank))
    return rank


def _includes(sets: Bools) -> Bools:
    """Tell, sets by sets, whether the one includes the other."""
    return (~sets).astype(np.float32) @ sets.T.astype(np.float32) == 0


MAX_COMPARISONS = 2**24

END = -1
BLOCKED = -2


@kernel
def look_ahead(boxes: Boxes, order: Ints, classes: Ints, to_replacement: bool) -> tuple[Ints, Ints]:
    """Walk on from each rule of a list while no rule of another class can fire with it.

    Return, by places in `order`, the first place not passed and what stopped the walk: `BLOCKED`,
    `END`, or with `to_replacement` a rule of its own class that is around it.
    """
    n_rules = len(order)
    reach, found = np.empty(n_rules, np.int64), np.full(n_rules, BLOCKED)
    budget, run_end, is_plain = MAX_COMPARISONS, n_rules, len(boxes.owner) == n_rules
    for place in range(n_rules - 1, -1, -1):
        rule = order[place]
        if place + 1 < n_rules and classes[order[place + 1]] != classes[rule]:
            run_end = place + 1
        ahead = run_end
        while ahead < n_rules and budget:
            other, budget = order[ahead], budget - 1
            if classes[other] != classes[rule]:
                if _boxes_meet(boxes, rule, other) if is_plain else _meet(boxes, rule, other):
                    break
            elif to_replacement and (
                box_within(boxes, rule, other) if is_plain else implies(boxes, rule, other)
            ):
                found[place] = other
                break
            ahead += 1
        reach[place] = ahead
        if ahead == n_rules:
            found[place] = END
    return reach, found


@kernel
def uncontested(boxes: Boxes, rules: Ints, conclusions: Ints, sets: Bools) -> Bools:
    """Tell for which rules some class is in the conclusions of all that can fire with them."""
    proved, budget = np.zeros(len(rules), np.bool_), MAX_COMPARISONS
    for at, rule in enumerate(rules):
        common, other, agreed = sets[conclusions[rule]].copy(), 0, True
        while other < len(conclusions) and agreed and budget:
            if conclusions[other] != conclusions[rule] and _meet(boxes, rule, other):
                common &= sets[conclusions[other]]
                agreed = common.any()
            other, budget = other + 1, budget - 1
        proved[at] = agreed and other == len(conclusions)
    return proved


@kernel
def met_by(boxes: Boxes, rule: int, others: Ints) -> Bools:
    """Tell which of some rules can fire together with a rule. None may be one that never fires."""
    found = np.empty(len(others), np.bool_)
    for at, other in enumerate(others):
        found[at] = _meet(boxes, rule, other)
    return found


@inlined
def _meet(boxes: Boxes, rule: int, other: int) -> bool:
    found = False
    for box in range(boxes.firsts[rule], boxes.firsts[rule + 1]):
        for theirs in range(boxes.firsts[other], boxes.firsts[other + 1]):
            found = found or _boxes_meet(boxes, box, theirs)
    return found


@borrowing_kernel
def _boxes_meet(boxes: Boxes, box: int, other: int) -> bool:
    """Tell whether two boxes, neither of them empty, have a row in common."""
    offsets, members, outlines, parts, ranges = boxes[:5]
    entry, theirs = offsets[box], offsets[other]
    while entry < offsets[box + 1] and theirs < offsets[other + 1]:
        one, two = members[entry], members[theirs]
        ahead = outlines[one, ATTRIBUTE] - outlines[two, ATTRIBUTE]
        if ahead == 0 and not outlines[one, SLICES] & outlines[two, SLICES] & MISSING:
            part, their_part = parts[one], parts[two]
            while True:
                if part == parts[one + 1] or their_part == parts[two + 1]:
                    return False
                if ranges[part, 1] <= ranges[their_part, 0]:
                    part += 1
                elif ranges[their_part, 1] <= ranges[part, 0]:
                    their_part += 1
                else:
                    break
        entry, theirs = entry + (ahead <= 0), theirs + (ahead >= 0)
    return True
