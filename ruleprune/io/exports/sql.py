"""A rule set as one SQL expression, whose value is the prediction."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ruleprune.core.expressions import check_dialect
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Sum
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Bools, Floats, groups
from ruleprune.errors import RulePruneError
from ruleprune.io.programs import LinearTerm, Output, common_type, linear_terms, tie_order
from ruleprune.io.sql.conditions import (
    NATIVE_DIALECTS,
    all_of,
    chain,
    double,
    literal,
    sql_bodies,
    sql_operand,
)
from ruleprune.io.sql.dialects import in_dialect
from ruleprune.text.display import name_texts

SUFFIXES = (".sql",)

_LARGEST_EXPONENT = 700  # PostgreSQL fails where EXP leaves the range of a float.
_INVERSE_LINKS = {"identity": "{}", "log": "EXP{}", "logit": "(1e0 / (1 + EXP(-{})))"}


class Case(NamedTuple):
    """A test, the result where it holds, and the name of its rule."""

    test: str
    result: str
    name: str = ""


def dump(
    rules: RuleSet, dialect: str = "duckdb", output: str = "class", positive: Hashable | None = None
) -> str:
    """Return an expression on a table's columns that is NULL where the set abstains."""
    columns, dialect = rules.schema.columns_of(rules.attributes), check_dialect(dialect)
    _check_names(columns)
    arrays, wanted = packed(rules), Output(rules, output, positive)
    bodies = sql_bodies(arrays, dialect)
    if output == "score" or isinstance(arrays.policy, Sum):
        factors = {at: _factor(term, dialect) for at, term in linear_terms(arrays).items()}
        total = _total(bodies, *wanted.points(), _comments(arrays), factors)
        link = "identity" if output == "score" else arrays.policy.link
        return _INVERSE_LINKS[link].format(f"({total})") + "\n"
    if arrays.policy.ranked or not len(rules):
        results = [*wanted.of_each_rule(), wanted.fallback()]
        known = (output == "class" and rules.classes) or set(results) - {None}
        *results, otherwise = _constants(results, common_type(known), dialect)
        names = _comments(arrays)
        cases = [Case(bodies[at], results[at], names[at]) for at in arrays.order]
        return _case(cases, otherwise) + "\n"
    if rules.schema.is_regression:
        return _mean(arrays, bodies) + "\n"
    prefix = "_"
    while any(name.startswith(prefix) for name in columns):
        prefix += "_"
    return _tally(arrays, bodies, wanted, dialect, prefix) + "\n"


def _constants(values: list[Any], kind: type, dialect: str) -> list[str]:
    texts = [literal(value, kind) for value in values]
    if dialect in NATIVE_DIALECTS:
        return texts
    translated = {text: in_dialect(text, dialect) for text in set(texts)}
    return [translated[text] for text in texts]


def _comments(rules: PackedRules) -> list[str]:
    """Return each rule's name; after an id comes its title, if the book gave it one."""
    names = name_texts(rules)
    for at, meta in enumerate(() if rules.meta is None else rules.meta):
        if meta and meta.get("id") == names[at] and str(meta.get("name", "")).isprintable():
            names[at] = f"{names[at]} {meta.get('name', '')}".strip()
    return names


def _factor(term: LinearTerm, dialect: str) -> str:
    """Clip with CASE, since databases differ on LEAST and GREATEST."""
    is_native = dialect in NATIVE_DIALECTS
    cell = sql_operand(term.attribute, dialect if is_native else "duckdb")
    low, high = double(term.low), double(term.high)
    text = f"CASE WHEN {cell} < {low} THEN {low} WHEN {cell} > {high} THEN {high} ELSE {cell} END"
    text = f"({text} {'+' if term.centre < 0 else '-'} {double(abs(term.centre))})"
    return text if is_native else in_dialect(text, dialect)


def _mean(rules: PackedRules, bodies: list[str]) -> str:
    assert rules.values is not None
    weights = rules.weights_or_ones
    total = _total(bodies, weights * rules.values, 0, _comments(rules))
    mean = f"({total})\n  / NULLIF({_total(bodies, weights, 0)}, 0)"
    return f"({mean})" if rules.default is None else f"COALESCE({mean}, {double(rules.default)})"


