"""Pictures for ranking experiments: rankings, sweeps, and rules by length and support."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import PercentFormatter

from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError, check_count
from ruleprune.plots import style
from ruleprune.ranking.consensus import Order
from ruleprune.ranking.ranking import Ranking
from ruleprune.text.display import counted

_GREY = "#BBBBBB"


def plot_rankings(rankings: Mapping[str, Order], ax: Axes | None = None, *, top: int = 15) -> Axes:
    """Draw rankings as columns, with a line from each attribute to its place in the next.

    The first ranking's best attributes have colours. A line that leaves the picture leads to a
    place beyond `top`.

    Parameters
    ----------
    rankings : mapping of title to Ranking or list of names
    ax : matplotlib.axes.Axes, optional
    top : int
        How many places to show.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = plot_rankings({"mine": ["a", "b"], "yours": ["b", "a"]}, Figure().subplots())
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['mine', 'yours']
    """
    check_count("top", top)
    if not isinstance(rankings, Mapping) or not rankings:
        raise RulePruneError("give rankings under their titles, as {'InfoGain': ranking, ...}.")
    orders = [Ranking(each).attributes for each in rankings.values()]
    top = min(top, max(1, *map(len, orders)))
    ax = style.prepared(ax, figure_size(len(orders), top))
    colours = dict(zip(orders[0], style.COLOURS, strict=False))
    room = int(9 * ax.bbox.width / ax.figure.dpi / len(orders))
    labels = [[style.literal(name, max(room, 12)) for name in order[:top]] for order in orders]
    longest = max((len(label) for column in labels for label in column), default=0)
    half = min(0.05 + 0.28 * longest / max(room, 1), 0.38)
    for column, order in enumerate(orders):
        for place, (name, label) in enumerate(zip(order, labels[column], strict=False), 1):
            weight = "bold" if name in colours else "normal"
            ink = colours.get(name, style.INK)
            ax.text(column, place, label, ha="center", va="center", size=9, c=ink, weight=weight)
    for column, pair in enumerate(pairwise(orders)):
        _draw_links(ax, (column + half, column + 1 - half), *pair, top, colours)
    ax.set(xlim=(-0.4, len(orders) - 0.6), ylim=(top + 0.6, 0.4))
    ax.set_xticks(range(len(orders)), [style.literal(title) for title in rankings])
    ax.set_yticks(range(1, top + 1))
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.tick_params("x", labelsize=10.5)
    ax.tick_params("y", labelcolor=style.FAINT)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def figure_size(n_rankings: int, n_places: int) -> tuple[float, float]:
    """Return the size of a figure that has room for the rankings."""
    return max(2.1 * n_rankings, 4), 0.28 * n_places + 0.6


def _draw_links(
    ax: Axes,
    span: tuple[float, float],
    left: list[str],
    right: list[str],
    top: int,
    colours: dict[str, str],
) -> None:
    along = np.linspace(0, 1, 24)
    eased, ends = along**2 * (3 - 2 * along), {name: at for at, name in enumerate(right, 1)}
    for begin, name in enumerate(left, 1):
        if name in ends and min(begin, ends[name]) <= top:
            first, last = min(begin, top + 3), min(ends[name], top + 3)
            look = (colours[name], 1.8, 3) if name in colours else (_GREY, 0.9, 2)
            x, y = span[0] + (span[1] - span[0]) * along, first + (last - first) * eased
            ax.plot(x, y, color=look[0], lw=look[1], zorder=look[2])


_OPTIMISM = "Optimistic: each step's support floor was chosen on the rows that score it."
_CHOICE = "The best step was chosen on the rows that score it."
_STEPS = {
    "attributes": "best attributes allowed",
    "qm": "QM levels recalled",
    "length": "conditions allowed in a rule",
}
_MOST_MARKERS = 40


def plot_sweep(curve: Any, ax: Axes | None = None) -> Axes:
    """Draw a `Sweep`'s metric, and on a second scale its numbers of rules, against the step.

    The step that scores best with the fewest rules is ringed.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from ruleprune import Condition, Rule, RuleSet, sweep
    >>> rules = RuleSet([Rule([Condition("x0", ">", 1)], "high", support=4)], default="low")
    >>> curve = sweep(rules, ["x0"], [[0], [2]], ["low", "high"])
    >>> plot_sweep(curve, Figure().subplots()).get_title("left")
    'At best 100.0%, with 1 rule at step 1'
    """
    ax, table = style.prepared(ax), curve.table
    marker = "o" if len(table) <= _MOST_MARKERS else ""
    scores, name = table[curve.metric], style.literal(curve.figure.label, 40)
    ax.plot(table.step, scores, color=style.BLUE, marker=marker, ms=4, label=name)
    if curve.figure.style == "percent":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel(f"{name} (optimistic)" if curve.floor else name, color=style.BLUE)
    ax.set_xlabel(_STEPS.get(curve.by, f"levels of {style.literal(curve.by)}"))
    if len(table) > 200:
        ax.set_xscale("log")
        style.count_ticks(ax.xaxis, len(table))
    else:
        style.whole_ticks(ax.xaxis)
    if table.empty:
        style.set_heading(ax, "There are no rules to sweep")
        return ax
    best = table.iloc[np.lexsort([table["rules"], curve.figure.as_loss(scores)])[0]]
    ax.plot(
        best.step, best[curve.metric], "o", ms=11, mfc="none", color=style.INK, label="best step"
    )
    size = counted(int(best.rules), "rule")
    title = (
        f"At best {curve.figure.text(best[curve.metric])}, with {size} at step {int(best.step):,}"
    )
    style.set_heading(ax, title, _OPTIMISM if curve.floor else _CHOICE)
    style.legend_below(ax, _draw_sizes(ax, table))
    return ax


def _draw_sizes(ax: Axes, table: pd.DataFrame) -> Axes:
    sizes, most = ax.twinx(), max(table.recalled.max(), 2)
    for column, dashes, label in (("recalled", ":", "recalled"), ("rules", "-", "over the floor")):
        counts = table[column].where(table[column] > 0)
        sizes.plot(table.step, counts, dashes, color=style.ORANGE, lw=1.2, label=f"rules {label}")
    # The room above keeps these lines clear of the accuracy, which soon runs along the top.
    sizes.set(yscale="log", ylim=(0.8, most**1.3))
    sizes.set_ylabel("rules", color=style.ORANGE)
    style.count_ticks(sizes.yaxis, most**1.3)
    sizes.spines[:].set_visible(False)
    sizes.tick_params(length=0, labelsize=9)
    return sizes


_MOST_BINS = 60
_WIDE_SUPPORT = 200
_SHADES = LinearSegmentedColormap.from_list("rules", ["#D6E8F4", style.BLUE, "#00263D"])


def plot_length_support(
    rules: RuleSet, ax: Axes | None = None, *, kept: RuleSet | None = None
) -> Axes:
    """Shade a grid of rule length and training support by the number of rules in each cell.

    Parameters
    ----------
    rules : RuleSet
        With training counts. The picture is as clear for a million rules as for ten.
    ax : matplotlib.axes.Axes, optional
    kept : RuleSet, optional
        Rules to mark, such as those that pruning left.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from ruleprune import Rule
    >>> rules = RuleSet([Rule([], "yes", support=9), Rule([], "yes", support=2)])
    >>> plot_length_support(rules, Figure().subplots()).get_title("left")
    '2 rules by length and support'
    """
    marked = rules[:0] if kept is None else kept
    supports = np.concatenate([rules.support, marked.support])
    ax, wide = style.prepared(ax), supports.max(initial=0) > _WIDE_SUPPORT
    across, up = _edges(supports, wide), _edges(np.r_[rules.lengths, marked.lengths], False)
    counts = np.histogram2d(rules.lengths, rules.support, [up, across])[0]
    most = max(counts.max(), 2)
    cells = ax.pcolormesh(
        across, up, np.ma.masked_equal(counts, 0), norm=LogNorm(1, most), cmap=_SHADES
    )
    cells.set(edgecolor="white", linewidth=0.4)
    style.counts_across(ax, across[-1], wide)
    style.whole_ticks(ax.yaxis)
    scale = ax.figure.colorbar(cells, ax=ax, label="rules in a cell", aspect=30, pad=0.02)
    style.count_ticks(scale.ax.yaxis, most)
    scale.ax.tick_params(length=0, labelsize=9)
    scale.ax.spines[:].set_visible(False)
    if len(marked):
        _mark(ax, marked, across, up)
    ax.set(xlabel="support (training rows)", ylabel="conditions")
    ax.grid(False)
    style.set_heading(ax, f"{counted(len(rules), 'rule')} by length and support")
    return ax


def _edges(counts: Ints, logarithmic: bool) -> Floats:
    """Return edges between whole numbers, so that no cell is empty for lack of one."""
    low, high = (counts.min(), counts.max()) if len(counts) else (0, 0)
    if logarithmic:
        return np.unique(np.geomspace(low + 1, high + 2, _MOST_BINS).round()) - 1.5
    width = (high - low) // _MOST_BINS + 1
    return np.arange(low, high + width + 1, width) - 0.5


def _mark(ax: Axes, kept: RuleSet, across: Floats, up: Floats) -> None:
    """Put a dot in each cell that holds a kept rule."""
    rows, columns = np.histogram2d(kept.lengths, kept.support, [up, across])[0].nonzero()
    x, y = (across[columns] + across[columns + 1]) / 2, (up[rows] + up[rows + 1]) / 2
    label, size = "holds a kept rule", 45 if len(x) < 40 else 14
    ax.scatter(x, y, size, style.ORANGE, edgecolors="white", lw=0.8, label=label, clip_on=False)
    style.legend_below(ax)
