"""What an audit counts in a table. All of it is sums over rows, so chunks add up."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from ruleprune.audits import counts as kernels
from ruleprune.audits.sums import Sums, quantities
from ruleprune.core.actions import total_points, with_shadow
from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, matcher_of, packed, rule_set
from ruleprune.engine.arrays import Bools, Floats, Ints, Words, distinct_rows, gather, offsets_of
from ruleprune.engine.bits import count_bits, list_bits, pack, popcount
from ruleprune.engine.threads import kernel
from ruleprune.logic.actions import PASS, Actions, alert_tiers, has_points
from ruleprune.pruning.books.periods import Grouping


@kernel
def add_by_key(fired: Words, keys: Ints, quantities: Floats, sums: Floats) -> None:
    """Add `quantities`, a few for each row, over each rule's rows to `sums`, rules by keys."""
    rows = np.empty(64 * fired.shape[1], np.int64)
    for rule in range(len(fired)):
        for row in rows[: list_bits(fired[rule], rows)]:
            for quantity in range(quantities.shape[1]):
                sums[rule, keys[row], quantity] += quantities[row, quantity]


@kernel
def rules_by_row(fired: Words) -> tuple[Ints, Ints]:
    """Return offsets, and the rules that fire on each row, in rising order."""
    rows = np.empty(64 * fired.shape[1], np.int64)
    offsets = np.zeros(len(rows) + 1, np.int64)
    for rule in range(len(fired)):
        for row in rows[: list_bits(fired[rule], rows)]:
            offsets[row + 1] += 1
    offsets = np.cumsum(offsets)
    rules, free = np.empty(offsets[-1], np.uint16), offsets.copy()
    for rule in range(len(fired)):
        for row in rows[: list_bits(fired[rule], rows)]:
            rules[free[row]] = rule
            free[row] += 1
    return offsets, rules


@kernel
def add_pairs_by_row(
    fired: Words, offsets: Ints, rules: Ints, weights: Floats, shared: Floats
) -> None:
    """Add the rows that two rules share to the upper triangle: quick where few fire on a row."""
    rows, starts = np.empty(64 * fired.shape[1], np.int64), offsets.copy()
    for rule in range(len(fired)):
        sums = shared[rule]
        for row in rows[: list_bits(fired[rule], rows)]:
            weight = weights[row]
            for other in rules[starts[row] : offsets[row + 1]]:
                sums[other] += weight
            starts[row] += 1


@kernel
def add_pairs_by_word(fired: Words, shared: Floats) -> None:
    """Do as `add_pairs_by_row` for rows without weights: quick where many rules fire on each."""
    for rule in range(len(fired)):
        for other in range(rule, len(fired)):
            count = 0
            for word in range(fired.shape[1]):
                count += popcount(fired[rule, word] & fired[other, word])
            shared[rule, other] += count


@kernel
def not_overridden(fired: Words, actions: Ints) -> Words:
    """Leave each rule the rows on which no earlier rule has another action."""
    left, seen = np.empty_like(fired), np.zeros((actions.max() + 1, fired.shape[1]), np.uint64)
    once, mixed = np.zeros(fired.shape[1], np.uint64), np.zeros(fired.shape[1], np.uint64)
    for rule in range(len(fired)):
        own = seen[actions[rule]]
        for word in range(fired.shape[1]):
            mixed[word] |= fired[rule, word] & once[word] & ~own[word]
            left[rule, word] = fired[rule, word] & ~mixed[word]
            own[word] |= fired[rule, word]
            once[word] |= fired[rule, word]
    return left


@kernel
def first_and_alone(fired: Words, order: Ints) -> tuple[Ints, Words]:
    """Count the rows on which each rule of `order` is the first, and give those of it alone."""
    once, twice = np.zeros(fired.shape[1], np.uint64), np.zeros(fired.shape[1], np.uint64)
    first, alone = np.zeros(len(fired), np.int64), np.zeros_like(fired)
    for rule in order:
        count = 0
        for word in range(len(once)):
            count += popcount(fired[rule, word] & ~once[word])
            twice[word] |= fired[rule, word] & once[word]
            once[word] |= fired[rule, word]
        first[rule] = count
    for rule in order:
        for word in range(len(once)):
            alone[rule, word] = fired[rule, word] & ~twice[word]
    return first, alone


_BLOCK_ROWS = 2**14
_WORDS_A_PAIR = 2  # So many words are ANDed and counted while one pair of a row's rules is added.


