"""Following each feature through scikit-learn's transformers and encoders."""

from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from sklearn import config_context, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline

from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, warn
from ruleprune.sources.models.features import Feature, Scaler


def after_ordinal(encoder: Any, features: list[Feature]) -> list[Feature]:
    """Return what an ``OrdinalEncoder`` makes of features."""
    table = np.asarray(_every_category(encoder), float)
    unknown = np.nan if encoder.unknown_value is None else encoder.unknown_value
    results = []
    for feature, categories, column in zip(features, encoder.categories_, table.T, strict=True):
        known, missing_at = _present(categories, feature)
        codes = dict(zip(known.values(), column[list(known)].tolist(), strict=True))
        missing = unknown if missing_at is None else column[missing_at]
        results.append(feature.encoded(list(codes), codes, missing, unknown))
    return [replace(result, dtype=np.dtype(encoder.dtype)) for result in results]


def after_one_hot(encoder: Any, features: list[Feature]) -> list[Feature]:
    """Return what a ``OneHotEncoder`` makes of features."""
    table = csc_array(_every_category(encoder))
    hot_rows = iter(np.split(table.indices, table.indptr[1:-1]))
    results = []
    for at, feature in enumerate(features):
        known, missing_at = _present(encoder.categories_[at], feature)
        values, like_unknown = list(known.values()), _stand_in_for_unknown(encoder, at)
        for _ in range(encoder._n_features_outs[at]):
            hot = set(next(hot_rows).tolist())
            other = int(like_unknown in hot)
            codes = {
                known[row]: int(row in hot) for row in known.keys() & (known if other else hot)
            }
            missing = other if missing_at is None else int(missing_at in hot)
            results.append(feature.encoded(values, codes, missing, other))
    dtype = np.dtype(encoder.dtype)
    return [replace(result, dtype=dtype, sparse=encoder.sparse_output) for result in results]


def _every_category(encoder: Any) -> Any:
    """Encode a table whose row i holds the i-th category of each column."""
    n_rows = max(map(len, encoder.categories_))
    names = getattr(encoder, "feature_names_in_", range(encoder.n_features_in_))
    columns = (pd.Series(np.resize(each, n_rows), dtype=each.dtype) for each in encoder.categories_)
    return encoder.transform(pd.DataFrame(dict(zip(names, columns, strict=True))))


def _present(categories: Any, feature: Feature) -> tuple[dict[int, Hashable], int | None]:
    """Return the categories that are values, by position, and the position of the missing one."""
    is_missing = pd.isna(categories)
    missing = np.flatnonzero(is_missing).tolist()
    if len(missing) + (not pd.isna(feature.missing)) > 1 and None in categories.tolist():
        warn(
            "the model tells None from NaN, but to rules both are missing, and go the way of NaN. "
            "Replace None with NaN, and fit again."
        )
    known = {at: value for at, value in enumerate(categories.tolist()) if not is_missing[at]}
    return known, missing[-1] if missing else None


def _stand_in_for_unknown(encoder: Any, column: int) -> int | None:
    """Return the position of a category that is encoded as unknown values are, if there is one."""
    if encoder.handle_unknown not in ("infrequent_if_exist", "warn"):
        return None
    infrequent = getattr(encoder, "infrequent_categories_", None)
    if infrequent is None or infrequent[column] is None:
        return None
    return pd.Index(encoder.categories_[column], dtype=object).get_loc(infrequent[column][0])


Follower = Callable[[Any, list[Feature]], list[Feature]]


