"""A study's tables, and their splits into training and test rows."""

import inspect
import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import (
    declared_weights,
    in_given_order,
    labelled_rows,
    require_two_classes,
)
from ruleprune.core.schema import usual_positive
from ruleprune.core.task import CLASSIFICATION, Task
from ruleprune.datasets import FOLDER
from ruleprune.engine.arrays import Ints
from ruleprune.errors import RulePruneError, check_choice, suggestion
from ruleprune.experiments.settings import check_keys, named_parts
from ruleprune.files import read_text
from ruleprune.io.tables import read_table

LabelledRows = tuple[pd.DataFrame, pd.Series]

_READING = [key for key in inspect.signature(read_table).parameters if key not in ("path", "task")]
_FEW_CLASSES = 10
_STRATIFIED_ROWS = 200


@dataclass(frozen=True, eq=False)
class StudyTable:
    """Labelled rows, with any test tables, and any number of a group or a fold for each row.

    A single test table has the name "".
    """

    X: pd.DataFrame
    y: pd.Series
    tests: dict[str, LabelledRows] | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    task: Task = CLASSIFICATION
    positive: Hashable | None = None

    @cached_property
    def data(self) -> Dataset:
        """The rows, under the schema that they imply."""
        return training_dataset(self.X, self.y, self.task)

    @property
    def strata(self) -> Ints:
        """A code for each row, of which every fold gets its share, numbered as they first occur."""
        codes = pd.factorize(self.data.strata)[0]
        # The deciles of a number are too thin on a small table to be shared out.
        return codes if self.data.classes or len(codes) >= _STRATIFIED_ROWS else 0 * codes

    def take(self, mask: Any) -> "StudyTable":
        """Return some of the rows, with their groups."""
        X, y = (part.iloc[mask].reset_index(drop=True) for part in (self.X, self.y))
        groups = None if self.groups is None else self.groups[mask]
        return StudyTable(X, y, groups=groups, task=self.task, positive=self.positive)

    def result_names(self, name: str) -> dict[str, str]:
        """Return what the results call this table, for each of its test tables."""
        return {test: f"{name}: {test}" if test else name for test in self.tests or [""]}


def training_dataset(X: pd.DataFrame, y: pd.Series, task: Task) -> Dataset:
    """Return labelled rows under the schema that they imply."""
    if task == "regression":
        return Dataset.labelled(Dataset.for_regression(X, y, None).schema, X, y)
    return Dataset.for_training(X, y)


def table_name(entry: Any) -> str:
    """Name a table by its file."""
    if not isinstance(entry, str | PathLike):
        raise RulePruneError("tables must be files, or have names, as in {'loans': (X, y)}.")
    return Path(str(entry).removeprefix("bundled:")).name.partition(".")[0]


def load_table(entry: Any, folder: Path, task: Task) -> StudyTable:
    """Read and check a table; its files are looked for in `folder`."""
    if isinstance(entry, tuple) and len(entry) == 4:
        entry = {"data": entry[:2], "test": entry[2:]}
    given = dict(entry) if isinstance(entry, Mapping) else {"data": entry}
    check_keys(given, ["data", "test", "groups", "folds", "classes", *_READING])
    if "test" in given and "folds" in given:
        raise RulePruneError("test and folds each say which rows are held out. Give only one.")
    options = {name: given[name] for name in _READING if name in given}
    if options and not isinstance(given.get("data"), str | PathLike):
        raise RulePruneError(f"{next(iter(options))} is for reading a file, but data names none.")
    if "metadata" in options:
        options["metadata"] = folder / options["metadata"]
    options["task"] = task
    X, y = _rows("data", given.get("data"), folder, options)
    if declared_weights(X) is not None:
        raise RulePruneError(
            "its rows have weights, and a study's splits and tests count each row once. Give rows "
            "without weights, such as X.reset_index(drop=True) in Python."
        )
    if "classes" in given:
        y = in_given_order(y, given["classes"])
    marks = {key: given[key] for key in ("groups", "folds") if key in given}
    numbers = {key: _numbered(key, mark, X, folder) for key, mark in marks.items()}
    X = X.drop(columns=[mark for mark in marks.values() if isinstance(mark, str) and mark in X])
    if "directions" in X.attrs:
        X.attrs["directions"] = {n: way for n, way in X.attrs["directions"].items() if n in X}
    positive = None
    if task == CLASSIFICATION:
        _refuse_measurements(y)
    if (data := training_dataset(X, y, task)).classes:
        require_two_classes(data.classes)
        positive = usual_positive(data.classes, data.class_sizes)
    if len(numbers) == 2:
        _refuse_parted_groups(**numbers)
    if "test" not in given:
        return StudyTable(X, y, None, task=task, positive=positive, **numbers)
    read = partial(_test_rows, X=X, y=y, folder=folder, options=options)
    if isinstance(given["test"], list | Mapping):
        tests = named_parts("test table", given["test"], lambda _, it: read(it), table_name)
        return StudyTable(X, y, tests, task=task, positive=positive, **numbers)
    return StudyTable(X, y, {"": read(given["test"])}, task=task, positive=positive, **numbers)


