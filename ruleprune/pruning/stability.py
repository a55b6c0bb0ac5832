"""How much a fitted rule set owes to the rows that happened to be drawn."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import RegressorMixin

from ruleprune.core.frames import Labels, Table, labelled_rows
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.core.task import find_task
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Bools, Floats, Ints, groups
from ruleprune.engine.bits import count_bits
from ruleprune.engine.kernels import shared_rows
from ruleprune.errors import LimitError, RulePruneError, check_count
from ruleprune.io.jsondata import as_json
from ruleprune.progress import track
from ruleprune.pruning.prune import random_stream
from ruleprune.sources.inducing import induce_rules
from ruleprune.text.display import RULES_SHOWN, counted

MAX_PAIRS = 100_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    rules : RuleSet
        The fit on all rows.
    table : DataFrame
        For each of those rules: the share of the refits that have the ``same`` rule, the share
        that have a ``similar`` one, and the mean ``jaccard`` similarity of the nearest. The same
        rule has the same conditions and class, whatever its weight.
    agreement : float
        The share of rows on which two refits predict alike, over the rows that both left out. For
        a numeric target, it is the concordance of their numbers there: 1 if they are equal, and 0
        if they are unrelated.
    refits : tuple of RuleSet

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = [[x % 10] for x in range(200)], [x % 10 > 3 for x in range(200)]
    >>> stability(DecisionTreeClassifier(), X, y, repeats=3).agreement
    1.0
    """

    rules: RuleSet
    table: pd.DataFrame
    agreement: float
    refits: tuple[RuleSet, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the agreement, the table and each refit's number of rules as JSON data."""
        sizes = list(map(len, self.refits))
        return as_json({"agreement": self.agreement, "table": self.table, "refit_sizes": sizes})

    def __repr__(self) -> str:
        sizes = sorted(map(len, self.refits))
        span = f"{sizes[0]:,} to " * (sizes[0] < sizes[-1]) + counted(sizes[-1], "rule")
        agreement = (
            f"have a concordance of {self.agreement:.2f} on"
            if self.rules.schema.is_regression
            else f"agree on {self.agreement:.1%} of"
        )
        lines = [
            f"{len(sizes)} refits, of {span}, {agreement} the rows that they left out",
            "same  similar  rule",
            *(
                f"{row.same:>4.0%}  {row.similar:>7.0%}  {row.rule}"
                for row in self.table[:RULES_SHOWN].itertuples()
            ),
        ]
        more = len(self.table) - RULES_SHOWN
        return "\n".join(lines + [f"... and {more:,} more"] * (more > 0))


def stability(
    estimator: Any,
    X: Table,
    y: Labels,
    repeats: int = 20,
    *,
    subsample: float | None = None,
    similarity: float = 0.8,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Stability:
    """Refit on resamples, and tell how often each rule comes back and how well predictions agree.

    A rule is similar to another if it speaks for the same class, and the rows of `X` that they
    cover have a Jaccard similarity of at least `similarity`. For a numeric target, it must move
    the prediction the same way.

    Parameters
    ----------
    estimator : PrunedClassifier, PrunedRegressor, or any inducer
        It is copied, and each copy has a seed of its own.
    X, y : table and classes
    repeats : int
    subsample : float, optional
        Draw this share of the rows without replacement. By default, a bootstrap sample. Either
        way, the classes keep their shares.
    similarity : float
    random_state : int
    n_jobs : int, optional
        Processes, as in scikit-learn.

    Examples
    --------
    >>> from inducers import Prism
    >>> X, y = [["sun"], ["rain"]] * 20, ["out", "in"] * 20
    >>> stability(Prism(), X, y, repeats=5).table["same"].tolist()
    [1.0, 1.0]
    """
    check_count("repeats", repeats, least=2)
    if not (is_number(similarity) and 0 < similarity <= 1):
        raise RulePruneError(f"similarity must be above 0 and at most 1, not {similarity!r}.")
    if subsample is not None and not (is_number(subsample) and 0 < subsample < 1):
        raise RulePruneError(f"subsample must lie between 0 and 1, not {subsample!r}.")
    if n_jobs == 0:
        raise RulePruneError("n_jobs must be a number of processes, or -1 for all cores, not 0.")
    usual = "regression" if isinstance(estimator, RegressorMixin) else "classification"
    task = find_task(getattr(estimator, "_task", usual))
    (X, y), rng = labelled_rows(X, task.target(y)), random_stream(random_state)
    fit = partial(induce_rules, task=task)
    rules = fit(estimator, X, y, int(rng.integers(2**31)))
    strata = (
        [np.arange(len(y))] if rules.schema.is_regression else groups(y.factorize()[0]).values()
    )
    samples = [
        np.concatenate([_drawn(rows, subsample, rng) for rows in strata]) for _ in range(repeats)
    ]
    jobs = (
        delayed(fit)(_reseeded(estimator, seed), X.iloc[rows], y.iloc[rows], seed)
        for rows, seed in zip(samples, rng.integers(2**31, size=repeats).tolist(), strict=True)
    )
    refits = tuple(track(Parallel(n_jobs, return_as="generator")(jobs), "Refitting", repeats))
    nearest, wanted = np.array([_nearest(rules, refit, X) for refit in refits]), _identities(rules)
    held = [set(_identities(refit)) for refit in refits]
    table = rules.to_frame()[["id", "rule"]].assign(
        same=np.mean([[rule in own for rule in wanted] for own in held], axis=0),
        similar=(nearest >= similarity).mean(axis=0),
        jaccard=nearest.mean(axis=0),
    )
    left_out = np.array([np.bincount(rows, minlength=len(X)) == 0 for rows in samples])
    return Stability(
        rules=rules, table=table, agreement=_agreement(refits, X, left_out), refits=refits
    )


def _drawn(rows: Ints, share: float | None, rng: np.random.Generator) -> Ints:
    size = max(round((share or 1) * len(rows)), 1)
    return rng.choice(rows, size, replace=share is None)


def _reseeded(estimator: Any, seed: int) -> Any:
    from sklearn.base import clone

    has_seed = "random_state" in getattr(estimator, "get_params", dict)()
    return clone(estimator).set_params(random_state=seed) if has_seed else estimator


def _nearest(rules: RuleSet, others: RuleSet, X: pd.DataFrame) -> Floats:
    """Return each rule's greatest Jaccard similarity with another that speaks for the same."""
    if len(rules) * len(others) > MAX_PAIRS:
        raise LimitError(f"stability compares at most {MAX_PAIRS:,} pairs of rules. Prune them.")
    own, theirs = (matcher_of(each, X).bitsets() for each in (rules, others))
    sides = pd.Series([*_sides(rules), *_sides(others)], dtype=object).factorize()[0]
    both = shared_rows(own, theirs, sides[: len(rules), None] == sides[len(rules) :])
    either = count_bits(own)[:, None] + count_bits(theirs) - both
    return (both / either.clip(1)).max(axis=1, initial=0)


def _sides(rules: RuleSet) -> list[Hashable]:
    """Return what each rule speaks for: its class, or the way in which it moves a number."""
    if (values := rules.values) is None:
        return [rules.classes[at] for at in packed(rules).own_classes]
    level: Any = rules.default if rules.intercept is None else None
    # Linear terms cover the same rows, whichever attribute they are of.
    terms = [rule.linear and rule.conditions[0].attribute for rule in rules]
    return list(zip((values > (level or 0)).tolist(), terms, strict=True))


def _identities(rules: RuleSet) -> list[Hashable]:
    bodies = (frozenset(map(frozenset, rule.alternatives)) for rule in rules)
    return list(zip(bodies, _sides(rules), strict=True))


def _agreement(refits: tuple[RuleSet, ...], X: pd.DataFrame, left_out: Bools) -> float:
    """Compare each pair of refits on the rows that neither saw; NaN if there are none."""
    is_numeric, predictions = refits[0].schema.is_regression, [each.predict(X) for each in refits]
    joined = np.concatenate(predictions)
    by_refit = (joined if is_numeric else pd.factorize(joined)[0]).reshape(left_out.shape)
    left_out = left_out & ~np.isnan(by_refit)
    difference, n_pairs = 0.0, 0
    for at in range(len(refits)):
        gaps = (by_refit[at] - by_refit[:at])[left_out[at] & left_out[:at]]
        difference += gaps @ gaps if is_numeric else np.count_nonzero(gaps)
        n_pairs += len(gaps)
    if not n_pairs:
        return np.nan
    # Two unrelated numbers differ by twice their variance, in the mean square.
    scale = 2 * by_refit[left_out].var() if is_numeric and difference else 1
    return float(1 - difference / n_pairs / scale)
