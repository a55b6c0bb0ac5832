"""Removing redundant rules pass by pass, with the reason for each."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ruleprune.core.actions import total_points
from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Policy, Sum
from ruleprune.core.ruleset import RuleSet, decide, matcher_of, packed, replaced
from ruleprune.engine.arrays import Bools, Floats, Ints, Words
from ruleprune.engine.bits import list_bits, unpack
from ruleprune.engine.evidence import NO_RULE, SUMMED, Evidence, verdict
from ruleprune.engine.matcher import Matcher
from ruleprune.engine.threads import kernel
from ruleprune.logic.actions import has_points, outcomes
from ruleprune.logic.redundancy.index import Pairs
from ruleprune.logic.redundancy.overlap import first_rows, row_sets
from ruleprune.logic.redundancy.relations import Relations

MAX_KINDS_OF_ROW = 2**20


def with_votes_added(rules: RuleSet, duplicates: Pairs) -> RuleSet:
    """Give each witness the weights and scores of its duplicates too, and leave those in place."""

    def added(amounts: Floats) -> Floats:
        amounts = amounts.copy()
        np.add.at(amounts, duplicates.witness, amounts[duplicates.redundant])
        return amounts

    weights, scores = packed(rules).weights, packed(rules).scores
    if packed(rules).policy.votes and scores is not None:
        weights = None if weights is None else added(weights)
        return replaced(rules, weights=weights, scores=added(scores))
    return replaced(rules, weights=added(packed(rules).weights_or_ones))


def has_plain_votes(rules: PackedRules) -> bool:
    """Tell whether each rule contributes just its own weight or scores."""
    return type(rules.policy).contributions is Policy.contributions


def addable(rules: RuleSet, duplicates: Pairs) -> Pairs:
    """Return the duplicates whose summed weights contribute what they did apart."""
    while len(duplicates.witness) and not has_plain_votes(packed(rules)):
        expected, (merged, kept) = packed(rules).contributions, _merged(rules, duplicates)
        np.add.at(expected, duplicates.witness, expected[duplicates.redundant])
        wrong = kept[(merged.contributions != expected[kept]).any(axis=1)]
        if not len(wrong):
            break
        at_fault = np.isin(duplicates.witness, wrong)
        duplicates = duplicates.where(~at_fault & at_fault.any())
    return duplicates


def _merged(rules: RuleSet, duplicates: Pairs) -> tuple[PackedRules, Ints]:
    kept = np.delete(np.arange(len(rules)), duplicates.redundant)
    return packed(with_votes_added(rules, duplicates)).take(kept), kept


def safe_to_add(rules: RuleSet, duplicates: Pairs, matcher: Matcher | None = None) -> Pairs:
    """Return the duplicates whose merging changes no verdict on these rows, or on any row."""
    if not len(duplicates.witness) or sums_are_exact(packed(rules).evidence.amounts):
        return duplicates
    matcher = matcher or _every_kind_of_row(rules)
    if matcher is None or rules.tiers:
        return duplicates.where(duplicates.witness[:0])
    verdicts = packed(rules).decide(matcher).by_rules
    while True:
        merged, _ = _merged(rules, duplicates)
        changed = merged.decide(replace(matcher, bodies=merged.bodies)).by_rules != verdicts
        if not changed.any():
            return duplicates
        involved = matcher.on_rows(np.flatnonzero(changed)).covered() > 0
        duplicates = addable(rules, duplicates.where(~involved[duplicates.witness]))


def sums_are_exact(amounts: Floats) -> bool:
    """Tell whether any of the amounts add up without rounding, in any order."""
    total = np.abs(amounts).sum()
    last_bit = math.ldexp(1, max(math.frexp(total)[1] - 52, -1074))
    return bool(np.isfinite(total) and not np.fmod(amounts, last_bit).any())


def _every_kind_of_row(rules: RuleSet) -> Matcher | None:
    """Match a row from each combination of cells, unless there are too many."""
    cuts = packed(rules).bodies.table.cells.cuts
    n_rows = math.prod(len(each) + 2 for each in cuts.values())
    if n_rows > MAX_KINDS_OF_ROW:
        return None
    grid = np.meshgrid(*(np.r_[-np.inf, each, np.nan] for each in cuts.values()))
    return Matcher(packed(rules).bodies, dict(zip(cuts, map(np.ravel, grid), strict=True)), n_rows)


DUPLICATE = "it repeats another rule"


class Removals:
    """The `rules` left so far; for each rule first given, its stand-in's id or -1, and a reason.

    The rules whose ids are `pinned` are never dropped.
    """

    def __init__(self, rules: RuleSet, pinned: Ints) -> None:
        self.rules, self.stand_ins = rules, np.full(len(rules), -1)
        self.is_pinned = np.isin(rules.ids, pinned)
        self._places, self._reasons = np.arange(len(rules)), np.full(len(rules), -1)
        self._texts: dict[str, int] = {}
        self._relations: Relations | None = None

    @property
    def reasons(self) -> pd.Categorical:
        """The last reason for which each rule was changed or removed."""
        return pd.Categorical.from_codes(self._reasons, pd.Index(self._texts, dtype=str))

    @property
    def relations(self) -> Relations:
        """The relations between the rules left."""
        if self._relations is None or self._relations.rules is not self.rules:
            self._relations = Relations(self.rules)
        return self._relations

    def change(self, rules: RuleSet, changed: Ints, reason: str) -> None:
        """Take the same rules, of which some have changed."""
        self.rules = rules
        self._note(changed, reason)

    def drop(self, by_reason: dict[str, Pairs], same_effects: bool = True) -> None:
        """Remove redundant rules; a witness of -1 is none.

        With `same_effects`, nothing goes if the policy would then treat the others otherwise.
        """
        kept, ids = np.ones(len(self.rules), bool), np.append(self.rules.ids, -1)
        for pairs in by_reason.values():
            kept[pairs.redundant] = self.is_pinned[pairs.redundant]
        if kept.all():
            return
        left = self.rules[kept]
        if same_effects and not _treated_alike(packed(self.rules), kept, packed(left)):
            return
        for reason, pairs in by_reason.items():
            witness, redundant = pairs.where(~kept[pairs.redundant])
            self._note(redundant, reason)
            self.stand_ins[self._places[redundant]] = ids[witness]
        self.rules, self._places, self.is_pinned = left, self._places[kept], self.is_pinned[kept]

    def duplicates(self) -> Pairs:
        """Return the duplicates that can go. A pinned rule neither gives nor takes a vote."""
        policy, order = packed(self.rules).policy, packed(self.rules).order
        if policy.adds:
            return addable(self.rules, self.relations.duplicates(order[~self.is_pinned[order]]))
        if not policy.ranked:
            order = order[np.argsort(~self.is_pinned[order], kind="stable")]
        return self.relations.duplicates(order)

    def drop_duplicates(self, duplicates: Pairs) -> None:
        """Remove duplicates, whose witnesses take over their votes."""
        adds = packed(self.rules).policy.adds
        if adds and len(duplicates.witness):
            added = with_votes_added(self.rules, duplicates)
            self.change(added, duplicates.witness, "it takes over the votes of its duplicates")
        self.drop({DUPLICATE: duplicates}, same_effects=not adds)

    def _note(self, rules: Ints, reason: str) -> None:
        self._reasons[self._places[rules]] = self._texts.setdefault(reason, len(self._texts))


def _treated_alike(before: PackedRules, kept: Bools, after: PackedRules) -> bool:
    """Tell whether rules keep their precedence or votes; a user's policy may go by position."""
    if before.values is not None:
        return True
    if before.policy.ranked:
        same_order = np.array_equal(
            before.order[kept[before.order]], kept.nonzero()[0][after.order]
        )
        return same_order and np.array_equal(before.own_classes[kept], after.own_classes)
    return has_plain_votes(before) or np.array_equal(
        before.contributions[kept], after.contributions
    )