def _refuse_measurements(y: pd.Series) -> None:
    values = pd.to_numeric(pd.Series(y.dropna().unique(), dtype=object), errors="coerce")
    are_many = len(values) > _FEW_CLASSES and values.notna().all()
    if are_many and (5 * len(values) > len(y) or (values % 1).any()):
        raise RulePruneError(
            f"{y.name!r} is no class column: it holds {len(values):,} different numbers. "
            "Name the classes with target, cut the numbers into a few bands, or give the study "
            'task = "regression".'
        )


def _refuse_parted_groups(groups: Ints, folds: Ints) -> None:
    is_parted = pd.Series(folds).groupby(groups).transform("nunique") > 1
    if is_parted.any():
        raise RulePruneError(
            f"the group of row {is_parted.argmax() + 1} lies in more than one of the folds, so it "
            "would be both trained and tested on. Mend the folds, or leave them out."
        )


def _rows(key: str, entry: Any, folder: Path, options: dict[str, Any]) -> LabelledRows:
    if isinstance(entry, str) and entry.startswith("bundled:"):
        name = entry.removeprefix("bundled:")
        check_choice("a bundled table", name, sorted(path.stem for path in FOLDER.glob("*.csv")))
        entry = FOLDER / f"{name}.csv"
    if isinstance(entry, str | PathLike):
        return read_table(folder / entry, **options)
    if not (isinstance(entry, tuple) and len(entry) == 2):
        raise RulePruneError(f"{key} must be the name of a file or, in Python, a pair (X, y).")
    return labelled_rows(*entry)


def _test_rows(
    entry: Any, X: pd.DataFrame, y: pd.Series, folder: Path, options: dict[str, Any]
) -> LabelledRows:
    # A column of codes such as 01 must not turn into numbers in a file that shows only those.
    labels = X.select_dtypes("category").columns.tolist()
    X_test, y_test = _rows("test", entry, folder, options | {"target": y.name, "nominal": labels})
    schema = training_dataset(X, y, options["task"]).schema
    test = Dataset.labelled(schema, X_test, y_test)
    for attribute in schema.attributes:
        test.column(attribute)
    if np.array_equal(_row_hashes(X), _row_hashes(X_test.reindex(columns=X.columns))):
        raise RulePruneError(
            "test has the same rows as data, so nothing is held out. Name another table, or "
            "leave test out to cross-validate."
        )
    return X_test, y_test


def _row_hashes(X: pd.DataFrame) -> Any:
    return np.sort(pd.util.hash_pandas_object(X, index=False))


