"""A rule book in SQL. A query is cut at its tokens, which keeps each author's own words."""

import re
from bisect import bisect
from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from ruleprune.core.expressions import parse_sql, sql_faults
from ruleprune.core.formula import is_class
from ruleprune.errors import InputError
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions, on_line
from ruleprune.io.rules.predicates import Translator
from ruleprune.io.rules.sheets.actions import Faults, flag_classes, make_names_unique
from ruleprune.io.rules.sheets.headings import allows, are_actions
from ruleprune.io.rules.typed.tokens import MAX_BRACKETS, literal, unquoted

_COMMENT = re.compile(r"(?s)--([^\n]*+)|/\*(.*?)\*/")
_ID = re.compile(r"([A-Za-z][A-Za-z_.-]{0,15}\d[\w.-]*?)(?:[:.]?\s++(?:[-–:]\s++)?(.+))?")
_AFTER_WHERE = ("GROUP_BY", "ORDER_BY", "LIMIT", "HAVING", "QUALIFY", "SEMICOLON")
_DEPTH = {"CASE": 1, "L_PAREN": 1, "END": -1, "R_PAREN": -1}
_MARK = "ruleprune_case_"


class Branch(NamedTuple):
    """A WHEN, or with no condition an ELSE, as it was written."""

    line: int
    comment: str
    condition: str
    result: str


