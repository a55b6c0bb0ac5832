"""Boxes: rule bodies in the form in which one is compared with another.

A condition is its ranges of cells, and an outline that settles most comparisons alone: its
attribute, the hull of the ranges, and a word with a bit for each slice of the axis that it
touches and one for the missing value.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ruleprune.core.schema import Schema
from ruleprune.engine.arrays import (
    Bools,
    Ints,
    gather,
    offsets_of,
    owners,
    reduce_segments,
)
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.threads import borrowing_kernel, inlined, kernel

ATTRIBUTE, LOW, HIGH, SLICES = range(4)
FAR = 2**62

_N_SLICES = 62
MISSING = 1 << _N_SLICES


class Boxes(NamedTuple):
    """Box b has the conditions ``members[offsets[b]:offsets[b + 1]]``, by rising attribute.

    Rule r is the union of the boxes ``firsts[r]:firsts[r + 1]``, whose `owner` it is.

    Condition c holds in the cells ``ranges[parts[c]:parts[c + 1]]``, which leave out that of
    missing values. An `empty` box holds no row. A box's `signature` has every bit that the
    signature of a box around it has. `axes` has each attribute's first and missing cell.
    """

    offsets: Ints
    members: Ints
    outlines: Ints
    parts: Ints
    ranges: Ints
    signature: Ints
    empty: Bools
    axes: Ints
    firsts: Ints
    owner: Ints

    def only(self, kept: Bools) -> "Boxes":
        """Return some of the boxes, which must include one of each rule."""
        if kept.all():
            return self
        offsets, entries = gather(self.offsets, np.flatnonzero(kept))
        return self._replace(
            offsets=offsets,
            members=self.members[entries],
            signature=self.signature[kept],
            empty=self.empty[kept],
            firsts=offsets_of(kept)[self.firsts],
            owner=self.owner[kept],
        )

    def leading(self) -> "Boxes":
        """Return the first box of each rule."""
        return self.only(np.diff(self.owner, prepend=-1) > 0)


def boxes_of(bodies: Bodies, schema: Schema) -> Boxes:
    """Return a box for each alternative, without the conditions that always hold."""
    table, cells = bodies.table, bodies.table.cells
    axes = np.zeros((len(schema.attributes) + 1, 2), np.int64)
    for attribute, cuts in cells.cuts.items():
        axes[attribute] = cells.first[attribute], cells.first[attribute] + len(cuts) + 1
    owner = owners(cells.offsets)
    stop = np.minimum(cells.stop, axes[table.attribute[owner], 1])
    filled = cells.start < stop
    parts = offsets_of(np.bincount(owner[filled], minlength=len(table)))
    ranges = np.column_stack([cells.start[filled], stop[filled]])
    telling = ~always_hold(bodies, schema)
    alternatives, firsts = bodies.alternatives
    offsets, members = _by_attribute(alternatives.offsets, bodies.members, table.attribute, telling)
    boxes = boxes_of_ranges(offsets, members, table.attribute, table.missing, parts, ranges, axes)
    return boxes._replace(firsts=firsts, owner=owners(firsts))


def boxes_of_ranges(
    offsets: Ints,
    members: Ints,
    attribute: Ints,
    missing: Bools,
    parts: Ints,
    ranges: Ints,
    axes: Ints,
) -> Boxes:
    """Build boxes, one a rule, from their conditions' ranges."""
    in_use = np.cumsum(axes[:, 1] > 0)
    outlines, probed = _outline(
        attribute.astype(np.int64), missing.copy(), parts, ranges, axes, in_use
    )
    signature = reduce_segments(np.bitwise_or, probed[members], offsets, 0)
    empty = reduce_segments(np.logical_or, (outlines[:, SLICES] == 0)[members], offsets, False)
    signature[empty] = -1
    firsts = np.arange(len(offsets))
    return Boxes(
        offsets, members, outlines, parts, ranges, signature, empty, axes, firsts, firsts[:-1]
    )


