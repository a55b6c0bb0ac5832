"""A training table as items: the attribute-value pairs from which most inducers build rules."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ruleprune import RuleSet, Schema
from ruleprune.induction import (
    Bodies,
    ConditionTable,
    Discretise,
    EncodedTable,
    Floats,
    Ints,
    offsets_of,
    owners,
    warn,
)

Nominal = Collection[str] | str


@dataclass(frozen=True, eq=False)
class Items:
    """An item is a nominal value or a bin, numbered by attribute and then by value.

    `table` has each item's condition. `codes` has each cell's item, rows by the attributes that
    have any; a missing value is ``len(items)``. `places` has each item's column in `codes`.
    """

    data: EncodedTable
    labels: Ints
    table: ConditionTable
    codes: Ints
    places: Ints

    @classmethod
    def of_rows(
        cls, X: pd.DataFrame, y: pd.Series, nominal: Nominal, discretise: Discretise, bins: int
    ) -> Self:
        """Encode training rows. A column that is empty, or numeric and uncut, has no items."""
        data = EncodedTable.of(X, y, nominal)
        schema, labels, columns = data.schema, data.labels, data.columns
        cuts = data.cuts(discretise, bins)
        edges = {
            at: np.r_[-np.inf, cuts[at], np.inf]
            if at in cuts
            else np.arange(len(attribute.values) + 1.0)
            for at, attribute in enumerate(schema.attributes)
            if (at not in cuts or len(cuts[at])) and not np.isnan(columns[at]).all()
        }
        first = offsets_of([len(ends) - 1 for ends in edges.values()])
        codes = np.empty((len(X), len(edges)), np.int32)
        for place, at in enumerate(edges):
            values = np.searchsorted(cuts[at], columns[at]) if at in cuts else columns[at]
            codes[:, place] = np.where(np.isnan(columns[at]), first[-1], first[place] + values)
        warn_if_trivial(schema, len(edges))
        places = owners(first)
        return cls(data, labels, _conditions(edges, places, list(cuts)), codes, places)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def class_sizes(self) -> Ints:
        """The number of rows in each class."""
        return np.bincount(self.labels)

    def bodies(self, lengths: Ints, members: Ints) -> Bodies:
        """Return the bodies of so many items each, whose items lie end to end in `members`."""
        return Bodies.of(offsets_of(lengths), members, self.table)

    def listed(self, bodies: Sequence[Sequence[int]]) -> Bodies:
        """Return the bodies that lists of items give."""
        members = np.array([item for body in bodies for item in body], np.int32)
        return self.bodies(np.array(list(map(len, bodies)), np.int64), members)

    def stacked(self, levels: Sequence[Ints]) -> Bodies:
        """Return the bodies in several arrays, each of them rules by items."""
        none = np.zeros(0, np.int32)
        lengths = [np.full(len(level), level.shape[1]) for level in levels]
        members = [level.ravel() for level in levels]
        return self.bodies(np.concatenate([none, *lengths]), np.concatenate([none, *members]))

    def rule_list(
        self,
        bodies: Bodies,
        classes: Ints,
        default: int | None = None,
        counts: tuple[Ints, Ints] | None = None,
    ) -> RuleSet:
        """Return rules under ``first``, with training counts; the default is the majority class."""
        default = int(self.class_sizes.argmax()) if default is None else default
        return self.data.rule_set(bodies, classes, "first", default, counts=counts)


def _conditions(edges: dict[int, Floats], places: Ints, numeric: list[int]) -> ConditionTable:
    """Return a condition between each two edges: ``(low, high]`` if numeric, else one value."""
    attribute = np.array(list(edges), np.int64)[places]
    pairs = (np.column_stack([ends[:-1], ends[1:]]) for ends in edges.values())
    ends = np.concatenate([np.zeros((0, 2)), *pairs])
    is_bin = np.isin(attribute, numeric)
    is_open = np.column_stack([is_bin & np.isfinite(ends[:, 0]), ~is_bin])
    return ConditionTable(
        attribute, np.zeros(len(ends), bool), np.arange(len(ends) + 1), ends, is_open
    )


def warn_if_trivial(schema: Schema, n_testable: int) -> None:
    """Warn of a table with one class, or with no attribute that rules can test."""
    if len(schema.classes) == 1:
        warn(
            f"the table has only one class, {schema.classes[0]!r}, so the rules will always "
            "predict it. Check the target column."
        )
    elif not n_testable:
        warn(
            "there are no rules, since every column is empty or was left in one bin. Try "
            'discretise="frequency", or list columns of codes as nominal.'
        )
