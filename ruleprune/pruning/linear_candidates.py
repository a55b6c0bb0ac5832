"""Putting linear terms beside the rules that a regressor chooses from."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Mean, Sum
from ruleprune.core.ruleset import RuleSet, packed, replaced, rule_set
from ruleprune.engine.bodies import Bodies, ConditionTable
from ruleprune.pruning.search.numeric.terms import linear_terms
from ruleprune.pruning.search.refinement.scope import with_every_column


def as_sum(rules: RuleSet, data: Dataset) -> tuple[RuleSet, bool]:
    """Return the rules as a sum, and whether that predicts the same, as for a forest."""
    arrays = packed(rules)
    if isinstance(arrays.policy, Sum):
        return rules, True
    weights = arrays.weights_or_ones if isinstance(arrays.policy, Mean) else np.ones(len(rules))
    added = replaced(rules, values=weights, weights=None, policy=Sum())
    totals = added.predict(data)
    added = replaced(added, values=np.asarray(arrays.values) * weights / (totals.mean() or 1))
    return added, bool(np.allclose(added.predict(data), rules.predict(data)))


def with_linear_candidates(rules: RuleSet, data: Dataset, forbidden: Collection[str]) -> RuleSet:
    """Return a sum with a term that adds nothing yet for each numeric column that has none."""
    rules = with_every_column(rules, data)
    taken = rules[packed(rules).is_linear].attributes
    barred = {*forbidden, *taken, *set(rules.schema.names).difference(data.names)}
    terms = linear_terms(data.under(rules.schema), barred, int(rules.ids.max(initial=-1)) + 1)
    if not terms:
        return rules
    return rule_set(_joined(packed(rules), packed(RuleSet(terms, rules.schema, "sum"))))


def _joined(rules: PackedRules, terms: PackedRules) -> PackedRules:
    """Append in columns, as a forest has too many rules to make an object of each."""

    def extended(name: str, filler: Any) -> Any:
        own = getattr(rules, name)
        return None if own is None else np.concatenate([own, np.broadcast_to(filler, len(terms))])

    linear = np.full((len(rules), 3), np.nan) if rules.linear is None else rules.linear
    return replace(
        rules,
        bodies=_joined_bodies(rules.bodies, terms.bodies),
        conclusions=Conclusions.of_numbers(len(rules) + len(terms)),
        ids=extended("ids", terms.ids),
        origins=extended("origins", terms.ids),
        values=extended("values", 0.0),
        weights=extended("weights", 1.0),
        names=extended("names", None),
        meta=extended("meta", {}),
        linear=np.vstack([linear, np.asarray(terms.linear)]),
        counts=terms.counts.unknown(len(rules) + len(terms)),
        printed=replace(rules.printed, figures={}),
    )


def _joined_bodies(first: Bodies, second: Bodies) -> Bodies:
    def offsets(before: Any, after: Any) -> Any:
        return np.append(before.offsets, before.offsets[-1] + after.offsets[1:])

    columns = {
        name: np.concatenate([getattr(first.table, name), getattr(second.table, name)])
        for name in ("attribute", "missing", "ends", "is_open")
    }
    table = ConditionTable(offsets=offsets(first.table, second.table), **columns)
    members = np.append(first.members, second.members + len(first.table))
    ors = None if first.ors is None else np.pad(first.ors, (0, len(second.members)))
    return Bodies.of(offsets(first, second), members, table, ors)
