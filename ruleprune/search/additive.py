"""Rules whose weights are added: a vote for classes, and a sum for a number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ruleprune.core import policies
from ruleprune.core.conclusions import Conclusions
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.engine.arrays import Floats, distinct_rows
from ruleprune.search.forms import Candidate, Members, Model, Refitted, likeness
from ruleprune.search.limits import Limits
from ruleprune.search.rows import Rows
from ruleprune.search.settings import SETTINGS
from ruleprune.text.numbers import rounded

_LEAST_WEIGHT = 0.01
_ALIKE = 0.98
_DIGITS = 4
_SLOPE_STEPS = 8
_MOST_SHRINKAGE = 0.5
_MOST_STEPS = 30
_MOST_HALVINGS = 12
_CONVERGED = 0.01  # In nats.
_INTERCEPT_RIDGE = 0.01  # As a share of a rule's.


class Terms(NamedTuple):
    """Terms of a sum: the rows on which each `fires`, and the outputs that it `moves`."""

    fires: NDArray[np.float32]
    moves: Floats

    def take(self, terms: Any) -> "Terms":
        """Return some of the terms."""
        return Terms(self.fires[terms], self.moves[terms])


@dataclass(frozen=True, eq=False)
class WeightedSum(Model):
    """`weights` has an intercept for each output, and then the members' weights.

    `hessian` is of the loss by those weights, as it was when it had the terms of `fitted`.
    """

    weights: Floats
    raw: Floats
    hessian: Floats
    fitted: Members


class Additive(Refitted[WeightedSum]):
    """A ridge regression on the rules, by Newton's method, in which no weight is negative."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.loss, self.n_outputs = rows, rows.loss, rows.n_outputs
        self.base = np.atleast_1d(self.loss.best_constant(rows.target, rows.weight))
        self._terms = lru_cache(2)(self._terms_of)
        self._values = lru_cache(1)(
            lambda model: self.loss.value(rows.target, model.raw, rows.weight)
        )
        self._derivatives = lru_cache(2)(lambda model: self._derivatives_at(model.raw))

    def fit(self, members: Members, start: WeightedSum | None = None) -> WeightedSum:
        """Fit the weights, from those that the members have in `start`."""
        terms, ridge = self._terms(members), self._ridge(members)
        weights = np.zeros(len(ridge))
        if start is not None:
            weights = np.append(start.weights, 0)[self._places(members, start.members)]
        is_bounded = np.array([False] * self.n_outputs + [not each.is_signed for each in members])
        raw, loss = self._scored(terms, weights, ridge)
        hessian, promised = None, np.inf
        for _ in range(_MOST_STEPS):
            by_row, curvature = self._derivatives_at(raw)
            gradient = _gradient(terms, by_row) + ridge * weights
            if hessian is None:
                hessian = self._hessian(members, by_row, curvature, start)
            # A weight at 0 that the gradient pushes down stays there.
            free = ~(is_bounded & (weights <= 0) & (gradient > 0))
            step = np.zeros(len(weights))
            step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
            before, promised = promised, float(step @ gradient) / 2
            if promised < _CONVERGED:
                break
            # Halve the step until the loss falls.
            for _ in range(_MOST_HALVINGS):
                trial = np.where(is_bounded, np.maximum(weights - step, 0), weights - step)
                trial_raw, trial_loss = self._scored(terms, trial, ridge)
                if trial_loss < loss:
                    break
                step /= 2
            else:
                break
            weights, raw, loss = trial, trial_raw, trial_loss
            # The hessian costs most, so the old one serves for as long as it converges quickly.
            if promised > before / 10:
                hessian = start = None
        if hessian is None:
            hessian = self._hessian(members, *self._derivatives_at(raw), None)
        return WeightedSum(members, loss, weights, raw, hessian, members)

    def gains(self, model: WeightedSum, offers: Sequence[Candidate]) -> Floats:
        """Return the gain of a Newton step in which the members' weights move too."""
        by_row, curvature = self._derivatives(model)
        offered = _terms(offers, len(self.rows), self.n_outputs)
        gradient = _gradient(offered, by_row)
        own = self._own_curvature(offered, by_row, curvature)
        shared = self._curvature(self._terms(model.members), offered, by_row, curvature)
        # What the members can imitate of an offer adds nothing: the Schur complement.
        new = own - (shared * np.linalg.solve(model.hessian, shared)).sum(axis=0)
        helps = (gradient < 0) | [each.is_signed for each in offers]
        return helps * gradient**2 / (np.maximum(new, own / 1000) + self.rows.ridge) / 2

    def rises(self, model: WeightedSum) -> Floats:
        """Return half of each weight's Wald statistic."""
        variances = np.linalg.inv(model.hessian).diagonal()
        return (model.weights**2 / variances / 2)[self.n_outputs :]

    def gradients(self, model: WeightedSum) -> Iterator[tuple[Floats, Floats]]:
        """Yield the derivatives of the loss."""
        yield self._derivatives(model)

    def firing_gains(self, model: WeightedSum, place: int) -> Floats:
        """Return what each row gains if one member fires on it, at its present weight."""
        rule, target, weight = model.members[place], self.rows.target, self.rows.weight
        effect = float(model.weights[self.n_outputs + place] * rule.conclusion[0])
        sign = 1 - 2 * rule.fires.astype(model.raw.dtype)
        switched = self.loss.value(target, model.raw + sign * effect, weight)
        return sign * (self._values(model) - switched)

    def replaced(self, model: WeightedSum, place: int, rule: Candidate) -> WeightedSum:
        """Put a rule in a member's place, with that one's weight."""
        members = (*model.members[:place], rule, *model.members[place + 1 :])
        change = rule.fires.astype(model.raw.dtype) - model.members[place].fires
        effect = (model.weights[self.n_outputs + place] * rule.conclusion).astype(change.dtype)
        raw = model.raw + np.outer(effect, change).reshape(model.raw.shape)
        loss = self._loss(raw, model.weights, self._ridge(members))
        return replace(model, members=members, raw=raw, loss=loss)

    def repeats(self, rule: Candidate, others: Members) -> bool:
        """Tell whether a member has nearly the same rows: a copy only dodges the ridge."""
        rivals = (each for each in others if rule.conclusion @ each.conclusion and each.scale == 1)
        return rule.scale == 1 and any(likeness(rule, each) > _ALIKE for each in rivals)

    def without_idle_rules(self, model: WeightedSum) -> WeightedSum:
        """Drop the members whose weight the fit has taken to 0, but never the last."""
        weights = model.weights[self.n_outputs :]
        kept = tuple(
            rule
            for rule, weight in zip(model.members, weights, strict=True)
            if weight or rule.is_pinned
        )
        return self.fit(kept, model) if 0 < len(kept) < len(weights) else model

    def to_rules(
        self, model: WeightedSum, members: RuleSet, limits: Limits
    ) -> tuple[RuleSet, Floats]:
        """Return a vote or a sum, heaviest first, with numbers that are rounded as they print."""
        rows, rules, n_real = self.rows, model.members, self.rows.n_real
        moves = np.array([rule.conclusion for rule in rules]).reshape(-1, self.n_outputs)
        scales, weights = np.array([rule.scale for rule in rules]), model.weights[self.n_outputs :]
        fires = np.array([rule.fires[:n_real] for rule in rules], np.float32).reshape(-1, n_real)

        def effects_of(weights: Floats) -> Floats:
            return ((moves.T * weights).astype(np.float32) @ fires).astype(float)

        start = self.base + model.weights[: self.n_outputs]
        if not members.classes:
            start, weights = np.split(self._unshrunk(model), [self.n_outputs])
            start = start + self.base
        if 0 < rows.label_share < 1 and self.loss.fits_mean and rules:
            slope = self._slope(effects_of(weights), start, members.n_conditions)
            # Heavy tails make a number's slope too unsure to shrink by.
            weights = weights * (slope if members.classes else max(slope, 1))
        if members.classes:
            weights = weights.round(2).clip(_LEAST_WEIGHT)
        else:
            weights = rounded(weights / scales, _DIGITS) * scales
        effects = effects_of(weights)
        start = self._calibrated(effects, start)
        if not members.classes:
            start, values = (
                rounded(start, _DIGITS + 2),
                rounded(weights * moves[:, 0] / scales, _DIGITS),
            )
            policy = policies.Sum(intercept=start, link=self.loss.link)
            summed = replaced(members, policy=policy, values=values, weights=None)
            order = np.argsort(-abs(weights) * fires.std(axis=1), kind="stable")
            return summed[order], self.loss.predict(start[:, None] + effects)
        start = (start - (start.min() if self.n_outputs > 1 else 0)).round(2)
        shares = self.loss.predict(start[:, None] + effects)
        return as_vote(members, rows, moves, weights, start), rows.by_class(shares, 1 - shares)

    def _unshrunk(self, model: WeightedSum) -> Any:
        """Return the weights under a ridge that fades as the fit of a number becomes exact."""
        labels, n_real = self.rows.labels, self.rows.n_real
        noise = np.var(labels - self.loss.predict(model.raw[:n_real])) / (labels.var() or 1)
        if noise >= SETTINGS.low_noise:
            return model.weights
        spared = np.diag(self._ridge(model.members)) * (1 - max(noise / SETTINGS.low_noise, 1e-3))
        weights = np.linalg.solve(model.hessian - spared, model.hessian @ model.weights)
        keeps_signs = (np.sign(weights) == np.sign(model.weights))[self.n_outputs :].all()
        return weights if keeps_signs else model.weights

    def _calibrated(self, effects: Floats, start: Floats) -> Floats:
        """Move the intercept until the predictions of the real rows add up to their labels."""
        loss, weight = self.loss, self.rows.weight[: self.rows.n_real].astype(float)
        wanted = loss.raw_of(np.atleast_2d(self.rows.labels) @ weight / weight.sum())
        for _ in range(_MOST_STEPS if loss.fits_mean else 0):
            step = wanted - loss.raw_of(
                loss.predict(start[:, None] + effects) @ weight / weight.sum()
            )
            step = np.where(wanted > -30, step, 0)  # A class without rows keeps what it has.
            start = start + step
            if abs(step).max() < 1e-3 * self.rows.unit:
                break
        return start

    def _slope(self, effects: Floats, start: Floats, n_conditions: int) -> float:
        """Return the factor by which the labels want a model's scores stretched (Platt's scaling).

        The rules were chosen on these rows, which makes them look timid. So the factor is shrunk
        by the share of the gain that chance explains (van Houwelingen and le Cessie 1990).
        """
        labels, weight = self.rows.labels, self.rows.weight[: self.rows.n_real]
        effects = effects - (effects @ weight / weight.sum())[:, None]
        slope, loss, shape = 1.0, self.loss, labels.shape
        for _ in range(_SLOPE_STEPS):
            start = self._calibrated(slope * effects, start)
            raw = start[:, None] + slope * effects
            derivatives = loss.gradient_hessian(labels, raw.reshape(shape), weight)
            gradient, hessian = map(np.atleast_2d, derivatives)
            centred = effects - ((hessian * effects).sum(axis=1) / hessian.sum(axis=1))[:, None]
            step = ((gradient * effects).sum() + slope - 1) / ((hessian * centred**2).sum() + 1)
            slope = max(slope - step, slope / 2)
            if abs(step) < 0.02 * slope:
                break
        null = np.zeros_like(raw) + self._calibrated(0 * effects, start)[:, None]
        losses = [loss.value(labels, each.reshape(shape), weight).sum() for each in (null, raw)]
        return slope * max(1 - n_conditions / max(losses[0] - losses[1], 1e-9), _MOST_SHRINKAGE)

    def _terms_of(self, members: Members) -> Terms:
        everywhere = np.ones(len(self.rows), bool)
        intercepts = [Candidate(everywhere, each, 0) for each in np.eye(self.n_outputs)]
        return _terms([*intercepts, *members], len(self.rows), self.n_outputs)

    def _places(self, members: Members, among: Members) -> list[int]:
        """Return where the intercepts and some rules stand among others' weights, or -1."""
        places = {rule: at for at, rule in enumerate(among, self.n_outputs)}
        return [*range(self.n_outputs), *(places.get(rule, -1) for rule in members)]

    def _ridge(self, members: Members) -> Floats:
        return self.rows.ridge * np.array([_INTERCEPT_RIDGE] * self.n_outputs + [1] * len(members))

    def _scored(self, terms: Terms, weights: Floats, ridge: Floats) -> tuple[Floats, float]:
        target = self.rows.target
        effects = (terms.moves.T * weights).astype(np.float32) @ terms.fires
        raw = (effects + self.base[:, None].astype(target.dtype)).reshape(target.shape)
        return raw, self._loss(raw, weights, ridge)

    def _loss(self, raw: Floats, weights: Floats, ridge: Floats) -> float:
        values = self.loss.value(self.rows.target, raw, self.rows.weight)
        return float(values.sum(dtype=float) + ridge @ weights**2 / 2)

    def _derivatives_at(self, raw: Floats) -> tuple[Any, Any]:
        pair = self.loss.gradient_hessian(self.rows.target, raw, self.rows.weight)
        gradient, hessian = (np.atleast_2d(each).astype(np.float32, copy=False) for each in pair)
        return gradient, hessian

    def _hessian(
        self, members: Members, by_row: Floats, curvature: Floats, start: WeightedSum | None
    ) -> Floats:
        terms, ridge = self._terms(members), np.diag(self._ridge(members))
        if start is None or len(members) <= SETTINGS.page:
            return self._curvature(terms, terms, by_row, curvature) + ridge
        # One rule more or less changes little among many, so only the new rules' part is computed.
        places = np.array(self._places(members, start.fitted))
        hessian, new = start.hessian[places][:, places], places < 0
        hessian[:, new] = self._curvature(terms, terms.take(new), by_row, curvature) + ridge[:, new]
        hessian[new] = hessian[:, new].T
        if np.linalg.eigvalsh(hessian)[0] < ridge[0, 0] / 2:
            return self._hessian(members, by_row, curvature, None)
        return hessian

    def _curvature(self, left: Terms, right: Terms, by_row: Floats, curvature: Floats) -> Floats:
        """Return the second derivatives of the loss by the weights of two lists of terms."""
        return (left.fires @ (right.fires * curvature).T) * (left.moves @ right.moves.T)

    def _own_curvature(self, terms: Terms, by_row: Floats, curvature: Floats) -> Floats:
        """Return the diagonal of `_curvature`."""
        return np.einsum("tr,tr->t", terms.fires * curvature, terms.fires)


