"""DMN's decision tables, as XML and as the same grid in a sheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ruleprune.core.values import Vocabulary
from ruleprune.io.rules.parsed import ParsedSet, ReadOptions, on_line
from ruleprune.io.rules.sheets import decision_table as decision_grid
from ruleprune.io.rules.sheets import feel
from ruleprune.io.rules.sheets.decision_table import DecisionTable, Output, Row
from ruleprune.io.rules.xmltree import Element, parse_xml
from ruleprune.io.tables.header import GridRow

ORDER = 900  # A grid has no signature, so the formats that have one go first.
CONSULTS_TABLE = True

_SIGNATURE = re.compile(r"<(?:\w++:)?definitions\s[^>]*?/spec/DMN/|<(?:\w++:)?decisionTable[\s>]")
# What each part of a table may hold, beside what any may: its children, then its attributes.
_ENTRY = "text", "expressionLanguage typeRef"
_VOCABULARY = {
    "*": ("description extensionElements", "id label"),
    "decisionTable": (
        "input output annotation rule",
        "hitPolicy aggregation preferredOrientation outputLabel typeRef",
    ),
    "input": ("inputExpression inputValues", ""),
    "output": ("outputValues defaultOutputEntry", "name typeRef"),
    "annotation": ("", "name"),
    "rule": ("inputEntry outputEntry annotationEntry", ""),
    "text": ("", ""),
    **dict.fromkeys(("inputExpression", "inputValues", "inputEntry", "annotationEntry"), _ENTRY),
    **dict.fromkeys(("outputValues", "defaultOutputEntry", "outputEntry"), _ENTRY),
}


def recognises(text: str) -> bool:
    """Say whether the text is DMN's XML, or a decision table in cells."""
    if _is_xml(text):
        return bool(_SIGNATURE.search(text))
    return recognises_rows(decision_grid.rows_of(text))


def recognises_rows(rows: Iterable[GridRow]) -> bool:
    """Say whether a sheet holds a decision table."""
    return decision_grid.recognises(rows)


def parse(text: str, options: ReadOptions) -> Sequence[ParsedSet]:
    """Read each output of each table as a set."""
    if not _is_xml(text):
        return parse_rows(decision_grid.rows_of(text), options)
    root = parse_xml(text)
    _check_language(root)
    tables = [_table(*found, root, options) for found in _tables_in(root, root)]
    if not tables:
        raise root.fault("has no <decisionTable>. Other kinds of decision cannot be read as rules.")
    for position, row in enumerate(row for table in tables for row in table.rows):
        row.position = position
    return _Sets(tables, options)


def parse_rows(rows: Iterable[GridRow], options: ReadOptions) -> Sequence[ParsedSet]:
    """Read each output of a sheet's table as a set."""
    return _Sets([decision_grid.read(rows, options)], options)


class _Sets(Sequence[ParsedSet]):
    """Sets that are made when chosen, so that one that cannot be read does not bar the others."""

    def __init__(self, tables: list[DecisionTable], options: ReadOptions) -> None:
        self._outputs = [
            (table, at) for table in tables for at in range(len(table.outputs) - table.has_actions)
        ]
        self._options = options

    def __len__(self) -> int:
        return len(self._outputs)

    def __getitem__(self, index: Any) -> Any:
        table, place = self._outputs[index]
        return table.parsed(place, self._options)


def _is_xml(text: str) -> bool:
    return text.lstrip().startswith("<")


def _tables_in(element: Element, decision: Element) -> Iterator[tuple[Element, Element]]:
    """Yield each table with the decision, or other named element, that holds it."""
    if element.tag == "decisionTable":
        yield element, decision
    for child in element.children:
        if child.tag == "decisionTable" and element.tag not in ("decision", "encapsulatedLogic"):
            raise child.fault(
                f"is part of a <{element.tag[:80]}>, whose other steps would not be read. Make it "
                "a decision of its own."
            )
        yield from _tables_in(child, element if "name" in element.attributes else decision)


def _table(
    element: Element, decision: Element, root: Element, options: ReadOptions
) -> DecisionTable:
    settings = element.attributes
    hit_policy = settings.get("hitPolicy", "UNIQUE")
    if "aggregation" in settings:
        hit_policy += f" {settings['aggregation']}"
    element.child("output")
    element.check(_VOCABULARY)
    outputs = [_output(each, decision, root) for each in element.every("output")]
    headings = [each.attributes.get("name") or "annotation" for each in element.every("annotation")]
    rows = [_row(rule, headings) for rule in element.every("rule")]
    table = DecisionTable(element.line, hit_policy, [], outputs, rows)
    is_own = root.attributes.get("exporter") == "ruleprune"
    if is_own and element.every("output")[-1].attributes.get("id") == "action":
        table.has_actions = True
    for each in element.every("input"):
        with on_line(each.line):
            table.inputs.append(_input_name(each, is_own, options, table.expressions))
    return table


def _output(element: Element, decision: Element, root: Element) -> Output:
    """Return an output; its values may be listed in its type, or in that of the decision."""
    own, is_own = element.attributes, root.attributes.get("exporter") == "ruleprune"
    types = (each.attributes.get("typeRef") for each in (element, *decision.every("variable")))
    type_name = next(filter(None, types), "").rpartition(":")[2]
    allowed = [
        values
        for each in root.every("itemDefinition")
        if each.attributes.get("name") == type_name
        for values in each.every("allowedValues")
    ]
    return Output(
        own.get("label" if is_own else "name")
        or own.get("label")
        or decision.attributes.get("name", "class"),
        _text(element.every("outputValues")) or _text(allowed),
        _text(element.every("defaultOutputEntry")),
    )


def _input_name(
    element: Element, is_own: bool, options: ReadOptions, expressions: dict[str, str]
) -> str:
    """Return an input's variable or expression, or its label if the table goes by that."""
    expression, label = _text(element.every("inputExpression")), element.attributes.get("label")
    if not (expression or label):
        raise element.fault("has neither an expression nor a label. Name the attribute.")
    columns = Vocabulary([] if options.X is None else list(options.X.columns))
    if label and (not expression or (is_own and expression.isidentifier())):
        return label
    if columns.find(expression) >= 0:
        return expression
    sql, names = feel.arithmetic(expression)
    if len(names) == 1 and sql == f'"{names[0]}"':
        return label if label and columns.find(names[0]) < 0 <= columns.find(label) else names[0]
    expressions[expression] = sql
    return expression


def _check_language(element: Element) -> None:
    if "feel" not in (language := element.attributes.get("expressionLanguage", "feel")).lower():
        raise element.fault(f"is written in {language[:80]!r}. Write it in FEEL.")


def _row(rule: Element, headings: list[str]) -> Row:
    entries = [*rule.every("inputEntry"), *rule.every("outputEntry")]
    annotations = (_text([each]) for each in rule.every("annotationEntry"))
    notes = dict(zip(headings, annotations, strict=False))
    notes.setdefault("description", "".join(each.text for each in rule.every("description")))
    notes = {heading: note for heading, note in notes.items() if note}
    return Row(rule.line, [_text([each]) for each in entries], rule.attributes.get("label"), notes)


def _text(elements: list[Element]) -> str:
    for element in elements:
        if element.text:
            raise element.fault("has text outside <text>. Export the table again.")
        if any(text.text for text in element.every("text")):
            _check_language(element)
    return "".join(text.text for element in elements for text in element.every("text"))
