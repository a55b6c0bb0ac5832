"""The tokeniser of typed rules, and their literal values."""

import json
import re
from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ruleprune.errors import InputError
from ruleprune.io.numerals import finite_pattern

MAX_BRACKETS = 50
COMMAS = ("comma", "digit_comma")

_QUOTED = (
    r"""(?<!\\)"(?:[^"\\]|\\.)*+"|(?<![\w'])'(?:[^']|'')*+'|`[^`]*+`"""
    r"|[“„][^“„”]*+[”“]|(?<!\w)‘[^‘’]*+’"
)
_SIGNS = "<>=≤≥≠⩽⩾"
_MARKS = r"\s()\[\]{},|∨&∧^"
# A keyword stands alone, and not as in "in-patient" or "x=or". Its kind is itself.
_KINDS = {
    "keyword": rf"(?<![{_SIGNS};∈∉])(?:(?<![!~¬])|(?=(?i:not)))"
    rf"(?:(?i:and|or|not|in|between)(?![^{_MARKS}])"
    rf'|(?i:and|or|not|in|is|between|then|else|otherwise)(?=[\s(\[{{":]|\Z|{_QUOTED}))',
    "quoted": _QUOTED,
    "sign": rf"<=|>=|==|!=|<>|=<|=>|[{_SIGNS}]",
    "open": r"[(\[{]",
    "close": r"[)\]}]",
    "or": r"\|\|?|∨",
    "and": "&&?|[∧^]",
    "not": "[!~¬]",
    "element": "[∈∉]",
    "digit_comma": r"(?<=\d),(?=\d)",
    "comma": ",",
    "semicolon": ";",
    "comment": r"(?<=\s)(?:#(?!\d)|//|--(?=\s))",
    "word": rf"""\S(?:[^{_MARKS}{_SIGNS};∈∉!"'`“„‘]++|(?!!=|{_QUOTED})[!"'`“„‘])*+""",
}
_TOKEN = re.compile(rf"\s*+(?:{'|'.join(f'(?P<{kind}>{form})' for kind, form in _KINDS.items())})")
_is_quoted = re.compile(_QUOTED).fullmatch
_is_number = re.compile(rf"(?!\+|-?0\d){finite_pattern()}|-?inf").fullmatch


class Token(NamedTuple):
    """``line[start:end]``. Brackets with all between them are one token, of a kind such as "(]"."""

    kind: str
    line: str
    start: int
    end: int
    inner: Sequence["Token"] = ()

    @property
    def text(self) -> str:
        """The token as it was typed."""
        return self.line[self.start : self.end]


Tokens = Sequence[Token]


def scan(line: str) -> Iterator[Token]:
    """Yield a line's tokens, with each bracket as one."""
    for match in _TOKEN.finditer(line.rstrip()):
        kind = match.lastgroup or ""
        start, end = match.span(kind)
        yield Token._make(
            (match[kind].lower() if kind == "keyword" else kind, line, start, end, ())
        )


def tokenise(line: str) -> list[Token]:
    """Return a line's tokens, nested by their brackets."""
    levels: list[list[Token]] = [[]]
    for token in scan(line):
        if token.kind == "close" and len(levels) > 1:
            first, *inner = levels.pop()
            token = Token(first.text + token.text, line, first.start, token.end, inner)
        elif token.kind in ("open", "close"):
            levels.append([])
            if token.kind == "close":
                break
            if len(levels) > MAX_BRACKETS + 1:
                raise InputError(
                    f"brackets nest deeper than the limit of {MAX_BRACKETS}. Remove some."
                )
        levels[-1].append(token)
    if len(levels) > 1:
        raise InputError("the brackets do not pair up. Close each, or quote the text that has one.")
    return levels[0]


def text_of(tokens: Tokens) -> str:
    """Return a run of tokens as it was typed."""
    return tokens[0].line[tokens[0].start : tokens[-1].end] if tokens else ""


def split(tokens: Tokens, kinds: Container[str]) -> list[Tokens]:
    """Return the runs between the tokens of these kinds."""
    cuts = [at for at, token in enumerate(tokens) if token.kind in kinds]
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def split_text(text: str, kinds: Container[str]) -> list[str]:
    """Cut a text at the tokens of these kinds, whatever its brackets."""
    return list(map(text_of, split(list(scan(text)), kinds)))


def literal(text: str) -> Hashable:
    """Read a value: quoted text, a number, or else bare text. ``01`` is a code, not a number."""
    if _is_number(numeral := text.replace("−", "-")):
        return int(numeral) if numeral.lstrip("-").isdigit() and len(text) < 300 else float(numeral)
    return unquoted(text)


def unquoted(text: str) -> str:
    """Read a name, which is text even if it looks like a number."""
    if not text:
        raise InputError('a name or a value is absent. Add it; empty text is written "".')
    if not _is_quoted(text):
        return text
    if text[0] == '"' and "\\" in text:
        with suppress(ValueError):  # A backslash that escapes nothing is itself.
            return json.loads(text, strict=False)
    return text[1:-1].replace("''", "'") if text[0] == "'" else text[1:-1]
