"""An order of attributes, best first, and the training rows that rankings read."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, require_two_classes
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import Floats, Ints, distinct_rows, owners, reduce_segments
from ruleprune.errors import RulePruneError, check_choice, listing
from ruleprune.text.display import html_of

WEIGHTINGS: dict[str, Callable[[int, int], Fraction]] = {
    "reciprocal": lambda position, n: Fraction(1, position),
    "linear": lambda position, n: Fraction(n + 1 - position, n),
    "halving": lambda position, n: Fraction(1, 2 ** (position - 1)),
}


class Ranking:
    """Attributes in order, best first, each with a weight.

    Parameters
    ----------
    attributes : iterable of str
    scores : sequence of float, optional
        What the order was made from, in that order.
    weights : {"reciprocal", "linear", "halving"}, sequence of float, or function
        The weight in (0, 1] of position i among n: ``1 / i``, ``(n + 1 - i) / n``,
        ``2 ** (1 - i)``, the numbers given, or ``f(i, n)``.

    Examples
    --------
    >>> ranking = Ranking(["age", "income", "job"])
    >>> ranking.attributes, ranking.weights.round(2).tolist()
    (['age', 'income', 'job'], [1.0, 0.5, 0.33])
    >>> ranking.with_weights("halving").weights.tolist()
    [1.0, 0.5, 0.25]
    """

    def __init__(
        self, attributes: Iterable[Any], scores: Any = None, weights: Any = "reciprocal"
    ) -> None:
        names = [attributes] if isinstance(attributes, str) else map(str, attributes)
        self._attributes = tuple(names)
        if repeated := [name for name, count in Counter(self._attributes).items() if count > 1]:
            raise RulePruneError(f"the ranking repeats {listing(repeated)}. Name each once.")
        self._scores = np.full(len(self), np.nan) if scores is None else np.array(scores, float)
        self._weights = _as_fractions(weights, len(self))
        if self._scores.shape != (len(self),) or len(self._weights) != len(self):
            raise RulePruneError(f"give a score and a weight to each of {len(self)} attributes.")

    @classmethod
    def from_scores(cls, attributes: Iterable[Any], scores: Any) -> Self:
        """Order attributes by falling score. Ties keep the given order, and NaN comes last."""
        given = cls(attributes, scores)
        # Equal scores that were summed in another order differ in their last bits.
        rounded = np.array([float(f"{score:.12g}") for score in given._scores])
        order = np.argsort(-rounded, kind="stable")
        return cls([given._attributes[at] for at in order], given._scores[order])

    @property
    def attributes(self) -> list[str]:
        """The names, best first."""
        return list(self._attributes)

    @property
    def scores(self) -> Floats:
        """The score at each position, or NaN."""
        return self._scores.copy()

    @property
    def weights(self) -> Floats:
        """The weight of each position."""
        return np.array(self._weights, float)

    def with_weights(self, weights: Any) -> Self:
        """Return the same order with other weights, given as to the constructor."""
        return type(self)(self._attributes, self._scores, weights)

    def to_frame(self) -> pd.DataFrame:
        """Return a row an attribute: position, attribute, score and weight."""
        columns = {"attribute": self.attributes, "score": self._scores, "weight": self.weights}
        return pd.DataFrame({"position": np.arange(1, len(self) + 1), **columns})

    def __len__(self) -> int:
        return len(self._attributes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ranking):
            return False
        return (self._attributes, self._weights) == (other._attributes, other._weights)

    def __hash__(self) -> int:
        return hash(self._attributes)

    def _repr_html_(self) -> str:
        return html_of(self.to_frame())

    def __repr__(self) -> str:
        return f"Ranking([{listing(self._attributes)}])"


def exact_weights(ranking: Ranking) -> tuple[Fraction, ...]:
    """Return the weight of each position as a fraction."""
    return ranking._weights  # noqa: SLF001


def used_attributes(rules: RuleSet) -> tuple[Ints, Ints]:
    """Return offsets, and each rule's attributes: once, however many alternatives test them."""
    bodies = packed(rules).bodies
    if bodies.ors is None:
        return bodies.offsets, bodies.attributes
    owner = owners(bodies.offsets)
    first, _ = distinct_rows(owner, bodies.attributes)
    return np.searchsorted(owner[first], np.arange(len(bodies) + 1)), bodies.attributes[first]


def used_places(rules: RuleSet, ranking: Ranking) -> tuple[Ints, Ints]:
    """Return `used_attributes` as places in a ranking, from 0."""
    place = {name: at for at, name in enumerate(ranking)}
    if unranked := [name for name in rules.attributes if name not in place]:
        raise RulePruneError(
            f"the ranking lacks {len(unranked)} attribute(s) that the rules use: "
            f"{listing(unranked)}. Add them to it, or drop the rules that use them."
        )
    offsets, attributes = used_attributes(rules)
    return offsets, np.array([place.get(name, -1) for name in rules.schema.names], int)[attributes]


def worst_places(rules: RuleSet, ranking: Ranking) -> Ints:
    """Return the place, from 0, of each rule's worst attribute; -1 if it has none."""
    offsets, places = used_places(rules, ranking)
    return reduce_segments(np.maximum, places, offsets, -1)


def _as_fractions(weights: Any, n: int) -> tuple[Fraction, ...]:
    if isinstance(weights, str):
        check_choice("weights", weights, WEIGHTINGS)
        weights = WEIGHTINGS[weights]
    given = [weights(at, n) for at in range(1, n + 1)] if callable(weights) else list(weights)
    if outside := [weight for weight in given if not 0 < weight <= 1]:
        raise RulePruneError(f"weights must lie in (0, 1], unlike {listing(outside, 3)}.")
    return tuple(map(_as_meant, given))


def _as_meant(weight: Any) -> Fraction:
    """Read 0.1 as a tenth and 1/3 as a third, so that equal products stay equal."""
    if isinstance(weight, Fraction):
        return weight
    simple = Fraction(float(weight)).limit_denominator(10**6)
    return simple if float(simple) == weight else Fraction(float(weight))


Nominal = Collection[str] | str

MOST_REPEATED_ROWS = 1_000_000


def training_data(X: Table, y: Labels, sample_weight: Any, nominal: Nominal) -> Dataset:
    """Take rows of at least two classes, under the schema that they imply."""
    data = Dataset.for_training(X, y, sample_weight, nominal)
    require_two_classes(data.schema.classes)
    return data


def repeated(data: Dataset) -> Dataset:
    """Replace whole weights by repeated rows, unless those would be too many."""
    weights = data.weights
    if weights is None or weights.dtype.kind == "f" or weights.sum() > MOST_REPEATED_ROWS:
        return data
    return data.take(np.repeat(np.arange(len(data)), weights)).with_weights(None)


def unweighted(data: Dataset) -> Dataset:
    """Return rows for code that takes no weights: repeated, or else a systematic sample."""
    if (data := repeated(data)).weights is None:
        return data
    ends = data.weights_or_ones.cumsum()
    size = max(len(data), min(round(ends[-1]), MOST_REPEATED_ROWS))
    return data.take(np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)).with_weights(
        None
    )
