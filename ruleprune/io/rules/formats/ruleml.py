"""The RuleML of ruleLearn and RuLeStudio."""

import re

from ruleprune.core.formula import ALWAYS, Formula, Group, Test, all_of
from ruleprune.io.rules.formats.rulelearn import figures_of, metadata
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions
from ruleprune.io.rules.xmltree import Element, parse_xml

ORDER = 110

_SIGNATURE = re.compile(r"<(?:\w+:)?RuleML[\s>]")
_RELATIONS = {"ge": ">=", "le": "<=", "eq": "="}
_VOCABULARY = {
    "*": ("", ""),
    "RuleML": ("act", ""),
    "act": ("assert", "index learningDataHash"),
    "assert": ("implies", ""),
    "implies": ("if then ruleSemantics ruleType evaluations", "type"),
    **dict.fromkeys(("if", "then", "and", "or"), ("atom and or", "")),
    "atom": ("op ind var", ""),
    "op": ("rel", ""),
    **dict.fromkeys(("rel", "ind", "var"), ("", "type")),
}


def recognises(text: str) -> bool:
    """Say whether the text is XML with the root ``RuleML``."""
    return text.lstrip().startswith("<") and bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read each ``act`` as a set."""
    declarations = metadata(options)
    kinds = {each.name: each.missing_type for each in declarations}
    sets = []
    (root := parse_xml(text)).check(_VOCABULARY)
    for act in root.every("act"):
        parsed = ParsedSet("dominance")
        parsed.declare(declarations)
        parsed.rules = [_rule(rule, kinds) for each in act.children for rule in each.children]
        parsed.weigh_by("support")
        sets.append(parsed)
    return sets


def _rule(element: Element, kinds: dict[str, str | None]) -> ParsedRule:
    measures = [
        (each["measure"], each["value"])
        for evaluations in element.every("evaluations")
        for each in evaluations.every("evaluation")
    ]
    body, conclusion = (
        all_of(_formula(part, kinds) for part in element.child(side).children)
        for side in ("if", "then")
    )
    return ParsedRule(element.line, body, conclusion, figures_of(measures))


def _formula(element: Element, kinds: dict[str, str | None]) -> Formula:
    if element.tag in ("and", "or"):
        return Group(element.tag, tuple(_formula(part, kinds) for part in element.children))
    relation = element.child("op").child("rel")
    if relation.text not in _RELATIONS:
        raise relation.fault(f"holds {relation.text[:80]!r}. Write ge, le or eq.")
    name, threshold = element.child("var").text, element.child("ind").text
    object_first = relation.attributes.get("type") == "object-threshold"
    if threshold == "?":
        # Under mv1.5 a known value is never as good as a missing one; only that makes it a test.
        return Test(name, "is missing") if object_first and kinds.get(name) != "mv2" else ALWAYS
    passes = object_first or kinds.get(name) != "mv1.5"
    return Test(name, _RELATIONS[relation.text], threshold, missing=passes)
