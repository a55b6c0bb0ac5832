"""Decision trees from any library, as flat arrays of nodes. A rule is a tree with one path."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ruleprune.core.policies import Policy, Sum, Vote
from ruleprune.engine.arrays import Bools, Floats, Ints, offsets_of, owners
from ruleprune.errors import RulePruneError, check_choice, listing
from ruleprune.sources.models.features import Feature

LEAF = -1
NO_BRANCH = -2
LIGHTGBM_ZERO = float(np.float32(1e-35))  # LightGBM takes numbers up to this size for zero.
NUMBER = 0  # In place of a booster's number of outputs: it predicts a number, and no class.


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of one tree or of several; in a leaf, `left` is `LEAF`.

    Where a child is `NO_BRANCH`, the rows that go that way get no rule.

    A row goes left if its value of the `feature` is below the `cut`; a cut at infinity sends
    every value left. At a node in `categories`, the values whose whole part is listed there go
    one way, which `listed_left` tells, and all others the other. `scores` is nodes by classes;
    for a numeric target, its one column has the values.
    """

    left: Ints
    right: Ints
    feature: Ints
    cut: Floats
    missing_left: Bools
    scores: Floats
    categories: Mapping[int, Sequence[int]] = field(default_factory=dict)
    listed_left: bool = True

    @classmethod
    def joined(cls, trees: Sequence[Self]) -> tuple[Self, Ints]:
        """Return trees laid end to end, and where each has its root."""
        starts = offsets_of([len(tree.left) for tree in trees])
        left, right, feature, cut, missing_left, scores = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("left", "right", "feature", "cut", "missing_left", "scores")
        )
        shift = starts[owners(starts)]
        left, right = (np.where(child < 0, child, child + shift) for child in (left, right))
        categories = {
            start + node: codes
            for start, tree in zip(starts.tolist(), trees, strict=False)
            for node, codes in tree.categories.items()
        }
        arrays = left, right, feature, cut, missing_left != 0, scores
        return cls(*arrays, categories, trees[0].listed_left), starts[:-1]


class LinearTerm(NamedTuple):
    """A coefficient times a feature that is clipped to a range."""

    feature: int
    coefficient: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees, what they are given, and the policy by which their leaves decide.

    A feature in `gaps` counts as missing from the first number there to just below the second.
    `monotone` has 1 for a feature with which the output can only rise, and -1 where it falls.
    A forest for a numeric target has no classes, and may have `linear` terms. `model` is what
    `model_notes` says of a fitted tree model; a rule learner has none.
    """

    trees: Sequence[Nodes]
    features: Sequence[Feature]
    classes: Sequence[Hashable]
    policy: Policy
    gaps: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    monotone: Mapping[int, int] = field(default_factory=dict)
    linear: Sequence[LinearTerm] = ()
    model: Mapping[str, Any] | None = None

    def relabelled(self, classes: Sequence[Hashable] | None) -> Self:
        """Return the forest with other labels for its classes, if any are given."""
        if classes is not None and len(classes) and not len(self.classes):
            raise RulePruneError("the model predicts a number. Leave out classes=.")
        if classes is not None and len(classes) != len(self.classes):
            raise RulePruneError(
                f"classes has {len(classes)} labels, but the model has {len(self.classes)}: "
                f"{listing(self.classes)}. Give one for each, in that order."
            )
        return self if classes is None else replace(self, classes=classes)


def model_notes(loss: str | None, power: Any = None, **further: Any) -> dict[str, Any]:
    """Describe a tree model by the loss that it was fitted to; None stands for any other.

    The losses are log_loss, squared_error, absolute_error, poisson, gamma, and tweedie, which alone
    has a `power`.
    """
    if loss == "tweedie":
        further["power"] = float(power or 1.5)  # The default of both LightGBM and XGBoost.
    return {"loss": loss, **further}


def check_tree(tree: Nodes, n_features: int, n_deleted: int = 0) -> None:
    """Raise ValueError unless a file's nodes form one tree, since the kernels trust them."""
    arrays = tree.left, tree.right, tree.feature, tree.cut, tree.missing_left
    n_nodes = len(tree.scores)
    if any(array.shape != (n_nodes,) for array in arrays) or not n_nodes:
        raise ValueError("a tree's lists differ in length")
    inner = tree.left != LEAF
    children = np.append(tree.left[inner], tree.right[inner])
    if ((children < 1) | (children >= n_nodes)).any() or len(set(children)) < len(children):
        raise ValueError("a branch leads to no node, or to one that has another parent")
    if ((tree.feature[inner] < 0) | (tree.feature[inner] >= n_features)).any():
        raise ValueError("a split is on a column that the model lacks")
    if set(np.flatnonzero(np.isnan(tree.cut) & inner)) - tree.categories.keys():
        raise ValueError("a threshold is no number")
    left, right, reached = tree.left.tolist(), tree.right.tolist(), [0]
    for node in reached:  # The list grows as it is read.
        reached += () if left[node] == LEAF else (left[node], right[node])
    if len(reached) + n_deleted != n_nodes or inner[reached].sum() != inner.sum():
        raise ValueError("no branch leads to some nodes of a tree")


