"""Finished cells on disk, and the digests that tell finished work from changed.

A user's code is followed through the modules of theirs that it imports, but not into libraries.
"""

import dataclasses
import hashlib
import inspect
import json
import pickle
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ruleprune.errors import InputError
from ruleprune.files import FilePath, read_text, write_text
from ruleprune.io.jsondata import check_version, parse_json
from ruleprune.plugins import load_function

FORMAT, VERSION = "ruleprune-cell", 3

Found = dict[str, list[dict[str, Any]]]


class Store:
    """The ``cells`` of an output folder, which is created if need be."""

    def __init__(self, output: FilePath) -> None:
        self._folder = Path(output, "cells").resolve()
        try:
            if not self._folder.is_dir() and any(self._folder.parent.glob("[!.]*")):
                raise InputError("holds other files. Name a new or empty folder.", output)
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot be made a folder ({error.strerror}). Name another.", output
            ) from error

    def save(self, key: str, found: Found) -> None:
        """Keep a cell, unless it failed: that one is tried again by the next run."""
        if "failures" not in found:
            document = {"format": FORMAT, "version": VERSION, "found": found}
            write_text(self._folder / f"{key}.json", json.dumps(document))

    def load(self, key: str) -> Found | None:
        """Return a cell, or None if it is absent or unreadable and so has to be run."""
        try:
            document = parse_json(read_text(self._folder / f"{key}.json"))
            check_version(document, FORMAT, VERSION)
        except InputError:
            return None
        return document.get("found")


_REVERSED = re.compile(r"^(\s*reversed:)*\s*", re.IGNORECASE)
# cloudpickle gives each class of a script a random tag, which differs from run to run.
_CLASS_TAG = re.compile(rb"\x8c [0-9a-f]{32}(?=\x94Nt)")
_MAY_NAME_CODE = ("ranking", "measure", "vote_weights", "sweep")


def digest(value: Any) -> str:
    """Return a digest that is the same in every process."""
    return hashlib.sha256(json.dumps(_content(value)).encode()).hexdigest()[:32]


def with_referent(name: Any) -> Any:
    """Return a ranking's or measure's name with any code or file that it stands for."""
    if not isinstance(name, str) or ":" not in (bare := _REVERSED.sub("", name)):
        return name
    is_file = bare.lower().startswith("file:")
    return [name, read_text(bare.partition(":")[2].strip()) if is_file else load_function(bare)]


def _content(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, Mapping):
        return sorted([repr(key), digest(item)] for key, item in value.items())
    if isinstance(value, pd.DataFrame):
        return _content([value.attrs, *(column for _, column in value.items())])
    if isinstance(value, pd.Series):
        return _column(value)
    if isinstance(value, np.ndarray):
        return joblib.hash(value)
    if isinstance(value, partial):
        return _content([value.func, value.args, value.keywords])
    if inspect.iscode(value):
        return _content([value.co_code.hex(), value.co_names, value.co_consts])
    if inspect.isroutine(value) or inspect.isclass(value):
        return _code(value)
    if type(value).__module__.startswith("ruleprune.") or hasattr(value, "get_params"):
        held = value.get_params(deep=False) if hasattr(value, "get_params") else _fields(value)
        named = {key: with_referent(held[key]) for key in _MAY_NAME_CODE if key in held}
        return _content([type(value), held | named])
    return [_code(type(value)), _pickled(value)]


def _fields(value: Any) -> dict[str, Any]:
    """Return what an object of this package holds, without what it has cached since."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return vars(value)


def _column(column: pd.Series) -> list[Any]:
    cells = pd.util.hash_pandas_object(column, index=False).to_numpy()
    declared = list(getattr(column.dtype, "categories", []))
    kind = [column.name, str(column.dtype), declared, getattr(column.dtype, "ordered", None)]
    return [repr(kind), hashlib.sha256(cells.tobytes()).hexdigest()]


def _code(maker: Any) -> list[Any]:
    """Identify a function or class by its module's text too, which holds what it calls."""
    name = [str(maker.__module__), maker.__qualname__]
    if name[0].partition(".")[0] in ("ruleprune", "inducers"):
        return name
    for path in sorted(_files_of(inspect.getmodule(maker), set())):
        with suppress(OSError):
            name.append(hashlib.sha256(Path(path).read_bytes()).hexdigest())
    # The file may have been edited since it was imported.
    return [*name, _content(getattr(maker, "__code__", None)), _pickled(maker)]


def _files_of(module: Any, found: set[str]) -> set[str]:
    """Add the file of a module and, unless it is a library's, those of what it has imported."""
    if (path := getattr(module, "__file__", None)) and path not in found:
        found.add(path)
        for member in () if _is_library(module) else list(vars(module).values()):
            if inspect.ismodule(member) or inspect.isroutine(member) or inspect.isclass(member):
                home = inspect.getmodule(member)
                if home is not None and not _is_library(home):
                    _files_of(home, found)
    return found


def _is_library(module: Any) -> bool:
    package = module.__name__.partition(".")[0]
    is_installed = "-packages" in (getattr(module, "__file__", None) or "")
    return is_installed or package in (*sys.stdlib_module_names, "ruleprune", "inducers")


def _pickled(value: Any) -> str:
    """Digest an object as a worker would get it: a local function with its code and closure."""
    pickled = pickle.dumps(joblib.wrap_non_picklable_objects(partial(id, value)))
    return hashlib.sha256(_CLASS_TAG.sub(b"", pickled)).hexdigest()