def steps_of(model: Any) -> Iterator[Any]:
    """Yield what acts on a row at prediction, in order, with nested pipelines laid flat."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from steps_of(step)
    elif hasattr(model, "best_estimator_"):
        yield from steps_of(model.best_estimator_)
    elif not _is_idle(model):
        yield model


def transformed(transformer: Any, features: list[Feature]) -> list[Feature]:
    """Return what a fitted transformer or pipeline makes of features."""
    for step in steps_of(transformer):
        features = follower_of(step)(step, features)
    return features


def follower_of(step: Any) -> Follower:
    """Return the function that follows features through a step, refusing a step that has none."""
    if isinstance(step, SelectorMixin):
        return _after_selector
    if type(step) not in _FOLLOWERS:  # A subclass may transform in a way of its own.
        raise RulePruneError(
            f"rules cannot be carried back through {type(step).__name__}, only through "
            f"{', '.join(kind.__name__ for kind in _FOLLOWERS)} and feature selectors. "
            "Pass the last step alone, with the transformed table."
        )
    return _FOLLOWERS[type(step)]


def _is_idle(step: Any) -> bool:
    if isinstance(step, preprocessing.FunctionTransformer):
        return step.func is None
    if isinstance(step, str):
        return step == "passthrough"
    return step is None or hasattr(step, "fit_resample")


def _after_selector(selector: Any, features: list[Feature]) -> list[Feature]:
    return list(compress(features, selector.get_support()))


def _after_columns(transformer: Any, features: list[Feature]) -> list[Feature]:
    if transformer.transformer_weights:
        raise RulePruneError(
            "rules cannot be carried back through a ColumnTransformer's transformer_weights. "
            "Fit it without them: they mean nothing to trees."
        )
    results = []
    for name, step, _ in transformer.transformers_:
        chosen = [features[at] for at in transformer._transformer_to_input_indices[name]]
        results += transformed(step, chosen) if chosen and step != "drop" else []
    return [replace(result, sparse=transformer.sparse_output_) for result in results]


def _after_scaler(scaler: Any, features: list[Feature]) -> list[Feature]:
    dtype = _common_float(features)
    return [
        replace(feature.scaled(_of_one_column(scaler, at, dtype, feature.sparse)), dtype=dtype)
        for at, feature in enumerate(features)
    ]


def _of_one_column(scaler: Any, column: int, dtype: Any, sparse: bool) -> Scaler:
    """Narrow a scaler to one column, so that its own arithmetic does the rounding."""
    narrow = copy(scaler)
    for name, value in vars(scaler).items():
        if name in ("feature_names_in_", "_sklearn_output_config"):
            delattr(narrow, name)
        elif isinstance(value, np.ndarray) and value.shape == (scaler.n_features_in_,):
            setattr(narrow, name, value[[column]])
    narrow.n_features_in_ = 1

    def scale(numbers: Floats) -> Floats:
        with (
            np.errstate(all="ignore"),
            config_context(assume_finite=True, transform_output="default"),
        ):
            cells = numbers.reshape(-1, 1).astype(dtype)
            cells = (
                narrow.transform(csr_array(cells)).toarray() if sparse else narrow.transform(cells)
            )
        return cells.astype(float).reshape(numbers.shape)

    return scale


def _after_imputer(imputer: Any, features: list[Feature]) -> list[Feature]:
    mark, dtype = imputer.missing_values, _common_float(features)
    kept = ~pd.isna(imputer.statistics_) | imputer.keep_empty_features
    fills = imputer.statistics_[kept].astype(getattr(imputer, "_fill_dtype", object)).tolist()
    filled = [
        feature.recoded({}, fill) if pd.isna(mark) else feature.recoded({mark: fill}, np.nan)
        for feature, fill in zip(compress(features, kept), fills, strict=True)
    ]
    flags = _after_indicator(imputer.indicator_, features) if imputer.add_indicator else []
    return [replace(feature, dtype=dtype) for feature in filled] + flags


def _after_indicator(indicator: Any, features: list[Feature]) -> list[Feature]:
    mark = indicator.missing_values
    codes, missing = ({}, 1) if pd.isna(mark) else ({mark: 1}, 0)
    return [
        replace(features[at].recoded(codes, missing, 0), dtype=np.dtype(bool))
        for at in indicator.features_
    ]


def _common_float(features: list[Feature]) -> Any:
    """Return the type in which scikit-learn computes on these features together."""
    dtypes = {feature.dtype for feature in features}
    are_numbers = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    return np.dtype(np.float32 if are_numbers and np.result_type(*dtypes) == np.float32 else float)


_FOLLOWERS: dict[type, Follower] = {
    ColumnTransformer: _after_columns,
    preprocessing.OneHotEncoder: after_one_hot,
    preprocessing.OrdinalEncoder: after_ordinal,
    preprocessing.StandardScaler: _after_scaler,
    preprocessing.MinMaxScaler: _after_scaler,
    preprocessing.MaxAbsScaler: _after_scaler,
    preprocessing.RobustScaler: _after_scaler,
    SimpleImputer: _after_imputer,
    MissingIndicator: _after_indicator,
}
