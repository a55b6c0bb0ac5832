"""The Kaplan-Meier curves of a rule."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ruleprune.core.dataset import Dataset
from ruleprune.core.survival import kaplan_meier, life_table
from ruleprune.engine.arrays import Bools
from ruleprune.plots import style

_MOST_STEPS = 300


def draw_survival(data: Dataset, fires: Bools, title: str, text: str, ax: Axes) -> None:
    """Draw the survival of the rows on which a rule `fires`, and of the others."""
    ax = style.prepared(ax)
    for chosen, name, colour in ((fires, "it fires", style.ORANGE), (~fires, "others", style.BLUE)):
        if len(rows := data.take(chosen)):
            curve = kaplan_meier(life_table(rows.truth, rows.weights))
            curve = curve.iloc[:: -(len(curve) // _MOST_STEPS + 1)].iloc[::-1]
            label = f"{name}: {rows.weights_or_ones.sum():,.0f} rows"
            steps = np.append(0, curve.index), np.append(1, curve)
            ax.step(*steps, where="post", color=colour, label=label)
    ax.set(xlabel="time", ylabel="without the event", xlim=(0, None), ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.set_heading(ax, title, style.literal(text, 200))
    style.legend_below(ax)
