"""An audit's figures as people read them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ruleprune.audits.verdicts import KINDS, kind_of
from ruleprune.text.display import counted

SHARES = (
    *("precision", "precision_low", "precision_high", "value_share", "value_alone_share"),
    *("overlap", "trend", "recall"),
)
_BRIEF = ["fired", "caught", "precision", "value_share", "fired_alone", "caught_alone", "verdict"]


def figure_text(column: str, cell: Any) -> str:
    """Write a cell of an audit's tables."""
    if isinstance(cell, str) or pd.isna(cell):
        return cell if isinstance(cell, str) else ""
    if column == "overlaps_with":
        return str(cell)
    if column == "alert_rate":
        return f"{cell:.2%}"
    if column in SHARES:
        return f"{cell:+.1%}" if column == "trend" else f"{cell:.1%}"
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"


def verdict_counts(table: pd.DataFrame, disabled: Sequence[Any]) -> dict[str, int]:
    """Count the rules with each kind of verdict that occurs."""
    counts = Counter(map(kind_of, table["verdict"])) + Counter(disabled=len(disabled))
    return {
        kind.removesuffix(" of").removesuffix(" by"): counts[kind] for kind in KINDS if counts[kind]
    }


def headline(n_rules: int, totals: Mapping[str, float]) -> str:
    """Say what the whole book does."""
    of_value = totals["value_share"]
    return (
        f"With {counted(n_rules, 'rule')}, the book flags {totals['alert_rate']:.2%} of "
        f"{totals['rows']:,.12g} rows and catches {totals['caught']:,.12g} of the "
        f"{totals['positives']:,.12g} positive ones"
        + ("." if pd.isna(of_value) else f", with {of_value:.1%} of their value.")
    )


def as_texts(table: pd.DataFrame) -> pd.DataFrame:
    """Return one of an audit's tables as text, without its empty columns."""
    shown = table.dropna(axis=1, how="all")
    texts = {name: [figure_text(name, cell) for cell in column] for name, column in shown.items()}
    return pd.DataFrame(texts, shown.index.astype(object).fillna("(missing)").rename(None))


def brief(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Return the main columns of the first rules as text."""
    return as_texts(table[_BRIEF].head(most))
