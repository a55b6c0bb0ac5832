"""The ordered rules that C4.5's ``c4.5rules`` prints."""

import re

from ruleprune.core.formula import Test, all_of, is_class
from ruleprune.errors import InputError
from ruleprune.io.rules.conditions import check_no_rules, comparison, unreadable
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.declarations import Line, numbered_lines

ORDER = 146

_SIGNATURE = re.compile(
    r"(?m)^[ \t]*+(?:C4\.5 \[release \d++\] rule generator|Final rules from tree \d"
    r"|->[ \t]++class .*\[[\d.]++%\][ \t]*+$)"
)
_HEADING = re.compile(r"Final rules from tree \d++:|Composite ruleset:")
_START = re.compile(r"Rule (\d++):")
_ENDING = re.compile(r"->\s++class (.*)\[[\d.]++%\]")
_EVALUATION = re.compile(r"(?m)^[ \t]*+Evaluation on (?:training|test) data")
_COUNTS = re.compile(r"(?m)^[ \t]*+(\d++) ++\d++ ++[\d.]++% ++(\d{1,15}) ++(\d{1,15}) \(")


def recognises(text: str) -> bool:
    """Say whether the text has the banner, or a class with its accuracy in per cent."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read a set for each tree, with the counts of the evaluation on the training rows."""
    listed, training, *_ = *_EVALUATION.split(text), ""
    blocks: list[list[Line]] = []
    inside = False
    for at, line in numbered_lines(listed):
        if inside or _START.fullmatch(line) or line.startswith(("->", "Default class:")):
            blocks += [] if inside else [[]]
            blocks[-1].append((at, line))
            inside = not line.startswith("Default class:")
        else:
            check_no_rules([(at, line)])
    check_no_rules(numbered_lines("\n" * listed.count("\n") + text[len(listed) :]))
    sets = [_rule_set(block) for block in blocks]
    if inside and any(_HEADING.fullmatch(line) for _, line in numbered_lines(listed)):
        raise InputError("the default class is absent, so the list is cut off. Copy it to its end.")
    if len(sets) == 1:
        _take_evaluation(*sets[0], training if "Evaluation on training" in text else "")
    elif "Drop rule" in training:
        raise InputError(
            "C4.5 drops rules in its evaluation, and it is unclear from which of these lists. Keep "
            "only the last list and the evaluation."
        )
    return [parsed for parsed, _ in sets]


def _rule_set(lines: list[Line]) -> tuple[ParsedSet, dict[str, ParsedRule]]:
    """Return the set, and its rules by their printed numbers."""
    parsed, numbered = ParsedSet(notes={"counted": ["remainder"], "digits": 6}), {}
    start, key, tests = 0, "", list[Test]()
    for at, line in lines:
        with on_line(at):
            if start and (ending := _ENDING.fullmatch(line)):
                numbered[key] = ParsedRule(start, all_of(tests), is_class(ending[1].strip()))
                parsed.rules.append(numbered[key])
                start, tests = 0, []
            elif start:
                tests.append(_test(line))
            elif head := _START.fullmatch(line):
                start, key = at, head[1]
            elif label := re.fullmatch(r"Default class:\s*+(.+)", line):
                parsed.default = is_class(label[1])
            else:
                raise unreadable(line, "start of a rule", "Rule 1:")
    if start:
        raise InputError("the rule is cut off before its class. Copy it whole.", line=start)
    return parsed, numbered


def _test(text: str) -> Test:
    name, braces, values = text.partition(" in {")
    if braces and text.endswith("}"):
        return Test(name, "in", tuple(value.strip() for value in values[:-1].split(",")))
    return comparison(text)


def _take_evaluation(parsed: ParsedSet, numbered: dict[str, ParsedRule], text: str) -> None:
    """Leave out the rules that C4.5 drops there; it prints the counts again after each."""
    dropped = {id(numbered.get(key)) for key in re.findall(r"Drop rule (\d+)", text)}
    parsed.rules = [rule for rule in parsed.rules if id(rule) not in dropped]
    if dropped:
        parsed.warnings.append(
            f"C4.5 drops {len(dropped)} of the listed rules in its evaluation; they are left out."
        )
    for key, used, wrong in _COUNTS.findall(text.rpartition("Drop rule")[2]):
        if key in numbered:
            numbered[key].figures = {"covered": int(used), "support": int(used) - int(wrong)}
        else:
            raise InputError(f"the evaluation counts a rule {key}, which is absent. Copy it too.")