def _tally(rules: PackedRules, bodies: list[str], wanted: Output, dialect: str, prefix: str) -> str:
    """Name the sums, and which conclusions fire, in a subquery; then settle on the result."""
    policy, names, columns, allowed = rules.policy, _comments(rules), {}, {}
    classes, is_class = rules.schema.classes, wanted.name == "class"
    default, *texts = _constants([rules.default, *classes], common_type(classes), dialect)
    labels = {at: texts[at] for at in tie_order(rules)}
    for conclusion, members in groups(rules.conclusions.index).items():
        flag = f"{prefix}fired{conclusion}"
        columns[flag] = _case([Case(bodies[at], "1", names[at]) for at in members], "0", "    ")
        allowed[flag] = rules.conclusions.sets[conclusion]
    default = default if is_class else double(wanted.fallback())
    cases = [Case(all_of([f"{flag} = 0" for flag in allowed]), default)]
    if not policy.votes:
        cases += _agreement(allowed, labels, only_one=not policy.adds)
    if policy.adds:
        amounts, start = rules.contributions, policy.start(len(labels))
        totals = {f"{prefix}total{at}": _total(bodies, amounts[:, at], start[at]) for at in labels}
        columns |= totals
        if is_class:
            cases += _highest(list(totals), list(labels.values()))
        else:
            cases += _share(list(totals), f"{prefix}total{wanted.positive}", policy.link)
    otherwise = cases.pop().result  # The last case takes every row that is left.
    named = ",\n    ".join(f"{expression} AS {name}" for name, expression in columns.items())
    return f"(SELECT {_case(cases, otherwise)}\nFROM (\n  SELECT\n    {named}\n) AS tally)"


def _share(totals: list[str], own: str, link: str) -> list[Case]:
    """Give one class's probability, as `linked` does."""
    others = [total for total in totals if total != own]
    if link == "softmax":
        gaps = [f"{total} - {own}" for total in others]
        terms = [
            f"CASE WHEN {gap} < -{_LARGEST_EXPONENT} THEN 0 ELSE EXP({gap}) END" for gap in gaps
        ]
        lost = [Case(f"{gap} > {_LARGEST_EXPONENT}", "0") for gap in gaps]
        return [*lost, Case("", f"1e0 / ({chain(['1', *terms], ' + ')})")]
    whole, cases = chain(totals, " + "), []
    for at, lowest in enumerate(floors := ["0", *totals]):
        is_lowest = all_of([f"{lowest} <= {later}" for later in floors[at + 1 :]])
        share = f"1e0 * ({own} - {lowest}) / NULLIF({whole} - {len(totals)} * {lowest}, 0)"
        cases.append(Case(is_lowest, f"COALESCE({share}, {double(1 / len(totals))})"))
    return cases


def _agreement(allowed: dict[str, Bools], labels: dict[int, str], only_one: bool) -> list[Case]:
    """Give a class that no firing conclusion leaves out."""
    cases = [
        Case(all_of([f"{flag} = 0" for flag, classes in allowed.items() if not classes[at]]), label)
        for at, label in labels.items()
    ]
    n_agreed = chain([f"CASE WHEN {case.test} THEN 1 ELSE 0 END" for case in cases], " + ")
    return [Case(f"{n_agreed} <> 1", "NULL"), *cases] if only_one else cases


def _highest(totals: list[str], labels: list[str]) -> list[Case]:
    """Give the first class whose total no later one passes."""
    return [
        Case(all_of([f"{totals[at]} >= {later}" for later in totals[at + 1 :]]), label)
        for at, label in enumerate(labels)
    ]


def _total(
    bodies: list[str],
    amounts: Floats,
    start: float,
    names: list[str] | None = None,
    factors: dict[int, str] | None = None,
) -> str:
    terms = []
    for at in np.flatnonzero(amounts).tolist():
        amount = double(amounts[at]) + (f" * {factors[at]}" if factors and at in factors else "")
        comment = f"-- {names[at]}\n        " if names and names[at] else ""
        terms.append(f"{comment}CASE WHEN {bodies[at]} THEN {amount} ELSE 0 END")
    return chain(terms + [double(start)] * bool(start or not terms), "\n      + ")


def _case(cases: list[Case], otherwise: str, indent: str = "") -> str:
    if not cases:
        return otherwise
    lines = []
    for test, result, name in cases:
        lines += [f"  -- {name}"] * bool(name) + [f"  WHEN {test} THEN {result}"]
    return f"\n{indent}".join(["CASE", *lines, f"  ELSE {otherwise}", "END"])


def _check_names(names: tuple[str, ...]) -> None:
    if "" in names:
        raise RulePruneError("SQL cannot test a column without a name. Give it one.")
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(name.encode().lower(), name)) != name:
            raise RulePruneError(f"SQL takes {other!r} and {name!r} for one column. Rename one.")
