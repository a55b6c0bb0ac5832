"""Learning from a model: its predictions become the targets of real and synthetic rows.

Labels are few and noisy. A model has averaged that noise away, and can label any row, so a few
rules that follow it depend far less on the accidents of one table.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.survival import AT_RISK
from ruleprune.engine.arrays import Floats
from ruleprune.engine.matcher import Matcher
from ruleprune.metrics.numbers import tweedie_deviance
from ruleprune.search.decisions import prior_factors
from ruleprune.search.rows import Rows
from ruleprune.search.settings import SETTINGS

# Gives the probabilities of all the rows, classes by rows, or their numbers.
Teacher = Callable[[Rows], Floats]

_NOISE_FACTOR = 1.5  # Synthetic rows near the real ones repeat some of it too.


def predictions(rules: RuleSet, matcher: Matcher) -> Floats:
    """Return a set's probabilities, classes by rows, or its numbers."""
    arrays = packed(rules)
    if rules.classes:
        return arrays.policy.probabilities(arrays, matcher).T
    return arrays.decide(matcher).final


def rules_as_teacher(rules: RuleSet) -> Teacher:
    """Return the teacher that predicts as a rule set does."""
    return lambda rows: predictions(rules, rows.matcher(packed(rules).bodies))


def as_target(rows: Rows, predicted: Floats) -> Floats:
    """Return probabilities or numbers in the shape of the rows' target."""
    return (
        predicted[rows.outputs].reshape(*rows.target.shape[:-1], -1)
        if predicted.ndim > 1
        else predicted
    )


def is_per_unit(predicted: Floats, data: Dataset) -> bool:
    """Tell whether predictions are rates, or have the exposure in them: whichever fits better."""
    if data.schema.exposure == AT_RISK:  # An event cuts this exposure short, so no fit can tell.
        return True
    deviances = []
    for each in (predicted.clip(1e-12) * data.exposure, predicted.clip(1e-12)):
        scaled = each * max(data.truth.sum(), 1e-12) / each.sum()
        deviances.append(data.weights_or_ones @ tweedie_deviance(data.truth, scaled, 1))
    return bool(deviances[0] <= deviances[1])


def taught(
    rows: Rows,
    teacher: Teacher,
    label_share: float,
    rng: np.random.Generator,
    effort: float = 1,
    second_opinion: Callable[[], Teacher] | None = None,
) -> tuple[Rows, Rows]:
    """Return rows to search, and rows with other synthetic ones on which to measure fidelity.

    A real row's target is its label by `label_share`, and the teacher's prediction by the rest. At
    0 the labels play no part at all. A `second_opinion` is asked if the teacher overfits.
    """
    n_real, real_weight = rows.n_real, rows.weight.astype(float)
    n_made = int(effort * np.clip(n_real, *SETTINGS.synthetic_rows))
    rows = rows.with_synthetic(n_made + int(effort * SETTINGS.fresh_rows), rng)
    predicted = _per_unit(rows, teacher(rows))
    if label_share:
        predicted = _calibrated(rows, predicted)
    target = as_target(rows, predicted).astype(rows.labels.dtype)
    labels = rows.labels if label_share else target[..., :n_real].copy()
    fresh = replace(rows, target=target, weight=np.append(real_weight, real_weight[rows.bases]))

    # A model that has learnt the labels by heart passes their noise on, also to the rows near them.
    repeated = _learnt_by_heart(labels, target[..., :n_real], real_weight) if label_share else 0
    if second_opinion is not None and repeated > SETTINGS.by_heart:
        second = as_target(rows, _calibrated(rows, _per_unit(rows, second_opinion()(rows))))
        target = target + min(repeated / (2 * SETTINGS.by_heart), 1) * (second - target).astype(
            target.dtype
        )
        repeated = _learnt_by_heart(labels, target[..., :n_real], real_weight)

    # Where labels have little noise, the teacher can only blur them.
    trust, precision = 1.0, 1.0
    if not rows.data.schema.classes:
        errors = labels - target[:n_real], labels - np.average(labels, weights=real_weight)
        unexplained, whole = (real_weight @ each**2 for each in errors)
        noise = unexplained / (whole or 1)
        trust = min(noise / SETTINGS.low_noise, 1) if label_share else 1
        precision = 1 / np.clip(noise, SETTINGS.least_noise, 1)
    share = 1 - trust * (1 - label_share)
    target = target.copy()
    target[..., :n_real] += share * (labels - target[..., :n_real])

    # Synthetic rows add no evidence, so but for a small table they take their weight from the real.
    is_taught = label_share < 1
    made = trust * max(SETTINGS.synthetic_weight, is_taught * SETTINGS.synthetic_ratio * n_real)
    weight = np.append(real_weight, real_weight[rows.bases] * max(made, 1e-6) / n_made)
    weight *= precision * (n_real + min(made, SETTINGS.synthetic_weight)) / (n_real + made)
    rows = replace(
        rows,
        labels=labels,
        target=target,
        weight=weight.astype(target.dtype),
        label_share=label_share,
        noise=min(_NOISE_FACTOR * (share + (1 - share) * repeated) ** 2, 1),
    )
    return rows.keeping(slice(n_made)), fresh.keeping(slice(n_made, None))


