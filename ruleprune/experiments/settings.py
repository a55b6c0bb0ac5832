"""Checking the parts of a study, with messages that say which part is wrong."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from ruleprune.errors import RulePruneError, listing, suggestion

Part = TypeVar("Part")


def named_parts(
    kind: str, given: Any, build: Callable[[str, Any], Part], name_of: Callable[[Any], str] = str
) -> dict[str, Part]:
    """Build each entry of a mapping by name, or of a list whose entries name themselves."""
    if not isinstance(given, Mapping):
        listed = list(given) if isinstance(given, list | tuple) else [given]
        names = Counter(map(name_of, listed))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise RulePruneError(
                f"more than one {kind} is called {listing(repeated)}. Give each its own name."
            )
        given = dict(zip(names, listed, strict=True))
    if not given or not all(isinstance(name, str) and name.strip() for name in given):
        raise RulePruneError(f"a study needs at least one {kind}, and each needs a name.")
    parts = {}
    for name, entry in given.items():
        with about(f"the {kind} {name!r}"):
            parts[name] = build(name, entry)
    return parts


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say in an error which part of the study it is about."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise RulePruneError(f"{subject}: {error}") from error


def check_keys(given: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a setting that would be ignored."""
    for key in given:
        if key not in known:
            raise RulePruneError(f"there is no setting {key!r} here. {suggestion(key, known)}")


def check_flag(argument: str, value: object) -> None:
    """Refuse a value that is not a Boolean: the text "false" would count as true."""
    if not isinstance(value, bool):
        raise RulePruneError(f"{argument} must be true or false, not {value!r}.")


def own_name(thing: Any) -> str:
    """Name a text by itself, a function by its name, and any other object by its class."""
    thing = thing.func if isinstance(thing, partial) else thing
    return thing if isinstance(thing, str) else getattr(thing, "__name__", type(thing).__name__)
