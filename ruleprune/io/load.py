"""Loading a rule file together with its tables, whole or as scans.

Every command's options come from here, so heavy libraries are imported only where they are used.
"""

import sys
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, overload

import typer

from ruleprune.errors import (
    InputError,
    LimitError,
    RulePruneError,
    check_choice,
    check_count,
    suggestion,
    warn,
)
from ruleprune.files import naming, note_input

if TYPE_CHECKING:
    import pandas as pd

    from ruleprune.core.dataset import Dataset
    from ruleprune.core.ruleset import RuleSet
    from ruleprune.core.scan import Scan
    from ruleprune.io.rules.reading import RuleFile
    from ruleprune.io.tables import TableFile

# ``X, y`` as public calls take them: the Dataset, whole or chunked, holds the classes too.
Labelled = tuple[Any, None]

_TABLE_OPTIONS = ("format", "encoding", "separator", "decimal", "header", "sheet", "metadata")


def _table(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading tables", show_default=False)


def _rules(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading rules", show_default=False)


@dataclass
class Inputs:
    """The options on reading, which every command shares."""

    FOR_RULES: ClassVar = (
        "rules_format",
        "classes",
        "positive",
        "index",
        "whole",
        "base_score",
        "dialect",
        "policy",
        "weights",
    )

    takes_scans = False

    target: Annotated[str | None, _table("The class column; by default, the last.")] = None
    task: Annotated[
        str | None, _table("regression, if the target is a number, or classification.")
    ] = None
    nominal: Annotated[list[str] | None, _table("Columns of codes, as a,b or all.")] = None
    format: Annotated[str | None, _table("The table's format, if it is not recognised.")] = None
    encoding: Annotated[str | None, _table("The files' encoding, if not UTF-8.")] = None
    separator: Annotated[str | None, _table("The mark between cells.")] = None
    decimal: Annotated[str | None, _table("The decimal mark.")] = None
    missing: Annotated[list[str] | None, _table("A mark of a missing value; repeatable.")] = None
    header: Annotated[int | None, _table("The line with the columns' names, or 0.")] = None
    sheet: Annotated[str | None, _table("The sheet of a workbook.")] = None
    metadata: Annotated[Path | None, _table("ruleLearn's JSON, or C4.5's .names.")] = None
    sample_weight: Annotated[str | None, _table("The column of the rows' weights.")] = None
    scan: Annotated[
        bool, _table("Read a large Parquet or CSV file in chunks, as a folder is.", "--scan")
    ] = False
    rules_format: Annotated[str | None, _rules("Their format, if it is not recognised.")] = None
    classes: Annotated[list[str] | None, _rules("The classes in order, as a,b,c.")] = None
    positive: Annotated[
        str | None, _rules("The class that is an alert, or that rules without a conclusion give.")
    ] = None
    index: Annotated[int | None, _rules("Which of a file's rule sets, from 0.")] = None
    whole: Annotated[bool, _rules("Keep each rule with an OR as one rule.", "--whole")] = False
    base_score: Annotated[
        str | None, _rules("An XGBoost dump's base score, or one a class as a,b,c.")
    ] = None
    dialect: Annotated[str | None, _rules("The database that SQL was written for.")] = None
    policy: Annotated[
        str | None, _rules("first, best, vote, unanimous, dominance or module:Class.")
    ] = None
    weights: Annotated[str | None, _rules("Weigh the rules by this measure.")] = None

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("task", self.task, ("classification", "regression"))

    def scans(self, path: Path | None) -> bool:
        """Tell whether a table is read a chunk at a time."""
        if path is None or not self.takes_scans:
            return False
        from ruleprune.io.tables.reading import names_many_files

        return self.scan or names_many_files(path)

    def table(self, path: Path, rules: "RuleSet | None" = None) -> Labelled:
        """Read labelled rows, or open a scan of them; given rules, check that they fit."""
        if rules is None or not self.scans(path):
            return self.whole_table(path, rules)
        with about(path):
            return self._chunked(self._open_scan(path), rules)

    def whole_table(self, path: Path, rules: "RuleSet | None" = None) -> Labelled:
        """Read labelled rows into memory."""
        from ruleprune.core.dataset import Dataset, training_rows

        with about(path):
            if rules is not None:
                return self._labelled(self._open_table(path), rules)
            X, y, weights = self._split(self._frame(self._open_table(path), self.task))
            if self.task == "regression":
                return Dataset.for_regression(*training_rows(X, y, weights)), None
            return Dataset.for_training(X, y, weights), None

    def rules(self, path: Path, train: Labelled | None = None) -> "RuleSet":
        """Read a rule file; the training rows supply what it does not declare."""
        from ruleprune.core.ruleset import RuleSet

        file = self._open_rules(path)
        if isinstance(file, RuleSet):
            return file
        if train and hasattr(train[0], "scan"):
            return self._with_scan(file, train[0].scan, train[0].target)
        return file.rule_set(train[0].X, train[0].y) if train else file.rule_set()

    def counted_rules(
        self, rules_path: Path, table_path: Path | None
    ) -> tuple["RuleSet", Labelled | None]:
        """Read rules, and count them anew on their training table if one is given."""
        rules, rows = self.rules_and_table(rules_path, table_path)
        return rules.with_stats(*rows) if rows else rules, rows

    def typed_rules(self, rules_path: Path, table_path: Path | None) -> "RuleSet":
        """Read rules, for which a table only says what types the columns have."""
        if table_path is None:
            return self.rules_and_table(rules_path, None)[0]
        return self.rules_and_rows(rules_path, table_path)[0]

    @overload
    def rules_and_table(
        self, rules_path: Path, table_path: Path, *, training: bool = True
    ) -> tuple["RuleSet", Labelled]: ...

    @overload
    def rules_and_table(
        self, rules_path: Path, table_path: Path | None, *, training: bool = True
    ) -> tuple["RuleSet", Labelled | None]: ...

    def rules_and_table(
        self, rules_path: Path, table_path: Path | None, *, training: bool = True
    ) -> tuple["RuleSet", Labelled | None]:
        """Read rules with the table that goes with them, and check what their file prints."""
        from ruleprune.core.frames import as_labels, infer_classes
        from ruleprune.core.ruleset import RuleSet, packed

        if table_path is None:
            if self.scan:
                raise RulePruneError("--scan says how to read a table. Give one.")
            return self._under_policy(self.rules(rules_path)), None
        if self.scans(table_path):
            return self._rules_and_scan(rules_path, table_path, training)
        rules, table, frame = self._open_rules(rules_path), self._open_table(table_path), None
        if not isinstance(rules, RuleSet):
            named = _named_target(rules)
            if not self.target and any(each.name == named for each in table.declarations):
                self.target = named
            task = self._task_of(rules)
            with about(table_path):
                X, y, _ = self._split(frame := self._frame(table, task))
                y = as_labels(y, len(X))
            X.attrs["target"] = y.name
            # Held-out labels may name the classes, but must not choose a fallback.
            if training or task == "regression":
                rules = rules.rule_set(X, y if training else None)
            else:
                rules = rules.rule_set(X, None, infer_classes(y))
        with about(table_path):
            rows = self._labelled(table, rules, frame)
        is_same_size = packed(rules).counts.n_rows in (None, len(rows[0]))
        if _prints_counts(rules) and is_same_size and not self.sample_weight:
            _verify(rules, rows, f"{rules_path} against {table_path}", training)
        return self._under_policy(rules, rows if training else None), rows

    def rules_and_rows(self, rules_path: Path, table_path: Path) -> tuple["RuleSet", "Dataset"]:
        """Read rules with rows that may lack their classes. Unused columns stay unchecked."""
        from ruleprune.core.dataset import Dataset
        from ruleprune.core.ruleset import RuleSet, matcher_of

        rules, frame = self._open_rules(rules_path), None
        if isinstance(rules, RuleSet):
            table = self._open_table(
                table_path,
                [*rules.schema.columns_of(rules.attributes), self.target or rules.schema.target],
            )
        else:
            seen = rules.preview
            only = seen and [*seen.tested_names, self.target or seen.target or "class"]
            table = self._open_table(table_path, only)
            frame = table.frame(self.target)
            frame.attrs["target"] = self.target or frame.attrs["target"]
            rules = rules.rule_set(frame)
        with about(table_path):
            data = Dataset.of(rules.schema, self._frame_for(table, rules, frame))
            matcher_of(rules, data)
        return self._under_policy(rules), data

    def rules_and_scan(self, rules_path: Path, table_path: Path) -> tuple["RuleSet", "Scan"]:
        """Read rules with a scanned table that may lack its classes."""
        from ruleprune.core.ruleset import RuleSet

        rules, table = self._open_rules(rules_path), self._open_scan(table_path)
        if not isinstance(rules, RuleSet):
            with about(table_path):
                rules = self._with_scan(rules, table, None)
        return self._under_policy(rules), table

    def _rules_and_scan(
        self, rules_path: Path, table_path: Path, training: bool
    ) -> tuple["RuleSet", Labelled]:
        from ruleprune.core.ruleset import RuleSet

        rules, table = self._open_rules(rules_path), self._open_scan(table_path)
        with about(table_path):
            if not isinstance(rules, RuleSet):
                named = _named_target(rules)
                self.target = self.target or class_column(table, named, self.sample_weight)
                rules = self._with_scan(rules, table, self.target)
            rows = self._chunked(table, rules)
        if training and _prints_counts(rules):
            warn(f"{rules_path}: the counts that the file prints are not verified on a scan.")
        return self._under_policy(rules, rows if training else None), rows

    def _with_scan(self, file: "RuleFile", table: "Scan", target: str | None) -> "RuleSet":

        has_classes = target is not None and self._task_of(file) != "regression"
        return read_with_scan(file, table, target or self.target, self.sample_weight, has_classes)

    def _open_scan(self, path: Path) -> "Scan":
        from ruleprune.io.scans import scan

        with about(path):
            table = scan(path, self.target, client=False)
        given = {name: getattr(self, name) for name in _TABLE_OPTIONS}
        given |= {"nominal": self.nominal or None, "missing": self.missing or None}
        if table.n_rows is not None:  # Parquet has no encoding, so that is the rule file's.
            del given["encoding"]
        refuse_on_scan(
            {f"--{name}": each for name, each in given.items()},
            "Store the table as Parquet with the types that you mean, or give one smaller file.",
        )
        for part in table.parts:
            note_input(part.path or path)
        return table

    def _chunked(self, table: "Scan", rules: "RuleSet") -> Labelled:
        from ruleprune.core.scan import labelled_dataset

        last = class_column(table, None, self.sample_weight)
        target = self._target_in(table.columns, last, rules)
        data = labelled_dataset(rules.schema, table, target, self.sample_weight)
        data.columns_of(rules.attributes)
        return data, None

    def _task_of(self, file: "RuleFile") -> str | None:
        return self.task or (file.preview.task if file.preview else None)

    def _under_policy(self, rules: "RuleSet", train: Labelled | None = None) -> "RuleSet":
        if not (self.policy or self.weights):
            return rules
        counted = rules.with_stats(*train) if train else rules
        return counted.with_policy(self._policy() or rules.policy, self.weights)

    def _policy(self) -> Any:
        from ruleprune.plugins import load_function

        return load_function(self.policy) if self.policy and ":" in self.policy else self.policy

    def _open_rules(self, path: Path) -> "RuleSet | RuleFile":
        from ruleprune.io.rules import stored_or_text
        from ruleprune.io.rules.reading import of_task

        if self.index is not None:
            check_count("index", self.index, least=0)
        self._policy()  # The file may name the policy that this imports.
        content = stored_or_text(path, self.rules_format, self.encoding)
        if not isinstance(content, str | None):
            with naming(path):
                return of_task(content, self.task)
        from ruleprune.io.rules.parsed import ReadOptions
        from ruleprune.io.rules.reading import RuleFile
        from ruleprune.io.tables.excel import has_sheet

        shared = ("positive", "metadata", "encoding", "whole", "dialect", "task")
        options = ReadOptions(
            classes=split_commas(self.classes) or None,
            has_policy=bool(self.policy),
            base_score=self._base_score(),
            # --sheet may be meant for the table.
            sheet=self.sheet if self.sheet and has_sheet(path, self.sheet) else None,
            **{name: getattr(self, name) for name in shared},
        )
        return RuleFile(path, content, self.rules_format, options, self.index)

    def _base_score(self) -> float | list[float] | None:
        if self.base_score is None:
            return None
        try:  # XGBoost's configuration prints it in brackets.
            scores = [float(each) for each in self.base_score.strip("[] ").split(",")]
        except ValueError as error:
            raise RulePruneError(
                f"--base-score takes a number, or one a class as a,b,c, not {self.base_score!r}."
            ) from error
        return scores if scores[1:] else scores[0]

    def _open_table(self, path: Path, only: Any = None) -> "TableFile":
        from ruleprune.io.tables import TableFile

        nominal = split_commas(self.nominal)
        return TableFile(
            path,
            nominal="all" if nominal == ["all"] else nominal,
            missing=self.missing or None,
            only=only,
            weights=self.sample_weight,
            **{name: getattr(self, name) for name in _TABLE_OPTIONS},
        )

    def _frame(self, table: "TableFile", task: str | None) -> "pd.DataFrame":
        """Type a table's columns by their cells alone."""
        from ruleprune.io.tables.frame import choose_target

        columns = [each for each in table.declarations if each.name != self.sample_weight]
        frame = table.frame(
            target := choose_target(columns, self.target), task=task or "classification"
        )
        frame.attrs["target"] = target
        return frame

    def _frame_for(
        self, table: "TableFile", rules: "RuleSet", frame: "pd.DataFrame | None"
    ) -> "pd.DataFrame":
        """Type the columns as the rules know them, unless `frame` has them so already."""
        # A column of codes such as 01 must not turn into numbers in a file that shows only those.
        attributes = rules.schema.attributes
        labels = {a.name for a in attributes if any(isinstance(v, str) for v in a.values)}
        numbers = {name for name in rules.attributes if rules.schema[name].kind == "numeric"}
        if frame is not None:
            found = set(frame.select_dtypes("category"))
            if labels & set(frame) <= found and not numbers & found:
                return frame
        target = self.target or rules.schema.target
        return table.frame(target, known_labels=labels, known_numbers=numbers)

    def _labelled(
        self, table: "TableFile", rules: "RuleSet", frame: "pd.DataFrame | None" = None
    ) -> Labelled:
        from ruleprune.core.dataset import Dataset
        from ruleprune.core.ruleset import matcher_of

        frame = self._frame_for(table, rules, frame)
        columns = [name for name in frame if name != self.sample_weight] or list(frame)
        target = self._target_in(list(frame), frame.attrs.get("target") or columns[-1], rules)
        if rules.schema.is_regression and target in frame and frame[target].dtype == "category":
            frame[target] = table.frame(target, task="regression", only=[target])[target]
        data = Dataset.labelled(rules.schema, *self._split(frame, target))
        matcher_of(rules, data)
        return data, None

    def _split(self, frame: "pd.DataFrame", target: str | None = None) -> tuple[Any, Any, Any]:
        """Return the attributes, the classes and the rows' weights."""
        from ruleprune.io.tables import split_target

        X, y = split_target(frame, target)
        if self.sample_weight and self.sample_weight not in X:
            known = suggestion(self.sample_weight, X.columns)
            raise RulePruneError(f"--sample-weight finds no column {self.sample_weight!r}. {known}")
        return X, y, X.pop(self.sample_weight) if self.sample_weight else None

    def _target_in(self, columns: Collection[str], usual: str, rules: "RuleSet") -> str:
        for flag, name in (("--target", self.target), ("--sample-weight", self.sample_weight)):
            if name in rules.schema.columns_of(rules.attributes):
                raise RulePruneError(f"the rules test {name!r}, so it cannot be the {flag}.")
        if self.target or rules.schema.target in columns:
            return self.target or rules.schema.target
        if usual in rules.schema.columns_of(rules.attributes):
            raise RulePruneError(
                f"the table has no class column {rules.schema.target!r}. Name it with --target."
            )
        return usual


def split_commas(texts: list[str] | None) -> list[str]:
    """Read a repeatable option whose values may also stand together, as ``a,b``."""
    import csv

    return [name for row in csv.reader(texts or [], skipinitialspace=True) for name in row]


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in an error about what it holds."""
    try:
        with naming(path):
            yield
    except (InputError, LimitError):
        raise
    except RulePruneError as error:
        raise InputError(str(error), path) from error


def _named_target(file: "RuleFile") -> str | None:
    return (file.preview.target or "class") if file.preview else None


def _prints_counts(rules: "RuleSet") -> bool:
    from ruleprune.core.ruleset import packed

    return bool(packed(rules).printed.figures.keys() - {"depth"})


def _verify(rules: "RuleSet", rows: Labelled, subject: str, training: bool) -> None:
    from ruleprune.io.verification import verify

    verification = verify(rules, *rows)
    if verification.ok:
        print(f"{subject}: {verification}", file=sys.stderr)
    elif training:
        warn(f"{subject}: {verification}")
    else:
        warn(
            f"{subject}: the printed counts differ, as they should on held-out rows. If this is "
            "the training table, ruleprune show tells where."
        )


def class_column(table: "Scan", named: str | None, weights: str | None) -> str:
    """Return the column that the rules name, else the last one that the files hold."""
    from ruleprune.io.scans.files import FilePart

    if named in table.columns:
        return named
    first = table.parts[0]
    assert isinstance(first, FilePart)
    return [name for name in first.columns if name not in (weights, *first.constants)][-1]


def read_with_scan(
    file: "RuleFile", table: "Scan", target: str | None, weights: str | None, has_classes: bool
) -> "RuleSet":
    """Read rules, which learn from the whole table what their file does not declare."""
    from ruleprune.core.formula import tests_in
    from ruleprune.core.frames import infer_classes
    from ruleprune.core.scan import ChunkedDataset
    from ruleprune.core.schema import Schema
    from ruleprune.io.scans.files import example_cells

    seen, tested, values = file.preview, list(table.columns), set[str]()
    if seen:
        names = {name.casefold() for name in seen.tested_names}
        tested = [name for name in tested if name.casefold() in names]
        values = {
            str(v) for rule in seen.rules for test in tests_in(rule.body) for v in test.values
        }
    X = example_cells(table, tested, values)
    if seen and seen.notes["format"] == "orange" and X[tested].isna().any(axis=None):
        raise RulePruneError(
            "Orange's rules fill gaps with their training table's means, which a scan does not "
            "give. Convert them to JSON with that table first."
        )
    X = X.drop(columns=[target, weights], errors="ignore")
    if not (target and has_classes):
        return file.rule_set(X)
    sizes = ChunkedDataset(table, Schema([], []), target, weights).class_rows
    # Without a preview, a reader may want to fit figures to rows, and must not get these cells.
    y = _ranked(sizes).rename(target)
    return file.rule_set(X, y) if seen else file.rule_set(X, None, infer_classes(y))


def _ranked(sizes: "pd.Series") -> "pd.Series":
    """Return each class, and the two largest more often: a fallback is one of those."""
    import numpy as np
    import pandas as pd

    classes: list[Hashable] = sizes.index[np.argsort(-sizes.to_numpy(), kind="stable")].tolist()
    return pd.Series([*classes, *classes[:2], *classes[:1]])


def refuse_on_scan(options: dict[str, Any], remedy: str = "") -> None:
    """Refuse the first of some flags that was given."""
    for flag, given in options.items():
        if given is not None and given is not False:
            raise RulePruneError(
                f"{flag} does not work on a folder, a glob or with --scan. "
                + (remedy or "Leave it out, or give one file that fits in memory.")
            )
