"""The page on an audit."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.audits import display
from ruleprune.audits.audit import Audit
from ruleprune.audits.sheet import written_texts
from ruleprune.engine.arrays import Floats
from ruleprune.plots.frontier import plot_periods
from ruleprune.report.page import picture, render
from ruleprune.text.display import counted

_MOST_POINTS = 24


def audit_page(audit: Audit, title: str | None) -> str:
    """Return the page on an audit."""
    table, periods = audit.table, audit.period_totals
    rows = display.as_texts(table).assign(
        name=table.index,
        rule=written_texts(audit.rules).loc[table.index].to_numpy(),
        allows=~table["flags"].to_numpy(),
        line=_lines(audit),
    )
    is_dated = periods is not None and periods.index.notna().sum() > 1
    return render(
        "audit.html",
        title=title or f"An audit of {counted(len(table), 'rule')}",
        summary=display.headline(len(table), audit.totals),
        verdicts=display.verdict_counts(table, audit.disabled),
        rules=rows.to_dict("records"),
        columns=set(rows.columns),
        disabled=audit.disabled,
        by_period=is_dated and picture(partial(plot_periods, periods), (9, 3.6)),
        periods=_totals(periods),
        groups=_totals(audit.group_totals),
    )


def _totals(totals: pd.DataFrame | None) -> Any:
    return None if totals is None else display.as_texts(totals).to_dict("split")


def _lines(audit: Audit) -> list[str]:
    """Return each rule's precision through time, as an SVG path in the unit square."""
    if audit.periods is None or audit.period_totals is None:
        return [""] * len(audit.table)
    dated = audit.period_totals.index.notna()
    starts = np.arange(dated.sum())[:: dated.sum() // (_MOST_POINTS + 1) + 1]
    fired, caught = (
        np.add.reduceat(audit.periods[name].to_numpy().reshape(-1, len(dated))[:, dated], starts, 1)
        for name in ("fired", "caught")
    )
    return list(map(_line, fired, caught))


def _line(fired: Floats, caught: Floats) -> str:
    points = (
        f"{at / max(len(fired) - 1, 1):.2f},{1 - caught[at] / fired[at]:.2f}"
        for at in np.flatnonzero(fired)
    )
    return f"M{' '.join(points)}" if fired.any() else ""
