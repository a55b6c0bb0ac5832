"""Turning whatever names a ranking into a `Ranking`."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet
from ruleprune.core.schema import Attribute
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError, listing
from ruleprune.plugins import can_take, load_function
from ruleprune.ranking.controls import random_ranking, reversed_ranking, seeded_globally
from ruleprune.ranking.from_rows import (
    chi_square,
    gain_ratio,
    info_gain,
    one_r,
    sklearn_ranking,
    symmetrical_uncertainty,
)
from ruleprune.ranking.from_rules import mrevm, rule_frequency, rule_importance
from ruleprune.ranking.listed import read_ranking
from ruleprune.ranking.ranking import Ranking, unweighted
from ruleprune.ranking.reducts import reduct_ranking
from ruleprune.ranking.relief import relief_f

RankingFunction = Callable[..., Any]
RankingLike = Ranking | str | RankingFunction | Iterable[str]

_OTHER = "(any other value)"

OF_ROWS: dict[str, Callable[..., Ranking]] = {
    "info_gain": info_gain,
    "gain_ratio": gain_ratio,
    "symmetrical_uncertainty": symmetrical_uncertainty,
    "chi_square": chi_square,
    "relief_f": relief_f,
    "one_r": one_r,
    "reduct_ranking": reduct_ranking,
}
OF_RULES: dict[str, Callable[..., Ranking]] = {"mrevm": mrevm, "rule_frequency": rule_frequency}
NAMED: dict[str, Callable[..., Ranking]] = (
    OF_ROWS | OF_RULES | {"rule_importance": rule_importance, "random": random_ranking}
)


def resolve_ranking(
    ranking: RankingLike, X: Table, y: Labels, rules: RuleSet | None, *, random_state: int = 0
) -> Ranking:
    """Return a ranking; a name or a function is computed on the training rows and rules at hand."""
    if isinstance(ranking, Ranking):
        return ranking
    data = None if X is None else ranked_rows(X, y, rules)
    if isinstance(ranking, str):
        kind, rest = _prefix(ranking)
        if kind == "reversed":
            return reversed_ranking(
                resolve_ranking(rest, data, None, rules, random_state=random_state)
            )
        if kind == "file":
            return read_ranking(rest, None if data is None else data.X.columns)
        ranking = _named(ranking)
    if callable(ranking) or hasattr(ranking, "fit"):
        return _computed(ranking, data, rules, random_state)
    if not isinstance(ranking, Iterable):
        raise RulePruneError(f"{ranking!r} is no ranking. Give a name, a function or a list.")
    return Ranking(ranking)


def ranked_rows(X: Table, y: Labels, rules: RuleSet | None, sample_weight: Any = None) -> Dataset:
    """Take training rows, with a column for each expression that the rules test.

    Columns without names get those that the rules know.
    """
    if rules is None:
        return X if isinstance(X, Dataset) else Dataset.for_training(X, y, sample_weight)
    data, used = Dataset.of(rules.schema, X, y, sample_weight), set(rules.attributes)
    derived = {
        attribute.name: _cells(attribute, data.column(attribute))
        for attribute in rules.schema.attributes
        if attribute.expression and attribute.name in used and attribute.name not in data.X
    }
    if not derived:
        return data
    labels = None
    with suppress(RulePruneError):  # Only some rankings need classes, and those say so.
        labels = data.y
    return Dataset.of(rules.schema, data.X.assign(**derived), labels).with_weights(data.weights)


def _cells(attribute: Attribute, column: Floats) -> Any:
    """Turn positions back into values. Those that no rule names count as one."""
    if attribute.kind == "numeric":
        return column
    values = [*attribute.values, _OTHER]
    codes = np.nan_to_num(np.where(column < 0, len(values) - 1, column), nan=-1)
    return pd.Categorical.from_codes(codes.astype(int), pd.Index(values, dtype=object))


def check_ranking(ranking: Any) -> Any:
    """Return the method behind a name or a `partial`, refusing what cannot be a ranking."""
    if isinstance(ranking, str):
        kind, rest = _prefix(ranking)
        if kind == "file":
            return read_ranking(rest)
        return check_ranking(rest if kind == "reversed" else _named(ranking))
    if callable(ranking) and not hasattr(ranking, "fit"):
        is_own = _unwrapped(ranking) in NAMED.values()
        if not (is_own and (can_take(ranking, 1) or can_take(ranking, 3))):
            _arguments(ranking, None, None, None)
    return _unwrapped(ranking)


def _unwrapped(method: Any) -> Any:
    return method.func if isinstance(method, partial) else method


def _title(method: Any) -> str:
    return getattr(_unwrapped(method), "__name__", type(method).__name__)


def _arguments(method: Any, X: Any, y: Any, rules: Any) -> Callable[..., Any]:
    """Bind a user's function to the rows and, if it asks for them, to the rules."""
    if can_take(method, 2, "rules") and "rules" in inspect.signature(method).parameters:
        return partial(method, X, y, rules=rules)
    # A third argument with a default is a setting, as in f(X, y, k=10); *args wants everything.
    if can_take(method, 3) and (not can_take(method, 2) or can_take(method, 99)):
        return partial(method, X, y, rules)
    if can_take(method, 2):
        return partial(method, X, y)
    name = _title(method)
    raise RulePruneError(
        f"{name} cannot be called as {name}(X, y), or as {name}(X, y, rules). Fix any further "
        "arguments with functools.partial."
    )


