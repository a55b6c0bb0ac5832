"""Rankings by the part that each attribute plays in the rules."""

from math import comb
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.measures import LOWER_IS_BETTER, Measure, find_measure, measure_name
from ruleprune.core.packed import PackedRules, unpack_conditions
from ruleprune.core.policies import First
from ruleprune.core.ruleset import RuleSet, packed, require_rule_set, rule_set
from ruleprune.engine.arrays import Bools, Floats, Ints, groups, offsets_of, owners
from ruleprune.engine.bodies import Bodies
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.ranking.controls import seeded
from ruleprune.ranking.ranking import Ranking, used_attributes


def rule_frequency(rules: RuleSet, weights: Measure | None = "support") -> Ranking:
    """Rank attributes by the summed support of the rules that use them.

    Parameters
    ----------
    rules : RuleSet
    weights : measure or None
        What a rule counts for. With None each counts once, and no training counts are needed.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> a, b = Condition("a", ">", 0), Condition("b", ">", 0)
    >>> rules = RuleSet([Rule([a], "yes", support=2), Rule([a, b], "no", support=5)])
    >>> rule_frequency(rules).scores.tolist(), rule_frequency(rules, None).scores.tolist()
    ([7.0, 5.0], [2.0, 1.0])
    """
    names, (offsets, attributes) = rules.schema.names, used_attributes(rules)
    each = None if weights is None else np.repeat(rules.measure(weights), np.diff(offsets))
    return Ranking.from_scores(names, np.bincount(attributes, each, len(names)))


def mrevm(rules: RuleSet) -> Ranking:
    """Rank attributes by MREVM, Nr(a, MinL) : Nr(a, MinL + 1). It needs no data.

    Nr(a, L) counts the rules of length L that use a, and MinL is the length of the shortest.
    Attributes go by MinL rising, then by the ratio falling, then by column; those in no rule come
    last. The scores are the ratios, infinite where the denominator is 0, so they fall only among
    attributes of one MinL.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> a, b, c = (Condition(name, ">", 0) for name in "abc")
    >>> mrevm(RuleSet([Rule([a, b], "yes"), Rule([c], "no"), Rule([a, b, c], "no")])).attributes
    ['c', 'a', 'b']
    """
    shortest, at_shortest, one_longer = shortest_rule_counts(rules)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(at_shortest > 0, at_shortest / one_longer, 0.0)
    order = np.lexsort((-ratio, shortest))
    return Ranking([rules.schema.names[at] for at in order], ratio[order])


def shortest_rule_counts(rules: RuleSet) -> tuple[Ints, Ints, Ints]:
    """Return MinL, Nr(a, MinL) and Nr(a, MinL + 1) for each attribute of the schema."""
    n_attributes, (offsets, attribute) = len(rules.schema.names), used_attributes(rules)
    length = np.repeat(rules.lengths, np.diff(offsets))
    shortest = np.full(n_attributes, length.max(initial=n_attributes) + 1)
    np.minimum.at(shortest, attribute, length)
    excess = length - shortest[attribute]
    at_shortest = np.bincount(attribute[excess == 0], minlength=n_attributes)
    return shortest, at_shortest, np.bincount(attribute[excess == 1], minlength=n_attributes)


LONGEST_EXACT = 10
SAMPLED_ORDERS = 64
_CONDITIONS_A_BATCH = 2**22


