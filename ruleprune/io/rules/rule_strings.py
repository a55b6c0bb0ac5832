"""Conditions in pandas, such as ``(X['a'] > 1) & (X['b'].isna())``, which are never run."""

import ast
import re
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

from ruleprune.core.formula import Formula, Group, Test, all_of, tests_in
from ruleprune.errors import InputError

if TYPE_CHECKING:
    from ruleprune.io.rules.predicates import Translator

COLUMN = re.compile(r"""\bX\[\\?['"]""")

_SIGNS = {ast.Eq: "=", ast.NotEq: "<>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_NULL_TESTS = {
    **dict.fromkeys(("isna", "isnull", "is_null"), "IS NULL"),
    **dict.fromkeys(("notna", "notnull", "is_not_null"), "IS NOT NULL"),
}
_TEXT_TESTS = {"contains": "contains", "startswith": "starts_with", "endswith": "ends_with"}


def syntax_tree(text: str) -> ast.Module:
    """Parse Python, without running it."""
    faults = SyntaxError, ValueError, RecursionError, MemoryError
    with suppress(*faults), warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
    raise InputError(f"{text.strip()[:80]!r} is damaged or cut off. Check its brackets and quotes.")


def string_of(node: ast.AST | None) -> str:
    """Return a quoted text, refusing anything else."""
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
    match syntax_tree(f"({string.strip()})").body:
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
            is_pattern = name == "contains" and re.search(r"[][.^$*+?{}()|\\]", string_of(text))
            if name in _TEXT_TESTS and settings <= {"na=False", "regex=False"}:
                function = "regexp_matches" if is_pattern and "regex=False" not in settings else ""
                return f"{function or _TEXT_TESTS[name]}({_operand(column)}, {_operand(text)})"
        case ast.Subscript():
            return _operand(node)
    raise _unknown(node)


def _operand(node: ast.expr) -> str:
    match node:
        case ast.Subscript(ast.Name("X"), name):
            return '"' + string_of(name).replace('"', '""') + '"'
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
