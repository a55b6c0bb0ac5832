"""Baselines, test tables, discretisation, policies, and what users' code may touch."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import ruleprune as rp
from inducers import DRSA, Prism
from ruleprune.progress import progress_bars
from tests.experiments.studies import signal_table

TRAIN, TEST = signal_table(), signal_table(1)
GIVEN = {"t": (*TRAIN, *TEST)}


def run(*parts, **settings):
    return rp.run_experiment(rp.Study(*parts, sizes=[4], **settings), n_jobs=1)


def chosen(results):
    return results.scores[results.scores["max_rules"].isna()].reset_index(drop=True)


def editing_ranking(X, y, rules):
    X.iloc[:, :] = 0
    y.iloc[:] = y.iloc[::-1].to_numpy()
    return np.random.rand(X.shape[1])  # noqa: NPY002


class EditingStep:
    def apply(self, rules, X, y):
        editing_ranking(X, y, rules)
        return np.random.rand(len(rules)) < 0.5  # noqa: NPY002


class EditingSource(DRSA):
    def fit(self, X, y):
        super().fit(X.copy(), y.copy())
        editing_ranking(X, y, None)
        return self


def test_users_code_neither_touches_other_methods_nor_escapes_the_seed():
    tables, recipes = {"t": signal_table()}, {"edits": [EditingStep()], "qm": "qm"}
    first, again = (
        run(tables, {"drsa": EditingSource()}, [editing_ranking, "relief_f"], recipes, folds=2)
        for _ in range(2)
    )
    pd.testing.assert_frame_equal(first.scores, again.scores)
    alone = run({"t": signal_table()}, ["drsa"], ["relief_f"], ["qm"], folds=2)
    pd.testing.assert_frame_equal(first.select(ranking="relief_f").scores, alone.scores)


def test_sources_are_compared_under_one_policy_and_abstentions_show():
    parts = GIVEN, ["drsa", "prism"], ["mrevm"], ["unpruned"]
    usual, own = run(*parts), run(*parts, policy="own")
    assert chosen(usual)[["policy", "abstained"]].to_numpy().tolist() == [["vote", 0]] * 2
    left_open = pd.isna(DRSA().fit(*TRAIN).rules_.predict(TEST[0])).mean()
    assert chosen(own)["abstained"].tolist() == [left_open, 0]
    assert left_open > 0
    assert "abstained" in repr(own)
    assert "Abstentions at the chosen size" in own.to_latex()


@pytest.mark.parametrize("weights", ["length", "support", "laplace"])
def test_vote_weights(weights):
    results = run(GIVEN, ["drsa"], recipes={"all": {"vote_weights": weights}})
    rules = DRSA().fit(*TRAIN).rules_
    rules = rules.with_policy("vote", 1 / rules.lengths if weights == "length" else weights, "no")
    assert results.predictions()["all"].tolist() == rules.predict(TEST[0]).tolist()
    area = metrics.roc_auc_score(TEST[1], rules.predict_proba(TEST[0])[:, 1].round(12))
    assert chosen(results)["auc"].item() == pytest.approx(area)


def test_a_baseline_is_scored_on_the_stored_folds_as_scikit_learn_scores_it():
    X, y = TRAIN
    model = LogisticRegression()
    results = run({"t": TRAIN}, ["tree"], recipes=["unpruned"], baselines={"lr": model}, folds=3)
    baseline = results.select(method="lr")
    assert sorted(results.folds["row"]) == list(range(60))
    for fold, rows in results.folds.groupby("fold")["row"]:
        model.fit(X.drop(rows), y.drop(rows))
        truth, predicted = y[rows], model.predict(X.loc[rows])
        assert results.predictions()["lr"]["t", 0, fold].tolist() == predicted.tolist()
        recalls = metrics.recall_score(truth, predicted, average=None)
        assert chosen(baseline).loc[fold, ["mcc", "g_mean", "auc"]].tolist() == pytest.approx(
            [
                metrics.matthews_corrcoef(truth, predicted),
                recalls.prod() ** 0.5,
                metrics.roc_auc_score(truth, model.decision_function(X.loc[rows])),
            ]
        )
        found = baseline.recalls.query(f"fold == {fold} and max_rules == 4")
        assert found["recall"].tolist() == pytest.approx(recalls)
    assert results.matrix(metric="rules")["lr"].isna().all()
    assert (results.matrix(metric="seconds") > 0).all(axis=None)


def test_a_baseline_takes_words_and_gaps():
    X = TRAIN[0].assign(word=TRAIN[1].mask(TRAIN[0].a0 < 2), a1=TRAIN[0].a1.mask(TRAIN[0].a2 < 5))
    baselines = ["sklearn.naive_bayes:GaussianNB", "sklearn.svm:LinearSVC", Prism()]
    results = run(
        {"t": (X, TRAIN[1])}, ["tree"], recipes=["unpruned"], baselines=baselines, folds=2
    )
    assert results.matrix(metric="auc").shape == (1, 4)
    assert (results.matrix() > 0.8).all(axis=None)


def test_several_test_tables_score_as_each_does_alone():
    tests = {"near": TEST, "far": signal_table(2, 30)}
    parts = ["drsa"], ["mrevm"], ["attributes", "length"]
    both = run({"t": {"data": TRAIN, "test": tests}}, *parts, optimistic=True)
    for name, test in tests.items():
        alone = run({f"t: {name}": (*TRAIN, *test)}, *parts, optimistic=True)
        for table in ("scores", "sweeps", "rankings", "folds", "outputs"):
            found = getattr(both.select(table=f"t: {name}"), table)
            pd.testing.assert_frame_equal(found, getattr(alone, table))


def test_discretisation_is_a_factor_that_is_fitted_on_the_training_part():
    cuts = {"width": {"bins": 3}, "thirds": rp.Discretizer("frequency", 3), "none": "none"}
    results = run(GIVEN, ["prism"], recipes=["unpruned", "length"], discretise=cuts, policy="own")
    for name, method in [("width", "width"), ("thirds", "frequency"), ("none", "mdl")]:
        expected = Prism(discretise=method, bins=3).fit(*TRAIN).predict(TEST[0])
        assert results.predictions()[f"{name} / unpruned"].tolist() == expected.tolist()
    pairs = results.compare(against="width").query("first == 'width / length'")
    assert pairs["second"].tolist() == ["thirds / length", "none / length"]


def test_a_sweep_without_a_floor_keeps_all_that_it_recalls():
    recipes = {"short": {"sweep": "length", "floor": False, "metric": "mcc"}}
    sweeps = run(GIVEN, ["drsa"], recipes=recipes, policy="own").sweeps
    rules = DRSA().fit(*TRAIN).rules_
    expected = rp.sweep(rules, None, *TEST, "length", floor=False, metric="mcc").table
    assert sweeps["rules"].tolist() == [(rules.lengths <= n).sum() for n in sweeps["step"]]
    assert sweeps["score"].tolist() == expected["mcc"].tolist()


def test_progress_is_written_as_lines_where_there_is_no_terminal(capsys):
    with progress_bars():
        run({"t": TRAIN}, ["tree"], recipes=["unpruned"], folds=2)
    lines = [line.partition(" done")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["Running the study: 1 of 2", "Running the study: 2 of 2"]


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"policy": "votes"}, "policy must be one of"),
        ({"against": "infogain"}, "against must be one of"),
        ({"discretise": ["entropy"]}, "discretisation 'entropy'"),
        ({"baselines": ["sklearn.linear_model:Ridge"]}, "give a classifier"),
        ({"recipes": {"a": {"vote_weights": "long"}}}, "vote_weights is 'equal'"),
        ({"recipes": {"a": {"sweep": "qm", "metric": "rmse"}}}, "rmse is for a number"),
    ],
)
def test_mistakes_are_named_before_any_work(settings, message):
    with pytest.raises(rp.RulePruneError, match=message):
        rp.Study(GIVEN, ["tree"], **settings)
