"""The stored form of results: tidy tables in one JSON document, a list for each column.

Within a version, columns may be added but never removed or changed; readers skip unknown ones.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ruleprune.errors import InputError
from ruleprune.io.jsondata import check_version, from_numbers, parse_json

FORMAT, VERSION = "ruleprune-results", 2
HONEST, OPTIMISTIC = "honest", "optimistic"
SPLIT = ["table", "repeat", "fold"]
FACTORS = ["source", "discretisation", "recipe", "ranking"]

_SPLIT = {"table": "str", "repeat": "int64", "fold": "int64"}
_RANKED = _SPLIT | {"source": "str", "ranking": "str"}
_CELL = _RANKED | {"recipe": "str"}
_MODEL = _CELL | {"protocol": "str", "max_rules": "Int64"}
_CUT = {"discretisation": "str"}
# Any other metric is computed from the predictions, but probabilities are not kept.
_OF_PROBABILITIES = ("gini", "ks", "average_precision", "log_loss", "brier")
# A file leaves these columns out where they are empty.
_OPTIONAL = {"r2", "rmse", "mae", *_OF_PROBABILITIES, "tuned", "rule_set"}
_OF_VERSION_1: dict[str, dict[str, str]] = {
    "scores": {
        **_MODEL,
        **dict.fromkeys(("rules", "conditions"), "int64"),
        **dict.fromkeys(("accuracy", "balanced_accuracy", "f1"), "float64"),
        **dict.fromkeys(("step", "min_support"), "Int64"),
        "split": "str",
        **dict.fromkeys(("induced", "n_train", "n_test", "seed"), "int64"),
    },
    "sweeps": {
        **_CELL,
        "protocol": "str",
        **dict.fromkeys(("step", "recalled", "min_support", "rules"), "int64"),
        "accuracy": "float64",
    },
    "rankings": _RANKED | {"position": "int64", "attribute": "str", "score": "float64"},
    "failures": _CELL | {"error": "str"},
}
_ADDED: dict[str, dict[str, str]] = {
    "scores": {
        **_CUT,
        "policy": "str",
        **dict.fromkeys(("g_mean", "mcc", "auc", "abstained"), "float64"),
        "attributes": "Int64",
        **dict.fromkeys(("r2", "rmse", "mae", *_OF_PROBABILITIES), "float64"),
        "tuned": "str",
    },
    "sweeps": _CUT | {"score": "float64"},
    "rankings": _CUT,
    "failures": _CUT | {"traceback": "str"},
    "recalls": _MODEL | _CUT | {"class": "str", "rows": "int64", "recall": "float64"},
    "times": {
        **_CELL,
        **_CUT,
        **{f"seconds{part}": "float64" for part in ("", "_inducing", "_ranking", "_pruning")},
    },
    "folds": _SPLIT | {"row": "int64", "truth": "str"},
    "outputs": _MODEL | _CUT | {"classes": "str", "predicted": "str", "rule_set": "str"},
}
COLUMNS = {name: _OF_VERSION_1.get(name, {}) | added for name, added in _ADDED.items()}
_LAYOUTS = {1: _OF_VERSION_1, 2: COLUMNS}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResultTables:
    """The tidy tables, and the settings. What an older file lacks may be left out."""

    scores: pd.DataFrame
    sweeps: pd.DataFrame
    rankings: pd.DataFrame
    failures: pd.DataFrame
    study: dict[str, Any]
    versions: dict[str, str]
    recalls: pd.DataFrame = None
    times: pd.DataFrame = None
    folds: pd.DataFrame = None
    outputs: pd.DataFrame = None

    def __post_init__(self) -> None:
        for name, added in _ADDED.items():
            if (frame := getattr(self, name)) is None:
                frame = tidy_frame(name, dict.fromkeys(COLUMNS[name], ()))
            if absent := {key: kind for key, kind in added.items() if key not in frame}:
                blanks = {key: "" if kind == "str" else None for key, kind in absent.items()}
                frame = frame.assign(**blanks).astype(absent)
            vars(self)[name] = frame[list(dict.fromkeys([*COLUMNS[name], *frame]))]


def tidy_frame(name: str, columns: Mapping[str, Any], version: int = VERSION) -> pd.DataFrame:
    """Return one of the tables, with its columns in order and of their types."""
    layout = _LAYOUTS[version][name]
    kinds = {key: kind for key, kind in layout.items() if key in columns or key not in _OPTIONAL}
    if len({len(columns[key]) for key in kinds}) > 1:
        raise ValueError(f"the columns of {name} differ in length")
    return pd.DataFrame({key: pd.Series(columns[key], dtype=object) for key in kinds}).astype(kinds)


def dump_results(parts: Mapping[str, Any]) -> str:
    """Return the document for the attributes of a `Results`; what came from version 1 stays so."""
    version = VERSION if len(parts["folds"]) else 1
    document = {"format": FORMAT, "version": version}
    document |= {name: parts[name] for name in ("study", "versions")}
    for name, columns in _LAYOUTS[version].items():
        listed = {key: _listed(parts[name][key]) for key in columns}
        document[name] = {
            key: cells
            for key, cells in listed.items()
            if key not in _OPTIONAL or set(cells) - {None, ""}
        }
    lines = [f'"{key}": {json.dumps(value)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _listed(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "f":
        return from_numbers(column.to_numpy())
    return column.astype(object).where(column.notna(), None).tolist()


def parse_results(text: str) -> dict[str, Any]:
    """Undo `dump_results`."""
    document = parse_json(text)
    check_version(document, FORMAT, VERSION)
    layout = _LAYOUTS[version := document["version"]]
    try:
        tables = {name: tidy_frame(name, document[name], version) for name in layout}
        return tables | {name: dict(document[name]) for name in ("study", "versions")}
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"the results are damaged ({cause}). Run the study again.") from error
