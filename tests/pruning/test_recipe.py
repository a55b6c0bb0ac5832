import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.estimator_checks import check_estimator

import ruleprune as rp
from inducers import DRSA, ClassAssociationRules, Prism
from ruleprune.search.settings import SETTINGS
from tests.oracles import SPARSE_CHECK

pytestmark = pytest.mark.filterwarnings("ignore:No rule is left")


def planted(n_rows, seed, noise=0.1):
    """Two rules decide; the rest is noise, gaps and idle columns."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(list("xyz"), n_rows) for name in "abcde"})
    X["age"] = np.where(rng.random(n_rows) < 0.05, np.nan, rng.integers(20, 80, n_rows))
    risky = ((X.a == "x") & (X.b == "y")) | ((X.c == "z") & (X.age > 60))
    return X, pd.Series(np.where(risky ^ (rng.random(n_rows) < noise), "bad", "good"), name="risk")


@pytest.fixture(scope="module")
def train():
    return planted(1500, 0)


@pytest.fixture(scope="module")
def unseen():
    return planted(2000, 1, noise=0)


@pytest.fixture(scope="module")
def mined(train):
    return ClassAssociationRules(min_confidence=0.3).fit(*train).rules_


@pytest.mark.parametrize(
    ("options", "policy"),
    [({}, "vote"), ({"ordered": True}, "first"), ({"keep_policy": True}, None)],
)
def test_the_planted_rules_are_found_among_many(mined, train, unseen, options, policy):
    result = rp.prune(mined, *train, **options)
    assert len(result.rules) <= 4 < 100 < len(mined)
    assert rp.evaluate(result.rules, *unseen).accuracy > 0.98
    assert result.rules.policy == (policy or mined.policy) == result.baseline.policy
    assert any("policy changed" in note for note in result.notes) == (
        result.rules.policy != mined.policy
    )
    assert any("give validation rows" in note for note in result.notes)
    bodies = {rule.id: rule.conditions for rule in mined}
    assert all(rule.conditions == bodies[rule.id] for rule in result.rules)
    assert np.array_equal(result.rules.support, result.rules.with_stats(*train).support)
    frontier = result.frontier
    assert frontier.rules[frontier.chosen].tolist() == [len(result.rules)]
    assert frontier.score.isna().all()  # The rules were mined from these rows.
    assert frontier.fidelity[frontier.chosen].item() > 0.9
    assert len(result.rules_at(1)) == 1


def test_validation_rows_score_the_frontier(mined, train, unseen):
    result = rp.prune(mined, *train, validation=unseen)
    for row in result.frontier.itertuples():
        scores = rp.evaluate(result.rules_at(row.rules), *unseen)
        assert (row.score, row.accuracy) == pytest.approx((scores.log_loss, scores.accuracy))
        assert row.low <= row.score <= row.high
    assert "validation rows" in result.notes[-1]


@pytest.mark.filterwarnings("ignore:min_recall is not met on held-out rows")
@pytest.mark.parametrize("ordered", [False, True])
def test_costs_and_recall_floors_move_the_errors(mined, train, ordered):
    X, y = train[0], train[1].mask((train[0].d == "x") & (train[0].index % 4 == 0), "bad")
    costs = {("bad", "good"): 5}
    plain, costly, floored = (
        rp.evaluate(rp.prune(mined, X, y, ordered=ordered, **options).rules, X, y, costs)
        for options in ({}, {"costs": costs}, {"min_recall": {"bad": 0.85}})
    )
    assert costly.cost < 0.9 * plain.cost
    assert plain.recall["bad"] < 0.85 <= floored.recall["bad"]


def test_a_recall_floor_that_cannot_be_met_warns(mined, train):
    with pytest.warns(rp.RulePruneWarning, match="min_recall is not met"):
        rp.prune(mined, *train, min_recall=0.99, max_rules=2)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1"])
def test_a_rare_class_counts_when_the_metric_says_so(metric):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(3000)})
    y = rng.random(3000) < np.where(X.x > 0.9, 0.4, 0.005)
    rules = rp.RuleSet([rp.Rule([rp.Condition("x", ">", 0.9)], True)], default=False)
    assert np.array_equal(rp.prune(rules, X, y, metric=metric).rules.predict(X), X.x > 0.9)


def test_fidelity_follows_the_unpruned_set_and_not_the_labels(train):
    wrong = rp.RuleSet([rp.Rule([rp.Condition("d", "=", "x")], "bad")] * 3, default="good")
    pruned = rp.prune(wrong, *train, metric="fidelity").rules
    assert len(pruned) == 1
    assert np.array_equal(pruned.predict(train[0]), wrong.predict(train[0]))


@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"keep_policy": True}])
def test_pins_and_forbidden_attributes(mined, train, options):
    idle = next(rule for rule in mined if [each.attribute for each in rule.conditions] == ["e"])
    pruned = rp.prune(mined, *train, max_rules=3, pin=[idle], forbid=["a"], **options).rules
    assert idle in list(pruned)
    assert len(pruned) <= 3
    assert "a" not in pruned.attributes


def test_a_large_table_is_sampled_but_counted_whole(monkeypatch, mined, train, unseen):
    monkeypatch.setitem(vars(SETTINGS), "max_rows", 600)
    pruned = rp.prune(mined, *train).rules
    assert rp.evaluate(pruned, *unseen).accuracy > 0.98
    assert np.array_equal(pruned.covered, pruned.covers(train[0]).sum(axis=0))


@pytest.mark.parametrize(
    "source",
    [None, "prism", RandomForestClassifier(30), GradientBoostingClassifier(n_estimators=20)],
)
def test_the_classifier_takes_a_raw_table_from_any_source(train, unseen, source):
    model = rp.PrunedClassifier(source, max_rules=6).fit(*train)
    assert len(model.rules_) <= 6
    assert set(model.rules_.attributes) <= set(train[0].columns)
    assert model.score(*unseen) > (0.85 if source == "prism" else 0.97)
    assert np.array_equal(model.predict(unseen[0]), model.rules_.predict(unseen[0]))
    assert not hasattr(source, "estimators_")


def test_the_default_frontier_is_honest_about_noise(train):
    X, y = train[0][:400], np.random.default_rng(7).integers(2, size=400)
    model = rp.PrunedClassifier().fit(X, y)
    assert model.result_.frontier.accuracy.max() < 0.58
    assert list(rp.PrunedClassifier().fit(X, y).rules_) == list(model.rules_)


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_keeps_scikit_learn_s_contract():
    check_estimator(rp.PrunedClassifier(max_rules=4), expected_failed_checks=SPARSE_CHECK)


def test_pruning_prism_keeps_its_accuracy(train, unseen):
    rules = Prism().fit(*train).rules_
    pruned = rp.prune(rules, *train).rules
    assert len(pruned) < 0.2 * len(rules)
    assert rp.evaluate(pruned, *unseen).accuracy >= rp.evaluate(rules, *unseen).accuracy - 0.02


def test_the_stylometry_targets(shared):
    folder = shared / "data/stylometry"
    paper = (*rp.read_table(folder / "FIn.isf"), *rp.read_table(folder / "FTst.isf"))
    losses = []
    for X, y, X_test, y_test in (rp.load_novels("female"), rp.load_novels("male"), paper):
        rules = DRSA("gain", "row-order" if X is paper[0] else "strict").fit(X, y).rules_
        pruned = rp.prune(rules, X, y).rules
        assert len(pruned) <= 15
        before, after = (
            rp.evaluate(r, X_test, y_test) for r in (rules.with_policy("vote"), pruned)
        )
        losses.append(before.accuracy - after.accuracy)
    assert np.mean(losses) <= 0.03
    assert rp.evaluate(rp.prune(rules, X, y, max_rules=10).rules, X_test, y_test).correct >= 78


def test_on_many_rows_thresholds_are_finer_than_quantiles():
    x = np.random.default_rng(0).random((6000, 1))
    assert rp.PrunedClassifier().fit(x, x[:, 0] > 0.2457).score(x, x[:, 0] > 0.2457) == 1
