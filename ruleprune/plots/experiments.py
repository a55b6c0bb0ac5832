"""Plots that compare the methods of a study."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ruleprune.engine.arrays import Floats
from ruleprune.plots.style import (
    BLUE,
    COLOURS,
    FAINT,
    INK,
    is_narrow,
    literal,
    prepared,
    set_heading,
)

_STROKES = (("-", "o"), ("--", "s"), (":", "^"), ("-.", "D"), ("-", "x"), ("--", "v"))
_LONGEST_NAME = 44


def plot_sizes(means: pd.DataFrame, metric: str, in_percent: bool, ax: Axes | None = None) -> Axes:
    """Draw a line for each method of `means`, which is sizes by methods."""
    ax = prepared(ax, figure_size(means.shape[1]))
    # Methods that end in one ranking share a colour, and those of one recipe a stroke.
    parts = [name.rpartition(" / ") for name in means.columns]
    colours = dict(zip(dict.fromkeys(part[2] for part in parts), cycle([*COLOURS, INK, "#999999"])))
    strokes = dict(zip(dict.fromkeys(part[0] for part in parts), cycle(_STROKES)))
    lines = []
    for (recipe, _, ranking), (_, scores) in zip(parts, means.items(), strict=True):
        style, marker = strokes[recipe]
        lines += ax.plot(scores, color=colours[ranking], ls=style, marker=marker, ms=4, lw=1.5)
    ax.set_xscale("log")
    ax.set_xticks(means.index, map(str, means.index))
    ax.minorticks_off()
    if in_percent:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.set(xlabel="most rules allowed", ylabel=literal(f"mean held-out {metric}", _LONGEST_NAME))
    names = [literal(name, _LONGEST_NAME) for name in means.columns]
    place: dict[str, Any] = {"loc": (1.02, 0)}
    if is_narrow(ax):  # The legend goes below, and the figure grows by its lines.
        figure: Any = ax.figure
        figure.set_figheight(3.4 + 0.2 * len(names))
        place = {"loc": "upper center", "bbox_to_anchor": (0.4, 0), "borderaxespad": 4}
    ax.legend(lines, names, frameon=False, fontsize=9, handlelength=3, **place)
    set_heading(ax, "Methods at equal size", "Each set was chosen without the test rows.")
    return ax


def plot_critical_difference(ranks: pd.Series, distance: float, ax: Axes | None = None) -> Axes:
    """Draw mean ranks, best first, with a bar over methods that lie within `distance`."""
    n_methods = len(ranks)
    ax = prepared(ax, figure_size(n_methods))
    # On a phone all names go to the right.
    n_left, longest = (0, 24) if is_narrow(ax) else ((n_methods + 1) // 2, _LONGEST_NAME)
    runs = _close_runs(ranks.to_numpy(), distance)
    first_label, margin = 0.4 * len(runs) + 0.9, 0.03 * (n_methods - 1)
    for at, (name, rank) in enumerate(ranks.items()):
        on_left, shown = at < n_left, literal(name, longest)
        x = 1 - margin if on_left else n_methods + margin
        y = first_label + (at if on_left else n_methods - 1 - at)
        ax.plot([rank, rank, x], [0, y, y], color=FAINT, lw=0.9, clip_on=False)
        label = f"{shown}  {rank:.2f} " if on_left else f" {rank:.2f}  {shown}"
        ax.text(x, y, label, ha="right" if on_left else "left", va="center", size=9, color=INK)
    for at, run in enumerate(runs):
        ax.plot(run, [0.4 * at + 0.5] * 2, color=BLUE, lw=4, solid_capstyle="round", clip_on=False)
    ax.set(
        xlim=(1, n_methods),
        ylim=(first_label + max(n_left, n_methods - n_left) - 0.5, 0),
        yticks=[],
    )
    ax.set_xticks(range(1, n_methods + 1, 1 + n_methods // 16))
    ax.xaxis.tick_top()
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, color=FAINT)
    ax.set_title("Mean rank; 1 is best", size=11, color=INK, wrap=True)
    remark = f"A bar joins methods that lie within the critical difference, {distance:.2f}."
    ax.set_xlabel(textwrap.fill(remark, 30 if is_narrow(ax) else 99), size=8.5, color=FAINT)
    return ax


def figure_size(n_methods: int) -> tuple[float, float]:
    """Return the size of a figure that has room for the methods' names."""
    return 9, max(3.6, 0.21 * n_methods + 1.4)


def _close_runs(ranks: Floats, distance: float) -> list[tuple[float, float]]:
    """Return the ends of the longest runs of rising ranks that span less than the distance."""
    lasts, firsts = np.unique(np.searchsorted(ranks, ranks + distance) - 1, return_index=True)
    return [(ranks[a], ranks[b]) for a, b in zip(firsts, lasts, strict=True) if a < b]
