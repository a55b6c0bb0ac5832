from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from ruleprune.core.measures import MEASURES, FourCounts, compute_measure

# The rule fires on 8 of 10 right rows and on 4 of 20 others.
TRUTH = [1] * 10 + [0] * 20
FIRES = [1] * 8 + [0] * 2 + [1] * 4 + [0] * 16
TABLE = [[8, 4], [2, 16]]
EXPECTED = {
    "support": 8,
    "covered": 12,
    "strength": 8 / 30,
    "coverage": 0.4,
    "confidence": metrics.precision_score(TRUTH, FIRES),
    "confidence_low": stats.binomtest(8, 12).proportion_ci(method="wilson").low,
    "confidence_high": stats.binomtest(8, 12).proportion_ci(method="wilson").high,
    "laplace": 9 / 14,
    "m_estimate": 13 / 21,
    "recall": metrics.recall_score(TRUTH, FIRES),
    "specificity": 0.8,
    "accuracy": metrics.accuracy_score(TRUTH, FIRES),
    "f1": metrics.f1_score(TRUTH, FIRES),
    "jaccard": metrics.jaccard_score(TRUTH, FIRES),
    "cosine": metrics.pairwise.cosine_similarity([TRUTH], [FIRES]).item(),
    "lift": 2,
    "wracc": 0.4 / 3,
    "conviction": 2,
    "c2": 0.45,
    "correlation": metrics.matthews_corrcoef(TRUTH, FIRES),
    "kappa": metrics.cohen_kappa_score(TRUTH, FIRES),
    "odds_ratio": 16,
    "yule_q": 15 / 17,
    "likelihood_ratio": metrics.class_likelihood_ratios(TRUTH, FIRES)[0],
    "j_measure": 0.4 * stats.entropy([8, 4], [10, 20], base=2),
    "mutual_information": metrics.mutual_info_score(TRUTH, FIRES) / np.log(2),
    "chi_square": stats.chi2_contingency(TABLE, correction=False).statistic,
    "fisher": stats.fisher_exact(TABLE, "greater").pvalue,
    "confirmation_d": 1 / 3,
    "confirmation_s": 2 / 3 - 1 / 9,
    "confirmation_m": 0.4,
    "confirmation_n": 0.6,
    "confirmation_f": 0.6,
    "confirmation_z": 0.5,
}


def counts(*rows):
    return FourCounts(*np.array(rows, float).T)


@pytest.mark.parametrize("name", MEASURES)
def test_a_worked_case_and_every_zero(name):
    assert compute_measure(name, counts((8, 4, 10, 20))) == pytest.approx(EXPECTED[name])
    small = [row for row in product(range(3), repeat=4) if row[0] <= row[2] and row[1] <= row[3]]
    with np.errstate(all="raise"):
        assert not np.isnan(compute_measure(name, counts(*small))).any()


def test_fisher_equals_the_hypergeometric_tail():
    rng = np.random.default_rng(0)
    P, N = rng.integers(1, 3000, (2, 500))
    p = rng.integers(P + 1)
    n = rng.binomial(N, (p / P + rng.normal(0, 0.03, 500)).clip(0, 1))
    found = compute_measure("fisher", counts(*zip(p, n, P, N, strict=True)))
    assert np.allclose(found, stats.hypergeom.sf(p - 1, P + N, P, p + n), rtol=1e-7, atol=0)
