"""ruleLearn's and RuLeStudio's tables: metadata in JSON, and rows in JSON or CSV."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ruleprune.errors import InputError, listing, suggestion
from ruleprune.files import naming, read_text
from ruleprune.io.tables import delimited
from ruleprune.io.tables.cells import Options, RawTable, check_size, collect
from ruleprune.io.tables.declarations import Declaration, Kind, Role, check_distinct

_KINDS: dict[str, Kind] = {"integer": "numeric", "real": "numeric", "enumeration": "nominal"}
_ROLES: dict[str, Role] = {"condition": "attribute", "decision": "class", "description": "ignored"}
_MISSING = ("?", "*", "NA")


def recognises(text: str) -> bool:
    """Say whether the text starts like JSON with objects in it."""
    return bool(re.match(r'\s*+(?:\[\s*+\{|\{\s*+")', text))


def parse(text: str, options: Options) -> RawTable:
    """Read rows by their metadata; JSON rows can also do without."""
    if options.metadata is None:
        return _json_rows(text, None)
    with naming(options.metadata):
        declarations = parse_metadata(read_text(options.metadata, options.encoding))
    is_json = options.format == "json" or recognises(text)
    table = _json_rows(text, declarations) if is_json else _csv_rows(text, declarations, options)
    return replace(table, missing=_MISSING)


def parse_metadata(text: str) -> list[Declaration]:
    """Read the JSON array that describes each column."""
    return [_declaration(entry) for entry in _objects(text, "column")]


def _objects(text: str, each: str) -> list[dict[str, Any]]:
    """Parse an array of objects, keeping numbers as they are written."""
    try:
        content = json.loads(
            text, object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=str
        )
        if re.search(r"\\u[dD]", text):
            json.dumps(content, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        raise InputError("a \\u escape gives only half a character. Delete it.") from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not valid JSON ({error.msg}). The file may be cut off.", line=error.lineno
        ) from error
    except RecursionError as error:
        raise InputError(f"the JSON is nested too deeply. Write one object a {each}.") from error
    if not isinstance(content, list) or not all(isinstance(item, dict) for item in content):
        raise InputError(f'the JSON is no array of objects. Write [{{"name": ...}}], one a {each}.')
    return content


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        check_distinct((key for key, _ in pairs), "in one object, the key")
    return entries


def _declaration(entry: dict[str, Any]) -> Declaration:
    name = entry.get("name")
    if not isinstance(name, str):
        raise InputError(
            f"an entry has no name, only {listing(entry)}. Check that this is the metadata file."
        )
    if "identifierType" in entry:
        return Declaration(name, "nominal", role="ignored")
    kind = _KINDS[_choice(entry, "valueType", _KINDS, None)]
    role = _ROLES[_choice(entry, "type", _ROLES, "condition")]
    domain = entry.get("domain", []) if kind == "nominal" else []
    if not isinstance(domain, list) or not all(isinstance(value, str) for value in domain):
        raise InputError(f'the domain of {name!r} is no list of values. Write ["low", "high"].')
    declaration = Declaration(
        name,
        kind,
        tuple(domain),
        "ignored" if str(entry.get("active")).lower() == "false" else role,
        missing_type=_choice(entry, "missingValueType", ("mv2", "mv1.5"), "mv2"),
    )
    return declaration.preferring(str(entry.get("preferenceType", "none")))


def _choice(entry: dict[str, Any], key: str, choices: Collection[str], default: str | None) -> str:
    value = str(entry.get(key, default)).lower()
    if value not in choices:
        raise InputError(
            f"the {key} of {entry['name']!r} is {entry.get(key)!r}. "
            f"Write one of {listing(choices)}."
        )
    return value


def _json_rows(text: str, declarations: list[Declaration] | None) -> RawTable:
    objects = _objects(text, "row")
    keys = dict.fromkeys(key for row in objects for key in row)
    if declarations is None:
        if "valueType" in keys:
            raise InputError(
                "this is ruleLearn's metadata, which has no rows. "
                "Read the file of rows, and name this one with metadata= (--metadata)."
            )
        declarations = [Declaration(key) for key in keys]
    for column in declarations:
        if objects and column.role == "attribute" and column.name not in keys:
            raise InputError(f"no row has {column.name!r}. {suggestion(column.name, keys)}")
    known = [column.name for column in declarations]
    if unknown := [key for key in keys if key not in known]:
        raise InputError(
            f"the metadata has no column {unknown[0]!r}. {suggestion(unknown[0], known)}"
        )
    present = [column for column in declarations if column.name in keys or column.role == "class"]
    check_size(len(objects), len(present))
    rows = (
        (None, [_cell(row.get(column.name), column.name, place) for column in present])
        for place, row in enumerate(objects)
    )
    return collect(present, rows)


def _cell(value: object, name: str, place: int) -> str | None:
    if isinstance(value, list | dict):
        raise InputError(f"row {place + 1} nests values under {name!r}. Give it a single value.")
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).strip()


def _csv_rows(text: str, declarations: list[Declaration], options: Options) -> RawTable:
    """Match columns by name if there is a header, and else by place."""
    separator = options.separator or delimited.find_separator(text)
    sample = delimited.sample_rows(text, separator, options.header or 1)
    by_name = {column.name: column for column in declarations}
    names = [cell.strip() for cell in sample[0][1]] if sample else []
    named = 2 * sum(name in by_name for name in names) > len(names)
    if named and options.header != 0:
        for name in filter(None, names):
            if name not in by_name:
                raise InputError(
                    f"the metadata has no column {name!r}. {suggestion(name, by_name)}",
                    line=sample[0][0],
                )
        declarations = [by_name.get(name, Declaration("")) for name in names]
    has_header = named if options.header is None else options.header > 0
    rows = sample[1:] if has_header else sample
    return delimited.read_rows(text, separator, options.decimal, declarations, rows)
