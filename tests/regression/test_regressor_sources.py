"""`PrunedRegressor` on the rules of a model, or on ready ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ruleprune import (
    Attribute,
    Condition,
    PrunedClassifier,
    PrunedRegressor,
    Rule,
    RulePruneError,
    RuleSet,
    Schema,
)
from ruleprune.sources.inducing import load_source

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "area": rng.integers(20, 200, 300),
        "age": np.where(rng.random(300) < 0.1, np.nan, rng.integers(0, 80, 300)),
        "town": rng.choice(["north", "south", "east"], 300),
    }
)
STEPS = (100 + 40 * (X["area"] > 120) - 25 * (X["town"] == "east")).rename("price")
SLOPE = (100 + 0.5 * X["area"] - 25 * (X["town"] == "east")).rename("price")
FOREST = RandomForestRegressor(4, max_depth=4)
EAST = Condition("town", "=", "east")


@pytest.mark.parametrize(
    "source",
    ["tree", FOREST, HistGradientBoostingRegressor("poisson", max_iter=5, max_depth=3)],
    ids=["name", "forest", "poisson"],
)
def test_a_model_is_fitted_on_the_raw_table(source):
    model = PrunedRegressor(source, max_rules=4).fit(X, STEPS)
    assert len(model.rules_) <= 4
    assert (model.rules_.schema.target, model.score(X, STEPS) > 0.99) == ("price", True)


@pytest.mark.parametrize("name", ["tree", "forest", "extra-trees", "boosting"])
def test_a_name_stands_for_the_tasks_model(name):
    assert type(load_source(name, "regression")).__name__.endswith("Regressor")
    assert type(load_source(name)).__name__.endswith("Classifier")


@pytest.mark.parametrize("metric", [None, "fidelity"])
@pytest.mark.parametrize(
    "source", [FOREST, RuleSet([Rule([EAST], -20)], policy="sum", intercept=150)], ids=range(2)
)
def test_linear_terms_join_the_rules_of_a_source(source, metric):
    model = PrunedRegressor(source, max_rules=2, linear=True, metric=metric).fit(X, SLOPE)
    follows_one_rule = isinstance(source, RuleSet) and metric == "fidelity"
    assert any(rule.linear for rule in model.rules_) != follows_one_rule
    assert (model.score(X, SLOPE) > 0.9) != follows_one_rule


@pytest.mark.parametrize("policy", ["first", "mean"])
def test_a_set_that_abstains_falls_back_on_the_mean(policy):
    rules = RuleSet([Rule([EAST], 90)], policy=policy, task="regression")
    predicted = PrunedRegressor(rules, keep_policy=True).fit(X, STEPS).predict(X)
    np.testing.assert_allclose(predicted, np.where(X["town"] == "east", 90, STEPS.mean()))
    with pytest.raises(RulePruneError, match="linear or keep_policy"):
        PrunedRegressor(rules, keep_policy=True, linear=True).fit(X, STEPS)


@pytest.mark.parametrize("linear", [False, True])
def test_a_book_with_a_derived_attribute_is_refined(linear):
    doubled = Attribute("area * 2", expression="area * 2")
    schema = Schema(
        [doubled, Attribute("town", "nominal", ["east", "north", "south"])], (), task="regression"
    )
    either = [[EAST], [Condition("area * 2", "<", 0)]]
    book = [
        Rule([Condition("area * 2", ">", 200)], 1, name="large", meta={"owner": "sales"}),
        Rule(either, -1, name="cheap"),
    ]
    model = PrunedRegressor(RuleSet(book, schema, "sum"), max_rules=2, refine=True, linear=linear)
    # Refitting the book as it stands gives 0.75.
    assert model.fit(X, STEPS).score(X, STEPS) > 0.99


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PrunedRegressor(DecisionTreeClassifier()), "is for classification"),
        (PrunedRegressor(RuleSet([Rule([EAST], "low")])), "is for classification"),
        (PrunedClassifier(DecisionTreeRegressor()), "is for regression"),
        (PrunedRegressor("prism"), "extra-trees"),
        (PrunedRegressor("tree", forbid=["twon"]), "'town'"),
    ],
    ids=range(5),
)
def test_refusals(model, message):
    with pytest.raises(RulePruneError, match=message):
        model.fit(X, STEPS)
