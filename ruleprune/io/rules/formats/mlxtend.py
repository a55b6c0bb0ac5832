"""The frame of mlxtend's ``association_rules``, saved as CSV or a workbook."""

import ast
import re
import warnings
from collections.abc import Hashable, Iterable

import pandas as pd

from ruleprune.core.ruleset import RuleSet
from ruleprune.errors import InputError
from ruleprune.io.rules import saved_models as saved_frames
from ruleprune.io.rules.conditions import unreadable
from ruleprune.io.rules.parsed import ReadOptions, on_line
from ruleprune.io.tables.header import GridRow

ORDER = 70
CONSULTS_TABLE = True

_SIDES = ("antecedents", "consequents")
_NAMES = (*_SIDES, "support", "confidence")
_MEASURES = (
    r"(?:antecedent|consequent)s? (?:support|len|length)|leverage|zhangs metric|representativity"
    r"|certainty|kulczynski"
)
_SET = re.compile(r"(?:frozenset\()?[{\[(](.*?),?[}\])]\)?", re.DOTALL)
_ITEM = re.compile(
    r"""\s*+(np\.\w++\()?('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d{1,18})(?(1)\))\s*+(?:,|\Z)"""
)


def recognises(text: str) -> bool:
    """Say whether the text has the frame's header."""
    return saved_frames.text_has(text, _NAMES)


def recognises_rows(rows: list[GridRow]) -> bool:
    """Say whether a sheet has the frame's header."""
    return saved_frames.rows_have(rows, _NAMES)


def parse(text: str, options: ReadOptions) -> list[RuleSet]:
    """Read a CSV file."""
    return parse_rows(saved_frames.rows_of(text, _NAMES), options)


def parse_rows(rows: Iterable[GridRow], options: ReadOptions) -> list[RuleSet]:
    """Make the frame again, and read it as `from_model` does."""
    from ruleprune.sources.models.mlxtend import read_association_rules

    rules = []
    for line, cells in saved_frames.records(rows, _NAMES, _MEASURES):
        with on_line(line):
            support, confidence = map(saved_frames.figure, (cells["support"], cells["confidence"]))
            if not (0 <= support <= 1 and 0 < confidence <= 1 + 1e-9):
                raise InputError("support and confidence must be shares, above 0 and at most 1.")
            sides = [_items(cells[side]) for side in _SIDES]
            cell = cells.get("consequent support")
            prior = saved_frames.figure(cell) if cell else None
            rules.append((*sides, support, confidence, support / confidence, prior))
    if not rules:
        return []
    frame = pd.DataFrame(rules, columns=[*_NAMES, "antecedent support", "consequent support"])
    X, y, target = options.X, options.y, _target(frame, options)
    if X is not None and y is not None and target is not None:
        X = X.assign(**{target: y.to_numpy() if len(y) == len(X) else y})
    return [read_association_rules(frame, X, target, options.classes)]


def _items(cell: str) -> frozenset[Hashable]:
    """Read a set as Python prints it, or the items that a user has joined by commas."""
    if cell == "[]":
        return frozenset()
    if not cell.startswith(("frozenset(", "{", "['", "('", '["', '("', "[np.", "(np.")):
        items: list[Hashable] = [item.strip() for item in cell.split(",")]
        if "" in items:
            raise unreadable(cell, "set of items", "frozenset({'a', 'b'})")
        return frozenset(items)
    inside = found[1] if (found := _SET.fullmatch(cell)) else ""
    items, at = [], 0
    while at < len(inside) and (item := _ITEM.match(inside, at)):
        try:
            with warnings.catch_warnings(action="error"):
                items.append(ast.literal_eval(item[2]))  # One quoted text, or digits.
        except (SyntaxError, ValueError):
            break
        at = item.end()
    if not items or at < len(inside):
        raise unreadable(cell, "set of items", "frozenset({'a', 'b'})")
    return frozenset(items)


def _target(frame: pd.DataFrame, options: ReadOptions) -> str | None:
    """Return the class column: as it is named, or the only one that the rules can mean, if any."""
    X, y = options.X, options.y
    if options.task == "items":
        return None
    if y is not None and y.name is not None:
        return str(y.name)
    if X is not None and X.attrs.get("target") in X:
        return X.attrs["target"]
    heads = {str(item) for head in frame["consequents"] for item in head}
    columns = [] if X is None else list(X)
    known = tuple(f"{name}{join}" for name in columns for join in "=_")
    heads = {head for head in heads if head not in columns and not head.startswith(known)} or heads
    names = {head.partition("=")[0] if "=" in head else head.rpartition("_")[0] for head in heads}
    if len(heads) == 1 and names == {""}:
        return heads.pop()
    if len(names) > 1 or "" in names:
        return None
    # Items such as item_1 and item_2 are no classes if one basket can hold both.
    prefixes = tuple(f"{name}{join}" for name in names for join in "=_")
    for body, head in zip(frame["antecedents"], frame["consequents"], strict=True):
        if sum(str(item).startswith(prefixes) for item in (*body, *head)) > 1:
            return None
    return names.pop()
