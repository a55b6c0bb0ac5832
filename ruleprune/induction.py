"""What a fast inducer needs, beyond the names of `ruleprune`. The bundled ones use nothing else.

======================== =========================================================================
`EncodedTable`           training rows as arrays, and the way from arrays back to a `RuleSet`
`Bodies`                 the IF parts of many rules, in columns, with their `ConditionTable`
`RankedTable`, `cones`   rows as ranks, with their rough approximations
`Baskets`, `item_rules`  baskets as bitsets, and the way from sets of items to a `RuleSet`
`kernel`, `inlined`      compile a function with numba; `in_parallel` runs kernels on all cores
`pack`, `popcount`, ...  sets of rows as bitsets, 64 rows to a word
`hitting_sets`, ...      the minimal hitting sets of a family of bitsets
`check_count`, ...       refusing an argument, in the words that the package uses
======================== =========================================================================
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruleprune.binning.cuts import Discretise, find_cuts, midpoints
from ruleprune.core.baskets import Baskets, basket_frame
from ruleprune.core.conclusions import Conclusions
from ruleprune.core.counts import Counts
from ruleprune.core.dataset import Dataset
from ruleprune.core.directions import Directions
from ruleprune.core.measures import least_rows
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import find_policy
from ruleprune.core.ruleset import RuleSet, rule_set
from ruleprune.core.schema import Schema
from ruleprune.engine.arrays import (
    Bools,
    Floats,
    Ints,
    Words,
    distinct_rows,
    gather,
    offsets_of,
    owners,
)
from ruleprune.engine.bits import (
    ONE,
    ZERO,
    bit,
    count_bits,
    list_bits,
    lowest_bit,
    n_words,
    pack,
    popcount,
    unpack,
)
from ruleprune.engine.bodies import Bodies, ConditionTable
from ruleprune.engine.hitting_sets import (
    edge_bitsets,
    hitting_sets,
    is_subset,
    minimal_edges,
    n_bits,
    stays_minimal,
)
from ruleprune.engine.threads import in_parallel, inlined, kernel
from ruleprune.errors import check_choice, check_count, suggestion, warn
from ruleprune.progress import track
from ruleprune.ranking.approximations import MISSING, RankedTable, cone_counts, cones, exact_share
from ruleprune.sources.item_rules import item_rules

__all__ = ["Bodies", "ConditionTable", "Discretise", "EncodedTable", "midpoints"]
__all__ += ["MISSING", "Directions", "RankedTable", "cone_counts", "cones"]
__all__ += ["Baskets", "basket_frame", "item_rules"]
__all__ += ["in_parallel", "inlined", "kernel", "track"]
__all__ += ["Bools", "Floats", "Ints", "Words", "distinct_rows", "gather", "offsets_of", "owners"]
__all__ += ["ONE", "ZERO", "bit", "list_bits", "lowest_bit", "n_bits", "popcount"]
__all__ += ["count_bits", "n_words", "pack", "unpack"]
__all__ += ["edge_bitsets", "hitting_sets", "is_subset", "minimal_edges", "stays_minimal"]
__all__ += ["check_choice", "check_count", "exact_share", "least_rows", "suggestion", "warn"]


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """Training rows as arrays of numbers. A nominal value is its position in the schema.

    Examples
    --------
    >>> table = EncodedTable.of(pd.DataFrame({"age": [20, 30, 40]}), pd.Series(["a", "b", "b"]))
    >>> ends, is_open = np.array([[25, np.inf]]), np.array([[True, False]])
    >>> bodies = Bodies.of_intervals([0, 1], np.array([0]), ends, is_open, np.array([False]))
    >>> table.rule_set(bodies, np.array([1]), default=0)
    1 rule, 1 condition; the first rule that fires decides
    0: IF age > 25 THEN class = b  [2 of 2 right]
    ELSE class = a
    """

    _data: Dataset

    @classmethod
    def of(cls, X: pd.DataFrame, y: pd.Series, nominal: Collection[str] | str = ()) -> Self:
        """Encode what `RuleClassifier.induce` is given; `nominal` lists columns of codes."""
        return cls(Dataset.for_training(X, y, nominal=nominal))

    def ranked(self, directions: Directions | None) -> tuple[Self, RankedTable]:
        """Return the table under a schema with ordered classes and values, and its ranks."""
        ranks = RankedTable.of(self._data, directions)
        return type(self)(ranks.data), ranks

    @property
    def schema(self) -> Schema:
        """The attributes and classes."""
        return self._data.schema

    @property
    def columns(self) -> list[Floats]:
        """Each attribute's values, with NaN for a missing one."""
        return [self._data.column(attribute) for attribute in self.schema.attributes]

    @property
    def labels(self) -> Ints:
        """Each row's class, as a position in the schema."""
        return self._data.labels

    def cuts(self, discretise: Discretise, bins: int) -> dict[int, Floats]:
        """Return the rising cuts of each numeric attribute, by its position."""
        return find_cuts(self.schema, dict(enumerate(self.columns)), self.labels, discretise, bins)

    def class_counts(self, bodies: Bodies) -> Ints:
        """Count, bodies by classes, the rows that each covers."""
        return self._data.matcher(bodies).class_counts(self.labels, len(self.schema.classes))

    def rule_set(
        self,
        bodies: Bodies,
        conclusions: Ints,
        policy: str = "first",
        default: int | None = None,
        *,
        class_sets: Bools | None = None,
        tie_order: Sequence[int] | None = None,
        counts: tuple[Ints, Ints] | None = None,
    ) -> RuleSet:
        """Return rules with their training counts; unless they are a list, weighted by support.

        Parameters
        ----------
        bodies : Bodies
        conclusions : array of int
            Each rule's class, or its row of `class_sets`.
        policy, default, tie_order
            As for `RuleSet`, with classes as positions.
        class_sets : array of bool, optional
            The distinct sets of classes that rules conclude, by classes.
        counts : (covered, support), optional
            They are counted unless they are given.
        """
        classes = self.schema.classes
        sets = np.eye(len(classes), dtype=bool) if class_sets is None else class_sets
        concluded = Conclusions(np.asarray(conclusions, np.int64), sets)
        counts = counts or self._data.matcher(bodies).counts(self.labels, concluded.include)
        fallback = None if default is None else classes[default]
        ties = None if tie_order is None else [classes[at] for at in tie_order]
        return rule_set(
            PackedRules(
                self.schema,
                bodies,
                concluded,
                find_policy(policy).of(self.schema, fallback, ties),
                weights=None if policy == "first" else counts[1].astype(float),
                counts=Counts.on_rows(*counts, self.labels, len(classes)),
            )
        )
