"""From the nodes of an XGBoost dump to rules, with what the dump leaves out."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from ruleprune.core.frames import encode_column
from ruleprune.core.policies import Policy
from ruleprune.core.ruleset import RuleSet, packed, replaced
from ruleprune.core.schema import Attribute
from ruleprune.errors import InputError, RulePruneError, warn
from ruleprune.io.rules.parsed import ReadOptions
from ruleprune.io.rules.saved_models import (
    check_outputs,
    checked_rules,
    columns_of,
    inputs,
    refusing_damage,
)
from ruleprune.sources.models import xgboost
from ruleprune.sources.models.columns import Columns
from ruleprune.sources.models.forest import LEAF, NUMBER, Forest, model_notes, with_coded_categories

Node = dict[str, Any]  # With the fields of the JSON dump.


def rules_of_dump(dumped: list[list[Node]], options: ReadOptions) -> RuleSet:
    """Read the trees; with more than two classes, they take the classes in turn."""
    with refusing_damage("the XGBoost dump"):
        link = "identity" if options.task == "regression" else None
        n_outputs = NUMBER if link else _n_outputs(len(dumped), options)
        policy = xgboost.starting_policy(_given_score(options), n_outputs, link)
        columns, position = _columns(dumped, options)
        trees = [
            xgboost.tree_nodes(
                _as_saved(nodes, position, columns), 1, at % (n_outputs or 1), n_outputs
            )
            for at, nodes in enumerate(dumped)
        ]
        features = [xgboost.numbered(feature, {}) for feature in columns.features()]
        features = with_coded_categories(features, trees)
        notes = model_notes(None if link else "log_loss", offset_replaces_start=True)
        forest = Forest(
            trees, features, () if link else range(max(n_outputs, 2)), policy, model=notes
        )
        rules = checked_rules(forest, columns, options)
    if link:
        warn(
            "a dump does not name its objective, so its leaves are added without a link. For "
            "Poisson, gamma, Tweedie or logistic regression, use save_model('model.json')."
        )
    if options.base_score is None:
        rules = _with_estimate(rules, forest, columns, options)
    elif not options.classes and options.y is None and n_outputs == 1:
        warn(
            "a dump is taken to have two classes, unless a table or classes= (--classes) has more, "
            "or task='regression' (--task) says that it predicts a number."
        )
    if any(tree.categories for tree in trees):
        warn(
            "a dump numbers each column's categories from 0. They are taken in the order of the "
            "table's categories, or else as the column's values. save_model keeps their names."
        )
    xgboost.warn_of_marks(columns.rows, "name it as the table's mark of a missing value")
    return rules


def _n_outputs(n_trees: int, options: ReadOptions) -> int:
    try:
        labels = options.known_classes()
    except RulePruneError as error:
        raise InputError(f"{error} For a number, give task='regression' (--task).") from error
    n_scores = np.size(options.base_score if options.base_score is not None else 0)
    n_classes = n_scores if n_scores > 1 else len(labels)
    check_outputs(n_classes)
    if n_classes > 2 and n_trees % n_classes:
        raise InputError(
            f"{n_trees} trees cannot be shared among {n_classes} classes. Check that the dump is "
            "whole, and give all its classes with classes= (--classes). For a number, give "
            "task='regression' (--task)."
        )
    return n_classes if n_classes > 2 or n_scores == 2 else 1


def _given_score(options: ReadOptions) -> Any:
    if options.base_score is None and (options.X is None or options.y is None):
        raise InputError(
            "an XGBoost dump lacks the base score. Give it with base_score= (--base-score), give "
            "the training rows with data=(X, y) to estimate it, or use save_model('model.json')."
        )
    return 0.5 if options.base_score is None else options.base_score


def _columns(dumped: list[list[Node]], options: ReadOptions) -> tuple[Columns, dict[str, int]]:
    """Return the columns, and the position of each name; f0, f1 and so on are positions."""
    names = list(dict.fromkeys(n["split"] for nodes in dumped for n in nodes if "leaf" not in n))
    X = inputs(options)
    are_numbered = all(re.fullmatch(r"f?\d{1,9}", name) for name in names)
    if names and (not are_numbered or (X is not None and set(names) <= set(X))):
        return columns_of(names, len(names), options), {name: at for at, name in enumerate(names)}
    position = {name: int(name.lstrip("f")) for name in names}
    n_columns = max(max(position.values(), default=0) + 1, 0 if X is None else X.shape[1])
    return columns_of(None, n_columns, options), position


def _as_saved(nodes: list[Node], position: dict[str, int], columns: Columns) -> dict[str, Any]:
    """Return a tree with the fields of XGBoost's saved JSON."""
    place = {node["nodeid"]: at for at, node in enumerate(nodes)}
    if len(place) != len(nodes) or place.get(0) != 0:
        raise ValueError("a tree lacks its root, or has a node twice")
    splits, starts, codes = [], {}, list[int]()
    for at, node in enumerate(nodes):
        if "leaf" in node:
            splits.append((LEAF, LEAF, 0, float(node["leaf"]), False))
            continue
        if not {node["yes"], node["no"]} <= place.keys():
            raise ValueError(f"node {node['nodeid']} of a tree leads to one that is not there")
        left, right, test = node["yes"], node["no"], node.get("split_condition")
        if isinstance(test, list):
            starts[at], left, right = len(codes), right, left
            codes, test = codes + test, 0
        elif test is None:
            left, right, test = *_sides_of_indicator(node, columns, position[node["split"]]), 1
        missing = node.get("missing", node["no"])
        if missing not in (left, right):
            raise ValueError("missing values go to neither branch")
        splits.append((place[left], place[right], position[node["split"]], test, missing == left))
    names = "left_children", "right_children", "split_indices", "split_conditions", "default_left"
    return dict(zip(names, zip(*splits, strict=True), strict=True)) | {
        "categories_nodes": list(starts),
        "categories_segments": list(starts.values()),
        "categories": codes,
    }


