"""RULES (Pham and Aksoy 1995) and its revision RRULES (Palliser-Sans 2021).

The rows are split into groups by the first attribute, each group by the second, and so on, so
only combinations of values that occur are met. A group is dropped as soon as no shortest rule
can come of it, and with the last group go all the combinations that begin that way.
"""

from collections.abc import Iterator, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from inducers.items import Items, Nominal
from inducers.limits import check_limits, check_rule_count
from ruleprune import LimitError, RuleClassifier, RuleSet
from ruleprune.induction import Bools, Discretise, Ints, distinct_rows, inlined, kernel, track


class PrefixTree:
    """Bodies of rising items, given as an array for each length, with common prefixes merged.

    The edge from node n along item i is the number ``n * n_items + i``. Edges are kept sorted,
    the root is node 0, and the edge at position p leads to node ``p + 1``.
    """

    def __init__(self, levels: Sequence[Ints], n_items: int) -> None:
        self._n_items, self._edges = n_items, np.zeros(0, np.int64)
        nodes = [np.zeros(len(bodies), np.int64) for bodies in levels]
        for depth in range(max((bodies.shape[1] for bodies in levels), default=0)):
            steps = {
                at: nodes[at] * n_items + bodies[:, depth]
                for at, bodies in enumerate(levels)
                if depth < bodies.shape[1]
            }
            self._edges = np.append(self._edges, np.unique(np.concatenate(list(steps.values()))))
            for at, edges in steps.items():
                nodes[at] = np.searchsorted(self._edges, edges) + 1
        self._ends_a_body = np.zeros(len(self._edges) + 1, bool)
        for reached in nodes:
            self._ends_a_body[reached] = True

    def contained_in(self, bodies: Ints) -> Bools:
        """Tell for each of these bodies whether it holds all the items of one in the tree."""
        contains = np.zeros(len(bodies), bool)
        owner, node = np.arange(len(bodies)), np.zeros(len(bodies), np.int64)
        for column in bodies.T if len(self._edges) else ():
            edges = node * self._n_items + column[owner]
            position = np.searchsorted(self._edges, edges).clip(max=len(self._edges) - 1)
            exists = self._edges[position] == edges
            owner, node = np.append(owner, owner[exists]), np.append(node, position[exists] + 1)
            contains[owner[self._ends_a_body[node]]] = True
            owner, node = owner[~contains[owner]], node[~contains[owner]]
        return contains


MIXED = -1

_READS_A_CALL = 2**23
_BODIES_A_CALL = 2**16
# The columns of a survey, which has a row for each item.
_SIZE, _LABEL, _WANTED, _ROW = range(4)


class SearchTable(NamedTuple):
    """Distinct rows: their items, attributes by rows, and their classes or `MIXED`.

    A body may use only `allowed` items and must match a `wanted` row. The walk clears `uncovered`
    on the rows of each pure body; the last two may be one array.
    """

    columns: Ints
    labels: Ints
    allowed: Bools
    wanted: Bools
    uncovered: Bools


class _Path(NamedTuple):
    """The attributes chosen so far, and before each of them the rows, cut into groups."""

    attributes: Ints
    members: Ints
    starts: Ints
    n_groups: Ints


def pure_bodies(rows: SearchTable, length: int) -> Iterator[tuple[Ints, Ints, bool]]:
    """Yield batches of bodies, their classes, and whether a mixed body could grow further."""
    n_rows = len(rows.labels)
    members, starts = np.zeros((2, length, n_rows + 1), np.int32)
    path = _Path(np.full(length, -1), members, starts, np.ones(length, np.int64))
    members[0, :-1], starts[0, 1] = np.arange(n_rows), n_rows
    survey, seen = np.zeros((len(rows.allowed), 4), np.int32), np.empty(n_rows + 1, np.int32)
    found = np.empty((_BODIES_A_CALL + n_rows, length + 1), np.int32)
    depth = 0
    while depth >= 0:
        depth, n_found, can_grow = _walk(rows, path, depth, survey, seen, found)
        yield found[:n_found, :-1].copy(), found[:n_found, -1].copy(), can_grow


