"""wittgenstein's RIPPER and IREP: any rule that fires gives the positive class."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ruleprune.core.policies import First
from ruleprune.core.values import plain
from ruleprune.errors import RulePruneError, listing, warn
from ruleprune.sources.models.features import Feature
from ruleprune.sources.models.forest import Comparison, Forest, chain


def wittgenstein_columns(model: Any) -> tuple[list[str] | None, int]:
    """Return the names of the model's columns, unless they are only numbered, and their number."""
    names = list(model.trainset_features_)
    return None if all(isinstance(name, int) for name in names) else names, len(names)


def read_wittgenstein(model: Any, features: list[Feature]) -> Forest:
    """Read the rules, with intervals in place of the names of bins."""
    position = {name: at for at, name in enumerate(model.trainset_features_)}
    bins = model.bin_transformer_.bins_ if model.bin_transformer_ else {}
    values: dict[Hashable, list[Hashable]] = {}
    for condition in model.ruleset_.get_conds():
        if condition.feature not in bins:
            known = values.setdefault(condition.feature, [])
            known += [] if condition.val in known else [plain(condition.val)]
    features = [
        feature.numbered(values[name], -1) if name in values else feature
        for name, feature in zip(position, features, strict=True)
    ]

    def comparisons(name: Hashable, value: Any) -> list[Comparison]:
        if name in bins:
            return _in_bin(model.bin_transformer_, name, value, position[name])
        return [Comparison(position[name], "==", values[name].index(value))]

    trees = [
        chain([test for each in rule.conds for test in comparisons(each.feature, each.val)], [0, 1])
        for rule in model.ruleset_.rules
    ]
    return Forest(trees, features, [False, True], First(0))


def both_classes(model: Any, given: Sequence[Hashable] | None) -> list[Any]:
    """Return the other class, which the model does not keep, and the positive one."""
    positive = plain(model.pos_class)
    if given is not None:
        others = [label for label in given if label != positive]
        if len(others) != 1 or len(given) != 2:
            raise RulePruneError(
                f"classes must be the model's {positive!r} and one other, not {listing(given)}."
            )
        return [*others, positive]
    if positive in (0, 1):
        return [type(positive)(not positive), positive]
    warn(
        f"wittgenstein keeps only the label {positive!r}, so the other class is called "
        f"'not {positive}'. Name both in classes= before you compare with true labels."
    )
    return [f"not {positive}", positive]


def _in_bin(binner: Any, name: Hashable, label: str, feature: int) -> list[Comparison]:
    low, high = binner._str_to_floor_ceil(label, name)
    above = [Comparison(feature, ">", low)] if low > -np.inf else []
    return [*above, Comparison(feature, "<=", high)]
