"""Rules as text and as CSV that read back whole. docs/typed-rules.md has the layout."""

import csv
import io
import json
import math
from collections.abc import Hashable
from typing import Any

from ruleprune.core.actions import with_shadow
from ruleprune.core.packed import UNKNOWN, PackedRules
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Bools
from ruleprune.io.jsondata import from_meta
from ruleprune.io.rules.typed.settings import settings_of
from ruleprune.io.spreadsheet import as_text
from ruleprune.io.stored import stored_counts
from ruleprune.text import display
from ruleprune.text.rendering import conclusion_text, value_text

# Without the colon, "mean -3" would be the score of a class.
_REMARKS = {"covered": "covers", "mean": "mean:", "spread": "spread:"}


def dump_text(rules: RuleSet) -> str:
    """Return the settings, a line for each rule, and the fallback."""
    settings, (arrays, is_shadow) = settings_of(rules), with_shadow(packed(rules))
    attributes = settings.pop("attributes")
    lines = [f"{key}: {_json(value)}" for key, value in settings.items()]
    lines += [f"attribute: {_json(attribute)}" for attribute in attributes]
    lines.append("")
    for text, *remarks in zip(
        display.rule_texts(arrays, exact=True),
        *_remarks(arrays),
        _roles(arrays, is_shadow),
        strict=True,
    ):
        lines.append(f"{text}  [{'; '.join(filter(None, remarks))}]")
    return "\n".join([*lines, display.closing_lines(arrays, exact=True)[-1], ""])


def _roles(rules: PackedRules, is_shadow: Bools) -> list[str]:
    """Return the remarks on each rule's action, and on whether it is only on trial."""
    return [
        "; ".join(filter(None, [display.action_text(rules, at), "shadow" * shadow]))
        for at, shadow in enumerate(is_shadow.tolist())
    ]


def identity_columns(rules: PackedRules) -> dict[str, list[str]]:
    """Return the rules' names, origins and metadata as text, leaving out what no rule has."""
    columns = {}
    if rules.names is not None:
        columns["name"] = [value_text(name) if name else "" for name in rules.names]
    if rules.origins is not None:
        pairs = zip(rules.origins.tolist(), rules.ids.tolist(), strict=True)
        columns["part of"] = ["" if origin == id else str(origin) for origin, id in pairs]
    if rules.meta is not None:
        columns["meta"] = [_json(from_meta(meta)) if meta else "" for meta in rules.meta]
    return {key: column for key, column in columns.items() if any(column)}


def numeric_statistics(rules: PackedRules) -> dict[str, list[str]]:
    """Return the rows, means and spreads of rules for a number, as text that may be empty."""
    covered = stored_counts(rules).covered.tolist()
    columns = {"covered": [display.count_text(count, exact=True) for count in covered]}
    for name, row in (("mean", rules.counts.means), ("spread", rules.counts.spreads)):
        if row is not None:
            columns[name] = ["" if math.isnan(each) else value_text(each) for each in row.tolist()]
    return columns


def _remarks(rules: PackedRules) -> list[list[str]]:
    """Return a column for each kind of remark."""
    counts, labels = stored_counts(rules), [value_text(c) for c in rules.schema.classes]
    columns = [
        [f"id {id}" for id in rules.ids.tolist()],
        *(
            [cell and f"{key} {cell}" for cell in row]
            for key, row in identity_columns(rules).items()
        ),
    ]
    if rules.values is not None:
        columns += [
            [cell and f"{_REMARKS[key]} {cell}" for cell in row]
            for key, row in numeric_statistics(rules).items()
        ]
    else:
        columns.append(list(map(_counts_text, counts.covered.tolist(), counts.support.tolist())))
    if rules.weights is not None:
        columns.append([f"weight {value_text(w)}" for w in rules.weights.tolist()])
    if rules.scores is not None:
        columns.append([_scores_text(labels, row) for row in rules.scores.tolist()])
    return columns


def _counts_text(covered: float, support: float) -> str:
    if support == UNKNOWN:
        return "" if covered == UNKNOWN else f"covers {covered}"
    return f"support {support}" if covered == UNKNOWN else f"{support} of {covered} right"


def _scores_text(labels: list[str], scores: list[float]) -> str:
    pairs = zip(labels, scores, strict=True)
    return "scores " + (
        ", ".join(f"{label} {score:+}" for label, score in pairs if score) or "none"
    )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


CONTINUED = "..."
_CELL_CHARACTERS = 30_000  # A spreadsheet cuts a cell off at 32,767.


def dump_csv(rules: RuleSet) -> str:
    """Return a row for each rule, then the fallback's row, which also holds the settings."""
    columns = _columns(*with_shadow(packed(rules)))
    output = io.StringIO()
    writer = csv.DictWriter(output, [*columns, "settings"], lineterminator="\n")
    writer.writeheader()
    writer.writerows(
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    )
    first, *further = _pieces(json.dumps(settings_of(rules), ensure_ascii=False))
    fallback = None if rules.default is None else _inert(rules.default)
    closing = display.closing_lines(packed(rules), exact=True)[-1]
    writer.writerow({"rule": closing, "conclusion": fallback, "settings": first})
    writer.writerows({"settings": piece} for piece in further)
    return output.getvalue()


def _columns(rules: PackedRules, is_shadow: Bools) -> dict[str, list[Any]]:
    counts = stored_counts(rules)
    texts = zip(display.rule_texts(rules, exact=True), _roles(rules, is_shadow), strict=True)
    columns: dict[str, list[Any]] = {
        "id": rules.ids.tolist(),
        "rule": [f"{text}  [{role}]" if role else text for text, role in texts],
        "conclusion": _conclusions(rules),
        "length": rules.lengths.tolist(),
    }
    if rules.values is not None:
        columns |= numeric_statistics(rules)
    else:
        for name, row in (("covered", counts.covered), ("support", counts.support)):
            columns[name] = [None if count == UNKNOWN else count for count in row.tolist()]
    if rules.weights is not None:
        columns["weight"] = list(map(_inert, rules.weights.tolist()))
    if rules.scores is not None:
        for label, scores in zip(rules.schema.classes, rules.scores.T.tolist(), strict=True):
            columns[f"score {value_text(label)}"] = scores
    return columns | identity_columns(rules)


def _conclusions(rules: PackedRules) -> list[Any]:
    if rules.values is not None:
        return list(rules.values.tolist())
    outcome = rules.schema.outcome
    conclusions = [
        _inert(next(iter(labels)) if len(labels) == 1 else conclusion_text(labels, outcome))
        for labels in rules.conclusions.labels(rules.schema)
    ]
    return [conclusions[index] for index in rules.conclusions.index.tolist()]


def _inert(value: Hashable) -> Any:
    """Escape control characters, and mark as text what a spreadsheet would take for a formula."""
    if is_number(value) and value != -math.inf:
        return value
    text = str(value)
    return as_text(text if text.isprintable() else value_text(text), numerals_too=True)


def _pieces(text: str) -> list[str]:
    starts = range(0, len(text), _CELL_CHARACTERS)
    pieces = [CONTINUED + text[start : start + _CELL_CHARACTERS] + CONTINUED for start in starts]
    pieces[0] = pieces[0].removeprefix(CONTINUED)
    pieces[-1] = pieces[-1].removesuffix(CONTINUED)
    return pieces