def merge_numbers(removals: Removals) -> None:
    """Make one rule of those with the same conditions, and drop the rules that add nothing.

    No prediction changes by more than rounding.
    """
    rules = packed(removals.rules)
    assert rules.values is not None
    is_sum, weights = isinstance(rules.policy, Sum), rules.weights_or_ones
    is_free = ~removals.is_pinned & ~rules.is_linear & (is_sum | (weights > 0))
    pairs = removals.relations.duplicates(np.flatnonzero(is_free))
    amounts, weights = rules.values * (1 if is_sum else weights), weights.copy()
    values, takers = rules.values.copy(), np.unique(pairs.witness)
    for column in (amounts, weights):
        np.add.at(column, pairs.witness, column[pairs.redundant])
    values[takers] = amounts[takers] / (1 if is_sum else weights[takers])
    if len(takers):
        merged = replaced(
            removals.rules, values=values, weights=rules.weights if is_sum else weights
        )
        removals.change(merged, takers, "it takes over the values of its duplicates")
    idle = np.setdiff1d(np.flatnonzero((values if is_sum else weights) == 0), pairs.redundant)
    removals.drop({DUPLICATE: pairs, "it adds nothing": Pairs(np.full(len(idle), -1), idle)})


def never_used(rules: RuleSet, data: Dataset) -> Ints:
    """Return the positions of the rules that play no part on any of the rows."""
    if (deciding := decide(rules, data).deciding) is not None:
        return np.setdiff1d(np.arange(len(rules)), deciding)
    return np.flatnonzero(matcher_of(rules, data).covered() == 0)


