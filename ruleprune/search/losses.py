"""Losses: what a search minimises, row by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ruleprune.engine.arrays import Floats

# Scores are cut off here before exp, which single precision could not hold much further.
_LARGEST_EXPONENT = 60
_TINY = 1e-7


class Loss(ABC):
    """A loss for each row. Subclass it for one of your own, and give it as ``metric``.

    A rule set adds up a *raw* score for each row, and the `link` turns that into the prediction.
    All arguments are arrays with an entry a row. For two classes, the target is the probability
    of the positive one, and may lie between 0 and 1.

    Attributes
    ----------
    link : {"identity", "log", "logit"}
        ``"logit"`` for two classes, and any of them for a number.
    name : str
        What the frontier calls the mean loss.

    Examples
    --------
    An expectile, which fears predictions that are too low nine times as much:

    >>> import pandas as pd
    >>> from ruleprune import PrunedRegressor
    >>> class Cautious(Loss):
    ...     def value(self, target, raw, weight):
    ...         return weight * np.where(target > raw, 9, 1) * (raw - target) ** 2 / 2
    ...
    ...     def gradient_hessian(self, target, raw, weight):
    ...         hessian = weight * np.where(target > raw, 9, 1)
    ...         return hessian * (raw - target), hessian
    >>> X = pd.DataFrame({"shop": ["large"] * 100 + ["small"] * 100})
    >>> demand = [100, 110] * 50 + [10, 20] * 50
    >>> PrunedRegressor(metric=Cautious()).fit(X, demand).predict(X[99:101]).round().tolist()
    [109.0, 19.0]
    """

    link: ClassVar[str] = "identity"
    name: ClassVar[str] = ""
    # Whether the best prediction is the mean, so that predictions should add up to the target.
    fits_mean: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss, times its weight. Terms without `raw` may be left out."""

    @abstractmethod
    def gradient_hessian(self, target: Floats, raw: Floats, weight: Floats) -> tuple[Any, Any]:
        """Return the first derivative of `value` by `raw`, and the second, which is positive."""

    def best_constant(self, target: Floats, weight: Floats) -> Any:
        """Return the one raw score that suits all the rows best."""
        raw = self.raw_of(target @ weight / weight.sum())
        if self.fits_mean:
            return raw
        for _ in range(100):  # Newton's method, from the mean.
            gradient, hessian = self.gradient_hessian(target, np.full(len(target), raw), weight)
            before, raw = raw, raw - gradient.sum() / hessian.sum()
            if np.isclose(raw, before, rtol=1e-9, atol=0):
                break
        return raw

    def predict(self, raw: Any) -> Any:
        """Return the predictions of raw scores."""
        if self.link == "identity":
            return raw
        if self.link == "log":
            return _exp(raw)
        if self.link == "logit":
            return 1 / (1 + _exp(-raw))
        shares = _exp(raw - raw.max(axis=0))
        return shares / shares.sum(axis=0)

    def raw_of(self, predicted: Any) -> Any:
        """Undo `predict`, as far as finite scores can."""
        if self.link == "identity":
            return predicted
        if self.link == "logit":
            share = np.clip(predicted, _TINY, 1 - _TINY)
            return np.log(share / (1 - share))
        return np.log(np.maximum(predicted, 1e-20))


class LogLoss(Loss):
    """Minus the logarithm of the true class's probability, for two classes."""

    name, link, fits_mean = "log_loss", "logit", True

    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss."""
        raw = np.minimum(raw, _LARGEST_EXPONENT)
        return weight * (np.log(1 + np.exp(raw)) - target * raw)

    def gradient_hessian(self, target: Floats, raw: Floats, weight: Floats) -> tuple[Any, Any]:
        """Return the derivatives."""
        share = self.predict(raw)
        return weight * (share - target), weight * (share * (1 - share) + _TINY)


class MultinomialLoss(LogLoss):
    """The log loss of more classes. Targets and scores are classes by rows."""

    name, link = "log_loss", "softmax"

    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss."""
        raw = raw - raw.max(axis=0)
        return weight * (np.log(_exp(raw).sum(axis=0)) - np.einsum("kr,kr->r", target, raw))


class SquaredError(Loss):
    """Half the squared difference."""

    name, fits_mean = "squared_error", True

    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss."""
        return weight * (raw - target) ** 2 / 2

    def gradient_hessian(self, target: Floats, raw: Floats, weight: Floats) -> tuple[Any, Any]:
        """Return the derivatives."""
        return weight * (raw - target), weight


@dataclass(frozen=True)
class AbsoluteError(Loss):
    """The absolute difference, with its corner rounded within `smoothing`."""

    smoothing: float = 1.0

    name = "absolute_error"

    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss."""
        return weight * np.sqrt((raw - target) ** 2 + self.smoothing**2)

    def gradient_hessian(self, target: Floats, raw: Floats, weight: Floats) -> tuple[Any, Any]:
        """Return the gradient, and the weights of iteratively reweighted least squares."""
        hessian = weight / np.sqrt((raw - target) ** 2 + self.smoothing**2)
        return hessian * (raw - target), hessian

    def best_constant(self, target: Floats, weight: Floats) -> Any:
        """Return the median."""
        return np.quantile(target, 0.5, weights=weight, method="inverted_cdf")


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the deviance of a number whose variance grows with its mean to the `power`.

    The power 1 is Poisson's, for counts. 2 is the gamma distribution's, for positive amounts.
    Those between are for amounts that are often 0, such as the cost of claims.
    """

    power: float = 1.5

    name, link, fits_mean = "tweedie", "log", True

    def value(self, target: Floats, raw: Floats, weight: Floats) -> Floats:
        """Return each row's loss."""
        return weight * (_integral(raw, 2 - self.power) - target * _integral(raw, 1 - self.power))

    def gradient_hessian(self, target: Floats, raw: Floats, weight: Floats) -> tuple[Any, Any]:
        """Return the gradient, and the expected hessian, which an outlier does not inflate."""
        hessian = weight * _exp((2 - self.power) * raw)
        return hessian * (1 - target * _exp(-raw)), hessian


def _integral(raw: Floats, factor: float) -> Floats:
    """Return the antiderivative of ``exp(factor * raw)``."""
    return _exp(factor * raw) / factor if factor else raw


def _exp(raw: Any) -> Any:
    return np.exp(np.minimum(raw, _LARGEST_EXPONENT))
