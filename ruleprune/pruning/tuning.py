"""The arguments of steps, by name, so that a study or ``GridSearchCV`` can try other values."""

import copy
import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ruleprune.errors import RulePruneError, listing, suggestion
from ruleprune.pruning.step import Step

_PREFIX = "steps__"


def arguments_of(step: Step) -> dict[str, Any]:
    """Return the arguments of a step's constructor that it keeps under their own names."""
    names = inspect.signature(type(step)).parameters
    return {name: getattr(step, name) for name in names if hasattr(step, name)}


def changed(step: Any, **arguments: Any) -> Step:
    """Return a step with other arguments, made anew where it can be, so that it checks them."""
    if dataclasses.is_dataclass(step) and not isinstance(step, type):
        return dataclasses.replace(step, **arguments)  # type: ignore[return-value]
    kept = arguments_of(step)
    if kept.keys() == inspect.signature(type(step)).parameters.keys():
        return type(step)(**kept | arguments)
    step = copy.copy(step)
    vars(step).update(arguments)
    return step


def with_arguments(steps: Sequence[Step], arguments: Mapping[str, Any]) -> list[Step]:
    """Return steps with other arguments.

    An argument is named as ``minsupport__threshold``, by its step's position as ``0__threshold``
    or, if only one step has it, as ``threshold``.

    >>> from ruleprune import MaxLength, MinSupport
    >>> with_arguments([MinSupport(2), MaxLength(3)], {"threshold": 5, "maxlength__length": 1})
    [MinSupport(threshold=5), MaxLength(length=1)]
    """
    by_step: list[dict[str, Any]] = [{} for _ in steps]
    for key, value in arguments.items():
        owner, _, name = key.rpartition("__")
        places = [
            at
            for at, step in enumerate(steps)
            if owner.lower() in ("", str(at), _name_of(step)) and name in arguments_of(step)
        ]
        if not places:
            known = named_arguments(steps)
            raise RulePruneError(f"no step has the argument {key!r}. {suggestion(key, known)}")
        if len(places) > 1:
            choices = listing(f"{at}__{name}" for at in places)
            raise RulePruneError(f"several steps have the argument {key!r}. Give one of {choices}.")
        by_step[places[0]][name] = value
    return [changed(step, **own) if own else step for step, own in zip(steps, by_step, strict=True)]


def named_arguments(steps: Sequence[Step]) -> dict[str, Any]:
    """Return every argument, under its step's name or, where that repeats, its position."""
    names = list(map(_name_of, steps))
    return {
        f"{names[at] if names.count(names[at]) == 1 else at}__{name}": value
        for at, step in enumerate(steps)
        for name, value in arguments_of(step).items()
    }


def _name_of(step: Step) -> str:
    return type(step).__name__.lower()


class TunableSteps:
    """A mixin that shows an estimator's `steps` as parameters: ``steps__minsupport__threshold``."""

    steps: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the estimator's parameters and, if `deep`, the arguments of its steps."""
        params = super().get_params(deep)  # type: ignore[misc]
        steps = self.steps if isinstance(self.steps, list | tuple) else ()
        if deep and all(hasattr(step, "apply") for step in steps):  # Only `fit` may refuse others.
            params |= {_PREFIX + name: it for name, it in named_arguments(steps).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. The steps that were given stay as they are, and are replaced."""
        keys = [key for key in params if key.startswith(_PREFIX)]
        arguments = {key.removeprefix(_PREFIX): params.pop(key) for key in keys}
        super().set_params(**params)  # type: ignore[misc]
        if arguments:
            self.steps = with_arguments(self.steps or (), arguments)
        return self
