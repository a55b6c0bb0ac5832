"""Reducts: the minimal sets of attributes that tell the classes apart as well as all do.

A reduct keeps each consistent row apart from the rows that would contradict it. Such a pair's
*edge* is the attributes that do so: those on which the row of the higher class is better or, where
there is no order, different; and those that only the consistent row has.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from ruleprune.binning.cuts import Discretise, find_cuts
from ruleprune.core.dataset import Dataset
from ruleprune.core.directions import Directions
from ruleprune.core.frames import Labels, Table
from ruleprune.engine.arrays import Bools, Floats, Ints, Words, distinct_rows
from ruleprune.engine.bits import ZERO, bit, n_words, unpack
from ruleprune.engine.hitting_sets import hitting_sets, minimal_edges
from ruleprune.engine.threads import inlined, kernel
from ruleprune.errors import LimitError, check_choice, check_count, warn
from ruleprune.progress import track
from ruleprune.ranking.approximations import MISSING, RankedTable
from ruleprune.ranking.controls import seeded
from ruleprune.ranking.ranking import Nominal, Ranking, training_data, unweighted

MOST_COMPARISONS = 10**11
_MOST_EDGES = 50_000


@dataclass(frozen=True, eq=False)
class Discernibility:
    """Distinct rows, higher classes first. Higher values are better, and NaN is missing.

    On a `grouping` attribute, which has no order and no gaps, only equal rows need comparing.
    """

    values: Floats
    ordered: Bools
    grouping: Bools
    labels: Ints
    consistent: Bools

    @classmethod
    def of(cls, table: RankedTable, consistent: Bools) -> Self:
        """Take a table, with its `consistent_rows`."""
        first, _ = distinct_rows(-table.labels, *table.ranks.T)
        ranks, ordered = table.ranks[first], table.signs != 0
        kind = np.float32 if len(table.labels) < 2**24 else float
        values = np.where(ranks == MISSING, np.nan, ranks).astype(kind)
        grouping = ~ordered & (ranks != MISSING).all(axis=0)
        found = cls(values, ordered, grouping, table.labels[first], consistent[first])
        _, begins, ends = found._pairs(found.everything)
        if (comparisons := int((ends - begins).sum()) * len(ordered)) > MOST_COMPARISONS:
            raise LimitError(
                "with directions or missing values, every two rows of different classes are "
                f"compared: {comparisons:.0e} comparisons here, past the limit of "
                f"{MOST_COMPARISONS:.0e}. Give a sample."
            )
        return found

    @property
    def everything(self) -> Bools:
        """The set of all attributes."""
        return np.ones(len(self.ordered), bool)

    def missed_by(self, chosen: Bools, most: int, random: np.random.Generator) -> Bools:
        """Return the edges of some pairs that a set does not tell apart, at most one for a row."""
        pairs, tested = self._pairs(chosen), np.flatnonzero(chosen & ~self.grouping)
        starts = np.flatnonzero(pairs[1] < pairs[2])
        starts = random.permutation(starts)
        shifts = random.integers(len(self.labels), size=len(starts))
        table = self.values, self.ordered, self.consistent
        found = _missed_pairs(*table, tested, pairs, starts, shifts, most)
        kept, other = self.values[found.T]
        # Rows stand by falling class, so the earlier of the two must be the better.
        is_better = np.where(found[:, :1] < found[:, 1:], kept > other, kept < other)
        differs = np.where(self.ordered, is_better, kept != other)
        return ~np.isnan(kept) & (differs | np.isnan(other))

    def edges(self, max_work: int) -> Words | None:
        """Return the edges that hold no other, or None if they are too many or take too long."""
        pairs = self._pairs(~self.everything)
        if int((pairs[2] - pairs[1]).sum()) * len(self.ordered) > 4 * max_work:
            return None
        kept = np.empty((_MOST_EDGES, n_words(len(self.ordered))), np.uint64)
        columns = np.ascontiguousarray(self.values.T)
        table = columns, self.ordered, self.consistent
        n_kept = _all_edges(*table, pairs[1], bool(np.isnan(columns).any()), kept, max_work)
        return None if n_kept < 0 else minimal_edges(kept[:n_kept]) if n_kept else kept[:0]

    def _pairs(self, chosen: Bools) -> tuple[Ints, Ints, Ints]:
        """Group the rows that agree on the chosen grouping attributes.

        Return the rows by group and falling class and, for each of them, the span of those in its
        group that have a lower class.
        """
        key, size = np.zeros(len(self.labels), np.int64), 1
        for column in self.values.T[chosen & self.grouping]:
            if size * (n_values := int(column.max()) + 1) >= 2**62:
                key, size = np.unique(key, return_inverse=True)[1], len(key)
            key, size = key * n_values + column.astype(np.int64), size * n_values
        rows = np.argsort(key, kind="stable")
        new_group = np.diff(key[rows], append=-1) != 0
        new_class = new_group | (np.diff(self.labels[rows], append=-1) != 0)
        run_ends = (np.flatnonzero(new) + 1 for new in (new_class, new_group))
        begins, ends = (np.repeat(each, np.diff(each, prepend=0)) for each in run_ends)
        return rows, begins, ends


@inlined
def _contradicted(
    values: Floats, ordered: Bools, consistent: Bools, tested: Ints, higher: int, lower: int
) -> int:
    """Return a consistent row of a pair that the tested attributes do not keep so, or -1."""
    higher_at_risk, lower_at_risk = consistent[higher], consistent[lower]
    for at in tested:
        high, low = values[higher, at], values[lower, at]
        if high > low or (high < low and not ordered[at]):
            return -1
        if np.isnan(high) != np.isnan(low):  # Only the row that has the value can use it.
            higher_at_risk &= np.isnan(high)
            lower_at_risk &= np.isnan(low)
    return higher if higher_at_risk else lower if lower_at_risk else -1


@kernel
def _missed_pairs(
    values: Floats,
    ordered: Bools,
    consistent: Bools,
    tested: Ints,
    pairs: tuple[Ints, Ints, Ints],
    starts: Ints,
    shifts: Ints,
    most: int,
) -> Ints:
    """Return pairs of a consistent row and one that contradicts it on the tested attributes."""
    rows, begins, ends = pairs
    found, n_found = np.empty((most, 2), np.int64), 0
    for at, position in enumerate(starts):
        row, begin, end = rows[position], begins[position], ends[position]
        place = begin + shifts[at] % (end - begin)
        for _ in range(end - begin):
            other, place = rows[place], place + 1 if place + 1 < end else begin
            lost = _contradicted(values, ordered, consistent, tested, row, other)
            if lost >= 0:
                found[n_found, 0], found[n_found, 1] = lost, row + other - lost
                n_found += 1
                break
        if n_found == most:
            break
    return found[:n_found]


@kernel
def _all_edges(
    columns: Floats,
    ordered: Bools,
    consistent: Bools,
    begins: Ints,
    has_gaps: bool,
    kept: Words,
    max_work: int,
) -> int:
    """Write edges, among them all that hold no other, and return their number; -1 past a limit."""
    n_rows, n_kept, work = columns.shape[1], 0, 0
    edges = np.empty((kept.shape[1], n_rows), np.uint64)
    # With gaps, a pair has an edge for each of its rows: a second round takes the lower one's.
    for turn in range(2 * n_rows if has_gaps else n_rows):
        row, for_lower = turn % n_rows, turn >= n_rows
        begin = begins[row]
        edges[:, begin:] = 0
        for at in range(len(ordered)):
            own, others, words = columns[at, row], columns[at, begin:], edges[at >> 6, begin:]
            mark, any_way = bit(at), not ordered[at]
            for other in range(len(others)):
                differs = (own > others[other]) | (any_way & (own < others[other]))
                words[other] |= mark if differs else ZERO
            if has_gaps and np.isnan(own) == for_lower:
                for other in range(len(others)):
                    words[other] |= mark if np.isnan(others[other]) != for_lower else ZERO
        for other in range(begin, n_rows):
            if has_gaps and not consistent[other if for_lower else row]:
                continue
            if not (consistent[row] or consistent[other]):
                continue
            smaller = _first_within(kept, n_kept, edges, other)
            work += smaller + 1
            if smaller == len(kept) or work > max_work:
                return -1
            if smaller == n_kept:
                kept[n_kept] = edges[:, other]
                n_kept += 1
            # An edge that often lies within others moves to the front, where it is tried early.
            for w in range(kept.shape[1] if smaller else 0):
                kept[smaller, w], kept[smaller // 2, w] = kept[smaller // 2, w], kept[smaller, w]
    return n_kept


@inlined
def _first_within(kept: Words, n_kept: int, edges: Words, other: int) -> int:
    for smaller in range(n_kept):
        beyond = ZERO
        for w in range(kept.shape[1]):
            beyond |= kept[smaller, w] & ~edges[w, other]
        if not beyond:
            return smaller
    return n_kept


MAX_REDUCTS = 100_000
MAX_WORK = 2 * 10**9
GREEDY_RUNS = 20
_PAIRS_A_STEP = 2000

_MOST_CODES = 10


def reducts(
    X: Table,
    y: Labels = None,
    *,
    directions: Directions | None = None,
    discretise: Discretise | None = "auto",
    bins: int = 5,
    nominal: Nominal = (),
    search: str = "auto",
    max_reducts: int = MAX_REDUCTS,
    random_state: int = 0,
    sample_weight: Any = None,
) -> list[tuple[str, ...]]:
    """Return the minimal sets of attributes under which every consistent row stays consistent.

    A row is consistent if it is in no boundary of `approximations`, so a reduct keeps the quality
    of approximation. A missing value meets no condition, as there and in `DRSA`. The shortest
    reducts come first. If no row is consistent, the only one is empty.

    Parameters
    ----------
    X, y : table and classes
    directions : {"auto", "gain", "cost", "unordered"}, or a mapping of column to those, optional
        As in `DRSA`, for dominance-based reducts.
    discretise : {"auto", "mdl", "width", "frequency"}, a mapping of column to cuts, or None
        How numeric columns are cut first. "auto" cuts by MDL those without a direction that hold
        fractions or over ten values, since one alone tells most rows apart; but it cuts none if
        that would lower the quality. None cuts none.
    bins : int
    nominal : list of str, or "all"
        Numeric columns that hold codes.
    search : {"auto", "all", "greedy"}
        "all" finds every reduct, or raises `LimitError` past `max_reducts` or a few seconds' work.
        "greedy" finds up to 20 short ones. "auto" turns to that past the limits, with a warning.
    max_reducts : int
    random_state : int
        Seeds the greedy search.
    sample_weight : numbers, or a column's name, optional
        It moves the cuts, and leaves out the rows of weight 0.

    Examples
    --------
    >>> X = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> reducts(X, ["no", "yes", "yes", "no"])
    [('x2',), ('x0', 'x1')]
    """
    check_choice("search", search, ("auto", "all", "greedy"))
    check_count("max_reducts", max_reducts)
    data = training_data(X, y, sample_weight, nominal)
    table = _discernibility(data, directions, discretise, bins)
    found = None if search == "greedy" else _all_reducts(table, max_reducts)
    if found is None:
        cause = f"the search for all reducts passed max_reducts={max_reducts:,} or its work limit"
        if search == "all":
            raise LimitError(f"{cause}. Give search='greedy', or fewer attributes or rows.")
        found = _greedy_reducts(table, seeded(random_state))[:max_reducts]
        if search == "auto":
            warn(f"{cause}, so a greedy search found {len(found)}. Give search='greedy' for that.")
    order = np.lexsort((*~found.T[::-1], found.sum(axis=1)))
    return [tuple(compress(data.schema.names, chosen)) for chosen in found[order].tolist()]


def reduct_core(
    X: Table,
    y: Labels = None,
    *,
    directions: Directions | None = None,
    discretise: Discretise | None = "auto",
    bins: int = 5,
    nominal: Nominal = (),
    sample_weight: Any = None,
) -> tuple[str, ...]:
    """Return the attributes that are in every reduct. It is exact, however many those are.

    The arguments are those of `reducts`.

    Examples
    --------
    >>> reduct_core([[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]], ["no", "no", "no", "yes"])
    ('x0',)
    """
    data = training_data(X, y, sample_weight, nominal)
    table, names = _discernibility(data, directions, discretise, bins), data.schema.names
    others = ~np.eye(len(names), dtype=bool)
    return tuple(compress(names, [len(table.missed_by(rest, 1, seeded(0))) for rest in others]))


def reduct_ranking(
    X: Table, y: Labels = None, weights: str = "length", *, random_state: int = 0, **options: Any
) -> Ranking:
    """Rank attributes by the share of the reducts that hold them, so that the core scores 1.

    Parameters
    ----------
    X, y : table and classes
    weights : {"length", "equal"}
        A reduct counts for one over its length, or all count alike.
    random_state, **options
        As for `reducts`.

    Examples
    --------
    >>> X = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> ranking = reduct_ranking(X, ["no", "yes", "yes", "no"])
    >>> ranking.attributes, ranking.scores.round(2).tolist()
    (['x2', 'x0', 'x1'], [0.67, 0.33, 0.33])
    """
    check_choice("weights", weights, ("length", "equal"))
    nominal = options.get("nominal", ())
    data = training_data(X, y, options.pop("sample_weight", None), nominal)
    scores, total = dict.fromkeys(data.schema.names, 0.0), 0.0
    for reduct in reducts(data, random_state=random_state, **options):
        weight = 1 / max(len(reduct), 1) if weights == "length" else 1
        total += weight
        for name in reduct:
            scores[name] += weight
    return Ranking.from_scores(scores, np.array(list(scores.values())) / total)


def _discernibility(
    data: Dataset, directions: Directions | None, discretise: Discretise | None, bins: int
) -> Discernibility:
    table = RankedTable.of(data, None if directions == "unordered" else directions)
    if discretise is None:
        return Discernibility.of(table, table.consistent_rows())
    rows, is_auto = unweighted(table.data), discretise == "auto"
    columns = dict(enumerate(map(rows.column, rows.schema.attributes)))
    cuts = find_cuts(rows.schema, columns, rows.labels, "mdl" if is_auto else discretise, bins)
    if is_auto:
        cuts = {at: cuts[at] for at in cuts if not table.signs[at] and _is_measured(columns[at])}
    binned = table.binned(cuts)
    consistent = binned.consistent_rows()
    if is_auto and cuts and (uncut := table.consistent_rows()).sum() > consistent.sum():
        return Discernibility.of(table, uncut)
    return Discernibility.of(binned, consistent)


def _is_measured(column: Floats) -> bool:
    values = np.unique(column[np.isfinite(column)])
    return bool(len(values) > _MOST_CODES or (values % 1).any())


def _all_reducts(table: Discernibility, most: int) -> Bools | None:
    """Return the reducts, by attributes, or None past a limit."""
    edges, n_attributes = table.edges(MAX_WORK), len(table.ordered)
    if edges is None or not len(edges):
        return None if edges is None else ~table.everything[None]
    found = np.empty((min(most + 1, 2**26 // edges.shape[1]), edges.shape[1]), np.uint64)
    no_rows = np.zeros((n_attributes, 0), np.uint64)
    n_found = hitting_sets(edges, no_rows, n_attributes, 1, found, MAX_WORK)
    return unpack(found[:n_found], n_attributes) if 0 <= n_found < len(found) else None


def _greedy_reducts(table: Discernibility, random: np.random.Generator) -> Bools:
    """Run Johnson's heuristic on samples of the pairs: once as it is, and then with noise."""
    found = []
    for run in track(range(GREEDY_RUNS), "Finding reducts", GREEDY_RUNS):
        chosen, added = ~table.everything, []
        while len(edges := table.missed_by(chosen, _PAIRS_A_STEP, random)):
            noise = random.uniform(0.7, 1, len(chosen)) if run else 1
            added.append(np.argmax(edges.sum(axis=0) * noise))
            chosen[added[-1]] = True
        for at in added:
            chosen[at] = False
            chosen[at] = len(table.missed_by(chosen, 1, random)) > 0
        found.append(chosen)
    distinct = np.unique(found, axis=0)
    return distinct[np.argsort(distinct.sum(axis=1), kind="stable")]