@kernel
def _walk(
    rows: SearchTable, path: _Path, depth: int, survey: Ints, seen: Ints, found: Ints
) -> tuple[int, int, bool]:
    """Go on for a moment; return the depth at which to resume, or -1 at the end."""
    chosen, length = path.attributes, len(path.attributes)
    reads, n_found, can_grow = 0, 0, False
    while depth >= 0 and reads < _READS_A_CALL and n_found <= _BODIES_A_CALL:
        chosen[depth] += 1
        if chosen[depth] + length - depth > len(rows.columns):
            depth -= 1
            continue
        reads += path.starts[depth, path.n_groups[depth]]
        if depth == length - 1:
            n_found, mixed = _harvest(rows, path, survey, seen, found, n_found)
            can_grow |= mixed
        elif _refine(rows, path, depth, survey, seen):
            depth += 1
            chosen[depth] = chosen[depth - 1]
    return depth, n_found, can_grow


@inlined
def _take_survey(
    column: Ints, labels: Ints, wanted: Bools, group: Ints, survey: Ints, seen: Ints
) -> int:
    """Describe the parts into which a column splits a group, and list their items in `seen`."""
    n_seen = 0
    for member in group:
        row = np.uint64(member)
        item = np.uint64(column[row])
        if not survey[item, _SIZE]:
            seen[n_seen] = item
            n_seen += 1
            survey[item, _LABEL], survey[item, _WANTED], survey[item, _ROW] = labels[row], 0, row
        survey[item, _SIZE] += 1
        survey[item, _WANTED] |= wanted[row]
        survey[item, _LABEL] |= MIXED * (survey[item, _LABEL] != labels[row])
    return n_seen


@kernel
def _refine(rows: SearchTable, path: _Path, depth: int, survey: Ints, seen: Ints) -> bool:
    """Split each group, and keep the parts that are mixed, wanted and smaller than the whole."""
    column, labels, wanted = rows.columns[path.attributes[depth]], rows.labels, rows.wanted
    allowed, members, starts = rows.allowed, path.members[depth], path.starts[depth]
    parts, part_starts = path.members[depth + 1], path.starts[depth + 1]
    n_parts = 0
    for index in range(path.n_groups[depth]):
        group = members[starts[index] : starts[index + 1]]
        for position in range(_take_survey(column, labels, wanted, group, survey, seen)):
            item = seen[position]
            size = survey[item, _SIZE]
            is_live = allowed[item] and survey[item, _WANTED] > 0
            # From here on, the part's entry says where its next row goes.
            survey[item, _SIZE], survey[item, _ROW] = 0, -1
            if is_live and survey[item, _LABEL] == MIXED and size < len(group):
                survey[item, _ROW] = part_starts[n_parts]
                part_starts[n_parts + 1] = part_starts[n_parts] + size
                n_parts += 1
        for row in group:
            place = survey[column[row], _ROW]
            if place >= 0:
                parts[place] = row
                survey[column[row], _ROW] += 1
    path.n_groups[depth + 1] = n_parts
    return n_parts > 0


