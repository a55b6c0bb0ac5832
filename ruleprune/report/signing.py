"""The block under which approvers sign: what went in, with its digests, and the options."""

import datetime
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet
from ruleprune.files import inputs_read
from ruleprune.io.stored import dump_rules
from ruleprune.text.display import counted

MOST_RULES = 100_000
MOST_FILES = 20


def signing(inputs: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the block's content. `inputs` are rule sets and tables, by what the page calls them.

    A command's files come first. Where there are some, they stand for the tables.
    """
    files = [Path(each) for each in inputs_read() if Path(each).is_file()]
    rows = [(path.name, "file", _file_digest(path)) for path in files[:MOST_FILES]]
    if rest := files[MOST_FILES:]:
        joined = "".join(map(_file_digest, rest)).encode()
        rows.append((f"{len(rest):,} more files", "their digests", _digest(joined)))
    for name, given in inputs.items():
        if isinstance(given, RuleSet) and len(given) <= MOST_RULES:
            size = f"{counted(len(given), 'rule')}, as JSON"
            rows.append((name, size, _digest(dump_rules(given).encode())))
        elif isinstance(given, Dataset) and not files:
            hashes = pd.util.hash_pandas_object(given.X, index=False).to_numpy()
            content = hashes.tobytes() + given.truth.tobytes()
            rows.append((name, f"{counted(len(given), 'row')}, by their cells", _digest(content)))
    shown = {name: _option_text(value) for name, value in options.items() if value is not None}
    return {"inputs": rows, "options": shown, "date": datetime.date.today().isoformat()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _option_text(value: Any) -> str:
    if getattr(value, "ndim", 0):
        return "(an array)"
    return getattr(value, "__name__", None) or str(value)[:500]
