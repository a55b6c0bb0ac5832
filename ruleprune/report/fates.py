"""What became of each rule in a pruning, as columns of the page's lists."""

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide, matcher_of, packed
from ruleprune.engine.arrays import Floats, Ints, groups, positions_of
from ruleprune.metrics.classes import share
from ruleprune.pruning.prune import PruneResult
from ruleprune.report.columns import Listing, Texts, factorized, figures
from ruleprune.text.display import RISK, rule_texts, scale_of


def show_origins(kept: Listing, result: PruneResult) -> None:
    """Add how many removed rules each kept one stands in for, and how it came to be."""
    rules, log = result.rules, result.log.rules
    if ((places := _stand_in_places(result, log)) >= 0).any():
        counts = np.bincount(places[places >= 0], minlength=len(rules))
        kept.show("stands_for", "Stands in for", counts, hint="Removed rules whose place it takes")
    changes = _reasons(_entries(log, "changed", rules.ids))
    before = positions_of(rules.ids, result.original.ids)
    changed = np.flatnonzero((changes.codes >= 0) & (before >= 0))
    remarks = np.full(len(rules), None)
    texts = rule_texts(packed(result.original[before[changed]])), rule_texts(packed(rules[changed]))
    # On one scale, nearly every rule has a refitted number, which is no news.
    has_numbers = not rules.classes or scale_of(packed(rules))
    for at, was, now in zip(changed, *texts, strict=True):
        if was != now and not (has_numbers and _body(was) == _body(now)):
            remarks[at] = f"It was {was}. Changed by the step {changes.texts[changes.codes[at]]}"
    added = _entries(log, "added", rules.ids)["step"]
    are_all_new = len(rules) > 1 and added.notna().all()  # The steps say so once.
    for at in np.flatnonzero(added.notna() & (not are_all_new)):
        remarks[at] = f"A new rule, added by the step {added.iloc[at]}."
    kept.columns["remark"] = factorized(remarks)


def show_reasons(removed: Listing, result: PruneResult, rows: Dataset | None) -> None:
    """Add why each rule went, its stand-in, and what the kept rules make of its rows."""
    log, rules = result.log.rules, removed.rules
    removals, changes = (_entries(log, action, rules.ids) for action in ("removed", "changed"))
    removed.show("why", "Why it went", _reasons(removals), kind="text main why")
    steps = removals["step"].cat.remove_unused_categories().cat
    removed.filter_by("step", "Step", Texts(steps.codes.to_numpy(np.int64), [*steps.categories]))
    codes, texts = _reasons(changes)
    removed.columns["remark"] = Texts(codes, [f"Changed by the step {text}" for text in texts])
    stand_ins = _stand_in_places(result, removals)
    if (stand_ins >= 0).any():
        removed.show("stand_in", "Stand-in", stand_ins, kind="wraps")
    if rows is None or not len(rules):
        return
    own = removed.columns["own_rows"] = matcher_of(rules, rows).covered()
    if (stand_ins >= 0).any():
        shares = share(_shared_rows(rules, result.rules, stand_ins, rows), own)
        # Rounded down, so that 100% means every row.
        column = figures(np.floor(100 * shares + 1e-9), "on {:.0f}% of its rows".format)
        removed.show("overlap", "Stand-in's share", column, under="stand_in")
    # Only a rule that concludes one class has an answer to compare with the kept rules'.
    conclusions = packed(rules).conclusions
    has_answers = rules.classes and (conclusions.sets.sum(axis=1)[conclusions.index] == 1).all()
    if has_answers and scale_of(packed(rules)) != RISK:
        removed.columns["lost"], removed.columns["missed"] = _lost_rows(rules, result.rules, rows)


def _shared_rows(rules: RuleSet, kept: RuleSet, stand_ins: Ints, rows: Dataset) -> Floats:
    """Count the rows of each rule on which its stand-in fires too; NaN if it has none."""
    matcher, shared = matcher_of(rules, rows), np.full(len(rules), np.nan)
    for place, own in groups(stand_ins + 1).items():
        if place:
            fired = matcher_of(kept[[place - 1]], rows).first_hits(np.zeros(1, np.int64)) >= 0
            shared[own] = matcher.take(own).on_rows(np.flatnonzero(fired)).covered()
    return shared


def _lost_rows(rules: RuleSet, kept: RuleSet, rows: Dataset) -> tuple[Floats, Floats]:
    """Count each rule's rows that the kept ones give another class, and where that is wrong."""
    rows, (lost, missed) = rows.under(kept.schema), np.zeros((2, len(rules)))
    matcher, predicted = matcher_of(rules, rows), decide(kept, rows).final
    for label, own in groups(packed(rules).own_classes).items():
        others = np.flatnonzero(predicted != label)
        is_right = 1 * (rows.labels[others] == label)
        counts = matcher.take(own).on_rows(others).class_counts(is_right, 2)
        lost[own], missed[own] = counts.sum(axis=1), counts[:, 1]
    return lost, missed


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
