"""Rows that a database has summed up: one for each pattern of firing rules, class and group.

They hold no cells. A frame of them has a bit for each rule, and their matcher looks those up.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ruleprune.core.schema import Schema
from ruleprune.engine.arrays import Ints, Totals, Words
from ruleprune.engine.bits import n_words
from ruleprune.engine.blocks import BitsetBlock
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import RulePruneError

# The entry of a frame's `attrs` that holds its `Legend`, and its column of each pattern's weight.
LEGEND, WEIGHT = "patterns", "\0weight"
RULES_A_WORD = 62  # Their bits add up within any database's whole numbers.


class NoCellsError(RulePruneError):
    """Work that needs more than the patterns at hand; with `rules`, their patterns would do."""

    def __init__(self, rules: Any = None) -> None:
        super().__init__(
            "this needs the rows' cells, but a database returns only sums for whole rules. Choose "
            "among the rules as they are (keep_policy=True, no refine), or export rows to a file."
        )
        self.rules = rules


def word_name(number: int) -> str:
    """Return the name of a column of bits."""
    return f"\0fired {number}"


def bit_columns(frame: pd.DataFrame) -> list[pd.Series]:
    """Return the columns that tell which rules fire."""
    n_bits = len(frame.attrs[LEGEND].bits)
    return [frame[word_name(at)] for at in range(-(-n_bits // RULES_A_WORD))]


def body_keys(bodies: Bodies, schema: Schema) -> list[Hashable]:
    """Return for each rule what identifies its IF part, in whatever set it stands."""
    table, (alternatives, firsts) = bodies.table, bodies.alternatives
    conditions = [
        (
            schema.attributes[at],
            bool(missing),
            table.ends[a:b].tobytes(),
            table.is_open[a:b].tobytes(),
        )
        for at, missing, (a, b) in zip(
            table.attribute, table.missing, pairwise(table.offsets), strict=True
        )
    ]
    members = [conditions[at] for at in alternatives.members]
    parts = [frozenset(members[a:b]) for a, b in pairwise(alternatives.offsets)]
    return [frozenset(parts[a:b]) for a, b in pairwise(firsts)]


@dataclass(frozen=True, eq=False)
class Legend:
    """Which bit of a pattern stands for which rule."""

    bits: dict[Hashable, int]
    _found: WeakKeyDictionary[Bodies, Ints] = field(default_factory=WeakKeyDictionary)

    def __deepcopy__(self, _: Any) -> Self:
        return self  # pandas copies a frame's attrs at every step.

    def bits_of(self, bodies: Bodies, schema: Schema, rules: Any = None) -> Ints:
        """Return each rule's bit, refusing rules that the database was not asked about."""
        if bodies not in self._found:
            found = [self.bits.get(key) for key in body_keys(bodies, schema)]
            if None in found:
                raise NoCellsError(rules)
            self._found[bodies] = np.array(found, np.int64)
        return self._found[bodies]

    def matcher(
        self,
        bodies: Bodies,
        schema: Schema,
        frame: pd.DataFrame,
        weights: Totals | None,
        rules: Any,
    ) -> Matcher:
        """Return the matcher of some rules on a frame of patterns."""
        self.bits_of(bodies, schema, rules)
        columns = bit_columns(frame)
        words = np.array(columns, np.int64).reshape(len(columns), len(frame))
        return _PatternMatcher(bodies, _NoCells(), len(frame), weights, self, schema, words)


class _NoCells(Mapping[int, Any]):
    def __getitem__(self, _: int) -> Any:
        raise NoCellsError

    def __iter__(self) -> Iterator[int]:
        raise NoCellsError

    def __len__(self) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class _PatternMatcher(Matcher):
    legend: Any = None
    schema: Any = None
    words: Any = None  # Words by rows.

    def on_rows(self, rows: Ints | slice) -> Matcher:
        words, weights = self.words[:, rows], None if self.weights is None else self.weights[rows]
        return replace(self, n_rows=words.shape[1], weights=weights, words=words)

    def bitsets(self) -> Words:
        return self._block(np.arange(self.n_rows)).bitsets()

    @cached_property
    def _trees(self) -> None:
        return None

    def _block(self, rows: Ints) -> BitsetBlock:
        # Each rule is one condition. As in any block, a last bitset holds all the rows.
        words, bits = self.words[:, rows], self.legend.bits_of(self.bodies, self.schema)
        fired = np.zeros((len(bits) + 1, 8 * n_words(len(rows))), np.uint8)
        flags = (words[at // RULES_A_WORD] & (1 << at % RULES_A_WORD) != 0 for at in bits.tolist())
        for target, row in zip(fired, [*flags, np.ones(len(rows), bool)], strict=True):
            target[: -(-len(rows) // 8)] = np.packbits(row, bitorder="little")
        offsets = np.arange(len(bits) + 1)
        return BitsetBlock(fired.view(np.uint64), offsets, offsets[:-1].astype(np.int32), len(rows))
