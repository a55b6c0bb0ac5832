import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from ruleprune.core.measures.statistics import wilson_interval
from ruleprune.metrics import stats as statistics

# Demšar (2006), "Statistical comparisons of classifiers over multiple data sets": the AUC of four
# variants of C4.5, in thousandths. The paper ranks 975.1 above 975, though it prints both alike.
DEMSAR = pd.DataFrame(
    {
        "plain": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        "m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        "cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        "m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    }
).div(1000)


def test_wilcoxon_gives_demsars_sum_of_ranks():
    statistic, p = statistics.wilcoxon_test((DEMSAR["m"] - DEMSAR["plain"]).to_numpy())
    assert statistic == 12
    assert p < 0.05


def test_friedman_gives_demsars_ranks_and_critical_difference():
    test = statistics.friedman_test(DEMSAR)
    assert test.ranks.round(3).to_dict() == {"plain": 3.143, "m": 2, "cf": 2.893, "m+cf": 1.964}
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)
    # The paper's 9.28 leaves out the correction for ties, of which there are four sets.
    assert test.statistic * (1 - 78 / (14 * 60)) == pytest.approx(9.28, abs=0.005)


def test_friedman_gives_zars_example_without_ties():
    # Zar, "Biostatistical Analysis", example 12.6.
    diets = {
        1: [7.0, 9.9, 8.5, 5.1, 10.3],
        2: [5.3, 5.7, 4.7, 3.5, 7.7],
        3: [4.9, 7.6, 5.5, 2.8, 8.4],
        4: [8.8, 8.9, 8.1, 3.3, 9.1],
    }
    assert statistics.friedman_test(pd.DataFrame(diets)).statistic == pytest.approx(10.68)


def test_the_corrected_t_test_gives_scikit_learns_worked_example():
    # "Statistical comparison of models using grid search", whose p is one-sided.
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    splits = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    radial, linear = (
        cross_val_score(SVC(kernel=kernel), X, y, scoring="roc_auc", cv=splits)
        for kernel in ("rbf", "linear")
    )
    t, p = statistics.corrected_t_test(radial - linear, 10 / 90)
    assert (t, p / 2) == pytest.approx((0.750, 0.227), abs=0.0005)
    chances = statistics.bayesian_t_test(radial - linear, 10 / 90, 0.01)
    assert chances == pytest.approx((0.500, 0.432, 0.068), abs=0.001)


def test_the_corrected_interval_ends_where_the_test_turns():
    scores = np.array([0.7, 0.8, 0.75, 0.9, 0.85])
    for end in statistics.corrected_interval(scores, 0.25):
        assert statistics.corrected_t_test(scores - end, 0.25)[1] == pytest.approx(0.05)


def test_wilson_gives_newcombes_example():
    assert wilson_interval(81 / 263, 263) == pytest.approx((0.2553, 0.3662), abs=5e-5)


def test_holm_steps_down_and_never_falls():
    adjusted = statistics.holm(np.array([0.01, 0.04, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert statistics.holm(np.array([0.9, 0.6])).tolist() == [1, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [2, 5, 20])
def test_equal_methods_do_not_differ(n):
    noise = np.full(n, 0.1 + 0.2 - 0.3)
    assert statistics.corrected_t_test(noise, 0.25) == (0, 1)
    assert statistics.wilcoxon_test(noise)[1] == 1
    assert statistics.friedman_test(pd.DataFrame({"a": noise, "b": 0, "c": 0})).p == 1


def test_wilcoxon_on_few_tied_differences_equals_scipys():
    rng = np.random.default_rng(0)
    for n in range(2, 9):
        differences = np.append(rng.integers(-3, 4, n - 1), 2) / 10
        expected = stats.wilcoxon(
            differences, zero_method="zsplit", method=stats.PermutationMethod()
        )
        assert statistics.wilcoxon_test(differences) == pytest.approx(tuple(expected))


def test_mcnemar_is_the_binomial_test_of_the_rows_that_differ():
    differences = np.repeat([1.0, 0, -1], [12, 50, 4])
    assert statistics.mcnemar_test(differences) == pytest.approx((4, stats.binomtest(4, 16).pvalue))
    assert statistics.mcnemar_test(differences / 2) == pytest.approx((4, stats.chi2.sf(4, 1)))


def test_effect_sizes_and_counts_of_demsars_example():
    differences = (DEMSAR["m"] - DEMSAR["plain"]).to_numpy()
    assert statistics.win_tie_loss(differences) == (10, 2, 2)
    d = differences.mean() / differences.std(ddof=1)
    assert statistics.effect_sizes(differences) == pytest.approx(((93 - 12) / 105, d))


def test_the_bayesian_signed_rank_test_follows_its_definition():
    points, rope, votes = np.array([0, 0.03, 0.025, -0.011, 0.004, 0.013]), 0.01, np.zeros(3)
    means = (points[:, None] + points) / 2
    regions = [means > rope, abs(means) < rope, means < -rope]
    for weights in np.random.default_rng(1).dirichlet([0.5] + [1] * 5, 4000):
        votes[np.argmax([np.outer(weights, weights)[each].sum() for each in regions])] += 1
    assert statistics.bayesian_signed_rank(points[1:], rope) == pytest.approx(
        votes / 4000, abs=0.03
    )
    assert statistics.bayesian_signed_rank(np.zeros(8), rope) == (0, 1, 0)
