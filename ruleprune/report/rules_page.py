"""The pages on a pruning and on a rule set."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.packed import UNKNOWN
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import Schema
from ruleprune.errors import RulePruneError
from ruleprune.metrics.classes import Costs, cost_matrix
from ruleprune.plots.frontier import plot_alert_frontier, plot_frontier
from ruleprune.plots.rankings import plot_length_support
from ruleprune.pruning.prune import PruneResult
from ruleprune.pruning.stand_ins import MAX_KEPT
from ruleprune.ranking.from_rules import rule_frequency
from ruleprune.ranking.lookup import RankingLike, resolve_ranking
from ruleprune.report.columns import (
    Columns,
    compressed,
    kept_columns,
    removed_columns,
    rule_columns,
    weight_columns,
)
from ruleprune.report.figures import FIGURES, Scores, figure_of
from ruleprune.report.page import picture, render
from ruleprune.report.trial import model, obstacle, policy_facts
from ruleprune.text.display import closing_lines, counted, rules_text, summary

MOST_ATTRIBUTES = 200


def ranking_table(
    ranking: RankingLike | None, train: Dataset | None, sets: dict[str, RuleSet]
) -> dict[str, Any]:
    """Rank by the rows and the first of the sets, and count each set's rules on each attribute."""
    first = next(iter(sets.values()))
    if ranking is None:
        ranking = _usual_ranking(train, first)
    frame = resolve_ranking(ranking, train, None, first).to_frame()
    # A refined rule may use a column that a ranking by the given rules does not know.
    unranked = {name for rules in sets.values() for name in rules.attributes} - {
        *frame["attribute"]
    }
    if unranked:
        last = pd.DataFrame({"attribute": sorted(unranked), "position": "", "score": np.nan})
        frame = pd.concat([frame, last], ignore_index=True)
    uses = [
        rule_frequency(rules, None).to_frame().set_index("attribute") for rules in sets.values()
    ]
    counts = np.column_stack([use["score"].reindex(frame["attribute"]).fillna(0) for use in uses])
    scores = frame["score"].to_numpy()
    # Bars would mislead where the order is not that of the scores, as under MREVM.
    has_bars = np.isfinite(scores).all() and (np.diff(scores) <= 1e-9).all() and (scores > 0).any()
    frame = frame.assign(
        uses=counts.astype(int).tolist(),
        bar=np.maximum(scores, 0) / scores.max() if has_bars else None,
        score=["" if np.isnan(score) else f"{score:.4g}".replace("inf", "∞") for score in scores],
    )
    name = ranking if isinstance(ranking, str) else getattr(ranking, "__name__", "")
    return {
        "name": name,
        "sets": list(sets),
        "rows": frame[:MOST_ATTRIBUTES].to_dict("records"),
        "size": len(frame),
    }


def _usual_ranking(train: Dataset | None, rules: RuleSet) -> str:
    if not train or rules.schema.is_regression:
        return "mrevm"
    return "info_gain" if np.count_nonzero(train.class_sizes) > 1 else "mrevm"


Labelled = tuple[Table, Labels] | Dataset

_HALF_WIDTH = (6.2, 4.2)


@dataclass(frozen=True, eq=False)
class PageInputs:
    """What a page may draw on, besides the rules."""

    train: Dataset | None
    test: Dataset | None
    ranking: RankingLike | None
    costs: Costs | None
    value: str | None = None
    positive: Hashable | None = None

    def __post_init__(self) -> None:
        if self.train and self.test and self.train.X.equals(self.test.X):
            raise RulePruneError(
                "the test rows are the training rows, so they are not held out. Give other rows, "
                "or no test."
            )

    def score(self, rules: RuleSet, rows: Dataset, metric: str = "") -> Scores:
        """Return a set's figures on one of the tables."""
        options = {"costs": self.costs, "value": self.value, "positive": self.positive}
        return Scores.of(rules, rows, metric, **options)

    def scores(self, sets: dict[str, RuleSet], metric: str = "") -> dict[str, dict[str, Scores]]:
        """Return the figures by table, and then by set."""
        named = {"held-out": self.test, "training": self.train}
        return {
            table: {name: self.score(rules, rows, metric) for name, rules in sets.items()}
            for table, rows in named.items()
            if rows is not None
        }

    def yardstick(self, scores: dict[str, dict[str, Scores]]) -> dict[str, Any] | None:
        """Return what answering without rules scores on the headline's rows, in its figure."""
        if (rows := self.test or self.train) is None:
            return None
        now = next(iter(scores.values()))["now"]
        key = now.keys[0]
        if key == "value_caught":
            return {"text": now.texts["alert_rate"]}
        if key in ("auc", "log_loss"):
            return {"text": FIGURES[key].text(0.5 if key == "auc" else entropy(rows.class_sizes))}
        if rows.schema.is_regression:
            constant = RuleSet([], rows.schema, "sum", intercept=rows.mean_target)
            return {"text": self.score(constant, rows).texts[key]}
        label = rows.class_sizes.argmax()
        if key == "cost" and self.costs is not None:
            label = (rows.class_sizes @ cost_matrix(self.costs, rows.classes)).argmin()
        schema = replace(rows.schema, classes=tuple(rows.classes))
        constant = RuleSet([], schema, default=rows.classes[label])
        return {"text": self.score(constant, rows).texts[key], "label": rows.classes[label]}


