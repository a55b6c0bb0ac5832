"""A few cells of each column of a scan, from which a rule file learns what it does not declare."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce

import numpy as np
import pandas as pd

from ruleprune.core.formula import Test
from ruleprune.core.frames import DAYS, infer_attribute, require_rows
from ruleprune.core.scan import Needs, Part, Scan, passes
from ruleprune.errors import InputError

_N_CELLS = 2000

Cells = dict[str, pd.Series]


def example_cells(scan: Scan, tested: Needs, tests: Sequence[Test]) -> pd.DataFrame:
    """Return a small frame of a scan. Its rows are not those of the table.

    Each `tested` column has the type that all its cells imply, and any of the `tests`' values that
    it holds. The other columns have their first cells.
    """
    if scan.database:
        return scan.database.example_cells(_values_by_column(scan.columns, tests))
    values = {str(value) for test in tests for value in test.values}
    work = partial(_of_chunk, list(values))
    found = passes(scan, work, tested, "Finding values") if tested else ()
    cells = reduce(partial(_merged, list(values)), found, Cells())
    head = first_cells(scan, dict.fromkeys(scan.columns))
    require_rows(len(head))
    cells = head | cells
    rows = np.arange(max(map(len, cells.values())))
    frame = pd.DataFrame(
        {name: each.array[rows % len(each)] for name, each in cells.items()}, copy=False
    )
    frame.attrs[DAYS] = [name for name, each in cells.items() if name in each.attrs.get(DAYS, ())]
    return frame


def _values_by_column(columns: Sequence[str], tests: Sequence[Test]) -> dict[str, list[str]]:
    """Return the words that each column is compared with, but for the names of other columns."""
    found: dict[str, dict[str, None]] = {name.casefold(): {} for name in columns}
    for test in tests:
        words = (str(value) for value in test.values if value not in columns)
        found.get(test.name.casefold(), {}).update(dict.fromkeys(words))
    return {name: list(found[name.casefold()]) for name in columns}


def first_cells(scan: Scan, needs: Needs) -> Cells:
    """Return the first cells of those columns that can be read; no rule may test the others."""
    return next(filter(None, (_first_cells(part, needs) for part in scan.parts)), {})


def _first_cells(part: Part, needs: Needs) -> Cells:
    with suppress(InputError, KeyError):
        frames = part.frames(needs, _N_CELLS)
        return next((dict(frame.items()) for frame in frames if len(frame)), {})
    if len(pairs := list(needs.items())) == 1:
        return {}
    half = len(pairs) // 2
    return _first_cells(part, dict(pairs[:half])) | _first_cells(part, dict(pairs[half:]))


def _of_chunk(values: list[str], frame: pd.DataFrame) -> Cells:
    return {name: _examples(column, values) for name, column in frame.items()}


def _merged(values: list[str], first: Cells, second: Cells) -> Cells:
    # A chunk in which a column is empty says nothing of its type.
    for name, column in second.items():
        known = [each for each in (first.get(name, column[:0]), column) if each.notna().any()]
        first[name] = _examples(pd.concat(known or [column], ignore_index=True), values)
        first[name].attrs = column.attrs
    return first


def _examples(column: pd.Series, values: list[str]) -> pd.Series:
    gaps = column.isna()
    present = column[~gaps] if gaps.any() else column
    if column.dtype.kind in "iufmM" or isinstance(column.dtype, pd.ArrowDtype):  # Decimals.
        dtype = infer_attribute("", present).dtype
        pieces = (present.iloc[at : at + _N_CELLS] for at in range(0, len(present), _N_CELLS))
        kept = next((p for p in pieces if infer_attribute("", p).dtype == dtype), present)
    else:
        kept = present.drop_duplicates()
        kept = kept[(np.arange(len(kept)) < _N_CELLS) | kept.isin(values)]
    kept = pd.concat([kept, column[gaps].head(1)]) if gaps.any() else kept
    is_unordered = isinstance(kept.dtype, pd.CategoricalDtype) and not kept.dtype.ordered
    return kept.astype(object) if is_unordered else kept
