"""PRISM (Cendrowska 1987) and its kin, which grow a rule, remove its rows, and repeat.

A tally is one integer: the rows in its low half, and those of the class in its high half. A row
in play adds its `increments` to the tallies of its items, and a removed row adds nothing. Growth
reads only the rows that the rule still covers, so its cost does not depend on how many values an
attribute has.
"""

from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inducers.items import Items, Nominal
from ruleprune import RuleClassifier, RulePruneError, RuleSet
from ruleprune.induction import (
    Discretise,
    Ints,
    exact_share,
    inlined,
    kernel,
    least_rows,
    suggestion,
    track,
)

_HALF = 32
_ROWS = 2**_HALF - 1
_NONE = -1
_STALE = -2
_ITEMS_A_HEAT = 256


class Grown(NamedTuple):
    """A rule, and whether it was pure on the rows that were in play."""

    body: list[int]
    label: int
    pure: bool


def cover(
    items: Items,
    targets: Iterable[int],
    least_covered: int = 1,
    least_precision: Fraction = Fraction(0),
    must_improve: bool = False,
) -> Iterator[Grown]:
    """Yield the rules of each target class, starting each time from the whole table."""
    codes, (numerator, denominator) = items.codes, least_precision.as_integer_ratio()
    starts, holders = _holders(codes, len(items))
    body, rows = np.empty(codes.shape[1], np.int64), np.empty(len(codes), np.int32)
    scratch = np.zeros(len(items) + 1, np.int64)
    for label in track(targets, "Covering classes"):
        increments = 1 + ((items.labels == label).astype(np.int64) << _HALF)
        tallies = np.zeros_like(scratch)
        _add_rows(codes, increments, np.arange(len(codes), dtype=np.int32), tallies)
        leaders = np.full(len(items) // _ITEMS_A_HEAT + 1, _STALE)
        while (first := _best_first(tallies, leaders, least_covered)) != _NONE:
            body[0], held = first, holders[starts[first] : starts[first + 1]]
            length, tally = _grow(
                codes,
                items.places,
                increments,
                held,
                least_covered,
                must_improve,
                body,
                rows,
                scratch,
            )
            support, covered = tally >> _HALF, tally & _ROWS
            if support * denominator < covered * numerator:
                break
            yield Grown(body[:length].tolist(), label, support == covered)
            _remove_rows(codes, increments, rows[:covered], tallies, leaders)


def as_rule_list(items: Items, grown: Iterable[Grown], default: int | None = None) -> RuleSet:
    """Return grown rules as a set, in the same order."""
    rules = list(grown)
    classes = np.array([rule.label for rule in rules], np.int64)
    return items.rule_list(items.listed([rule.body for rule in rules]), classes, default)


@kernel
def _holders(codes: Ints, n_items: int) -> tuple[Ints, Ints]:
    """List the rows that hold each item, as a ragged array."""
    sizes = np.zeros(n_items + 2, np.int64)
    for item in codes.ravel():
        sizes[item + 1] += 1
    starts = np.cumsum(sizes)
    holders, free = np.empty(codes.size, np.int32), starts.copy()
    for row in range(len(codes)):
        for item in codes[row]:
            holders[free[item]] = row
            free[item] += 1
    return starts, holders


@kernel
def _add_rows(codes: Ints, increments: Ints, rows: Ints, tallies: Ints) -> None:
    for row in rows:
        amount = increments[np.uint64(row)]
        for place in range(codes.shape[1]):
            tallies[np.uint64(codes[np.uint64(row), place])] += amount


@kernel
def _remove_rows(codes: Ints, increments: Ints, rows: Ints, tallies: Ints, leaders: Ints) -> None:
    for row in rows:
        for item in codes[row]:
            tallies[item] -= increments[row]
            leaders[item // _ITEMS_A_HEAT] = _STALE
        increments[row] = 0


@inlined
def _lead(tally: int, other: int) -> int:
    """Return a number with the sign of one tally's precision less another's."""
    return (tally >> _HALF) * (other & _ROWS) - (other >> _HALF) * (tally & _ROWS)


@kernel
def _best(tallies: Ints, candidates: Ints, least_covered: int) -> int:
    """Return the most precise eligible item; ties go to more support, then to the earlier."""
    best, best_tally = _NONE, 1
    for item in candidates:
        if not 0 <= item < len(tallies) - 1:
            continue
        tally = tallies[item]
        if tally >> _HALF and tally & _ROWS >= least_covered:
            lead = _lead(tally, best_tally) or tally - best_tally or best - item
            if lead > 0:
                best, best_tally = item, tally
    return best


@kernel
def _best_first(tallies: Ints, leaders: Ints, least_covered: int) -> int:
    """Return the best item of all. Items compete in heats, rerun only where a tally changed."""
    for heat in range(len(leaders)):
        if leaders[heat] == _STALE:
            begin = heat * _ITEMS_A_HEAT
            leaders[heat] = _best(tallies, np.arange(begin, begin + _ITEMS_A_HEAT), least_covered)
    return _best(tallies, leaders, least_covered)


@kernel
def _grow(
    codes: Ints,
    places: Ints,
    increments: Ints,
    held: Ints,
    least_covered: int,
    must_improve: bool,
    body: Ints,
    rows: Ints,
    tallies: Ints,
) -> tuple[int, int]:
    """Lengthen a `body` of one item, which the rows `held` hold; return its length and tally.

    The rows that it covers are left at the start of `rows`, and `tallies` at zero.
    """
    length, tally = 1, 0
    for row in held:
        rows[tally & _ROWS] = row
        tally += increments[row]
    while tally >> _HALF < tally & _ROWS:
        covered = rows[: tally & _ROWS]
        _add_rows(codes, increments, covered, tallies)
        tallies[body[:length]] = 0
        if len(covered) * codes.shape[1] < len(tallies):
            candidates = codes[covered].ravel().astype(np.int64)
        else:
            candidates = np.arange(len(tallies))
        item = _best(tallies, candidates, least_covered)
        narrowed = tallies[item]
        tallies[candidates] = 0
        if item == _NONE or (must_improve and _lead(narrowed, tally) <= 0):
            break
        _keep_holders(codes[:, places[item]], covered, item)
        body[length], length, tally = item, length + 1, narrowed
    return length, tally


@inlined
def _keep_holders(column: Ints, rows: Ints, item: int) -> None:
    """Move the rows that hold an item to the front."""
    kept = 0
    for row in rows:
        rows[np.uint64(kept)] = row
        kept += column[np.uint64(row)] == item


class Prism(RuleClassifier):
    """Cover each class in turn with rules that are as pure as the table allows.

    A rule grows by the attribute-value pair with the highest precision on the rows in play, until
    it is pure or no pair is left; then its rows leave play. Ties go to more rows of the class,
    then to the earlier attribute, then to the earlier value. The first rule that fires decides,
    and the fallback is the majority class.

    Parameters
    ----------
    nominal : list of str, or "all"
        Numeric columns that hold codes, to be tested by value.
    discretise : {"mdl", "width", "frequency"} or mapping of column to cuts
        How numeric columns are cut into intervals. Those that a mapping omits are cut by MDL.
    bins : int
        The number of intervals under ``width`` and ``frequency``.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": [0, 0, 1, 0, 1]})
    >>> y = ["out", "out", "home", "home", "home"]
    >>> for rule in Prism(nominal=["wind"]).fit(X, y).rules_:
    ...     print(rule)
    IF sky = rain THEN class = home
    IF wind = 1 THEN class = home
    IF sky = sun AND wind = 0 THEN class = out
    """

    def __init__(
        self, *, nominal: Nominal = (), discretise: Discretise = "mdl", bins: int = 5
    ) -> None:
        self.nominal, self.discretise, self.bins = nominal, discretise, bins

    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return the rules of every class."""
        items = Items.of_rows(X, y, self.nominal, self.discretise, self.bins)
        return as_rule_list(items, cover(items, range(len(items.class_sizes))))


class PrismSTC(RuleClassifier):
    """Induce the rules of `Prism` for one class, and fall back on the largest other class.

    Parameters
    ----------
    target : label, "minority" or "majority"
        The class that gets rules. Of classes of equal size, the earlier is taken.
    nominal, discretise, bins
        How numeric columns are read, as in `Prism`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": [0, 0, 1, 0, 1]})
    >>> y = ["out", "out", "home", "home", "home"]
    >>> rules = PrismSTC(nominal=["wind"]).fit(X, y).rules_
    >>> list(rules), rules.default
    ([IF sky = sun AND wind = 0 THEN class = out], 'home')
    """

    def __init__(
        self,
        target: Hashable = "minority",
        *,
        nominal: Nominal = (),
        discretise: Discretise = "mdl",
        bins: int = 5,
    ) -> None:
        self.target = target
        self.nominal, self.discretise, self.bins = nominal, discretise, bins

    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return the rules of the target class."""
        items = Items.of_rows(X, y, self.nominal, self.discretise, self.bins)
        target = self._target_position(items)
        by_size = np.argsort(-items.class_sizes, kind="stable").tolist()
        others = (at for at in by_size if at != target)
        return as_rule_list(items, cover(items, [target]), next(others, target))

    def _target_position(self, items: Items) -> int:
        if isinstance(self.target, Hashable):
            if (position := items.data.schema.outcome.find(self.target)) >= 0:
                return position
            if self.target in ("minority", "majority"):
                sizes = items.class_sizes
                return int(sizes.argmin() if self.target == "minority" else sizes.argmax())
        raise RulePruneError(
            f"target must be 'minority', 'majority' or one of the classes, not {self.target!r}. "
            f"{suggestion(self.target, [*items.data.schema.classes, 'minority', 'majority'])}"
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # Of three classes or more it predicts only two.
        return tags


class EDRI(RuleClassifier):
    """Cover each class as `Prism` does, but only with rules that are frequent and strong.

    A rule also stops growing when no pair raises its precision. Rules that were pure when they
    were induced come first, then the others, and then the majority class.

    Parameters
    ----------
    freq : float or int
        The rows in play that a rule must cover: a share of all training rows, or a count.
    rule_strength : float
        The least precision of a finished rule. A weaker one is discarded and ends its class.
    nominal, discretise, bins
        How numeric columns are read, as in `Prism`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": [0, 0, 1, 0, 1]})
    >>> y = ["out", "out", "home", "home", "home"]
    >>> list(EDRI(freq=2, rule_strength=0.8, nominal=["wind"]).fit(X, y).rules_)
    [IF sky = rain THEN class = home, IF sky = sun AND wind = 0 THEN class = out]
    """

    def __init__(
        self,
        freq: float = 0.01,
        rule_strength: float = 0.5,
        *,
        nominal: Nominal = (),
        discretise: Discretise = "mdl",
        bins: int = 5,
    ) -> None:
        self.freq, self.rule_strength = freq, rule_strength
        self.nominal, self.discretise, self.bins = nominal, discretise, bins

    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return the rules of every class, the pure ones first."""
        least_covered = min(least_rows("freq", self.freq, len(X)), len(X) + 1)
        strength = exact_share("rule_strength", self.rule_strength)
        items = Items.of_rows(X, y, self.nominal, self.discretise, self.bins)
        targets = range(len(items.class_sizes))
        grown = cover(items, targets, least_covered, strength, must_improve=True)
        return as_rule_list(items, sorted(grown, key=lambda rule: not rule.pure))
