"""The measures' formulas, in the literature's notation.

A rule covers `p` of the `P` rows that meet its conclusion, and `n` of the `N` that do not.
Throughout, 0/0 is 0 and any other x/0 is infinite.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ruleprune.core.measures import statistics as wilson

Values = NDArray[np.float64]

# ruff: noqa: D401, D403

_M = 2.0


def _ratio(above: Any, below: Any) -> Values:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == 0, 0.0, np.divide(above, below))


def _bits(share: Values, expected: Values) -> Values:
    """One term of a relative entropy."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(share > 0, share * np.log2(share / expected), 0.0)


def _association(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The determinant of the 2 × 2 table: exactly 0 under independence."""
    return p * N - n * P


def support(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p."""
    return p


def covered(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p + n."""
    return p + n


def strength(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p / (P + N)."""
    return _ratio(p, P + N)


def coverage(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(p + n) / (P + N)."""
    return _ratio(p + n, P + N)


def confidence(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p / (p + n)."""
    return _ratio(p, p + n)


def confidence_low(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The low end of Wilson's 95% interval of the confidence; 0 for a rule that covers nothing."""
    return _confidence_interval(p, n)[0]


def confidence_high(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The high end of that interval; 1 for a rule that covers nothing."""
    return _confidence_interval(p, n)[1]


def _confidence_interval(p: Values, n: Values) -> tuple[Values, Values]:
    is_idle = p + n == 0
    low, high = wilson.wilson_interval(np.minimum(_ratio(p, p + n), 1), p + n + is_idle)
    return low, np.where(is_idle, 1.0, high)


def laplace(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(p + 1) / (p + n + 2)."""
    return (p + 1) / (p + n + 2)


def m_estimate(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(p + m P / (P + N)) / (p + n + m), with m = 2."""
    return (p + _M * _ratio(P, P + N)) / (p + n + _M)


def recall(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p / P."""
    return _ratio(p, P)


def specificity(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(N - n) / N."""
    return _ratio(N - n, N)


def accuracy(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(p + N - n) / (P + N)."""
    return _ratio(p + N - n, P + N)


def f1(p: Values, n: Values, P: Values, N: Values) -> Values:
    """2p / (p + n + P)."""
    return _ratio(2 * p, p + n + P)


def jaccard(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p / (P + n)."""
    return _ratio(p, P + n)


def cosine(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p / sqrt((p + n) P)."""
    return _ratio(p, np.sqrt((p + n) * P))


def lift(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Confidence over the prior P / (P + N)."""
    return _ratio(p * (P + N), (p + n) * P)


def wracc(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Weighted relative accuracy, or leverage: coverage × (confidence - prior)."""
    return _ratio(_association(p, n, P, N), (P + N) ** 2)


def conviction(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(1 - prior) / (1 - confidence)."""
    return _ratio((p + n) * N, n * (P + N))


def c2(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Bruha's C2: (pN - nP) / (N (p + n)) × (1 + p / P) / 2."""
    return _ratio(_association(p, n, P, N), N * (p + n)) * (1 + _ratio(p, P)) / 2


def correlation(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The phi coefficient of firing and being right."""
    return _ratio(_association(p, n, P, N), np.sqrt(P * N * (p + n) * (P + N - p - n)))


def kappa(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Cohen's kappa of firing and being right."""
    return _ratio(2 * _association(p, n, P, N), (p + n) * N + (P + N - p - n) * P)


def odds_ratio(p: Values, n: Values, P: Values, N: Values) -> Values:
    """p (N - n) / (n (P - p))."""
    return _ratio(p * (N - n), n * (P - p))


def yule_q(p: Values, n: Values, P: Values, N: Values) -> Values:
    """(odds ratio - 1) / (odds ratio + 1)."""
    return _ratio(_association(p, n, P, N), p * (N - n) + n * (P - p))


def likelihood_ratio(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Logical sufficiency: (p / P) / (n / N)."""
    return _ratio(p * N, n * P)


def j_measure(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Smyth and Goodman's J, in bits: coverage × the divergence of confidence from the prior."""
    right = _bits(_ratio(p, p + n), _ratio(P, P + N))
    wrong = _bits(_ratio(n, p + n), _ratio(N, P + N))
    return coverage(p, n, P, N) * (right + wrong)


def mutual_information(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The information that firing gives about being right, in bits."""
    return j_measure(p, n, P, N) + j_measure(P - p, N - n, P, N)


def chi_square(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Pearson's statistic for the 2 × 2 table, without continuity correction."""
    return (P + N) * correlation(p, n, P, N) ** 2


def fisher(p: Values, n: Values, P: Values, N: Values) -> Values:
    """The p-value of Fisher's exact test, one-sided: the chance of p or more. Lower is better."""
    from ruleprune.core.measures.statistics import upper_tail

    # The test is on whole rows, so each cell of fractional weight is rounded.
    p, n, other_p, other_n = np.round([p, n, P - p, N - n])
    return upper_tail(p, n, p + other_p, n + other_n)


def confirmation_d(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Pr(H | E) - Pr(H), also called added value."""
    return _ratio(_association(p, n, P, N), (p + n) * (P + N))


def confirmation_s(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Christensen's Pr(H | E) - Pr(H | not E)."""
    return _ratio(_association(p, n, P, N), (p + n) * (P + N - p - n))


def confirmation_m(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Mortimer's Pr(E | H) - Pr(E)."""
    return _ratio(_association(p, n, P, N), P * (P + N))


def confirmation_n(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Nozick's Pr(E | H) - Pr(E | not H)."""
    return _ratio(_association(p, n, P, N), P * N)


def confirmation_f(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Kemeny and Oppenheim's (Pr(E | H) - Pr(E | not H)) / (Pr(E | H) + Pr(E | not H))."""
    return _ratio(_association(p, n, P, N), p * N + n * P)


def confirmation_z(p: Values, n: Values, P: Values, N: Values) -> Values:
    """Crupi's Z, the certainty factor: d over the room that the prior leaves on that side."""
    association = _association(p, n, P, N)
    return _ratio(association, (p + n) * np.where(association > 0, N, P))
