"""Weka's nested print-outs, its trees and Ridor, as lists of rules."""

import re
from collections.abc import Iterator

from ruleprune.core.formula import ALWAYS, all_of, tests_in
from ruleprune.errors import InputError
from ruleprune.io.rules.conditions import (
    COUNT,
    COUNTED,
    bracketed,
    comparison,
    counted_class,
    unreadable,
)
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, on_line
from ruleprune.io.rules.trees.printed import Branch, tree_rules
from ruleprune.io.tables.declarations import Line

_LEAF = re.compile(rf".+ {COUNTED}(?: \[{COUNT}/{COUNT}\])?")
_PRUNING_SET = re.compile(rf"(.+) \[({COUNT})/({COUNT})\]")


def read_tree(lines: list[Line], parsed: ParsedSet) -> None:
    """Make a rule of the path to each leaf of J48, RandomTree or REPTree."""
    parsed.rules = tree_rules(_branches(lines), _leaf)


def _branches(lines: list[Line]) -> Iterator[Branch]:
    for number, line in lines:
        text = line.lstrip("| \t")
        depth = line[: len(line) - len(text)].count("|")
        test, colon, ending = text.rpartition(": ")
        leaf = ending if colon and _LEAF.fullmatch(ending) else None
        if not leaf:
            test = text.removesuffix(":")  # C4.5, which J48 follows, puts a colon here too.
        with on_line(number):
            tests = (comparison(test),) if test or not leaf else ()
        yield Branch(number, depth, tests, leaf)


def _leaf(text: str) -> tuple[str, dict[str, float]]:
    """Read a class with its counts, to which those on the pruning set, in brackets, are added."""
    if not (pruning := _PRUNING_SET.fullmatch(text)):
        return counted_class(text)
    label, figures = counted_class(pruning[1])
    figures["covered"] += float(pruning[2])
    figures["support"] += float(pruning[2]) - float(pruning[3])
    return label, figures


def read_ridor(lines: list[Line], parsed: ParsedSet) -> None:
    """List each exception before the rule that it overrides, with the conditions of both."""
    nested: list[tuple[int, ParsedRule]] = []
    for number, line in lines:
        with on_line(number):
            indent = len(line.expandtabs()) - len(line.expandtabs().lstrip())
            while len(nested) > 1 and nested[-1][0] >= indent:
                parsed.rules.append(nested.pop()[1])
            if not nested:
                nested.append((indent, _default(number, line.strip(), parsed)))
            elif indent <= nested[0][0]:
                raise InputError(
                    "the indentation, which nests the exceptions, is lost. Copy again."
                )
            else:
                nested.append((indent, _exception(number, line.strip(), nested)))
    parsed.rules += [rule for _, rule in reversed(nested)]
    if len({rule.conclusion for rule in parsed.rules}) > 2:
        # Ridor calls a row right if it is not of the overridden class, whatever its own.
        for rule in parsed.rules:
            rule.figures.pop("support", None)


def _default(number: int, line: str, parsed: ParsedSet) -> ParsedRule:
    if line.startswith("Except ("):
        raise InputError("the default rule above the exceptions is absent. Copy it too.")
    text, figures = counted_class(line)
    parsed.n_rows = round(figures["covered"])
    return ParsedRule(number, ALWAYS, comparison(text))


def _exception(number: int, line: str, nested: list[tuple[int, ParsedRule]]) -> ParsedRule:
    body, arrow, ending = line.removeprefix("Except ").rpartition(") => ")
    if not line.startswith("Except ") or not arrow or not _PRUNING_SET.fullmatch(ending):
        raise unreadable(line, "exception", "Except (a > 2) => class = b  (9.0/1.0) [4.0/0.0]")
    text, figures = _leaf(ending)
    # Counts above or below another exception include its rows, or leave out some classes.
    parent = nested[-1][1]
    parent.figures = {}
    tests = all_of([*tests_in(parent.body), *map(comparison, bracketed(body + ")"))])
    return ParsedRule(number, tests, comparison(text), figures if len(nested) == 1 else {})
