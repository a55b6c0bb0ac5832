"""Iguanas' rule strings, as a dictionary, a list or lines."""

import ast
import re

from ruleprune.core.formula import is_class
from ruleprune.errors import InputError
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions
from ruleprune.io.rules.rule_strings import COLUMN, formula, string_of, syntax_tree
from ruleprune.io.rules.sheets.actions import Faults, flag_classes
from ruleprune.io.tables.declarations import numbered_lines

ORDER = 59
CONSULTS_TABLE = True

_OPENING = re.compile(
    r"(?:\s*+#.*+)*+\s*+"
    r"""(?:(?:\w++ *+= *+)?[{\[]\s*+(?:(['"]).*?\1\s*+:\s*+)?['"]|[\w -]++: *+)?"""
    rf"[(~ ]*+{COLUMN.pattern}"
)


def recognises(text: str) -> bool:
    """Say whether the text is a dictionary, a list or lines of such strings."""
    return bool(_OPENING.match(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read rules of which each flags a row."""
    from ruleprune.io.rules.predicates import Translator  # sqlglot is slow to import.

    translator, faults = Translator(options.X), Faults("line")
    positive, other = flag_classes(options)
    parsed = ParsedSet(sql=True, inferred=translator.inferred, positive=positive)
    for line, name, string in _strings(text):
        with faults.of(line, name):
            body = formula(string, translator)
            parsed.rules.append(ParsedRule(line, body, is_class(positive), name=name))
    faults.report()
    parsed.default = None if other is None else is_class(other)
    return [parsed] if parsed.rules else []


def _strings(text: str) -> list[tuple[int, str | None, str]]:
    """Return each rule's line, name and string."""
    if not re.match(r"(?:\s*+#.*+)*+\s*+(?:\w++ *+= *+)?[{\[]", text):
        lines = numbered_lines(text, comment="#")
        named = ((at, re.findall(r"(?:([\w -]++): *+)?(.+)", line)[0]) for at, line in lines)
        return [(at, name or None, string) for at, (name, string) in named]
    match syntax_tree(text).body:
        case [ast.Expr(value=ast.Dict() as rules) | ast.Assign(value=ast.Dict() as rules)]:
            pairs = zip(map(string_of, rules.keys), rules.values, strict=True)
            return [(node.lineno, name, string_of(node)) for name, node in pairs]
        case [ast.Expr(value=ast.List(items)) | ast.Assign(value=ast.List(items))]:
            return [(node.lineno, None, string_of(node)) for node in items]
    raise InputError("holds more than one dictionary or list of rule strings. Keep just that.")