def as_dataset(argument: str, rows: Labelled | None, schema: Schema) -> Dataset | None:
    """Return the rows that were given for an argument, if any."""
    if rows is None or isinstance(rows, Dataset):
        return rows and rows.under(schema)
    if not (isinstance(rows, tuple | list) and len(rows) == 2):
        raise RulePruneError(f"{argument} must be a pair, (X, y).")
    return Dataset.labelled(schema, *rows)


def pruning_page(result: PruneResult, given: PageInputs, title: str | None) -> str:
    """Return the page on a pruning."""
    original, kept = result.original, result.rules
    frontier, budgets = result.frontier, result.alert_frontier
    metric = "" if frontier is None else frontier.attrs["metric"]
    sets = {"given": original, "now": kept}
    if original.policy != kept.policy and not original.schema.is_regression:
        sets["baseline"] = result.baseline
    scores = given.scores(sets, metric)
    gone = ~np.isin(original.ids, kept.ids)
    held_out = scores["held-out"]["given"].rule_counts[gone] if given.test else None
    removed = rule_columns(original[gone], held_out) | removed_columns(result, original.ids[gone])
    return render(
        "pruning.html",
        title=title or f"From {counted(len(original), 'rule')} to {len(kept):,}",
        **_shared(sets, scores, given, kept_columns(result)),
        notes=result.notes,
        steps=result.log.steps.to_dict("records"),
        frontier=frontier is not None and picture(partial(plot_frontier, frontier), _HALF_WIDTH),
        sizes=_sizes(result, given, metric),
        estimated=figure_of(metric),
        budgets=[] if budgets is None else budgets.to_dict("records"),
        by_budget=budgets is not None and picture(partial(plot_alert_frontier, budgets)),
        spread=_spread(original, kept),
        removed=compressed(removed),
        has_stand_ins="stand_in" in removed,
        most_kept=MAX_KEPT,
        n_removed=int(gone.sum()),
    )


def rules_page(rules: RuleSet, given: PageInputs, title: str | None) -> str:
    """Return the page on a rule set."""
    sets = {"now": rules.with_stats(given.train) if given.train else rules}
    return render(
        "rules.html",
        title=title or f"A set of {counted(len(rules), 'rule')}",
        **_shared(sets, given.scores(sets), given, {}),
        spread=_spread(sets["now"], None),
    )


def _shared(
    sets: dict[str, RuleSet], scores: dict[str, dict[str, Scores]], given: PageInputs, more: Columns
) -> dict[str, Any]:
    """Return what both pages show; ``sets["now"]`` is the set that they list."""
    rules = sets["now"]
    held_out = scores["held-out"]["now"] if given.test else None
    users = {"rules before": sets["given"], "kept rules": rules} if "given" in sets else None
    why_not = obstacle(rules)
    return {
        "sets": sets,
        "scores": scores,
        "yardstick": given.yardstick(scores),
        "figures": FIGURES,
        "is_numeric": rules.schema.is_regression,
        "summary": summary(packed(rules)),
        "kept": _listed(rules, held_out, more, model=None if why_not else model(rules)),
        "policy": policy_facts(rules),
        "obstacle": why_not,
        "as_text": rules_text(packed(rules)),
        "ranking": ranking_table(given.ranking, given.train, users or {"rules": rules}),
    }


def _listed(rules: RuleSet, held_out: Scores | None, more: Columns, **data: Any) -> str:
    """Pack a whole set, with its start and fallback."""
    columns = rule_columns(rules, held_out and held_out.rule_counts) | weight_columns(rules) | more
    return compressed(columns, closing=closing_lines(packed(rules)), **data)


def _sizes(result: PruneResult, given: PageInputs, metric: str) -> list[dict[str, Any]]:
    """Return the frontier's rows, each with its rules and their held-out figures."""
    if result.frontier is None:
        return []
    chosen, sizes = result.frontier.query("chosen")["rules"].item(), []
    for row in result.frontier.drop_duplicates("rules", keep="last").to_dict("records"):
        rules = result.rules_at(row["rules"])
        held_out = given.score(rules, given.test, metric) if given.test else None
        listed = {"held_out": held_out, "data": _listed(rules, held_out, {})}
        sizes.append({**row, **listed, "chosen": row["rules"] == chosen})
    return sizes


def _spread(rules: RuleSet, kept: RuleSet | None) -> str | None:
    if not len(rules) or (packed(rules).counts.support == UNKNOWN).any():
        return None
    if kept is not None:
        kept = kept[packed(kept).counts.support != UNKNOWN]
    return picture(partial(plot_length_support, rules, kept=kept), _HALF_WIDTH)
