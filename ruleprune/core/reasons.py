"""Reason codes: the rules that push each row furthest towards the positive class.

In a sum, a rule with the effect e that fires on a share s of the training rows adds e * s to an
average row. So it pushes a row by e * (1 - s) where it fires, and by -e * s where it does not.
Just one of the two is above zero, and it is the same number on every row.
"""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ruleprune.core.condition import Condition
from ruleprune.core.counts import UNKNOWN
from ruleprune.core.decision import positive_position
from ruleprune.core.packed import PackedRules, unpack_bodies, unpack_conditions
from ruleprune.core.policies import Sum, linear_bases, linked
from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.engine.bits import first_set_bits
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import RulePruneError
from ruleprune.text.display import shown_schema
from ruleprune.text.rendering import body_text, condition_text, value_text

WORDING = "reason"  # The key in a rule's `meta`.
NO_RULE_TEXT = "no rule fires"

_BITS_AT_ONCE = 2**29


class ReasonTable(NamedTuple):
    """All the reasons that a set can give, strongest first.

    Entry i holds for a row where the rule at position ``rules[i]`` fires or, unless ``fires[i]``,
    where it does not. In a list the rule must decide, and -1 stands for the fallback.
    """

    rules: Ints
    fires: Bools
    points: Floats
    texts: list[str]


def reason_table(rules: PackedRules, positive: Hashable | None = None) -> ReasonTable:
    """Return the reasons of a set; those of linear terms differ by row, and are not among them."""
    positions, fires = np.arange(len(rules)), np.ones(len(rules), bool)
    if rules.policy.ranked:
        positions, fires = np.append(positions, -1), np.append(fires, True)
        points = _above_average(rules, positive)
    else:
        effects = np.where(rules.is_linear, 0, _effects(rules, positive))
        fires = effects > 0
        points = effects * (fires - _shares_of_rows(rules))
    order = np.argsort(-points, kind="stable")[: np.count_nonzero(points > 0)]
    positions, fires = positions[order], fires[order]
    return ReasonTable(positions, fires, points[order], _texts(rules, positions, fires))


def _shares_of_rows(rules: PackedRules) -> Floats:
    """Return how often each rule fired in training; without counts, it never did."""
    counts = rules.counts
    if not counts.n_rows:
        return np.zeros(len(rules))
    return np.where(counts.covered == UNKNOWN, 0, counts.covered / counts.n_rows)


def _required_class(rules: PackedRules, positive: Hashable | None) -> int:
    if (label := positive_position(rules, positive)) is None:
        raise RulePruneError("name the class that the reasons speak for, with positive=.")
    return label


def _effects(rules: PackedRules, positive: Hashable | None) -> Floats:
    """Return what each rule adds to the number, or to the positive class's lead over the rest."""
    if isinstance(rules.policy, Sum) and positive is None:
        return rules.contributions[:, 0]
    if not rules.policy.votes or not (rules.schema.classes or positive is not None):
        raise RulePruneError(
            f"reasons need a sum, a vote or a list, and the policy is {rules.policy.name!r}. "
            "Prune the rules first, or use explain."
        )
    label, n_classes = _required_class(rules, positive), len(rules.schema.classes)
    signs = np.full(n_classes, -1 / max(n_classes - 1, 1))
    signs[label] = 1
    return rules.contributions @ signs


def _above_average(rules: PackedRules, positive: Hashable | None) -> Floats:
    """Return by how much the answer of each rule of a list, and the fallback's, is above usual."""
    policy, counts = rules.policy, rules.counts
    if rules.values is not None and positive is None:
        fallback: Any = rules.default or 0
        return np.append(rules.values - fallback, 0)
    label, n_classes = _required_class(rules, positive), len(rules.schema.classes)
    if rules.scores is None:
        own = linked(rules.conclusions.sets.astype(float))[rules.conclusions.index, label]
    else:
        own = linked(rules.scores, policy.link)[:, label]
    fallback = 0 if policy.default is None else policy.shares_of_fallback(n_classes)[0, label]
    answers = np.append(own, fallback)
    if counts.class_sizes is None or not counts.n_rows:
        return answers - answers.min() * (answers.min() < answers.max())
    return answers - counts.class_sizes[label] / counts.n_rows


