"""From scores to a decision: the positive class and the cut-off.

Scores say how likely each class is, and nothing here changes them. Costs, a recall or a budget of
alerts move only the cut-off.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.actions import with_shadow, without_shadow
from ruleprune.core.conclusions import Conclusions
from ruleprune.core.counts import UNKNOWN, Counts
from ruleprune.core.packed import PackedRules, under_policy
from ruleprune.core.policies import Points, Policy, Sum, linked
from ruleprune.core.schema import Attribute, usual_positive
from ruleprune.core.task import CLASSIFICATION, REGRESSION
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError, listing

Cutoff = float | Mapping[Hashable, float] | None
Tiers = Mapping[float, str] | Iterable[tuple[float, str]]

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
    if isinstance(rules.policy, Points):
        raise RulePruneError(
            f"these points flag {rules.positive!r}, so {label!r} cannot be the positive class."
        )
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
    if isinstance(rules.policy, Points | Sum):
        return _as_sum(rules) if cutoff is None else as_points(rules, cutoff)
    n_classes = len(rules.schema.classes)
    moved = _with_setting(rules, cutoff)
    shares = rules.policy.shares_of_fallback(n_classes)
    moved = _decided(moved, shares)
    if not np.array_equal(moved.policy.shares_of_fallback(n_classes), shares):
        return replace(moved, policy=replace(moved.policy, prior=shares[0]))
    return moved


def given_decision(
    rules: PackedRules, positive: Hashable | None, cutoff: Cutoff, tiers: Tiers | None = None
) -> PackedRules:
    """Return rules that were just made or read, with the settings that came with them."""
    is_sum = isinstance(rules.policy, Sum)
    if tiers or isinstance(rules.policy, Points) or (is_sum and cutoff is not None):
        return as_points(rules, cutoff, tiers, positive=positive)
    if positive is not None:
        rules = with_positive(rules, positive)
    if cutoff is None:
        return rules
    rules = _with_setting(rules, cutoff)
    return _decided(rules, rules.policy.shares_of_fallback(len(rules.schema.classes)))


def with_policy(rules: PackedRules, kind: type[Policy], weights: Any, default: Any) -> PackedRules:
    """Do the work of `RuleSet.with_policy`, and keep the cut-off."""
    if kind is Points:
        if not isinstance(rules.policy, Points) or default not in (..., rules.default):
            raise RulePruneError(
                "a book of points is a sum with a cut-off, and its fallback follows from that. "
                "Call with_cutoff on a sum."
            )
        return replace(rules, weights=under_policy(rules, kind, weights, ...).weights)
    if isinstance(rules.policy, Points):  # A cut-off in points means nothing to another policy.
        return under_policy(rules.for_deciding, kind, weights, default)
    changed = under_policy(with_cutoff(rules, None), kind, weights, default)
    return with_cutoff(changed, cutoff_of(rules))


def _with_setting(rules: PackedRules, cutoff: Cutoff) -> PackedRules:
    if cutoff is None:
        return replace(rules, policy=replace(rules.policy, cutoff=None, class_weights=None))
    if not rules.schema.classes:
        raise RulePruneError("a cut-off is for classes or a sum of points. Leave it out.")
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
        if default != policy.default:
            rules = replace(rules, policy=replace(policy, default=default, default_action=None))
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
    return replace(
        rules,
        conclusions=conclusions,
        counts=replace(counts, support=support),
        actions=None if rules.actions is None else np.where(is_same, rules.actions, np.array(None)),
    )


def as_points(
    rules: PackedRules,
    cutoff: Any = None,
    tiers: Tiers | None = None,
    classes: Sequence[Hashable] | None = None,
    positive: Hashable | None = None,
) -> PackedRules:
    """Return a sum, or a book of points, as a book that flags at a total of `cutoff` or more.

    `tiers` give each action its least total. Without a cut-off, the lowest tier above the start
    flags; without tiers, the book's own follow the cut-off. The two `classes` of a sum are 0 and 1
    unless they are given, and of those the `positive` is the usual one, else the last.
    """
    if not isinstance(rules.policy, Points):
        rules = _flagging(rules, classes, positive)
    flagged, policy = _flagged_by_points(rules, positive), rules.policy
    start, listed = policy.start(len(rules.schema.classes))[flagged], _checked_tiers(tiers or ())
    if cutoff is None:
        cutoff = next((least for least, _ in listed if least > start), policy.cutoff)
    if not (is_number(cutoff) and math.isfinite(cutoff)):
        raise RulePruneError(f"a book of points needs a number as its cut-off, not {cutoff!r}.")
    if tiers is None:
        listed = _moved_tiers(policy, float(cutoff))
    ties = np.argsort(np.arange(len(rules.schema.classes)) != flagged, kind="stable")
    default = int(ties[0] if start >= cutoff else ties[1])
    policy = replace(
        policy,
        default=default,
        default_action=policy.default_action if policy.default in (None, default) else None,
        tie_order=ties,
        cutoff=float(cutoff),
        tiers=listed,
    )
    schema = replace(rules.schema, positive=rules.schema.classes[flagged])
    return replace(rules, schema=schema, policy=policy)


def _flagged_by_points(rules: PackedRules, positive: Hashable | None) -> int:
    positive = rules.schema.positive if positive is None else positive
    concluded = np.flatnonzero(rules.conclusions.sets[rules.conclusions.index].any(axis=0))
    is_told = positive is None and len(concluded)
    flagged = int(concluded[0]) if is_told else positive_position(rules, positive) or 0
    if len(rules.schema.classes) < 2 or (concluded != flagged).any() or rules.scores is not None:
        raise RulePruneError(
            "in a book of points, every rule concludes the positive class, its weight is its "
            "points, and the default is the other class. Correct that, or give a sum a cut-off."
        )
    return flagged


def _checked_tiers(tiers: Tiers) -> tuple[tuple[float, str], ...]:
    pairs = list(tiers.items() if isinstance(tiers, Mapping) else tiers)
    are_sound = all(
        isinstance(pair, tuple | list) and len(pair) == 2 and is_number(pair[0]) for pair in pairs
    )
    if not are_sound or len({least for least, _ in pairs if math.isfinite(least)}) < len(pairs):
        raise RulePruneError(
            f"tiers give each action its own least total, as {{30: 'review', 60: 'block'}} does, "
            f"and {tiers!r} does not."
        )
    return tuple(sorted((float(least), str(action)) for least, action in pairs))


def _moved_tiers(policy: Policy, cutoff: float) -> tuple[tuple[float, str], ...]:
    """Let the tiers that flagged begin at the new cut-off, and those that did not end there."""
    old = policy.cutoff
    if old is None or old not in dict(policy.tiers):
        return policy.tiers
    passing = [tier for tier in policy.tiers if tier[0] < min(old, cutoff)]
    first = [action for least, action in policy.tiers if old <= least <= max(old, cutoff)][-1]
    higher = [tier for tier in policy.tiers if tier[0] > max(old, cutoff)]
    return (*passing, (cutoff, first), *higher)


def _flagging(
    rules: PackedRules, classes: Sequence[Hashable] | None, positive: Hashable | None
) -> PackedRules:
    """Turn a sum into rules for the positive class, whose weights are its values."""
    if (
        not isinstance(rules.policy, Sum)
        or rules.policy.link != "identity"
        or rules.is_linear.any()
    ):
        raise RulePruneError(
            "a cut-off in points, or tiers, need a plain sum: one without a link or linear terms."
        )
    classes = (0, 1) if classes is None else tuple(classes)
    if len(classes) != 2:
        raise RulePruneError(f"points part two classes, and these are {listing(classes)}.")
    if positive is None:
        positive = usual_positive(classes)
    schema = replace(
        rules.schema,
        classes=classes,
        task=CLASSIFICATION,
        positive=classes[1] if positive is None else positive,
    )
    flagged, start = classes.index(schema.positive), np.zeros(2)
    start[flagged] = rules.policy.start(1)[0]
    rules, is_shadow = with_shadow(rules)
    counts = rules.counts
    book = replace(
        rules,
        schema=schema,
        conclusions=Conclusions.of_classes(np.full(len(rules), flagged), 2),
        policy=Points(intercept=start, default_action=rules.policy.default_action),
        weights=rules.values,
        values=None,
        linear=None,
        counts=Counts(counts.covered, np.full(len(rules), UNKNOWN), None, counts.n_rows),
    )
    return without_shadow(book, is_shadow)


def _as_sum(rules: PackedRules) -> PackedRules:
    """Undo `as_points`."""
    assert isinstance(rules.policy, Points)
    start = np.array([rules.policy.start_points])
    rules, is_shadow = with_shadow(rules)
    total = replace(
        rules,
        schema=replace(rules.schema, classes=(), ordered=False, task=REGRESSION, positive=None),
        conclusions=Conclusions.of_numbers(len(rules)),
        policy=Sum(intercept=start),
        weights=None,
        values=rules.weights_or_ones,
        counts=Counts(rules.counts.covered, rules.counts.covered, None, rules.counts.n_rows),
    )
    return without_shadow(total, is_shadow)


def with_default_action(rules: PackedRules, action: str | None) -> PackedRules:
    """Return the rules with a word for what is done where none decides."""
    if action is None:
        return rules
    return replace(rules, policy=replace(rules.policy, default_action=str(action)))
