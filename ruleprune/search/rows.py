"""The rows on which a search runs: a sample of the real ones, and synthetic ones near them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ruleprune.core.dataset import Dataset
from ruleprune.core.patterns import bit_columns
from ruleprune.core.schema import Attribute
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Floats, Ints, groups
from ruleprune.engine.bodies import Bodies
from ruleprune.engine.matcher import Matcher
from ruleprune.search.bins import Bins
from ruleprune.search.growing import MISSING, N_CODES, N_STATISTICS, SUPPORT, Columns, Scoring
from ruleprune.search.losses import Loss
from ruleprune.search.settings import SETTINGS

_LEAST_ROWS_OF_AN_IDENTIFIER = 50
_NAMED_AS_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|key|no|nr|number|index))$|[a-z](Id|ID|Number)$"
)


@dataclass(frozen=True, eq=False)
class Rows:
    """The real rows of `data`, and then any synthetic ones, with what a `loss` needs of each.

    Attributes
    ----------
    target : array
        A number a row: for two classes, the probability of the positive one. For more classes it
        is outputs by rows, and `outputs` has the class of each.
    labels : array
        The same for the real rows alone, as they were given.
    weight : array
        Scaled so that the loss is a log-likelihood.
    bases, donors : array, and mapping of str to array
        Synthetic row i is the real row ``bases[i]``, but has its value of an attribute from the
        real row ``donors[name][i]``.
    label_share : float
        The labels' own share in the real rows' targets.
    noise : float
        The share of the labels' noise that is left in the targets. A model averages most away.
    """

    data: Dataset
    loss: Loss
    labels: Floats
    target: Floats
    weight: Floats
    outputs: Ints
    bins: tuple[Bins, ...] = ()
    bases: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    donors: Mapping[str, Ints] = field(default_factory=dict)
    label_share: float = 1.0
    noise: float = 1.0
    _real_codes: Any = None

    @classmethod
    def of(cls, data: Dataset, loss: Loss, positive: int = 0) -> Self:
        """Take real rows."""
        labels, outputs = _target(data, positive)
        weight = data.weights_or_ones / data.weights_or_ones.mean()
        if (exposure := data.exposure) is not None:  # The rules then give a rate.
            labels, weight = labels / exposure, weight * exposure
        if loss.link != "identity":  # Single precision is ample for odds and rates, and faster.
            labels = labels.astype(np.float32)
        # In a log-likelihood the squared gradients add up to the hessian. Scaling the weights until
        # they do removes the units of the target and of the weights, and any overdispersion.
        raw = np.zeros(labels.shape) + np.asarray(loss.best_constant(labels, weight))[..., None]
        gradient, hessian = loss.gradient_hessian(labels, raw, weight)
        if np.ptp(labels, axis=-1).any():
            weight = weight * (hessian.sum() / (gradient**2).sum())
        return cls(data, loss, labels, labels, weight.astype(labels.dtype), outputs)

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def n_real(self) -> int:
        """The number of real rows."""
        return len(self.data)

    @property
    def n_outputs(self) -> int:
        """The number of scores that a row has."""
        return 1 if self.target.ndim == 1 else len(self.target)

    @cached_property
    def unit(self) -> float:
        """The size of a large effect: the target's spread, or 1 on the scale of a logarithm."""
        return float(self.labels.std()) or 1.0 if self.loss.link == "identity" else 1.0

    @property
    def ridge(self) -> float:
        """The penalty on a squared effect."""
        return (SETTINGS.ridge if self.bins else SETTINGS.pool_ridge) / self.unit**2

    @cached_property
    def effective_size(self) -> float:
        """The number of real rows; for classes, the bits that their labels hold."""
        if not self.data.schema.classes:
            return self.n_real
        sizes = self.data.class_sizes[self.data.class_sizes > 0]
        shares = sizes / sizes.sum()
        return float(self.weight[: self.n_real].sum() * -shares @ np.log2(shares))

    @property
    def discount(self) -> float:
        """The factor on the costs of size and of lists of values, which guard against chance."""
        return max(self.noise, SETTINGS.least_discount)

    @property
    def are_ample(self) -> bool:
        """Whether there are so many rows of each class that their labels need no teacher."""
        return bool(self.data.schema.classes) and self.effective_size > SETTINGS.ample_rows

    @cached_property
    def least_support(self) -> float:
        """The fewest real rows that a new rule may cover, and leave uncovered."""
        least = SETTINGS.support * np.sqrt(self.n_real)
        if self.data.schema.classes:
            sizes = np.bincount(self.data.truth)
            least = min(least, sizes[sizes > 0].min() / 2)
        return float(max(least, 1))

    def by_class(self, lines: Any, other: Any) -> Any:
        """Return the outputs' lines in the classes' order. Of two classes, one has the `other`."""
        if len(self.outputs) > 1:
            return lines[np.argsort(self.outputs)]
        both = np.concatenate(np.broadcast_arrays(other, lines))
        return both if self.outputs[0] else both[::-1]

    def scoring(self, ridge: float, total: float) -> Scoring:
        """Return what the kernels need to know, given a ridge and the hessian of all rows."""
        support = self.least_support, self.n_real - self.least_support
        values = float(SETTINGS.max_values), SETTINGS.value_cost * self.discount
        return Scoring(float(ridge), float(total), *support, *values)

    def statistics(self, gain: Floats, curvature: Any) -> Any:
        """Return two numbers a row in the form that the kernels sum."""
        statistics = np.zeros((len(self), N_STATISTICS), np.float32)
        statistics[:, 0], statistics[:, 1] = gain, curvature
        statistics[: self.n_real, SUPPORT] = 1
        return statistics

    def binned(self, names: Iterable[str], cuts: Mapping[str, Floats]) -> Self:
        """Code some attributes, with the given `cuts`."""
        bins, codes = [], []
        for name in names:
            attribute = self.data.schema[name]
            values, given = self.data.column(attribute), cuts.get(name, np.zeros(0))
            bins.append(Bins.of(attribute, values, self.labels, self.least_support, given))
            codes.append(bins[-1].codes(values))
        real_codes = np.array(codes, np.uint8).reshape(len(bins), self.n_real)
        return replace(self, bins=tuple(bins), _real_codes=real_codes)

    def screened(self, spared: Collection[str] = ()) -> Self:
        """Bar the attributes of many categories among which the labels differ only by chance.

        Some list of their values always seems to matter, and a model will have learnt it.
        """
        weight = self.weight[: self.n_real]
        labels = np.atleast_2d(self.labels)
        residuals = (labels - (labels @ weight / weight.sum())[:, None]) * weight
        residuals = (residuals / residuals.std(axis=1, keepdims=True).clip(1e-30))[
            residuals.any(axis=1)
        ]
        bins = list(self.bins)
        for at, (each, codes) in enumerate(zip(self.bins, self._real_codes, strict=True)):
            if (
                each.attribute.kind != "nominal"
                or each.attribute.name in spared
                or not len(residuals)
            ):
                continue
            sizes = np.bincount(codes)
            if np.count_nonzero(sizes) >= SETTINGS.many_categories:
                # Pearson's test of all the categories, and a strict one of each.
                squares = np.array(
                    [np.bincount(codes, line) ** 2 / sizes.clip(1) for line in residuals]
                )
                n_free = max(len(residuals) - 1, 1)
                total, degrees = (
                    squares.mean(axis=0).sum() * n_free,
                    (np.count_nonzero(sizes) - 1) * n_free,
                )
                chance = min(chdtrc(degrees, total), 10 * squares.size * chdtrc(1, squares.max()))
                bins[at] = replace(each, is_usable=bool(chance < SETTINGS.significance))
        return replace(self, bins=tuple(bins))

    def with_synthetic(self, n_rows: int, rng: np.random.Generator) -> Self:
        """Add rows near the real ones. They have no target or weight yet."""
        bases = np.resize(rng.permutation(self.n_real), n_rows)
        strata = self.data.strata
        # The more rows there are, the nearer are their neighbours: a kernel's usual bandwidth.
        jitter = SETTINGS.jitter * max(self.n_real, 200) ** -0.2
        partners, donors = _Groups(strata).draw(strata[bases], rng), {}
        for bins, codes in zip(self.bins, self._real_codes, strict=True):
            # A share of the values comes from another row that has a like target.
            own = np.where(rng.random(n_rows) < SETTINGS.swap_share, partners, bases)
            if bins.attribute.kind != "nominal":
                # An ordered value moves a few bins, to that of a real row there.
                shifts = (rng.standard_normal(n_rows) * jitter * bins.n_codes).round()
                wanted = (codes[own] + shifts).clip(0, bins.n_codes - 1).astype(np.int64)
                by_code = _Groups(codes)
                moves = (shifts != 0) & (codes[own] != MISSING) & (by_code.sizes[wanted] > 0)
                own[moves] = by_code.draw(wanted[moves], rng)
            donors[bins.attribute.name] = own
        blank = np.zeros(n_rows, self.weight.dtype)
        target = np.concatenate([self.labels, self.labels[..., bases]], axis=-1)
        weight = np.append(self.weight[: self.n_real], blank)
        return replace(self, bases=bases, donors=donors, target=target, weight=weight)

    def keeping(self, synthetic: slice) -> Self:
        """Return the real rows with some of the synthetic ones."""
        rows = np.append(np.arange(self.n_real), np.arange(self.n_real, len(self))[synthetic])
        donors = {name: each[synthetic] for name, each in self.donors.items()}
        target, weight = np.ascontiguousarray(self.target[..., rows]), self.weight[rows]
        return replace(
            self, bases=self.bases[synthetic], donors=donors, target=target, weight=weight
        )

    @cached_property
    def by_attribute(self) -> Ints:
        """The codes, attributes by rows."""
        if not len(self.bases):
            return self._real_codes
        pairs = zip(self.bins, self._real_codes, strict=True)
        made = [codes[self.donors[bins.attribute.name]] for bins, codes in pairs]
        return np.hstack([self._real_codes, np.array(made, np.uint8).reshape(-1, len(self.bases))])

    @cached_property
    def columns(self) -> Columns:
        """The codes, rows by attributes, with the tests that each attribute allows."""
        return Columns(
            np.ascontiguousarray(self.by_attribute.T),
            np.array([each.n_codes for each in self.bins], np.int64),
            np.array([each.allowed for each in self.bins], np.int64),
        )

    def column(self, attribute: Attribute) -> Floats:
        """Return an attribute's value in every row."""
        if attribute not in self._columns:
            real = self.data.column(attribute)
            made = real[self.donors.get(attribute.name, self.bases)]
            self._columns[attribute] = np.append(real, made)
        return self._columns[attribute]

    @cached_property
    def _columns(self) -> dict[Attribute, Floats]:
        return {}

    def matcher(self, bodies: Bodies) -> Matcher:
        """Return the matcher of rule bodies on every row."""
        if not len(self.bases) and self.data.exposure is None:
            return self.data.with_weights(None).matcher(bodies)
        attributes = self.data.schema.attributes
        columns = {at: self.column(attributes[at]) for at in bodies.table.cells.cuts}
        if (name := self.data.schema.exposure) is not None:
            columns.setdefault(self.data.schema.position(name), np.ones(len(self)))
        return Matcher(bodies, columns, len(self), None)

    def frame(self, real: pd.DataFrame) -> pd.DataFrame:
        """Return every row, given the real ones with the columns and types that a model takes."""
        first = np.arange(self.n_real)
        columns = {
            name: column.array.take(np.append(first, self.donors.get(str(name), self.bases)))
            for name, column in real.items()
        }
        return pd.DataFrame(columns).astype(real.dtypes)


