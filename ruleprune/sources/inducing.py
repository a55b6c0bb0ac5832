"""Sources of rules: inducers, and tree ensembles that take raw tables."""

from typing import Any

import pandas as pd

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.plugins import construct, inducer_names, load_function, load_inducer, seeded_copy

ENSEMBLES = {
    "tree": "sklearn.tree:DecisionTree",
    "forest": "sklearn.ensemble:RandomForest",
    "extra-trees": "sklearn.ensemble:ExtraTrees",
    "boosting": "sklearn.ensemble:HistGradientBoosting",
}
_ENDINGS = {"classification": "Classifier", "regression": "Regressor", "survival": "Survival"}


def load_source(name: str, task: str = "classification", **arguments: Any) -> Any:
    """Return an unfitted inducer or tree ensemble, by its name or as ``module:Class``."""
    if ":" not in name:
        inducers = () if task == "regression" else inducer_names()
        if task == "survival":
            raise RulePruneError("survival rules are boosted and pruned. Leave out the method.")
        check_choice("method", name, [*inducers, *ENSEMBLES])
    if name in ENSEMBLES:
        return construct(load_function(ENSEMBLES[name] + _ENDINGS[task]), **arguments)
    return construct(load_inducer(name), **arguments)


def pruned_estimator(task: str) -> str:
    """Return the name under which `load_source` finds the pruned estimator of a task."""
    return f"ruleprune:Pruned{_ENDINGS[task]}"


def check_task(own: str, task: str) -> None:
    """Refuse a source that is for classes where a number is wanted, or the other way round."""
    if own != task:
        raise RulePruneError(
            f"the source is for {own}, but the task is {task}. Give a {_ENDINGS[task].lower()}, "
            f"or use Pruned{_ENDINGS[own]} or task={own!r}."
        )


def with_declared_directions(source: Any, X: pd.DataFrame) -> Any:
    """Give a source that takes directions those that the table's file declares, if any."""
    if not (hasattr(source, "directions") and "directions" in X.attrs):
        return source
    # Where the lower class is the better one, a gain speaks for a lower class.
    turned = {"gain": "cost", "cost": "gain"} if X.attrs.get("class_direction") == "cost" else {}
    declared = {name: turned.get(word, word) for name, word in X.attrs["directions"].items()}
    return source.set_params(directions=declared)


def induce_rules(
    source: Any,
    X: pd.DataFrame,
    y: pd.Series,
    random_state: Any = 0,
    task: str = "classification",
) -> RuleSet:
    """Fit a copy of a source, and return its rules with their counts on the training rows."""
    try:
        rules = _fitted_rules(seeded_copy(source, random_state), X, y, task)
    except RulePruneError:
        raise
    except ValueError as error:  # How scikit-learn refuses a setting or a table.
        raise RulePruneError(f"{type(source).__name__} could not be fitted: {error}") from error
    check_task(rules.schema.task, task)
    return rules if packed(rules).counts.n_rows == len(X) else rules.with_stats(X, y)


def _fitted_rules(model: Any, X: pd.DataFrame, y: pd.Series, task: str) -> RuleSet:
    if type(model).__module__.partition(".")[0] in ("sklearn", "xgboost", "lightgbm"):
        from sklearn.base import is_regressor

        from ruleprune.sources.trees import rules_of_model

        check_task("regression" if is_regressor(model) else "classification", task)
        return rules_of_model(model, X, y)
    model.fit(X, y)
    if isinstance(getattr(model, "rules_", None), RuleSet):
        return model.rules_
    from ruleprune.sources.models import from_model

    return from_model(model, X, target=None if y.name is None else str(y.name))