def _texts(rules: PackedRules, positions: Ints, fires: Bools) -> list[str]:
    """Return each reason in its owner's words, or else as conditions."""
    schema = shown_schema(rules)
    bodies = unpack_bodies(rules.bodies, unpack_conditions(rules.bodies.table, schema))

    @cache
    def written(condition: Condition) -> str:
        return condition_text(condition, schema[condition.attribute])

    texts = []
    for at, does_fire in zip(positions.tolist(), fires.tolist(), strict=True):
        if at < 0:
            texts.append(NO_RULE_TEXT)
        elif wording := _wording(rules, at):
            texts.append(wording)
        elif not does_fire and list(map(len, bodies[at])) == [1]:
            texts.append(written(~bodies[at][0][0]))
        else:
            text = body_text([list(map(written, each)) for each in bodies[at]])
            texts.append(text if does_fire else f"NOT ({text})")
    return texts


def _wording(rules: PackedRules, at: int) -> str:
    return "" if rules.meta is None else str((rules.meta[at] or {}).get(WORDING) or "")


def reasons_frame(
    rules: PackedRules, matcher: Matcher, top: int, positive: Hashable | None
) -> pd.DataFrame:
    """Return the frame of `RuleSet.reasons`, with the rows by position."""
    table = reason_table(rules, positive)
    entries = _first_entries(rules, table, matcher, top)
    positions, texts, points = table.rules, table.texts, None
    if rules.is_linear.any():
        terms = np.flatnonzero(rules.is_linear)
        entries, points = _with_linear_terms(rules, table, matcher, entries, top)
        positions, texts = np.append(positions, terms), texts + _linear_texts(rules, terms)

    is_given = entries >= 0
    rows, ranks = np.nonzero(is_given)
    entries = entries[is_given]
    codes, distinct = pd.factorize(np.array(texts, object))
    columns = {
        "row": rows,
        "rank": ranks + 1,
        "rule": np.append(rules.ids, -1)[positions][entries],
        "text": pd.Categorical.from_codes(codes.astype(np.int32)[entries], distinct),
        "points": table.points[entries] if points is None else points[is_given],
    }
    return pd.DataFrame(columns, copy=False)


def _first_entries(rules: PackedRules, table: ReasonTable, matcher: Matcher, top: int) -> Ints:
    """Return, rows by ranks, the first entries of the table that hold; -1 fills up."""
    if rules.policy.ranked:
        entry_of_rule = np.full(len(rules) + 1, -1)
        entry_of_rule[table.rules] = np.arange(len(table.rules))
        return entry_of_rule[matcher.first_hits(rules.order)][:, None]
    entries = np.full((matcher.n_rows, min(top, len(table.rules))), -1)
    matcher, step = matcher.take(table.rules), _BITS_AT_ONCE // (len(table.rules) + 1) + 1
    for begin in range(0, matcher.n_rows if entries.size else 0, step):
        rows = slice(begin, begin + step)
        holds = matcher.on_rows(rows).bitsets()
        holds[~table.fires] = ~holds[~table.fires]
        first_set_bits(holds, entries[rows])
    return entries


def _with_linear_terms(
    rules: PackedRules, table: ReasonTable, matcher: Matcher, entries: Ints, top: int
) -> tuple[Ints, Floats]:
    """Rank the linear terms among each row's reasons, as entries beyond the table's."""
    values = rules.contributions[:, 0]
    pushes = np.column_stack([values[at] * basis for at, basis in linear_bases(rules, matcher)])
    terms = np.broadcast_to(len(table.rules) + np.arange(pushes.shape[1]), pushes.shape)
    points = np.hstack([np.append(table.points, 0)[entries], pushes])
    order = np.argsort(-points, axis=1, kind="stable")[:, :top]
    entries = np.take_along_axis(np.hstack([entries, terms]), order, axis=1)
    points = np.take_along_axis(points, order, axis=1)
    return np.where(points > 0, entries, -1), points


def _linear_texts(rules: PackedRules, terms: Ints) -> list[str]:
    attributes = rules.bodies.attributes[rules.bodies.offsets[terms]].tolist()
    sides = np.where(rules.contributions[terms, 0] > 0, "high", "low").tolist()
    return [
        _wording(rules, at) or f"{value_text(rules.schema.names[attribute])} is {side}"
        for at, attribute, side in zip(terms.tolist(), attributes, sides, strict=True)
    ]
