import numpy as np
import pytest
from sklearn import ensemble

from ruleprune import from_model, read_rules, write_rules
from ruleprune.core.ruleset import packed
from ruleprune.sources.models.nodes import all_nodes
from tests.adapters import checks


def notes(rules):
    return packed(rules).printed.notes["model"]


def columns(matrix):
    return sorted(map(bytes, matrix.toarray().astype(bool).T))


@pytest.mark.parametrize("make", [ensemble.RandomForestClassifier, ensemble.RandomForestRegressor])
def test_every_node_has_the_rows_of_the_models_own(make, tmp_path):
    X, y = checks.numbers(3, missing=True)
    model = make(3, random_state=0).fit(X, y)
    write_rules(from_model(model, X), tmp_path / "model.json")
    leaves = read_rules(tmp_path / "model.json")
    nodes, expected = all_nodes(leaves), []
    # Not by decision_path, which in scikit-learn 1.6 sends missing values the wrong way.
    for tree, reached in zip(model, model.apply(X).T, strict=True):
        rows = reached == np.arange(tree.tree_.node_count)[:, None]
        left, right = tree.tree_.children_left, tree.tree_.children_right
        for node in np.flatnonzero(left > 0)[::-1]:
            rows[node] = rows[left[node]] | rows[right[node]]
        expected += map(bytes, rows[1:])
    assert columns(nodes.covers(X)) == sorted(expected)
    assert list(nodes[: len(leaves)]) == list(leaves)
    assert nodes.ids.tolist() == list(range(len(nodes)))
    np.testing.assert_array_equal(nodes.predict(X), leaves.predict(X))
    tops = all_nodes(leaves, max_depth=1)[len(leaves) :]
    assert tops.lengths.tolist() == [1] * 6
    assert len(all_nodes(leaves[1:])) == len(leaves) - 1


def test_nodes_of_a_booster_with_categories():
    lgb = pytest.importorskip("lightgbm")
    X, y = checks.mixed()
    X = checks.with_categories(X).assign(odd=y + X["count"] > 1)
    options = {"n_estimators": 5, "min_data_per_group": 5, "cat_smooth": 1, "n_jobs": 1}
    model = lgb.LGBMClassifier(verbose=-1, **options).fit(X, y)
    leaves = from_model(model, X)
    nodes, frame = all_nodes(leaves), model.booster_.trees_to_dataframe()
    assert sorted(nodes.covers(X).sum(axis=0)) == sorted(frame["count"][frame["node_depth"] > 1])
    assert (nodes.lengths == 1).sum() >= 10
    np.testing.assert_array_equal(nodes.predict_proba(X), leaves.predict_proba(X))


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (ensemble.RandomForestClassifier(2), "log_loss"),
        (ensemble.RandomForestRegressor(2, criterion="poisson"), "poisson"),
        (ensemble.BaggingRegressor(n_estimators=2), "squared_error"),
        (ensemble.GradientBoostingRegressor(n_estimators=2, loss="huber"), None),
        (ensemble.HistGradientBoostingRegressor("gamma", max_iter=2), "gamma"),
    ],
)
def test_scikit_learns_loss_is_noted(model, loss):
    X, y = checks.numbers()
    assert notes(from_model(model.fit(X, y + 1), X)) == {"loss": loss}


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_tweedie_booster_with_an_offset(library, tmp_path):
    module, (X, y) = pytest.importorskip(library), checks.numbers(4)
    offset, options = np.linspace(-1, 1, len(y)), {"tweedie_variance_power": 1.3, "n_jobs": 1}
    if library == "lightgbm":
        model = module.LGBMRegressor(objective="tweedie", n_estimators=3, verbose=-1, **options)
        model.fit(X, y, init_score=offset).booster_.save_model(tmp_path / "model.json")
        expected = model.predict(X, raw_score=True)
    else:
        model = module.XGBRegressor(objective="reg:tweedie", n_estimators=3, **options)
        model.fit(X, y, base_margin=offset).save_model(tmp_path / "model.json")
        expected = model.predict(X, output_margin=True, base_margin=offset) - offset
    for rules in from_model(model, X), read_rules(tmp_path / "model.json", data=X):
        assert (notes(rules)["loss"], notes(rules)["power"]) == ("tweedie", 1.3)
        start = rules.intercept if notes(rules).get("offset_replaces_start") else 0
        np.testing.assert_allclose(np.log(rules.predict(X)) - start, expected, atol=1e-5)


def test_lightgbms_zero_is_zero_unless_the_rows_are_as_small():
    lgb = pytest.importorskip("lightgbm")
    X = np.tile([-0.5, 0, 0.5], 40)[:, None]
    model = lgb.LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(X, [5, 0, 9] * 40)
    tests = [test for rule in from_model(model) for test in rule.conditions]
    assert {end for test in tests for part in test.as_intervals() for end in part[:2]} == {
        -np.inf,
        0,
        np.inf,
    }
    X[0] = 1e-40
    np.testing.assert_allclose(from_model(model, X).predict(X), model.predict(X))
