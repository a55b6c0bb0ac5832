"""Any fitted model as something to prune: by its own rules if they can be read, or as a teacher."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset, training_rows
from ruleprune.core.frames import Labels, Table, has_names
from ruleprune.core.packed import Printed
from ruleprune.core.policies import Sum
from ruleprune.core.ruleset import RuleSet, decide, packed, replaced
from ruleprune.core.scan import ChunkedDataset, Scan
from ruleprune.core.schema import Attribute, Schema, with_exposure
from ruleprune.core.survival import HAZARD, is_pair, signed_times
from ruleprune.core.task import SURVIVAL
from ruleprune.engine.arrays import Floats, Ints
from ruleprune.errors import RulePruneError, listing
from ruleprune.search.rows import Rows
from ruleprune.search.teachers import is_per_unit

_ROWS_AT_ONCE = 2000  # Of a survival forest's curves, which are long.
_LOSSES = {
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie",
    "mae": "absolute_error",
    "absolute": "absolute_error",
}


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A model that is known only by what it predicts, from some `columns` in their order."""

    model: Any
    schema: Schema
    columns: list[Any]
    takes_frames: bool
    class_weights: Floats | None = None  # Under these it decides by its probabilities.
    exposure: Attribute | None = None  # It predicts a rate for each unit of this.

    @property
    def classes(self) -> tuple[Any, ...]:
        """The table's classes."""
        return self.schema.classes

    def teacher(self, rows: Rows) -> Floats:
        """Return the probabilities of a search's rows, classes by rows, or their numbers."""
        return self._predictions(rows.frame(self._frame(rows.data))).T

    def predict_proba(self, data: Dataset) -> Floats:
        """Return the probabilities, rows by classes."""
        return self._predictions(self._frame(data))

    def decisions(self, data: Dataset) -> Any:
        """Return the position of each row's predicted class, or its number."""
        if not self.classes:
            exposure = 1 if self.exposure is None else data.column(self.exposure)
            return self._predictions(self._frame(data)) * exposure
        if self.class_weights is not None:
            return (self.predict_proba(data) * self.class_weights).argmax(axis=1)
        return self._positions(self._ask("predict", self._frame(data)).ravel())

    def numbers(self, data: Dataset) -> Floats:
        """Return what the `teacher` says of real rows."""
        return self._predictions(self._frame(data))

    def exposed_like(self, rules: RuleSet, data: Dataset) -> "FittedModel":
        """Multiply by the exposure of the rules that follow this model, if it predicts a rate."""
        if rules.exposure is None:
            return self
        data = data.under(rules.schema)
        data = data.take(np.asarray(data.exposure) > 0)
        is_rate = is_per_unit(self.numbers(data), data)
        return replace(self, exposure=rules.schema[rules.exposure]) if is_rate else self

    def _frame(self, data: Dataset) -> pd.DataFrame:
        return data.with_hidden_columns().X[[str(name) for name in self.columns]]

    def _predictions(self, frame: pd.DataFrame) -> Floats:
        if not self.classes:
            return self._ask("predict", frame).astype(float).reshape(len(frame))
        shares = np.zeros((len(frame), len(self.classes)))
        if hasattr(self.model, "predict_proba"):
            known = getattr(self.model, "classes_", sorted(self.classes))
            shares[:, self._positions(known)] = self._ask("predict_proba", frame)
        else:
            shares[np.arange(len(frame)), self._positions(self._ask("predict", frame).ravel())] = 1
        return shares

    def _positions(self, labels: Any) -> Ints:
        codes, distinct = pd.factorize(np.asarray(labels))
        positions = np.array([self.schema.outcome.find(label) for label in distinct.tolist()])
        if (positions < 0).any():
            raise RulePruneError(
                f"the model predicts {listing(distinct.tolist())}, but the classes of y are "
                f"{listing(self.classes)}. Give y as the model was fitted on it."
            )
        return positions[codes]

    def _ask(self, method: str, frame: pd.DataFrame, **options: Any) -> Any:
        rows = frame.set_axis(self.columns, axis=1) if self.takes_frames else frame.to_numpy()
        asked = self.model if hasattr(self.model, method) else _best(self.model)
        try:
            return np.asarray(getattr(asked, method)(rows, **options))
        except Exception as error:  # Other libraries raise errors of their own kinds.
            raise RulePruneError(
                f"{type(self.model).__name__}.{method} failed: {error}\n"
                "Give a fitted model, and X with the columns that it was fitted on."
            ) from error


