"""Typed conditions, by recursive descent.

    disjunction = conjunction {OR conjunction}
    conjunction = negation {AND negation}
    negation    = {NOT} ("(" disjunction ")" | TRUE | test)

A test is any run of tokens between connectives, and `_test` alone gives it a meaning. Its sides
stay as they were typed, so a name may hold blanks, brackets and arithmetic.
"""

import re
from collections.abc import Hashable
from functools import lru_cache
from itertools import pairwise

from ruleprune.core.formula import (
    ALWAYS,
    COMPARISONS,
    MIRRORED,
    Formula,
    Group,
    Test,
    all_of,
    tests_in,
)
from ruleprune.core.intervals import Interval
from ruleprune.errors import InputError
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.conditions import interval
from ruleprune.io.rules.typed.tokens import (
    COMMAS,
    Tokens,
    literal,
    scan,
    split,
    text_of,
    tokenise,
    unquoted,
)

_SPELLINGS = {"==": "=", "<>": "!=", "≠": "!=", "=<": "<=", "=>": ">="}
_SPELLINGS |= {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">="}
_ABSENCE = {"missing": "is missing", "null": "is missing", "present": "is present"}
_TEST_WORDS = ("is", "in", "between", "element")
_LABEL_SIGNS = "<>=≤≥"  # A label may begin with one, as >50K does.

# What a bare value or name holds only if a connective or a quote was forgotten.
_ODD_VALUE = re.compile(
    r"""[<>=≤≥≠"]|^['‘“]|\d,\d|[(\[][^\d(\[]*+\d[^(\[]*[)\]]$|\s(?i:then|if|else|is)\s"""
)
_ODD_NAME = re.compile(r'["<>=]|\s(?i:if|then|is)$|(?<![\w-])(?i:if|then)\s')
_IN_WORDS = re.compile(r"(?i)(?:\w+er|less|more) than\b|(?:above|below|over|under|at \w+st) \d")
_MAY_BE_SQL = re.compile(
    r"""^[^\W\d]\w*+$|\w\(|\sIN\s*+\(|"\s*+[-+*/]|[-+*/]\s*+"|(?i:\s(?:i?like|similar to)\s++')"""
)
_CLASS_LEAD = re.compile(
    r"(?i)(?:class|label|prediction|decision|outcome|result|target)\s*+:\s*+(?=\S)"
)
_PLAIN_NAME = r"(?!(?i:not|and|or|then)\b)([^\W\d][\w-]*+)"
_DECIMAL = r"(-?(?:0|[1-9]\d*+)\.\d++)"
_THRESHOLD = re.compile(rf"{_PLAIN_NAME} ([<>]=?) (?:{_DECIMAL}|(-?\d[\w.+-]*+))")
_RANGE = re.compile(rf"{_DECIMAL} (<=?) {_PLAIN_NAME} (<=?) {_DECIMAL}")


def parse_formula(tokens: Tokens) -> Formula:
    """Read conditions. An OR in brackets is one part of an AND, even if it stands alone."""
    formula = _disjunction(tokens)
    return all_of([formula]) if len(tokens) == 1 else formula


@lru_cache(maxsize=2**14)
def conjunct(text: str) -> Formula | None:
    """Read what stands between two ANDs, or return None if its neighbours may change its sense."""
    if match := _THRESHOLD.fullmatch(text):
        name, sign, decimal, other = match.groups("")
        value = float(decimal) if decimal else literal(other)
        if "-" in name or len(other) > 15:  # It may be SQL, as a-b > 1, or beyond a float.
            return Test(name, sign, value, text=text)
        return Test(name, sign, value)
    if (match := _RANGE.fullmatch(text)) and "-" not in match[3]:
        return _range(*match.groups())
    try:
        tokens = tokenise(text)
        if any(token.kind in ("and", "comma", "or", "between", "then") for token in tokens):
            return None
        bare = "".join(token.text for token in scan(text) if token.kind != "quoted")
        if re.search("[\"'`“„‘:]|[-=]>", bare):
            return None
        formula = _negation(tokens)
        return None if any(test.fault for test in tests_in(formula)) else formula
    except InputError:
        return None


@lru_cache(maxsize=2**10)
def parse_conclusion(text: str) -> Formula:
    """Read a class, a test on the class column, or several joined by OR."""
    lead = _CLASS_LEAD.match(text)
    conclusion = _conclusion(tokenise(text[lead.end() :] if lead else text))
    if fault := next((test.fault for test in tests_in(conclusion) if test.fault), None):
        raise InputError(fault)
    return conclusion


