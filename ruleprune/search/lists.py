"""Rules in order, of which the first that fires decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.policies import First, FirstValue
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.search.forms import Candidate, Members, Model, Refitted
from ruleprune.search.limits import Limits
from ruleprune.search.rows import Rows
from ruleprune.text.numbers import rounded

_DIGITS = 6


@dataclass(frozen=True, eq=False)
class Ordered(Model):
    """The place of the member that decides each row, and the raw scores, outputs by places.

    The place after the last member is the fallback's.
    """

    places: Ints
    raw: Floats


class DecisionList(Refitted[Ordered]):
    """Each rule gives the best constant for the rows that it decides. One may join at any place."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.loss = rows, rows.loss
        self._target = np.atleast_2d(rows.target)

    def fit(self, members: Members, start: Ordered | None = None) -> Ordered:
        """Give each rule its constant."""
        places = self._deciding(members)
        raw = self.constants(places, len(members) + 1, self.rows.target, self.rows.weight)
        return Ordered(members, float(self._values(raw, places).sum(dtype=float)), places, raw)

    def constants(self, places: Ints, n_places: int, target: Floats, weight: Floats) -> Floats:
        """Return the best raw scores, outputs by places, for the rows at each place."""
        loss, everywhere = self.loss, self.loss.best_constant(target, weight)
        if not loss.fits_mean:
            own = (places == at for at in range(n_places))
            found = [
                loss.best_constant(target[at], weight[at]) if at.any() else everywhere for at in own
            ]
            return np.array([found])
        # One more row with the overall mean keeps a probability or a rate away from 0.
        prior = 1e-9 * weight.mean() if loss.link == "identity" else weight.mean()
        sums = np.array(
            [np.bincount(places, each, n_places) for each in np.atleast_2d(target * weight)]
        )
        sums += prior * np.reshape(loss.predict(everywhere), (-1, 1))
        return loss.raw_of(sums / (np.bincount(places, weight, n_places) + prior))

    def gains(self, model: Ordered, offers: Sequence[Candidate]) -> Floats:
        """Return what each offer gains at its best place."""
        return self._insertions(model, offers).max(axis=1)

    def added(self, model: Ordered, offer: Candidate) -> Ordered:
        """Insert a rule at its best place; of equals, the last."""
        gains = self._insertions(model, [offer])[0]
        place = len(gains) - 1 - int(gains[::-1].argmax())
        return self.fit((*model.members[:place], offer, *model.members[place:]))

    def rises(self, model: Ordered) -> Any:
        """Return what is lost if later rules decide each member's rows."""
        second = np.full(len(self.rows), len(model.members))
        for place, rule in reversed(list(enumerate(model.members))):
            np.putmask(second, rule.fires & (model.places != place), place)
        losses = self._values(model.raw, second) - self._values(model.raw, model.places)
        return np.bincount(model.places, losses, len(model.members) + 1)[:-1]

    def gradients(self, model: Ordered) -> Iterator[tuple[Floats, Floats]]:
        """Yield the residuals of all rows, and of those that no rule decides."""
        # A new rule sets a score and does not shift it, so the loss's curvature at the present one
        # says little. The squared error stands in for the loss.
        residuals = self.loss.predict(model.raw)[:, model.places] - self._target
        weight = self.rows.weight * self._precision(model)
        yield residuals * weight, np.broadcast_to(weight, residuals.shape)
        if model.members:
            weight = weight * (model.places == len(model.members))
            yield residuals * weight, np.broadcast_to(weight, residuals.shape)

    def firing_gains(self, model: Ordered, place: int) -> Floats:
        """Return what each row that reaches a member gains if that decides it, and no later one."""
        others = self._deciding(model.members, skipped=place)
        return self._values(model.raw, others) - self._values(model.raw, np.minimum(others, place))

    def replaced(self, model: Ordered, place: int, rule: Candidate) -> Ordered:
        """Put a rule in a member's place, and refit."""
        return self.fit((*model.members[:place], rule, *model.members[place + 1 :]))

    def to_rules(self, model: Ordered, members: RuleSet, limits: Limits) -> tuple[RuleSet, Floats]:
        """Return a list in which each rule gives what the real rows that it decides have."""
        rows, n_places = self.rows, len(members) + 1
        places, weight = model.places[: rows.n_real], rows.weight[: rows.n_real]
        values = self.loss.predict(
            self.constants(places, n_places, rows.labels, weight).astype(float)
        )
        # To be monotone, a rule must go at least as far in its direction as all those after it.
        for at, (may_lower, may_raise) in reversed(list(enumerate(limits.may_move(members)))):
            if may_lower != may_raise:
                values[0, at] = values[0, at:].max() if may_raise else values[0, at:].min()
        if not members.classes:
            values = rounded(values, _DIGITS)
            policy = FirstValue(otherwise=float(values[0, -1]))
            return replaced(members, policy=policy, values=values[0, :-1], weights=None), values[
                :, places
            ]
        shares = rows.by_class(values, 1 - values)
        classes = shares.argmax(axis=0) if len(values) == 1 else rows.outputs[values.argmax(axis=0)]
        listed = replaced(
            members,
            conclusions=Conclusions.of_classes(classes[:-1], len(shares)),
            policy=First(int(classes[-1]), prior=shares[:, -1].copy()),
            weights=None,
            scores=shares.T[:-1].copy(),
        )
        return listed, shares[:, places]

    def _deciding(self, members: Members, skipped: int = -1) -> Ints:
        places = np.full(len(self.rows), len(members))
        for place in reversed(range(len(members))):
            if place != skipped:
                np.putmask(places, members[place].fires, place)
        return places

    def _values(self, raw: Floats, places: Ints) -> Floats:
        target = self.rows.target
        by_row = raw.astype(target.dtype)[:, places].reshape(target.shape)
        return self.loss.value(target, by_row, self.rows.weight)

    def _precision(self, model: Ordered) -> float:
        """Return the factor that makes half the squared error about a log-likelihood."""
        if self.loss.link == "identity" and self.loss.fits_mean:
            return 1.0
        errors = (self.loss.predict(model.raw)[:, model.places] - self._target) ** 2
        return float(self.rows.n_real / (errors.sum(axis=0) @ self.rows.weight + 1e-9))

    def _insertions(self, model: Ordered, offers: Sequence[Candidate]) -> Floats:
        """Return the gains, offers by places, from the sums of the rows that are taken over."""
        n_places, n_rows = len(model.members) + 1, len(self.rows)
        amounts = np.vstack([np.ones(n_rows), self._target]) * self.rows.weight
        columns = model.places[:, None] * len(amounts) + np.arange(len(amounts))
        offsets, shape = np.arange(n_rows + 1) * len(amounts), (n_rows, n_places * len(amounts))
        by_place = csr_array((amounts.T.ravel(), columns.ravel(), offsets), shape)
        fires = np.array([np.ones(n_rows, bool), *(each.fires for each in offers)])
        sums = (by_place.T @ fires.T.astype(float)).T.reshape(len(fires), n_places, len(amounts))
        whole, taken = sums[0], sums[1:]
        # At a place, an offer takes its rows from the member there and from all after it.
        relief = _from_each_place_on(self._pooled(whole) - self._pooled(whole - taken))
        return relief - self._pooled(_from_each_place_on(taken))

    def _pooled(self, sums: Floats) -> Floats:
        """Return the loss of groups of rows at their means, up to a constant."""
        weight, totals = sums[..., 0].clip(1e-12 * self.rows.weight.mean()), sums[..., 1:]
        if not self.loss.fits_mean or self.loss.link == "identity":
            centred = totals[..., 0] - weight * self.rows.target.mean()
            factor = 1 if self.loss.fits_mean else 1 / self.rows.weight.mean() / self.rows.unit**2
            return -factor * centred**2 / weight / 2
        prior = self.rows.weight.mean()
        smoothed = (totals + prior * self._target.mean(axis=1)) / (weight + prior)[..., None]
        shape = (*self.rows.target.shape[:-1], -1)
        means, raw = (
            np.moveaxis(each, -1, 0).reshape(shape)
            for each in (totals / weight[..., None], self.loss.raw_of(smoothed))
        )
        return self.loss.value(means, raw, weight.ravel()).reshape(weight.shape)


def _from_each_place_on(values: Floats) -> Floats:
    return np.flip(np.flip(values, axis=1).cumsum(axis=1), axis=1)
