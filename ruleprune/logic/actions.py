"""What a rule book does with a row, as small numbers that can be counted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, decide, packed, positive_position
from ruleprune.engine.arrays import Ints, positions_of
from ruleprune.errors import RulePruneError

PASS = 0


def alert_class(rules: RuleSet, positive: Hashable | None, classes: Sequence[Hashable]) -> int:
    """Return the position among a table's classes of the one that is an alert."""
    if (label := positive_position(rules, positive, classes)) is None:
        raise RulePruneError(
            "the rules do not tell which class is an alert. Name it with positive= (--positive)."
        )
    return label


@dataclass(frozen=True, eq=False)
class Actions:
    """The `names` of a book's actions, and the `codes` of each rule's and then the fallback's.

    Code `PASS` lets a row pass. Every other action is an alert: it gives the `positive` class.
    """

    names: tuple[str, ...]
    codes: Ints
    ids: Ints
    positive: int

    @classmethod
    def of(cls, rules: RuleSet, positive: int) -> Self:
        """Take rules of which those for the class at this position flag."""
        arrays = packed(rules)
        flags = np.append(arrays.own_classes, arrays.policy.fallback) == positive
        meta: list[Any] = [{}] * len(rules) if arrays.meta is None else list(arrays.meta)
        words = np.array([str(each.get("action") or "flag").casefold() for each in meta + [{}]])  # noqa: RUF005
        found, names = pd.factorize(words[flags])
        codes = np.full(len(flags), PASS)
        codes[flags] = found + 1
        return cls(("allow", *(names.tolist() or ["flag"])), codes, rules.ids, positive)

    def take(self, rules: Ints) -> Self:
        """Return the actions of some of the rules, and of the fallback."""
        return replace(self, codes=self.codes[np.append(rules, -1)], ids=self.ids[rules])

    def on_rows(self, rules: RuleSet, data: Dataset) -> Ints:
        """Return each row's action under a set that was made of these rules."""
        codes = self.take(positions_of(rules.ids, self.ids)).codes
        return codes[decide(rules, data).deciding]