def _sides_of_indicator(node: Node, columns: Columns, column: int) -> list[int]:
    """Return where 0 and 1 go. For such a column, "no" only names the side of missing values."""
    if node["yes"] < node["no"] and columns.dtype(column).kind != "b":
        raise InputError(
            f"the dump does not say which way a true {node['split']!r} goes. Give the training "
            "table if that column is Boolean, or use save_model('model.json')."
        )
    return sorted([node["yes"], node["no"]])


def _with_estimate(
    rules: RuleSet, forest: Forest, columns: Columns, options: ReadOptions
) -> RuleSet:
    """Choose among XGBoost's default base scores the one that best explains the first tree."""
    assert options.y is not None
    leaves = rules[: int((forest.trees[0].left == LEAF).sum())]
    estimate = _start_for_a_number if forest.is_regression else _start_for_classes
    score, policy = estimate(leaves, leaves.covers(columns.rows).astype(float).T, options.y)
    warn(
        f"an XGBoost dump lacks the base score, so it was estimated from the table, as "
        f"{np.round(score, 6).tolist()}. If you know it, give it with base_score= (--base-score)."
    )
    return replaced(rules, policy=policy)


def _start_for_a_number(leaves: RuleSet, fired: Any, y: pd.Series) -> tuple[Any, Policy]:
    targets, sizes = encode_column(Attribute("y"), y), fired @ np.ones(len(y))

    def fit(score: float) -> float:
        return _likeness(fired @ (targets - score) / (sizes + 1), packed(leaves).values)

    score = max([targets.mean(), 0.5], key=fit)  # Since version 2, and before it.
    return score, xgboost.starting_policy(score, NUMBER, "identity")


def _start_for_classes(leaves: RuleSet, fired: Any, y: pd.Series) -> tuple[Any, Policy]:
    n_classes, labels = len(leaves.classes), y.map(leaves.schema.outcome.find).to_numpy(np.int64)
    shares = np.maximum(np.bincount(labels[labels >= 0], minlength=n_classes), 0.5) / len(labels)
    is_binary = packed(leaves).policy.start(n_classes).max() == 0 and n_classes == 2
    if is_binary:  # Version 3 starts from the share, 2 from one Newton step, and earlier from 0.5.
        defaults: list[Any] = [shares[1], expit(4 * shares[1] - 2), 0.5]
    else:
        defaults = [np.log(shares) - np.log(shares).mean(), 0.5]
    scores = packed(leaves).contributions
    values = scores[:, 1] - scores[:, 0] if is_binary else scores[:, 0]
    sizes, hits = fired @ np.ones(len(labels)), fired @ (labels == int(is_binary))

    def fit(score: Any) -> float:
        chance = score if is_binary else softmax(np.resize(score, n_classes))[0]
        steps = (hits - sizes * chance) / (sizes * chance * (1 - chance) * (2 - is_binary) + 1)
        return _likeness(steps, values)

    score = max(defaults, key=fit)
    return score, xgboost.starting_policy(score, 1 if is_binary else n_classes)


def _likeness(steps: Any, values: Any) -> float:
    """Return how alike the leaves are to those that a Newton step would give."""
    return float(steps @ values / (np.linalg.norm(steps) or 1))
