"""Studies whose target is a number."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyRegressor

import ruleprune as rp
from ruleprune import PrunedRegressor, RulePruneError, Study
from tests.experiments.studies import assert_same, write_table
from tests.regression.test_pruning_numbers import NOISE, STEPS, X

y = (STEPS + NOISE).rename("price")
TABLES = {"houses": (X, y)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def results(folder):
    study = Study(
        TABLES | {"tested": (X[:200], y[:200], X[200:], y[200:])},
        {"rules": PrunedRegressor(max_rules=2)},
        baselines={"mean": DummyRegressor()},
        folds=2,
        sizes=[1, 2],
        task="regression",
    )
    return rp.run_experiment(study, folder, n_jobs=1)


def test_the_figures_are_those_of_the_held_out_predictions(results):
    predicted = results.predictions().loc["houses", 0, 1]["automatic"].astype(float)
    truth = y[predicted.index.get_level_values("row")]
    assert predicted.index.get_level_values("truth").astype(float).tolist() == truth.tolist()
    row = results.scores.query("table == 'houses' and fold == 1 and source == 'rules'").iloc[0]
    scorers = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert row[["r2", "rmse", "mae"]].tolist() == pytest.approx(
        [s(truth, predicted) for s in scorers]
    )
    assert (row["n_train"], row["n_test"]) == (200, 200)


def test_r2_is_the_usual_metric_and_rises_with_the_size(results):
    one, two = (results.matrix(size) for size in (1, 2))
    assert (one["automatic"] < two["automatic"]).all() and (two["automatic"] > 0.9).all()
    np.testing.assert_allclose(two["mean"], 0, atol=0.1)
    assert all(word in str(results.tables()) for word in ("R² at the chosen size", "RMSE", "MAE"))
    with pytest.raises(RulePruneError, match="is for classes"):
        results.summary(metric="accuracy")


def test_the_results_are_stored_and_reported(results, folder, tmp_path):
    assert_same(rp.read_results(folder), results)
    rp.write_report(results, tmp_path / "study.html")
    for path in (tmp_path / "study.html", folder / "tables.md"):
        assert "RMSE at the chosen size" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"rankings": ["info_gain"]}, "compares classes"),
        ({"discretise": ["mdl"]}, "where the class changes"),
        ({"sources": ["drsa"]}, "must be one of 'tree'"),
        ({"baselines": ["sklearn.svm:SVC"]}, "give a regressor"),
        ({"tables": {"towns": (X[["area"]], X["town"])}}, "town"),
    ],
)
def test_what_needs_classes_is_refused(settings, reason):
    with pytest.raises(RulePruneError, match=reason):
        Study(**{"tables": TABLES, "sources": ["pruned-regressor"]} | settings, task="regression")


def test_a_run_does_not_write_over_its_table(tmp_path):
    (tmp_path / "cells").mkdir()
    path = write_table(tmp_path / "scores.csv", X, y)
    before = path.read_bytes()
    study = Study([path], [PrunedRegressor(max_rules=1)], holdout=0.5, task="regression")
    with pytest.raises(rp.InputError, match="is also an input"):
        rp.run_experiment(study, tmp_path, n_jobs=1)
    assert path.read_bytes() == before
