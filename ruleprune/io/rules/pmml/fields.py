"""PMML's fields and predicates, which its rule sets and its trees share."""

import math
import re
from collections.abc import Hashable

import pandas as pd

from ruleprune.core.formula import ALWAYS, Formula, Group, Test, is_class, tests_in
from ruleprune.core.intervals import Interval
from ruleprune.core.schema import Attribute
from ruleprune.core.values import Vocabulary
from ruleprune.errors import listing
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.conditions import number
from ruleprune.io.rules.parsed import NEVER, ParsedSet, on_line
from ruleprune.io.rules.typed.tokens import literal
from ruleprune.io.rules.xmltree import Element

_OPERATORS = {
    **{"equal": "=", "notEqual": "!=", "lessThan": "<", "lessOrEqual": "<="},
    **{"greaterThan": ">", "greaterOrEqual": ">="},
    **{"isMissing": "is missing", "isNotMissing": "is present"},
}
_SET_OPERATORS = {"isIn": "in", "isNotIn": "not in"}
_CONNECTIVES = {name: name for name in ("and", "or", "xor", "surrogate")}
PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
_ITEM = re.compile(r'"((?:\\"|[^"])*+)"|(\S+)')


def declare(parsed: ParsedSet, field: Element, fields: dict[str, Element]) -> None:
    """Take a ``MiningField`` as an attribute, or as the class column."""
    name, settings = field["name"], field.attributes
    usage = settings.get("usageType", "active")
    if name not in fields:
        raise field.fault(f"names {name!r}, which the <DataDictionary> lacks. Declare it there.")
    if usage in ("target", "predicted"):
        # Clementine puts a mark such as $L- before the name of the class column.
        parsed.outcome = parsed.outcome or _attribute(fields[name], re.sub(r"^\$\w+-", "", name))
    elif usage == "active":
        if settings.get("outliers", "asIs") != "asIs":
            raise field.fault(f"changes the outliers of {name!r}, which rules cannot. Use asIs.")
        marks = [each for each in fields[name].every("Value") if _property(each) == "missing"]
        if marks or settings.get("invalidValueTreatment") in ("asMissing", "asValue"):
            parsed.warnings.append(
                f"the model recodes some values of {name!r} as missing or replaces invalid ones. "
                "The rules take every cell as it is, so recode the table first."
            )
        parsed.attributes.append(_attribute(fields[name], name))
        if "missingValueReplacement" in settings:
            parsed.fills[name] = settings["missingValueReplacement"]


def _attribute(field: Element, name: str) -> Attribute:
    if field["optype"] == "continuous":
        return Attribute(name)
    data_type = field.attributes.get("dataType", "string")
    valid = [each["value"] for each in field.every("Value") if _property(each) == "valid"]
    if not valid and data_type in ("integer", "float", "double"):
        return Attribute(name)
    kind = "ordinal" if field["optype"] == "ordinal" and valid else "nominal"
    return Attribute(name, kind, dict.fromkeys(_typed(value, data_type) for value in valid))


def _property(value: Element) -> str:
    return value.attributes.get("property", "valid")


def _typed(text: str, data_type: str) -> Hashable:
    if data_type == "boolean":
        return text.lower() in ("true", "1")
    if data_type in ("float", "double") and is_numeral(text):
        return float(text)
    return literal(text) if data_type == "integer" and is_numeral(text) else text


def _predicate(element: Element) -> Formula:
    match element.tag:
        case "True":
            return ALWAYS
        case "False":
            return NEVER
        case "SimplePredicate":
            operator = choice(element, "operator", _OPERATORS)
            value = None if operator.startswith("is") else element["value"]
            return Test(element["field"], operator, value)
        case "SimpleSetPredicate":
            items = _ITEM.findall(element.child("Array").text)
            values = tuple(bare or quoted.replace('\\"', '"') for quoted, bare in items)
            return Test(
                element["field"], choice(element, "booleanOperator", _SET_OPERATORS), values
            )
        case "CompoundPredicate":
            parts = [_predicate(part) for part in element.children if part.tag != "Extension"]
            return Group(choice(element, "booleanOperator", _CONNECTIVES), tuple(parts))
    raise element.fault("stands where a predicate is expected. Export the rules again.")


def choice(element: Element, name: str, meanings: dict[str, str]) -> str:
    """Return what an attribute's value means, refusing one that is not listed."""
    if element[name] not in meanings:
        raise element.fault(f"has {name}={element[name][:80]!r}. Write one of {listing(meanings)}.")
    return meanings[element[name]]


def own_predicate(element: Element) -> Formula:
    """Return the predicate of a rule, node or segment."""
    if len(element.every(*PREDICATES)) != 1:
        raise element.fault("needs exactly one predicate. Join several in a compound one.")
    return _predicate(element.child(*PREDICATES))


def distribution(element: Element) -> dict[Hashable, float]:
    """Return the probabilities, or else the counts, of the classes under a rule or node."""
    return {
        each["value"]: number(each.attributes.get("probability") or each["recordCount"])
        for each in element.every("ScoreDistribution")
    }


def rescaled(conclusion: Formula, factor: float, constant: float, line: int | None) -> Test:
    """Return the conclusion of a number, times a factor and plus a constant."""
    (test,) = tests_in(conclusion)
    with on_line(line):
        return is_class(factor * number(str(test.value)) + constant)


def validity(field: Element, declared: Element, X: pd.DataFrame | None) -> list[Formula]:
    """Return the test that a row must pass for any result, if a field has ``returnInvalid``.

    It would lengthen every rule, so it is left out where the table shows no need of it.
    """
    name, settings = field["name"], field.attributes
    is_input = settings.get("usageType", "active") == "active"
    if not is_input or settings.get("invalidValueTreatment", "returnInvalid") != "returnInvalid":
        return []
    listed = {
        kind: tuple(each["value"] for each in declared.every("Value") if _property(each) == kind)
        for kind in ("valid", "invalid")
    }
    tests = [Test(name, "within", _interval(each), True) for each in declared.every("Interval")]
    if listed["valid"]:
        tests.append(Test(name, "in", listed["valid"], True))
    parts: list[Formula] = [Group("or", tuple(tests))] if tests else []
    parts += [Test(name, "not in", listed["invalid"], True)] if listed["invalid"] else []
    if not parts or X is None:
        return parts
    seen = pd.Series(X[name].dropna().unique())
    is_valid = _are_among(seen, listed["valid"]) | (not tests)
    for test in tests:
        if test.operator == "within":
            is_valid |= pd.to_numeric(seen.astype(object), errors="coerce").map(test.value.holds)
    return [] if (is_valid & ~_are_among(seen, listed["invalid"])).all() else parts


def tested_names(element: Element) -> set[str]:
    """Return the fields that anything below an element refers to."""
    own = {element["field"]} if "field" in element.attributes else set()
    return own.union(*map(tested_names, element.children))


def _are_among(values: pd.Series, listed: tuple[str, ...]) -> pd.Series:
    known = Vocabulary(listed)
    return pd.Series(
        [bool(listed) and known.find(value) >= 0 for value in values.tolist()], dtype=bool
    )


def _interval(element: Element) -> Interval:
    closures = ("openOpen", "openClosed", "closedOpen", "closedClosed")
    closure = choice(element, "closure", {each: each for each in closures})
    low = number(element.attributes.get("leftMargin", "-inf"))
    high = number(element.attributes.get("rightMargin", "inf"))
    return Interval(
        low, high, closure[0] == "o" and low > -math.inf, "Open" in closure and high < math.inf
    )
