"""A model's linear terms, carried back to the original columns."""

from collections.abc import Sequence

import numpy as np

from ruleprune.core.condition import Condition
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import RulePruneError
from ruleprune.sources.models.features import Feature
from ruleprune.sources.models.forest import Comparison, LinearTerm, Nodes, chain


def as_steps(term: LinearTerm, feature: Feature) -> list[Nodes] | None:
    """Return a rule for each value of a feature that has only some, and None for any other."""
    if feature.is_encoded:
        levels = np.array([feature.missing, feature.other, *feature.listed.values()], float)
    elif feature.dtype.kind == "b":
        levels = feature.curve(np.array([0.0, 1.0]))
    else:
        return None
    levels = np.unique(levels[~np.isnan(levels)])
    values = term.coefficient * levels.clip(term.low, term.high)
    return [
        chain([Comparison(term.feature, "==", level)], [value])
        for level, value in zip(levels.tolist(), values.tolist(), strict=True)
        if value
    ]


def with_linear_terms(
    rules: RuleSet, terms: Sequence[LinearTerm], features: Sequence[Feature]
) -> RuleSet:
    """Return a sum of rules with the terms after them."""
    listed, start = list(rules), float(packed(rules).policy.start(1)[0])
    for term in terms:
        feature = features[term.feature]
        rule, at_centre = _in_original_units(term, feature, rules.schema.names[feature.column])
        listed, start = [*listed, rule], start + at_centre
    return RuleSet(listed, rules.schema, "sum", intercept=start)


def _in_original_units(term: LinearTerm, feature: Feature, name: str) -> tuple[Rule, float]:
    """Return the term as a rule, and what it gives at its centre: where a gap is filled in."""
    if feature.listed:
        raise RulePruneError(
            f"the linear term on {name!r} cannot follow a step that replaces single values. "
            "Mark missing values as NaN."
        )
    floor, ceiling = feature.curve(np.array([-np.inf, np.inf]))  # A scaler may clip too.
    low, high = np.clip([term.low, term.high], floor, ceiling)
    middle = np.clip(np.nan_to_num(float(feature.missing)), low, high)
    results = np.array([low, high, middle, max(low, middle - 1), min(high, middle + 1)])
    reached = feature.first_reaching(
        np.where(results == floor, np.nextafter(floor, np.inf), results)
    )
    first, last, centre, below, above = np.where(np.isinf(results), results, reached).tolist()
    slope = (results[4] - results[3]) / (above - below) if above > below else 0.0
    centre = centre if abs(centre) > 1e-300 else 0.0
    present = Condition(name, "is present")
    rule = Rule([present], term.coefficient * slope, linear=(first, last, centre))
    return rule, float(term.coefficient * middle)
