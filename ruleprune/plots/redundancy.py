"""The picture of a redundancy graph."""

import math
import textwrap
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Arc

from ruleprune.files import FilePath
from ruleprune.logic.redundancy.edges import TIES, Cluster, largest_clusters, node_data
from ruleprune.plots.style import BLUE, COLOURS, FAINT, INK, ORANGE, prepared, save_plot
from ruleprune.text.display import counted

# Lengths are in inches.
_ROW, _MARGINS = 0.62, 0.75
_DISC_AT, _DISC_RADIUS, _TEXT_AT = 0.8, 0.27, 1.2
_CHARACTER = 0.076

_MOST_ROWS, _MOST_DOTS = 12, 120
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_LOOKS = {
    "duplicate": ("duplicate", "#999999"),
    "subsumes": ("subsumed", BLUE),
    "shadows": ("shadowed", COLOURS[3]),
    "dominates": ("dominated", COLOURS[5]),
    "covers": ("covered", COLOURS[2]),
    "overlaps": ("overlapping", COLOURS[4]),
}


def plot_redundancy(graph: nx.MultiDiGraph, ax: Axes | None = None) -> Axes:
    """Draw the largest clusters of a redundancy graph, each beside its representative rule.

    Each rule is tied to one witness, by the strongest kind of edge that it has, and a cluster is
    the rules that lead back to one representative. A dot is a rule, coloured by its tie; past 120
    rules the dots show shares. An arc joins clusters that hold conflicting rules.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        As `redundancy_graph` returns it.
    ax : matplotlib.axes.Axes, optional
        Where to draw as many clusters as fit, up to 12. By default, a new figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from ruleprune import Condition, Rule, RuleSet, redundancy_graph
    >>> rules = RuleSet([Rule([Condition("age", ">", age)], "yes") for age in (30, 40, 50)])
    >>> plot_redundancy(redundancy_graph(rules), Figure().subplots()).get_title("left")
    '3 rules in 1 cluster'
    """
    clusters, n_clusters = largest_clusters(graph, _MOST_ROWS)
    return _draw(graph, clusters, n_clusters, prepared(ax, _figure_size(clusters)))


def save_redundancy(graph: nx.MultiDiGraph, path: FilePath) -> None:
    """Write the picture, at the size that its clusters need."""
    clusters, n_clusters = largest_clusters(graph, _MOST_ROWS)
    save_plot(partial(_draw, graph, clusters, n_clusters), path, _figure_size(clusters))


def _draw(graph: nx.MultiDiGraph, clusters: list[Cluster], n_clusters: int, ax: Axes) -> Axes:
    width, height = np.divide(ax.bbox.size, ax.figure.dpi)
    if len(ax.figure.axes) == 1 and ax.figure.get_layout_engine():  # They will fill the figure.
        width, height = np.divide(ax.figure.bbox.size, ax.figure.dpi) - (0.1, _MARGINS)
    shown = clusters[: max(round(height / _ROW), 1)]
    ax.set(xlim=(0, width), ylim=(_ROW * (max(len(shown), 1) - 0.5), -_ROW / 2))
    ax.set_aspect("equal", anchor="NW")
    ax.set_axis_off()
    for row, cluster in enumerate(shown):
        _draw_disc(ax, cluster, _ROW * row, clusters[0].size)
        _write_rule(ax, cluster, _ROW * row, node_data(graph, cluster.representative), width)
    _draw_legend(ax, shown, _draw_conflicts(ax, shown), width)
    ax.set_title(_title(len(graph), n_clusters, shown), loc="left", fontsize=11, color=INK, pad=10)
    return ax


def _figure_size(clusters: list[Cluster]) -> tuple[float, float]:
    return 9, _ROW * max(len(clusters), 1) + _MARGINS


def _title(n_rules: int, n_clusters: int, shown: list[Cluster]) -> str:
    title = f"{counted(n_rules, 'rule')} in {counted(n_clusters, 'cluster')}"
    if len(shown) == n_clusters:
        return title
    return f"{title}; the largest {len(shown)} hold {sum(cluster.size for cluster in shown):,}"


