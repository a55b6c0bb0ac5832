"""Printing for people and for programs, and writing result tables."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruleprune.errors import InputError
from ruleprune.files import claim_output, note_input, write_text
from ruleprune.io.suffixes import suffix_of

if TYPE_CHECKING:
    import pandas as pd

    from ruleprune.core.ruleset import RuleSet


def print_json(document: Any) -> None:
    """Print results as one JSON document."""
    from ruleprune.io.jsondata import as_json

    print(json.dumps(as_json(document), allow_nan=False))


def check_outputs(*outputs: Path | None, inputs: tuple[Path | None, ...] = ()) -> None:
    """Refuse, before any long work, to write into no folder, and claim the outputs.

    Reading one of them is then refused. `inputs` is for files that are read only after long work.
    """
    for source in filter(None, inputs):
        note_input(source)
    targets = []
    for path in filter(None, outputs):
        if (target := claim_output(path)) in targets:
            raise InputError("is named for two outputs. Give each its own file.", path)
        if not target.parent.is_dir():
            raise InputError("its folder does not exist. Create it, or write elsewhere.", path)
        targets.append(target)


def check_rules_output(path: Path | None, *tables: Path | None) -> None:
    """Refuse, before any long work, a rule file that could not be written."""
    from ruleprune.io.exports import output_format

    if path is not None:
        output_format(path)
        check_outputs(path, inputs=tables)


def check_picture(path: Path | None) -> None:
    """Refuse, before any long work, a picture of an unknown format."""
    if path is not None:
        from ruleprune.plots.style import picture_format

        picture_format(path)


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a table as CSV, or by its suffix as TSV, in which users' text stays text."""
    from ruleprune.io.spreadsheet import csv_text

    if not {".csv", ".tsv", ".txt"} & set(map(str.lower, path.suffixes)):
        raise InputError("would hold CSV. End it in .csv or .tsv, or print with --json.", path)
    write_text(path, csv_text(table, "\t" if suffix_of(path) == ".tsv" else ","))


def figures(scores: dict[str, Any]) -> dict[str, Any]:
    """Return evaluations without their rules' counts, for ``--json``."""
    return {when: score.to_dict(rule_counts=False) for when, score in scores.items()}


def describe(rules: "RuleSet") -> dict[str, Any]:
    """Return a set's size and policy, for ``--json``."""
    return {
        "task": str(rules.schema.task),
        "intercept": rules.intercept,
        "n_rules": len(rules),
        "n_conditions": rules.n_conditions,
        "policy": rules.policy,
        "default": rules.default,
        "classes": rules.classes,
        "positive": rules.positive,
        "cutoff": rules.cutoff,
        "attributes": rules.attributes,
    }