@dataclass(frozen=True, eq=False)
class SurvivalModel(FittedModel):
    """One of scikit-survival's trees, forests or Cox models, or a Cox model of XGBoost."""

    def __post_init__(self) -> None:
        if not _gives_hazards(_final(self.model)):
            raise RulePruneError(
                f"y has two columns, as for survival, but this {type(self.model).__name__} gives "
                "no hazards. Give a survival forest or tree, or a Cox model, which may be boosted."
            )

    def numbers(self, data: Dataset) -> Floats:
        """Return the relative hazards, where `decisions` has the model's own scores."""
        return self._hazards(self._frame(data))

    def teacher(self, rows: Rows) -> Floats:
        """Return the relative hazards of a search's rows."""
        return self._hazards(rows.frame(self._frame(rows.data)))

    def _hazards(self, frame: pd.DataFrame) -> Floats:
        final = _final(self.model)
        if not hasattr(final, "is_event_time_"):
            scores = self._predictions(frame)
            return scores if hasattr(final, "get_booster") else np.exp(scores - scores.mean())
        if final.low_memory:
            return self._predictions(frame)
        # A tree's own score runs on after a leaf has no rows left, which flattens high hazards.
        steps = np.flatnonzero(final.is_event_time_)
        early, sums = steps[: len(steps) // 2 + 1], []
        ask = partial(self._ask, return_array=True)
        for at in range(0, len(frame), _ROWS_AT_ONCE):
            curves = ask("predict_cumulative_hazard_function", frame.iloc[at : at + _ROWS_AT_ONCE])
            sums.append(curves[:, early].sum(axis=1))
        hazards = np.concatenate(sums)
        return hazards.clip(hazards.mean() / 100)


def _best(model: Any) -> Any:
    return getattr(model, "best_estimator_", model)


def _final(model: Any) -> Any:
    return _best(model)[-1] if hasattr(_best(model), "steps") else _best(model)


def _gives_hazards(model: Any) -> bool:
    """Tell survival models by their curves; under another loss than Cox's, they predict times."""
    has_curves = hasattr(model, "predict_cumulative_hazard_function")
    is_cox = getattr(model, "objective", None) == "survival:cox"
    return is_cox or (has_curves and getattr(model, "loss", "coxph") == "coxph")


def rules_of(
    model: Any, X: Table, y: Labels, sample_weight: Any = None
) -> tuple[RuleSet, FittedModel | None]:
    """Return a model's rules or, if they cannot be read, no rules and the model as a teacher."""
    if isinstance(getattr(model, "rules_", None), RuleSet):
        return model.rules_, None
    if not any(hasattr(model, name) for name in ("predict", "predict_proba")):
        raise RulePruneError(
            f"prune takes a RuleSet or a fitted model, not a {type(model).__name__}. Use a "
            "result's rules, read_rules(path) or from_model(model, X)."
        )
    if X is None or y is None or isinstance(X, Scan | ChunkedDataset):
        raise RulePruneError("to prune a model, give its training rows X and y, in memory.")
    from sklearn.base import is_classifier

    from ruleprune.sources.models import from_model

    is_survival = is_pair(y) or _gives_hazards(_final(model))
    frame, labels, _ = training_rows(X, signed_times(y), sample_weight)
    columns = (
        [name for name in X if str(name) in frame]
        if isinstance(X, pd.DataFrame)
        else list(frame.columns)
    )
    known = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if known is not None and set(known) <= set(columns):
        columns = list(known)  # The table may have more, such as weights or an exposure.
    if is_survival:
        schema = Dataset.for_regression(frame, labels.rename(HAZARD), None, SURVIVAL).schema
        rules = replaced(RuleSet((), schema, "sum"), printed=Printed(notes={"model": {}}))
        return rules, SurvivalModel(model, schema, columns, has_names(X))
    try:
        return from_model(model, X, target=None if labels.name is None else str(labels.name)), None
    except RulePruneError:
        pass  # A model that predicts can still be followed. If it cannot, asking it will say why.
    has_classes = hasattr(model, "predict_proba") or (
        hasattr(model, "__sklearn_tags__") and is_classifier(model)
    )
    if has_classes or labels.dtype.kind not in "iuf":
        schema = Dataset.for_training(frame, labels).schema
        rules = RuleSet((), schema, "vote", default=labels.mode().iloc[0])
    else:
        schema = Dataset.for_regression(frame, labels, None).schema
        rules = RuleSet((), schema, "sum", intercept=float(labels.mean()))
    printed = replace(packed(rules).printed, notes={"model": {"loss": _loss_of(model)}})
    return replaced(rules, printed=printed), FittedModel(model, schema, columns, has_names(X))


def with_its_exposure(rules: RuleSet, data: Dataset, name: str) -> RuleSet:
    """Multiply a model's rules by an exposure, if the rows show that they predict a rate."""
    policy = packed(rules).policy
    if (
        rules.exposure
        or not isinstance(policy, Sum)
        or policy.link != "log"
        or name not in data.names
    ):
        return rules
    exposed = replaced(rules, schema=with_exposure(rules.schema, name))
    data = data.under(exposed.schema)
    data = data.take(np.asarray(data.exposure) > 0)
    rates = decide(rules, data).final
    if not is_per_unit(rates, data):
        return rules
    # XGBoost leaves out its start where it is given a margin, and does not record that it was.
    gap = np.log(max(data.truth.sum(), 1e-12) / (rates @ data.exposure))
    may_lack_start = (packed(rules).printed.notes.get("model") or {}).get("offset_replaces_start")
    if may_lack_start and abs(gap + policy.start(1)[0]) < abs(gap):
        return replaced(exposed, policy=replace(policy, intercept=np.zeros(1)))
    return exposed


def _loss_of(model: Any) -> str | None:
    """Name the loss that a model's kind or settings speak of, if it is not the squared error."""
    final = _final(model)
    settings = final.get_params() if hasattr(final, "get_params") else {}
    words = [
        type(final).__name__,
        *(settings.get(name) for name in ("loss", "loss_function", "objective")),
    ]
    text = " ".join(map(str, words)).lower()
    return next((loss for word, loss in _LOSSES.items() if word in text), None)