def fidelity(rules: RuleSet, rows: Rows) -> float:
    """Return the share of the teacher's skill that a set follows, on the synthetic rows.

    The skill is how much less the teacher loses than the best constant, if its predictions are
    taken for the truth.
    """
    made, loss = slice(rows.n_real, None), rows.loss
    target, weight = rows.target[..., made].astype(float), rows.weight[made]
    own = as_target(rows, predictions(rules, rows.matcher(packed(rules).bodies).on_rows(made)))
    constant = np.zeros(target.shape) + np.asarray(loss.best_constant(target, weight))[..., None]
    scores: list[Any] = [constant, loss.raw_of(own), loss.raw_of(target)]
    of_none, of_rules, of_teacher = (loss.value(target, raw, weight).sum() for raw in scores)
    return (
        float(max((of_none - of_rules) / (of_none - of_teacher), 0))
        if of_none > of_teacher
        else 1.0
    )


def _learnt_by_heart(labels: Floats, predicted: Floats, weight: Floats) -> float:
    """Estimate the share m of the labels' noise that predictions on their own rows repeat.

    An honest prediction is uncorrelated with its error. One that repeats noise has a covariance
    with it of m (1 - m) times the noise, and the error's variance is (1 - m)² times that.
    """
    errors = np.atleast_2d(labels - predicted).astype(float)
    centred = predicted - np.asarray(predicted @ weight / weight.sum())[..., None]
    covariance, variance = (
        max((errors * centred).sum(axis=0) @ weight, 0),
        (errors**2).sum(axis=0) @ weight,
    )
    is_exact = variance <= 1e-4 * np.atleast_2d(centred**2).sum(axis=0) @ weight
    return 1.0 if is_exact else float(covariance / (covariance + variance))


def _per_unit(rows: Rows, predicted: Floats) -> Floats:
    """Return finite predictions that the loss can take, and under an exposure, rates."""
    if predicted.ndim > 1:
        return predicted
    predicted = np.nan_to_num(predicted, nan=float(rows.labels.mean()))
    if rows.loss.link != "identity":
        predicted = predicted.clip(0, 1 if rows.loss.link == "logit" else None)
    name = rows.data.schema.exposure
    if name is None or is_per_unit(predicted[: rows.n_real], rows.data):
        return predicted
    return predicted / rows.column(rows.data.schema[name])


def _calibrated(rows: Rows, predicted: Floats) -> Floats:
    """Reweigh the classes, or scale a rate, until the predictions add up to the labels."""
    weight = rows.weight[: rows.n_real].astype(float)
    if predicted.ndim == 1:
        total = predicted[: rows.n_real] @ weight
        return (
            predicted * (rows.labels @ weight / total)
            if rows.loss.link == "log" and total
            else predicted
        )
    factors = prior_factors(predicted[:, : rows.n_real], rows.data.truth, weight)
    predicted = predicted.clip(1e-9) * factors[:, None]
    return predicted / predicted.sum(axis=0)
