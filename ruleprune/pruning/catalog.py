"""Steps by name, as a flag or a study file spells them."""

import ast
import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable
from typing import Any

from ruleprune.errors import RulePruneError, listing
from ruleprune.plugins import construct, load_class
from ruleprune.pruning import steps
from ruleprune.pruning.step import Step

_CALL = re.compile(r"\s*([\w.:-]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_ARGUMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|\{[^}]*\}|\[[^]]*\]|[^,])+""")
_KEYWORD = re.compile(r"(\w+)\s*=(.*)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def parse_step(text: str) -> Step:
    """Build a step from a spelling such as ``TopAttributes(mrevm, 4)`` or ``module:Class(2)``."""
    if not (call := _CALL.fullmatch(text)):
        raise RulePruneError(f"{text!r} is not a step. Write it as Name(arguments).")
    positional, named = [], {}
    for argument in filter(None, map(str.strip, _ARGUMENT.findall(call[2] or ""))):
        if keyword := _KEYWORD.fullmatch(argument):
            named[keyword[1]] = parse_value(keyword[2])
        else:
            positional.append(parse_value(argument))
    return construct(_step_class(call[1]), *positional, **named)


def parse_value(text: str) -> Any:
    """Read a Python literal, or else take the text as it is. Nothing is run."""
    text = text.strip()
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _step_class(name: str) -> Callable[..., Any]:
    if ":" in name:
        return load_class(name, "apply")
    known = {}
    for module in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."):
        for title, member in vars(importlib.import_module(module.name)).items():
            if (
                inspect.isclass(member)
                and member.__module__ == module.name
                and hasattr(member, "apply")
            ):
                known[title] = member
    for title, step in known.items():
        if title.lower() == re.sub("[-_]", "", name.lower()):
            return step
    raise RulePruneError(
        f"there is no step {name!r}. Give module:Class, or one of {listing(known, len(known))}."
    )
