"""Rules as tests on codes, and the given rules in that form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ruleprune.core.condition import Condition
from ruleprune.core.packed import pack_conditions
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import packed
from ruleprune.engine.arrays import Bools, Floats, Ints, Words
from ruleprune.engine.bits import pack, unpack
from ruleprune.pruning.search.kernels import paired_sums
from ruleprune.pruning.search.limits import Limits
from ruleprune.pruning.search.pool import Pool
from ruleprune.pruning.search.refinement.rows import CodedRows
from ruleprune.sources.candidates.binning import (
    ABOVE,
    AMONG,
    BELOW,
    MISSING,
    N_CODES,
    NOT_AMONG,
    Columns,
)
from ruleprune.sources.candidates.editing import firing

GROWN = -1

Body = tuple[Ints, Words]


@dataclass(frozen=True, eq=False)
class CodedRule:
    """A rule's `body`, the rows on which it `fires`, and the classes that it concludes.

    `origin` is the position in the pool of the rule that it began as, or `GROWN`. A linear term
    fires by degrees.
    """

    body: Body
    fires: Bools
    conclusion: Bools
    origin: int = GROWN
    pinned: bool = False
    is_linear: bool = False

    @property
    def as_given(self) -> bool:
        """Whether it is a rule of the pool that is never edited."""
        return self.pinned or self.is_linear

    def __len__(self) -> int:
        return len(self.body[0])


@dataclass(frozen=True, eq=False)
class Material:
    """What a search makes rules from: coded `rows`, and the rules of a `pool` to begin with.

    `training` tells which of the pool's rows are the real ones among `rows`.
    """

    rows: CodedRows
    pool: Pool
    training: Ints
    limits: Limits
    _given: dict[int, Rule] = field(default_factory=dict)
    _seeds: dict[tuple[int, bytes], Body] = field(default_factory=dict)

    def given(self, at: int) -> Rule:
        """Return a rule of the pool."""
        if at not in self._given:
            self._given[at] = self.pool.rules[at]
        return self._given[at]

    def columns(self, conclusion: Bools) -> Columns:
        """Return the columns, with the tests that a rule for some classes may use."""
        codes, n_codes, allowed = self.rows.columns
        if not self.limits.monotone:
            return codes, n_codes, allowed
        signs = self._signs if conclusion[1] else -self._signs
        return codes, n_codes, np.select([signs > 0, signs < 0], [ABOVE, BELOW], allowed)

    def rule(self, body: Body, conclusion: Bools, origin: int = GROWN) -> CodedRule:
        """Return a rule with its rows."""
        return CodedRule(body, firing(self.rows.columns[0], *body), conclusion, origin)

    def opposite(self, rule: CodedRule) -> CodedRule | None:
        """Return a rule for the other rows and classes, if one threshold gives that."""
        if len(rule) != 1 or rule.pinned:
            return None
        binned = self.rows.binned[rule.body[0][0]]
        if binned.allowed & AMONG or MISSING in binned.codes:
            return None
        tests = ~rule.body[1] & pack(np.arange(N_CODES) < binned.n_codes)
        return self.rule((rule.body[0], tests), ~rule.conclusion)

    def on_all_rows(self, name: str, column: Floats) -> Any:
        """Extend a function of one attribute from the pool's rows to synthetic ones, by code."""
        real = column[self.training]
        if (at := self._places.get(name)) is None:
            return np.append(real, np.zeros(len(self.rows) - len(real)))
        codes = self.rows.columns[0][:, at]
        sums, sizes = (np.bincount(codes[: len(real)], each, N_CODES) for each in (real, None))
        return np.append(real, (sums / sizes.clip(1))[codes[len(real) :]])

    def pinned(self) -> tuple[CodedRule, ...]:
        """Return the pinned rules in their order. Their bodies only tell their length."""
        arrays, pool, rules = packed(self.pool.rules), self.pool, []
        for at in pool.pinned_in_order().tolist():
            bodies = map(self._body, self.given(at).alternatives)
            fires = np.any([firing(self.rows.columns[0], *body) for body in bodies], axis=0)
            fires[: len(self.training)] = unpack(pool.bits[at], len(pool.data))[self.training]
            body = np.zeros(arrays.lengths[at], np.int64), np.zeros(arrays.lengths[at], np.uint64)
            conclusion = arrays.conclusions.sets[arrays.conclusions.index[at]]
            rules.append(CodedRule(body, fires, conclusion, at, pinned=True))
        return tuple(rules)

    def seeds(
        self, conclusion: Bools, targets: Floats, taken: Sequence[int], most: int
    ) -> Iterator[tuple[Body, int]]:
        """Yield the bodies and positions of the pool's rules with the best Newton gain."""
        values, everyone = np.zeros((1, len(self.pool.data), 2)), np.arange(len(self.pool.rules))
        values[0, self.training] = targets[: len(self.training)]
        gradient, hessian = paired_sums(self.pool.bits, everyone, 0 * everyone, values).T
        whole = values[0, :, 1].sum() + 1e-9
        scores = gradient / np.sqrt(hessian * (1 - hessian / whole) + 1)
        scores[[at for at in taken if at != GROWN]] = scores[packed(self.pool.rules).is_linear] = 0
        codes, _, allowed = self.columns(conclusion)
        for at in np.argsort(-scores, kind="stable")[: min(most, np.sum(scores > 0))].tolist():
            if (key := (at, allowed.tobytes())) not in self._seeds:
                bodies = [self._body(each, allowed) for each in self.given(at).alternatives]
                self._seeds[key] = max(bodies, key=lambda body: firing(codes, *body).sum())
            if len(self._seeds[key][0]):
                yield self._seeds[key], at

    @cached_property
    def _places(self) -> dict[str, int]:
        return {each.attribute.name: at for at, each in enumerate(self.rows.binned)}

    @cached_property
    def _signs(self) -> Ints:
        return np.array([self.limits.monotone.get(name, 0) for name in self._places])

    @cached_property
    def _typical_values(self) -> Floats:
        """A value of each attribute and code, on the attribute's axis; -1 is any other value."""
        typical = np.full((len(self._places), N_CODES), np.nan)
        for row, binned in zip(typical, self.rows.binned, strict=True):
            if binned.allowed & AMONG:
                row[: binned.n_codes] = np.append(binned.levels, -1)
                continue
            values = np.sort(self.pool.data.column(binned.attribute)[self.training])
            sizes = np.bincount(binned.codes, minlength=N_CODES)[: binned.n_codes]
            middles = sizes.cumsum() - (sizes + 1) // 2
            row[: binned.n_codes] = values[middles.clip(0, len(values) - 1)]
        return typical

    def _body(self, conditions: Sequence[Condition], allowed: Ints | None = None) -> Body:
        """Return the nearest tests; with `allowed`, only tests of those kinds."""
        found = []
        for condition in conditions:
            if (at := self._places.get(condition.attribute)) is None:
                continue
            passing = self._passing(condition, at)
            tests = [passing] if allowed is None else self._simple(passing, at, allowed[at])
            found += [(at, pack(test)[0]) for test in tests]
        attributes, words = zip(*found, strict=True) if found else ((), ())
        return np.array(attributes, np.int64), np.array(words, np.uint64)

    def _passing(self, condition: Condition, at: int) -> Bools:
        table = pack_conditions([condition], self.pool.rules.schema)
        values = self._typical_values[at][:, None]
        (low, high), (low_open, high_open) = table.ends.T, table.is_open.T
        above = np.where(low_open, values > low, values >= low)
        passing = (above & np.where(high_open, values < high, values <= high)).any(axis=1)
        passing[MISSING] = condition.missing and MISSING in self.rows.binned[at].codes
        return passing

    def _simple(self, passing: Bools, at: int, allowed: int) -> list[Bools]:
        """Return a set of values, or the two ends of the interval around ordered codes."""
        n_codes, codes = self.rows.binned[at].n_codes, np.arange(N_CODES)
        if allowed & AMONG and not allowed & NOT_AMONG:
            passing[n_codes - 1] = False
        inside = np.flatnonzero(passing[:n_codes])
        if allowed & AMONG or not len(inside):
            return [passing] if passing.any() else []
        ends = [
            *([(codes >= inside[0]) & (codes < n_codes)] if inside[0] and allowed & ABOVE else []),
            *([codes <= inside[-1]] if inside[-1] < n_codes - 1 and allowed & BELOW else []),
        ]
        return [np.where(codes == MISSING, passing, end) for end in ends]
