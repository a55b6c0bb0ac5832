"""A rule book in SQL: a query, or only its CASE or its WHERE."""

import re

from ruleprune.io.rules.parsed import ParsedSet, ReadOptions

ORDER = 105
CONSULTS_TABLE = True

_BLANK = r"(?:\s++|--[^\n]*+|/\*.*?\*/)"
_PREAMBLE = r"\{[{#].*?[}#]\}|(?:(?:use|set|drop)\s|if\s++object_id\()[^;\n]*+;?|go\b|;"
_OPENING = re.compile(
    rf"(?is)(?:{_BLANK}|{_PREAMBLE})*+(?:\(|{_BLANK})*+(?:cast\(0 as [\w ]++\)\s++\+{_BLANK}*+)?"
    rf"(?:case(?:\s++\S++)?{_BLANK}++when\b|where\b(?!(?:(?!case).)*(?:\bthen\b|=>))"
    rf"|(?:select|with{_BLANK}++\S++\s++as|insert\s++(?:into|overwrite)"
    r"|(?:create|alter)\s[\w\s]{0,30}(?:view|table))\b"
    r"(?=.*?\b(?:case|from)\s)(?=.*?\b(?:end|where|as)\b))"
)


def recognises(head: str) -> bool:
    """Say whether the text begins as a query, a CASE or a WHERE does."""
    return bool(_OPENING.match(head))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Return a set for each column of the result that decides, or else one for the WHERE."""
    from ruleprune.io.rules.sql.books import Books  # sqlglot is slow to import.

    books = Books(text, options)
    # Only the set that `index` asks for is read, so the others need not be readable.
    return [books.chosen().parsed] * len(books.titles) if books.script.tokens else []