@kernel
def _harvest(
    rows: SearchTable, path: _Path, survey: Ints, seen: Ints, found: Ints, n_found: int
) -> tuple[int, bool]:
    """Split each group by the last attribute, and write the body and class of each pure part."""
    column, labels, wanted = rows.columns[path.attributes[-1]], rows.labels, rows.wanted
    allowed, members, starts = rows.allowed, path.members[-1], path.starts[-1]
    can_grow = False
    for index in range(path.n_groups[-1]):
        group, n_before = members[starts[index] : starts[index + 1]], n_found
        for position in range(_take_survey(column, labels, wanted, group, survey, seen)):
            item = seen[position]
            size = survey[item, _SIZE]
            is_live = allowed[item] and survey[item, _WANTED] > 0
            survey[item, _SIZE] = 0
            if is_live and survey[item, _LABEL] != MIXED:
                for place, attribute in enumerate(path.attributes):
                    found[n_found, place] = rows.columns[attribute, survey[item, _ROW]]
                found[n_found, -1] = survey[item, _LABEL]
                n_found += 1
            else:
                can_grow |= is_live and size < len(group)
                survey[item, _LABEL] = MIXED
        if n_found > n_before:
            for row in group:
                rows.uncovered[row] &= survey[column[row], _LABEL] == MIXED
    return n_found, can_grow


_FREE_COMBINATIONS = 100_000
_MOST_READS = 2 * 10**9

Level = tuple[Ints, Ints]  # Bodies of one length, rules by items, and their classes.


def search_by_length(
    items: Items, max_length: int | None, max_rules: int, needs_new_row: bool
) -> RuleSet:
    """Return the rules of RULES or, if each must cover a row that no earlier one does, RRULES."""
    codes, majority, is_mixed = _merged_rows(items)
    full_length = codes.shape[1]
    longest = min(max_length or full_length, full_length)
    # Whatever body matches a mixed row is mixed, so the search need not wait for those rows.
    labels, wanted = np.where(is_mixed, MIXED, majority).astype(np.int32), ~is_mixed
    uncovered = wanted if needs_new_row else np.ones(len(codes), bool)
    levels: list[Level] = []
    for length in range(1, longest + 1):
        allowed = np.zeros(len(items) + 1, bool)
        allowed[codes[uncovered]], allowed[-1] = True, False
        columns = np.ascontiguousarray(codes.T[np.unique(items.places[allowed[:-1]])])
        rows = SearchTable(columns, labels, allowed, wanted, uncovered)
        if not wanted.any() or not _add_level(levels, rows, length, max_rules, needs_new_row):
            break
    if longest == full_length > 0:
        contradictory = is_mixed & (codes < len(items)).all(axis=1)
        last = [levels.pop()] if len(levels) == full_length else []
        levels.append(_joined([*last, (codes[contradictory], majority[contradictory])]))
    return _as_rule_list(items, levels, max_rules)


def _merged_rows(items: Items) -> tuple[Ints, Ints, Bools]:
    """Return the distinct rows, their most frequent classes, and those that no pure body covers."""
    first, number = distinct_rows(np.zeros(len(items.labels), bool), *items.codes.T)
    pairs, pair_number = distinct_rows(number, items.labels)
    pairs = pairs[np.lexsort((-np.bincount(pair_number), number[pairs]))]
    _, leading, n_classes = np.unique(number[pairs], return_index=True, return_counts=True)
    codes, majority, is_mixed = items.codes[first], items.labels[pairs[leading]], n_classes > 1
    # A row with missing values is also hidden by any row of another class that has all its items.
    gappy = (codes == len(items)).any(axis=1)
    known = codes[gappy] < len(items)
    counts = items.data.class_counts(items.bodies(known.sum(axis=1), codes[gappy][known]))
    is_mixed[gappy] = np.count_nonzero(counts, axis=1) > 1
    return codes, majority, is_mixed


def _add_level(
    levels: list[Level], rows: SearchTable, length: int, max_rules: int, needs_new_row: bool
) -> bool:
    """Add the rules of one length, and tell whether there may be longer ones."""
    _check_width(len(rows.columns), len(rows.labels), length)
    # A body that matches an uncovered row cannot contain an earlier rule's.
    earlier = PrefixTree([] if needs_new_row else [level[0] for level in levels], len(rows.allowed))
    n_rules, batches, goes_on = sum(len(level[0]) for level in levels), [], False
    for bodies, classes, can_grow in track(pure_bodies(rows, length), f"Rules of length {length}"):
        fresh = ~earlier.contained_in(bodies)
        batches.append((bodies[fresh], classes[fresh]))
        n_rules, goes_on = n_rules + int(fresh.sum()), goes_on or can_grow
        check_rule_count(n_rules, max_rules, "Lower max_length")
    levels.append(_joined(batches))
    return goes_on