def _prefix(name: str) -> tuple[str, str]:
    kind, colon, rest = name.partition(":")
    return kind.strip().lower() if colon else "", rest.strip()


def _named(name: str) -> Callable[..., Any]:
    if ":" in name:
        return load_function(name)
    for spelling, function in NAMED.items():
        if spelling.replace("_", "") == re.sub(r"[-_\s]", "", name.lower()):
            return function
    raise RulePruneError(
        f"there is no ranking {name!r}. Give one of {listing(NAMED, len(NAMED))}, or "
        "reversed:NAME, file:PATH or module:function."
    )


def _computed(method: Any, data: Dataset | None, rules: RuleSet | None, seed: int) -> Ranking:
    title, function = _title(method), _unwrapped(method)
    from_sklearn = hasattr(method, "fit") or str(function.__module__).startswith("sklearn.")
    if rules is None and function in (*OF_RULES.values(), rule_importance):
        raise RulePruneError(f"{title} ranks by rules. Give a rule set.")
    if data is None and (from_sklearn or function in (*OF_ROWS.values(), rule_importance)):
        raise RulePruneError(
            f"{title} ranks by rows. Give the training table; to sweep, as train=(X, y)."
        )
    if from_sklearn:
        return sklearn_ranking(data, None, method, random_state=seed)
    seeded = _seed_for(method, seed)
    if function in OF_RULES.values():
        return method(rules)
    if function in OF_ROWS.values():
        return method(data, **seeded)
    if function is rule_importance:
        return method(rules, data, **seeded)
    names = list(data.X) if data is not None else list(() if rules is None else rules.schema.names)
    if function is random_ranking:
        return method(names, **seeded)
    rows = None if data is None else unweighted(data)
    X, y = (None, None) if rows is None else (rows.X.copy(), rows.y.copy())
    with seeded_globally(seed):
        ranking = _of_scores(scores := _arguments(method, X, y, rules)(**seeded), names)
    if ranking is not scores and np.isnan(ranking.scores).all() and not _are_names(scores):
        raise RulePruneError(
            f"{title} gave no attribute a score, only NaN, which would rank them by position. "
            "Return a number for each, or NaN for only those that should come last."
        )
    return ranking


def _seed_for(method: Any, seed: int) -> dict[str, int]:
    """Return the argument ``random_state`` for a function that has one, unless it is bound."""
    is_bound = "random_state" in getattr(method, "keywords", ())
    takes = "random_state" in inspect.signature(method).parameters
    return {"random_state": seed} if takes and not is_bound else {}


def _are_names(scores: Any) -> bool:
    return isinstance(scores, list | tuple) and {*map(type, scores)} == {str}


def _of_scores(scores: Any, names: list[str]) -> Ranking:
    if isinstance(scores, Ranking):
        return scores
    if isinstance(scores, Mapping | pd.Series):
        by_name = dict(scores.items())
        return Ranking.from_scores(by_name, list(by_name.values()))
    if _are_names(scores):
        return Ranking(scores)
    if np.shape(scores) != (len(names),) or np.asarray(scores).dtype.kind not in "biuf":
        raise RulePruneError(
            f"a ranking function must return a number for each of the {len(names)} columns, a "
            "mapping of name to number, or a Ranking."
        )
    return Ranking.from_scores(names, scores)
