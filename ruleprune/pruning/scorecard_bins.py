"""Rules with points, as the bins of a lender's scorecard."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from ruleprune.core.condition import Condition
from ruleprune.core.frames import Table
from ruleprune.core.packed import unpack_bodies
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.core.schema import Attribute
from ruleprune.engine.arrays import Ints
from ruleprune.text.display import condition_texts
from ruleprune.text.rendering import rule_text

OTHERWISE = "otherwise"


def bins_of(rules: RuleSet, points: Ints) -> tuple[pd.DataFrame, RuleSet]:
    """Return each bin's ``attribute``, text and ``points``, and a rule for each bin.

    The rules on one attribute add up to its bins. A rule on several is an attribute of its own,
    with the bin `OTHERWISE`. A row is in the first bin of each attribute whose rule fires.
    """
    scored: dict[str, list[tuple[Condition, int]]] = defaultdict(list)
    joint: dict[str, tuple[Rule, int]] = {}
    for rule, amount in zip(rules, points.tolist(), strict=True):
        names = list(dict.fromkeys(each.attribute for part in rule.alternatives for each in part))
        if len(names) == 1:
            parts = (reduce(operator.and_, part) for part in rule.alternatives)
            scored[names[0]].append((reduce(operator.or_, parts), amount))
        else:
            name = rule.name or " & ".join(names)
            is_taken = name in joint or name in rules.schema
            joint[f"{name} (rule {rule.id})" if is_taken else name] = rule, amount
    bins: list[tuple[str, int, Rule]] = [
        (name, amount, Rule([condition], rules.positive))
        for name, conditions in scored.items()
        for condition, amount in _pieces(rules.schema[name], conditions)
    ]
    for name, (rule, amount) in joint.items():
        bins.append((name, amount, Rule(rule.alternatives, rules.positive)))
        bins.append((name, 0, Rule([], rules.positive)))
    # A missing value has its own bin, so no text may leave it unsaid.
    attributes = tuple(replace(each, typical=None) for each in rules.schema.attributes)
    listed = RuleSet([rule for *_, rule in bins], replace(rules.schema, attributes=attributes))
    table = pd.DataFrame([each[:2] for each in bins], columns=["attribute", "points"])
    plain = body_texts(RuleSet([rule for *_, rule in bins], rules.schema))
    texts = body_texts(listed).where(~table["attribute"].isin(list(joint)), plain)
    table.insert(1, "bin", texts.replace("TRUE", OTHERWISE))
    return table.astype({"points": np.int64}), listed


def _pieces(
    attribute: Attribute, conditions: list[tuple[Condition, int]]
) -> Iterator[tuple[Condition, int]]:
    """Cut an attribute's values into pieces of equal points, with the missing value last."""
    name = attribute.name
    pieces = {0: Condition(name, "is present")}
    for condition, amount in conditions:
        # Each condition cuts every piece in two. Parts with equal points join.
        parts = defaultdict(list)
        for total, piece in pieces.items():
            parts[total + amount].append(piece & condition)
            parts[total].append(piece & ~condition)
        joined = {total: reduce(operator.or_, each) for total, each in parts.items()}
        pieces = {total: c for total, c in joined.items() if c.values or c.negated or c.intervals}
    if attribute.kind == "numeric":
        ranges = [(each, total) for total, piece in pieces.items() for each in piece.as_intervals()]
        for interval, total in sorted(ranges):
            yield Condition(name, "within", interval, dtype=attribute.dtype), total
    else:
        for total in sorted(pieces, key=lambda total: (pieces[total].negated, total)):
            yield pieces[total], total
    yield Condition(name, "is missing"), sum(amount for each, amount in conditions if each.missing)


def bins_of_rows(table: pd.DataFrame, listed: RuleSet, X: Table) -> Ints:
    """Return, rows by attributes, the position of each row's bin."""
    matcher = matcher_of(listed, X)
    positions = table.groupby("attribute", sort=False).indices.values()
    found = [own[matcher.take(own).first_hits(np.arange(len(own)))] for own in positions]
    return np.array(found, np.int64).reshape(len(found), matcher.n_rows).T


def body_texts(rules: RuleSet) -> pd.Series:
    """Write each rule's conditions."""
    bodies = unpack_bodies(packed(rules).bodies, condition_texts(packed(rules)))
    texts = [rule_text(body, "").removeprefix("IF ").removesuffix(" THEN ") for body in bodies]
    return pd.Series(texts, dtype=str)
