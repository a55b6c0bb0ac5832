"""A rule set as a Markdown table, for people to read."""

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.io.markup import markdown_table, markdown_text
from ruleprune.text import display

SUFFIXES = (".md",)


def dump(rules: RuleSet) -> str:
    """Return a line on the policy, a table of the rules, and the fallback."""
    arrays = packed(rules)
    columns = display.text_columns(arrays)
    align = ["l" if name in ("name", "rule", "counts for") else "r" for name in columns]
    summary, *closing = map(
        markdown_text, [display.summary(arrays), *display.closing_lines(arrays)]
    )
    return "\n\n".join([summary, markdown_table(columns, align), *closing]) + "\n"
