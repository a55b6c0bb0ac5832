"""C5.0's rules and trees: the summary that it prints, and its ``.rules`` model file."""

import re
from collections.abc import Iterator

import numpy as np

from ruleprune.core.formula import Test, all_of, is_class
from ruleprune.errors import InputError
from ruleprune.io.rules.conditions import (
    COUNT,
    Levels,
    check_no_rules,
    is_title,
    miscounted,
    number,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.rules.trees.c50 import SIGNATURE, printed_tests, read_trees, unescaped
from ruleprune.io.tables.declarations import Line, numbered_lines

ORDER = 150
CONSULTS_TABLE = True

_MODEL = re.compile(r'(?m)^[ \t]*+(?:id="See5|conds="\d++" cover=)')
_RULE = re.compile(rf"Rule (?:\d++/)?\d++: \(({COUNT})(?:/({COUNT}))?, lift [^)]*+\)")
_BANNER = re.compile(r"(?:C5\.0|See5) \[Release")
_ENDING = re.compile(r"->\s++class (.*)\[([\d.]++)\]")
_PROPERTY = re.compile(r'(?<!\w)(\w++)=((?:"(?:[^"\\]|\\.)*+",?)++)')
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_KEYS = {
    "conds": {"conds", "cover", "ok", "lift", "class"},
    "rules": {"rules", "default"},
    "type": {"type", "att", "elts", "val", "cut", "result"},
}


def recognises(text: str) -> bool:
    """Say whether the text has C5.0's banner, a rule in either form, or a tree."""
    return any(mark.search(text) for mark in (_MODEL, _RULE, _BANNER, SIGNATURE))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read rules that vote with their confidence; each trial of a boosted model is a set."""
    if re.search(r'costs="|misclassification costs', text):
        raise InputError(
            "the model decides by misclassification costs, which it does not print. Fit it without "
            "them, and give them to prune as costs=."
        )
    lines = numbered_lines(text)
    sets = _model(lines) if _MODEL.search(text) else _summary(lines, Levels(options.X))
    if not sets and SIGNATURE.search(text):
        sets = read_trees(text, options)
    elif sets and not sets[-1].default and re.search(r"(?m)^[ \t]*+Rules:", text):
        raise InputError("the default class is absent, so the list is cut off. Copy it to its end.")
    rows = re.search(r"Read (\d{1,15}) cases", text)
    for parsed in sets:
        parsed.n_rows = int(rows[1]) if rows else None
        parsed.tie_order = parsed.default.values if parsed.default else None
    return sets


def _summary(lines: Iterator[Line], levels: Levels) -> list[ParsedSet]:
    sets: list[ParsedSet] = []
    inside = False
    for at, line in lines:
        head, is_default = _RULE.fullmatch(line), line.startswith("Default class:")
        if (head or is_default) and not inside:
            sets.append(ParsedSet("vote", notes={"digits": 7}))
        if head:
            sets[-1].rules.append(_printed_rule(at, head, lines, levels))
        elif is_default:
            sets[-1].default = is_class(unescaped(line.partition(":")[2]))
        elif inside or re.match(r"Rule \d|->\s++class", line):
            raise unreadable(line, "start of a rule", "Rule 1: (48/1, lift 2.9)", at)
        else:
            check_no_rules([(at, line)])
        inside = bool(head)
    return sets


def _printed_rule(
    start: int, head: re.Match[str], lines: Iterator[Line], levels: Levels
) -> ParsedRule:
    tests: list[Test] = []
    wrapped: list[str] = []
    for at, line in lines:
        with on_line(at):
            if not wrapped and (ending := _ENDING.fullmatch(line)):
                covered = float(head[1])
                figures = {"covered": covered, "support": covered - float(head[2] or 0)}
                label = is_class(unescaped(ending[1]))
                return ParsedRule(start, all_of(tests), label, figures, number(ending[2]))
            wrapped.append(line)
            if not line.endswith(","):
                tests += printed_tests(" ".join(wrapped), levels)
                wrapped = []
    raise InputError("the rule is cut off before its class. Copy it whole.", line=start)


def _model(lines: Iterator[Line]) -> list[ParsedSet]:
    sets: list[ParsedSet] = []
    announced = []
    for at, line in lines:
        with on_line(at):
            found = _properties(line)
            if "rules" in found or ("conds" in found and not sets):
                sets.append(ParsedSet("vote", notes={"digits": 7}))
            if "rules" in found:
                sets[-1].default = is_class(_one(found, "default"))
                announced.append((at, sets[-1], number(_one(found, "rules"))))
            elif "conds" in found:
                sets[-1].rules.append(_stored_rule(at, found, lines))
            elif sets or "type" in found:
                raise unreadable(line, "start of a rule", 'conds="1" cover="9" ok="8" class="a"')
    for at, parsed, n_rules in announced:
        if n_rules != len(parsed.rules):
            raise miscounted(f"line {at} counts {n_rules:g} rules", len(parsed.rules))
    return sets


def _properties(line: str) -> dict[str, list[str]]:
    found = {
        key: [unescaped(value) for value in _QUOTED.findall(values)]
        for key, values in _PROPERTY.findall(line)
    }
    known = _KEYS.get(next(iter(found), ""), found.keys())
    unread = " ".join([*(found.keys() - known), _PROPERTY.sub("", line)]).strip()
    if unread and (found or not is_title(unread)):
        raise InputError(f"{unread[:80]!r} would not be read. Save the model again.")
    return found


def _one(found: dict[str, list[str]], key: str) -> str:
    if key not in found:
        raise InputError(f"{key}= is absent, so the file may be cut off. Copy it again whole.")
    return found[key][0]


def _stored_rule(start: int, found: dict[str, list[str]], lines: Iterator[Line]) -> ParsedRule:
    tests: list[Test] = []
    while len(tests) < number(_one(found, "conds")):
        at, line = next(lines, (start, ""))
        with on_line(at):
            tests.append(_stored_test(_properties(line)))
    covered, support = abs(number(_one(found, "cover"))), number(_one(found, "ok"))
    figures = {"covered": covered, "support": support}
    vote = float(np.floor(1000 * (support + 1) / (covered + 2) + 0.5)) / 1000  # C5.0 rounds so.
    return ParsedRule(start, all_of(tests), is_class(_one(found, "class")), figures, vote)


def _stored_test(found: dict[str, list[str]]) -> Test:
    name = _one(found, "att")
    if "elts" in found:
        return Test(name, "in", tuple(found["elts"]))
    if "val" in found:
        return Test(name, "=", _one(found, "val"))
    # The shortest spelling of the single-precision cut is the table's value that it sits on.
    with np.errstate(over="ignore"):
        cut = str(np.float32(number(_one(found, "cut"))))
    return Test(name, "<=" if _one(found, "result") == "<" else ">", cut)