class Multinomial(Additive):
    """The same for more than two classes, whose probabilities are tied together by the softmax."""

    def firing_gains(self, model: WeightedSum, place: int) -> Floats:
        """Return what each row gains if one member fires on it, at its present weight."""
        rule, weight = model.members[place], self.rows.weight
        effect, moves = float(model.weights[self.n_outputs + place]), rule.conclusion
        # Only the share of the rule's classes matters, so this takes no sum over all classes.
        wanted = moves.astype(np.float32) @ self.rows.target
        share = moves.astype(np.float32) @ self._derivatives(model)[0] / weight + wanted
        sign = 1 - 2 * rule.fires.astype(np.float32)
        change = np.log(1 + share.clip(0, 1) * np.expm1(sign * min(effect, 15)))
        return weight * (effect * wanted - sign * change)

    def _shares(self, by_row: Floats) -> Floats:
        """Return the probabilities, given the gradient."""
        return (by_row / self.rows.weight + self.rows.target).clip(0, 1)

    def _curvature(self, left: Terms, right: Terms, by_row: Floats, curvature: Floats) -> Floats:
        """Return the covariance of the terms under each row's probabilities, summed."""
        shares, weight = self._shares(by_row), self.rows.weight
        means = [each.fires * (each.moves.astype(np.float32) @ shares) for each in (left, right)]
        covariance = -(means[0] @ (means[1] * weight).T).astype(float)
        for share, on_left, on_right in zip(shares, left.moves.T, right.moves.T, strict=True):
            if len(columns := np.flatnonzero(on_right)):
                lines = np.flatnonzero(on_left)
                joint = left.fires[lines] @ (right.fires[columns] * (share * weight)).T
                covariance[lines[:, None], columns] += joint
        return covariance

    def _own_curvature(self, terms: Terms, by_row: Floats, curvature: Floats) -> Floats:
        shares = terms.moves.astype(np.float32) @ self._shares(by_row)
        return (terms.fires * shares * (1 - shares)) @ self.rows.weight


