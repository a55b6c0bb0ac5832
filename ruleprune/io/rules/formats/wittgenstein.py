"""What wittgenstein prints: rules for one class, which it does not name."""

import re
from collections.abc import Hashable

from ruleprune.core.formula import Test, all_of, is_class
from ruleprune.core.intervals import Interval
from ruleprune.core.schema import Attribute
from ruleprune.core.values import Vocabulary, in_order
from ruleprune.errors import InputError, listing
from ruleprune.io.numerals import NUMBER
from ruleprune.io.rules.conditions import below_titles, comparison, unreadable
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.declarations import Line, numbered_lines

ORDER = 210
CONSULTS_TABLE = True

_SIGNATURE = re.compile(
    r"(?m)^[ \t]*+(?:<Ruleset )?\[\[?+(?:[^\s=\[\]]++=.*\](?: V|>)?|True\]\])\s*+$"
)
_OPENING = re.compile(r"(?:<Ruleset )?\[")
_OR = re.compile(r"(?<=\])\s*+V\s*+(?=\[|$)")
_EQUALS = re.compile("(=)")
_BIN = re.compile(rf"<({NUMBER})|>({NUMBER})|({NUMBER})-({NUMBER})")


def recognises(text: str) -> bool:
    """Say whether a line holds conditions in square brackets, and nothing else."""
    return bool(_SIGNATURE.search(text)) or text.strip() == "[]"


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read the alternatives as rules for the positive class; the other is the fallback."""
    parsed = ParsedSet()
    positive, negative = _classes(options, parsed)
    parsed.default, parsed.positive = is_class(negative), positive
    parsed.outcome = Attribute("", "nominal", in_order([negative, positive]))
    lines = list(below_titles(numbered_lines(text), _OPENING))
    for number, line in lines:
        line = line.removeprefix("<Ruleset ").removesuffix(">")
        for rule in filter(None, _OR.split("" if line == "[]" else line)):
            with on_line(number):
                body = all_of(_tests(rule, options))
            parsed.rules.append(ParsedRule(number, body, is_class(positive)))
    if lines:
        _check_brackets(lines[0][1], lines[-1], parsed)
    return [parsed] if lines else []


def _check_brackets(first: str, last: Line, parsed: ParsedSet) -> None:
    """Refuse a set that opens and never closes; rules from its middle may be pasted alone."""
    opens = first.removeprefix("<Ruleset ").startswith("[[")
    closes = last[1].removesuffix(">").endswith("]]")
    if opens and not closes:
        raise InputError(
            "the closing ]] is absent, so the print-out is cut off. Copy it to its end.",
            line=last[0],
        )
    if not opens and (closes or last[1].endswith("V")):
        parsed.warnings.append("the opening [[ is absent, so these may be only some of the rules.")


def _classes(options: ReadOptions, parsed: ParsedSet) -> tuple[Hashable, Hashable]:
    known = list(options.known_classes())
    vocabulary = Vocabulary(known)
    if options.positive is None and not known:
        parsed.warnings.append(
            "wittgenstein prints no class, so the rules conclude True and the fallback is False. "
            "Name the class with positive= (--positive)."
        )
        return True, False
    if options.positive is None and not (len(known) == 2 and vocabulary.find(True) >= 0):
        raise InputError(
            f"wittgenstein prints no class. Name the one of {listing(known)} that its rules "
            "conclude, with positive= (--positive)."
        )
    positive = True if options.positive is None else options.positive
    if len(known) > 1 or vocabulary.find(positive) >= 0:
        positive = known.pop(Attribute("class", "nominal", known).position(positive))
    if len(known) == 1:
        return positive, known[0]
    if not known and isinstance(positive, int) and positive in (0, 1):
        return positive, type(positive)(not positive)
    parsed.warnings.append(
        f"the class of the rows that no rule covers is not printed, so it is 'not {positive}'. "
        "Name both classes with classes= (--classes)."
    )
    return positive, f"not {positive}"


def _tests(text: str, options: ReadOptions) -> list[Test]:
    if not (text.startswith("[") and text.endswith("]")):
        raise unreadable(text, "rule", "[age=30.0-33.0 ^ job=skilled]")
    inner = text.lstrip("[").rstrip("]")
    inner += "]" * (inner.count("(") > inner.count(")") + inner.count("]"))  # A bin of pandas.
    if inner == "True":
        return []
    return [_binned(comparison(part, _EQUALS), options) for part in inner.split("^")]


def _binned(test: Test, options: ReadOptions) -> Test:
    match = _BIN.fullmatch(test.value)
    # Bounds are printed with a decimal point, so without a table <0 is taken as a label.
    if not match or (options.X is None and "." not in test.value):
        return test
    low, high = match[2] or match[3], match[1] or match[4]
    ends = Interval(float(low or "-inf"), float(high or "inf"), low_open=low is not None)
    return test._replace(bin=ends)
