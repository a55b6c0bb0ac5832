"""4eMka's ``.rls``."""

import re

from ruleprune.core.formula import Test, all_of, tests_in
from ruleprune.errors import InputError
from ruleprune.io.rules.conditions import (
    TIGHT,
    bracketed,
    check_no_rules,
    comparison,
    sections,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.isf import parse_declarations

ORDER = 120
CONSULTS_TABLE = True

_SIGNATURE = re.compile(r"(?m)^[ \t]*+(?:\*\*[ \t]*+RULES\b|Rule \d++\. ++\(.*\) *+; *+\[\d)")
_HEADING = re.compile(r"\*\*\s*+(\w+)")
_START = re.compile(r"Rule\s++\d++\.")
_ENDING = re.compile(r"\((.*)\)\s*+;?\s*+(?:\[\s*+(\d++)\s*+,[^\[\]]*+\][\d\s,{}\[\]]*+)?")
_UNION = re.compile(r"\sat\s++(most|least)\s")
_ROWS = re.compile(r"# Number of active examples: *(\d{1,15})")


def recognises(text: str) -> bool:
    """Say whether the text has the heading of the rules, or a rule with its support."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read the declarations, if they are there, and the rules."""
    parts = sections(text, _HEADING, ("ATTRIBUTES", "PREFERENCES", "RULES", "END"))
    for number, _ in parts.get("END", ()):
        raise InputError("there is text after **END. Move it up, or delete it.", line=number)
    if "RULES" not in parts:
        return []
    check_no_rules(parts.get("ATTRIBUTES", ()))
    parsed = ParsedSet("unanimous", notes={"decimals": 6})
    parsed.declare(parse_declarations(parts.get("ATTRIBUTES", ()), parts.get("PREFERENCES", ())))
    for number, line in parts["RULES"]:
        with on_line(number):
            parsed.rules.append(_rule(number, line))
    if parsed.attributes and "END" not in parts:
        raise InputError("**END is absent, so the file may be cut off. Copy it whole, or add that.")
    parsed.n_rows = int(rows[1]) if (rows := _ROWS.search(text)) else None
    classes = (parsed.outcome and parsed.outcome.values) or options.classes or _named(parsed)
    if len(classes) > 2:
        parsed.policy = "dominance"
        parsed.weigh_by("support")
    return [parsed]


def _named(parsed: ParsedSet) -> list[object]:
    tests = (test for rule in parsed.rules for test in tests_in(rule.conclusion))
    return list({label for test in tests for label in test.values})


def _rule(number: int, line: str) -> ParsedRule:
    start = _START.match(line)
    body, _, rest = line[start.end() if start else 0 :].rpartition("=>")
    ending = _ENDING.fullmatch(rest.strip())
    if not start or not ending:
        raise unreadable(line, "rule", "Rule 1. (a>=2) => (d at least 1); [4, 40.00%]")
    tests = all_of(comparison(part, TIGHT) for part in bracketed(body))
    figures = {"support": float(ending[2])} if ending[2] else {}
    return ParsedRule(number, tests, _conclusion(ending[1]), figures)


def _conclusion(text: str) -> Test:
    if len(parts := _UNION.split(text, maxsplit=1)) == 3:
        return Test(parts[0].strip(), "<=" if parts[1] == "most" else ">=", parts[2].strip())
    test = comparison(text, TIGHT)
    labels = tuple(label.strip() for label in test.value.split(" OR "))
    return Test(test.name, "in", labels) if test.operator == "=" else test
