"""Ways of pruning, as a study spells them."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ruleprune.core.measures import find_measure
from ruleprune.core.policies import find_policy, policies_of
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.task import Task
from ruleprune.errors import RulePruneError, check_choice, check_count, listing
from ruleprune.experiments.settings import about, check_flag, check_keys
from ruleprune.pruning.catalog import parse_step
from ruleprune.pruning.step import Step
from ruleprune.pruning.steps.automatic import Automatic
from ruleprune.pruning.sweep import BY_RANKING, check_rule_score, sweep_metric
from ruleprune.pruning.tuning import arguments_of, changed, with_arguments
from ruleprune.ranking.lookup import check_ranking
from ruleprune.ranking.ranking import WEIGHTINGS, Ranking

SWEEPS = ("attributes", "qm", "length", "support")
CUTS = ("class", "support", "order")
OWN_POLICY = "own"

_PRESETS: dict[str, dict[str, Any]] = {
    **{by: {"sweep": by} for by in SWEEPS},
    "automatic": {"automatic": True},
    "unpruned": {},
}
_OF_SWEEP = ("max_steps", "geometric", "floor")
_OF_AUTOMATIC = (
    "max_rules",
    "ordered",
    "keep_policy",
    "metric",
    "min_recall",
    "refine",
    "max_conditions",
    "max_length",
    "negation",
)
_FLAGS = ("automatic", "geometric", "ordered", "keep_policy", "floor", "refine", "negation")
_VOTE_WEIGHTS: dict[str, Callable[[RuleSet], Any]] = {
    "equal": lambda rules: np.full(len(rules), 1.0),
    "length": lambda rules: 1 / np.maximum(rules.lengths, 1),
    "support_times_length": lambda rules: rules.support * rules.lengths,
}
# A step's ranking that stands for each of the study's rankings in turn.
_EACH_RANKING = "ranking"


@dataclass(frozen=True, eq=False)
class Recipe:
    """A policy, then steps, then a sweep or the automatic recipe; each is optional."""

    policy: str | None = None
    steps: tuple[Step, ...] = ()
    tune: dict[str, list[Any]] = field(default_factory=dict)
    cut: str | None = None
    sweep: Any = None
    max_steps: int = 100
    geometric: bool = False
    floor: bool = True
    weights: str | None = None
    vote_weights: Any = None
    automatic: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def uses_ranking(self) -> bool:
        """Whether the recipe runs once for each ranking."""
        return self.sweep in BY_RANKING or any(map(_awaits_ranking, self.steps))

    @property
    def sweeps_by_score(self) -> bool:
        """Whether the sweep goes by a measure, or by a user's function."""
        return self.sweep is not None and self.sweep not in SWEEPS

    @property
    def takes_size(self) -> bool:
        """Whether a step can be told how many rules are wanted."""
        return any("max_rules" in (*arguments_of(it), *_parameters(it)) for it in self.steps)

    def variants(self) -> dict[str, "Recipe"]:
        """Return the recipe with each combination of the values to `tune`, by its spelling."""
        found = {}
        for values in product(*self.tune.values()):
            arguments = dict(zip(self.tune, values, strict=True))
            name = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
            found[name] = replace(self, steps=tuple(with_arguments(self.steps, arguments)), tune={})
        return found

    def steps_with(self, ranking: Ranking | None, size: int | None = None) -> list[Step]:
        """Return copies of the steps, with the ranking and the size where they take those."""
        steps = []
        for step in map(copy.deepcopy, self.steps):
            if size and "max_rules" in (own := arguments_of(step)):
                step = changed(step, max_rules=min(size, own["max_rules"] or size))
            if _awaits_ranking(step):
                vars(step)["ranking"] = ranking
            wanted = _parameters(step).get("max_rules")
            if wanted and (size or wanted.default is wanted.empty):
                vars(step)["apply"] = partial(step.apply, max_rules=size)  # type: ignore[call-arg]
            steps.append(step)
        return steps

    def under_policy(self, rules: RuleSet, usual: str) -> RuleSet:
        """Return rules under this recipe's policy, or else the study's `usual` one.

        With the study's policy comes a fallback, the majority class, for a set that has none.
        """
        policy, weights = self.policy or usual, self.vote_weights
        sizes, is_usual = packed(rules).counts.class_sizes, not self.policy and usual != OWN_POLICY
        if is_usual and rules.default is None and sizes is not None:
            rules = rules.with_policy(rules.policy, default=rules.classes[np.argmax(sizes)])
        if isinstance(weights, str) and weights in _VOTE_WEIGHTS:
            weights = _VOTE_WEIGHTS[weights](rules)
        if policy == OWN_POLICY:
            policy = rules.policy
        if weights is not None and find_policy(policy, rules.schema.task).weigh_by is None:
            policy = rules.schema.task.summing_policy
        return rules.with_policy(policy, weights)


