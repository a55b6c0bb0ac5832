"""The page on a scorecard."""

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.pruning.scorecard import Scorecard
from ruleprune.report.columns import compressed, rule_columns
from ruleprune.report.figures import FIGURES
from ruleprune.report.page import render
from ruleprune.report.rules_page import PageInputs
from ruleprune.report.trial import model, obstacle
from ruleprune.text.display import counted
from ruleprune.text.rendering import conclusion_text


def scorecard_page(card: Scorecard, given: PageInputs, title: str | None) -> str:
    """Return the page."""
    rules, risks = card.rules, card.risks.set_index("score")
    if given.test:
        risks = risks.join(_held_out(card, given.test)).fillna({"test_rows": 0})
    scale = {"points": card.points["points"].tolist(), "start": card.start}
    scale |= {"unit": card.unit, "offset": card.offset}
    why_not, sets = obstacle(rules), {"now": rules}
    scores = given.scores(sets, "auc")
    return render(
        "scorecard.html",
        title=title or f"A scorecard of {counted(len(rules), 'rule')}",
        outcome=conclusion_text([card.positive], rules.schema.outcome),
        start=card.start,
        odds=float(np.exp(card.unit)),
        points=card.points.assign(name=card.points.get("name", "")).fillna("").to_dict("records"),
        risks=risks.reset_index().to_dict("records"),
        sets=sets,
        scores=scores,
        yardstick=given.yardstick(scores),
        figures=FIGURES,
        obstacle=why_not,
        data=not why_not and compressed(rule_columns(rules, None), model=model(rules), card=scale),
    )


def _held_out(card: Scorecard, test: Dataset) -> pd.DataFrame:
    """Return the rows with each score, and the share of them that is positive."""
    is_positive = test.labels == card.rules.schema.outcome.position(card.positive)
    rows = pd.DataFrame(
        {"all": test.weights_or_ones, "positive": test.weights_or_ones * is_positive}
    )
    sums = rows.groupby(card.score(test)).sum()
    return pd.DataFrame({"test_rows": sums["all"], "test_observed": sums["positive"] / sums["all"]})
