"""The ``.rules`` of jMAF and jRS."""

import re

from ruleprune.core.formula import Formula, Group, all_of
from ruleprune.core.schema import Attribute
from ruleprune.core.values import in_order
from ruleprune.errors import InputError
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.conditions import (
    TIGHT,
    bracketed,
    check_no_rules,
    comparison,
    number,
    sections,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.rules.typed.tokens import literal
from ruleprune.io.tables.declarations import Line
from ruleprune.io.tables.isf import parse_declarations

ORDER = 130

_SIGNATURE = re.compile(r"(?m)^[ \t]*+\[(?:FILEINFO|RULES)\]|\) \|(?:CERTAIN|POSSIBLE|APPROX)")
_HEADING = re.compile(r"\[(\w+)\]")
_SECTIONS = ("FILEINFO", "PARAMETERS", "ATTRIBUTES", "PREFERENCES", "RULES", "RULESINFO")
_START = re.compile(r"(\d++):")
_FIGURES = {"Support": "support", "Coverage": "covered"}


def recognises(text: str) -> bool:
    """Say whether the text has one of the headings, or a rule with its tag."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read the rules of ``[RULES]``, and their counts from where they are repeated."""
    parts = sections(text, _HEADING, _SECTIONS)
    if parts and not parts.keys() & {"RULES", "RULESINFO"}:
        raise InputError(
            "has no [RULES] section. It is cut off, or the rules were virtual, which jRS does not "
            "write out. Copy it whole, or induce explicit rules."
        )
    about = dict(_entry(line) for name in _SECTIONS[:2] for _, line in parts.get(name, ()))
    check_no_rules(line for name in _SECTIONS[:4] for line in parts.get(name, ()))
    parsed = ParsedSet("dominance")
    parsed.declare(parse_declarations(parts.get("ATTRIBUTES", ()), parts.get("PREFERENCES", ())))
    classes = [each.strip() for each in about.get("Classes", "").split(",")]
    if parsed.outcome and not parsed.outcome.values and all(map(is_numeral, classes)):
        numbers = in_order(set(map(literal, classes)))
        parsed.outcome = Attribute(parsed.outcome.name, "ordinal", numbers)
    if re.fullmatch(r"\d{1,15}", about.get("Objects", "")):
        parsed.n_rows = int(about["Objects"])
    rules = _rules(parts.get("RULES", []))
    described = dict(_rules(parts.get("RULESINFO", [])))
    for key, rule in rules:
        rule.figures = described.get(key, rule).figures
    parsed.rules = [rule for _, rule in rules] or list(described.values())
    if rules and (absent := described.keys() - dict(rules).keys()):
        raise InputError(
            f"[RULES] lacks rule {min(absent)} of [RULESINFO]. Put it in both, or neither."
        )
    parsed.weigh_by("support")
    return [parsed] if parsed.rules else []


def dominance_rule(line: int, text: str) -> ParsedRule:
    """Read ``(a >= 1) & (b <= 2) => (d >= 3)``; as in jRS and ruleLearn, missing values pass."""
    body, arrow, ending = text.partition("=>")
    if "PAIR(" in body:
        raise InputError(
            "a PAIR condition compares two objects at once, which a rule on one row cannot. "
            "Induce the rules on cardinal criteria, where jRS tests differences."
        )
    if not arrow or not ending.strip():
        raise unreadable(text, "rule", "(a >= 1) & (b <= 2) => (d >= 3)")
    tests = all_of(comparison(part, TIGHT, missing=True) for part in bracketed(body))
    return ParsedRule(line, tests, Group("or", tuple(map(_conclusion, ending.split(" OR ")))))


def _conclusion(text: str) -> Formula:
    return all_of(comparison(part, TIGHT) for part in bracketed(text))


def _entry(line: str) -> tuple[str, str]:
    key, _, value = line.partition(":")
    return key.strip(), value.strip()


def _rules(lines: list[Line]) -> list[tuple[str, ParsedRule]]:
    rules: list[tuple[str, ParsedRule]] = []
    for at, line in lines:
        with on_line(at):
            key, value = _entry(line)
            if _START.match(line):
                rules.append((key, dominance_rule(at, re.sub(r"\|[^|]*+\|$", "", value))))
            elif not rules or "=>" in line or not re.match(r"[A-Za-z][-\w' ]*+:", line):
                raise unreadable(line, "rule", "1: (a >= 1) => (d >= 2) |CERTAIN, AT_LEAST, 2|")
            elif key in _FIGURES:
                rules[-1][1].figures[_FIGURES[key]] = number(value)
            else:
                check_no_rules([(at, line)])
    return rules
