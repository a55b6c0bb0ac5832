"""Which rules fired on each row, and which decided it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Decisions, Points, Sum, linear_bases
from ruleprune.engine.arrays import Floats, Ints, offsets_of, owners
from ruleprune.engine.evidence import CONFLICT
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import LimitError

MAX_EXPLAINED = 100_000_000
MAX_FIRINGS = 1_000_000_000


def firing_matrix(matcher: Matcher) -> Any:
    """Return the sparse array of `RuleSet.covers`."""
    _check_firings(matcher, "covers", MAX_FIRINGS)
    blocks = [fired for _, fired in matcher.incidence()]
    return sparse.vstack(blocks or [sparse.csr_array((0, len(matcher.bodies)), dtype=bool)], "csr")


def explain_rows(rules: PackedRules, matcher: Matcher) -> pd.DataFrame:
    """Return the table of `RuleSet.explain`."""
    _check_firings(matcher, "explain", MAX_EXPLAINED)
    decisions, ids = rules.decide(matcher), rules.ids.astype(object)
    fired, decided = [], []
    for firing, deciding in deciding_rules(rules, matcher, decisions):
        fired += _lists(ids, *firing)
        decided += _lists(ids, *deciding)
    predictions = rules.schema.task.decode(rules.schema.classes, decisions.final)
    cases = [decisions.by_rules >= 0, decisions.by_rules == CONFLICT, pd.notna(predictions)]
    return pd.DataFrame(
        {
            "prediction": pd.Series(predictions, dtype=predictions.dtype),
            "reason": np.select(cases, ["rule", "conflict", "fallback"], "no rule"),
            "decided": pd.Series(decided, dtype=object),
            "fired": pd.Series(fired, dtype=object),
        }
    )


def _check_firings(matcher: Matcher, method: str, limit: int) -> None:
    if len(matcher.bodies) * matcher.n_rows <= limit:
        return
    n_firings = matcher.covered().sum()
    if n_firings > limit:
        raise LimitError(
            f"the rules fire {n_firings:,} times on these rows, and {method} lists at most "
            f"{limit:,}. Give fewer rows at a time, or prune the rules first."
        )


def _lists(ids: Any, offsets: Ints, rules: Ints) -> list[list[int]]:
    flat = ids[rules]
    return [flat[begin:end].tolist() for begin, end in pairwise(offsets.tolist())]


def deciding_rules(
    rules: PackedRules, matcher: Matcher, decisions: Decisions
) -> Iterator[tuple[Any, Any]]:
    """Yield, for each block of rows, the rules that fire and those that favoured the class.

    Each is a pair: the rows' offsets, and positions of rules. The strongest favour comes first.
    """
    is_plain = rules.policy.ranked or rules.values is not None
    table = None if is_plain else sparse.csr_array(rules.policy.contributions(rules))
    for rows, firing in matcher.incidence(1024):
        row, rule, label = owners(firing.indptr), firing.indices, decisions.by_rules[rows]
        if decisions.deciding is not None:
            favours = np.where(decisions.deciding[rows][row] == rule, 0, -np.inf)
        elif rules.values is not None:
            favours = _effects(rules, matcher, rows[row], rule)
        else:
            favours = _favours(rules, table, rule, label[row].clip(0))
        order = np.flatnonzero((label[row] >= 0) & (favours > -np.inf))
        order = order[np.lexsort((-favours[order], row[order]))]
        sizes = np.bincount(row[order], minlength=len(rows))
        yield (firing.indptr, rule), (offsets_of(sizes), rule[order])


def _effects(rules: PackedRules, matcher: Matcher, row: Ints, rule: Ints) -> Floats:
    """Return how far each rule moves a row's sum, or its weight in a mean."""
    if rules.values is None or not isinstance(rules.policy, Sum):
        return rules.weights_or_ones[rule]
    effects = rules.values[rule]
    for at, basis in linear_bases(rules, matcher):
        effects[rule == at] *= basis[row[rule == at]]
    return np.where(effects != 0, abs(effects), -np.inf)


def _favours(rules: PackedRules, table: Any, rule: Ints, label: Ints) -> Floats:
    """Return how strongly each rule favours a label, or minus infinity if it does not."""
    if isinstance(rules.policy, Points):
        is_flagged = label == rules.policy.ties(len(rules.schema.classes))[0]
        push = rules.weights_or_ones[rule] * np.where(is_flagged, 1, -1)
        return np.where(push > 0, push, -np.inf)
    own = table[rule, label] if len(rule) else np.zeros(0)
    if rules.scores is not None and rules.policy.votes:
        lead = own - rules.scores.mean(axis=1)[rule]
        return np.where(lead > 0, lead, -np.inf)
    return np.where(rules.conclusions.sets[rules.conclusions.index[rule], label], own, -np.inf)
