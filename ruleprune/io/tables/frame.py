"""From a format's untyped cells to a DataFrame, with the type of each column."""

import re
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ruleprune.core.frames import warn_of_rounding
from ruleprune.core.values import Vocabulary, is_number, spelling_key
from ruleprune.errors import InputError, listing, warn
from ruleprune.io.numerals import INTEGER, PLAIN_INTEGER, number_pattern
from ruleprune.io.tables.cells import Options, RawTable
from ruleprune.io.tables.column import (
    NO_NUMBER,
    Column,
    as_labels,
    as_numbers,
    not_a_number,
    parse_numbers,
)
from ruleprune.io.tables.dates import DATE, DURATION, as_dates, as_durations
from ruleprune.io.tables.declarations import Declaration, check_declared, check_distinct

# Numbers as spreadsheets show them: 1,5  1,234.5  1 234  12%  $5  (3.2)  −4
_GROUPED = r"(?:\d+|\d{1,3}(?:[.,' \x{a0}\x{202f}]\d{3})+)(?:[.,]\d+)?"
_DRESSED_NUMBER = rf"'?[-+−(]?(?:[$€£¥] ?)?-?{_GROUPED}(?:[ \x{{a0}}]?[%$€£])?[)-]?"
_FEW_LEVELS = 10
_STRAY_SHARE = 0.05
_MOST_TYPED_LABELS = 100


def infer_class(column: Column) -> np.ndarray | pd.Categorical:
    """Return integers if all cells are plainly written ones, else the labels as written."""
    if not column.all_match(PLAIN_INTEGER):
        return _checked_labels(column)
    if column.cells.null_count:
        return as_labels(column).rename_categories(int)
    return pc.cast(column.cells, "int64").to_numpy()


def infer_attribute(column: Column) -> np.ndarray | pd.Categorical:
    """Return numbers, times or labels, and refuse numbers with stray text among them."""
    present = column.without(NO_NUMBER)
    if column.cells.null_count < present.cells.null_count == len(column.cells):
        return as_labels(column)
    numbers = parse_numbers(present)
    if numbers is not None:
        return as_labels(column) if _are_padded_codes(present) else numbers
    head = replace(present, cells=present.cells.drop_null()[:1000])
    if pc.mean(head.matches(DATE)).as_py() > 0.5:
        return as_dates(present)
    if pc.mean(head.matches(DURATION)).as_py() > 0.5:
        return as_durations(present)
    _refuse_stray_text(present)
    return _checked_labels(column)


def _checked_labels(column: Column) -> pd.Categorical:
    """Return the labels, with a warning if two are likely to be one word typed in two ways."""
    labels = as_labels(column)
    if len(labels.categories) <= _MOST_TYPED_LABELS:
        first_of: dict[Hashable, str] = {}
        for label in labels.categories:
            key = spelling_key(label)
            if not is_number(key) and len(label) > 2:  # Short codes such as Aa and AA differ.
                key = normalize("NFKC", label).casefold().rstrip(".")
            if (first := first_of.setdefault(key, label)) != label:
                name = column.declaration.name
                warn(
                    f"Column {name!r} has both {first!r} and {label!r}, which count as different "
                    f"values. Spell them alike or, if they do differ, give nominal={[name]}."
                )
                break
    return labels


def _are_padded_codes(column: Column) -> bool:
    """Say whether the cells are codes such as 01 or 00501, whose zeros belong to them."""
    return column.all_match(r"\d+") and bool(pc.any(column.matches(r"0\d+")).as_py())


def _refuse_stray_text(column: Column) -> None:
    values, counts = pc.value_counts(column.cells.drop_null()).flatten()
    distinct = replace(column, cells=values)
    is_plain = distinct.matches(number_pattern(column.decimal))
    is_numeric = pc.or_(is_plain, distinct.matches(_DRESSED_NUMBER))
    numeric = replace(column, cells=values.filter(is_numeric))
    n_numbers = pc.sum(counts.filter(is_numeric), min_count=0).as_py()
    text_share = 1 - n_numbers / pc.sum(counts).as_py()
    is_mark = distinct.matches(r"[^\pL\pN]+")  # Such as a dash, which is no level.
    is_mostly_numeric = text_share < 0.5 or pc.all(pc.or_(is_numeric, is_mark)).as_py()
    if len(numeric.cells) > 1 and is_mostly_numeric and pc.any(is_mark).as_py():
        raise not_a_number(column, distinct.first(is_mark))
    many = len(numeric.cells) > _FEW_LEVELS
    if text_share >= 0.5 and not (many and 2 * len(numeric.cells) > len(values)):
        return
    # Levels such as 2, 4, more: a few whole numbers, small or much repeated, and a common word.
    repeated = not many and n_numbers >= 3 * len(numeric.cells)
    if text_share > _STRAY_SHARE and numeric.all_match(r"\d+" if repeated else r"\d|10"):
        return
    raise not_a_number(column, distinct.first_stray())


