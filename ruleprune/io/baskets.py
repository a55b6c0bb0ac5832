"""Files of baskets, and association rules as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from unicodedata import normalize

import pandas as pd

from ruleprune.core.baskets import basket_frame
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import InputError, RulePruneError, suggestion
from ruleprune.files import FilePath, read_text

_SEPARATORS = ("\t", ";", ",")
_MARKS = {"1": True, "true": True, "t": True, "0": False, "false": False, "f": False, "": False}
_MARKS |= {"1.0": True, "0.0": False}

Line = tuple[int, list[str]]


def read_baskets(
    path: FilePath,
    *,
    columns: Sequence[str | int] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    r"""Read baskets, as a sparse Boolean frame with a column for each item.

    The file has a basket on each line; or the items' names over rows of 0 and 1; or, if `columns`
    are given, a row for each item of each basket. Blank lines are skipped.

    Parameters
    ----------
    path : str or path
    columns : (basket, item), optional
        The two columns: their names in the first line or, if there is no such line, their
        positions from 0.
    separator : str, optional
        By default the tab, semicolon or comma that is most common; without any, the space.
    encoding : str, optional

    Examples
    --------
    >>> path = getfixture("tmp_path") / "baskets.csv"
    >>> _ = path.write_text("whole milk,tea\ntea\n")
    >>> read_baskets(path).sparse.to_dense().sum().to_dict()
    {'tea': 2, 'whole milk': 1}
    """
    lines = _lines(read_text(path, encoding), separator, path)
    if not lines:
        raise InputError("holds no baskets. Write the items of one on each line.", path)
    if columns is not None:
        return basket_frame(_grouped(lines, columns, path))
    if (marks := _marks(lines, path)) is not None:
        return marks
    (_, first), rest = lines[0], [cells for _, cells in lines[1:]]
    if len(rest) > 2 and len(first) > 1 and {len(cells) for cells in rest} == {len(first)}:
        _refuse_a_table(first, rest, path)
    return basket_frame([filter(None, cells) for _, cells in lines])


def _lines(text: str, separator: str | None, path: FilePath) -> list[Line]:
    if "\0" in text:
        raise InputError("is not plain text. Save it as CSV, or name its encoding.", path)
    # Excel may name its separator on the first line. Comments there, and fences, hold no items.
    if named := re.match(r'"?sep=(.)"?\r?\n', text):
        separator, text = separator or named[1], text[named.end() - 1 :]
    text = re.sub(r"(?m)^```\w*\s*?$", "", normalize("NFC", text).replace("\xa0", " "))
    text = re.sub(r"\A(?:# .*\n|\s*\n)+", lambda head: "\n" * head[0].count("\n"), text)
    if separator is None:
        separator = max(_SEPARATORS, key=text.count)
        separator = separator if separator in text else " "
    if len(separator) != 1:
        raise RulePruneError(f"separator must be one character, not {separator!r}.")
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{error}. Check the quotes.", path, reader.line_num) from error
    return [(number, cells) for number, cells in lines if any(cells)]


def _grouped(lines: list[Line], columns: Sequence[str | int], path: FilePath) -> list[list[str]]:
    """Gather the items of each basket, from a row for each."""
    if isinstance(columns, str) or len(columns) != 2:
        raise RulePruneError("columns must be two: that of the basket, and that of the item.")
    header, places = lines[0][1], []
    for column in columns:
        if isinstance(column, str) and column not in header:
            raise InputError(f"has no column {column!r}. {suggestion(column, header)}", path)
        places.append(header.index(column) if isinstance(column, str) else column)
    baskets: dict[str, list[str]] = {}
    for number, cells in lines[any(isinstance(column, str) for column in columns) :]:
        if len(cells) != len(header) or not all(
            0 <= at < len(cells) and cells[at] for at in places
        ):
            raise InputError(
                f"the row must have {len(header)} cells, with a basket and an item. Correct it.",
                path,
                number,
            )
        baskets.setdefault(cells[places[0]], []).append(cells[places[1]])
    return list(baskets.values())


def _marks(lines: list[Line], path: FilePath) -> pd.DataFrame | None:
    """Return the frame of a file that has names over marks. An unnamed first column is an index."""
    header = lines[0][1]
    skipped = int(not header[0])
    cells = {cell.lower() for _, row in lines[1:] for cell in row[skipped:]}
    if (
        not cells
        or not cells <= _MARKS.keys()
        or {name.lower() for name in header} <= _MARKS.keys()
    ):
        return None
    for number, row in lines:
        if len(row) != len(header):
            raise InputError(f"the row has {len(row)} cells, not {len(header)}.", path, number)
    names = header[skipped:]
    baskets = [
        [name for name, cell in zip(names, row[skipped:], strict=True) if _MARKS[cell.lower()]]
        for _, row in lines[1:]
    ]
    return basket_frame(baskets, names)[list(dict.fromkeys(names))]


def _refuse_a_table(first: list[str], rest: list[list[str]], path: FilePath) -> None:
    """Refuse lines of equal length that look like a table: under a header, or beside an id."""
    seen = {cell for cells in rest for cell in cells}
    ids, items = {cells[0] for cells in rest}, {cell for cells in rest for cell in cells[1:]}
    has_ids = ids.isdisjoint(items) and all(any(map(str.isdigit, each)) for each in ids)
    if seen.isdisjoint(first) or has_ids:
        raise InputError(
            "looks like a table, and not like a basket on each line. If it has a row for each item "
            "of a basket, give their two columns (--columns); else remove its header and any ids.",
            path,
        )


def dump_item_rules(rules: RuleSet) -> str:
    """Return association rules as CSV, in the columns of mlxtend's frame, which read back."""
    arrays = packed(rules)
    if arrays.counts.concluded is None or not arrays.counts.n_rows:
        raise RulePruneError(
            "a CSV file of association rules needs their counts. Give the baskets."
        )
    counts = arrays.counts.four(arrays.conclusions)
    sides = [
        ([each.attribute for each in rule.conditions], sorted(map(str, rule.conclusion)))
        for rule in rules
    ]
    frame = pd.DataFrame(sides, columns=["antecedents", "consequents"])
    shares = {
        "antecedent support": counts.p + counts.n,
        "consequent support": counts.P,
        "support": counts.p,
    }
    frame = frame.assign(**{name: rows / arrays.counts.n_rows for name, rows in shares.items()})
    frame = frame.assign(**{name: rules.measure(name) for name in ("confidence", "lift")})
    return frame.to_csv(index=False, lineterminator="\n")