def _disjunction(tokens: Tokens) -> Formula:
    parts = tuple(map(_conjunction, split(tokens, ["or"])))
    return Group("or", parts) if len(parts) > 1 else parts[0]


def _conjunction(tokens: Tokens) -> Formula:
    parts, start, has_between = [], 0, any(token.kind == "between" for token in tokens)
    for at, token in enumerate(tokens):
        if token.kind in ("and", "comma") and not (
            has_between and token.text.isalpha() and _lacks_upper_end(tokens[start:at])
        ):
            parts.append(_parsed_once(text_of(tokens[start:at])))
            start = at + 1
    parts.append(_parsed_once(text_of(tokens[start:])))
    return all_of(parts) if len(parts) > 1 else parts[0]


@lru_cache(maxsize=2**14)
def _parsed_once(text: str) -> Formula:
    """Large files repeat their tests, so each is parsed once."""
    return _negation(tokenise(text))


def _lacks_upper_end(tokens: Tokens) -> bool:
    """Tell whether a test so far ends as ``x between 1`` does, so that the next AND is its own."""
    *before, low = split(tokens[1:], ["between"])
    is_one_value = all(one.end == other.start for one, other in pairwise(low))
    return bool(before and low) and is_one_value and all(token.kind != "sign" for token in low)


def _negation(tokens: Tokens) -> Formula:
    n_nots = next((at for at, token in enumerate(tokens) if token.kind != "not"), len(tokens))
    tokens = tokens[n_nots:]
    if _is_only(tokens, "()"):
        formula = _disjunction(tokens[0].inner)
    else:
        formula = ALWAYS if text_of(tokens).lower() == "true" else _noted_test(tokens)
    return Group("not", (formula,)) if n_nots % 2 else formula


def _noted_test(tokens: Tokens) -> Formula:
    """Read a test and keep its text, since only the whole file or a table tells if it is SQL."""
    text = text_of(tokens)
    try:
        words = " ".join(token.text for token in tokens if token.kind != "quoted")
        if re.search(r"(?i)\bis (?:not )?distinct from\b", words):
            return Test(text, "is present", text=text, fault=f"{text[:80]!r} cannot be read.")
        return _with_text(_test(tokens), text)
    except InputError as error:
        if not _MAY_BE_SQL.search(text):
            raise
        return Test(text, "is present", text=text, fault=error.problem)


def _with_text(formula: Formula, text: str) -> Formula:
    if isinstance(formula, Test):
        return formula._replace(text=formula.text or text)
    return Group(formula.connective, tuple(_with_text(part, text) for part in formula.parts))


def _conclusion(tokens: Tokens) -> Formula:
    if len(parts := split(tokens, ["or"])) > 1:
        return Group("or", tuple(map(_conclusion, parts)))
    if _is_only(tokens, "()"):
        return _conclusion(tokens[0].inner)
    if _is_only(tokens, "{}"):
        return Test("", "in", _listed(tokens))
    text = text_of(tokens)
    if any(token.kind in _TEST_WORDS for token in tokens[1:]):
        _, words, _ = _around_keywords(tokens)
        if words == ["is"] or text.endswith(("}", "]", ")")):
            return _test(tokens)
    start = tokens[-1].end - len(text.lstrip(_LABEL_SIGNS)) if tokens else 0
    has_sign = any(token.kind == "sign" and token.start >= start for token in tokens)
    test = _disjunction(tokens) if has_sign else _valued("", "=", text)
    test = _with_text(test, text)
    if isinstance(test, Test) and test.must_be_known:
        return test._replace(must_be_known=bool(_ODD_VALUE.search(test.value.lstrip(_LABEL_SIGNS))))
    return test


