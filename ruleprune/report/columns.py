"""Rules and their log, packed for the page's script; ``columns.js`` unpacks them.

The packing is gzip of a line of JSON and then each column of whole numbers, a byte plane at a
time. Text is a column of positions in a list of distinct texts, and a fraction counts small units.
"""

import base64
import gzip
import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ruleprune.core.packed import UNKNOWN, PackedRules
from ruleprune.core.policies import Mean
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Floats, Ints, Totals, distinct_rows, positions_of
from ruleprune.pruning.prune import PruneResult
from ruleprune.report.figures import Figure
from ruleprune.text.display import (
    conclusion_texts,
    condition_texts,
    name_texts,
    rule_texts,
    value_endings,
    weight_text,
)


class Texts(NamedTuple):
    """A column of text. The page sorts it by `codes`; -1 is an empty cell."""

    codes: Ints
    texts: list[str]


Columns = dict[str, Totals | Texts]


def rule_columns(rules: RuleSet, held_out: pd.DataFrame | None) -> Columns:
    """Return the rules with their known counts; `held_out` is an evaluation's `rule_counts`."""
    arrays = packed(rules)
    columns: Columns = {
        "id": rules.ids,
        "length": rules.lengths,
        "conditions": Texts(arrays.bodies.members, condition_texts(arrays)),
        "conclusion": _conclusions(arrays),
    }
    if arrays.bodies.ors is not None:
        columns["ors"] = arrays.bodies.ors.astype(np.int64)
    if arrays.names is not None:
        columns["name"] = factorized([name or None for name in name_texts(arrays)])
    is_numeric = rules.schema.is_regression
    for name in ("covered",) if is_numeric else ("covered", "support"):
        if ((counts := getattr(arrays.counts, name)) != UNKNOWN).any():
            columns[name] = counts
        if held_out is not None:
            columns[f"test_{name}"] = held_out[name].to_numpy()
    if is_numeric:
        for name, numbers in (("mean", arrays.counts.means), ("spread", arrays.counts.spreads)):
            if numbers is not None and not np.isnan(numbers).all():
                columns[name] = _figures(numbers)
        if held_out is not None:
            columns["test_mean"] = _figures(held_out["mean"].to_numpy())
    return columns


def factorized(texts: Any) -> Texts:
    """Return a column of texts, in which None is an empty cell."""
    codes, distinct = pd.factorize(np.asarray(texts, object))
    return Texts(codes, distinct.tolist())


def _conclusions(rules: PackedRules) -> Texts:
    if rules.schema.is_regression:
        return factorized(value_endings(rules))
    return Texts(rules.conclusions.index, conclusion_texts(rules))


def _figures(numbers: Floats) -> Texts:
    """Return numbers of any sign and size as texts that sort by value."""
    codes, distinct = pd.factorize(numbers, sort=True)
    spelt = factorized(list(map(Figure("").text, distinct.tolist())))
    return Texts(np.append(spelt.codes, -1)[codes], spelt.texts)


def weight_columns(rules: RuleSet) -> Columns:
    """Return what each rule counts for, lightest first, if the policy cares."""
    arrays = packed(rules)
    scored = arrays.is_scored
    held = arrays.scores if scored else arrays.weights
    matters = scored or arrays.policy.weigh_by or isinstance(arrays.policy, Mean)
    if held is None or not matters or not len(rules):
        return {}
    table = held.reshape(len(rules), -1)
    first, codes = distinct_rows(np.abs(table).max(axis=1) if scored else held, *table.T)
    texts = [weight_text(arrays, at).removeprefix("weight ") for at in first]
    return {"weight": Texts(codes, texts)}