@dataclass(frozen=True, eq=False)
class Book:
    """Rules as they were written, in the order in which they are asked; shadow rules come last.

    `rules` has the `live` rules and then the shadow ones. Written rule r has the rules
    ``pieces[offsets[r]:offsets[r + 1]]`` of those, and the action ``codes[r]``. In a list, the
    first rule that fires settles a row's action.
    """

    live: RuleSet
    rules: RuleSet
    actions: Actions
    pieces: Ints
    offsets: Ints
    is_list: bool

    @classmethod
    def of(cls, live: RuleSet, positive: int | None) -> Self:
        """Take rules of which those for the class at this position flag."""
        arrays = with_shadow(packed(live))[0]
        order = np.append(packed(live).order, np.arange(len(live), len(arrays)))
        actions = Actions.of(rule_set(arrays), positive)
        codes = actions.codes[order]
        # Pieces can be joined only where no rule with another action comes between them.
        runs = np.cumsum(np.diff(codes, prepend=0) != 0) if arrays.policy.ranked else codes
        first, written = distinct_rows(
            runs, (arrays.ids if arrays.origins is None else arrays.origins)[order]
        )
        heads = np.full(len(first), len(order))
        np.minimum.at(heads, written, np.arange(len(order)))
        pieces = order[np.argsort(heads[written], kind="stable")]
        offsets = offsets_of(np.bincount(written)[np.argsort(heads)])
        is_list = arrays.policy.ranked or (codes.all() and _any_rule_flags(live, positive))
        return cls(live, rule_set(arrays), actions, pieces, offsets, bool(is_list))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def heads(self) -> Ints:
        """The position in `rules` of each written rule's first piece."""
        return self.pieces[self.offsets[:-1]]

    @property
    def codes(self) -> Ints:
        """Each written rule's action."""
        return self.actions.codes[self.heads]

    @property
    def flags(self) -> Bools:
        """Which written rules speak for an alert."""
        return self.codes != PASS

    @property
    def is_live(self) -> Bools:
        """Which written rules are no shadow rules."""
        return self.heads < len(self.live)

    @property
    def points(self) -> Floats | None:
        """Each written rule's points, in a book of points."""
        return packed(self.rules).weights_or_ones[self.heads] if has_points(self.live) else None

    def take(self, written: Ints) -> Self:
        """Return some of the written rules."""
        offsets, entries = gather(self.offsets, written)
        return replace(self, pieces=self.pieces[entries], offsets=offsets)

    def blocks(self, data: Dataset) -> Iterator[tuple[slice, Words]]:
        """Yield some rows at a time, with a bitset of them for each written rule."""
        matcher = matcher_of(self.rules, data).take(self.pieces)
        for begin in range(0, len(data), _BLOCK_ROWS):
            rows = slice(begin, min(begin + _BLOCK_ROWS, len(data)))
            fired = matcher.on_rows(rows).bitsets()
            is_split = len(self) < len(self.pieces)
            yield rows, np.bitwise_or.reduceat(fired, self.offsets[:-1]) if is_split else fired

    def standing(self, fired: Words, codes: Ints) -> Words:
        """Leave each rule the rows on which no earlier rule overrides it."""
        may_override = self.is_list and len(np.unique(codes)) > 1
        return kernels.not_overridden(fired, codes) if may_override else fired

    def deciding(self, fired: Words, codes: Ints, fallback: int) -> Words:
        """Leave each rule of a list the rows whose action one rule like it must stay to keep."""
        standing, like_fallback = self.standing(fired, codes), codes == fallback
        if not (self.is_list and like_fallback.any()):
            return standing
        contested = np.bitwise_or.reduce(fired[~like_fallback])
        return np.where(like_fallback[:, None], standing & contested, standing)

    def alone(self, fired: Words, row_actions: Ints, groups: Ints) -> Words:
        """Leave each rule the rows that would get an action of another group without it.

        `groups` has a number for each action. A shadow rule is left the rows that it would turn.
        """
        codes, n_live = groups[self.codes], self.is_live.sum()
        deciding = self.deciding(fired[:n_live], codes[:n_live], groups[self.actions.codes[-1]])
        sides = (np.flatnonzero(codes[:n_live] == code) for code in np.unique(codes[:n_live]))
        live = reduce(np.bitwise_or, (kernels.first_and_alone(deciding, at)[1] for at in sides))
        if n_live == len(fired):
            return live
        # It would flag rows that no rule flags or allows, or else overrule what is done now.
        turned = pack(groups[row_actions] != codes[n_live:, None])
        if self.is_list and (allows := ~self.flags[:n_live]).any():
            allowed = np.bitwise_or.reduce(fired[:n_live][allows]) & pack(row_actions == PASS)
            turned &= ~allowed
        return np.vstack([live, fired[n_live:] & turned])

    def tipping(self, fired: Words, totals: Floats, limits: Sequence[float]) -> Words:
        """Leave each rule the rows whose total its points take across a limit, or would."""
        assert self.points is not None
        bounds, tier = (
            np.array([-np.inf, *limits, np.inf]),
            np.searchsorted(limits, totals, "right"),
        )
        spare, short = (totals - bounds[tier]).round(9), (bounds[tier + 1] - totals).round(9)
        changes, index = np.unique(self.points * np.where(self.is_live, -1, 1), return_inverse=True)
        crosses = [short <= change if change > 0 else spare < -change for change in changes]
        return fired & pack(np.array(crosses))[index]


def _any_rule_flags(rules: RuleSet, positive: int | None) -> bool:
    """Tell whether rules that all flag do so whichever of them fire, though they are no list."""
    arrays = packed(rules).for_deciding
    if positive is None or has_points(rules):
        return False
    if not arrays.policy.adds:
        return bool((arrays.conclusions.sets.sum(axis=1) == 1).all())
    votes = arrays.contributions
    leads = votes[:, [positive]] > np.delete(votes, positive, axis=1)
    return bool(leads.all() and not arrays.policy.start(votes.shape[1]).any())


