"""A rule set as a LaTeX table, for people to read."""

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.io.markup import latex_table
from ruleprune.text import display

SUFFIXES = (".tex",)

_WIDTHS = {"name": 0.12, "counts for": 0.18}


def dump(rules: RuleSet) -> str:
    """Return a ``longtable`` of the rules, with the policy as its caption and the fallback last."""
    arrays = packed(rules)
    columns, closing = display.text_columns(arrays), display.closing_lines(arrays)
    for name, cells in columns.items():
        cells.extend(closing if name == "rule" else [""] * len(closing))
    others = sum(_WIDTHS.get(name, 0.08) + 0.04 for name in columns if name != "rule")
    widths = _WIDTHS | {"rule": 0.93 - others}
    align = [rf"p{{{widths[name]:.2f}\linewidth}}" if name in widths else "r" for name in columns]
    table = latex_table(columns, align, f"{display.summary(arrays)}.")
    return f"% Needs \\usepackage{{longtable}}.\n{table}\n"