def with_coded_categories(features: Sequence[Feature], trees: Sequence[Nodes]) -> list[Feature]:
    """Make categories of the whole numbers that the trees split by lists of codes.

    A column of floats stays a number, since the model takes 2.4 for the code 2.
    """
    codes = defaultdict[int, set[int]](set)
    for tree in trees:
        for node, listed in tree.categories.items():
            codes[tree.feature[node]].update(listed)
    return [
        feature.encoded(sorted(codes[at]), {code: code for code in codes[at]}, np.nan, -1)
        if at in codes and not feature.is_encoded and feature.dtype.kind != "f"
        else feature
        for at, feature in enumerate(features)
    ]


def cut_above(thresholds: Floats) -> Floats:
    """Return the cuts of the tests ``x <= threshold``."""
    with np.errstate(over="ignore"):
        return np.nextafter(thresholds, np.inf)


def float32_cut_above(thresholds: Floats) -> Floats:
    """Return the cuts of the tests ``float32(x) <= threshold``, for x in float64."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, -np.inf), nearest)
        halfway = (below.astype(float) + np.nextafter(below, np.inf)) / 2
        return np.where(halfway.astype(np.float32) > below, halfway, cut_above(halfway))


def float32_cut_at(thresholds: Floats) -> Floats:
    """Return the cuts of the tests ``float32(x) < threshold``, for x in float64."""
    return float32_cut_above(np.nextafter(thresholds, -np.inf))


def set_bits(words: Any) -> list[int]:
    """List the members of a bitset in words of 32 bits."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits).tolist()


def margin_scores(margins: Floats, output: int, n_outputs: int) -> Floats:
    """Return the scores, under softmax, of what a boosted tree adds to one of its outputs."""
    if n_outputs == NUMBER:
        return margins[:, None]
    if n_outputs == 1:  # The log-odds of the second class; each goes to the class that it favours.
        return np.maximum(np.column_stack([-margins, margins]), 0) + 0.0
    scores = np.zeros((len(margins), n_outputs))
    scores[:, output] = margins
    return scores


def boosting_policy(start: Floats, tie_order: Ints | None = None) -> Policy:
    """Return the policy of a booster whose outputs begin at `start`."""
    intercept = margin_scores(start, 0, 1)[0] if len(start) == 1 else start
    return Vote(int(intercept.argmax()), tie_order, intercept, "softmax")


def summing_policy(start: Any, link: str = "identity") -> Policy:
    """Return the policy of a model that adds numbers to a start."""
    return Sum(intercept=np.array(start, float).reshape(1), link=link)


def refuse_several_targets(n_targets: int) -> None:
    """Refuse a model with more than one target, since a rule concludes one."""
    if n_targets > 1:
        raise RulePruneError(
            "the model predicts several targets, and a rule concludes one. Fit one model for each."
        )


def link_of(
    what: str,
    objective: str,
    for_classes: Sequence[str],
    links: Mapping[str, str],
    task: str | None,
) -> str | None:
    """Return a booster's link, or None if it classifies, as it does where it could do either."""
    if objective == "custom" and task == "regression":  # Its predictions are the plain sums.
        return "identity"
    check_choice(what, objective, dict.fromkeys([*for_classes, *links]))
    return None if objective in for_classes and task != "regression" else links.get(objective)


_SIDES = {"<": ["<"], "<=": ["<="], ">": [">"], ">=": [">="], "==": [">=", "<="]}


class Comparison(NamedTuple):
    """A test of a feature against a number, which a missing value fails."""

    feature: int
    operator: str
    threshold: float


def chain(comparisons: Iterable[Comparison], scores: Sequence[float]) -> Nodes:
    """Return the tree whose only leaf has the rows that pass every comparison."""
    tests = []
    for comparison in comparisons:
        check_choice("the operator of a rule", comparison.operator, _SIDES)
        tests += [comparison._replace(operator=side) for side in _SIDES[comparison.operator]]
    leaf = Comparison(0, "<", 0.0)
    feature, operator, threshold = map(np.array, zip(*tests, leaf, strict=True))
    goes_left, following = np.isin(operator, ["<", "<="]), np.arange(1, len(tests) + 2)
    following[-1] = LEAF
    return Nodes(
        np.where(goes_left, following, NO_BRANCH),
        np.where(goes_left, NO_BRANCH, following),
        feature,
        np.where(np.isin(operator, ["<=", ">"]), cut_above(threshold), threshold),
        ~goes_left,
        np.tile(np.array(scores, float), (len(following), 1)),
    )