def compressed(columns: Columns, **more: Any) -> str:
    """Return the columns, and `more` as JSON data, in Base64, which can hold no markup."""
    header: dict[str, Any] = {}
    planes = []
    for name, column in columns.items():
        numbers, texts = column if isinstance(column, Texts) else (column, None)
        unit = 1.0
        if numbers.dtype.kind == "f":
            unit = 10.0 ** (np.ceil(np.log10(numbers.max(initial=0) or 1)) - 12)
            numbers = np.where(numbers < 0, UNKNOWN, np.rint(numbers / unit)).astype(np.int64)
        least = int(numbers.min(initial=0))
        width = (int(numbers.max(initial=0)) - least).bit_length() // 8 + 1
        header[name] = {"size": len(numbers), "least": least, "width": width}
        header[name] |= {"unit": unit, "texts": texts}
        above = numbers - least
        planes += [(above >> 8 * plane).astype(np.uint8).tobytes() for plane in range(width)]
    content = b"".join([json.dumps({"columns": header, **more}).encode(), b"\n", *planes])
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()


def removed_columns(result: PruneResult, ids: Ints) -> Columns:
    """Return why these rules went, and where among the kept rules their stand-ins are."""
    log = result.log.rules
    removals = _entries(log, "removed", ids)
    columns: Columns = {"why": _reasons(removals)}
    if (stand_ins := _stand_in_places(result, removals)).max(initial=-1) >= 0:
        columns["stand_in"] = stand_ins
    if (changes := _reasons(_entries(log, "changed", ids))).texts:
        columns["remark"] = changes._replace(
            texts=[f"Changed by the step {text}" for text in changes.texts]
        )
    return columns


def kept_columns(result: PruneResult) -> Columns:
    """Return how many removed rules each kept one stands in for, and how it came to be."""
    kept, log = result.rules, result.log.rules
    places, columns = _stand_in_places(result, log), Columns()
    if (places >= 0).any():
        columns["stands_for"] = np.bincount(places[places >= 0], minlength=len(kept))
    changes = _reasons(_entries(log, "changed", kept.ids))
    before = positions_of(kept.ids, result.original.ids)
    changed = np.flatnonzero((changes.codes >= 0) & (before >= 0))
    remarks = np.full(len(kept), None)
    spellings = (
        rule_texts(packed(result.original[before[changed]])),
        rule_texts(packed(kept[changed])),
    )
    for at, was, now in zip(changed, *spellings, strict=True):
        # A refitted number is like a refitted weight: nearly every rule has one.
        is_refitted = kept.schema.is_regression and _body(was) == _body(now)
        if was != now and not is_refitted:
            remarks[at] = f"It was {was}. Changed by the step {changes.texts[changes.codes[at]]}"
    added = _entries(log, "added", kept.ids)["step"]
    for at in np.flatnonzero(added.notna()):
        remarks[at] = f"A new rule, added by the step {added.iloc[at]}."
    column = factorized(remarks)
    return columns | ({"remark": column} if column.texts else {})


def _body(rule: str) -> str:
    return rule.rpartition(" THEN ")[0]


def _entries(log: pd.DataFrame, action: str, ids: Ints) -> pd.DataFrame:
    """Return each rule's entry: its removal, or the first change to it; NaN where there is none."""
    return log[log["action"] == action].drop_duplicates("id").set_index("id").reindex(ids)


def _reasons(entries: pd.DataFrame) -> Texts:
    steps, reasons = entries["step"].cat, entries["reason"].cat
    logged, n_reasons = steps.codes.to_numpy() >= 0, len(reasons.categories)
    pairs = steps.codes.to_numpy(np.int64) * n_reasons + reasons.codes.to_numpy()
    codes = np.full(len(entries), -1)
    distinct, codes[logged] = np.unique(pairs[logged], return_inverse=True)
    step, reason = np.divmod(distinct, max(n_reasons, 1))
    texts = zip(steps.categories[step], reasons.categories[reason], strict=True)
    return Texts(codes, [f"{name}: {words}." for name, words in texts])


def _stand_in_places(result: PruneResult, entries: pd.DataFrame) -> Ints:
    named = entries["stand_in"]
    places = positions_of(named.to_numpy(np.int64, na_value=0), result.rules.ids)
    return np.where(named.isna(), -1, places)
