"""Choosing a file's format: binary and paired files by their names, all others by content."""

import re
from dataclasses import replace
from pathlib import Path

from ruleprune.errors import InputError, check_choice
from ruleprune.files import FilePath, read_text
from ruleprune.io.suffixes import WORKBOOKS, suffix_of
from ruleprune.io.tables import (
    arff,
    c45,
    delimited,
    excel,
    isf,
    keel,
    lers,
    markdown,
    orange,
    parquet,
    rses,
    rulelearn,
)
from ruleprune.io.tables.cells import Options, RawTable

# In the order in which they are tried.
_TEXT = {
    "json": rulelearn,
    "rses": rses,
    "isf": isf,
    "keel": keel,
    "arff": arff,
    "lers": lers,
    "orange": orange,
    "markdown": markdown,
}
_FILES = {"excel": excel, "parquet": parquet, "c45": c45}
_SUFFIXES = {
    **dict.fromkeys(WORKBOOKS, "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_HEAD_CHARACTERS = 1_000_000
_RULE_FILE = re.compile(r'(?m)^[\s{]*"?format"?: *"ruleprune-(?:rules|text)"')

FORMATS = ("csv", "tsv", *_FILES, *_TEXT)


def names_many_files(path: FilePath) -> bool:
    """Tell whether a path is a folder or a glob."""
    return Path(path).is_dir() or (bool(set(str(path)) & set("*?[")) and not Path(path).exists())


def data_path(path: FilePath) -> FilePath:
    """Return the file that holds the rows: for C4.5's ``.names``, the ``.data`` beside it."""
    return c45.beside(path, ".data") if suffix_of(path) == ".names" else path


def read_raw(path: FilePath, options: Options) -> RawTable:
    """Read a file in the format that the options name, or else in its own."""
    if names_many_files(path):
        raise InputError(
            "is a folder or a glob, but this needs one file that fits in memory. Give a sample "
            "as one file. rp.scan(path) and the commands evaluate, audit, prune, predict, show "
            "and convert read many files."
        )
    if options.format is not None:
        check_choice("format", options.format, FORMATS)
    name = options.format or _format_by_name(path, options)
    if name in _FILES:
        return _FILES[name].read(path, options)
    text = read_text(path, options.encoding).removeprefix("\ufeff")
    name, options = text_format(path, text[:_HEAD_CHARACTERS], options)
    refuse_zero_bytes(text)
    if name in _TEXT:
        return _TEXT[name].parse(text, options)
    return (rulelearn if options.metadata else delimited).parse(text, options)


def text_format(path: FilePath, head: str, options: Options) -> tuple[str, Options]:
    """Return the format of a text file that begins so, and the options that its name implies."""
    refuse_zero_bytes(head)
    if _RULE_FILE.search(head[:200]):
        raise InputError("this is a rule file, not a table. Name the rules first, then the table.")
    name = options.format or _format_by_content(head, options)
    if name == "tsv" or (name == "csv" and not options.format and _is_tsv(path, head)):
        return "csv", replace(options, separator=options.separator or "\t")
    return name, options


def refuse_zero_bytes(text: str) -> None:
    """Refuse what is no text in the encoding that it was read in."""
    if "\0" in text:
        raise InputError(
            "holds zero bytes, so it is not plain text. Name its encoding, such as "
            "encoding='utf-16-le' (--encoding), or its format (--format)."
        )


def _is_tsv(path: FilePath, head: str) -> bool:
    return suffix_of(path) == ".tsv" and "\t" in head


def _format_by_content(head: str, options: Options) -> str:
    if options.header is not None:
        return "csv"
    return next((name for name, module in _TEXT.items() if module.recognises(head)), "csv")


def _format_by_name(path: FilePath, options: Options) -> str | None:
    if options.metadata is not None:
        return "c45" if suffix_of(options.metadata) == ".names" else None
    if suffix_of(path) in (".data", ".test", ".cases") and c45.beside(path, ".names").is_file():
        return "c45"
    return _SUFFIXES.get(suffix_of(path))
