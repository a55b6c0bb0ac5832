"""From scores to a decision: the positive class and the cut-off.

Scores say how likely each class is, and nothing here changes them. Costs, a recall or a budget of
alerts move only the cut-off.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.packed import UNKNOWN, PackedRules
from ruleprune.core.policies import linked
from ruleprune.core.schema import Attribute
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError, listing

Cutoff = float | Mapping[Hashable, float] | None

# A probability that equals the cut-off is flagged, in whatever order its scores were added.
_ROUNDING = 1e-12


def positive_position(
    rules: PackedRules, positive: Hashable | None = None, classes: Sequence[Hashable] | None = None
) -> int | None:
    """Return the position of `positive` or else of the rules' own, refusing an unknown label.

    `classes` are a table's, which begin with those of the rules and may go on.
    """
    classes = rules.schema.classes if classes is None else classes
    if positive is None:
        positive = rules.with_classes(classes).positive
    elif not classes:
        raise RulePruneError("these rules have no classes, so none is positive. Leave that out.")
    if positive is None:
        return None
    return Attribute(rules.schema.target, "nominal", classes).position(positive)


def with_positive(rules: PackedRules, label: Hashable | None) -> PackedRules:
    """Return the rules with a positive class; None fixes their own. No decision changes."""
    position = positive_position(rules, label)
    if position is None:
        return rules
    label, cutoff = rules.schema.classes[position], rules.policy.cutoff
    named = replace(rules, schema=replace(rules.schema, positive=label))
    if cutoff is None or label == rules.positive:
        return named
    return with_cutoff(named, round(1 - cutoff, 15))


def cutoff_of(rules: PackedRules) -> Cutoff:
    """Return the cut-off that was set, as `with_cutoff` takes it."""
    policy = rules.policy
    if policy.cutoff is not None or policy.class_weights is None:
        return policy.cutoff
    return dict(zip(rules.schema.classes, policy.class_weights.tolist(), strict=True))


def with_cutoff(rules: PackedRules, cutoff: Cutoff) -> PackedRules:
    """Return the rules with a new cut-off, and the same probabilities."""
    if cutoff is None and cutoff_of(rules) is None:
        return rules
    n_classes = len(rules.schema.classes)
    moved = _with_setting(rules, cutoff)
    shares = rules.policy.shares_of_fallback(n_classes)
    moved = _decided(moved, shares)
    if not np.array_equal(moved.policy.shares_of_fallback(n_classes), shares):
        return replace(moved, policy=replace(moved.policy, prior=shares[0]))
    return moved


def given_cutoff(rules: PackedRules, cutoff: Cutoff) -> PackedRules:
    """Return rules that were made or read with a cut-off, which their fallback may follow."""
    if cutoff is None:
        return rules
    rules = _with_setting(rules, cutoff)
    return _decided(rules, rules.policy.shares_of_fallback(len(rules.schema.classes)))


def _with_setting(rules: PackedRules, cutoff: Cutoff) -> PackedRules:
    if cutoff is None:
        return replace(rules, policy=replace(rules.policy, cutoff=None, class_weights=None))
    if not rules.schema.classes:
        raise RulePruneError("these rules have no classes for a cut-off to choose between.")
    if isinstance(cutoff, Mapping):
        policy = replace(rules.policy, cutoff=None, class_weights=_class_weights(rules, cutoff))
        return replace(rules, policy=policy)
    if not (is_number(cutoff) and 0 < cutoff < 1):
        raise RulePruneError(
            f"the cut-off must be a probability above 0 and below 1, not {cutoff!r}."
        )
    if len(rules.schema.classes) != 2:
        raise RulePruneError(
            f"one cut-off parts two classes, and these rules have {listing(rules.schema.classes)}. "
            "Give a mapping with a weight for each class."
        )
    rules = with_positive(rules, None)
    # p >= c is the same as (1 - c) * p >= c * (1 - p).
    weights = np.full(2, cutoff * (1 - _ROUNDING))
    weights[positive_position(rules)] = 1 - weights[0]
    return replace(rules, policy=replace(rules.policy, cutoff=float(cutoff), class_weights=weights))


def _class_weights(rules: PackedRules, given: Mapping[Hashable, Any]) -> Floats:
    weights = np.ones(len(rules.schema.classes))
    for label, weight in given.items():
        if not (is_number(weight) and 0 < weight < np.inf):
            raise RulePruneError(f"the weight of {label!r} must be above 0, not {weight!r}.")
        weights[rules.schema.outcome.position(label)] = weight
    return weights


def _decided(rules: PackedRules, fallback_shares: Floats) -> PackedRules:
    """Let the fallback, and each rule of a scored list, conclude what the cut-off says."""
    policy = rules.policy
    if policy.default is not None:
        default = int(policy.likeliest(fallback_shares)[0])
        rules = replace(rules, policy=replace(policy, default=default))
    if not policy.ranked or rules.scores is None:
        return rules
    return _concluding(rules, policy.likeliest(linked(rules.scores, policy.link)))


def _concluding(rules: PackedRules, classes: Ints) -> PackedRules:
    counts, n_classes = rules.counts, len(rules.schema.classes)
    before = rules.conclusions.sets[rules.conclusions.index]
    conclusions = Conclusions.of_classes(classes, n_classes)
    is_same = (before == conclusions.sets[classes]).all(axis=1)
    # Of two classes, the rows that were wrong are now right.
    is_known = (counts.covered != UNKNOWN) & (counts.support != UNKNOWN) & (before.sum(axis=1) == 1)
    others = np.where(is_known & (n_classes == 2), counts.covered - counts.support, UNKNOWN)
    support = np.where(is_same, counts.support, others)
    return replace(rules, conclusions=conclusions, counts=replace(counts, support=support))
