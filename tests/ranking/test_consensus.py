from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ruleprune as rp
from inducers import DRSA

orders = st.permutations("abcdef")


@given(orders, orders)
def test_tau_counts_pairs(first, second):
    alike = [second.index(a) < second.index(b) for a, b in combinations(first, 2)]
    assert rp.kendall_tau(first, second) == pytest.approx(2 * np.mean(alike) - 1)


@given(st.lists(orders, min_size=1, max_size=4))
def test_borda_counts_those_behind(rankings):
    points = {name: sum(5 - order.index(name) for order in rankings) for name in rankings[0]}
    assert rp.borda(rankings).attributes == sorted(points, key=lambda name: -points[name])


def test_rankings_of_other_attributes_are_refused():
    with pytest.raises(rp.RulePruneError, match="only some of the rankings hold 'b', 'c'"):
        rp.borda([["a", "b"], ["a", "c"]])


def test_reversing_leaves_the_weights_in_place():
    ranking = rp.reversed_ranking(rp.Ranking(["a", "b"], [9, 4], weights=[1, 0.1]))
    assert ranking.to_frame().to_numpy().tolist() == [[1, "b", 4, 1], [2, "a", 9, 0.1]]


def test_a_telling_ranking_is_stable_and_a_random_one_is_not():
    X, y, _, _ = rp.load_novels()
    tau, positions = rp.ranking_stability("info_gain", X, y, n_resamples=6)
    assert tau > 0.5
    assert positions.index[0] in rp.info_gain(X, y).attributes[:2]
    assert abs(rp.ranking_stability("random", X, y, n_resamples=6)[0]) < 0.15


def test_ties_do_not_pass_for_stability():
    assert abs(rp.ranking_stability("info_gain", np.ones((8, 20)), [0, 1] * 4)[0]) < 0.1


def test_rules_are_induced_anew_or_recounted():
    X, y, _, _ = rp.load_novels()
    inducer = DRSA(max_length=2)
    assert 0 < rp.ranking_stability("mrevm", X, y, inducer, n_resamples=3)[0] < 1
    assert 0.5 < rp.ranking_stability("rule_frequency", X, y, inducer.fit(X, y).rules_)[0] < 1


def test_tied_scores_warn_and_tie_under_tau_b():
    from scipy.stats import kendalltau

    first, second = [3, 1, 1, 0, 0, 0], [2, 2, 5, 0, 0, 1]
    rankings = [rp.Ranking.from_scores(list("abcdef"), scores) for scores in (first, second)]
    assert rp.kendall_tau(*rankings, ties="b") == pytest.approx(kendalltau(first, second)[0])
    flat = rp.Ranking.from_scores(list("abcdef"), [0] * 6)
    assert np.isnan(rp.kendall_tau(flat, flat))
    assert rp.kendall_tau(flat, flat, ties="position") == 1
