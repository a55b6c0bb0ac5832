"""Captioned tables of text, for a terminal or a notebook, as Markdown and as LaTeX."""

import re
import textwrap
from collections import Counter
from itertools import groupby
from typing import Any

import pandas as pd

from ruleprune.io.markup import ROWS_A_PAGE, booktabs_table, markdown_table, markdown_text
from ruleprune.text.display import html_of

Tables = dict[str, pd.DataFrame]

_WIDTH = 100
_LATEX_WIDTH = 84  # The characters of small type that the line of an article holds.
_LINES_OF_A_HEADER = 5
_FLOATS_AT_ONCE = 40  # LaTeX holds back at most 52.
_FIGURE = re.compile(r"[-+<\d. /()]*(?:to -?[\d.]+)?")


def noted(frame: pd.DataFrame, note: str, **layout: Any) -> pd.DataFrame:
    """Return a table of text with its note, and any ``bold`` cells, ``footers`` and ``keys``.

    The keys are the first columns, which each part of a table that is too wide repeats.
    """
    frame = frame.reset_index(drop=True)
    frame.attrs = {"note": note, **layout}
    return frame


def p_value(p: float) -> str:
    """Return a probability as tables show it."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def plain_text(tables: Tables) -> str:
    """Return the tables as aligned text."""
    return "\n\n".join(
        "\n".join(
            [
                caption,
                *map(_aligned, _panels(frame, _WIDTH)),
                *textwrap.wrap(frame.attrs["note"], _WIDTH),
            ]
        )
        for caption, frame in tables.items()
    )


def _aligned(frame: pd.DataFrame) -> str:
    if frame.columns.nlevels > 1:
        return "\n".join(map(str.rstrip, frame.to_string(index=False).splitlines())).lstrip("\n")
    columns = [
        [(str.ljust if is_text else str.rjust)(cell, max(map(len, cells))) for cell in cells]
        for (name, column), is_text in zip(frame.items(), text_columns(frame), strict=True)
        for cells in [[name, *column]]
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def html(tables: Tables) -> str:
    """Return the tables for a notebook."""
    return "".join(html_of(caption, it, it.attrs["note"]) for caption, it in tables.items())


def markdown(tables: Tables) -> str:
    """Return a section for each table."""
    return "\n".join(
        f"## {markdown_text(caption)}\n\n{markdown_table(*_laid_out(frame), _bold(frame))}\n\n"
        f"{frame.attrs['note']}\n"
        for caption, frame in tables.items()
    )


def latex(tables: Tables) -> str:
    """Return a table in booktabs for each, with its label. A wide one is cut and stacked."""
    lines, labels = [r"% Needs \usepackage{booktabs,longtable}."], Counter[str]()
    for caption, whole in tables.items():
        label = "tab:" + re.sub("[^a-z0-9]+", "-", caption.lower()).strip("-")
        panels = list(map(_laid_out, _panels(whole, _LATEX_WIDTH)))
        at_once = max(ROWS_A_PAGE // (len(whole) + _LINES_OF_A_HEADER), 1)
        for part in range(0, len(panels), at_once):
            title = f"{caption}, continued." if part else f"{caption}. {whole.attrs['note']}"
            labels[label] += 1
            own = f"{label}:{labels[label]}" if labels[label] > 1 else label
            n_footers = whole.attrs.get("footers", 0)
            stacked = panels[part : part + at_once]
            lines += [booktabs_table(stacked, title, own, _bold(whole), n_footers), ""]
            if labels.total() % _FLOATS_AT_ONCE == 0:
                lines += [r"\clearpage", ""]
    return "\n".join(lines)


def _laid_out(frame: pd.DataFrame) -> tuple[dict[Any, list[str]], list[str]]:
    columns = dict(zip(frame.columns, frame.to_numpy().T.tolist(), strict=True))
    return columns, ["l" if is_text else "r" for is_text in text_columns(frame)]


def _bold(frame: pd.DataFrame) -> Any:
    return frame.attrs.get("bold", ())


def _panels(frame: pd.DataFrame, width: int) -> list[pd.DataFrame]:
    """Cut a wide table with keys into narrower ones, between groups of columns that fit."""
    if not (n_keys := frame.attrs.get("keys")):
        return [frame]
    names = [name if isinstance(name, tuple) else (at, name) for at, name in enumerate(frame)]
    widths = [
        2 + max(map(len, [name[1], *cells]))
        for name, cells in zip(names, frame.to_numpy().T, strict=True)
    ]
    room, panels = width - sum(widths[:n_keys]), list[list[int]]([[]])
    for _, run in groupby(range(n_keys, len(names)), lambda at: names[at][0]):
        group = list(run)
        for block in [group] if sum(widths[at] for at in group) <= room else [[at] for at in group]:
            if panels[-1] and sum(widths[at] for at in panels[-1] + block) > room:
                panels.append([])
            panels[-1] += block
    return [frame.iloc[:, [*range(n_keys), *panel]] for panel in panels]


def text_columns(frame: pd.DataFrame) -> list[bool]:
    """Tell which columns hold text, and so align to the left."""
    return [not all(map(_FIGURE.fullmatch, cells)) for cells in frame.to_numpy().T]
