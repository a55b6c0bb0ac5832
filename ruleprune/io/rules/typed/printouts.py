"""What only a pasted print-out holds: the scale of risks, and the remarks under the rules."""

import re

from ruleprune.core.formula import Test, is_class
from ruleprune.core.schema import Attribute
from ruleprune.core.survival import Baseline
from ruleprune.core.values import in_order
from ruleprune.errors import InputError
from ruleprune.io.numerals import NUMBER
from ruleprune.io.rules.parsed import ParsedSet, ReadOptions, on_line
from ruleprune.io.rules.typed.tokens import literal, split_text, unquoted
from ruleprune.text.display import RISK

_VALUE = r'(?:"(?:[^"\\]|\\.)*+"|[^\s";,]++)'
_FLAG = rf"Predict (?P<target>{_VALUE}) = (?P<positive>{_VALUE})"
_OTHER = rf"(?:, else (?P<other>{_VALUE}))?"
_CLOSING_LINES = {
    "start": rf"START with (?P<number>{NUMBER}) \(a risk of {NUMBER}%\)",
    "risk": rf"{_FLAG} where the (?P<softmax>softmax )?risk is (?P<bound>at least|above) "
    rf"(?P<number>{NUMBER})%{_OTHER}",
    "points": rf"{_FLAG} at (?P<number>{NUMBER}) points or more{_OTHER}",
    "weights": r"Weigh the (?P<softmax>softmax )?probabilities: (?P<pairs>.+)",
    "positive": rf"The positive class is (?P<positive>{_VALUE})",
    "exposure": rf"Multiply by the exposure (?P<name>{_VALUE})",
    "tiers": r"Actions by points: (?P<pairs>.+)",
    "action": rf"The default action is (?P<name>{_VALUE})",
    "baseline": rf"Where no rule fires, survival is {NUMBER}% at .+",
    "typical": rf"A missing (?P<pairs>{_VALUE} counts as .+)",
}
_FIRST_WORDS = ("START", "Predict", "Weigh", "The", "Multiply", "Actions", "A missing", "Where")
_PAIR = re.compile(rf"({_VALUE}) (?:×|from|counts as|as) ({_VALUE})")
_RISK = re.compile(rf"({NUMBER}) to the risk of (?:{_VALUE} = )?({_VALUE})")

SHARES = re.compile(
    rf"{NUMBER}% of rows|rate {NUMBER}% against {NUMBER}%|risk {NUMBER}%|{NUMBER}% with the event"
)


def risk(text: str) -> Test | None:
    """Return ``+0.96 to the risk of bad`` as a test that `settle_risks` reads, or None."""
    if not (match := _RISK.fullmatch(text)):
        return None
    return Test("", RISK, (literal(match[2]), float(match[1])))


def read_closing_line(line: str, parsed: ParsedSet) -> bool:
    """Read a line that `display.closing_lines` wrote, and say whether it was one."""
    if not line.startswith(_FIRST_WORDS):
        return False
    for kind, pattern in _CLOSING_LINES.items():
        if match := re.fullmatch(pattern, line):
            _apply(kind, match.groupdict(), parsed)
            return True
    return False


def _apply(kind: str, parts: dict[str, str], parsed: ParsedSet) -> None:
    if parts.get("positive"):
        parsed.positive = literal(parts["positive"])
    if parts.get("other"):
        classes = in_order([parsed.positive, literal(parts["other"])])
        parsed.outcome = Attribute(unquoted(parts["target"]), "nominal", classes)
    if parts.get("softmax"):
        parsed.link = "softmax"
    match kind:
        case "start":
            parsed.intercept, parsed.notes["scale"] = float(parts["number"]), RISK
        case "risk" if parts["bound"] == "above" and float(parts["number"]) == 50:
            pass  # The likelier class wins.
        case "risk":
            parsed.cutoff = float(f"{parts['number']}e-2")
        case "points":
            parsed.cutoff = float(parts["number"])
        case "weights":
            parsed.cutoff = {literal(label): literal(each) for label, each in _pairs(parts)}
        case "tiers":
            parsed.tiers = [(literal(least), unquoted(action)) for action, least in _pairs(parts)]
        case "baseline":  # Three rounded points are no curve.
            parsed.baseline = Baseline()
        case "exposure":
            parsed.exposure = unquoted(parts["name"])
        case "action":
            parsed.default_action = unquoted(parts["name"])
        case "typical":
            parsed.typical = {unquoted(name): literal(value) for name, value in _pairs(parts)}
            parsed.fills |= parsed.typical


def _pairs(parts: dict[str, str]) -> list[tuple[str, str]]:
    pairs = []
    for text in split_text(parts["pairs"], ["semicolon"]):
        if not (match := _PAIR.fullmatch(text.strip())):
            raise InputError(f"{text[:80]!r} is not understood. Copy the line as it was printed.")
        pairs.append((match[1], match[2]))
    return pairs


def settle_risks(parsed: ParsedSet, options: ReadOptions) -> bool:
    """Turn additions to a risk into a vote between two classes; say whether there were any."""
    are_risks = [getattr(rule.conclusion, "operator", "") == RISK for rule in parsed.rules]
    if not any(are_risks) and parsed.notes.get("scale") != RISK:
        return False
    outcome, positive, start = parsed.outcome, parsed.positive, parsed.intercept or 0.0
    if not (outcome and len(outcome.values) == 2 and positive in outcome.values):
        raise InputError(
            "rules that add to a risk need the line that closes their print-out, such as "
            "'Predict class = bad where the risk is above 50%, else good'. Add it, or save the "
            "set with write_rules."
        )
    (other,) = set(outcome.values) - {positive}
    if parsed.default or not isinstance(start, float):
        raise InputError("a risk has one start and no ELSE. Write START with -1.2 (a risk of 23%).")
    for rule, is_risk in zip(parsed.rules, are_risks, strict=True):
        with on_line(rule.line):
            label, amount = rule.conclusion[2] if is_risk else (None, 0)  # type: ignore[misc]
            if label != positive:
                raise InputError(f"each rule must end as in +0.5 to the risk of {positive}.")
        rule.conclusion = is_class(positive if amount >= 0 else other, outcome.name)
        rule.scores = {positive: amount}
    parsed.policy, parsed.link, parsed.names_policy = "vote", "softmax", True
    parsed.intercept, parsed.tie_order = {positive: start}, [other, positive]
    parsed.default = is_class(positive if start > 0 else other, outcome.name)
    if options.known_classes():  # Those have their own order and types.
        parsed.outcome = None
    return True
