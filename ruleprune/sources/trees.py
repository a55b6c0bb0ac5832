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
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.core.schema import Attribute
from ruleprune.core.times import TIMES
from ruleprune.sources.models import read_forest
from ruleprune.sources.models.leaves import rules_of_forest

_MOST_CATEGORIES = 64


def rules_of_model(model: Any, X: pd.DataFrame, y: pd.Series) -> RuleSet:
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
    rules = rules_of_forest(forest, columns)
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