_WORTH_A_PASS = 0.02
_FEW_RULES = 1000


def needed_rules(rules: RuleSet, matcher: Matcher, is_pinned: Bools) -> Bools:
    """Choose rules that predict as the whole set does on the rows, and abstain as it does."""
    arrays = packed(rules)
    if arrays.policy.ranked:
        return _of_list(arrays, matcher, is_pinned)
    if (
        arrays.actions is not None
    ):  # The first rule that fires gives the action, so each may matter.
        is_pinned = is_pinned | arrays.actions.astype(bool)
    return (_of_points if has_points(rules) else _of_vote)(arrays, matcher, is_pinned)


def replacements(rules: RuleSet, matcher: Matcher, needed: Bools) -> Ints:
    """Return the needed rule that takes each rule's place on its first row, or -1."""
    first, found = first_rows(matcher), np.full(len(rules), -1)
    order = packed(rules).order
    order = order[needed[order]]
    labels = packed(rules).conclusions.index * (not packed(rules).policy.ranked)
    for label in np.unique(labels[order]):
        hits = np.append(matcher.first_hits(order[labels[order] == label]), -1)
        found[labels == label] = hits[first[labels == label]]
    return found


def _of_list(rules: PackedRules, matcher: Matcher, is_pinned: Bools) -> Bools:
    """Go up from the fallback, keeping the rules whose rows would get another outcome below."""
    deciding, classes = rules.decide(matcher).deciding, outcomes(rules)
    assert deciding is not None
    order = rules.order[::-1]
    needed, below = is_pinned.copy(), np.full(matcher.n_rows, classes[-1])
    for batch, fired in row_sets(matcher, order[np.isin(order, deciding) | is_pinned[order]]):
        _climb(batch, fired, deciding, classes, below, needed)
    return needed


@kernel
def _climb(
    rules: Ints, fired: Words, deciding: Ints, classes: Ints, below: Ints, needed: Bools
) -> None:
    rows = np.empty(len(below), np.uint32)
    for at, rule in enumerate(rules):
        own = rows[: list_bits(fired[at], rows)]
        for row in own:
            needed[rule] |= deciding[row] == rule and below[row] != classes[rule]
        if needed[rule]:
            for row in own:
                below[row] = classes[rule]


