"""A pool's rules as terms of a sum, and linear terms as candidates."""

from collections.abc import Collection

import numpy as np

from ruleprune.core.condition import Condition
from ruleprune.core.dataset import Dataset
from ruleprune.core.policies import linear_bases
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.pruning.search.limits import Limits

_SPREAD = 0.4  # That of a typical rule's column, so that one ridge suits both kinds of term.


def linear_terms(data: Dataset, forbidden: Collection[str], first_id: int) -> list[Rule]:
    """Return a term that adds nothing yet for each numeric attribute of more than two values."""
    terms: list[Rule] = []
    for attribute in data.schema.attributes:
        if attribute.kind != "numeric" or attribute.dtype in TIMES or attribute.name in forbidden:
            continue
        column = data.column(attribute)
        known = np.isfinite(column)
        if len(np.unique(column[known])) > 2:
            values, weights = column[known], data.weights_or_ones[known]
            digits = 1 - int(np.floor(np.log10(values.std())))
            centre = round(float(np.average(values, weights=weights)), digits)
            span = float(values.min()), float(values.max()), centre
            present = Condition(attribute.name, "is present")
            terms.append(Rule([present], 0, id=first_id + len(terms), linear=span))
    return terms


def linear_columns(rules: RuleSet, data: Dataset) -> dict[int, tuple[Floats, float]]:
    """Return by position each linear term's column at a common size, and what divided it."""
    places = np.flatnonzero(packed(rules).is_linear)
    terms, columns = rules[places], {}
    for at, basis in linear_bases(packed(terms), matcher_of(terms, data)):
        scale = float(basis.std()) / _SPREAD or 1.0
        columns[int(places[at])] = basis / scale, scale
    return columns


def signs_of(rules: RuleSet, limits: Limits) -> Ints:
    """Return +1 or -1 for a rule whose value must have that sign to be monotone, else 0."""
    if not limits.monotone:
        return np.zeros(len(rules), np.int64)
    signs = limits.may_conclude(rules) @ np.array([-1, 1])
    for at in np.flatnonzero(packed(rules).is_linear):
        signs[at] = limits.monotone.get(rules[at].conditions[0].attribute, 0)
    return signs
