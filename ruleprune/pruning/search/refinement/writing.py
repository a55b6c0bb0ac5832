"""Coded rules as rules to read: without idle conditions, and with the roundest thresholds."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from ruleprune.core.condition import Condition
from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import pack_bodies
from ruleprune.core.schema import Attribute
from ruleprune.core.times import DAY, TIMES
from ruleprune.engine.arrays import Words
from ruleprune.engine.bits import pack, unpack
from ruleprune.pruning.search.refinement.coding import Body
from ruleprune.sources.candidates.binning import N_CODES, Binned

Key = tuple[tuple[int, int], ...]


def key_of(body: Body) -> Key:
    """Return what tells a body from others."""
    return tuple(sorted(zip(body[0].tolist(), body[1].tolist(), strict=True)))


def written(keys: Iterable[Key], binned: list[Binned], data: Dataset) -> dict[Key, list[Condition]]:
    """Return each body as conditions, which select the same training rows as its tests."""
    keys = list(dict.fromkeys(keys))
    tests = list(dict.fromkeys(test for key in keys for test in key))
    conditions = [
        binned[at].condition(unpack(np.array([word], np.uint64), N_CODES)) for at, word in tests
    ]
    bits = data.matcher(pack_bodies([[[each]] for each in conditions], data.schema)).bitsets()
    known = dict(zip(tests, zip(conditions, bits, strict=True), strict=True))
    return {key: _tidied([known[test] for test in key], data) for key in keys}


def _tidied(tests: list[tuple[Condition, Words]], data: Dataset) -> list[Condition]:
    everyone, done = pack(np.ones(len(data), bool)), list[tuple[Condition, Words]]()
    for at, (condition, own) in enumerate(tests):
        rest = [bits for _, bits in (*done, *tests[at + 1 :])]
        others = np.bitwise_and.reduce([everyone, *rest])
        if (others & ~own).any() or not rest:
            done.append(_rounded(condition, own, others, data))
    return [condition for condition, _ in done]


def _rounded(
    condition: Condition, own: Words, others: Words, data: Dataset
) -> tuple[Condition, Words]:
    """Move a threshold within the gap between the rows that pass the other conditions."""
    attribute = data.schema[condition.attribute]
    if condition.intervals is None:
        return condition, own
    low, high, *_ = condition.intervals[0]
    is_lower, values = high == math.inf, data.column(attribute)
    cut, reached = low if is_lower else high, values[unpack(others, len(data))]
    below, above = reached[reached <= cut], reached[reached > cut]
    if not (len(below) and len(above) and np.isfinite([below.max(), above.min()]).all()):
        # No row says where the threshold lies, but it still parts the whole column somewhere.
        below, above = values[values <= cut], values[values > cut]
    gap = below.max(initial=-math.inf), above.min(initial=math.inf)
    if not np.isfinite(gap).all():
        return condition, own
    number = _roundest(*gap, cut, attribute)
    goes_below = number < gap[1]
    operator = (">" if goes_below else ">=") if is_lower else ("<=" if goes_below else "<")
    is_below = values <= number if goes_below else values < number
    passing = np.where(np.isnan(values), condition.missing, is_below != is_lower)
    return attribute.condition(operator, number, missing=condition.missing), pack(passing)


def _roundest(low: float, high: float, near: float, attribute: Attribute) -> float:
    """Return a multiple of the largest unit from `low` to `high`: of several, the nearest."""
    for unit, digits in _units(max(abs(low), abs(high)), attribute):
        around = (
            round(whole(near / unit) * unit, digits) + 0.0 for whole in (math.floor, math.ceil)
        )
        if inside := [number for number in around if low <= number <= high]:
            return min(inside, key=lambda number: abs(number - near))
    return near


def _units(size: float, attribute: Attribute) -> Iterator[tuple[float, int]]:
    """Yield falling units, each with its number of decimals."""
    largest = min(math.floor(math.log10(size)) + 1, 308)
    if attribute.dtype in TIMES:
        yield from ((unit, 0) for unit in (DAY, 3600, 60))
        largest = 0
    for power in range(largest, max(largest - 16, -300), -1):
        yield 10.0**power, -power
