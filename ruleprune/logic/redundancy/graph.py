"""The redundancy graph."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.packed import UNKNOWN
from ruleprune.core.ruleset import RuleSet, matcher_of, packed, require_rule_set
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, check_choice, check_count
from ruleprune.logic.redundancy.edges import lazy_graph
from ruleprune.logic.redundancy.index import Pairs
from ruleprune.logic.redundancy.overlap import covered_pairs, similar_pairs
from ruleprune.logic.redundancy.relations import Relations, strict_ranks

_MOST_WITNESSES = 20
_EDGES_OF_A_KIND = 100_000


def redundancy_graph(
    rules: RuleSet,
    X: Table = None,
    y: Labels = None,
    *,
    witnesses: int | str = "auto",
    similarity: float = 0.8,
    sample_weight: Any = None,
) -> nx.MultiDiGraph:
    """Return a graph on rule ids in which an edge a -> b says that a makes b redundant.

    An edge's ``kind`` says how, and two rules may be joined by edges of several kinds:

    - ``duplicate``: of the rules with b's conditions and conclusion, a is asked first.
    - ``subsumes``: b's conditions imply a's, a concludes at least as much, and is no duplicate.
    - ``shadows``: under ``first`` or ``best``, a is asked earlier and b's conditions imply a's.
    - ``dominates``: a is strictly more general, has the same conclusion and is no less confident.
    - ``covers``: a has the same conclusion, and fires on every row of `X` that b does.
    - ``overlaps``, ``conflicts``: with the same or another conclusion, their rows of `X` have a
      Jaccard ``similarity`` at or over the threshold.

    The last three run from the rule with more rows, or else the more general, or else the earlier.
    A rule with alternatives implies another if each of them implies one of the other's.
    Association rules are recounted on `X` alone, and never conflict.

    Parameters
    ----------
    rules : RuleSet
    X : table, optional
        Without it there are no edges of the last three kinds.
    y : labels, optional
        With it the rules are recounted. ``dominates`` needs counts, these or the rules' own.
    witnesses : int, "auto" or "all"
        The most edges of one kind into a rule. "auto" gives 20 up to 5,000 rules, and fewer
        from there, down to 1.
    similarity : float
        The threshold, above 0 and up to 1.
    sample_weight : numbers, or a column's name, optional
        A row counts as so many rows.

    Returns
    -------
    networkx.MultiDiGraph
        Nodes have ``rule``, ``conclusion``, ``length`` and, if known, ``name``, ``covered`` and
        ``support``. Past 2,048 rules some ``overlaps`` and ``conflicts`` may be missed, and then
        ``graph.graph["approximate"]`` is true. Every edge that is there holds exactly.
        It is held in arrays until more than its size, its ``graph`` or its picture is asked for.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> over = [Rule([Condition("age", ">", age)], "yes") for age in (50, 30, 30)]
    >>> sorted(redundancy_graph(RuleSet(over, policy="unanimous")).edges(data="kind"))
    [(1, 0, 'subsumes'), (1, 2, 'duplicate'), (2, 0, 'subsumes')]
    """
    has_target = not isinstance(rules, RuleSet) or rules.schema.task.has_target
    if has_target:
        require_rule_set(rules, "redundancy_graph")
    most = _most_witnesses(witnesses, len(rules))
    if isinstance(similarity, bool) or not isinstance(similarity, Real) or not 0 < similarity <= 1:
        raise RulePruneError(f"similarity must be above 0 and at most 1, not {similarity!r}.")
    if not (X is None and y is None and sample_weight is None):
        X = Dataset.of(rules.schema, X, y, sample_weight)
        rules = rules if y is None and has_target else rules.with_stats(X)
    settings = {"policy": rules.policy, "witnesses": most, "approximate": False}
    relations = Relations(rules, most)
    edges = dict(_from_rules(relations))
    jaccard: dict[str, Floats] = {}
    if X is not None:
        matcher, labels = matcher_of(rules, X), packed(rules).conclusions.index
        covered = matcher.covered()
        rank = strict_ranks(-covered, relations.narrowness)
        edges["covers"] = covered_pairs(relations.boxes, matcher, labels, rank, most)
        similar = similar_pairs(matcher, covered, rank, labels, float(similarity), most)
        agree = labels[similar.pairs.witness] == labels[similar.pairs.redundant]
        for kind, chosen in ("overlaps", agree), ("conflicts", ~agree & has_target):
            edges[kind], jaccard[kind] = similar.pairs.where(chosen), similar.jaccard[chosen]
        settings.update(similarity=float(similarity), approximate=similar.approximate)
    return lazy_graph(packed(rules), edges, jaccard, **settings)


def _most_witnesses(witnesses: Any, n_rules: int) -> int:
    if not isinstance(witnesses, str):
        check_count("witnesses", witnesses)
        return int(min(witnesses, max(n_rules, 1)))
    check_choice("witnesses, if no number,", witnesses, ("auto", "all"))
    if witnesses == "all":
        return max(n_rules, 1)
    return min(max(_EDGES_OF_A_KIND // max(n_rules, 1), 1), _MOST_WITNESSES)


def _from_rules(relations: Relations) -> Iterator[tuple[str, Pairs]]:
    counts = packed(relations.rules).counts
    yield "duplicate", relations.duplicates()
    yield "subsumes", (subsumed := relations.subsumed())
    if packed(relations.rules).policy.ranked:
        yield "shadows", relations.shadowed()
    if not ((counts.covered == UNKNOWN) | (counts.support == UNKNOWN)).any():
        # Only a subsumed rule can be dominated, and a search in vain is the longest.
        is_subsumed = np.bincount(subsumed.redundant, minlength=len(relations.rules)) > 0
        yield "dominates", relations.dominated(chosen=is_subsumed)
