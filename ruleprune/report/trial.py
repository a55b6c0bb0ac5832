"""What the page needs to explain a policy, and to predict as `RuleSet.predict` does."""

from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core import policies
from ruleprune.core.packed import PackedRules
from ruleprune.core.ruleset import RuleSet, packed, positive_position
from ruleprune.errors import listing
from ruleprune.metrics.scoring import has_probabilities
from ruleprune.text.display import counted, scale_of

MOST_TRIED = 20_000

# The policies that ``predict.js`` repeats. A subclass may decide in any way, so it is not one.
KINDS = {
    policies.First: "first",
    policies.Best: "best",
    policies.Vote: "vote",
    policies.Points: "points",
    policies.Unanimous: "unanimous",
    policies.Dominance: "dominance",
    policies.Sum: "sum",
    policies.Mean: "mean",
    policies.HazardRatios: "sum",
    policies.MeanHazard: "mean",
    policies.FirstValue: "first",
}


def policy_facts(rules: RuleSet) -> dict[str, Any]:
    """Return what the page says of how the rules decide."""
    arrays = packed(rules)
    policy = arrays.policy
    return {
        "kind": KINDS.get(type(policy)),
        "scale": scale_of(arrays),
        "description": policy.description,
        "is_scored": arrays.is_scored,
        "has_weights": arrays.weights is not None,
        "has_start": policy.start(len(rules.classes)).any(),
        "has_cutoff": policy.class_weights is not None,
        "has_linear": arrays.is_linear.any(),
        "link": policy.link,
        "of_hazards": policy.baseline is not None,
        "abstains": arrays.default is None,
        "ties": listing([rules.classes[at] for at in policy.ties(len(rules.classes))]),
    }


def obstacle(rules: RuleSet) -> str:
    """Say why no row can be tried on a set; nothing if one can."""
    if type(packed(rules).policy) not in KINDS:
        return f"the policy {rules.policy!r} is not built in, so this page cannot run it"
    if derived := [name for name in rules.attributes if rules.schema[name].expression]:
        return f"this page cannot run the SQL that computes {listing(derived)}"
    if len(rules) > MOST_TRIED:
        return f"that is offered for sets of up to {counted(MOST_TRIED, 'rule')}"
    return ""


def form_model(rules: RuleSet) -> dict[str, Any]:
    """Return the `policy_model` with the exact conditions; the listing has the rules' members."""
    table, schema = packed(rules).bodies.table, rules.schema
    used = [schema.position(name) for name in rules.attributes]
    return policy_model(rules) | {
        "attributes": [
            {
                "name": each.name,
                "dtype": each.dtype,
                "values": None if each.kind == "numeric" else list(map(str, each.values)),
            }
            for each in map(schema.__getitem__, rules.attributes)
        ],
        "exposure": rules.exposure and rules.attributes.index(rules.exposure),
        "attribute": np.searchsorted(used, table.attribute).tolist(),
        "missing": table.missing.tolist(),
        "offsets": table.offsets.tolist(),
        "ends": _exact(table.ends),
        "open": table.is_open.tolist(),
    }


def policy_model(rules: RuleSet) -> dict[str, Any]:
    """Return, as JSON data, how the rules that fire settle a row."""
    arrays = packed(rules)
    return {
        "kind": KINDS[type(arrays.policy)],
        "target": rules.schema.target,
        "scale": scale_of(arrays),
        "link": rules.link,
        "weights": arrays.weights_or_ones.clip(-1e300, 1e300).tolist(),
        **(_of_classes(rules) if rules.classes else _of_numbers(arrays)),
    }


def _of_classes(rules: RuleSet) -> dict[str, Any]:
    arrays, n_classes = packed(rules), len(rules.classes)
    policy = plain = arrays.policy
    if policy.class_weights is not None:  # The page applies the cut-off itself.
        plain = replace(policy, cutoff=None, class_weights=None)
    evidence, has_shares = plain.evidence(arrays), has_probabilities(rules)
    is_scored_list = has_shares and policy.ranked and arrays.scores is not None
    return {
        "classes": list(map(str, rules.classes)),
        "positive": positive_position(rules),
        "starts": evidence.starts.tolist(),
        "slots": evidence.slots.tolist(),
        "amounts": evidence.amounts.tolist(),
        "intercept": policy.start(n_classes).tolist(),
        "ties": policy.decision_terms(n_classes)[2].tolist(),
        "fallback": policy.default and int(policy.default),
        "hasShares": bool(has_shares),
        "scores": np.asarray(arrays.scores).tolist() if is_scored_list else None,
        "fallbackShares": policy.shares_of_fallback(n_classes)[0].tolist(),
        "classWeights": None if policy.class_weights is None else policy.class_weights.tolist(),
        "cutoff": policy.cutoff,
        "tiers": policy.tiers,
        "actions": None if arrays.actions is None else arrays.actions.tolist(),
        "own": None if arrays.actions is None else arrays.own_classes.tolist(),
        "defaultAction": policy.default_action,
    }


def _of_numbers(rules: PackedRules) -> dict[str, Any]:
    terms = {} if rules.linear is None else dict(enumerate(_exact(rules.linear)))
    return {
        "values": np.asarray(rules.values).tolist(),
        "linear": {at: terms[at] for at in np.flatnonzero(rules.is_linear).tolist()},
        "intercept": rules.policy.start(1).tolist(),
        "fallback": rules.default,
    }


def _exact(table: Any) -> list[list[str]]:
    """Write numbers as JavaScript reads them, since JSON has no infinity."""
    return [[repr(number).replace("inf", "Infinity") for number in row] for row in table.tolist()]
