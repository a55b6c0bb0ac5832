"""The rules of Orange's CN2, as Orange 2 and Orange 3 print them."""

import re
from collections.abc import Hashable, Iterable

import pandas as pd

from ruleprune.core.formula import ALWAYS, Test, all_of, is_class, tests_in
from ruleprune.core.frames import infer_attribute, infer_classes
from ruleprune.core.schema import Attribute
from ruleprune.errors import InputError, listing
from ruleprune.io.numerals import NUMBER
from ruleprune.io.rules.conditions import (
    TIGHT,
    below_titles,
    check_no_rules,
    comparison,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.declarations import Line, numbered_lines

ORDER = 220
CONSULTS_TABLE = True

_OLD = r"<(\d[\d., ]*+)>"
_NEW = r"\[ *+(\d[\d., ]*+)\]"
_START = re.compile(rf"(?:{_NEW}\s*+|{NUMBER}\s++)*+(?:ELSE )?IF ")
_OLD_SIGNATURE = re.compile(rf"(?m) THEN [^=\n]{{1,200}}+=.{{1,200}}?{_OLD}[ \t]*+$")
_NEW_SIGNATURE = re.compile(rf"(?m)^[ \t]*+(?:{_NEW} *+)?IF TRUE THEN [^=\n]*[^=\s]=\S")
_COUNTED = re.compile(rf"(?m)^[ \t]*+{_NEW} *+IF | THEN [^=\s]++=[^\[\n]{{1,200}}+{_NEW}")
# Orange 3 quotes nothing, and writes no OR and no blank beside an operator.
_TYPED = re.compile(r"(?m) OR | [<>!=]?= |==[\"']|^\s?ELSE| (?:and|or|&) [^ \n]++ ?[<>=]")
_NEW_OPERATORS = re.compile("(==|!=|<=|>=)")
_ITEM = re.compile(r"'((?:[^'\\]|\\.)*+)'|\"([^\"]*+)\"")


def recognises(text: str) -> bool:
    """Say whether the rules have Orange's counts, or its spelling and its closing rule."""
    if _OLD_SIGNATURE.search(text):
        return True
    marked = _NEW_SIGNATURE.search(text) or _COUNTED.search(text)
    loose = re.search(r"(?m)(?:^IF|AND) [^<>=!\n]++[<>=](?!=)", text.replace("TRUE THEN", "!"))
    return bool(marked) and not _TYPED.search(text) and not loose


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read each list; a line of asterisks, dashes or equals signs ends one."""
    lists: list[list[Line]] = [[]]
    for line in below_titles(numbered_lines(text, comment="#")):
        if line[1].strip("*-= "):
            lists[-1].append(line)
        else:
            lists.append([])
    return [parse_lines(lines, options) for lines in lists if lines]


def parse_lines(lines: list[Line], options: ReadOptions) -> ParsedSet:
    """Read one list, which is ordered unless Orange 2 printed it without a closing rule."""
    parsed = ParsedSet(notes={"counted": ["remainder", "own class", "table"]})
    is_old = any(_OLD_SIGNATURE.search(line) for _, line in lines[:1])
    distributions = []
    for number, line in lines:
        with on_line(number):
            rule, counts = _rule(number, line, is_old)
        parsed.rules.append(rule)
        distributions.append(counts)
    last = parsed.rules[-1]
    if last.body == ALWAYS and isinstance(last.conclusion, Test):
        parsed.default = last.conclusion
    elif is_old and not any(line.startswith("ELSE") for _, line in lines):
        parsed.policy, parsed.default = "vote", options.majority()
    else:
        parsed.warnings.append("the closing IF TRUE is absent, so the list may be cut off.")
    if all(distributions):
        _take_distributions(parsed, distributions, options)
    if not is_old and options.X is not None:
        _fill_missing(parsed, options.X)
    return parsed


def _rule(number: int, line: str, is_old: bool) -> tuple[ParsedRule, list[float]]:
    start = _START.match(line)
    body, then, ending = line[start.end() if start else 0 :].rpartition(" THEN ")
    target, equals, label = ending.partition("=")
    counts = re.search(_OLD if is_old else rf"\s{_NEW}", label)
    if not start or not then or not equals or (is_old and not counts):
        raise unreadable(line, "rule of Orange", "IF a==x AND b>=3.0 THEN class=yes")
    check_no_rules([(number, label)])
    # Orange 3 ends a rule in a blank, so that what a script prints after it follows two.
    label = re.split(r"  |\t", label[: counts.start()] if counts else label)[0].strip()
    tests = [] if body == "TRUE" else [_test(part, is_old) for part in body.split(" AND ")]
    printed = (counts[1] if counts else start[1]) or ""
    numbers = [float(each) for each in re.findall(r"\d+\.?\d*", printed)]
    return ParsedRule(number, all_of(tests), is_class(label, target.strip())), numbers


def _test(text: str, is_old: bool) -> Test:
    test = comparison(text, TIGHT if is_old else _NEW_OPERATORS)
    if not is_old or test.compares or not test.value.startswith("["):
        return test
    if _ITEM.sub("", test.value).strip("[], u"):
        raise unreadable(text, "condition", "sex=['female']")
    values = tuple(single or double for single, double in _ITEM.findall(test.value))
    return Test(test.name, "in" if test.operator == "=" else "not in", values)


def _take_distributions(
    parsed: ParsedSet, distributions: list[list[float]], options: ReadOptions
) -> None:
    labels = [test.value for rule in parsed.rules for test in tests_in(rule.conclusion)]
    classes = _class_order(labels, distributions, options)
    known = all(len(counts) == len(classes) for counts in distributions)
    if not known and parsed.policy == "vote":
        raise InputError(
            f"the distributions do not fit the classes {listing(classes)}. Give all of them, in "
            "Orange's order, with classes= (--classes).",
            line=parsed.rules[0].line,
        )
    outcome = Attribute("class", "nominal", classes)
    for rule, label, counts in zip(parsed.rules, labels, distributions, strict=True):
        with on_line(rule.line):
            support = counts[outcome.position(label)] if known else max(counts)
        rule.figures = {"covered": sum(counts), "support": support}
        rule.scores = dict(zip(classes, counts, strict=True)) if known else None


def _class_order(
    labels: list[str], counts: Iterable[list[float]], options: ReadOptions
) -> list[Hashable]:
    """Return the order given, else one in which each rule names its majority, else the usual."""
    if options.classes:
        return list(options.classes)
    usual = list[Hashable](sorted(set(labels))) if options.y is None else infer_classes(options.y)
    clear = [
        (row, label) for row, label in zip(counts, labels, strict=True) if row.count(max(row)) == 1
    ]
    places = sorted({(row.index(max(row)), label) for row, label in clear})
    distinct = len({label for _, label in places}) == len(usual)
    if distinct and [at for at, _ in places] == list(range(len(usual))):
        return [label for _, label in places]
    return usual


def _fill_missing(parsed: ParsedSet, X: pd.DataFrame) -> None:
    """Do as Orange 3, which puts the mean or the most frequent value in each gap."""
    for name in dict.fromkeys(test.name for rule in parsed.rules for test in tests_in(rule.body)):
        column = X.get(name)
        if column is not None and 0 < column.isna().sum() < len(column):
            numeric = infer_attribute(name, column).kind == "numeric"
            parsed.fills[name] = column.mean() if numeric else column.mode().iloc[0]
    if parsed.fills:
        parsed.warnings.append(
            f"as in Orange 3, a missing value of {listing(parsed.fills)} counts as the table's "
            "mean or most frequent value."
        )
