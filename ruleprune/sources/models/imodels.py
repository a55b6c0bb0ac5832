"""The rule sets and rule lists of imodels, for two classes or a number, and its sums of trees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import RegressorMixin
from sklearn.tree import BaseDecisionTree

from ruleprune.core.policies import First, Vote
from ruleprune.errors import RulePruneError
from ruleprune.sources.models.features import Feature
from ruleprune.sources.models.forest import (
    LEAF,
    Comparison,
    Forest,
    LinearTerm,
    Nodes,
    boosting_policy,
    chain,
    cut_above,
    margin_scores,
    model_notes,
    refuse_several_targets,
    summing_policy,
)
from ruleprune.sources.models.linear import as_steps
from ruleprune.sources.models.scikit import adaboost_weights, read_averaged, read_boosted

_AVERAGED = (
    BaseDecisionTree,
    *(ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier),
    *(ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor),
)


def read_rulefit(model: Any, features: list[Feature]) -> Forest:
    """Read RuleFit or FPLasso, whose probabilities are the softmax of 1 - sum and sum."""
    if model.include_linear and np.any(model.coef[: len(features)]):
        raise RulePruneError(
            "the model has linear terms, which rules for classes cannot express. "
            "Fit it with include_linear=False."
        )
    bodies, weights = _weighted_rules(model)
    trees = list(map(chain, bodies, margin_scores(2 * np.array(weights), 0, 1)))
    policy = boosting_policy(2 * np.ravel(model.intercept) - 1)
    return Forest(trees, features, model.classes_, policy)


def read_rulefit_regressor(model: Any, features: list[Feature]) -> Forest:
    """Read RuleFit or FPLasso for a number, with their linear terms."""
    trees = [chain(body, [value]) for body, value in zip(*_weighted_rules(model), strict=True)]
    terms = []
    for at in np.flatnonzero(model.coef[: len(features) * model.include_linear]).tolist():
        term = LinearTerm(at, model.coef[at], -np.inf, np.inf)
        if model.lin_standardise:
            coefficient = model.coef[at] * model.friedscale.scale_multipliers[at]
            term = LinearTerm(at, coefficient, *model.winsorizer.winsor_lims[:, at])
        steps = as_steps(term, features[at])
        trees += steps or []
        terms += [term] if steps is None else []
    return Forest(trees, features, (), summing_policy(model.intercept), linear=terms)


def read_skope(model: Any, features: list[Feature]) -> Forest:
    """Read SkopeRules or FPSkope: the probability is the firing rules' share of all weight."""
    return _moving_weight(model, features, *_weighted_rules(model), "normalise")


def read_slipper(model: Any, features: list[Feature]) -> Forest:
    """Read SLIPPER, which boosts single rules."""
    bodies = [
        [Comparison(int(test["feature"]), test["operator"], float(test["pivot"])) for test in tests]
        for tests in (member.rule for member in model.estimators_)
    ]
    weights = adaboost_weights(model)[: len(bodies)].tolist()
    return _moving_weight(model, features, bodies, weights, "softmax")


def read_greedy_list(model: Any, features: list[Feature]) -> Forest:
    """Read a greedy rule list or OneR."""
    return _list_of_cues(model, features, ">=", "<")


def read_frugal_tree(model: Any, features: list[Feature]) -> Forest:
    """Read a fast-and-frugal tree, which is a list."""
    return _list_of_cues(model, features, ">", "<=")


def read_bayesian_list(model: Any, features: list[Feature]) -> Forest:
    """Read a Bayesian rule list, whose columns hold 0 and 1."""
    position = {name: at for at, name in enumerate(model.feature_placeholders)}
    bodies = [
        [Comparison(position[item], ">", 0.5) for item in model.itemsets[at]]
        for at in model.d_star[:-1]
    ]
    return _ordered(model, features, bodies, model.theta, np.array([1, 0]))


def read_bayesian_set(model: Any, features: list[Feature]) -> Forest:
    """Read a Bayesian rule set, whose columns hold 0 and 1."""
    tests = {}
    for at, name in enumerate(model.attr_names_orig):
        tests[name] = Comparison(at, ">", 0.5)
        tests[f"{name.strip()}_neg"] = Comparison(at, "<=", 0.5)
    trees = [chain([tests[item] for item in rule], [0, 1]) for rule in model.rules_]
    return Forest(trees, features, model.classes_, First(0))


def read_figs(model: Any, features: list[Feature]) -> Forest:
    """Read FIGS, which predicts its trees' sum, or the softmax of that."""
    if hasattr(model, "_encoder"):
        raise RulePruneError(
            "FIGS's own encoding of categorical_features cannot be read. "
            "Put a OneHotEncoder before it in a Pipeline."
        )
    trees = list(map(_figs_nodes, model.trees_))
    if isinstance(model, RegressorMixin):
        refuse_several_targets(model.n_outputs)
        return Forest(trees, features, (), summing_policy(0), model=model_notes("squared_error"))
    default = int(np.vstack([tree.scores for tree in trees]).sum(axis=0).argmax())
    return Forest(
        trees,
        features,
        model.classes_,
        Vote(default, link="softmax"),
        model=model_notes("log_loss"),
    )


