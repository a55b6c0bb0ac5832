"""Several rankings of the same attributes: their sum, how far they agree, and their stability."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, require_rows
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Floats, Ints, groups
from ruleprune.errors import RulePruneError, check_choice, check_count, listing
from ruleprune.progress import track
from ruleprune.ranking.controls import seeded
from ruleprune.ranking.lookup import RankingLike, ranked_rows, resolve_ranking
from ruleprune.ranking.ranking import Ranking, repeated, unweighted

Order = Ranking | Iterable[str]


def borda(rankings: Iterable[Order]) -> Ranking:
    """Merge rankings by Borda count: each gives an attribute a point for every one behind it.

    Ties keep the order of the first ranking.

    Examples
    --------
    >>> merged = borda([["a", "b", "c"], ["b", "c", "a"], ["b", "a", "c"]])
    >>> merged.attributes, merged.scores.tolist()
    (['b', 'a', 'c'], [5.0, 3.0, 1.0])
    """
    table = positions(rankings)
    return Ranking.from_scores(table.index, (len(table) - table).sum(axis=1))


def kendall_tau(first: Order, second: Order, *, ties: str = "b") -> float:
    """Return the share of pairs that two rankings order alike, less the share that they do not.

    It is 1 for the same order, -1 for the reverse, and near 0 for unrelated ones.

    Parameters
    ----------
    first, second : Ranking, or list of names
    ties : {"b", "position"}
        What to make of neighbours with equal scores. "b" gives Kendall's tau-b, in which they tie;
        it is NaN if all of a ranking's attributes do. "position" takes them in the order in which
        they stand, which is that of the columns, and so feigns agreement.

    Examples
    --------
    >>> round(kendall_tau(["a", "b", "c"], ["a", "c", "b"]), 2)
    0.33
    >>> round(kendall_tau(Ranking(["a", "b", "c"], [1, 0, 0]), ["a", "b", "c"]), 2)
    0.82
    """
    check_choice("ties", ties, ("position", "b"))
    table = positions([first, second])
    places = table.to_numpy().T - 1
    levels = [
        tie_levels(each.scores)[place] if isinstance(each, Ranking) else place
        for each, place in zip((first, second), places, strict=True)
    ]
    return float(tau_matrix(np.array(levels if ties == "b" else places))[0, 1])


def tie_levels(scores: Floats) -> Ints:
    """Return a ranking's positions from 0, where neighbours of equal score share one."""
    if np.isnan(scores).all():
        return np.arange(len(scores))
    same = np.isclose(scores[1:], scores[:-1], rtol=1e-12, atol=0, equal_nan=True)
    return np.append(0, np.cumsum(~same))


def tau_matrix(levels: Ints) -> Floats:
    """Return Kendall's tau-b of each pair of rankings, given as rankings by attributes."""
    if levels.shape[1] < 2:
        return np.ones((len(levels), len(levels)))
    sums = np.zeros((len(levels), len(levels)))
    for at in range(1, levels.shape[1]):
        signs = np.sign(levels[:, :at] - levels[:, [at]]).astype(float)
        sums += signs @ signs.T
    with np.errstate(invalid="ignore"):
        return (sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))).round(14)


def positions(rankings: Iterable[Order]) -> pd.DataFrame:
    """Return positions from 1, attributes by rankings, in the order of the first."""
    listed = list(rankings)
    if not listed or any(isinstance(each, str) for each in listed):
        raise RulePruneError("give a list of rankings, each a Ranking or a list of attributes.")
    orders = [Ranking(each).attributes for each in listed]
    for order in orders:
        if odd := sorted(set(order) ^ set(orders[0])):
            raise RulePruneError(
                f"only some of the rankings hold {listing(odd)}. Rank the same attributes in all."
            )
    places = [pd.Index(order).get_indexer(orders[0]) + 1 for order in orders]
    return pd.DataFrame(np.column_stack(places), pd.Index(orders[0], name="attribute"))


def ranking_stability(
    ranking: RankingLike,
    X: Table,
    y: Labels = None,
    rules: Any = None,
    *,
    n_resamples: int = 20,
    random_state: int = 0,
    sample_weight: Any = None,
) -> tuple[float, pd.DataFrame]:
    """Compute a ranking anew on bootstrap samples, drawn within each class.

    Each sample has its columns in another order, so that ties do not pass for agreement.

    Parameters
    ----------
    ranking : str or function
    X, y : table and classes
        Training rows.
    rules : RuleSet or inducer, optional
        For rankings by rules. A set is recounted on each sample, and an inducer fitted to it.
    n_resamples : int
    random_state : int
    sample_weight : numbers, or a column's name, optional
        A row counts as so many rows.

    Returns
    -------
    tau : float
        The mean Kendall's tau of all pairs of samples.
    positions : DataFrame
        Each attribute's ``mean`` position, best first, and its central 90%, ``low`` to ``high``.

    Examples
    --------
    >>> X = [[row % 3, row] for row in range(60)]
    >>> tau, positions = ranking_stability("info_gain", X, [row < 30 for row in range(60)])
    >>> tau, positions["mean"].to_dict()
    (1.0, {'x1': 1.0, 'x0': 2.0})
    """
    check_count("n_resamples", n_resamples, least=2)
    schema_from = rules if isinstance(rules, RuleSet) else None
    data = repeated(ranked_rows(X, y, schema_from, sample_weight))
    require_rows(len(data))
    random, by_class, found = seeded(random_state), groups(pd.factorize(data.y)[0]).values(), []
    for _ in track(range(n_resamples), "Resampling", n_resamples):
        drawn = data.take(np.concatenate([random.choice(rows, len(rows)) for rows in by_class]))
        shuffled = drawn.X.iloc[:, random.permutation(drawn.X.shape[1])]
        sample = Dataset.for_training(shuffled, drawn.y, drawn.weights)
        own, seed = _rules_of(rules, sample), int(random.integers(2**31))
        found.append(resolve_ranking(ranking, sample, None, own, random_state=seed))
    table = positions(found)
    spread = {
        "mean": table.mean(axis=1),
        "low": table.quantile(0.05, axis=1, interpolation="lower"),
        "high": table.quantile(0.95, axis=1, interpolation="higher"),
    }
    tau = tau_matrix(table.to_numpy().T)[np.triu_indices(n_resamples, 1)].mean()
    return float(tau), pd.DataFrame(spread).sort_values("mean", kind="stable")


def _rules_of(source: Any, data: Dataset) -> RuleSet | None:
    if source is None or isinstance(source, RuleSet):
        return None if source is None else source.with_stats(data)
    from sklearn.base import clone

    rows = unweighted(data)
    return clone(source).fit(rows.X, rows.y).rules_
