"""What the page needs to explain a policy, and to predict one row as `RuleSet.predict` does."""

from typing import Any

import numpy as np

from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Best, Dominance, First, FirstValue, Mean, Sum, Unanimous, Vote
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import listing
from ruleprune.text.display import counted

MOST_TRIED = 20_000

# The policies that ``predict.js`` repeats. A subclass may decide in any way, so it is not one.
_KINDS = {
    First: "first",
    Best: "best",
    Vote: "vote",
    Unanimous: "unanimous",
    Dominance: "dominance",
    Sum: "sum",
    Mean: "mean",
    FirstValue: "first",
}


def policy_facts(rules: RuleSet) -> dict[str, Any]:
    """Return what the page says of how the rules decide."""
    arrays = packed(rules)
    policy = arrays.policy
    return {
        "kind": _KINDS.get(type(policy)),
        "description": policy.description,
        "is_scored": arrays.is_scored,
        "has_weights": arrays.weights is not None,
        "has_start": policy.start(len(rules.classes)).any(),
        "has_linear": arrays.is_linear.any(),
        "link": policy.link,
        "abstains": arrays.default is None,
        "ties": listing([rules.classes[at] for at in policy.ties(len(rules.classes))]),
    }


def obstacle(rules: RuleSet) -> str:
    """Say why no row can be tried on a set; nothing if one can."""
    if type(packed(rules).policy) not in _KINDS:
        return f"the policy {rules.policy!r} is not built in, so this page cannot run it"
    if derived := [name for name in rules.attributes if rules.schema[name].expression]:
        return f"this page cannot run the SQL that computes {listing(derived)}"
    if len(rules) > MOST_TRIED:
        return f"that is offered for sets of up to {counted(MOST_TRIED, 'rule')}"
    return ""


def model(rules: RuleSet) -> dict[str, Any]:
    """Return the exact conditions and policy as JSON data; the listing has the rules' members."""
    arrays = packed(rules)
    table = arrays.bodies.table
    used, attribute = np.unique(table.attribute, return_inverse=True)
    attributes = [rules.schema.attributes[at] for at in used]
    return {
        "kind": _KINDS[type(arrays.policy)],
        "target": rules.schema.target,
        "attributes": [
            {
                "name": each.name,
                "dtype": each.dtype,
                "values": None if each.kind == "numeric" else list(map(str, each.values)),
            }
            for each in attributes
        ],
        "attribute": attribute.tolist(),
        "missing": table.missing.tolist(),
        "offsets": table.offsets.tolist(),
        "ends": _exact(table.ends),
        "open": table.is_open.tolist(),
        **(_of_numbers(arrays) if rules.schema.is_regression else _of_classes(arrays)),
    }


def _of_classes(rules: PackedRules) -> dict[str, Any]:
    evidence = rules.evidence
    return {
        "classes": list(map(str, rules.schema.classes)),
        "starts": evidence.starts.tolist(),
        "slots": evidence.slots.tolist(),
        "amounts": evidence.amounts.tolist(),
        "intercept": evidence.intercept.tolist(),
        "ties": evidence.tie_order.tolist(),
        "fallback": rules.policy.default and int(rules.policy.default),
    }


def _of_numbers(rules: PackedRules) -> dict[str, Any]:
    terms = {} if rules.linear is None else dict(enumerate(_exact(rules.linear)))
    return {
        "values": np.asarray(rules.values).tolist(),
        "weights": rules.weights_or_ones.tolist(),
        "linear": {at: terms[at] for at in np.flatnonzero(rules.is_linear).tolist()},
        "intercept": rules.policy.start(1).tolist(),
        "link": rules.policy.link,
        "fallback": rules.default,
    }


def _exact(table: Any) -> list[list[str]]:
    """Spell numbers as JavaScript reads them, since JSON has no infinity."""
    return [[repr(number).replace("inf", "Infinity") for number in row] for row in table.tolist()]
