"""Terms as Python, for the exported module. A missing value is ``MISSING`` throughout."""

import re

from ruleprune.core.schema import Attribute
from ruleprune.io.sql.terms import DATES, NUMBERS, SECONDS, Kinds, Term, UnsupportedError
from ruleprune.io.sql.writing import (
    check_arguments,
    expressing,
    finite,
    keys_of,
    rewritten,
    term_of,
)

IMPORTS = (
    "import calendar\nimport math\nimport re\nimport unicodedata\nfrom decimal import Decimal\n"
)
# What the written expressions call.
HELPERS = '''

def known(function, *values):
    """Apply a function to values of one type, unless one is missing."""
    if any(value is MISSING for value in values):
        return MISSING
    if values[1:] and all(hasattr(value, "year") or isinstance(value, str) for value in values):
        are_text = all(isinstance(value, str) for value in values)
        return function(*(values if are_text else map(moment, values)))
    if any(isinstance(value, float) for value in values):
        values = [float(value) if isinstance(value, Decimal) else value for value in values]
    return function(*values)


def plain(value):
    """Return a cell of NumPy's as Python's."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind in ("m", "M"):
        value = value.astype(kind + "8[us]")
    return value.item() if kind else value


def number(value):
    if not isinstance(value, str):
        return value
    return (int if value.lstrip("-").isdigit() else float)(value) if value.strip() else MISSING


def moment(value):
    """Return a date, or its ISO text, as a time in UTC."""
    if value is MISSING or value == "":
        return MISSING
    time = datetime.fromisoformat(str(value))
    return time.astimezone(timezone.utc).replace(tzinfo=None) if time.tzinfo else time


def plus(a, b, sign):
    """Add or subtract numbers, days to a date, or a date from a date."""
    if not re.match(r"\\d{4}-\\d\\d-", str(a)):
        return known(lambda a, b: a + sign * b, number(a), number(b))
    if re.match(r"\\d{4}-\\d\\d-", str(b)):
        return (moment(a) - moment(b)) / timedelta(1)
    return known(lambda b: moment(a) + timedelta(sign * float(b)), number(b))


def whole(function, a):
    return a if abs(a) == math.inf else type(a)(function(a))


def remainder(a, b):
    return abs(a) % abs(b) * (-1 if a < 0 else 1)


def unbounded(function, *values):
    try:
        return function(*values)
    except OverflowError:
        return math.inf


def add_months(time, months):
    year, month = divmod(12 * time.year + time.month - 1 + months, 12)
    day = min(time.day, calendar.monthrange(year, month + 1)[1])
    return time.replace(year=year, month=month + 1, day=day)


def coalesce(*values):
    return next((value for value in values if value is not MISSING), MISSING)


def some(*truths):
    """Return SQL's OR."""
    return True if any(truth is True for truth in truths) else known(lambda *_: False, *truths)


def every(*truths):
    """Return SQL's AND."""
    return False if any(truth is False for truth in truths) else known(lambda *_: True, *truths)


def like(text, pattern, escape):
    """Match a pattern of SQL's, in which % is any text and _ any character."""
    parts = [""]
    for sign in re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", pattern):
        if sign == "%":
            parts.append("")
        else:
            parts[-1] += "." if sign == "_" else re.escape(sign[-1])
    first, *others = parts
    middle = "".join(f"(?=(?P<p{at}>.*?{part}))(?P=p{at})" for at, part in enumerate(others[:-1]))
    return bool(re.fullmatch(first + middle + (".*" + others[-1] if others else ""), text, re.S))
'''

