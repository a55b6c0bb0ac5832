"""A rule book in a sheet: a row for each rule, with its condition, name, priority and action."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ruleprune.core.formula import Formula, all_of, is_class
from ruleprune.errors import InputError, RulePruneError, listing
from ruleprune.io.rules.parsed import ParsedRule, ParsedSet, ReadOptions
from ruleprune.io.rules.predicates import Translator
from ruleprune.io.rules.sheets.actions import Faults, flag_classes, flags, make_names_unique
from ruleprune.io.rules.sheets.headings import (
    Layout,
    allows,
    is_action,
    is_enabled,
    likely_role,
    rank_of,
)
from ruleprune.io.rules.typed.expressions import Promoter
from ruleprune.io.rules.typed.grammar import parse_formula
from ruleprune.io.rules.typed.tokens import tokenise
from ruleprune.io.tables.header import GridRow

_WHOLE = re.compile(r"(0|[1-9]\d{0,17})(?:\.0)?")


class Entry(NamedTuple):
    """One row of a book. `cells` are under their lower-case headings, and under their roles."""

    row: int
    name: str | None
    rank: float
    cells: dict[str, str]

    @property
    def condition(self) -> str:
        """The condition in its author's words."""
        return self.cells["condition"]

    @property
    def action(self) -> str:
        """What is done where the rule fires."""
        return self.cells.get("action", "")


class Entries:
    """The rows below a heading, which are `live` or `disabled`."""

    def __init__(self, rows: Sequence[GridRow], layout: Layout, faults: Faults) -> None:
        self.live, self.disabled = list[Entry](), list[Entry]()
        self._layout, self._heading_row = layout, rows[layout.start][0]
        self._rows_of_ids: dict[str, int] = {}
        below = [row for row in rows[layout.start + 1 :] if not self._is_aside(row[1])]
        # In a column of ticks, an empty cell is a rule that is off.
        switches = {self._cell(cells, "enabled").casefold() for _, cells in below}
        self._blank = "off" if switches & {"x", "✓", "✔"} else "" if any(switches) else "on"
        for row, cells in below:
            id, name = self._cell(cells, "id"), self._cell(cells, "name")
            name = " ".join((name if not id or _WHOLE.fullmatch(id) else id).split())
            with faults.of(row, name):
                self._add(row, cells, name or None)

    def _cell(self, cells: list[str], role: str) -> str:
        at = self._layout.columns.get(role, len(cells))
        return cells[at] if at < len(cells) else ""

    def _is_aside(self, cells: list[str]) -> bool:
        """Tell whether a row is a comment, or the heading once more."""
        return cells == self._layout.heading or bool(re.match(r"#(?!\d)", cells[0]))

    def _add(self, row: int, cells: list[str], name: str | None) -> None:
        heading, columns = self._layout.heading, self._layout.columns
        if any(cells[len(heading) :]):
            raise InputError("the row has more cells than the heading. Quote the condition.")
        named = {key.lower(): cell for key, cell in zip(heading, cells, strict=False) if key}
        named |= {role: self._cell(cells, role) for role in columns if role != "class"}
        if (own := heading[columns["condition"]].lower()) != "condition":
            named.pop(own, None)
        is_rule = not re.match(r"(?i)(?:else|otherwise|default|policy:)(?!\w)", named["condition"])
        if "enabled" in columns and is_rule:
            title = heading[columns["enabled"]]
            if (named["enabled"] or self._blank != "on") and not is_enabled(
                named["enabled"] or self._blank, title
            ):
                self.disabled.append(Entry(row, name, 0, named))
                return
        if (id := named.get("id")) and self._rows_of_ids.setdefault(id, row) != row:
            raise InputError(f"row {self._rows_of_ids[id]} has the same id. Change one.")
        rank = (
            rank_of(named["priority"], heading[columns["priority"]]) if "priority" in columns else 0
        )
        self.live.append(Entry(row, name, rank, named))

    def describe(self, parsed: ParsedSet, rows: Mapping[int, int], options: ReadOptions) -> None:
        """Name the rules and put them in order; `rows` has the row of each rule's line."""
        entries = {entry.row: entry for entry in self.live}
        for rule in parsed.rules:
            entry = entries[rows[rule.line]]
            rule.name = rule.name or entry.name
            rule.meta = {**entry.cells, "row": entry.row, **(rule.meta or {})}
            if whole := _WHOLE.fullmatch(entry.cells.get("id", "")):
                rule.id = int(whole[1])
        make_names_unique(parsed.rules, "row")
        parsed.rules.sort(key=lambda rule: entries[rows[rule.line]].rank)
        parsed.notes["book"] = {
            "path": None if options.path is None else str(options.path),
            "encoding": options.encoding,
            "heading_row": self._heading_row,
            "condition_column": self._layout.columns["condition"],
            "disabled": [{"name": each.name, "row": each.row} for each in self.disabled],
        }