def _check_width(n_attributes: int, n_rows: int, length: int) -> None:
    most = max(_FREE_COMBINATIONS, _MOST_READS // n_rows)
    if length > 1 and (n_combinations := comb(n_attributes, length)) > most:
        raise LimitError(
            f"the table is too wide: rules of length {length} mean {n_combinations:,} combinations "
            f"of {n_attributes} attributes, and the limit on {n_rows:,} distinct rows is {most:,}. "
            f"Set max_length={length - 1}, keep fewer columns, or use Prism."
        )


def _joined(batches: list[Level]) -> Level:
    bodies, classes = zip(*batches, strict=True)
    return np.concatenate(bodies), np.concatenate(classes)


def _as_rule_list(items: Items, levels: list[Level], max_rules: int) -> RuleSet:
    """List the rules by length, then by attributes, then by values."""
    check_rule_count(sum(len(bodies) for bodies, _ in levels), max_rules, "Lower max_length")
    ordered = []
    for bodies, classes in levels:
        order = np.lexsort([*bodies.T[::-1], *items.places[bodies].T[::-1]])
        ordered.append((bodies[order], classes[order]))
    none = np.zeros(0, np.int32)
    classes = np.concatenate([none, *(classes for _, classes in ordered)])
    return items.rule_list(items.stacked([bodies for bodies, _ in ordered]), classes)


class _ByLength(RuleClassifier):
    """The arguments and the search that both methods have."""

    _needs_new_row: bool

    def __init__(
        self,
        *,
        max_length: int | None = None,
        max_rules: int = 1_000_000,
        nominal: Nominal = (),
        discretise: Discretise = "mdl",
        bins: int = 5,
    ) -> None:
        self.max_length, self.max_rules = max_length, max_rules
        self.nominal, self.discretise, self.bins = nominal, discretise, bins

    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return the rules, shortest first."""
        check_limits(self.max_length, self.max_rules)
        items = Items.of_rows(X, y, self.nominal, self.discretise, self.bins)
        return search_by_length(items, self.max_length, self.max_rules, self._needs_new_row)


class Rules(_ByLength):
    """Make a rule of each pure body of length 1, 2 and so on, until every row is covered.

    Each length uses only the values of rows that are uncovered when it begins, and skips a body
    that contains an earlier rule's. At full length a mixed body concludes its most frequent
    class. The first rule that fires decides, and the fallback is the majority class.

    Parameters
    ----------
    max_length : int, optional
        The most conditions in a rule. Rows that need more are left to the fallback.
    max_rules : int
        The number of rules past which the search raises `LimitError`. So does a table that is
        too wide for the length that it needs; the message gives the `max_length` that fits.
    nominal, discretise, bins
        How numeric columns are read, as in `Prism`.

    Examples
    --------
    >>> X, y = [["a", "c"], ["b", "d"]], ["no", "yes"]
    >>> for rule in Rules().fit(X, y).rules_:
    ...     print(rule)
    IF x0 = a THEN class = no
    IF x0 = b THEN class = yes
    IF x1 = c THEN class = no
    IF x1 = d THEN class = yes
    """

    _needs_new_row = False


class RRules(_ByLength):
    """Search as `Rules` does, but keep a body only if it covers a row that no earlier rule does.

    It takes the same arguments.

    Examples
    --------
    >>> X, y = [["a", "c"], ["b", "d"]], ["no", "yes"]
    >>> list(RRules().fit(X, y).rules_)
    [IF x0 = a THEN class = no, IF x0 = b THEN class = yes]
    """

    _needs_new_row = True
