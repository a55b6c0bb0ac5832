"""Holding a set that was read to what the caller asked for."""

from collections.abc import Hashable, Mapping
from typing import Any

from ruleprune.core.decision import as_points
from ruleprune.core.policies import Sum
from ruleprune.core.ruleset import RuleSet, packed, rule_set, with_positive
from ruleprune.errors import InputError


def of_task(rules: RuleSet, task: str | None) -> RuleSet:
    """Return the rules, unless the caller has named another task than theirs."""
    if task not in (None, rules.schema.task):
        raise InputError(
            f"holds rules for {rules.schema.task}, but the task is given as {task!r}. "
            "Leave out task= (--task), or give another file."
        )
    return rules


def with_decision(
    rules: RuleSet, positive: Hashable | None, cutoff: Any, tiers: Mapping[float, str] | None
) -> RuleSet:
    """Return rules that were read, with the caller's positive class, cut-off and tiers."""
    arrays = packed(rules)
    if tiers or (cutoff is not None and not rules.classes):
        return rule_set(as_points(arrays, cutoff, tiers, positive=positive))
    if positive is not None and (rules.classes or not isinstance(arrays.policy, Sum)):
        rules = with_positive(rules, positive)  # A sum may be a book that awaits its cut-off.
    return rules if cutoff is None else rules.with_cutoff(cutoff)
