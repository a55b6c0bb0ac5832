import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ruleprune import RulePruneError, from_model
from tests.adapters import checks

lgb = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def classifier(**options):
    usual = {"n_estimators": 4, "min_child_samples": 8, "min_data_per_group": 5, "n_jobs": 1}
    return lgb.LGBMClassifier(verbose=-1, **usual | options)


def assert_same_leaves(rules, model, rows, given):
    places = []
    for tree in model.booster_.dump_model()["tree_info"]:
        place, waiting = {}, [tree["tree_structure"]]
        while waiting:
            node = waiting.pop()
            if "left_child" in node:
                waiting += [node["right_child"], node["left_child"]]
            else:
                place[node.get("leaf_index", 0)] = len(place)
        places.append(place)
    checks.assert_same_leaves(rules, rows, model.predict(given, pred_leaf=True), places)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"zero_as_missing": True},
        {"use_missing": False, "sigmoid": 0.7},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"min_child_samples": 200},
    ],
)
def test_rules_reach_the_same_leaves(options, n_classes):
    X, y = checks.numbers(n_classes, missing=True)
    model = classifier(**options).fit(X, np.array(["p", "q", "r"])[y])
    rules = from_model(model, X)
    rows = checks.hard_rows(rules, X)
    assert_same_leaves(rules, model, rows, rows)
    np.testing.assert_allclose(rules.predict_proba(rows), model.predict_proba(rows), atol=1e-12)
    np.testing.assert_array_equal(rules.predict(rows), model.predict(rows))


@pytest.mark.parametrize("ordered", [False, True])
def test_categories_match_by_value(ordered):
    X, y = checks.mixed(3)
    X = checks.with_categories(X).rename(columns={"petal width": "width"})
    X["code"] = X["code"].cat.as_ordered() if ordered else X["code"]
    model = classifier(max_cat_to_onehot=2, cat_smooth=1).fit(X, y)
    rules = from_model(model, X if ordered else None)
    X["colour"] = X["colour"].cat.set_categories(["new", *checks.COLOURS[::-1]])
    rows = checks.hard_rows(rules, X, extra=[("colour", "new")])
    assert {"colour", "code"} <= set(rules.attributes)
    assert_same_leaves(rules, model, rows, rows)
    if ordered:
        with pytest.raises(RulePruneError, match="Pass the training frame"):
            from_model(model)


def test_categories_given_as_codes():
    X, y = checks.numbers(missing=True)
    X["count"] = 20 * (X["count"] + 2)
    model = classifier(cat_smooth=1).fit(X.to_numpy(), y, categorical_feature=[2])
    rules = from_model(model, X)
    rows = checks.hard_rows(rules, X, extra=[("count", -1.0), ("count", 400.0)])
    rows = pd.concat([rows, *(rows.assign(count=rows["count"] + by) for by in (-0.4, 0.6))])
    assert_same_leaves(rules, model, rows, rows.to_numpy())


def test_behind_a_scaler():
    X, y = checks.numbers(missing=True)
    model = make_pipeline(StandardScaler(), classifier(zero_as_missing=True)).fit(X, y)
    rules = from_model(model, X)
    rows = checks.hard_rows(rules, X)
    assert_same_leaves(rules, model[-1], rows, model[0].transform(rows))


def test_a_booster_stops_at_its_best_round():
    X, y = checks.numbers()
    booster = lgb.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 1, "num_threads": 1},
        lgb.Dataset(X[:200], y[:200]),
        valid_sets=[lgb.Dataset(X[200:], y[200:])],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    np.testing.assert_allclose(from_model(booster, X).predict_proba(X)[:, 1], booster.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"objective": "multiclassova"}, "not 'multiclassova'"), ({"linear_tree": True}, "linear")],
)
def test_what_is_no_sum_of_leaves_is_refused(options, message):
    with pytest.raises(RulePruneError, match=message):
        from_model(classifier(**options).fit(*checks.numbers(3)))
