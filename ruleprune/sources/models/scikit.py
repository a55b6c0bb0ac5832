"""scikit-learn's trees, forests, bagged trees and boosters."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ruleprune.core.policies import Mean, Vote
from ruleprune.engine.arrays import Floats
from ruleprune.errors import RulePruneError
from ruleprune.sources.models.features import Feature
from ruleprune.sources.models.forest import (
    LEAF,
    NUMBER,
    Forest,
    Nodes,
    boosting_policy,
    cut_above,
    float32_cut_above,
    margin_scores,
    model_notes,
    refuse_several_targets,
    set_bits,
    summing_policy,
)
from ruleprune.sources.models.monotone import signs_by_position
from ruleprune.sources.models.transformers import transformed


def read_averaged(model: Any, features: list[Feature]) -> Forest:
    """Read a tree, or an ensemble that averages its trees' probabilities or numbers."""
    classes = getattr(model, "classes_", ())
    refuse_several_targets(getattr(model, "n_outputs_", 1))
    if isinstance(model, ensemble.BaggingClassifier | ensemble.BaggingRegressor):
        pairs = zip(model.estimators_, model.estimators_features_, strict=True)
        trees = [_bagged(tree, columns, len(classes)) for tree, columns in pairs]
    else:
        members = getattr(model, "estimators_", [model])
        trees = [_nodes(tree, tree.tree_.value[:, 0]) for tree in members]
    prior = np.mean([tree.scores[0] for tree in trees], axis=0)
    policy = (
        Vote(int(prior.argmax()), prior=prior) if len(classes) else Mean(otherwise=prior.item())
    )
    signs = signs_by_position(getattr(model, "monotonic_cst", None))
    return Forest(trees, features, classes, policy, monotone=signs, model=_notes(model))


def read_adaboost(model: Any, features: list[Feature]) -> Forest:
    """Read an ``AdaBoostClassifier``: each tree gives its weight to the class that it predicts."""
    votes = np.eye(len(model.classes_))
    trees = [
        _nodes(tree, weight * votes[_checked(tree).tree_.value[:, 0].argmax(axis=1)])
        for tree, weight in zip(model.estimators_, adaboost_weights(model), strict=False)
    ]
    default = int(np.sum([tree.scores[0] for tree in trees], axis=0).argmax())
    return Forest(
        trees, features, model.classes_, Vote(default, link="softmax"), model=_notes(model)
    )


def refuse_median(model: Any, features: list[Feature]) -> Forest:
    """Refuse an ``AdaBoostRegressor``."""
    raise RulePruneError(
        f"{type(model).__name__} takes a weighted median of its trees, and rules are only added "
        "or averaged. Fit a GradientBoostingRegressor."
    )


def adaboost_weights(model: Any) -> Floats:
    """Return the members' weights, in the units in which softmax gives the probabilities."""
    weights, n_classes = model.estimator_weights_, len(model.classes_)
    return weights / weights.sum() * n_classes / max(n_classes - 1, 1) ** 2


def read_boosted(model: Any, features: list[Feature]) -> Forest:
    """Read a ``GradientBoostingClassifier`` or ``GradientBoostingRegressor``."""
    is_dummy = isinstance(model.init_, DummyClassifier | DummyRegressor)
    constant = is_dummy and model.init_.strategy != "stratified"
    if not constant and model.init_ != "zero":
        raise RulePruneError(
            f"the booster starts from a {type(model.init_).__name__}, which rules cannot express. "
            "Fit it without init."
        )
    # The exponential loss works in half the log-odds.
    unit = 2 if model.loss == "exponential" else 1
    n_outputs = NUMBER if is_regressor(model) else model.estimators_.shape[1]
    rate = unit * model.learning_rate
    trees = [
        _nodes(tree, margin_scores(rate * tree.tree_.value[:, 0, 0], output, n_outputs))
        for (_, output), tree in np.ndenumerate(model.estimators_)
    ]
    start = unit * model._raw_predict_init(np.zeros((1, len(features))))[0]
    if n_outputs == NUMBER:
        return Forest(trees, features, (), summing_policy(start), model=_notes(model))
    policy = boosting_policy(start, np.array([1, 0]) if n_outputs == 1 else None)
    return Forest(trees, features, model.classes_, policy, model=_notes(model))


def read_histogram(model: Any, features: list[Feature]) -> Forest:
    """Read histogram gradient boosting, which has no public view of its trees."""
    classes = getattr(model, "classes_", ())
    if len(classes) == 1:
        raise RulePruneError("the booster has seen only one class. Fit it on at least two.")
    trees = [
        _histogram_nodes(predictor, output, len(predictors) if len(classes) else NUMBER)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    signs = model.monotonic_cst
    if isinstance(signs, dict):
        signs = [signs.get(name, 0) for name in model.feature_names_in_]
    if model._preprocessor is not None:  # It encodes the categories, and moves them to the front.
        categorical = list(compress(features, model.is_categorical_))
        encoded = transformed(model._preprocessor.named_transformers_["encoder"], categorical)
        features = [*encoded, *compress(features, ~model.is_categorical_)]
        if signs is not None:
            signs = [*[0] * len(encoded), *compress(signs, ~model.is_categorical_)]
    start, link = model._baseline_prediction[0], type(model._loss.link).__name__
    if len(classes):
        policy = boosting_policy(start)
    else:
        policy = summing_policy(start, link.removesuffix("Link").lower())
    return Forest(
        trees, features, classes, policy, monotone=signs_by_position(signs), model=_notes(model)
    )


def _notes(model: Any) -> dict[str, Any]:
    """Name the loss: a booster's own, or the criterion by which trees for a number split."""
    if not is_regressor(model):
        return model_notes("log_loss")
    loss = getattr(model, "loss", None) or getattr(model, "estimators_", [model])[0].criterion
    loss = "squared_error" if loss == "friedman_mse" else loss
    is_known = loss in ("squared_error", "absolute_error", "poisson", "gamma")
    return model_notes(loss if is_known else None)


def _nodes(estimator: Any, scores: Floats) -> Nodes:
    tree = estimator.tree_
    cuts = float32_cut_above(tree.threshold)
    return Nodes(
        tree.children_left, tree.children_right, tree.feature, cuts, tree.missing_go_to_left, scores
    )


def _checked(member: Any) -> Any:
    if not isinstance(member, DecisionTreeClassifier | DecisionTreeRegressor):
        raise RulePruneError(
            f"the ensemble is made of {type(member).__name__}, which has no rules. "
            "Make it of decision trees."
        )
    return member


def _bagged(tree: Any, columns: Any, n_classes: int) -> Nodes:
    refuse_several_targets(_checked(tree).n_outputs_)
    scores = np.zeros((tree.tree_.node_count, n_classes or 1))
    scores[:, tree.classes_.astype(int) if n_classes else [0]] = tree.tree_.value[:, 0]
    nodes = _nodes(tree, scores)
    return replace(nodes, feature=columns[np.maximum(nodes.feature, 0)])


def _histogram_nodes(predictor: Any, output: int, n_outputs: int) -> Nodes:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    return Nodes(
        np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["feature_idx"],
        cut_above(nodes["num_threshold"]),
        nodes["missing_go_to_left"],
        margin_scores(nodes["value"], output, n_outputs),
        {
            node: set_bits(bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"]).tolist()
        },
    )
