"""What a rule book does beyond flagging: the words of its actions, and its shadow rules."""

from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.builder import pack_rules, unpack_rules
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Points
from ruleprune.engine.arrays import Bools, Floats
from ruleprune.engine.evidence import NO_RULE
from ruleprune.engine.matcher import Matcher


def total_points(rules: PackedRules, matcher: Matcher) -> Floats:
    """Return each row's total under the policy ``points``."""
    assert isinstance(rules.policy, Points)
    return matcher.row_sums(rules.weights_or_ones[:, None])[1] + rules.policy.start_points


def row_actions(rules: PackedRules, matcher: Matcher) -> Any:
    """Return the array of `RuleSet.actions`."""
    policy, decisions = rules.policy, rules.decide(matcher)
    actions = rules.schema.task.decode(rules.schema.classes, decisions.final).astype(object)
    if policy.default_action is not None:
        by_default = decisions.by_rules == NO_RULE
        if isinstance(policy, Points):
            by_default = decisions.final == policy.default
        actions[by_default] = policy.default_action
    if policy.tiers:
        totals = total_points(rules, matcher)
        for least, action in policy.tiers:
            actions[totals >= least] = action
        return actions
    if rules.actions is None:
        return actions

    has_action = np.append(rules.actions.astype(bool), False)  # The last is for "no rule", -1.
    if (deciding := decisions.deciding) is None:
        # Where rules act together, the first that fires for the predicted class speaks for all.
        deciding = np.full(matcher.n_rows, -1)
        for label in range(len(rules.schema.classes)):
            rows = decisions.by_rules == label
            speakers = np.flatnonzero(has_action[:-1] & rules.conclusions.include(label))
            first = matcher.take(speakers).first_hits(np.arange(len(speakers)))
            deciding[rows] = np.append(speakers, -1)[first[rows]]
    rows = has_action[deciding]
    actions[rows] = rules.actions[deciding[rows]]
    return actions


def without_shadow(rules: PackedRules, is_shadow: Any) -> PackedRules:
    """Move the marked rules out of the arrays, so that nothing can let them decide."""
    is_shadow = np.asarray(is_shadow, bool)
    if not is_shadow.any():
        return rules
    listed = unpack_rules(rules.take(np.flatnonzero(is_shadow)))
    shadow = tuple(replace(rule, shadow=True)._in_schema(rules.schema) for rule in listed)
    return replace(rules.take(np.flatnonzero(~is_shadow)), shadow=rules.shadow + shadow)


def with_shadow(rules: PackedRules) -> tuple[PackedRules, Bools]:
    """Undo `without_shadow`, for writing. The shadow rules come last."""
    is_shadow = np.arange(len(rules) + len(rules.shadow)) >= len(rules)
    if not rules.shadow:
        return rules, is_shadow
    joined = pack_rules([*unpack_rules(rules), *rules.shadow], rules.schema, rules.policy, False)
    counts, blank = rules.counts, np.full(len(rules.shadow), np.nan)
    figures = {name: np.append(row, blank) for name, row in rules.printed.figures.items()}
    return replace(
        joined,
        counts=replace(joined.counts, class_sizes=counts.class_sizes, n_rows=counts.n_rows),
        printed=replace(rules.printed, figures=figures),
        presumed=rules.presumed,
    ), is_shadow
