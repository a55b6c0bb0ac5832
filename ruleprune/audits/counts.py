"""What an audit counts in a table. All of it is sums over rows, so chunks add up."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from ruleprune.audits import counts as kernels
from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide, matcher_of, packed
from ruleprune.engine.arrays import Bools, Floats, Ints, Words, distinct_rows, gather, offsets_of
from ruleprune.engine.bits import count_bits, list_bits, pack, popcount
from ruleprune.engine.matcher import Matcher
from ruleprune.engine.threads import kernel
from ruleprune.metrics import alerts
from ruleprune.pruning.books.periods import Grouping


@kernel
def add_by_key(fired: Words, keys: Ints, quantities: Floats, sums: Floats) -> None:
    """Add `quantities`, rows by three, over each rule's rows to `sums`, rules by keys by three."""
    rows = np.empty(64 * fired.shape[1], np.int64)
    for rule in range(len(fired)):
        for row in rows[: list_bits(fired[rule], rows)]:
            for quantity in range(3):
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
def not_overridden(fired: Words, flags: Bools) -> Words:
    """Leave each rule the rows on which no earlier rule says the opposite."""
    left, seen = np.empty_like(fired), np.zeros((2, fired.shape[1]), np.uint64)
    for rule in range(len(fired)):
        own, opposite = seen[int(flags[rule])], seen[1 - int(flags[rule])]
        for word in range(fired.shape[1]):
            left[rule, word] = fired[rule, word] & ~opposite[word]
            own[word] |= fired[rule, word]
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
    """Rules as they were written, with the pieces of a split one together, in the order asked.

    Written rule r has the rules ``pieces[offsets[r]:offsets[r + 1]]`` of `rules`, and `flags`
    tells whether it raises an alert or else allows a row. In a list, the first rule that fires
    settles that.
    """

    rules: RuleSet
    positive: int
    pieces: Ints
    offsets: Ints
    flags: Bools
    is_list: bool

    @classmethod
    def of(cls, rules: RuleSet, positive: int) -> Self:
        """Take rules of which those for the class at this position flag."""
        arrays, order = packed(rules), packed(rules).order
        flags = arrays.own_classes[order] == positive
        # Pieces can be joined only where no rule that says the opposite comes between them.
        runs = np.cumsum(np.diff(flags, prepend=False)) if arrays.policy.ranked else flags * 1
        first, written = distinct_rows(
            runs, (arrays.ids if arrays.origins is None else arrays.origins)[order]
        )
        heads = np.full(len(first), len(order))
        np.minimum.at(heads, written, np.arange(len(order)))
        pieces = order[np.argsort(heads[written], kind="stable")]
        offsets = offsets_of(np.bincount(written)[np.argsort(heads)])
        is_list = arrays.policy.ranked or (flags.all() and _any_rule_flags(rules, positive))
        return cls(rules, positive, pieces, offsets, flags[np.sort(heads)], bool(is_list))

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def heads(self) -> Ints:
        """The position in `rules` of each written rule's first piece."""
        return self.pieces[self.offsets[:-1]]

    @property
    def flags_by_default(self) -> bool:
        """Whether a row on which no rule fires is an alert."""
        return packed(self.rules).policy.default == self.positive

    def take(self, written: Ints) -> Self:
        """Return some of the written rules."""
        offsets, entries = gather(self.offsets, written)
        return replace(
            self, pieces=self.pieces[entries], offsets=offsets, flags=self.flags[written]
        )

    def blocks(self, data: Dataset) -> Iterator[tuple[slice, Words]]:
        """Yield some rows at a time, with a bitset of them for each written rule."""
        matcher = matcher_of(self.rules, data).take(self.pieces)
        for begin in range(0, len(data), _BLOCK_ROWS):
            rows = slice(begin, min(begin + _BLOCK_ROWS, len(data)))
            columns = {at: column[rows] for at, column in matcher.columns.items()}
            fired = Matcher(matcher.bodies, columns, rows.stop - begin).bitsets()
            is_split = len(self) < len(self.pieces)
            yield rows, np.bitwise_or.reduceat(fired, self.offsets[:-1]) if is_split else fired

    def standing(self, fired: Words) -> Words:
        """Leave each rule the rows on which no earlier rule overrides it."""
        may_override = self.is_list and self.flags.any() and not self.flags.all()
        return kernels.not_overridden(fired, self.flags) if may_override else fired

    def deciding(self, fired: Words, standing: Words) -> Words:
        """Leave each rule of a list the rows whose outcome one rule like it must stay to keep."""
        like_default = self.flags == self.flags_by_default
        if not (self.is_list and like_default.any()):
            return standing
        contested = np.bitwise_or.reduce(fired[~like_default])
        return np.where(like_default[:, None], standing & contested, standing)

    def alone(self, deciding: Words) -> Words:
        """Leave each rule the rows on which no other rule says the same."""
        sides = (np.flatnonzero(self.flags == side) for side in np.unique(self.flags))
        return reduce(np.bitwise_or, (kernels.first_and_alone(deciding, at)[1] for at in sides))