def _of_points(rules: PackedRules, matcher: Matcher, is_pinned: Bools) -> Bools:
    """Take rules out of the rows' totals, the narrowest first, while every row keeps its tier."""
    limits = np.unique([rules.policy.cutoff, *dict(rules.policy.tiers)])
    points, totals = rules.weights_or_ones, total_points(rules, matcher)
    tiers, needed = np.searchsorted(limits, totals, "right"), np.ones(len(rules), bool)
    # A total must be clear of the limits by more than rounding could move it when it is made anew.
    slack = 0 if sums_are_exact(points) else 1e-9 * np.abs(points).sum()
    left = np.argsort(matcher.covered(), kind="stable")
    for batch, fired in row_sets(matcher, left[~is_pinned[left]]):
        for rule, bits in zip(batch, fired, strict=True):
            rows = np.flatnonzero(unpack(bits, matcher.n_rows))
            without = totals[rows] - points[rule] + np.array([[-slack], [slack]])
            if (np.searchsorted(limits, without, "right") == tiers[rows]).all():
                totals[rows], needed[rule] = totals[rows] - points[rule], False
    return needed


def _of_vote(rules: PackedRules, matcher: Matcher, is_pinned: Bools) -> Bools:
    """Take rules out of the rows' sums, the narrowest first, until a pass frees next to none."""
    evidence, default = rules.evidence, rules.policy.fallback
    totals = _totals(matcher, evidence)
    verdicts = evidence.verdicts(totals)
    target = np.where(verdicts == NO_RULE, default, verdicts)
    # A row's class must lead by more than rounding could take away when the sums are made anew.
    handicaps = evidence.intercept - _rounding(evidence, totals) * np.eye(len(rules.schema.classes))
    policy = evidence.kind, handicaps, evidence.tie_order, default
    needed, left = np.ones(len(rules), bool), np.argsort(matcher.covered(), kind="stable")
    left = left[~is_pinned[left]]
    while True:
        for batch, fired in row_sets(matcher, left):
            _take_out(batch, fired, evidence.entries, policy, target, totals, needed)
        freed = np.mean(~needed[left]) if len(left) else 0
        if freed <= (_WORTH_A_PASS if len(left) > _FEW_RULES else 0):
            return needed
        left = left[needed[left]]


def _totals(matcher: Matcher, evidence: Evidence) -> Floats:
    """Return each row's slots, with the number of firing rules in the first."""
    totals = np.empty((matcher.n_rows, evidence.size))
    for rows, part in matcher.tallies(evidence):
        totals[rows] = part
    if evidence.kind != SUMMED:
        totals[:, 0] = totals[:, -1]
        return totals
    ones = np.ones(len(matcher.bodies), np.int64)
    counting = replace(
        evidence, starts=np.arange(len(ones) + 1), slots=ones, amounts=ones.astype(float)
    )
    for rows, part in matcher.tallies(counting):
        totals[rows, 0] = part[:, 1]
    return totals


def _rounding(evidence: Evidence, totals: Floats) -> float:
    """Bound the error in the difference of two of a row's sums."""
    if sums_are_exact(evidence.amounts):
        return 0.0
    n_terms = totals[:, 0].max(initial=0) + 1
    largest = np.abs(np.append(evidence.amounts, evidence.intercept)).max()
    return 8 * np.finfo(float).eps * n_terms**2 * largest


@kernel
def _take_out(
    rules: Ints,
    fired: Words,
    entries: tuple[Ints, Ints, Floats],
    policy: tuple[int, Floats, Ints, int],
    target: Ints,
    totals: Floats,
    needed: Bools,
) -> None:
    starts, slots, amounts = entries
    kind, handicaps, tie_order, default = policy
    rows, size = np.empty(len(totals), np.uint32), totals.shape[1]
    share, without, intercept = np.empty(size), np.empty((1, size)), np.empty(len(tie_order))
    for at, rule in enumerate(rules):
        share[:], share[0] = 0, 1
        for entry in range(starts[rule], starts[rule + 1]):
            share[slots[entry]] = amounts[entry]
        own = rows[: list_bits(fired[at], rows)]
        needed[rule] = False
        for row in own:
            for slot in range(size):
                without[0, slot] = totals[row, slot] - share[slot]
            for label in range(len(intercept)):
                intercept[label] = handicaps[max(target[row], 0), label]
            label = verdict(without, 0, kind, intercept, tie_order)
            if (default if label == NO_RULE else label) != target[row]:
                needed[rule] = True
                break
        if not needed[rule]:
            for row in own:
                for slot in range(size):
                    totals[row, slot] -= share[slot]
