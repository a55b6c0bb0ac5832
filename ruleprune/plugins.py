"""Other people's code: registered inducers, a researcher's ``module:function``, estimators."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ruleprune.errors import RulePruneError, check_choice

INDUCER_GROUP = "ruleprune.inducers"


def inducer_names() -> list[str]:
    """List the inducers that installed packages register."""
    return sorted(entry_points(group=INDUCER_GROUP).names)


def load_inducer(name: str) -> Callable[..., Any]:
    """Return the estimator class that is registered under a name, or named ``module:Class``."""
    if ":" in name:
        return load_class(name, "fit")
    check_choice("method", name, inducer_names())
    return entry_points(group=INDUCER_GROUP)[name].load()


def load_function(reference: str) -> Callable[..., Any]:
    """Import ``module:function``; the module may also lie in the current folder.

    Python's own library holds no ranking, step or model, but much that a file must not call.
    """
    _refuse_standard_library(reference, reference.partition(":")[0].strip())
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    importlib.invalidate_caches()  # The file may have been written a moment ago.
    try:
        function = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise RulePruneError(
            f"{reference!r} cannot be imported ({error}). Write module:function, for a module "
            "that is installed or in the current folder."
        ) from error
    if not callable(function):
        raise RulePruneError(f"{reference!r} is not a function. Write module:function.")
    # Any module may have imported such a function, as in ``mine:os.mkdir``.
    _refuse_standard_library(reference, getattr(function, "__module__", None) or "")
    return function


def load_class(reference: str, method: str) -> type:
    """Import ``module:Class``, refusing, before it is called, one that lacks a `method`."""
    found = load_function(reference)
    if not (isinstance(found, type) and hasattr(found, method)):
        raise RulePruneError(f"{reference!r} is no class with a method {method}. Name one that is.")
    return found


def _refuse_standard_library(reference: str, module: str) -> None:
    if module.partition(".")[0] in sys.stdlib_module_names:
        raise RulePruneError(
            f"{reference!r} is part of Python's own library, and no plug-in. Name your own code, "
            "in a module with a name of its own."
        )


def construct(maker: Callable[..., Any], *positional: Any, **named: Any) -> Any:
    """Call a class with a user's arguments, saying which it takes if they do not fit."""
    if not isinstance(maker, type):
        raise RulePruneError(f"{getattr(maker, '__name__', maker)!r} is no class. Name one.")
    signature = inspect.signature(maker)
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        takes = ", ".join(signature.parameters) or "no arguments"
        raise RulePruneError(f"{maker.__name__}: {error}. It takes {takes}.") from error
    return maker(*positional, **named)


def can_take(function: Callable[..., Any], n_arguments: int, *keywords: str) -> bool:
    """Tell whether a function can be called with so many arguments, and these by name."""
    try:
        inspect.signature(function).bind(*range(n_arguments), **dict.fromkeys(keywords))
    except (TypeError, ValueError):
        return False
    return True


def seeded_copy(estimator: Any, seed: Any) -> Any:
    """Return an unfitted copy of a user's estimator, with a seed wherever it has none."""
    from sklearn.base import clone

    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise RulePruneError(
            f"{estimator!r} is no estimator. Give one, as in Prism(), with brackets."
        )
    fresh = clone(estimator, safe=False)
    settings = fresh.get_params() if hasattr(fresh, "get_params") else {}
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    return fresh.set_params(**dict.fromkeys(unseeded, seed)) if unseeded else fresh