# What a spreadsheet makes of quotes and signs as they are typed.
_PLAIN = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "≤": "<=", "≥": ">=", "≠": "<>"})
_FURTHER = re.compile(r"(?:and(?: if)?|or|unless|except)[ _]?\d*|condition[ _]?\d+")
_QUOTED_OR_DATE = re.compile(
    r"""'[^']*+'|"[^"]*+"|(?<![\w.])(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)(?![\w.])"""
)
_LEAD = re.compile(r"(?i)^(?:where|when|if(?!\s*+\([^()]*+,))\s++")


def parse_book(rows: Sequence[GridRow], layout: Layout, options: ReadOptions) -> ParsedSet:
    """Read the live rules, in the order of their priority."""
    translator, faults = Translator(options.X, options.dialect), Faults("row")
    entries = Entries(rows, layout, faults)
    parsed = ParsedSet(sql=True, inferred=translator.inferred)
    _refuse_classes(entries.live, layout, options)
    positive, other = flag_classes(options)
    if other is None and any(flags(entry.action) is False for entry in entries.live):
        other = f"not {positive}"
    for entry in entries.live:
        with faults.of(entry.row, entry.name):
            parts = _conditions(entry)
            bodies = [_formula(part, translator, options) for part in parts]
            body = all_of(bodies) if len(parts) > 1 else bodies[0]
            if len(parts) > 1:
                entry.cells["condition"] = " AND ".join(f"({part})" for part in parts)
            if options.dialect:
                entry.cells["dialect"] = options.dialect
            label = other if allows(entry.action) else positive
            parsed.rules.append(ParsedRule(entry.row, body, is_class(label)))
    faults.report()
    if not parsed.rules:
        raise InputError("holds no rule that is enabled. Enable one, or add one below the heading.")
    parsed.warnings += _unread_columns(entries, layout)
    entries.describe(parsed, {rule.line: rule.line for rule in parsed.rules}, options)
    parsed.default = None if other is None else is_class(other)
    return parsed


def _unread_columns(entries: Entries, layout: Layout) -> Iterator[str]:
    """Warn of columns that look like a switch or an action, under a heading that is not known."""
    for at, title in enumerate(layout.heading):
        words = {entry.cells.get(title.lower(), "") for entry in entries.live} - {""}
        role = None if at in layout.columns.values() else likely_role(words)
        if role and role not in layout.columns:
            yield (
                f"the column {title!r} holds {listing(sorted(words), 4)}, but has no effect. "
                f"If it should, head it {role!r}."
            )


def _refuse_classes(entries: list[Entry], layout: Layout, options: ReadOptions) -> None:
    """Refuse a column such as "outcome" or "label" that holds the table's classes."""
    classes = options.classes or (() if options.y is None else options.y.unique().tolist())
    for role in ("action", "name"):
        words = {entry.cells.get(role, "") for entry in entries}
        if len(words) > 1 and words <= set(map(str, classes)) and not all(map(is_action, words)):
            raise InputError(
                f"the column {layout.heading[layout.columns[role]]!r} holds classes. Head it "
                "'class', so that each rule concludes its own."
            )


def _conditions(entry: Entry) -> list[str]:
    """Return a row's conditions, of which further ones stand under headings such as "and"."""
    further = {key: cell for key, cell in entry.cells.items() if cell and _FURTHER.fullmatch(key)}
    if other := next((key for key in further if not key.startswith(("and", "cond"))), None):
        raise InputError(f"the column {other!r} would not be read. Move it into the condition.")
    return [entry.condition, *further.values()]


def _formula(text: str, translator: Translator, options: ReadOptions) -> Formula:
    """Read SQL or else, as for ``colour in {red, blue}``, a typed condition."""
    if not text:
        raise InputError("the condition is empty. Fill it in, or delete the row.")
    text = _LEAD.sub("", text)
    text = text if "'" in text else text.translate(_PLAIN)
    try:
        sql = _QUOTED_OR_DATE.sub(lambda part: f"'{part[1]}'" if part[1] else part[0], text)
        return translator.read(sql)
    except RulePruneError:
        if options.X is not None or re.search("[{&∈≤≥≠]", text):
            with suppress(RulePruneError):
                return Promoter(options.X, translator).checked(parse_formula(tokenise(text)))
        raise