def _draw_disc(ax: Axes, cluster: Cluster, y: float, largest: int) -> None:
    """Lay the rules round their representative like the seeds of a sunflower."""
    room, n_tied = min(largest - 1, _MOST_DOTS), cluster.size - 1
    n_dots = math.ceil(n_tied * room / max(largest - 1, 1))
    seeds = np.arange(n_dots)
    radius = _DISC_RADIUS * np.sqrt((seeds + 3) / max(room + 3, 12))
    angle = _GOLDEN_ANGLE * seeds
    ends = np.cumsum([cluster.ties[kind] for kind in TIES])
    ties = np.searchsorted(ends, (seeds + 0.5) * n_tied / max(n_dots, 1))
    area = (100 * _DISC_RADIUS) ** 2 / max(room + 3, 18)
    style: dict[str, Any] = {"linewidths": 0, "clip_on": False}
    colours = [_LOOKS[TIES[tie]][1] for tie in ties]
    ax.scatter(
        _DISC_AT + radius * np.cos(angle), y + radius * np.sin(angle), area, colours, **style
    )
    ax.scatter(_DISC_AT, y, 2.5 * area, INK, **style)


def _write_rule(ax: Axes, cluster: Cluster, y: float, node: dict[str, Any], width: float) -> None:
    columns = max(int((width - _TEXT_AT) / _CHARACTER), 20)
    ending = f" THEN {node['conclusion']}"
    body = node["rule"].removesuffix(ending)
    # A long rule loses conditions, not its conclusion.
    room = max(2 * columns - len(ending) - 20, 20)
    text = (body if len(body) <= room else f"{body[:room].rsplit(' AND ', 1)[0]} …") + ending
    lines = textwrap.wrap(text, columns, max_lines=2, placeholder=" …")
    facts = [f"rule {node.get('name', cluster.representative)}"]
    if "covered" in node and "support" in node:
        facts.append(f"{node['support']:,.10g} of {node['covered']:,.10g} right")
    if cluster.ties:
        facts.append(f"stands for {counted(cluster.size - 1, 'other')}")
    divide = y + 0.07 * len(lines) - 0.07
    style: dict[str, Any] = {"parse_math": False, "usetex": False, "in_layout": False}
    ax.text(_TEXT_AT, divide, "\n".join(lines), size=9, color=INK, va="bottom", **style)
    ax.text(_TEXT_AT, divide + 0.02, " · ".join(facts), size=8, color=FAINT, va="top", **style)


def _draw_conflicts(ax: Axes, shown: list[Cluster]) -> bool:
    """Join clusters that conflict, and tell whether any do."""
    row_of = {cluster.representative: row for row, cluster in enumerate(shown)}
    pairs = {
        (min(row, row_of[other]), max(row, row_of[other]))
        for row, cluster in enumerate(shown)
        for other in cluster.conflicting & row_of.keys()
    }
    edge = _DISC_AT - _DISC_RADIUS - 0.06
    for upper, lower in sorted(pairs):
        bulge = 1.9 * edge * math.sqrt((lower - upper) / len(shown))
        centre, height = (edge, _ROW * (upper + lower) / 2), _ROW * (lower - upper)
        ax.add_patch(Arc(centre, bulge, height, theta1=90, theta2=270, color=ORANGE, alpha=0.7))
    return bool(pairs)


def _draw_legend(ax: Axes, shown: list[Cluster], has_conflicts: bool, width: float) -> None:
    looks = [_LOOKS[kind] for kind in TIES if any(cluster.ties[kind] for cluster in shown)]
    marks = [
        Line2D([], [], marker="o", linestyle="", color=colour, label=label)
        for label, colour in [("representative", INK), *looks]
    ]
    marks += [Line2D([], [], color=ORANGE, label="conflict")] * has_conflicts
    ax.legend(
        handles=marks,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=max(int(width / 1.1), 1),
        frameon=False,
        fontsize=8,
        handlelength=1,
        columnspacing=1.2,
    )