# What each operator makes of its arguments a, b and c, by what those must be.
_OF_NUMBERS = {
    **{op: f"a {op} b" for op in "+-*"},
    "/": "float(a) / float(b)",
    "//": "(a - remainder(a, b)) // b if type(a) is type(b) is int else float(a) / float(b)",
    "%": "remainder(a, b)",
    "negative": "-a",
    "ABS": "abs(a)",
    "SIGN": "(a > 0) - (a < 0)",
    **{op: f"whole(math.{op.lower()}, a)" for op in ("FLOOR", "CEIL", "TRUNC")},
    **{op: f"math.{op.lower()}(a)" for op in "SQRT LOG10 SIN COS TAN ASIN ACOS ATAN".split()},  # noqa: SIM905
    "LN": "math.log(a)",
    "ATAN2": "math.atan2(a, b)",
    "EXP": "unbounded(math.exp, a)",
    "POWER": "unbounded(math.pow, a, b)",
    "CAST DOUBLE": "float(a)",
    "CAST BIGINT": "int(a.to_integral_value('ROUND_HALF_UP')) if type(a) is Decimal else round(a)",
}
_OF_DATES = {
    **{op: f"a.{op.lower()}" for op in ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")},
    "MICROSECOND": "a.second * 10**6 + a.microsecond",
    "DAYOFWEEK": "a.isoweekday() % 7",
    "DAYOFYEAR": "a.timetuple().tm_yday",
    "WEEK": "a.isocalendar()[1]",
    "CAST DATE": "datetime(a.year, a.month, a.day)",
    "CAST TIMESTAMP": "a",
    "DATE_DIFF day": "b.toordinal() - a.toordinal()",
    "ELAPSED": "(b - a).total_seconds()",
    "SPAN": "a - b",
}
_OF_OTHERS = {
    **{op: f"a {op} b" for op in ("<", "<=", ">", ">=")},
    "=": "a == b",
    "<>": "a != b",
    "NOT": "not a",
    "||": "a + b",
    # Letter by letter, since Python would make two of some.
    **{
        op: f"''.join(x.{op.lower()}() if len(x.{op.lower()}()) == 1 else x for x in a)"
        for op in ("LOWER", "UPPER")
    },
    "LENGTH": "len(a)",
    "STRLEN": "len(a.encode())",
    "TRIM 2": "a.strip(b)",
    "LTRIM 2": "a.lstrip(b)",
    "RTRIM 2": "a.rstrip(b)",
    "SUBSTRING 2": "a[b - 1 :]",
    "SUBSTRING 3": "a[b - 1 : b - 1 + c]",
    "REPLACE": "a.replace(b, c) if b else a",
    "TRANSLATE": "a.translate(str.maketrans(b[: len(c)], c[: len(b)], b[len(c) :]))",
    "STRIP_ACCENTS": "''.join(x for x in unicodedata.normalize('NFD', a) "
    "if unicodedata.category(x)[0] != 'M')",
    "REVERSE": "a[::-1]",
    "SPLIT_PART": "(a.split(b) + [''] * c)[c - 1]",
    "STRPOS": "a.find(b) + 1",
    "REGEXP_MATCHES": "bool(re.search(b, a, re.ASCII))",
    "EPOCH duration": "a.total_seconds()",
    "TYPEOF": "{int: 'BIGINT', float: 'DOUBLE'}.get(type(number(a)), '')",
    "CAST TEXT": "str(a)",
    "CAST BOOLEAN": "str(a).lower() not in ('false', 'f', 'no', 'n', '0', '0.0')",
    **{f"DATE_ADD {unit}": f"a + timedelta(seconds=float(b) * {n})" for unit, n in SECONDS.items()},
    "DATE_ADD month": "add_months(a, b)",
    "DATE_ADD year": "add_months(a, 12 * b)",
}
_VARIADIC = {"COALESCE": "coalesce", "AND": "every", "OR": "some"}


def python_source(attribute: Attribute, kinds: Kinds) -> str:
    """Return Python that computes a derived attribute from ``cells``, refusing what it cannot."""
    with expressing(attribute.name, "Python"):
        source = _source(finite(term_of(attribute, kinds)))
        try:
            compile(source, "rules", "eval")
        except (SyntaxError, MemoryError, RecursionError):
            raise UnsupportedError("brackets so deep") from None
        return source


def _source(term: Term) -> str:
    op, args = term.op, term.args
    if op == "column":
        cell = f"cells[{term.text!r}]"
        return f"number({cell})" if term.kind in NUMBERS else _dated(cell, term.kind in DATES)
    if op == "constant":
        return _constant(term)
    if op == "NULL":
        return "MISSING"
    check_arguments(term)
    sources = list(map(_source, args))
    if op in _VARIADIC:
        return f"{_VARIADIC[op]}({', '.join(sources)})"
    if op == "IS NULL":
        return "False" if args[0].is_constant else f"({sources[0]} is MISSING)"
    if op == "CASE":
        pairs = zip(sources[:-1:2], sources[1::2], strict=True)
        return (
            f"({''.join(f'{value} if {test} is True else ' for test, value in pairs)}{sources[-1]})"
        )
    if op == "NULLIF":
        test = f"known(lambda a, b: a == b, a, {sources[1]})"
        return f"(lambda a: MISSING if {test} is True else a)({sources[0]})"
    if op == "IN":
        tests = f"(known(lambda a, b: a == b, a, b) for b in [{', '.join(sources[1:])}])"
        return f"(lambda a: some(*{tests}))({sources[0]})"
    if op in ("+", "-") and args[0].kind is None:
        return f"plus({', '.join(sources)}, {op}1)"
    if op == "CAST" and term.kind == "text" and args[0].kind == "date":
        return f"known(lambda a: str(a)[:10], {sources[0]})"
    if op == "LIKE":
        return f"known(like, {', '.join(sources)}, {term.text!r})"
    if op == "DATE_ADD":
        sources[0] = _dated(sources[0], args[0].kind is None)
    if term.kind == "duration" and op != "SPAN":
        raise UnsupportedError("this duration")
    letters = ", ".join("abc"[: len(args)])
    for key in keys_of(term):
        for functions, convert in (
            (_OF_NUMBERS, "number"),
            (_OF_DATES, "moment"),
            (_OF_OTHERS, ""),
        ):
            if key in functions:
                given = (
                    source
                    if each.kind in (*NUMBERS, *DATES) or not convert
                    else f"{convert}({source})"
                    for each, source in zip(args, sources, strict=True)
                )
                return f"known(lambda {letters}: {functions[key]}, {', '.join(given)})"
    return _source(rewritten(term))


def _dated(source: str, is_date: bool) -> str:
    return f"moment({source})" if is_date else source


def _constant(term: Term) -> str:
    text, kind = term.text, term.kind
    if kind == "decimal":
        return f"Decimal({text!r})"
    if kind in NUMBERS:
        return repr(int(text) if re.fullmatch(r"-?\d+", text) else float(text))
    return str(text == "TRUE") if kind == "boolean" else _dated(repr(text), kind in DATES)
