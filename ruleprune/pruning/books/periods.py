"""Cutting a table's rows into periods or other groups."""

import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Table
from ruleprune.core.scan import AnyDataset
from ruleprune.engine.arrays import Ints
from ruleprune.errors import LimitError, RulePruneError, listing
from ruleprune.metrics.groups import group_cells

FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows by a `column`, a name or the cells themselves; without one, all rows are one group.

    Dates are cut by the `frequency`, in UTC, and missing cells are the group None.
    """

    argument: str = ""
    column: str | pd.Series | None = None
    frequency: str = "month"
    most: int = 1

    @classmethod
    def of(
        cls, argument: str, given: Any, data: AnyDataset, X: Table, sample_weight: Any, **more: Any
    ) -> Self:
        """Take a column's name, or a cell for each row of the `X` that `data` was made of."""
        return cls(argument, group_cells(argument, given, data, X, sample_weight), **more)

    def keys(self, data: Dataset) -> tuple[Ints, list[Hashable]]:
        """Return each row's position among the groups, and those."""
        if self.column is None:
            return np.zeros(len(data), np.int64), [None]
        codes, found = pd.factorize(
            data.X[self.column] if isinstance(self.column, str) else self.column
        )
        cells = found.astype(found.categories.dtype) if found.dtype == "category" else found
        if (dates := _as_dates(cells)) is not None:
            places, cells = pd.factorize(dates.to_period(FREQUENCIES[self.frequency]))
            codes = np.append(places, -1)[codes]
        self.check_size(len(cells))
        labels = [*cells.tolist(), *([None] if (codes < 0).any() else [])]
        return np.where(codes < 0, len(cells), codes).astype(np.int64), labels

    def check_size(self, n_groups: int) -> None:
        """Refuse more groups than a table of rules by groups can hold."""
        if n_groups > self.most:
            raise LimitError(
                f"{self.argument} has more than {self.most:,} values, the limit for so many rules. "
                "Bin the column, or choose a coarser one or a longer frequency."
            )

    def ordered(self, labels: Collection[Hashable]) -> list[Any]:
        """Return groups in their own order, which for periods is that of time, with None last."""
        known: list[Any] = [label for label in labels if label is not None]
        self.check_size(len(known))
        dtype: Any = getattr(self.column, "dtype", None)
        if getattr(dtype, "ordered", False) and set(known) <= set(dtype.categories):
            known = [label for label in dtype.categories if label in labels]
        elif not any(isinstance(label, str) for label in known):
            known.sort()
        elif self.argument == "period" and len(known) > 1:
            known = _in_order_of_time(known)
        else:
            known.sort(key=str)
        return known + [None] * (None in labels)


def _as_dates(cells: pd.Index) -> pd.DatetimeIndex | None:
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(pd.to_datetime(cells, utc=True)).tz_localize(None)
    if kind == "string" and all(map(_ISO_DATE.match, cells)):
        with suppress(ValueError):
            return pd.to_datetime([cell[:10] for cell in cells], format="ISO8601")
    return None


def _in_order_of_time(labels: list[Any]) -> list[Any]:
    """Sort labels such as 2025-W03, week 9 or March 2025. As text, 10 would come before 9."""
    numerals = {label: re.findall(r"\d+", str(label)) for label in labels}
    if len({re.sub(r"\d+", "0", str(label)) for label in labels}) == 1 and all(
        len(found) == 1 or len(found[0]) == 4 for found in numerals.values()
    ):
        return sorted(labels, key=lambda label: list(map(int, numerals[label])))
    with suppress(ValueError):
        periods = {label: pd.Period(str(label)) for label in labels}
        # 01/02/2025 may be in either month.
        if {period.freqstr[0] for period in periods.values()} in ({"M"}, {"Q"}):
            return sorted(labels, key=periods.__getitem__)
    raise RulePruneError(
        f"the order of the periods {listing(sorted(labels, key=str))} is not clear. Give dates, "
        "numbers, text such as 2025-03 or an ordered categorical; or use by= (--by) for groups."
    )