def read_shrunk(model: Any, features: list[Feature]) -> Forest:
    """Read hierarchical shrinkage, which rewrites the leaves of a scikit-learn tree or forest."""
    inner = model.estimator_
    if isinstance(inner, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        forest = read_boosted(inner, features)
    elif isinstance(inner, _AVERAGED):
        forest = read_averaged(inner, features)
    else:
        raise RulePruneError(
            f"a shrunk {type(inner).__name__} cannot be read. Shrink a tree or a random forest."
        )
    # Shrinking can undo the order of two leaves.
    classes = getattr(model, "classes_", forest.classes) if len(forest.classes) else ()
    return replace(forest, classes=classes, monotone={})


def read_c45(model: Any, features: list[Feature]) -> Forest:
    """Read C4.5, whose tree is XML: a leaf's text is the chance of the second class."""
    if len(model.classes_) != 2:
        raise RulePruneError("imodels' C4.5 is read only with two classes. Fit it on two.")
    nodes, splits = [model.root], []
    for node in nodes:  # The list grows as it is read.
        first = node.firstChild
        if first.nodeName == "#text":
            splits.append((LEAF, 0, 0.0, float(first.nodeValue)))
        elif [child.getAttribute("flag") for child in node.childNodes] == ["l", "r"]:
            column = list(model.feature_names).index(first.nodeName)
            splits.append((len(nodes), column, float(first.getAttribute("feature")), 0.0))
            nodes += node.childNodes
        else:
            raise RulePruneError("the C4.5 tree splits on text. Encode its columns as numbers.")
    left, feature, cut, chance = map(np.array, zip(*splits, strict=True))
    scores = np.column_stack([1 - chance, chance])
    tree = Nodes(left, left + 1, feature, cut, np.zeros(len(left), bool), scores)
    return Forest([tree], features, model.classes_, Vote(0), model=model_notes("log_loss"))


def _figs_nodes(root: Any) -> Nodes:
    nodes, splits = [root], []
    for node in nodes:  # The list grows as it is read.
        if node.left is None:
            splits.append((LEAF, 0, 0.0))
        else:
            splits.append((len(nodes), node.feature, node.threshold))
            nodes += [node.left, node.right]
    left, feature, threshold = map(np.array, zip(*splits, strict=True))
    leaves = np.array([np.ravel(node.value) for node in nodes if node.left is None])
    scores = np.zeros((len(nodes), leaves.shape[1]))
    scores[left == LEAF] = leaves
    return Nodes(left, left + 1, feature, cut_above(threshold), np.zeros(len(left), bool), scores)


def _weighted_rules(model: Any) -> tuple[list[list[Comparison]], list[float]]:
    position = {name: at for at, name in enumerate(model.feature_placeholders)}
    rules = model.rules_without_feature_names_
    bodies = [
        [Comparison(position[name], operator, float(value)) for (name, operator), value in tests]
        for tests in (rule.agg_dict.items() for rule in rules)
    ]
    return bodies, [rule.args[0] for rule in rules]


def _moving_weight(
    model: Any,
    features: list[Feature],
    bodies: list[list[Comparison]],
    weights: list[float],
    link: str,
) -> Forest:
    """Start with all weight on the first class; a rule that fires moves its own to the second."""
    trees = [chain(body, [-weight, weight]) for body, weight in zip(bodies, weights, strict=True)]
    policy = Vote(0, intercept=np.array([sum(weights) or 1.0, 0]), link=link)
    return Forest(trees, features, model.classes_, policy)


def _list_of_cues(model: Any, features: list[Feature], usual: str, flipped: str) -> Forest:
    *cues, last = model.rules_
    bodies = [
        [Comparison(cue["index_col"], flipped if cue["flip"] else usual, cue["cutoff"])]
        for cue in cues
    ]
    chances = [*(cue["val_right"] for cue in cues), last["val"]]
    return _ordered(model, features, bodies, chances, np.array([0, 1]))


def _ordered(
    model: Any,
    features: list[Feature],
    bodies: list[list[Comparison]],
    chances: Sequence[float],
    ties: Any,
) -> Forest:
    """Build a list from the second class's chance under each rule and, last, under none."""
    shares = np.column_stack([1 - np.array(chances), chances])
    policy = First(int(ties[shares[-1, ties].argmax()]), ties, prior=shares[-1])
    return Forest(list(map(chain, bodies, shares)), features, model.classes_, policy)