class Query:
    """The text of a query, in which `range` objects are runs of tokens."""

    def __init__(self, text: str, options: ReadOptions) -> None:
        self._text, self._options = text, options
        self._dialect = Translator(None, options.dialect).grammar
        with sql_faults():
            self._tokens = sqlglot.tokenize(text, read=self._dialect)
        self._kinds = [token.token_type.name for token in self._tokens]
        self._breaks = [match.start() for match in re.finditer("\n", text)]

    def rule_sets(self) -> list[ParsedSet]:
        """Return a set for each CASE that is a column of the result, or else for the WHERE."""
        everything = range(len(self._tokens))
        if not everything:
            return []
        if self._kinds[0] == "WHERE":
            return [self._filter(0, everything[1:])]
        cases = list(self._cases())
        outline = self._outline(cases)
        is_query = isinstance(outline, exp.Select)
        columns = outline.expressions if is_query else [outline]
        marks = [each.unalias().unnest() for each in columns]
        names = {each.name for each in marks if isinstance(each, exp.Column)}
        sets = [self._decisions(case) for at, case in enumerate(cases) if f"{_MARK}{at}" in names]
        where = next(self._outermost(everything, "WHERE"), None)
        for parsed in sets if where is not None else ():
            parsed.warnings.append("the rules are the CASE alone. Its WHERE does not limit them.")
        if sets:
            return sets
        if where is None and is_query:
            raise InputError("the query has no rules. Give it a CASE as a column, or a WHERE.")
        start = 0 if where is None else where + 1
        return [self._filter(where or 0, everything[start:])]

    def _cases(self) -> Iterator[range]:
        depth = start = 0
        for at, kind in enumerate(self._kinds):
            if kind == "CASE":
                start, depth = start if depth else at, depth + 1
            elif kind == "END" and depth and not (depth := depth - 1):
                yield range(start, at + 1)
            if depth > MAX_BRACKETS:
                raise InputError(f"CASE nests deeper than the limit of {MAX_BRACKETS}. Flatten it.")
        if depth:
            raise InputError(
                "this CASE has no END, so the file may be cut off. Add it.", line=self._line(start)
            )

    def _outline(self, cases: list[range]) -> Any:
        """Parse all but the CASEs, and refuse a query whose columns are not one table's."""
        text = self._text
        for at, case in reversed(list(enumerate(cases))):
            start, end = self._tokens[case[0]].start, self._tokens[case[-1]].end + 1
            text = f"{text[:start]} {_MARK}{at} {text[end:]}"
        tree = parse_sql(text, self._dialect)
        tree = tree.expression if isinstance(tree, exp.Create) and tree.expression else tree
        sources = (table.this for table in tree.find_all(exp.Table))
        if len(list(tree.find_all(exp.Select, exp.SetOperation))) > 1 or not all(
            isinstance(source, exp.Identifier) for source in sources
        ):
            raise InputError(
                "a subquery, a WITH or a table function is not allowed. Keep just the CASE or the "
                "WHERE. A vote that ruleprune wrote as SQL does not read back: store it as JSON."
            )
        return tree.unnest()

    def _outermost(self, run: range, *kinds: str) -> Iterator[int]:
        depth = 0
        for at in run:
            if not depth and self._kinds[at] in kinds:
                yield at
            depth += _DEPTH.get(self._kinds[at], 0)

    def _branches(self, case: range, within: str = "") -> Iterator[Branch]:
        """Yield the branches of a CASE; those of one in a result take its condition too."""
        cuts = [*self._outermost(case[1:-1], "WHEN", "ELSE"), case[-1]]
        order = "".join(self._kinds[at][0] for at in cuts[:-1])
        if not re.fullmatch("W+E" if within else "W+E?", order):
            raise InputError(
                "a CASE needs WHEN branches and then one ELSE, which only the outermost may lack.",
                line=self._line(case[0]),
            )
        operand = self._words(range(case[1], cuts[0]))
        for start, end in pairwise(cuts):
            then, condition = start, within
            if self._kinds[start] == "WHEN":
                then = next(self._outermost(range(start, end), "THEN"), end)
                own = self._words(range(start + 1, then))
                own = f"({operand}) = ({own})" if operand else own
                condition = f"({within}) AND ({own})" if within else own or "()"
            result = range(then + 1, end)
            while len(result) > 2 and self._is_between(result, "L_PAREN", "R_PAREN"):
                result = result[1:-1]
            if self._is_between(result, "CASE", "END"):
                yield from self._branches(result, condition)
            else:
                yield Branch(
                    self._line(start), self._comment(start), condition, self._words(result)
                )

    def _is_between(self, run: range, first: str, last: str) -> bool:
        ends = bool(run) and (self._kinds[run[0]], self._kinds[run[-1]]) == (first, last)
        return ends and len(list(self._outermost(run, *set(self._kinds[run[0] : run.stop])))) == 1

    def _decisions(self, case: range) -> ParsedSet:
        branches, faults = list(self._branches(case)), Faults("line")
        labels: dict[str, Hashable] = {}
        for branch in branches:
            with faults.of(branch.line, branch.comment):
                if branch.result not in labels:
                    labels[branch.result] = self._label(branch.result)
                if branch.condition and labels[branch.result] is None:
                    raise InputError("a rule cannot conclude NULL. Name a class.")
        words = {text: str(label) for text, label in labels.items() if label is not None}
        is_book = are_actions(set(words.values()), self._options)
        if is_book:
            positive, other = flag_classes(self._options)
            labels = {text: other if allows(word) else positive for text, word in words.items()}
        parsed = self._parsed([each for each in branches if each.condition], labels, faults)
        for rule, branch in zip(parsed.rules, branches, strict=False) if is_book else ():
            rule.meta = {**(rule.meta or {}), "action": words[branch.result]}
        default = None if branches[-1].condition else labels.get(branches[-1].result)
        default = other if is_book and default is None else default
        parsed.default = None if default is None else is_class(default)
        return parsed

    def _filter(self, start: int, run: range) -> ParsedSet:
        end = next(self._outermost(run, *_AFTER_WHERE), run.stop)
        with on_line(self._line(start)):
            if any(kind == "SEMICOLON" for kind in self._kinds[end : run.stop - 1]):
                raise InputError("a second statement follows. Keep one to a file.")
        positive, other = flag_classes(self._options)
        words = self._words(range(run.start, end))
        branch = Branch(self._line(start), self._comment(start), words, "")
        parsed = self._parsed([branch], {"": positive}, Faults("line"))
        parsed.default = None if other is None else is_class(other)
        return parsed

    def _parsed(self, branches: list[Branch], labels: dict[str, Any], faults: Faults) -> ParsedSet:
        translator = Translator(self._options.X, self._dialect)
        parsed = ParsedSet(sql=True, inferred=translator.inferred)
        ids = [match[1] for each in branches if (match := _ID.fullmatch(each.comment))]
        has_ids = len(set(ids)) == len(ids)
        for line, comment, condition, result in branches:
            rule = ParsedRule(
                line, is_class(""), is_class(labels.get(result)), name=comment or None
            )
            rule.meta = {"condition": condition}
            if has_ids and (match := _ID.fullmatch(comment)) and match[2]:
                rule.name, rule.meta = match[1], {**rule.meta, "id": match[1], "name": match[2]}
            with faults.of(line, rule.name):
                rule.body = translator.read(condition)
            parsed.rules.append(rule)
        faults.report()
        make_names_unique(parsed.rules, "line")
        return parsed

    def _label(self, text: str) -> Hashable:
        node = parse_sql(text, self._dialect).unnest() if text else None
        if isinstance(node, exp.Null | exp.Boolean) or (node and node.is_string):
            return node.to_py()
        if node is None or not node.is_number:
            raise InputError(f"the result {text[:80]!r} is no class. Write a number or 'text'.")
        number = literal(node.sql())
        return number if isinstance(number, int | float) else float(node.sql())

    def _words(self, run: range) -> str:
        return self._text[self._tokens[run[0]].start : self._tokens[run[-1]].end + 1] if run else ""

    def _line(self, at: int) -> int:
        return bisect(self._breaks, self._tokens[at].start) + 1

    def _comment(self, at: int) -> str:
        """Return the comment above a token: of several, one that begins with an id, or the last."""
        gap = self._text[self._tokens[at - 1].end + 1 if at else 0 : self._tokens[at].start]
        beside = gap.find("\n") if at and self._kinds[at - 1] != "CASE" else 0
        lines: list[str] = []
        for match in _COMMENT.finditer(gap):
            line = " ".join((match[1] or match[2] or "").split())
            if re.match(r"(?i)when\b.*\bthen\b", line):  # A branch that is switched off.
                lines = []
            elif match.start() >= beside and re.search(r"\w", line):
                lines.append(unquoted(line) if line[0] == '"' and "\\" in line else line)
        return next(filter(_ID.fullmatch, lines), lines[-1] if lines else "")


ORDER = 105
CONSULTS_TABLE = True

_OPENING = re.compile(
    r"(?is)(?:\s++|--[^\n]*+|/\*.*?\*/)*+[(\s]*+"
    r"(?:case(?:\s++\S++)?(?:\s++|--[^\n]*+|/\*.*?\*/)++when\b|where\b(?!(?:(?!case).)*(?:\bthen\b|=>))"
    r"|(?:select|with\s++\w++\s++as|create\s[\w\s]{0,30}(?:view|table))\b"
    r"(?=.*?\b(?:case|from)\s)(?=.*?\b(?:end|where)\b))"
)


def recognises(head: str) -> bool:
    """Say whether the text begins as a query, a CASE or a WHERE does."""
    return bool(_OPENING.match(head))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Return a set for each CASE that is a column of the result, or else one for the WHERE."""
    return Query(text, options).rule_sets()