def _any_rule_flags(rules: RuleSet, positive: int) -> bool:
    """Tell whether rules that all flag do so whichever of them fire, though they are no list."""
    arrays = packed(rules)
    if not arrays.policy.adds:
        return bool((arrays.conclusions.sets.sum(axis=1) == 1).all())
    votes = arrays.contributions
    leads = votes[:, [positive]] > np.delete(votes, positive, axis=1)
    return bool(leads.all() and not arrays.policy.start(votes.shape[1]).any())


Sums = dict[Hashable, Floats]


def count(
    book: Book, groupings: Sequence[Grouping], data: Dataset
) -> tuple[Floats, tuple[Sums, ...]]:
    """Return the upper triangle of the rows that rules share, and the sums of each grouping.

    A group's sums are rows, positive rows and their value. They are taken over each rule's rows,
    then those of each alone, then those where each is overridden, the alerts, and all rows.
    """
    weights = np.array(data.weights_or_ones, float)
    caught, value = (data.labels == book.positive) * weights, alerts.stakes(data, book.positive)
    quantities = np.column_stack([weights, caught, value])
    flagged = decide(book.rules, data).final == book.positive
    keyed = [grouping.keys(data) for grouping in groupings]
    shared = np.zeros((len(book), len(book)))
    sums = [np.zeros((3 * len(book) + 2, len(labels), 3)) for _, labels in keyed]
    for rows, fired in book.blocks(data):
        standing = book.standing(fired)
        alone = book.alone(book.deciding(fired, standing))
        whole = pack(np.array([flagged[rows], np.ones_like(flagged[rows])]))
        overridden = fired[:0] if standing is fired else fired ^ standing
        for (keys, _), totals in zip(keyed, sums, strict=True):
            for at, bitsets in enumerate([fired, alone, overridden, whole]):
                kernels.add_by_key(bitsets, keys[rows], quantities[rows], totals[at * len(book) :])
        offsets, rules = kernels.rules_by_row(fired)
        is_dense = _WORDS_A_PAIR * (np.diff(offsets) ** 2).sum() > len(book) * fired.size
        if is_dense and data.weights is None:
            kernels.add_pairs_by_word(fired, shared)
        else:
            kernels.add_pairs_by_row(fired, offsets, rules, weights[rows], shared)
    return shared, tuple(
        dict(zip(labels, totals.swapaxes(0, 1), strict=True))
        for (_, labels), totals in zip(keyed, sums, strict=True)
    )


def count_needs(book: Book, order: Ints, data: Dataset) -> Ints:
    """Count the rows that each rule decides as the first of `order`, and as its only one."""
    # Where some rules allow, even those that go may override, since the user may leave them in.
    matched = np.sort(order) if book.flags.all() else np.arange(len(book))
    counts, part = np.zeros((2, len(book)), np.int64), book.take(matched)
    places = np.searchsorted(matched, order)
    for _, fired in part.blocks(data):
        first, alone = kernels.first_and_alone(part.deciding(fired, part.standing(fired)), places)
        counts[:, matched] += first, count_bits(alone)
    return counts
