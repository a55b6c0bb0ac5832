"""Ways of pruning, as a study spells them."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ruleprune.core.measures import find_measure
from ruleprune.core.policies import find_policy, policies_of
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import RulePruneError, check_choice, check_count, listing
from ruleprune.experiments.settings import about, check_flag, check_keys
from ruleprune.pruning.catalog import parse_step
from ruleprune.pruning.step import Step
from ruleprune.pruning.steps.automatic import Automatic
from ruleprune.pruning.sweep import check_count_metric
from ruleprune.ranking.lookup import check_ranking
from ruleprune.ranking.ranking import WEIGHTINGS, Ranking

SWEEPS = ("attributes", "qm", "length", "support")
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
    sweep: str | None = None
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
        return self.sweep in ("attributes", "qm") or any(map(_awaits_ranking, self.steps))

    def steps_with(self, ranking: Ranking | None) -> list[Step]:
        """Return copies of the steps, with the ranking in the place that they keep for it."""
        steps = [copy.deepcopy(step) for step in self.steps]
        for step in filter(_awaits_ranking, steps):
            vars(step)["ranking"] = ranking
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
        if weights is not None and find_policy(policy).weigh_by is None:
            policy = "vote"
        return rules.with_policy(policy, weights)


def check_policy(policy: Any) -> None:
    """Refuse what is neither a policy nor the word for each source's own."""
    if isinstance(policy, str):
        check_choice("policy", policy, [*policies_of(), OWN_POLICY])
    else:
        find_policy(policy)


def build_recipe(entry: Any) -> Recipe:
    """Check a recipe: the name of a usual one, steps, or a mapping of settings."""
    if isinstance(entry, str) and "(" not in entry:
        check_choice("a recipe that is not a step, as MinSupport(5) is,", entry, _PRESETS)
        entry = _PRESETS[entry]
    given = dict(entry) if isinstance(entry, Mapping) else {"steps": entry}
    _check_settings(given)
    steps = given.pop("steps", ())
    steps = tuple(map(_built_step, steps if isinstance(steps, list | tuple) else [steps]))
    options = {key: given.pop(key) for key in _OF_AUTOMATIC if key in given}
    if given.get("automatic"):
        Automatic(**options)
    return Recipe(steps=steps, options=options, **given)


def _check_settings(given: dict[str, Any]) -> None:
    general = ("policy", "steps", "sweep", "weights", "vote_weights", "automatic")
    check_keys(given, [*general, *_OF_SWEEP, *_OF_AUTOMATIC])
    for key, value in given.items():
        if key in _FLAGS:
            check_flag(key, value)
        if key in _OF_SWEEP and "sweep" not in given:
            raise RulePruneError(f"{key} is a setting of a sweep. Add sweep, or leave it out.")
        if key == "metric" and "sweep" in given:
            check_count_metric(value)
        elif key in _OF_AUTOMATIC and not given.get("automatic"):
            raise RulePruneError(
                f"{key} is a setting of the automatic recipe. Add automatic = true."
            )
    if "sweep" in given:
        check_choice("sweep", given["sweep"], SWEEPS)
        check_count("max_steps", given.get("max_steps", 1))
        if given.get("automatic"):
            raise RulePruneError("sweep and automatic each choose the size. Give only one.")
    if "policy" in given:
        check_policy(given["policy"])
    if "vote_weights" in given:
        _check_vote_weights(given["vote_weights"], given.get("policy"))
    if "weights" in given:
        check_choice("weights", given["weights"], WEIGHTINGS)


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


def _awaits_ranking(step: Step) -> bool:
    return isinstance(ranking := getattr(step, "ranking", None), str) and ranking == _EACH_RANKING
