"""SQL expressions as Python, for the exported module. A missing value is ``MISSING`` throughout."""

import re

from sqlglot import exp

from ruleprune.core.expressions import Tree, expression_tree
from ruleprune.errors import RulePruneError

# What the written expressions call.
HELPERS = '''

def known(function, *values):
    """Apply a function, unless a value is missing."""
    return MISSING if any(value is MISSING for value in values) else function(*values)


def divide(a, b):
    """Divide as DuckDB does, where even 0 / 0 is greater than any number."""
    return a / b if b else math.inf * (-1 if a < 0 else 1)


def coalesce(*values):
    return next((value for value in values if value is not MISSING), MISSING)


def some(*truths):
    """Return SQL's OR."""
    if any(truth is not MISSING and truth for truth in truths):
        return True
    return known(lambda *_: False, *truths)


def every(*truths):
    """Return SQL's AND."""
    return known(operator.not_, some(*(known(operator.not_, truth) for truth in truths)))


def like(text, pattern):
    """Match a pattern of SQL's, in which % is any text and _ any character."""
    first, *others = (re.escape(part).replace("_", ".") for part in pattern.split("%"))
    middle = "".join(f"(?=(?P<p{at}>.*?{part}))(?P=p{at})" for at, part in enumerate(others[:-1]))
    return bool(re.fullmatch(first + middle + (".*" + others[-1] if others else ""), text, re.S))


def moment(value):
    return datetime.fromisoformat(str(value))
'''
IMPORTS = "import math\nimport operator\nimport re\n"

_FUNCTIONS: dict[type, str] = {
    **{exp.Add: "operator.add", exp.Sub: "operator.sub", exp.Mul: "operator.mul"},
    **{exp.EQ: "operator.eq", exp.NEQ: "operator.ne", exp.LT: "operator.lt"},
    **{exp.LTE: "operator.le", exp.GT: "operator.gt", exp.GTE: "operator.ge"},
    **{exp.Neg: "operator.neg", exp.Not: "operator.not_", exp.Div: "divide", exp.Like: "like"},
    **{exp.Mod: "math.fmod", exp.Floor: "math.floor", exp.Ceil: "math.ceil", exp.Abs: "abs"},
    **{exp.Lower: "str.lower", exp.Upper: "str.upper", exp.Length: "len"},
    **{exp.StartsWith: "str.startswith", exp.EndsWith: "str.endswith"},
    exp.Contains: "operator.contains",
    exp.ILike: "lambda text, pattern: like(text.lower(), pattern.lower())",
    exp.DayOfWeek: "lambda date: moment(date).isoweekday() % 7",
    **{
        kind: f"lambda date: moment(date).{kind.key}"
        for kind in (exp.Year, exp.Month, exp.Day, exp.Hour, exp.Minute)
    },
}
_VARIADIC: dict[type, str] = {exp.Coalesce: "coalesce", exp.And: "every", exp.Or: "some"}


def python_source(expression: str) -> str:
    """Return Python that computes an expression from ``cells``, refusing what it cannot."""
    try:
        return _source(expression_tree(expression))
    except NotImplementedError as error:
        raise RulePruneError(
            f"the Python export cannot express {error} in {expression[:200]}. Write SQL or JSON, "
            "or put it in a column of the table."
        ) from None


def _source(node: Tree) -> str:
    node = node.unnest()
    if isinstance(node, exp.Column):
        return f"cells[{node.name!r}]"
    if isinstance(node, exp.Null):
        return "MISSING"
    if isinstance(node, exp.Boolean) or (isinstance(node, exp.Literal) and node.is_string):
        return repr(node.this)
    if isinstance(node, exp.Literal) and re.fullmatch(r"[\d.]{1,30}(?i:e[-+]?\d\d?)?", node.name):
        return repr(int(node.name) if node.name.isdigit() else float(node.name))
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return f"({_source(node.this)} is {'not ' * bool(node.args.get('negate'))}MISSING)"
    if isinstance(node, exp.Cast) and node.to.is_type("boolean") and not node.this.is_string:
        return f"known(lambda value: bool(float(value)), {_source(node.this)})"
    if type(node) not in _FUNCTIONS | _VARIADIC or node.args.get("decimals"):
        raise NotImplementedError(node.sql("duckdb")[:80])
    parts = [node.this, node.args.get("expression"), *node.expressions]
    operands = ", ".join(_source(part) for part in parts if part is not None)
    if type(node) in _VARIADIC:
        return f"{_VARIADIC[type(node)]}({operands})"
    source = f"known({_FUNCTIONS[type(node)]}, {operands})"
    return f"known(operator.not_, {source})" if node.args.get("negate") else source