def as_vote(members: RuleSet, rows: Rows, moves: Floats, weights: Floats, start: Floats) -> RuleSet:
    """Return a logistic vote, given the members' `moves` and the `start` by the rows' outputs.

    The rules go conclusion by conclusion, and heaviest first.
    """
    first, index = distinct_rows(*(-moves).T)
    concluded = Conclusions(index, rows.by_class(moves[first].T > 0, moves[first].T < 0).T.copy())
    start = rows.by_class(start, 0)
    policy = policies.Vote(int(start.argmax()), intercept=start - start.min(), link="softmax")
    voting = replaced(members, conclusions=concluded, policy=policy, weights=weights, scores=None)
    return voting[np.lexsort((-weights, index))]


def additive(rows: Rows) -> Additive:
    """Return the form that suits the rows' outputs."""
    return Additive(rows) if rows.n_outputs == 1 else Multinomial(rows)


def _terms(rules: Sequence[Candidate], n_rows: int, n_outputs: int) -> Terms:
    fires = np.empty((len(rules), n_rows), np.float32)
    for line, rule in zip(fires, rules, strict=True):
        line[:] = rule.fires
    return Terms(fires, np.array([rule.conclusion for rule in rules], float).reshape(-1, n_outputs))


def _gradient(terms: Terms, by_row: Floats) -> Floats:
    return ((terms.fires @ by_row.T) * terms.moves).sum(axis=1)
