import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import inducers
from ruleprune.plugins import load_inducer

METHODS = {
    "prism": "Prism",
    "prism-stc": "PrismSTC",
    "edri": "EDRI",
    "rules": "Rules",
    "rrules": "RRules",
    "drsa": "DRSA",
    "domlem": "DomLEM",
    "lem2": "LEM2",
    "modlem": "MODLEM",
    "car": "ClassAssociationRules",
}


@pytest.fixture(params=METHODS.values())
def inducer(request):
    return getattr(inducers, request.param)()


@pytest.fixture
def iris():
    X, y = load_iris(return_X_y=True, as_frame=True)
    names = ["setosa", "versicolor", "virginica"]
    return X, pd.Series(pd.Categorical.from_codes(y, names, ordered=True))


def test_every_inducer_is_registered():
    assert {name: load_inducer(name).__name__ for name in METHODS} == METHODS
    assert sorted(inducers.__all__) == sorted([*METHODS.values(), "AssociationRules"])


@pytest.mark.filterwarnings("ignore::ruleprune.RulePruneWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_checks_of_scikit_learn(inducer):
    results = check_estimator(inducer, on_fail=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert not failed


def test_a_grid_search_over_a_pipeline(inducer, iris):
    pipeline = make_pipeline(SimpleImputer(), inducer)
    grid = {f"{pipeline.steps[-1][0]}__nominal": [(), ["x3"]]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*iris)
    assert search.best_score_ > 0.6
    assert len(search.best_estimator_[-1].rules_)


def test_pickling_and_refitting_keep_the_rules(inducer, iris):
    X, y = iris
    copy = pickle.loads(pickle.dumps(inducer.fit(X, y)))
    inducer.fit(X[::2], y[::2]).fit(X, y)
    assert list(copy.rules_) == list(inducer.rules_)
    assert np.array_equal(copy.predict_proba(X), inducer.predict_proba(X[X.columns[::-1]]))


def test_a_row_that_no_rule_covers_gets_a_label_and_probabilities(inducer, iris):
    X, y = iris[0][60:], iris[1][60:]
    blank = X[:1] * np.nan
    assert inducer.fit(X, y).rules_.covers(blank).nnz == 0
    assert inducer.predict(blank).tolist() == ["virginica"]
    assert inducer.predict_proba(blank).sum() == pytest.approx(1)


def test_inducers_vote_together(iris):
    voters = [(name, getattr(inducers, name)()) for name in METHODS.values()]
    assert VotingClassifier(voters, voting="soft").fit(*iris).score(*iris) > 0.9