def always_hold(bodies: Bodies, schema: Schema) -> Bools:
    """Tell which conditions pass every value, known, unknown or missing."""
    table = bodies.table
    whole = np.array(
        [
            (-np.inf, np.inf, False) if each.kind == "numeric" else (-1, len(each.values), True)
            for each in schema.attributes
        ]
    ).reshape(-1, 3)
    always = table.missing & (np.diff(table.offsets) == 1)
    interval, (low, high, is_open) = table.offsets[:-1][always], whole[table.attribute[always]].T
    same_ends = (table.ends[interval, 0] == low) & (table.ends[interval, 1] == high)
    always[always] = (
        same_ends & ~table.is_open[interval, 0] & (table.is_open[interval, 1] == is_open)
    )
    return always


def narrowness(boxes: Boxes) -> Ints:
    """Give each rule a number above those of rules strictly around it; boxes must be `maximal`.

    A box's number is that of the cells it shuts out. Unions go by their boxes, widest first.
    """
    first, missing_cell = boxes.axes[boxes.outlines[:, ATTRIBUTE]].T
    passed = reduce_segments(np.add, boxes.ranges[:, 1] - boxes.ranges[:, 0], boxes.parts, 0)
    shut = missing_cell - first - passed + (boxes.outlines[:, SLICES] < MISSING)
    shut = np.where(
        boxes.empty, FAR, reduce_segments(np.add, shut[boxes.members], boxes.offsets, 0)
    )
    if len(shut) < len(boxes.firsts):
        return shut
    rising = shut[np.lexsort([shut, boxes.owner])].tolist()
    keys = [(*rising[begin:end], FAR) for begin, end in pairwise(boxes.firsts.tolist())]
    number = {key: at for at, key in enumerate(sorted(set(keys)))}
    return np.array([number[key] for key in keys])


def duplicate_numbers(boxes: Boxes, labels: Ints) -> Ints:
    """Give one number to the rules that have the same label and the same boxes."""
    own = labels[boxes.owner]
    _, numbers = prefix_numbers(boxes.offsets, condition_numbers(boxes)[boxes.members], own)
    numbers = np.where(boxes.empty, own, numbers + labels.max(initial=0) + 1)
    if len(numbers) == len(labels):
        return numbers
    return prefix_numbers(boxes.firsts, numbers[np.lexsort([numbers, boxes.owner])], labels)[1]


def condition_numbers(boxes: Boxes) -> Ints:
    """Give one number to the conditions that pass the same values."""
    kinds = 2 * boxes.outlines[:, ATTRIBUTE] + (boxes.outlines[:, SLICES] >= MISSING)
    return prefix_numbers(2 * boxes.parts, boxes.ranges.ravel(), kinds)[1]


