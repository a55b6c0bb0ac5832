"""What stored text and CSV hold beside the rules: the schema, the policy and the table's size."""

import math
from collections.abc import Hashable
from typing import Any

from ruleprune.core.policies import INVERSE_LINKS, LINKS, task_of
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import DTYPES, TASKS, Attribute
from ruleprune.errors import InputError, RulePruneError, check_choice
from ruleprune.io.jsondata import DAMAGE, check_version, from_label, from_numbers, to_label
from ruleprune.io.rules.parsed import ParsedSet
from ruleprune.io.stored import VERSION, stored_counts, stored_policy, version_needed

FORMAT = "ruleprune-text"
KEYS = (
    *("format", "version", "task", "policy", "link", "target", "classes", "ordered", "tie order"),
    *("intercept", "prior", "rows", "class sizes", "expressions", "attributes"),
)


def settings_of(rules: RuleSet) -> dict[str, Any]:
    """Return the settings as JSON data; lists of numbers follow the order of the classes."""
    schema, policy, counts = rules.schema, packed(rules).policy, stored_counts(packed(rules))
    classes = list(map(from_label, schema.classes))
    settings = {
        "format": FORMAT,
        "version": version_needed(packed(rules)),
        "task": schema.task if schema.is_regression else None,
        "policy": policy.name,
        "link": policy.link,
        "target": schema.target,
        "classes": classes,
        "ordered": schema.ordered,
        "tie order": None if policy.tie_order is None else [classes[at] for at in policy.tie_order],
        "intercept": from_numbers(policy.intercept),
        "prior": from_numbers(policy.prior),
        "rows": counts.n_rows,
        "class sizes": from_numbers(counts.class_sizes),
        "expressions": {a.name: a.expression for a in schema.attributes if a.expression} or None,
        "attributes": [
            [
                each.name,
                (each.kind == "numeric" and each.dtype) or each.kind,
                *map(from_label, each.values),
            ]
            for each in schema.attributes
        ],
    }
    if schema.is_regression:
        del settings["classes"], settings["ordered"]
    return {key: value for key, value in settings.items() if value is not None}


def apply_setting(parsed: ParsedSet, key: str, value: Any) -> None:
    """Put one setting into a parsed set, in the order in which they are written."""
    try:
        _apply(parsed, key, value)
    except RulePruneError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"the setting {key!r} cannot be {str(value)[:80]}. Mend it, or write the file again."
        ) from error


def _apply(parsed: ParsedSet, key: str, value: Any) -> None:
    outcome = parsed.outcome or Attribute("", "nominal")
    match key:
        case "format":
            check_choice("the format", value, [FORMAT])
        case "version":
            check_version({"format": FORMAT, "version": value}, FORMAT, VERSION)
            parsed.version = value
        case "task":
            check_choice("the task", value, TASKS)
            parsed.task = value
        case "policy":
            parsed.task = "regression" if task_of(value) == "regression" else parsed.task
            stored_policy(value, parsed.task)
            parsed.policy, parsed.names_policy = value, True
        case "link":
            check_choice("the link", value, [*LINKS, *INVERSE_LINKS])
            parsed.link = value
        case "target":
            parsed.outcome = Attribute(value, outcome.kind, outcome.values)
        case "classes":
            parsed.outcome = Attribute(outcome.name, outcome.kind, _labels(value))
        case "ordered":
            kind = {True: "ordinal", False: "nominal"}[value]
            parsed.outcome = Attribute(outcome.name, kind, outcome.values)
        case "tie order":
            parsed.tie_order = _labels(value)
        case "intercept" if parsed.task == "regression":
            (parsed.intercept,) = map(_finite, value if isinstance(value, list) else [value])
        case "intercept" | "prior":
            setattr(parsed, key, dict(zip(outcome.values, map(_finite, value), strict=True)))
        case "rows":
            parsed.n_rows = _count(value)
        case "class sizes":
            parsed.class_sizes = dict(zip(outcome.values, map(_count, value), strict=True))
        case "expressions":
            parsed.inferred |= {
                name: Attribute(name, expression=sql) for name, sql in value.items()
            }
        case "attributes":
            sql = {name: each.expression for name, each in parsed.inferred.items()}
            parsed.attributes += [
                Attribute(name, "numeric", rest, kind, sql.get(name))
                if kind in DTYPES
                else Attribute(name, kind, _labels(rest), expression=sql.get(name))
                for name, kind, *rest in value
            ]
        case _:
            check_choice("a setting", key, KEYS)


def _labels(value: Any) -> list[Hashable]:
    if not isinstance(value, list):
        raise TypeError(value)
    return list(map(to_label, value))


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(value)
    return float(value)


def _count(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < 2**53:
        raise ValueError(value)
    return value
