"""Fitting a tree model on a raw table, and taking its rules."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import get_tags

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import encode_column, encode_labels, infer_schema
from ruleprune.core.policies import Mean
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.core.schema import Attribute
from ruleprune.core.times import TIMES
from ruleprune.engine.arrays import Ints
from ruleprune.sources.models import read_forest
from ruleprune.sources.models.forest import LEAF, NO_BRANCH, Nodes
from ruleprune.sources.models.leaves import rules_of_forest

DEEPEST_INNER_NODE = 6

_MOST_CATEGORIES = 64


def rules_of_model(model: Any, X: pd.DataFrame, y: pd.Series, every_node: bool) -> RuleSet:
    """Fit a model, behind an encoder for nominal columns unless it is a pipeline of its own."""
    labels: Any
    if is_regressor(model):
        data = Dataset.for_regression(X, y, None)
        schema, labels = data.schema, data.targets
    else:
        schema = infer_schema(X, y)
        labels, _ = encode_labels(schema, y)
    if not isinstance(model, Pipeline):
        X = pd.DataFrame({each.name: _plain(each, X[each.name]) for each in schema.attributes})
        nominal = [each.name for each in schema.attributes if each.kind != "numeric"]
        fills = X.isna().any(axis=None) and not get_tags(model).input_tags.allow_nan
        model = behind_encoder(model, nominal, bool(fills))
    forest, columns = read_forest(model.fit(X, labels), X, schema.classes)
    n_leaves = sum(int((tree.left == LEAF).sum()) for tree in forest.trees)
    if every_node:
        inner = [top for tree in forest.trees for top in _tops(tree)]
        forest = replace(forest, trees=[*forest.trees, *inner])
    rules = rules_of_forest(forest, columns)
    if every_node and isinstance(forest.policy, Mean):  # A value of 0 would count in the mean.
        rules = replaced(rules, weights=np.arange(len(rules)) < n_leaves)
    # The model saw dates as seconds.
    attributes = [
        schema[each.name] if schema[each.name].dtype in TIMES else each
        for each in rules.schema.attributes
    ]
    return replaced(rules, schema=replace(schema, attributes=tuple(attributes)))


def _plain(attribute: Attribute, column: pd.Series) -> Any:
    """Return floats, or objects with NaN for what is missing: what every encoder takes."""
    values = encode_column(attribute, column)
    if attribute.kind == "numeric":
        return values
    positions = np.nan_to_num(values, nan=-1).astype(np.int64)
    return pd.Series(np.fromiter([*attribute.values, np.nan], object)[positions], dtype=object)


def behind_encoder(model: Any, nominal: list[Any], fills: bool) -> Pipeline:
    """Put a model behind a one-hot encoder of some columns; medians may fill the others' gaps."""
    encoder = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    rest = SimpleImputer(strategy="median", keep_empty_features=True) if fills else "passthrough"
    return make_pipeline(ColumnTransformer([("nominal", encoder, nominal)], remainder=rest), model)


def _tops(tree: Nodes) -> list[Nodes]:
    """Return, for each depth, a tree whose leaves are the inner nodes there.

    They score nothing, so the set still predicts as the model does.
    """
    level: Ints = np.zeros(1, np.int64)
    tops, reached = [], level
    for _ in range(DEEPEST_INNER_NODE):
        children = np.concatenate([tree.left[level], tree.right[level]])
        level = children[children >= 0]
        level = level[tree.left[level] != LEAF]
        if not len(level):
            break
        reached = np.concatenate([reached, level])
        tops.append(_part(tree, reached, len(level)))
    return tops


def _part(tree: Nodes, nodes: Ints, n_leaves: int) -> Nodes:
    """Return the tree of some nodes, the last of which become its only leaves."""
    number = pd.Index(nodes)
    left, right = (number.get_indexer(child[nodes]) for child in (tree.left, tree.right))
    left, right = (np.where(child < 0, NO_BRANCH, child) for child in (left, right))
    left[-n_leaves:] = LEAF
    inner = nodes[:-n_leaves].tolist()
    return replace(
        tree,
        left=left,
        right=right,
        feature=tree.feature[nodes],
        cut=tree.cut[nodes],
        missing_left=tree.missing_left[nodes],
        scores=np.zeros((len(nodes), tree.scores.shape[1])),
        categories={
            at: tree.categories[node] for at, node in enumerate(inner) if node in tree.categories
        },
    )
