from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ruleprune import RulePruneError, from_model
from ruleprune.io.stored import dump_rules, parse_rules
from tests.adapters import checks

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
LABELS = np.array(["no", "yes", "maybe"])
SHALLOW = DecisionTreeClassifier(max_depth=3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "missing"),
    [
        (DecisionTreeClassifier(), True),
        (ExtraTreeClassifier(class_weight="balanced"), False),
        (ensemble.RandomForestClassifier(4, max_depth=6), True),
        (ensemble.ExtraTreesClassifier(4, max_depth=5), True),
        (ensemble.BaggingClassifier(SHALLOW, 5, max_features=2, bootstrap_features=True), True),
        (ensemble.AdaBoostClassifier(SHALLOW, n_estimators=5), False),
        (ensemble.GradientBoostingClassifier(n_estimators=4), False),
        (ensemble.GradientBoostingClassifier(n_estimators=4, init="zero", subsample=0.5), False),
    ],
)
def test_rules_reach_the_same_leaves(model, missing, n_classes):
    X, y = checks.numbers(n_classes, missing)
    model = clone(model).set_params(random_state=0).fit(X, LABELS[y])
    rules = parse_rules(dump_rules(from_model(model, X)))
    rows = checks.hard_rows(rules, X, missing)
    members = getattr(model, "estimators_", [model])
    trees = members.ravel() if isinstance(members, np.ndarray) else members
    inputs = [rows.iloc[:, chosen] for chosen in getattr(model, "estimators_features_", [])]
    checks.assert_same_leaves_as_trees(rules, rows, trees, inputs or repeat(rows))
    checks.assert_same_predictions(rules, model, rows)


def histogram_leaves(model, rows):
    """Let each tree predict the numbers of its nodes."""
    table, known = model._preprocess_X(rows, reset=False), model._bin_mapper
    leaves, places = [], []
    for predictor in np.ravel(model._predictors):
        nodes = predictor.nodes
        values, nodes["value"] = nodes["value"].copy(), np.arange(len(nodes))
        leaves.append(predictor.predict(table, *known.make_known_categories_bitsets(), 1))
        nodes["value"] = values
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
        places.append(checks.left_to_right(left, nodes["right"].tolist()))
    return np.transpose(leaves), places


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("categorical", [False, True])
def test_histogram_booster(n_classes, categorical):
    X, y = checks.mixed(n_classes) if categorical else checks.numbers(n_classes, missing=True)
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=4,
        min_samples_leaf=8,
        categorical_features=["colour", "code"] if categorical else None,
    ).fit(X, y)
    rules = from_model(model)
    rows = checks.hard_rows(rules, X, extra=[("colour", "new"), ("code", 7)] * categorical)
    checks.assert_same_leaves(rules, rows, *histogram_leaves(model, rows))
    checks.assert_same_predictions(rules, model, rows)
    assert ("colour" in rules.attributes) == categorical


def test_exponential_loss():
    X, y = checks.numbers()
    model = ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5).fit(
        X[9:], y[9:]
    )
    checks.assert_same_predictions(from_model(model), model, X)


def test_bagged_trees_that_have_not_seen_every_class():
    X, y = checks.numbers(3)
    model = ensemble.BaggingClassifier(max_samples=3, random_state=0).fit(X, y)
    checks.assert_same_predictions(from_model(model), model, X)


def test_thresholds_follow_float32():
    rules = from_model(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    assert rules.predict([[0.5], [0.5 + 1e-9], [0.5 + 1e-7]]).tolist() == [0, 0, 1]
    rules = from_model(DecisionTreeClassifier().fit([[0.1], [0.2]], [0, 1]))
    assert rules.predict([[0.15]]).tolist() == [1]
    assert repr(rules[0]) == "IF x0 < 0.15 THEN class = 0"


def test_a_short_threshold_is_kept_as_it_is():
    model = ensemble.HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=1)
    rules = from_model(model.fit([[0], [1]], [0, 1]))
    assert rules[0].conditions[0].intervals == ((-np.inf, 0.5, False, False),)


def test_a_split_on_being_missing():
    model = DecisionTreeClassifier().fit([[0], [1], [np.nan], [np.nan]], [0, 0, 1, 1])
    assert [repr(rule.conditions) for rule in from_model(model)] == [
        "(x0 is present,)",
        "(x0 is missing,)",
    ]


def test_boolean_columns_are_tested_by_value():
    X = pd.DataFrame({"smokes": [True, True, False]})
    rules = from_model(DecisionTreeClassifier().fit(X, ["ill", "ill", "well"]), X)
    assert repr(rules[0]) == "IF smokes = False THEN class = well"
    assert rules.predict(X.astype(int)).tolist() == ["ill", "ill", "well"]


def test_a_tree_that_is_one_leaf():
    rules = from_model(DecisionTreeClassifier().fit([[1], [2]], ["a", "a"]))
    assert (len(rules), rules.n_conditions, rules.predict([[5]]).tolist()) == (1, 0, ["a"])


def test_a_chain_2000_deep():
    X, y = np.arange(2001.0)[:, None], np.arange(2001) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2000
    rules = from_model(model, X)
    assert rules.lengths.max() == 1
    checks.assert_same_leaves_as_trees(rules, X, [model], [X])


def test_names_come_from_the_model_or_else_from_x():
    X, y = checks.numbers()
    named, bare = clone(SHALLOW).fit(X, y), clone(SHALLOW).fit(X.to_numpy(), y)
    assert from_model(named, X.assign(y=y).iloc[:, ::-1]).schema.names == tuple(X)
    assert from_model(bare, X).schema.names == tuple(X)
    assert from_model(bare).schema.names == ("x0", "x1", "x2")


def test_a_search_gives_its_best_model():
    X, y = checks.numbers()
    search = GridSearchCV(SHALLOW, {"max_depth": [1, 2]}, cv=2).fit(X, y)
    checks.assert_same_predictions(from_model(search, X), search, X)


def test_a_model_that_predicts_in_its_own_way_is_noticed():
    class Contrary(DecisionTreeClassifier):
        def predict_proba(self, X):
            return super().predict_proba(X)[:, ::-1]

    X, y = checks.numbers()
    with pytest.raises(RulePruneError, match="different probabilities on 150 of 150 rows"):
        from_model(Contrary().fit(X, y), X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "from LogisticRegression"),
        (ensemble.BaggingClassifier(LogisticRegression(), 1), "made of LogisticRegression"),
        (ensemble.GradientBoostingClassifier(n_estimators=1, init=clone(SHALLOW)), "without init"),
    ],
)
def test_models_without_rules_are_refused(model, message):
    with pytest.raises(RulePruneError, match=message):
        from_model(model.fit([[0], [1]] * 9, [0, 1] * 9))


def test_wrong_arguments_are_refused():
    X, y = checks.numbers()
    model = clone(SHALLOW).fit(X, y)
    for arguments, options, message in [
        ([SHALLOW], {}, "not fitted"),
        ([None], {}, "from NoneType"),
        ([X.to_numpy()], {}, "from ndarray"),
        ([model, X.rename(columns={"count": "counts"})], {}, "'count', which X lacks.*'counts'"),
        ([model, X.to_numpy()[:, :2]], {}, "2 columns, but the model was fitted on 3"),
        ([model], {"classes": ["a"]}, "1 labels, but the model has 2"),
        ([clone(SHALLOW).fit(X, np.c_[y, y])], {}, "several targets"),
    ]:
        with pytest.raises(RulePruneError, match=message):
            from_model(*arguments, **options)