def check_policy(policy: Any, task: Task) -> None:
    """Refuse what is neither a policy nor the word for each source's own."""
    if isinstance(policy, str):
        check_choice("policy", policy, [*policies_of(task), OWN_POLICY])
    else:
        find_policy(policy, task)


def build_recipe(entry: Any, task: Task) -> Recipe:
    """Check a recipe: the name of a usual one, steps, or a mapping of settings."""
    if isinstance(entry, str) and "(" not in entry:
        check_choice("a recipe that is not a step, as MinSupport(5) is,", entry, _PRESETS)
        entry = _PRESETS[entry]
    given = dict(entry) if isinstance(entry, Mapping) else {"steps": entry}
    _check_settings(given, task)
    steps = given.pop("steps", ())
    steps = tuple(map(_built_step, steps if isinstance(steps, list | tuple) else [steps]))
    options = {key: given.pop(key) for key in _OF_AUTOMATIC if key in given}
    if given.get("automatic"):
        Automatic(**options)
    recipe = Recipe(steps=steps, options=options, **given)
    recipe.variants()  # Each step checks the values that it is to be tried with.
    return recipe


def _check_settings(given: dict[str, Any], task: Task) -> None:
    general = ("policy", "steps", "tune", "cut", "sweep", "weights", "vote_weights", "automatic")
    check_keys(given, [*general, *_OF_SWEEP, *_OF_AUTOMATIC])
    for key, value in given.items():
        if key in _FLAGS:
            check_flag(key, value)
        if key in _OF_SWEEP and "sweep" not in given:
            raise RulePruneError(f"{key} is a setting of a sweep. Add sweep, or leave it out.")
        if key == "metric" and ("sweep" in given or "tune" in given):
            sweep_metric(value, task)
        elif key in _OF_AUTOMATIC and not given.get("automatic"):
            raise RulePruneError(
                f"{key} is a setting of the automatic recipe. Add automatic = true."
            )
    if "sweep" in given:
        if given["sweep"] not in SWEEPS:
            check_rule_score(given["sweep"])
        check_count("max_steps", given.get("max_steps", 1))
        if given.get("automatic"):
            raise RulePruneError("sweep and automatic each choose the size. Give only one.")
    if "tune" in given:
        _check_tune(given)
    if "cut" in given:
        check_choice("cut", given["cut"], CUTS[:2] if "sweep" in given else CUTS)
    if "policy" in given:
        check_policy(given["policy"], task)
    if "vote_weights" in given:
        _check_vote_weights(given["vote_weights"], given.get("policy"))
    if "weights" in given:
        check_choice("weights", given["weights"], WEIGHTINGS)


def _check_tune(given: dict[str, Any]) -> None:
    if "sweep" in given or given.get("automatic"):
        raise RulePruneError("tune is for a recipe of steps alone. Leave out sweep and automatic.")
    lists = given["tune"].values() if isinstance(given["tune"], Mapping) else [None]
    if not all(isinstance(values, list | tuple | range) and len(values) for values in lists):
        raise RulePruneError("tune must give values for arguments, as in {threshold = [2, 5]}.")


def _check_vote_weights(weights: Any, policy: Any) -> None:
    if policy not in (None, OWN_POLICY) and find_policy(policy).weigh_by is None:
        raise RulePruneError(f"the policy {policy!r} uses no vote_weights. Give policy = 'vote'.")
    if not (isinstance(weights, str) and weights in _VOTE_WEIGHTS):
        with about(f"vote_weights is {listing(_VOTE_WEIGHTS)} or a measure"):
            find_measure(weights)


def _built_step(entry: Any) -> Step:
    step = parse_step(entry) if isinstance(entry, str) else entry
    if isinstance(step, type) or not callable(getattr(step, "apply", None)):
        raise RulePruneError(f"{entry!r} is not a step. Write it as 'MinSupport(5)'.")
    if isinstance(ranking := getattr(step, "ranking", None), str) and not _awaits_ranking(step):
        check_ranking(ranking)
    return step


def _parameters(step: Step) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(step.apply).parameters


def _awaits_ranking(step: Step) -> bool:
    return isinstance(ranking := getattr(step, "ranking", None), str) and ranking == _EACH_RANKING
