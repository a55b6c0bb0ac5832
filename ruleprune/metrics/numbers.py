"""Each row's error of a predicted number."""

import numpy as np
from scipy.special import xlogy

from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError

# The power of the Tweedie family where none is given: amounts, many of which are 0.
TWEEDIE_POWER = 1.5

_LEAST_PREDICTION = 1e-15


def tweedie_deviance(truth: Floats, predicted: Floats | float, power: float) -> Floats:
    """Return each row's deviance, where the variance grows as the mean to the `power`.

    The power 0 gives the squared error, 1 Poisson's deviance and 2 the gamma deviance. But for the
    power 0, a prediction of 0 or less counts as barely above 0.

    Examples
    --------
    >>> tweedie_deviance(np.array([0.0, 2.0]), np.array([0.5, 2.0]), power=1).tolist()
    [1.0, 0.0]
    """
    if power == 0:
        return (truth - predicted) ** 2
    mean = np.maximum(predicted, _LEAST_PREDICTION)
    if power == 1:
        return 2 * (xlogy(truth, truth / mean) - truth + mean)
    if power == 2:
        return 2 * (np.log(mean / truth) + truth / mean - 1)
    return 2 * (
        truth ** (2 - power) / ((1 - power) * (2 - power))
        - truth * mean ** (1 - power) / (1 - power)
        + mean ** (2 - power) / (2 - power)
    )


def check_power(power: float) -> None:
    """Refuse a power that no Tweedie distribution has."""
    if not (power == 0 or 1 <= power < np.inf):
        raise RulePruneError(
            f"the power of a deviance must be 0, or 1 or more, not {power}. It is 1 for counts, "
            "between 1 and 2 for amounts that may be 0, and 2 for amounts above 0."
        )


def check_targets(truth: Floats, power: float) -> None:
    """Refuse targets that the deviance of this power is not defined for."""
    least = truth.min(initial=np.inf)
    if power >= 1 and least < 0:
        raise RulePruneError(
            f"a Poisson, gamma or Tweedie deviance needs targets of 0 or more, and one is "
            f"{least:g}. Use the squared error."
        )
    if power >= 2 and least == 0:
        raise RulePruneError(
            "the gamma deviance needs targets above 0, and some are 0. Use 'tweedie' or 'poisson'."
        )
