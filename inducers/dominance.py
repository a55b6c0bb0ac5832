"""A table as the dominance-based rough set approach sees it: ranks, from worse to better."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.condition import Condition
from ruleprune.core.dataset import Dataset
from ruleprune.core.directions import Directions, direction_sign, direction_words
from ruleprune.core.frames import require_two_classes
from ruleprune.core.packed import Counts, PackedRules, pack_conditions
from ruleprune.core.policies import Dominance, Unanimous, most_frequent_first
from ruleprune.core.ruleset import RuleSet, rule_set
from ruleprune.core.schema import Attribute, Schema
from ruleprune.engine.arrays import Floats, Ints, owners
from ruleprune.engine.bodies import Bodies
from ruleprune.errors import listing, warn

MISSING = -1


@dataclass(frozen=True, eq=False)
class RankedTable:
    """Rows as ranks. Higher is better, and on an unordered attribute only equality counts.

    `ranks` is rows by attributes, with `MISSING`; ``levels[a][rank]`` is the value on a's axis.
    `signs` has 1 for gain, -1 for cost and 0 for unordered. "At most" rules are the "at least"
    rules of the `mirrored` table.
    """

    schema: Schema
    signs: Ints
    levels: list[Floats]
    ranks: Ints
    labels: Ints
    data: Dataset

    @classmethod
    def of(
        cls, X: pd.DataFrame, y: pd.Series, directions: Directions, nominal: Collection[str] | str
    ) -> Self:
        """Rank training rows."""
        data = Dataset.for_training(X, y, nominal=nominal)
        schema, labels = data.schema, data.labels
        require_two_classes(schema.classes)
        _warn_if_alphabetical(schema.outcome, "--classes")
        attributes, signs, levels = [], [], []
        ranks = np.full(X.shape, MISSING, np.int32)
        for at, (attribute, word) in enumerate(direction_words(schema, directions)):
            values = data.column(attribute)
            known = ~np.isnan(values)
            sign = direction_sign(word, attribute, values[known], labels[known])
            distinct, rank = np.unique(values[known] * (sign or 1), return_inverse=True)
            ranks[known, at] = rank
            if sign and attribute.kind == "nominal":
                _warn_if_alphabetical(attribute, "an ARFF or ISF file")
                attribute = replace(attribute, kind="ordinal")
            attributes.append(attribute)
            signs.append(sign)
            levels.append(distinct * (sign or 1))
        schema = replace(schema, attributes=tuple(attributes), ordered=True)
        return cls(schema, np.array(signs, np.int64), levels, ranks, labels, data)

    def mirrored(self) -> Self:
        """Return the table with better and worse swapped, for attributes and classes alike."""
        top = np.array([len(level) - 1 for level in self.levels], np.int32)
        return replace(
            self,
            signs=-self.signs,
            levels=[level[::-1] for level in self.levels],
            ranks=np.where(self.ranks == MISSING, self.ranks, top - self.ranks),
            labels=len(self.schema.classes) - 1 - self.labels,
        )

    def condition(self, at: int, rank: int) -> Condition:
        """Return "at least as good as this rank" on the attribute at a position."""
        attribute, value = self.schema.attributes[at], self.levels[at][rank]
        value = value if attribute.kind == "numeric" else attribute.values[int(value)]
        return attribute.condition(("=", ">=", "<=")[self.signs[at]], value)

    def rule_set(self, unions: Ints, offsets: Ints, attributes: Ints, ranks: Ints) -> RuleSet:
        """Return rules, weighted by support, under the policy for this number of classes.

        Rule r has the conditions at ``offsets[r]:offsets[r + 1]``. A positive ``unions[r]``
        concludes "at least" that class; a negative one does so in the mirrored table.
        """
        if not len(unions):
            warn("there are no certain rules. Check the directions, and any limits on the rules.")
        n_classes = len(self.schema.classes)
        at_least = np.arange(n_classes) >= np.arange(1, n_classes)[:, None]
        index = np.where(unions > 0, unions - 1, n_classes - 2 - unions)
        conclusions = Conclusions(index.astype(np.int64), np.vstack([at_least, at_least[:, ::-1]]))
        order = most_frequent_first(np.bincount(self.labels))
        policy = Dominance(int(order[0]), order) if n_classes > 2 else Unanimous()
        bodies = self._bodies(offsets, attributes, ranks, (unions < 0)[owners(offsets)])
        covered, support = self.data.matcher(bodies).counts(self.labels, conclusions.include)
        counts = Counts.on_rows(covered, support, self.labels, n_classes)
        return rule_set(
            PackedRules(self.schema, bodies, conclusions, policy, support, counts=counts)
        )

    def _bodies(self, offsets: Ints, attributes: Ints, ranks: Ints, mirrored: Any) -> Bodies:
        sides, shape = (self, self.mirrored()), (2, len(self.levels), len(self.labels))
        members, keys = pd.factorize(np.ravel_multi_index((mirrored, attributes, ranks), shape))
        numbers: dict[Condition, int] = {}
        distinct = [
            numbers.setdefault(sides[side].condition(at, rank), len(numbers))
            for side, at, rank in np.transpose(np.unravel_index(keys, shape)).tolist()
        ]
        table = pack_conditions(list(numbers), self.schema)
        return Bodies.of(offsets, np.array(distinct, np.int32)[members], table)


def _warn_if_alphabetical(scale: Attribute, other_remedy: str) -> None:
    """Say so when three or more words are ranked by nothing but their spelling."""
    words = [value for value in scale.values if isinstance(value, str) and not value.isdigit()]
    if scale.kind == "nominal" and len(words) > 2 and words == sorted(words):
        warn(
            f"{scale.name!r} is ranked alphabetically, from low to high: {listing(scale.values)}. "
            f"If that is not meant, give the order by an ordered categorical, or by {other_remedy}."
        )