def choose_target(declarations: list[Declaration], target: str | None) -> str:
    """Return the class column: the one asked for, else the declared one, else the last."""
    if target is not None:
        check_declared([target], declarations)
        return target
    declared = [column.name for column in declarations if column.role == "class"]
    if len(declared) > 1:
        raise InputError(
            f"{listing(declared)} are declared as classes. Choose one with target= (--target)."
        )
    active = [column.name for column in declarations if column.role != "ignored"]
    if not active:
        raise InputError("every column is declared inactive. Make those active that you need.")
    return (declared or active)[-1]


def build_frame(table: RawTable, options: Options, target: str | None) -> pd.DataFrame:
    """Give each active column its type, reading `target` as a column of classes."""
    check_distinct((column.name for column in table.declarations), "the column name")
    if not table.columns or not len(table.columns[0]):
        raise InputError("the table has no rows. Add rows below the names of the columns.")
    if options.nominal != "all":
        check_declared(options.nominal, table.declarations)
    classes = [column.name for column in table.declarations if column.role == "class"]
    names = [column.name for column in table.declarations]
    wanted = set(map(Vocabulary(names).find, names if options.only is None else options.only))
    decimal, decimals = options.decimal or table.decimal, options.decimal or table.decimals
    typed = {}
    for place, declaration in enumerate(table.declarations):
        cells = table.columns.pop(0)  # Let go of each column's text as soon as it is read.
        if declaration.name != target and declaration.role == "ignored":
            continue
        if place not in wanted:
            typed[declaration.name] = cells.to_pandas()
        else:
            column = Column(declaration, cells, table.line_of, decimal, decimals)
            is_class = declaration.name in ([target] if target else classes)
            typed[declaration.name] = _typed(column, table.missing, options, is_class)
            if not is_class:
                _check_exact(column, typed[declaration.name])
    frame = pd.DataFrame(typed)
    frame.attrs["target"] = classes[0] if len(classes) == 1 else None
    directions = {
        column.name: column.direction
        for column in table.declarations
        if column.direction and column.name in typed
    }
    if directions:
        frame.attrs["directions"] = directions
    return frame


def _typed(
    column: Column, marks: tuple[str, ...], options: Options, is_class: bool
) -> np.ndarray | pd.Categorical:
    name, kind = column.declaration.name, column.declaration.kind
    if is_class and options.task == "regression":
        kind = "date" if kind == "date" else "numeric"
    elif options.is_nominal(name, is_class):
        kind = "nominal"
    if not pa.types.is_string(column.cells.type):
        if kind == "date" or (kind == "numeric" and not options.missing):
            return np.array(column.cells)
        column = replace(column, cells=pc.cast(column.cells, pa.string()), decimal=".", decimals="")
    column = column.without(["", *(marks if options.missing is None else options.missing)])
    if kind == "nominal":
        return as_labels(column)
    if kind == "date":
        return as_dates(column.without(NO_NUMBER))
    if kind == "numeric":
        return as_numbers(column)
    if is_class:
        return infer_class(column)
    typed = infer_attribute(column)
    # Reading such text as numbers fails, and names the line.
    is_stray = isinstance(typed, pd.Categorical) and name in {
        *options.known_numbers,
        options.weights,
    }
    return as_numbers(column) if is_stray else typed


def _check_exact(column: Column, typed: np.ndarray | pd.Categorical) -> None:
    if not isinstance(typed, np.ndarray) or typed.dtype.kind not in "if":
        return
    rows = np.flatnonzero((typed >= 2**53) | (typed <= -(2**53)))
    for cell in column.cells.take(rows).unique() if len(rows) else ():
        digits = re.sub(r"[.,]0{1,2}$|[.,'’\s](?=\d{3}\b)", "", str(cell))
        if re.fullmatch(INTEGER, digits) and Decimal(digits) != float(digits):
            warn_of_rounding(column.declaration.name, str(cell), float(digits))
            return
