"""The candidate rules of a search, each with a bitset of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import Moments
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.engine.arrays import Bools, Floats, Ints, Words
from ruleprune.engine.bits import count_bits, unpack
from ruleprune.engine.matcher import Matcher
from ruleprune.pruning.search.floating import Model

MAX_CANDIDATES = 10_000

_COUNTS_AT_ONCE = 2**23
_NO_IDS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Pool:
    """Candidates in their set's order, the rows that each covers, and where the pinned stand."""

    rules: RuleSet
    data: Dataset
    bits: Words
    pinned: Ints

    @classmethod
    def of(
        cls,
        rules: RuleSet,
        data: Dataset,
        pinned_ids: Ints = _NO_IDS,
        refit: bool = True,
        most: int = MAX_CANDIDATES,
    ) -> Self:
        """Take the most promising rules, and of those that would act alike, the shortest."""
        is_kept = np.isin(rules.ids, pinned_ids) | packed(rules).is_linear
        rules = rules[promising(rules, data, most) | is_kept]
        bits, is_pinned = matcher_of(rules, data).bitsets(), np.isin(rules.ids, pinned_ids)
        kept = _distinct(rules, bits, refit) | is_pinned | packed(rules).is_linear
        return cls(rules[kept], data, bits[kept], np.flatnonzero(is_pinned[kept]))

    def fired(self, members: Ints) -> Bools:
        """Return, rows by members, which fire."""
        return unpack(self.bits[members], len(self.data)).T

    def deciding(self, members: Ints) -> Ints:
        """Return the place of the first member that fires on each row, or one past the last."""
        return first_firing(self.fired(members))

    def applied(self, model: Model) -> RuleSet:
        """Return a model as a rule set."""
        return model.applied(self.rules[model.members])

    def pinned_in_order(self) -> Ints:
        """Return the positions of the pinned rules, in the order in which they are asked."""
        order = packed(self.rules).order
        return order[np.isin(order, self.pinned)]

    def predict(self, rules: RuleSet, rows: Bools | slice = slice(None)) -> Ints:
        """Return the verdicts of a set of some candidates."""
        return packed(rules).evidence.predict(self._firing(rules)[rows])

    def sums(self, vote: RuleSet, rows: Bools) -> Floats:
        """Return the sums, rows by classes, of a vote of some candidates."""
        evidence = packed(vote).evidence
        return evidence.totals(self._firing(vote)[rows])[:, 1:] + evidence.intercept

    def _firing(self, rules: RuleSet) -> Bools:
        return self.fired(np.array([self._places[id] for id in rules.ids.tolist()], np.int64))

    @cached_property
    def _places(self) -> dict[int, int]:
        return {id: at for at, id in enumerate(self.rules.ids.tolist())}


def first_firing(fired: Bools) -> Ints:
    """Return each row's first column that is true, or one past the last."""
    return np.column_stack([fired, np.ones(len(fired), bool)]).argmax(axis=1)


def _distinct(rules: RuleSet, bits: Words, refit: bool) -> Bools:
    """Choose among rules with the same rows and conclusion, unless each one's own vote counts."""
    arrays, fires = packed(rules), count_bits(bits) > 0
    if arrays.policy.adds and not refit:
        return fires
    conclusions = arrays.conclusions.index
    if arrays.policy.ranked and not refit:
        conclusions = arrays.own_classes
    keys = pd.Index(
        list(map(bytes, np.column_stack([bits, conclusions.astype(np.uint64)]))), object
    )
    orders = [arrays.order[np.argsort(rules.lengths[arrays.order], kind="stable")]]
    if arrays.policy.ranked and not refit:  # A longer one may stand before a rule that overrules.
        orders.append(arrays.order)
    kept = np.zeros(len(rules), bool)
    for order in orders:
        kept[order[~keys[order].duplicated()]] = True
    return kept & fires


def promising(rules: RuleSet, data: Dataset, most: int) -> Bools:
    """Choose the rules that are some row's best, and then each class's best overall.

    The best overall are much alike; those that are best for some row keep the pool diverse.
    """
    if len(rules) <= most:
        return np.ones(len(rules), bool)
    # Plain counts are quick, and a sample's extra rows of rare classes do no harm here.
    matcher = matcher_of(rules, data.take(data.weights_or_ones > 0).with_weights(None))
    if rules.schema.is_regression:
        targets = data.targets[data.weights_or_ones > 0]
        moments = Moments.of(matcher, targets, targets.mean())
        label: Any = moments.sums > 0
        excess: Any = abs(moments.sums)
        size = moments.rows
    else:
        labels = data.labels[data.weights_or_ones > 0]
        label, p, n, prior = _strongest_classes(matcher, labels, len(rules.classes))
        excess, size = p - (p + n) * prior, p + n
    scores = [excess / np.sqrt(size + 1), excess / (size + 4), excess / (size + 32), excess]
    chosen = np.zeros(len(rules), bool)
    for score in scores:
        hits = matcher.first_hits(np.lexsort((rules.lengths, -score)))
        rows_won = np.bincount(hits[hits >= 0], minlength=len(rules))
        n_chosen = min(most // 8, np.count_nonzero(rows_won))
        chosen[np.argsort(-rows_won, kind="stable")[:n_chosen]] = True
    place = pd.Series(-scores[0]).groupby(label).rank(method="first").to_numpy()
    chosen[np.argsort(np.where(chosen, 0, place), kind="stable")[:most]] = True
    return chosen


def _strongest_classes(matcher: Matcher, labels: Ints, n_classes: int) -> tuple[Ints, ...]:
    """Return the class that each rule speaks for most, its p and n, and that class's prior."""
    priors = np.bincount(labels, minlength=n_classes) / len(labels)
    parts, at_once = [], max(_COUNTS_AT_ONCE // n_classes, 1)
    for begin in range(0, len(matcher.bodies), at_once):
        part = matcher.take(np.arange(begin, min(begin + at_once, len(matcher.bodies))))
        counts = part.class_counts(labels, n_classes)
        covered = counts.sum(axis=1)
        label = ((counts - covered[:, None] * priors) / np.sqrt(priors + 1e-12)).argmax(axis=1)
        p = counts[np.arange(len(counts)), label]
        parts.append((label, p, covered - p, priors[label]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
