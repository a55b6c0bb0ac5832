from functools import partial

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics as sk

from ruleprune import RulePruneError
from ruleprune.core.scan import added
from ruleprune.metrics.table import METRICS, find_metric


def rows_for(metric, n_classes=2, seed=0, n=300):
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4, n)
    if metric.reads == "numbers":
        predicted = rng.gamma(4, 1, n)
        return rng.gamma(3, predicted / 3), predicted, weights
    counts = rng.integers(1, 6, (n, n_classes)) ** 2
    shares = counts / counts.sum(axis=1, keepdims=True)
    truth = (rng.random((n, 1)) > shares.cumsum(axis=1)).sum(axis=1)
    return truth, shares.argmax(axis=1) if metric.reads == "decisions" else shares, weights


def of_second(score):
    return lambda truth, shares, **weights: score(truth, shares[:, 1], **weights)


def ks(truth, shares, sample_weight):
    truth, shares = truth.repeat(sample_weight), shares.repeat(sample_weight)
    return ks_2samp(shares[truth == 1], shares[truth == 0]).statistic


@pytest.mark.parametrize(
    ("name", "n_classes", "peer"),
    [
        ("accuracy", 3, sk.accuracy_score),
        ("balanced_accuracy", 3, sk.balanced_accuracy_score),
        ("f1", 3, partial(sk.f1_score, average="macro")),
        ("f1:1", 2, sk.f1_score),
        ("mcc", 3, sk.matthews_corrcoef),
        ("precision", 2, sk.precision_score),
        ("recall", 2, sk.recall_score),
        ("recall:0", 2, partial(sk.recall_score, pos_label=0)),
        ("cost", 3, sk.zero_one_loss),
        ("ordinal_mae", 4, sk.mean_absolute_error),
        ("auc", 2, of_second(sk.roc_auc_score)),
        ("auc", 3, partial(sk.roc_auc_score, multi_class="ovr")),
        ("ks", 2, of_second(ks)),
        ("average_precision", 2, of_second(sk.average_precision_score)),
        ("log_loss", 3, sk.log_loss),
        ("brier", 2, of_second(sk.brier_score_loss)),
        ("r2", 0, sk.r2_score),
        ("squared_error", 0, sk.root_mean_squared_error),
        ("absolute_error", 0, sk.mean_absolute_error),
        ("poisson", 0, sk.mean_poisson_deviance),
        ("gamma", 0, sk.mean_gamma_deviance),
        ("tweedie:1.3", 0, partial(sk.mean_tweedie_deviance, power=1.3)),
        ("d2", 0, partial(sk.d2_tweedie_score, power=1.5)),
    ],
)
def test_scores_are_those_of_scikit_learn(name, n_classes, peer):
    metric = find_metric(name, classes=range(n_classes))
    truth, predicted, weights = rows_for(metric, n_classes)
    expected = peer(truth, predicted, sample_weight=weights)
    assert metric(truth, predicted, weights, 1) == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_sums_add_over_chunks(metric):
    truth, predicted, weights = rows_for(metric)
    values, mean = np.arange(len(truth)) + 1.0, np.average(truth, weights=weights)
    chunks = (
        metric.sums(truth[at], predicted[at], weights[at], 1, values=values[at], mean=mean)
        for at in (slice(70), slice(70, None))
    )
    whole = metric(truth, predicted, weights, 1, values=values)
    assert metric.of_sums(added(*chunks), 1) == pytest.approx(whole)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_a_rows_part_is_what_more_of_that_row_does_to_the_score(metric):
    truth, predicted, weights = rows_for(metric)
    score = partial(metric, truth, predicted, positive=1, values=np.arange(len(truth)) + 1.0)
    whole, parts = metric.estimate(truth, predicted, weights, **score.keywords)
    for row in range(8):
        more = weights * np.where(np.arange(len(truth)) == row, 1.001, 1)
        assert (score(more) - whole) / 0.001 == pytest.approx(parts[row], rel=0.01, abs=1e-6)


class WorstRecall:
    def score(self, confusion, classes):
        assert confusion.shape == (len(classes), len(classes) + 2)
        return min(confusion.diagonal() / confusion.sum(axis=1))


@pytest.mark.parametrize(
    "name", [WorstRecall, *(name for name, each in METRICS.items() if each.reads == "decisions")]
)
@pytest.mark.parametrize("width", [3, 5])
def test_a_stack_of_matrices_is_scored_at_once(name, width):
    metric = find_metric(name, "classification", "abc", costs={("a", "b"): 5})
    stack = np.random.default_rng(0).integers(1, 9, (2, 4, 3, width))
    one_by_one = [[metric.of_sums(matrix, 2) for matrix in row] for row in stack]
    np.testing.assert_allclose(metric.of_confusion(stack, 2), one_by_one)


def test_an_abstention_costs_as_much_as_the_worst_error():
    cost = find_metric("cost", classes="ab", costs={("a", "b"): 5})
    assert cost(np.array([0, 0, 1, 1]), np.array([-1, 1, 0, 1])) == (5 + 5 + 1) / 4


@pytest.mark.parametrize(
    ("name", "task", "message"),
    [
        ("acuracy", None, "metric must be one of 'accuracy', .* not 'acuracy'"),
        ("rmse", "classification", "rmse is for a number, and these rules predict classes"),
        ("auc", "regression", "Choose one of 'r2', "),
        ("recall:z", None, "names no class"),
        ("mcc:a", None, "takes nothing after a colon"),
        ("tweedie:0.5", None, "must be 0, or 1 or more"),
    ],
)
def test_a_wrong_name_is_refused(name, task, message):
    with pytest.raises(RulePruneError, match=message):
        find_metric(name, task, "ab")
