"""Many short runs of rule boosting, whose rules and their parts are the candidates."""

from collections.abc import Collection

import numpy as np

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.dataset import Dataset
from ruleprune.core.packed import PackedRules, pack_conditions
from ruleprune.core.policies import Sum, Vote
from ruleprune.core.ruleset import RuleSet, rule_set
from ruleprune.engine.arrays import Ints, Words, offsets_of
from ruleprune.engine.bits import unpack
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.threads import in_parallel
from ruleprune.sources.candidates.binning import MANY_ROWS, N_CODES, Binned
from ruleprune.sources.candidates.growing import boost, boost_numbers
from ruleprune.sources.candidates.synthetic import standardised

N_RUNS = 24
N_ROUNDS = 40
MAX_LENGTH = 5

_ROWS_A_RUN = 8000
_ROW_SHARE = 0.7
_ATTRIBUTE_SHARE = 0.6
_MOST_ATTRIBUTES = 200
_BREADTHS = (-0.15, 0.2)
_RATE = 0.7

Body = tuple[tuple[int, int], ...]


def boosted_candidates(
    data: Dataset, rng: np.random.Generator, forbidden: Collection[str] = (), n_runs: int = N_RUNS
) -> RuleSet:
    """Return candidate rules, without weights or counts; they are not yet a classifier."""
    schema, labels = data.schema, data.labels
    allowed = [
        (each, data.column(each)) for each in schema.attributes if each.name not in forbidden
    ]
    columns = list(in_parallel(lambda pair: Binned.of(*pair, labels), allowed, "Binning"))
    codes = np.array([column.codes for column in columns], np.uint8).reshape(-1, len(labels))
    n_codes = np.array([column.n_codes for column in columns], np.int64)
    kinds = np.array([column.allowed for column in columns], np.int64)
    sizes = np.bincount(labels, data.weights).clip(1e-300)
    n_rounds = max(N_ROUNDS, 3 * len(sizes))

    def run(rng: np.random.Generator) -> tuple[Ints, Ints, Words]:
        # From plain to balanced, so that rare classes get candidates too.
        weights = data.weights_or_ones * sizes[labels] ** -(rng.random() ** 2)
        rows = np.arange(len(labels))
        if len(rows) > _ROWS_A_RUN:
            rows = np.sort(rng.choice(rows, _ROWS_A_RUN, replace=False, p=weights / weights.sum()))
            weights = np.ones(len(labels))
        n_offered = min(int(np.ceil(_ATTRIBUTE_SHARE * len(columns))), _MOST_ATTRIBUTES)
        offered = rng.random((n_rounds, MAX_LENGTH, len(columns))).argsort()[..., :n_offered].copy()
        drawn = rng.random((n_rounds, len(rows))) < _ROW_SHARE
        draws = rng.random(n_rounds), drawn, offered, rng.uniform(*_BREADTHS, n_rounds)
        weights = weights[rows] / weights[rows].mean()
        part = codes.take(rows, axis=1)
        if schema.is_regression:
            numbers = standardised(data.targets[rows])
            return boost_numbers(part, n_codes, kinds, numbers, weights, draws, _RATE)[:3]
        return boost(part, n_codes, kinds, labels[rows], weights, draws, _RATE)[:3]

    found: dict[Body, int] = {}
    n_runs = n_runs if len(labels) <= MANY_ROWS else n_runs // 2  # On many rows, runs differ less.
    for grown in in_parallel(run, rng.spawn(n_runs), "Growing candidates"):
        for label, attributes, tests in zip(*(each.tolist() for each in grown), strict=True):
            steps = [step for step in zip(attributes, tests, strict=True) if step[0] >= 0]
            for part in _parts(steps):
                found.setdefault(_merged(part), label)
    found.pop((), None)
    return _as_rules(data, columns, found, int(sizes.argmax()))


def _parts(steps: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    """Return a rule's beginnings, and the rule without each one of its tests."""
    beginnings = [steps[: end + 1] for end in range(len(steps))]
    return beginnings + [steps[:at] + steps[at + 1 :] for at in range(len(steps) - 1)]


def _merged(steps: list[tuple[int, int]]) -> Body:
    tests: dict[int, int] = {}
    for attribute, test in steps:
        tests[attribute] = tests.get(attribute, test) & test
    return tuple(sorted(tests.items()))


def _as_rules(
    data: Dataset, columns: list[Binned], found: dict[Body, int], default: int
) -> RuleSet:
    schema = data.schema
    numbers: dict[tuple[int, int], int] = {}
    members = [numbers.setdefault(test, len(numbers)) for body in found for test in body]
    passing = unpack(np.array([test for _, test in numbers], np.uint64)[:, None], N_CODES)
    conditions = [columns[at].condition(row) for (at, _), row in zip(numbers, passing, strict=True)]
    offsets = offsets_of([len(body) for body in found])
    bodies = Bodies.of(offsets, np.array(members, np.int32), pack_conditions(conditions, schema))
    if schema.is_regression:
        start, nothing = Sum(intercept=np.array([data.mean_target])), np.zeros(len(found))
        return rule_set(
            PackedRules(schema, bodies, Conclusions.of_numbers(len(found)), start, values=nothing)
        )
    conclusions = Conclusions.of_classes(list(found.values()), len(schema.classes))
    return rule_set(PackedRules(schema, bodies, conclusions, Vote(default)))
