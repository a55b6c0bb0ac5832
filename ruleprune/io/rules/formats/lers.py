"""LERS rule files, where line breaks are plain white space."""

import re

from ruleprune.core.formula import Test, all_of, is_class
from ruleprune.core.intervals import Interval
from ruleprune.io.numerals import finite_pattern
from ruleprune.io.rules.conditions import unreadable
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions

ORDER = 200

_PAIR = r"\(\s*+([^\s(),]++)\s*+,\s*+([^()]*+)\)"
_ARROW = r"-[^\s\w(]*+"
_SIGNATURE = re.compile(rf"{_PAIR}\s*+{_ARROW}\s*+{_PAIR}")
_RULE = re.compile(
    r"(?:(?P<specificity>\d++)\s*+,\s*+(?P<support>\d++)\s*+,\s*+(?P<covered>\d++)\s*+)?"
    rf"(?P<body>{_PAIR}(?:\s*+[&^]\s*+{_PAIR})*+)\s*+{_ARROW}\s*+(?P<ending>{_PAIR})\s*+"
)
_RANGE = re.compile(rf"({finite_pattern()})(?<!\.)\.\.({finite_pattern()})")
_TREATMENT = (
    "where no rule matches fully, this set abstains. To let rules that match in part vote there, "
    "as LERS can, give format='lers-partial' (--rules-format)."
)


def recognises(text: str) -> bool:
    """Say whether an arrow joins two pairs."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read rules that vote with strength times specificity."""
    text = re.sub(r"!.*", "", text)
    parsed = ParsedSet("vote", warnings=[_TREATMENT])
    position = len(text) - len(text.lstrip())
    line = 1 + text.count("\n", 0, position)
    while position < len(text):
        match = _RULE.match(text, position)
        if not match:
            shown = " ".join(text[position : position + 80].split())
            raise unreadable(shown, "rule", "2, 45, 46 (a, 1..3) & (b, high) -> (d, yes)", line)
        parsed.rules.append(_rule(match, line + text.count("\n", position, match.start("body"))))
        line, position = line + match[0].count("\n"), match.end()
    return [parsed] if parsed.rules else []


def _rule(match: re.Match[str], line: int) -> ParsedRule:
    tests = [_test(name, value.strip()) for name, value in re.findall(_PAIR, match["body"])]
    ((target, label),) = re.findall(_PAIR, match["ending"])
    rule = ParsedRule(line, all_of(tests), is_class(label.strip(), target))
    if match["support"]:
        rule.figures = {name: float(match[name]) for name in ("covered", "support")}
        rule.weight = float(match["support"]) * float(match["specificity"])
    return rule


def _test(name: str, value: str) -> Test:
    ends = _RANGE.fullmatch(value)
    return Test(name, "=", value, bin=Interval(float(ends[1]), float(ends[2])) if ends else None)
