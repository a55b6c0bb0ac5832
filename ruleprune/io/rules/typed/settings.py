"""What stored text and CSV hold beside the rules: the schema, the policy and the table's size."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ruleprune.core.actions import without_shadow
from ruleprune.core.decision import as_points, given_decision, with_default_action
from ruleprune.core.packed import PackedRules
from ruleprune.core.policies import INVERSE_LINKS, LINKS, Sum, find_policy, task_of
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.core.schema import DTYPES, TASKS, Attribute, with_exposure
from ruleprune.core.survival import Baseline
from ruleprune.core.task import REGRESSION, SURVIVAL
from ruleprune.errors import InputError, RulePruneError, check_choice
from ruleprune.io.jsondata import DAMAGE, check_version, from_label, from_numbers, to_label
from ruleprune.io.rules.parsed import ParsedSet
from ruleprune.io.stored import (
    VERSION,
    decision_settings,
    from_condition,
    stored_counts,
    stored_policy,
    to_condition,
    version_needed,
)

FORMAT = "ruleprune-text"
KEYS = (
    *("format", "version", "task", "policy", "link", "target", "classes", "ordered", "tie order"),
    *("intercept", "prior", "rows", "class sizes", "expressions", "attributes"),
    *("positive", "cutoff", "tiers", "default action", "exposure", "typical", "loose"),
    *("allowed", "baseline"),
)


def settings_of(rules: RuleSet) -> dict[str, Any]:
    """Return the settings as JSON data; lists of numbers follow the order of the classes."""
    schema, policy, counts = rules.schema, packed(rules).policy, stored_counts(packed(rules))
    classes, version = list(map(from_label, schema.classes)), version_needed(packed(rules))
    settings = {
        "format": FORMAT,
        "version": version,
        "task": None if classes else schema.task,  # Classes tell the task themselves.
        "policy": policy.name,
        "link": policy.link,
        "target": schema.target,
        "classes": classes,
        "ordered": schema.ordered,
        "tie order": None if policy.tie_order is None else [classes[at] for at in policy.tie_order],
        "intercept": from_numbers(policy.intercept),
        "prior": from_numbers(policy.prior),
        **decision_settings(packed(rules)),
        "rows": counts.n_rows,
        "class sizes": from_numbers(counts.class_sizes),
        "expressions": {a.name: a.expression for a in schema.attributes if a.expression} or None,
        "typical": {
            each.name: from_label(each.typical)
            for each in schema.attributes
            if each.typical is not None
        }
        or None,
        "loose": [each.name for each in schema.attributes if each.loose and version > 2] or None,
        "allowed": {a.name: from_condition(a.allowed) for a in schema.attributes if a.allowed}
        or None,
        "attributes": [
            [
                each.name,
                (each.kind == "numeric" and each.dtype) or each.kind,
                *map(from_label, each.values),
            ]
            for each in schema.attributes
        ],
    }
    if not classes:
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


def settled(rules: PackedRules, parsed: ParsedSet, is_shadow: Sequence[bool]) -> PackedRules:
    """Give packed rules the settings that can be checked only against their schema."""
    schema, is_old = rules.schema, 0 < parsed.version < 3  # Then all values were matched loosely.
    if parsed.typical or parsed.loose or parsed.allowed or is_old:
        for name in (*parsed.typical, *parsed.loose, *parsed.allowed):
            schema.position(name)
        attributes = [
            replace(
                each,
                typical=parsed.typical.get(each.name),
                loose=each.loose or (is_old and bool(each.values)) or each.name in parsed.loose,
                allowed=parsed.allowed.get(each.name),
            )
            for each in schema.attributes
        ]
        schema = replace(schema, attributes=tuple(attributes))
    if parsed.exposure is not None:
        if rules.policy.link != "log":
            raise InputError("an exposure multiplies a sum under the log link. Write link: log.")
        schema = with_exposure(schema, parsed.exposure)
    if parsed.baseline is not None:
        schema, kind = replace(schema, task=SURVIVAL), find_policy(rules.policy.name, SURVIVAL)
        rules = replace(rules, policy=kind(**vars(rules.policy) | {"baseline": parsed.baseline}))
    rules = without_shadow(replace(rules, schema=schema), is_shadow)
    classes = parsed.outcome and parsed.outcome.values
    if isinstance(rules.policy, Sum) and classes and (parsed.cutoff is not None or parsed.tiers):
        rules = as_points(rules, parsed.cutoff, parsed.tiers, classes, parsed.positive)
    decided = given_decision(rules, parsed.positive, parsed.cutoff, parsed.tiers)
    if parsed.version and rules.policy.ranked:
        before, after = (each.conclusions.sets[each.conclusions.index] for each in (rules, decided))
        for id in rules.ids[(before != after).any(axis=1)]:
            raise InputError(
                f"rule {id} does not conclude what its scores and the cut-off say. Delete the "
                "setting cutoff, or move it with rules.with_cutoff."
            )
    return with_default_action(decided, parsed.default_action)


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
            if value == SURVIVAL:  # Until they are settled, its rules are read as any numbers.
                parsed.task, parsed.baseline = REGRESSION, Baseline()
        case "baseline":
            parsed.baseline = Baseline(*value)
        case "policy":
            if parsed.task == ParsedSet.task:  # None was named, so the policy may tell.
                parsed.task = task_of(value)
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
        case "positive":
            parsed.positive = to_label(value)
        case "cutoff" if isinstance(value, list):
            parsed.cutoff = dict(zip(outcome.values, map(_finite, value), strict=True))
        case "cutoff":
            parsed.cutoff = _finite(value)
        case "tiers":
            pairs = value.items() if isinstance(value, dict) else value
            parsed.tiers = [(_finite(float(least)), action) for least, action in pairs]
        case "default action":
            parsed.default_action = str(value)
        case "exposure":
            parsed.exposure = str(value)
        case "typical":
            parsed.typical = {name: to_label(each) for name, each in value.items()}
            if not parsed.version:  # Stored conditions say themselves whether a gap passes.
                parsed.fills |= parsed.typical
        case "loose":
            parsed.loose = _labels(value)
        case "allowed":
            parsed.allowed = {name: to_condition(name, each) for name, each in value.items()}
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