def _test(tokens: Tokens) -> Formula:
    signs = [at for at, token in enumerate(tokens) if token.kind == "sign"]
    if not signs:
        return _worded(tokens)
    operator, *others = (_SPELLINGS.get(tokens[at].text, tokens[at].text) for at in signs)
    if len(others) == 1 and operator[0] == others[0][0] in "<>":
        first, name, last = map(text_of, split(tokens, ["sign"]))
        if operator[0] == ">":
            return _range(last, MIRRORED[others[0]], _name(name), MIRRORED[operator], first)
        return _range(first, operator, _name(name), others[0], last)
    left, right = text_of(tokens[: signs[0]]), text_of(rest := tokens[signs[0] + 1 :])
    if is_numeral(left) and not is_numeral(right):
        return _valued(_name(right), MIRRORED[operator], left)
    if operator in ("=", "!=") and _is_only(rest, "{}"):
        return Test(_name(left), "in" if operator == "=" else "not in", _listed(rest))
    return _valued(_name(left), operator, right)


def _range(first: str, low_sign: str, name: str, high_sign: str, last: str) -> Formula:
    low, high = literal(first), literal(last)
    if isinstance(low, int | float) and isinstance(high, int | float):
        return Test(name, "within", Interval(low, high, low_sign == "<", high_sign == "<"))
    return all_of(
        Test(name, sign, literal(end), text=f"{name} {sign} {end}")
        for sign, end in ((MIRRORED[low_sign], first), (high_sign, last))
    )


def _around_keywords(tokens: Tokens) -> tuple[Tokens, list[str], Tokens]:
    """Cut at the first ``is``, else the last ``in`` or ``between``: a name may hold those too."""
    kinds = [token.kind if token.text not in "!~¬" else "word" for token in tokens] + ["", ""]
    places = [at for at, kind in enumerate(kinds) if at and kind in _TEST_WORDS]
    if not places:
        raise InputError(
            f"{text_of(tokens)[:80]!r} is no condition. Write age > 30 or colour in {{red, blue}}, "
            "and quote a name or a value that holds a comma, 'and' or 'or'."
        )
    start = end = next((at for at in places if kinds[at] == "is"), places[-1])
    if kinds[start] == "is":
        end += kinds[end + 1] == "not"
        end += kinds[end + 1] in ("in", "between")
    elif start > 1 and kinds[start - 1] == "not":
        start -= 1
    return tokens[:start], [t.text.lower() for t in tokens[start : end + 1]], tokens[end + 1 :]


def _worded(tokens: Tokens) -> Formula:
    before, words, rest = _around_keywords(tokens)
    name, value = _name(text_of(before)), text_of(rest)
    test: Formula
    if words[-1] == "between":
        if len(ends := split(rest, ["and"])) != 2:
            raise InputError(f"{text_of(tokens)[:80]!r} lacks an end. Write x between 1 and 5.")
        test = _range(text_of(ends[0]), "<=", name, "<=", text_of(ends[1]))
    elif words[-1] in ("in", "∈", "∉"):
        test = _membership(name, rest)
    elif value.lower() in _ABSENCE:
        test = Test(name, _ABSENCE[value.lower()])
    elif _IN_WORDS.match(value):
        raise InputError(f"{text_of(tokens)[:80]!r} compares in words. Write <, <=, > or >=.")
    else:
        test = _valued(name, "=", value)
    return Group("not", (test,)) if ("not" in words) != ("∉" in words) else test


def _membership(name: str, tokens: Tokens) -> Test:
    ends = interval(text := text_of(tokens))
    if ends and _is_only(tokens, "[]", "()") and "inf" not in text.lower():
        raise InputError(
            f"{text!r} may be an interval or two values. Write 1 <= x <= 5, or x in {{1, 5}}."
        )
    if ends:
        return Test(name, "within", ends)
    if not _is_only(tokens, "{}", "[]", "()"):
        raise InputError(f"{text[:80]!r} is no set of values. Write one such as {{red, blue}}.")
    return Test(name, "in", _listed(tokens))


def _is_only(tokens: Tokens, *kinds: str) -> bool:
    return len(tokens) == 1 and tokens[0].kind in kinds


def _listed(tokens: Tokens) -> tuple[Hashable, ...]:
    items = split(tokens[0].inner, (*COMMAS, "semicolon")) if tokens[0].inner else []
    return tuple(literal(text_of(item)) for item in items)


def _valued(name: str, operator: str, text: str) -> Test:
    value = literal(text)
    is_bare = operator not in COMPARISONS and value == text
    return Test(name, operator, value, must_be_known=is_bare and bool(_ODD_VALUE.search(text)))


def _name(text: str) -> str:
    name = unquoted(text)
    if name == text and _ODD_NAME.search(text):
        raise InputError(f"{text[:80]!r} is no name. Mend the condition, or quote the name.")
    return name
