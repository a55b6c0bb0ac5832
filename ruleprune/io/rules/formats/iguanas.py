"""Iguanas' rule strings, such as ``(X['a'] > 1) & (X['b'].isna())``. They are never run."""

import ast
import re
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

from ruleprune.core.formula import Formula, Group, Test, all_of, is_class, tests_in
from ruleprune.errors import InputError
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions
from ruleprune.io.rules.sheets.actions import Faults, flag_classes
from ruleprune.io.tables.declarations import numbered_lines

if TYPE_CHECKING:
    from ruleprune.io.rules.predicates import Translator

ORDER = 59
CONSULTS_TABLE = True

COLUMN = re.compile(r"""\bX\[\\?['"]""")

_OPENING = re.compile(
    r"(?:\s*+#.*+)*+\s*+"
    r"""(?:(?:\w++ *+= *+)?[{\[]\s*+(?:(['"]).*?\1\s*+:\s*+)?['"]|[\w -]++: *+)?"""
    rf"[(~ ]*+{COLUMN.pattern}"
)
_SIGNS = {ast.Eq: "=", ast.NotEq: "<>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_NULL_TESTS = {
    **dict.fromkeys(("isna", "isnull", "is_null"), "IS NULL"),
    **dict.fromkeys(("notna", "notnull", "is_not_null"), "IS NOT NULL"),
}
_TEXT_TESTS = {"contains": "contains", "startswith": "starts_with", "endswith": "ends_with"}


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
    match _tree(text).body:
        case [ast.Expr(value=ast.Dict() as rules) | ast.Assign(value=ast.Dict() as rules)]:
            pairs = zip(map(_string, rules.keys), rules.values, strict=True)
            return [(node.lineno, name, _string(node)) for name, node in pairs]
        case [ast.Expr(value=ast.List(items)) | ast.Assign(value=ast.List(items))]:
            return [(node.lineno, None, _string(node)) for node in items]
    raise InputError("holds more than one dictionary or list of rule strings. Keep just that.")


def _tree(text: str) -> ast.Module:
    faults = SyntaxError, ValueError, RecursionError, MemoryError
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
    raise InputError(f"{text.strip()[:80]!r} is damaged or cut off. Check its brackets and quotes.")


def _string(node: ast.AST | None) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise _unknown(node)


def _unknown(node: ast.AST | None) -> InputError:
    return InputError(
        f"{ast.unparse(node)[:80] if node else '**'!r} cannot be read in a rule string. Use "
        "comparisons, isna, isin, str.contains, str.startswith and str.endswith, with &, | and ~."
    )


def formula(string: str, translator: "Translator") -> Formula:
    """Read a rule string. As in pandas, a test on a gap is false, so ``!=`` and ``~`` pass it."""
    match _tree(f"({string.strip()})").body:
        case [ast.Expr(value=node)]:
            return _formula(node, translator)
    raise InputError("a rule string is one expression. Keep one.")


def _formula(node: ast.expr, translator: "Translator") -> Formula:
    match node:
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr() as joint):
            parts: list[ast.expr] = []
            while isinstance(node, ast.BinOp) and type(node.op) is type(joint):
                parts.insert(0, node.right)
                node = node.left
            connective = "and" if isinstance(joint, ast.BitAnd) else "or"
            return Group(connective, tuple(_formula(part, translator) for part in (node, *parts)))
        case ast.UnaryOp(ast.Invert(), operand):
            return Group("not", (_formula(operand, translator),))
        case ast.Compare(left, [ast.NotEq()], others):
            return Group("not", (_formula(ast.Compare(left, [ast.Eq()], others), translator),))
    test = translator.read(_test(node))
    names = {each.name for each in tests_in(test) if each.operator != "is missing"}
    return all_of([test, *(Test(name, "is present") for name in names)])


def _test(node: ast.expr) -> str:
    """Write one test as SQL."""
    match node:
        case ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
            return f"{_operand(left)} {_SIGNS[type(sign)]} {_operand(right)}"
        case ast.Call(ast.Attribute(column, name), [], []) if name in _NULL_TESTS:
            return f"{_operand(column)} {_NULL_TESTS[name]}"
        case ast.Call(ast.Attribute(column, "isin" | "is_in"), [ast.List(items)], []) if items:
            return f"{_operand(column)} IN ({', '.join(map(_operand, items))})"
        case ast.Call(ast.Attribute(ast.Attribute(column, "str"), name), [text], keywords):
            settings = {f"{each.arg}={ast.unparse(each.value)}" for each in keywords}
            is_pattern = name == "contains" and re.search(r"[][.^$*+?{}()|\\]", _string(text))
            if name in _TEXT_TESTS and settings <= {"na=False", "regex=False"}:
                function = "regexp_matches" if is_pattern and "regex=False" not in settings else ""
                return f"{function or _TEXT_TESTS[name]}({_operand(column)}, {_operand(text)})"
        case ast.Subscript():
            return _operand(node)
    raise _unknown(node)


def _operand(node: ast.expr) -> str:
    match node:
        case ast.Subscript(ast.Name("X"), name):
            return '"' + _string(name).replace('"', '""') + '"'
        case ast.Constant(str(text)):
            return "'" + text.replace("'", "''") + "'"
        case ast.Constant(int() | float() as number):
            return str(number)
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{_operand(operand)})"
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return f"({_operand(left)} {_ARITHMETIC[type(sign)]} {_operand(right)})"
        case ast.Call(ast.Attribute(column, "fillna"), [value], []):
            return f"COALESCE({_operand(column)}, {_operand(value)})"
    raise _unknown(node)
