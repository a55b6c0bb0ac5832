"""Bagged rule boosting: a model of thousands of rules, for a table that comes without one."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import Sum, Vote
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, rule_set
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.engine.threads import in_parallel
from ruleprune.search.additive import additive, as_vote
from ruleprune.search.bins import bodies_of, with_typical_values
from ruleprune.search.forms import Candidate
from ruleprune.search.growing import Body, depths, grown
from ruleprune.search.linear import linear_column, linear_terms, with_terms
from ruleprune.search.rows import Rows
from ruleprune.search.settings import SETTINGS

_LENGTHS = (3, 5, 2, 4)  # The most tests of a rule, in one run after another.
_ROUNDS_A_CLASS = 10
_N_ROW_DRAWS = 16
# A table that is neither small nor ample stops early, by rows that it holds out.
_HELD_OUT_SHARE = 0.2
_LONGEST_RUN = 10  # Times the usual rounds.
_PATIENCE = 50
_LARGEST_STEP = 2  # In `Rows.unit`.


def boosted_rules(
    rows: Rows, rng: np.random.Generator, effort: float = 1, linear: bool = False
) -> RuleSet:
    """Return the mean of several runs of boosting, which differ in their draws.

    With `linear`, they start from a linear model, which steps could only imitate.
    """
    n_runs = np.clip(SETTINGS.boosting_rows / rows.n_real, 2, SETTINGS.boosting_runs)
    n_runs = int(np.ceil(effort * n_runs))
    runs = list(zip(np.resize(_LENGTHS, n_runs).tolist(), rng.spawn(n_runs), strict=True))
    terms = linear_terms(rows.data, [each.attribute.name for each in rows.bins] * linear, 0)
    columns = [linear_column(term, rows) for term in terms]
    form = additive(rows)
    start = form.fit(tuple(Candidate(each, np.ones(1), 1, is_signed=True) for each, _ in columns))
    # Only half of the way, since columns that go together give slopes that cancel on real rows
    # alone.
    weights, raw = start.weights / 2, (start.raw + form.fit(()).raw) / 2
    intercept = form.base + weights[: rows.n_outputs]
    runs = runs if rows.bins and np.ptp(rows.target, axis=-1).any() else []
    rounds = list(in_parallel(partial(_run, rows, raw), runs, "Boosting"))
    # A round narrows the rows test by test. Each beginning of its rule is a rule too, and adds the
    # difference between its step and that of the one before.
    sums: dict[tuple[int, frozenset[tuple[int, int]]], float] = {}
    bodies = []
    for output, (attributes, tests), steps in (each for run in rounds for each in run):
        intercept[output] += steps[0] / n_runs
        pairs = list(zip(attributes.tolist(), tests.tolist(), strict=True))
        for length, value in enumerate(np.diff(steps).tolist(), 1):
            if (key := (output, frozenset(pairs[:length]))) not in sums:
                bodies.append((attributes[:length], tests[:length]))
            sums[key] = sums.get(key, 0) + value / n_runs
    outputs, values = np.array([output for output, _ in sums], int), np.array([*sums.values()])
    rules = _as_rules(rows, bodies, outputs, values, intercept)
    slopes = (weight / scale for weight, (_, scale) in zip(weights[1:], columns, strict=False))
    terms = [
        Rule(term.conditions, slope, id=len(rules) + at, linear=term.linear)
        for at, (term, slope) in enumerate(zip(terms, slopes, strict=True))
    ]
    return with_terms(rules, terms) if terms else rules


def _as_rules(
    rows: Rows, bodies: list[Body], outputs: Ints, values: Floats, start: Floats
) -> RuleSet:
    schema, n_classes = (
        with_typical_values(rows.data.schema, rows.bins),
        len(rows.data.schema.classes),
    )
    policy = Sum(intercept=start, link=rows.loss.link) if not n_classes else Vote()
    conclusions = Conclusions.of_classes(0 * outputs, n_classes or 1)
    rules = rule_set(
        PackedRules(
            schema,
            bodies_of(bodies, rows.bins, schema),
            conclusions,
            policy,
            values=None if n_classes else values,
        )
    )
    if not n_classes:
        return rules
    # To lower one of many classes is to raise all the others.
    moves = np.where(values < 0, -1.0, 1.0)[:, None]
    if n_classes > 2:
        moves = 1.0 * (np.eye(n_classes, dtype=bool)[outputs] ^ (moves < 0))
    return as_vote(rules, rows, moves, abs(values), start)


def _run(
    rows: Rows, start: Floats, run: tuple[int, np.random.Generator]
) -> list[tuple[int, Body, Floats]]:
    """Boost once. A round gives an output, a rule, and the step for each number of tests passed."""
    (length, rng), loss = run, rows.loss
    raw = np.atleast_2d(start).copy()
    n_rounds = max(SETTINGS.boosting_rounds, _ROUNDS_A_CLASS * rows.n_outputs)
    if len(rows) <= SETTINGS.small_table or rows.are_ample:
        rounds = _rounds(rows, raw, rows.weight, length, rng)
        return [next(rounds) for _ in range(n_rounds)]
    held_out = rng.random(len(rows)) < _HELD_OUT_SHARE
    target, weight = rows.target[..., held_out], rows.weight[held_out]
    rounds = _rounds(rows, raw, rows.weight * ~held_out, length, rng)
    done, least, n_best = list[tuple[int, Body, Floats]](), np.inf, 0
    while len(done) < min(n_best + _PATIENCE + rows.n_outputs, _LONGEST_RUN * n_rounds):
        done += [next(rounds) for _ in range(max(rows.n_outputs, 10))]
        # Where the classes part cleanly the loss falls for ever, by less and less.
        if (
            now := loss.value(target, raw[:, held_out].reshape(target.shape), weight).sum()
        ) < least:
            least, n_best = now - 0.1, len(done)
    return done[:n_best]


def _rounds(
    rows: Rows, raw: Floats, weight: Floats, length: int, rng: np.random.Generator
) -> Iterator[tuple[int, Body, Floats]]:
    """Yield round after round, and add each to the `raw` scores."""
    n_attributes, statistics = len(rows.bins), rows.statistics(weight, weight)
    n_offered = max(int(np.ceil(SETTINGS.attribute_share * n_attributes)), 2)
    draws = rng.random((_N_ROW_DRAWS, len(rows))) < SETTINGS.row_share
    drawn = [np.flatnonzero(each & (weight > 0)) for each in draws]
    largest = _LARGEST_STEP * rows.unit
    # No draw depends on which of two classes is the positive one.
    is_first_row_high = rows.target.flat[0] > rows.target.mean()
    while True:
        derivatives = rows.loss.gradient_hessian(
            rows.target, raw.reshape(rows.target.shape), weight
        )
        gradients, hessians = (np.reshape(each, raw.shape) for each in derivatives)
        for output, (gradient, hessian) in enumerate(zip(gradients, hessians, strict=True)):
            # With one output a rule may raise or lower it. With several, it raises its own.
            sign = -1 if len(raw) > 1 or (rng.random() < 0.5) == is_first_row_high else 1
            statistics[:, 0], statistics[:, 1] = sign * gradient, hessian
            offered = rng.random((length, n_attributes)).argsort()[:, :n_offered].copy()
            scoring = rows.scoring(rows.ridge, SETTINGS.row_share * hessian.sum())
            scoring = scoring._replace(least_support=scoring.least_support * SETTINGS.row_share)
            some = drawn[rng.integers(_N_ROW_DRAWS)]
            body = grown(rows.columns, statistics, some, offered, scoring)[:2]
            passed = depths(rows.by_attribute, *body).astype(np.intp)
            sums = [np.bincount(passed, each, len(body[0]) + 1) for each in (gradient, hessian)]
            steps = (-sums[0] / (sums[1] + rows.ridge)).clip(-largest, largest)
            steps *= SETTINGS.learning_rate
            raw[output] += steps[passed]
            yield output, body, steps