def condition_importance(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    method: str = "shapley",
    *,
    measure: Measure = "confidence",
    random_state: int = 0,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Return what each condition adds to a measure of the rules, the most important first.

    Its part in one rule is found by counting that rule with only some of its conditions. Its
    importance is the mean of that part over all the rules, weighted by their support on these
    rows. Each alternative of a rule counts as a rule. The policy plays no part.

    Parameters
    ----------
    rules : RuleSet
    X, y : table and classes
    method : {"shapley", "removal"}
        The mean gain from adding the condition, over all orders of the rule's conditions; or the
        loss from removing it alone. Shapley values add up to the gain over a rule without
        conditions. In a rule of more than 10 conditions they are estimated from 64 orders.
    measure : str or function
    random_state : int
        Seeds those orders.
    sample_weight : numbers, or a column's name, optional

    Returns
    -------
    DataFrame
        The ``condition`` as text, its ``attribute``, the ``rules`` that hold it, and its
        ``importance``.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x0", ">", 0), Condition("x1", ">", 0)], "yes")])
    >>> condition_importance(rules, [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "no", "yes", "yes"])
      condition attribute  rules  importance
    0    x0 > 0        x0      1         0.5
    1    x1 > 0        x1      1         0.0
    """
    require_rule_set(rules, "condition_importance")
    data, bodies = Dataset.labelled(rules.schema, X, y, sample_weight), packed(rules).bodies
    importance = _importances(packed(rules), data, method, measure, random_state)
    conditions = unpack_conditions(bodies.table, rules.schema)
    held = np.unique(owners(bodies.offsets) << 32 | bodies.members) & (2**32 - 1)
    columns = {
        "condition": list(map(str, conditions)),
        "attribute": [condition.attribute for condition in conditions],
        "rules": np.bincount(held, minlength=len(conditions)),
        "importance": importance,
    }
    order = np.argsort(-importance.round(12), kind="stable")
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True)


def rule_importance(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    method: str = "shapley",
    *,
    measure: Measure = "confidence",
    random_state: int = 0,
    sample_weight: Any = None,
) -> Ranking:
    """Rank attributes by the summed `condition_importance` of their conditions.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> rules = RuleSet([Rule([Condition("x0", ">", 0), Condition("x1", ">", 0)], "yes")])
    >>> rule_importance(rules, [[0, 0], [0, 1], [1, 0], [1, 1]], ["no", "yes", "no", "yes"])
    Ranking(['x1', 'x0'])
    """
    require_rule_set(rules, "rule_importance")
    data, names = Dataset.labelled(rules.schema, X, y, sample_weight), rules.schema.names
    importance = _importances(packed(rules), data, method, measure, random_state)
    attributes = packed(rules).bodies.table.attribute
    return Ranking.from_scores(names, np.bincount(attributes, importance, len(names)))


def _importances(
    rules: PackedRules, data: Dataset, method: str, measure: Measure, seed: int
) -> Floats:
    """Return the importance of each condition of the rules' table."""
    check_choice("method", method, ("shapley", "removal"))
    bodies, starts = rules.bodies.alternatives
    rule_of, random = owners(starts), seeded(seed)

    def counted(parts: Bodies, alternatives: Ints) -> RuleSet:
        conclusions = rules.conclusions.take(rule_of[alternatives])
        return rule_set(PackedRules(rules.schema, parts, conclusions, First())).with_stats(data)

    support = counted(bodies, np.arange(len(bodies))).support
    importance = np.zeros(len(bodies.table))
    for length, alike in groups(np.where(support > 0, bodies.lengths, 0)).items():
        if not length:
            continue
        subsets, shares = _subsets(length, method, random)
        n_batches = min(-(-len(alike) * subsets.sum() // _CONDITIONS_A_BATCH), len(alike))
        for batch in np.array_split(alike, n_batches):
            members = bodies.members[bodies.offsets[batch, None] + np.arange(length)]
            offsets = offsets_of(np.tile(subsets.sum(axis=1), len(batch)))
            parts = Bodies.of(offsets, members[:, subsets.nonzero()[1]].ravel(), bodies.table)
            values = counted(parts, np.repeat(batch, len(subsets))).measure(measure)
            if np.isinf(values).any():
                raise RulePruneError(
                    f"{measure_name(measure)} is infinite for some rules. Give a bounded measure."
                )
            gains = values.reshape(len(batch), -1) @ shares * support[batch, None]
            importance += np.bincount(members.ravel(), gains.ravel(), len(importance))
    sign = -1 if find_measure(measure) in LOWER_IS_BETTER else 1
    return (sign * importance / (support.sum() or 1)).round(15) + 0.0


def _subsets(length: int, method: str, random: np.random.Generator) -> tuple[Bools, Floats]:
    """Return subsets by conditions, and how much each subset's value adds to each condition."""
    if method == "removal":
        alone = np.eye(length)
        return np.vstack([np.ones(length), 1 - alone]) > 0, np.vstack([np.ones(length), -alone])
    if length <= LONGEST_EXACT:
        subsets = np.arange(2**length)[:, None] >> np.arange(length) & 1 > 0
        chance = np.array([1 / (length * comb(length - 1, others)) for others in range(length)])
        others = subsets.sum(axis=1, keepdims=True) - subsets
        return subsets, np.where(subsets, 1, -1) * chance[others]
    places = np.array([random.permutation(length) for _ in range(SAMPLED_ORDERS // 2)])
    # An order and its reverse err in opposite directions.
    places, sizes = (
        np.vstack([places, length - 1 - places])[:, None],
        np.arange(length + 1)[:, None],
    )
    shares = ((places == sizes - 1) * 1.0 - (places == sizes)) / SAMPLED_ORDERS
    return (places < sizes).reshape(-1, length), shares.reshape(-1, length)