class _Groups:
    """Rows by a small whole number that each has."""

    def __init__(self, keys: Ints) -> None:
        self.rows, self.sizes = (
            np.argsort(keys, kind="stable"),
            np.bincount(keys, minlength=N_CODES),
        )

    def draw(self, keys: Ints, rng: np.random.Generator) -> Ints:
        """Return a random row for each of some keys."""
        places = (rng.random(keys.shape) * self.sizes[keys]).astype(np.int64)
        return self.rows[(self.sizes.cumsum() - self.sizes)[keys] + places]


def _target(data: Dataset, positive: int) -> tuple[Any, Ints]:
    """Return the target, and the class of each of its outputs."""
    n_classes = len(data.schema.classes)
    if not n_classes:
        return data.truth, np.zeros(1, np.int64)
    if n_classes == 2:
        return data.truth == positive, np.array([positive])
    # The outputs follow the rows, so no draw or tie depends on what the classes are called.
    outputs = pd.unique(np.append(data.truth, np.arange(n_classes)))
    return data.truth == outputs[:, None], outputs


def sample_of(
    data: Dataset, attributes: Iterable[str], rng: np.random.Generator, most: int | None = None
) -> Dataset:
    """Take a small table whole, and of a large one a weighted sample with all of a rare class.

    A row of whole weight counts as so many rows, and rows are ordered by their values of the
    `attributes`. So it changes no draw how a table orders or writes its repeated rows.
    """
    copies = copies_of(data)
    strata = data.truth if data.schema.classes else np.zeros(len(data), np.int64)
    shares = data.weights_or_ones / copies
    order = np.lexsort((shares, strata, row_hashes(data, attributes)))
    members = groups(strata[order])
    sizes = np.array([copies[order[places]].sum() for places in members.values()])
    most = most or min(SETTINGS.max_rows, SETTINGS.max_rows_by_classes // len(sizes))
    if sizes.sum() <= most:
        rows = np.repeat(order, copies[order])
        return data.take(rows).with_weights(shares[rows])
    # The classes share the rows equally, and what the small ones cannot use goes to the others.
    rising = np.sort(sizes)
    quota = max(((most - rising.cumsum() + rising) / np.arange(len(sizes), 0, -1)).max(), 1)
    if len(sizes) == 2 and rising[0] <= SETTINGS.rare_share * sizes.sum():
        quota = max(quota, min(rising[0], len(data)))
    taken, scale = [], np.ones(strata.max() + 1)
    for (label, places), size in zip(members.items(), sizes, strict=True):
        drawn = rng.choice(size, min(int(quota), size), replace=False)
        taken.append(places[np.searchsorted(copies[order[places]].cumsum(), drawn, "right")])
        scale[label] = size / len(drawn)
    rows = order[np.sort(np.concatenate(taken))]
    return data.take(rows).with_weights(shares[rows] * scale[strata[rows]])


def copies_of(data: Dataset) -> Ints:
    """Return how many rows each stands for: its weight if that is whole, else one."""
    weights = data.weights_or_ones
    return np.where((weights % 1 == 0) & (weights < 2**53 / len(data)), weights, 1).astype(np.int64)


def row_hashes(data: Dataset, attributes: Iterable[str]) -> Ints:
    """Return a number for each row that depends only on its values, and not on its class."""
    if data.has_cells:
        columns = [data.column(data.schema[name]) for name in attributes]
    else:  # Which rules fire is all that is known of a row.
        columns = [column.to_numpy(float) for column in bit_columns(data.X)]
    hashes = np.zeros(len(data), np.uint64)
    for column in columns if data.schema.classes else [data.truth, *columns]:
        hashes = pd.util.hash_array(hashes + (column + 0.0).view(np.uint64))
    return hashes


def identifiers(data: Dataset, names: Sequence[str] | None = None) -> list[str]:
    """Return the attributes that number or name the rows, and so say nothing of new ones.

    Those are text that hardly repeats, and whole numbers that never do and either run nearly
    without gaps or are named like ``id``. A table's only attribute is taken to be meant.
    """
    names = [each for each in data.schema.names if each in data.names] if names is None else names
    if len(names) < 2 or len(data) < _LEAST_ROWS_OF_AN_IDENTIFIER:
        return []
    found = []
    for name in names:
        attribute = data.schema[name]
        values = data.column(attribute)
        if attribute.kind == "nominal":
            is_identifier = len(np.unique(values[values >= 0])) > 0.9 * len(values)
        elif attribute.dtype in TIMES or (values[:1000] % 1 != 0).any():
            is_identifier = False
        else:
            is_dense = bool(np.ptp(values) < 4 * len(values))
            is_identifier = is_dense or bool(_NAMED_AS_IDENTIFIER.search(name))
            is_identifier = is_identifier and pd.Index(values[:1000]).is_unique
            is_identifier = is_identifier and pd.Index(values).is_unique
        if is_identifier:
            found.append(name)
    return found
