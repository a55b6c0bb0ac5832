"""LERS rule files, with rules that match in part voting where none matches fully."""

import math
from collections import defaultdict

from ruleprune.core.formula import Formula, all_of, tests_in
from ruleprune.io.rules.formats import lers
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions

ORDER = 201


def recognises(text: str) -> bool:
    """Say no: the file does not tell how it is matched."""
    return False


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read the rules, and add a light one for each condition and class."""
    sets = lers.parse(text, options)
    for parsed in sets:
        # A partial vote is the weight times the share of conditions met: a sum over conditions.
        votes = defaultdict[tuple[Formula, Formula], float](float)
        lines = dict[tuple[Formula, Formula], int]()
        for rule in parsed.rules:
            rule.weight = 1.0 if rule.weight is None else rule.weight
            tests = list(tests_in(rule.body))
            for test in tests:
                votes[test, rule.conclusion] += rule.weight / len(tests)
                lines[test, rule.conclusion] = rule.line
        # Full votes are whole numbers, so these only break their ties. A power of 2 scales exactly.
        scale = 2.0 ** -(10 + math.ceil(math.log2(1 + sum(votes.values()))))
        parsed.rules += [
            ParsedRule(lines[test, ending], all_of([test]), ending, weight=scale * vote)
            for (test, ending), vote in votes.items()
        ]
        parsed.warnings = []
    return sets