def _numbered(key: str, mark: Any, X: pd.DataFrame, folder: Path) -> Ints:
    """Return a code for each value of a column, of a file with a line a row, or of an array."""
    if isinstance(mark, str) and mark.startswith("file:"):
        lines = read_text(folder / mark.removeprefix("file:").strip()).splitlines()
        mark = [line.strip() for line in lines if line.strip()]
        mark = list(map(int, mark)) if all(map(str.isdecimal, mark)) else mark
    elif isinstance(mark, str):
        if mark not in X:
            raise RulePruneError(
                f"{key} names {mark!r}, which is no attribute. {suggestion(mark, X.columns)} "
                "If it is the last column, name the class with target."
            )
        mark = X[mark]
    if np.ndim(mark) != 1 or len(mark) != len(X):
        raise RulePruneError(
            f"{key} must give a value for each of the {len(X)} rows, not {np.size(mark)}. Name a "
            "column, or file:PATH with a line a row."
        )
    codes, values = pd.factorize(pd.Series(mark), sort=True)
    if (codes < 0).any():
        raise RulePruneError(f"{key} has no value for row {np.argmin(codes) + 1}. Fill it in.")
    if len(values) < 2:
        raise RulePruneError(f"{key} has only one value, so no rows can be held out. Give more.")
    return codes


@dataclass(frozen=True, eq=False)
class Split:
    """A mask of held-out rows, and the seed of all that is fitted on the others."""

    kind: str
    repeat: int
    fold: int
    seed: int
    held_out: Any

    def parts(self, table: StudyTable) -> tuple[StudyTable, dict[str, LabelledRows]]:
        """Return the training part, and the test rows by the name of their table."""
        test = table.take(self.held_out)
        return table.take(~self.held_out), table.tests or {"": (test.X, test.y)}


def outer_splits(
    table: StudyTable, n_folds: int, holdout: float | None, repeats: int, seed: int
) -> Iterator[Split]:
    """Yield a table's splits. More repeats leave the earlier ones as they were."""
    for repeat in range(repeats if table.folds is None else 1):
        kind, masks = _masks(table, n_folds, holdout, _seed(seed, repeat))
        for fold, mask in enumerate(masks):
            yield Split(kind, repeat, fold, _seed(seed, repeat, fold + 1), mask)


def inner_splits(training: StudyTable, n_folds: int, seed: int) -> list[Split]:
    """Return folds of a training part: as many as asked for, if it has the rows and groups."""
    masks = _folds(training, max(min(n_folds, _most_folds(training)), 2), seed)
    return [Split("cv", 0, fold, seed, mask) for fold, mask in enumerate(masks)]


def _masks(
    table: StudyTable, n_folds: int, holdout: float | None, seed: int
) -> tuple[str, list[Any]]:
    if table.tests is not None:
        return "test", [np.zeros(len(table.y), bool)]
    if table.folds is not None:
        return "given", [table.folds == fold for fold in np.unique(table.folds)]
    if holdout is None:
        return "cv", _folds(table, n_folds, seed)
    if table.groups is None:
        splitter = model_selection.StratifiedShuffleSplit(1, test_size=holdout, random_state=seed)
    else:
        splitter = model_selection.GroupShuffleSplit(1, test_size=holdout, random_state=seed)
    try:
        return "holdout", _held_out(splitter, table)
    except ValueError as error:
        raise RulePruneError(
            f"{holdout:.0%} of the rows cannot be held out ({error}) Use folds instead."
        ) from error


def _folds(table: StudyTable, n_folds: int, seed: int) -> list[Any]:
    if n_folds > (most := _most_folds(table)):
        raise RulePruneError(
            f"its rows and groups allow at most {most} fold(s), not {n_folds}. Ask for fewer, or "
            "give more rows."
        )
    grouped = table.groups is not None
    maker = model_selection.StratifiedGroupKFold if grouped else model_selection.StratifiedKFold
    masks = _held_out(maker(n_folds, shuffle=True, random_state=seed), table)
    return [mask for mask in masks if mask.any()]


def _most_folds(table: StudyTable) -> int:
    n_groups = len(table.y) if table.groups is None else len(np.unique(table.groups))
    return min(n_groups, int(np.bincount(table.strata).max()))


def _held_out(splitter: Any, table: StudyTable) -> list[Any]:
    rows = np.arange(len(table.y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        found = splitter.split(rows, table.strata, table.groups)
        return [np.isin(rows, test) for _, test in found]


def _seed(seed: int, *place: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=place).generate_state(1)[0] >> 1)
