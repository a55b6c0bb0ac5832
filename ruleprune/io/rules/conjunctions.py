"""Turning a formula into conjunctions: disjoint ones, so that no row votes twice, or as written."""

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise

from ruleprune.core.condition import Condition
from ruleprune.core.formula import Formula, Group, Test
from ruleprune.errors import InputError

Conjunction = dict[str, Condition]

MAX_PIECES = 10_000
# The work for a whole file, in conditions handled, grows no faster than the file.
_WORK_AT_LEAST = 1_000_000
_WORK_A_TEST = 500
_WORK_TO_MERGE = 20


class Splitter:
    """Finds where formulas are true, in the logic of SQL and PMML.

    A test on a missing value is neither true nor false, so NOT does not make it pass.
    """

    def __init__(
        self, resolve: Callable[[Test], Condition], n_tests: int, disjoint: bool = True
    ) -> None:
        self._resolve, self._disjoint = resolve, disjoint
        self._work_left = _WORK_AT_LEAST + _WORK_A_TEST * n_tests
        self._known: tuple[dict[Formula, list[Conjunction]], ...] = ({}, {})

    def alternatives(self, formula: Formula) -> list[list[Condition]]:
        """Return the conjunctions of a rule's body; unless disjoint, its outer ORs all stay."""
        parts: Sequence[Formula] = [formula]
        if not self._disjoint and isinstance(formula, Group) and formula.connective == "or":
            parts = formula.parts
        return [list(term.values()) for part in parts for term in self.conjunctions(part)]

    def conjunctions(self, formula: Formula, truth: bool = True) -> list[Conjunction]:
        """Return the conjunctions on which the formula has this truth value."""
        if isinstance(formula, Test):
            return [{(condition := self._condition(formula, truth)).attribute: condition}]
        if formula.connective == "not":
            return self._part(formula.parts[0], not truth)
        if formula.connective == "xor":
            return self._parity(formula.parts)[truth]
        if formula.connective == "surrogate":
            return self._first_known(formula.parts, truth)
        parts = [self._part(part, truth) for part in formula.parts]
        return self._all(parts) if (formula.connective == "and") == truth else self._any(parts)

    def _part(self, formula: Formula, truth: bool) -> list[Conjunction]:
        known = self._known[truth]
        if (terms := known.get(formula)) is None:
            terms = known[formula] = self.conjunctions(formula, truth)
        return terms

    def _condition(self, test: Test, truth: bool) -> Condition:
        condition = self._resolve(test)
        if truth:
            return condition
        if test.operator.startswith("is"):
            return ~condition
        return ~condition & Condition(condition.attribute, "is present")

    def _all(self, parts: Sequence[list[Conjunction]]) -> list[Conjunction]:
        terms = [_merged([part[0] for part in parts if len(part) == 1], operator.and_)]
        for part in parts:
            if len(part) != 1:
                terms = self._crossed(terms, part)
        return terms

    def _any(self, parts: Sequence[list[Conjunction]]) -> list[Conjunction]:
        terms = [term for part in parts for term in part]
        simple = _merged([term for term in terms if len(term) == 1], operator.or_)
        if not self._disjoint and (len(simple) > 1 or any(len(term) != 1 for term in terms)):
            return terms
        terms = [{name: simple[name]} for name in simple] + [
            term for term in terms if len(term) != 1
        ]
        pieces, rest = terms[:1], [Conjunction()]
        for earlier, term in pairwise(terms):
            rest = self._crossed(rest, _outside(earlier))
            pieces += self._crossed(rest, [term])
            _check_size(len(pieces))
        return pieces

    def _parity(self, parts: Sequence[Formula]) -> tuple[list[Conjunction], list[Conjunction]]:
        even, odd = [Conjunction()], list[Conjunction]()
        for part in parts:
            no, yes = self._part(part, False), self._part(part, True)
            even, odd = (
                self._crossed(even, no) + self._crossed(odd, yes),
                self._crossed(even, yes) + self._crossed(odd, no),
            )
        return even, odd

    def _first_known(self, parts: Sequence[Formula], truth: bool) -> list[Conjunction]:
        pieces, unknown = [], [Conjunction()]
        for part in parts:
            pieces += self._crossed(unknown, self._part(part, truth))
            for term in self._part(part, True) + self._part(part, False):
                unknown = self._crossed(unknown, _outside(term))
        _check_size(len(pieces))
        return pieces

    def _crossed(self, firsts: list[Conjunction], seconds: list[Conjunction]) -> list[Conjunction]:
        """Return the intersections of two lists of conjunctions, but for the empty ones."""
        terms = []
        for first in firsts:
            for second in seconds:
                shared = {name: first[name] & second[name] for name in second if name in first}
                self._spend(len(first) + len(second) + _WORK_TO_MERGE * len(shared) + 1)
                if all(map(can_pass, shared.values())):
                    terms.append(first | second | shared)
            _check_size(len(terms))
        return terms

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise InputError(
                "splitting the ORs up to here into rules that do not overlap passes the limit of "
                "work for a file of this size. Write each alternative as a rule of its own."
            )


def _merged(
    terms: list[Conjunction], join: Callable[[Condition, Condition], Condition]
) -> Conjunction:
    """Join the conditions on each attribute, by halves so that a long list stays cheap."""
    merged = {name: condition for term in terms for name, condition in term.items()}
    if len(merged) == sum(map(len, terms)):
        return merged
    first, second = _merged(terms[: len(terms) // 2], join), _merged(terms[len(terms) // 2 :], join)
    return first | {
        name: join(first[name], other) if name in first else other for name, other in second.items()
    }


def _outside(term: Conjunction) -> list[Conjunction]:
    """Return all that a conjunction leaves out, missing values included."""
    pieces, inside = [], Conjunction()
    for name, condition in term.items():
        if can_pass(opposite := ~condition):
            pieces.append(inside | {name: opposite})
        inside[name] = condition
    return pieces


def can_pass(condition: Condition) -> bool:
    """Say whether any value, or a missing one, meets the condition."""
    return bool(condition.missing or condition.negated or condition.values or condition.intervals)


def _check_size(size: int) -> None:
    if size > MAX_PIECES:
        raise InputError(
            f"the ORs of this rule expand past the limit of {MAX_PIECES:,} conjunctions. "
            "Write each alternative as a rule of its own."
        )
