"""Strict JSON for what the project stores: versions, labels of any usual type, and infinity."""

import datetime
import json
import math
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.values import plain
from ruleprune.errors import InputError, RulePruneError

# What reading JSON data of the wrong shape can raise.
DAMAGE = (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)

# A subclass stands before its base.
_TYPES_AS_TEXT: dict[str, tuple[type, Any]] = {
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "timedelta": (pd.Timedelta, pd.Timedelta),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
}


def parse_json(text: str) -> Any:
    """Parse JSON, naming the line of a fault."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or not text.rstrip().endswith("}")
        cause = "is cut off" if cut_off else f"is damaged ({error.msg})"
        raise InputError(f"the JSON {cause}. Copy or write it again.", line=error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise InputError("the JSON nests too deeply, or has too long a number.") from error


def check_version(document: Any, name: str, newest: int) -> None:
    """Refuse a document of another format, or of a version from the future."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f'this JSON lacks "format": "{name}". Give a file that ruleprune wrote.')
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"{version!r} is no format version. Write the file again.")
    if version > newest:
        raise InputError(
            f"the file has format version {version}, and this ruleprune reads up to {newest}. "
            "Upgrade ruleprune."
        )


def from_numbers(array: Any) -> Any:
    """Return an array as a flat list: flags as 0 and 1, NaN as null, infinity as text."""
    if array is None:
        return None
    flat = np.ravel(array)
    if flat.dtype.kind != "f":
        return flat.astype(np.int64).tolist()
    listed = flat.astype(object)
    listed[np.isnan(flat)], listed[flat == np.inf], listed[flat == -np.inf] = None, "inf", "-inf"
    return listed.tolist()


def from_label(label: Any) -> Any:
    """Return a label as JSON data; a type that JSON lacks becomes ``{type: spelling}``."""
    label = plain(label)
    if isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    if isinstance(label, pd.Interval):
        return {"interval": [from_label(label.left), from_label(label.right), label.closed]}
    for name, (kind, _) in _TYPES_AS_TEXT.items():
        if isinstance(label, kind):
            return {name: str(label)}
    raise RulePruneError(
        f"the value {label!r}, of type {type(label).__name__}, cannot be stored. Use text, "
        "numbers, Booleans or dates as labels and nominal values."
    )


def to_label(data: Any) -> Hashable:
    """Undo `from_label`."""
    if isinstance(data, str | int | float):
        return data
    ((name, spelling),) = data.items()
    if name == "interval":
        left, right, closed = spelling
        return pd.Interval(to_label(left), to_label(right), closed)
    return _TYPES_AS_TEXT[name][1](spelling)


def from_meta(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return a rule's metadata as JSON data, with its values written as labels are."""

    def written(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {"mapping": from_meta(value)}
        if isinstance(value, list | tuple | np.ndarray):
            return list(map(written, value))
        return None if value is None or value is pd.NA or value is pd.NaT else from_label(value)

    return {str(key): written(value) for key, value in meta.items()}


def to_meta(data: Any) -> dict[str, Any]:
    """Undo `from_meta`."""

    def read(value: Any) -> Any:
        if isinstance(value, dict) and "mapping" in value:
            return to_meta(value["mapping"])
        if isinstance(value, list):
            return list(map(read, value))
        return None if value is None else to_label(value)

    return {key: read(value) for key, value in data.items()}


def parse_meta(text: str) -> dict[str, Any]:
    """Read a rule's metadata from JSON text."""
    try:
        return to_meta(json.loads(text))
    except DAMAGE as error:
        raise InputError(
            f'{text[:80]!r} is no metadata. Write JSON such as {{"owner": "Ann"}}.'
        ) from error


def as_json(value: Any) -> Any:
    """Return results as JSON data for other programs: a frame as records, infinity as text."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json(item) for item in value]
    value = plain(value)
    if isinstance(value, Decimal) and value.is_finite() and Decimal(repr(float(value))) == value:
        return float(value)
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return None if pd.isna(value) else str(value)