def prefix_numbers(offsets: Ints, values: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """Give a number to what precedes each element of a ragged array, and to each whole segment.

    Numbers are alike where the segments' labels and all those values are.
    """
    whole, before = labels.astype(np.int64), np.empty(len(values), np.int64)
    fresh, radix = int(labels.max(initial=0)) + 1, int(values.max(initial=0)) + 1
    longer, lengths = np.arange(len(labels)), np.diff(offsets)
    for position in range(lengths.max(initial=0)):
        longer = longer[lengths[longer] > position]
        entries = offsets[longer] + position
        before[entries] = whole[longer]
        found, distinct = pd.factorize(whole[longer] * radix + values[entries])
        whole[longer] = fresh + found
        fresh += len(distinct)
    return before, whole


@inlined
def outline_within(inner: Ints, at: int, outer: Ints, other: int) -> bool:
    """Tell whether one outline lies inside another, as it must if its condition does."""
    return bool(
        (inner[at, LOW] >= outer[other, LOW])
        & (inner[at, HIGH] <= outer[other, HIGH])
        & (inner[at, SLICES] & ~outer[other, SLICES] == 0)
    )


@borrowing_kernel
def ranges_within(inner: Boxes, condition: int, outer: Boxes, other: int) -> bool:
    """Tell whether each range of one condition lies inside a range of another."""
    around, end = outer.parts[other], outer.parts[other + 1]
    for part in range(inner.parts[condition], inner.parts[condition + 1]):
        while around < end and outer.ranges[around, 1] < inner.ranges[part, 1]:
            around += 1
        if around == end or outer.ranges[around, 0] > inner.ranges[part, 0]:
            return False
    return True


@borrowing_kernel
def box_within(boxes: Boxes, box: int, other: int) -> bool:
    """Tell whether a box lies inside another."""
    offsets, members, outlines = boxes[:3]
    if boxes.empty[box]:
        return True
    if boxes.signature[other] & ~boxes.signature[box]:
        return False
    entry = offsets[box]
    for outer in members[offsets[other] : offsets[other + 1]]:
        attribute = outlines[outer, ATTRIBUTE]
        while entry < offsets[box + 1] and outlines[members[entry], ATTRIBUTE] != attribute:
            entry += 1
        if entry == offsets[box + 1]:
            return False
        inner = members[entry]
        if not outline_within(outlines, inner, outlines, outer):
            return False
        if not ranges_within(boxes, inner, boxes, outer):
            return False
    return True


@borrowing_kernel
def first_around(boxes: Boxes, box: int, rule: int) -> int:
    """Return a rule's first box that is around a box, or -1."""
    for other in range(boxes.firsts[rule], boxes.firsts[rule + 1]):
        if box_within(boxes, box, other):
            return other
    return -1


@borrowing_kernel
def implies(boxes: Boxes, rule: int, other: int) -> bool:
    """Tell whether each box of a rule lies inside some box of another."""
    box, end = boxes.firsts[rule], boxes.firsts[rule + 1]
    while box < end and first_around(boxes, box, other) >= 0:
        box += 1
    return bool(box == end)


@kernel
def maximal(boxes: Boxes) -> Bools:
    """Tell which boxes lie in no other of their rule; of equal ones, the first counts."""
    found = np.ones(len(boxes.owner), np.bool_)
    for box, rule in enumerate(boxes.owner):
        for other in range(boxes.firsts[rule], boxes.firsts[rule + 1]):
            if other != box and box_within(boxes, box, other):
                found[box] &= box < other and box_within(boxes, other, box)
    return found


@kernel
def _by_attribute(
    offsets: Ints, members: Ints, attribute: Ints, wanted: Bools
) -> tuple[Ints, Ints]:
    packed, kept = np.zeros(len(offsets), np.int64), np.empty(len(members), np.int32)
    end = 0
    for rule in range(len(offsets) - 1):
        for entry in range(offsets[rule], offsets[rule + 1]):
            condition, place = members[entry], end
            if wanted[condition]:
                while place > packed[rule] and attribute[kept[place - 1]] > attribute[condition]:
                    kept[place] = kept[place - 1]
                    place -= 1
                kept[place] = condition
                end += 1
        packed[rule + 1] = end
    return packed, kept[:end]


@kernel
def _outline(
    attribute: Ints, missing: Bools, parts: Ints, ranges: Ints, axes: Ints, in_use: Ints
) -> tuple[Ints, Ints]:
    """Return each condition's outline, and a bit for each probed cell outside its hull."""
    outlines, probed = np.empty((len(attribute), 4), np.int64), np.zeros(len(attribute), np.int64)
    n_probes = min(max(64 // max(in_use[-1], 1), 2), 16)
    for condition in range(len(attribute)):
        first = axes[attribute[condition], 0]
        width = axes[attribute[condition], 1] - first
        low, high, slices = FAR, -1, MISSING * missing[condition]
        for part in range(parts[condition], parts[condition + 1]):
            low, high = min(low, ranges[part, 0]), ranges[part, 1]
            lowest = (ranges[part, 0] - first) * _N_SLICES // width
            slices |= (2 << (high - 1 - first) * _N_SLICES // width) - (1 << lowest)
        for probe in range(n_probes):
            if not low <= first + (2 * probe + 1) * width // (2 * n_probes) < high:
                probed[condition] |= 1 << (in_use[attribute[condition]] * n_probes + probe) % 64
        outline = outlines[condition]
        outline[ATTRIBUTE], outline[SLICES] = attribute[condition], slices
        outline[LOW], outline[HIGH] = low, high
    return outlines, probed
