"""RSES's ``.rul``."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice

from ruleprune.core.formula import Test, all_of
from ruleprune.errors import InputError
from ruleprune.io.rules.conditions import (
    bracketed,
    check_no_rules,
    comparison,
    interval,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.declarations import Line, numbered_lines
from ruleprune.io.tables.rses import declared_count, parse_declarations, unquoted

ORDER = 140

_SIGNATURE = re.compile(r"(?m)^[ \t]*+RULE_SET\b|\)=>\([^()]*\[\d++\]\}?\) \d")
_EQUALS = re.compile("(=)")
_ENDING = re.compile(r"\((.*)\)\s*+(\d++)")
_VOTES = re.compile(r"(.+)\[(\d++)\]")


def recognises(text: str) -> bool:
    """Say whether the text has ``RULE_SET``, or a rule with its counts."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read the declarations, and rules that vote with their supports."""
    parsed, announced = ParsedSet("vote"), None
    lines = numbered_lines(text)
    if re.search(r"(?m)^[ \t]*+RULE_SET\b", text):
        for number, line in lines:
            if "=>" in line:
                raise InputError("a rule stands above RULE_SET. Move it down.", line=number)
            check_no_rules([(number, line)])
            if line.startswith("RULE_SET"):
                break
        declared = list(islice(lines, declared_count(lines, "ATTRIBUTES")[1]))
        check_no_rules(declared)
        columns = parse_declarations(declared)
        classes = islice(lines, declared_count(lines, "DECISION_VALUES")[1])
        labels = tuple(unquoted(label) for _, label in classes)
        decision = [replace(last, kind="nominal", values=labels) for last in columns[-1:]]
        parsed.declare(columns[:-1] + decision)
        announced = declared_count(lines, "RULES")
    for number, line in _unwrapped(lines):
        with on_line(number):
            parsed.rules.append(_rule(number, line))
    if announced and announced[1] != len(parsed.rules):
        raise InputError(
            f"{announced[1]} rules are announced, but {len(parsed.rules)} follow. "
            "The file may be cut off; if not, correct the number.",
            line=announced[0],
        )
    return [parsed] if announced or parsed.rules else []


def _unwrapped(lines: Iterator[Line]) -> Iterator[Line]:
    for number, line in lines:
        yield number, line + next(lines, (0, ""))[1] if line.endswith("=>") else line


def _rule(number: int, line: str) -> ParsedRule:
    body, arrow, rest = line.rpartition("=>(") if "=>(" in line else line.rpartition("=> (")
    ending = _ENDING.fullmatch("(" + rest)
    decision = comparison(ending[1], _EQUALS) if arrow and ending else None
    listed = decision.value.removeprefix("{").removesuffix("}") if decision else ""
    pairs = [_VOTES.fullmatch(part.strip()) for part in re.split(r"(?<=\]),", listed)]
    if not ending or not decision or not all(pairs):
        raise unreadable(line, "rule", "(a=1)&(b=x)=>(d=yes[95]) 95")
    votes: dict[Hashable, float] = {unquoted(pair[1]): float(pair[2]) for pair in pairs if pair}
    support = float(ending[2])
    return ParsedRule(
        number,
        all_of(map(_test, bracketed(body))),
        Test(unquoted(decision.name), "in", tuple(votes)),
        {"covered": support, "support": sum(votes.values())},
        support,
        votes if len(votes) > 1 else None,
    )


def _test(text: str) -> Test:
    test = comparison(text, _EQUALS)
    name, value = unquoted(test.name), unquoted(test.value)
    if test.value.upper() in ("MISSING", "NULL", "?"):
        return Test(name, "is missing")
    if "|" in test.value and value == test.value:
        return Test(name, "in", tuple(value.split("|")))
    # A cut lies between two training values; the lower end is closed so that bins leave no gap.
    ends = interval(value)
    return Test(name, "=", value, bin=ends and ends._replace(low_open=False))
