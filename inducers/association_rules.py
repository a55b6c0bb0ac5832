"""Class association rules (Liu, Hsu and Ma 1998), mined level by level."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from inducers.items import Items, Nominal
from inducers.limits import check_limits, check_rule_count
from ruleprune import LimitError, RuleClassifier, RuleSet
from ruleprune.induction import Discretise, Ints, exact_share, least_rows, offsets_of, track

_COUNTS_A_BATCH = 2**20
_LEAST_CANDIDATE_LIMIT = 20_000_000
_CANDIDATES_A_RULE = 20
_REMEDY = "Raise min_support or min_confidence, lower max_length, use AssociationRules for baskets"


class _Found(NamedTuple):
    """Rules of one length; `bodies` is rules by items."""

    bodies: Ints
    classes: Ints
    covered: Ints
    support: Ints


def mine(
    items: Items, least_support: int, confidence: Fraction, max_length: int | None, max_rules: int
) -> RuleSet:
    """Return every rule that meets the thresholds, in the order of precedence of CBA."""
    batch_size = max(_COUNTS_A_BATCH // len(items.class_sizes), 1)
    sizes = np.bincount(items.codes.ravel(), minlength=len(items))[: len(items)]
    singles = np.flatnonzero(sizes >= least_support).astype(np.int32)[:, None]
    candidates: Iterable[Ints] = np.array_split(singles, len(singles) // batch_size + 1)
    found, n_rules = [], 0
    while True:
        frequent = []
        for bodies in candidates:
            kept, rules = _judge(items, bodies, least_support, confidence)
            frequent.append(kept)
            found.append(rules)
            n_rules += len(rules.classes)
            check_rule_count(n_rules, max_rules, _REMEDY)
        if not frequent or frequent[0].shape[1] == max_length:
            return _in_precedence(items, found)
        candidates = _longer(np.concatenate(frequent), items.places, batch_size, max_rules)


def _judge(
    items: Items, bodies: Ints, least_support: int, confidence: Fraction
) -> tuple[Ints, _Found]:
    """Return the bodies that are frequent in some class, and the rules that they give."""
    counts = items.data.class_counts(items.stacked([bodies]))
    covered, is_frequent = counts.sum(axis=1), counts >= least_support
    is_confident = counts * confidence.denominator >= covered[:, None] * confidence.numerator
    body, classes = np.nonzero(is_frequent & is_confident)
    rules = _Found(bodies[body], classes, covered[body], counts[body, classes])
    return bodies[is_frequent.any(axis=1)], rules


def _longer(bodies: Ints, places: Ints, batch_size: int, max_rules: int) -> Iterator[Ints]:
    """Join each two sorted bodies that differ only in a last item, on different attributes."""
    family = np.cumsum((bodies[:, :-1] != np.roll(bodies[:, :-1], 1, axis=0)).any(axis=1))
    by_attribute = family * len(places) + places[bodies[:, -1]]
    first_partner = np.searchsorted(by_attribute, by_attribute, "right")
    offsets = offsets_of(np.searchsorted(family, family, "right") - first_partner)
    total, length = int(offsets[-1]), bodies.shape[1] + 1
    if total > (most := max(_LEAST_CANDIDATE_LIMIT, _CANDIDATES_A_RULE * max_rules)):
        raise LimitError(
            f"there are {total:,} candidate bodies of length {length}, and the limit is {most:,}. "
            f"Raise min_support, set max_length={length - 1}, or raise max_rules."
        )
    begins = range(0, total, batch_size)
    for begin in track(begins, f"Rules of length {length}", len(begins)):
        joins = np.arange(begin, min(begin + batch_size, total))
        left = np.searchsorted(offsets, joins, "right") - 1
        right = first_partner[left] + joins - offsets[left]
        yield np.column_stack([bodies[left], bodies[right, -1]])


def _in_precedence(items: Items, found: list[_Found]) -> RuleSet:
    """Order by confidence, then by support; the rules were found shortest first."""
    levels, *columns = zip(*found, strict=True)
    classes, covered, support = map(np.concatenate, columns)
    order = np.lexsort((-support, -support / covered))
    bodies = items.stacked(levels).take(order)
    return items.rule_list(bodies, classes[order], counts=(covered[order], support[order]))


class ClassAssociationRules(RuleClassifier):
    """Mine every rule "these attribute-value pairs, so this class" that is frequent and confident.

    The rules are ordered by confidence, then by support, then shortest first. The first that
    fires decides, and the fallback is the majority class.

    Parameters
    ----------
    min_support : float or int
        The rows that must meet both the conditions and the conclusion: a share of all training
        rows, or a count. It is never less than one row.
    min_confidence : float
        The least share of the covered rows that must meet the conclusion.
    max_length : int or None
        The most conditions in a rule; a rule has at least one.
    max_rules : int
        The number of rules past which the search raises `LimitError`.
    nominal, discretise, bins
        How numeric columns are read, as in `Prism`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"], "wind": [0, 0, 1, 0, 1]})
    >>> y = ["out", "out", "home", "home", "home"]
    >>> for rule in ClassAssociationRules(2, 0.9, nominal=["wind"]).fit(X, y).rules_:
    ...     print(rule)
    IF sky = rain THEN class = home
    IF wind = 1 THEN class = home
    IF sky = sun AND wind = 0 THEN class = out
    """

    def __init__(
        self,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
        max_length: int | None = 3,
        *,
        max_rules: int = 1_000_000,
        nominal: Nominal = (),
        discretise: Discretise = "mdl",
        bins: int = 5,
    ) -> None:
        self.min_support, self.min_confidence = min_support, min_confidence
        self.max_length, self.max_rules = max_length, max_rules
        self.nominal, self.discretise, self.bins = nominal, discretise, bins

    def induce(self, X: pd.DataFrame, y: pd.Series) -> RuleSet:
        """Return all the rules that meet the thresholds."""
        check_limits(self.max_length, self.max_rules)
        least_support = max(least_rows("min_support", self.min_support, len(X)), 1)
        confidence = exact_share("min_confidence", self.min_confidence)
        items = Items.of_rows(X, y, self.nominal, self.discretise, self.bins)
        return mine(items, least_support, confidence, self.max_length, self.max_rules)