class Counts(NamedTuple):
    """Sums, rules or actions by groups.

    They are over each rule's rows, those whose alert and those whose action would change without
    it, those where it is overridden, and the rows that get each action.
    """

    own: Sums
    alone: Sums
    changed: Sums
    overridden: Sums
    by_action: Sums

    @classmethod
    def of(cls, groups: Sequence[Floats], n_rules: int) -> Self:
        """Take what `count` returns for some groups."""
        return cls(*map(Sums, np.split(np.stack(groups, axis=1), n_rules * np.arange(1, 5))))

    @property
    def flagged(self) -> Sums:
        """The sums over each group's alerts."""
        return self.by_action[PASS + 1 :].sum(0)

    @property
    def whole(self) -> Sums:
        """The sums over each group's rows."""
        return self.by_action.sum(0)


ByGroup = dict[Hashable, Floats]


def count(
    book: Book, groupings: Sequence[Grouping], is_weighted: bool, data: Dataset
) -> tuple[Floats, tuple[ByGroup, ...]]:
    """Return the upper triangle of the rows that rules share, and each grouping's `Counts`."""
    adds, n_actions = quantities(data, book.actions.positive, is_weighted), len(book.actions.names)
    every_action, totals = np.arange(n_actions), None
    if book.points is None:
        row_actions = book.actions.on_rows(book.live, data)
    else:
        totals = total_points(packed(book.live), matcher_of(book.live, data))
        row_actions = book.actions.of_totals(book.live, totals)
    keyed = [grouping.keys(data) for grouping in groupings]
    shared, weights = np.zeros((len(book), len(book))), adds[:, 0].copy()
    sums = [
        np.zeros((4 * len(book) + n_actions, len(labels), adds.shape[1])) for _, labels in keyed
    ]
    has_one_alert = n_actions == PASS + 2
    for rows, fired in book.blocks(data):
        changed = overridden = fired[:0]
        if totals is None:
            alone = book.alone(fired, row_actions[rows], 1 * (every_action != PASS))
            if not has_one_alert:
                changed = book.alone(fired, row_actions[rows], every_action)
            live = fired[book.is_live] if len(book.rules) > len(book.live) else fired
            if (standing := book.standing(live, book.codes[book.is_live])) is not live:
                overridden = live ^ standing
        else:
            limits = [least for least, _ in alert_tiers(book.live)]
            alone = book.tipping(fired, totals[rows], limits[:1])
            if not has_one_alert:
                changed = book.tipping(fired, totals[rows], limits)
        by_action = pack(row_actions[rows] == every_action[:, None])
        for (keys, _), groups in zip(keyed, sums, strict=True):
            for at, bitsets in enumerate([fired, alone, changed, overridden, by_action]):
                kernels.add_by_key(bitsets, keys[rows], adds[rows], groups[at * len(book) :])
        _add_pairs(fired, None if data.weights is None else weights[rows], shared)
    for groups in sums if has_one_alert else ():
        groups[2 * len(book) : 3 * len(book)] = groups[len(book) : 2 * len(book)]
    return shared, tuple(
        dict(zip(labels, groups.swapaxes(0, 1), strict=True))
        for (_, labels), groups in zip(keyed, sums, strict=True)
    )


def _add_pairs(fired: Words, weights: Floats | None, shared: Floats) -> None:
    """Add the rows that each two rules share, by whichever kernel has less to do."""
    n_rows, by_word = 64 * fired.shape[1], len(fired) * fired.size
    # A row's pairs are the square of its rules, and no fewer than if all rows had as many.
    if weights is None and _WORDS_A_PAIR * count_bits(fired).sum() ** 2 / n_rows > by_word:
        kernels.add_pairs_by_word(fired, shared)
        return
    offsets, rules = kernels.rules_by_row(fired)
    if weights is None and _WORDS_A_PAIR * (np.diff(offsets) ** 2).sum() > by_word:
        kernels.add_pairs_by_word(fired, shared)
    else:
        weights = np.ones(n_rows) if weights is None else weights
        kernels.add_pairs_by_row(fired, offsets, rules, weights, shared)


def count_needs(book: Book, order: Ints, data: Dataset) -> Ints:
    """Count the rows that each rule decides as the first of `order`, and as its only one."""
    # Where actions differ, even rules that go may override, since the user may leave them in.
    matched = np.flatnonzero(book.is_live)
    if len(np.unique(book.codes[matched])) == 1 and book.codes[0] != book.actions.codes[-1]:
        matched = np.sort(order)
    counts, part = np.zeros((2, len(book)), np.int64), book.take(matched)
    places = np.searchsorted(matched, order)
    for _, fired in part.blocks(data):
        deciding = part.deciding(fired, part.codes, book.actions.codes[-1])
        first, alone = kernels.first_and_alone(deciding, places)
        counts[:, matched] += first, count_bits(alone)
    return counts
