"""DMN's decision tables, as XML and as the same grid in a sheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ruleprune.core.values import Vocabulary
from ruleprune.io.rules.parsed import ParsedSet, ReadOptions
from ruleprune.io.rules.sheets import decision_table as decision_grid
from ruleprune.io.rules.sheets.decision_table import DecisionTable, Output, Row
from ruleprune.io.rules.xmltree import Element, parse_xml
from ruleprune.io.tables.header import GridRow

ORDER = 900  # A grid has no signature, so the formats that have one go first.
CONSULTS_TABLE = True

_SIGNATURE = re.compile(r"<(?:\w++:)?definitions\s[^>]*?/spec/DMN/|<(?:\w++:)?decisionTable[\s>]")
_NAME = re.compile(r"[^\W\d][\w .'’]*+")
_MEMBERS = ("description", "extensionElements", "input", "output", "annotation", "rule")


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
    tables = [_table(*found, root, options) for found in _tables_in(root, root)]
    if not tables:
        raise root.fault("has no <decisionTable>. Other kinds of decision cannot be read as rules.")
    return _Sets(tables, options)


def parse_rows(rows: Iterable[GridRow], options: ReadOptions) -> Sequence[ParsedSet]:
    """Read each output of a sheet's table as a set."""
    return _Sets([decision_grid.read(rows)], options)


class _Sets(Sequence[ParsedSet]):
    """Sets that are made when chosen, so that one that cannot be read does not bar the others."""

    def __init__(self, tables: list[DecisionTable], options: ReadOptions) -> None:
        self._outputs = [(table, at) for table in tables for at in range(len(table.outputs))]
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
        yield from _tables_in(child, element if "name" in element.attributes else decision)


def _table(
    element: Element, decision: Element, root: Element, options: ReadOptions
) -> DecisionTable:
    settings = element.attributes
    hit_policy = settings.get("hitPolicy", "UNIQUE")
    if hit_policy == "COLLECT" and "aggregation" in settings:
        hit_policy += f" {settings['aggregation']}"
    element.child("output")
    for child in element.children:
        if child.tag not in _MEMBERS:
            raise child.fault("has no place in a <decisionTable>. Export the table again.")
    outputs = [_output(each, decision, root) for each in element.every("output")]
    headings = [each.attributes.get("name") or "annotation" for each in element.every("annotation")]
    rows = [_row(rule, headings) for rule in element.every("rule")]
    table = DecisionTable(element.line, hit_policy, [], outputs, rows)
    is_own = root.attributes.get("exporter") == "ruleprune"
    for each in element.every("input"):
        table.inputs.append(_input_name(each, is_own, options, table.warnings))
    return table


def _output(element: Element, decision: Element, root: Element) -> Output:
    """Return an output; its values may be listed in its type, or in that of the decision."""
    own = element.attributes
    types = (each.attributes.get("typeRef") for each in (element, *decision.every("variable")))
    type_name = next(filter(None, types), "").rpartition(":")[2]
    allowed = [
        values
        for each in root.every("itemDefinition")
        if each.attributes.get("name") == type_name
        for values in each.every("allowedValues")
    ]
    return Output(
        own.get("name") or own.get("label") or decision.attributes.get("name", "class"),
        _text(element.every("outputValues")) or _text(allowed),
        _text(element.every("defaultOutputEntry")),
    )


def _input_name(element: Element, is_own: bool, options: ReadOptions, warnings: list[str]) -> str:
    """Return an input's variable, or its label if the table goes by that."""
    expression, label = _text(element.every("inputExpression")), element.attributes.get("label")
    if not (expression or label):
        raise element.fault("has neither an expression nor a label. Name the attribute.")
    columns = Vocabulary([] if options.X is None else list(options.X.columns))
    if label and (is_own or not expression or columns.find(expression) < 0 <= columns.find(label)):
        return label
    if _NAME.fullmatch(expression) or columns.find(expression) >= 0:
        return expression
    warnings.append(
        f"the input {expression[:80]!r} is an expression, which is not computed. The table needs "
        f"its values in a column {(label or expression)[:80]!r}."
    )
    return label or expression


def _row(rule: Element, headings: list[str]) -> Row:
    entries = [*rule.every("inputEntry"), *rule.every("outputEntry")]
    for entry in entries:
        language = entry.attributes.get("expressionLanguage", "feel")
        if "feel" not in language.lower() and _text([entry]):
            raise entry.fault(f"is written in {language[:80]!r}. Write it in FEEL.")
    annotations = (_text([each]) for each in rule.every("annotationEntry"))
    notes = dict(zip(headings, annotations, strict=False))
    notes.setdefault("description", "".join(each.text for each in rule.every("description")))
    notes = {heading: note for heading, note in notes.items() if note}
    return Row(rule.line, [_text([each]) for each in entries], rule.attributes.get("label"), notes)


def _text(elements: list[Element]) -> str:
    for element in elements:
        if element.text:
            raise element.fault("has text outside <text>. Export the table again.")
    return "".join(text.text for element in elements for text in element.every("text"))
