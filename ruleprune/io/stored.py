"""The project's own JSON for rule sets, which loses nothing. docs/storage.md has the layout."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from ruleprune.core.actions import with_shadow, without_shadow
from ruleprune.core.builder import (
    BadRuleError,
    check_conclusions,
    check_linear_terms,
    name_column,
    object_column,
    whole_if_possible,
)
from ruleprune.core.conclusions import Conclusions
from ruleprune.core.condition import Condition
from ruleprune.core.decision import cutoff_of, given_decision, with_default_action
from ruleprune.core.intervals import Interval
from ruleprune.core.packed import UNKNOWN, Counts, PackedRules, Printed
from ruleprune.core.policies import Policy, policies_of
from ruleprune.core.ruleset import RuleSet, packed, rule_set
from ruleprune.core.schema import Attribute, Schema
from ruleprune.core.survival import Baseline
from ruleprune.core.task import CLASSIFICATION
from ruleprune.core.values import in_order
from ruleprune.engine.arrays import Ints, Totals, distinct_rows, offsets_of, owners
from ruleprune.engine.bodies import Bodies, ConditionTable
from ruleprune.errors import InputError, listing, warn
from ruleprune.io.jsondata import (
    DAMAGE,
    check_version,
    from_label,
    from_meta,
    from_numbers,
    parse_json,
    to_label,
    to_meta,
)

FORMAT = "ruleprune-rules"
VERSION = 3


def version_needed(rules: PackedRules) -> int:
    """Return 2, which older releases read, if it holds all of a set; for any stored format."""
    attributes = rules.schema.attributes
    later = [
        decision_settings(rules),
        rules.shadow,
        not rules.schema.task.has_target,
        rules.actions is not None and any(rules.actions),
        any(each.typical is not None for each in attributes),
        any(each.allowed is not None for each in attributes),
        # Until version 3, all values were matched loosely.
        any(str in map(type, each.values) and not each.loose for each in attributes),
    ]
    return 3 if any(later) else 2


def decision_settings(rules: PackedRules) -> dict[str, Any]:
    """Return, as JSON data, the settings of version 3 that a set does not imply."""
    policy, cutoff = rules.policy, cutoff_of(rules)
    is_implied = rules.schema.positive is None
    is_implied = is_implied and rules.positive == replace(rules, presumed=None).positive
    settings = {
        "positive": None if is_implied else from_label(rules.positive),
        "cutoff": list(cutoff.values()) if isinstance(cutoff, Mapping) else cutoff,
        "tiers": list(map(list, policy.tiers)) or None,
        "default action": policy.default_action,
        "exposure": rules.exposure,
        "baseline": None if policy.baseline is None else list(map(list, astuple(policy.baseline))),
    }
    return {key: value for key, value in settings.items() if value is not None}


def from_condition(condition: Condition) -> list[Any]:
    """Return a condition as JSON data: its operator, its values, and whether a gap passes."""
    if condition.values is None:
        ends = [[str(each.low), str(each.high), *each[2:]] for each in condition.as_intervals()]
        return ["within", ends, condition.missing]
    values = list(map(from_label, in_order(condition.values)))
    return ["not in" if condition.negated else "in", values, condition.missing]


def to_condition(name: str, data: list[Any]) -> Condition:
    """Undo `from_condition`."""
    operator, values, missing = data
    if operator == "within":
        intervals = [
            Interval(float(low), float(high), *are_open) for low, high, *are_open in values
        ]
        return Condition(name, operator, intervals, missing=missing)
    return Condition(name, operator, list(map(to_label, values)), missing=missing)


def stored_counts(rules: PackedRules) -> Counts:
    """Return a set's counts, as integers where they are whole."""
    sizes, n_rows = rules.counts.class_sizes, rules.counts.n_rows
    covered, support = whole_if_possible(np.array([rules.counts.covered, rules.counts.support]))
    return Counts(
        covered,
        support,
        None if sizes is None else whole_if_possible(sizes),
        None if n_rows is None else whole_if_possible(np.array(n_rows)).item(),
    )


def stored_policy(name: str, task: str = "classification") -> type[Policy]:
    """Return the policy that a file names. Nothing is ever imported for a file."""
    known = policies_of(task)
    if name not in known:
        raise InputError(
            f"the policy must be one of {listing(known)}, not {name!r}. If it is your own, "
            "import its class first (--policy module:Class)."
        )
    return known[name]


def dump_rules(rules: RuleSet) -> str:
    """Return a rule set as JSON text, a section a line."""
    version, settings = version_needed(packed(rules)), decision_settings(packed(rules))
    arrays, is_shadow = with_shadow(packed(rules))
    schema, policy, table = arrays.schema, arrays.policy, arrays.bodies.table
    counts = stored_counts(arrays)
    if _has_contrary_scores(arrays):
        version, settings = 3, settings | {"contrary scores": True}
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": version,
        "schema": {
            "attributes": [
                {"name": each.name, "kind": each.kind, "values": list(map(from_label, each.values))}
                | ({"dtype": each.dtype} if each.dtype else {})
                | ({"expression": each.expression} if each.expression else {})
                | ({} if each.typical is None else {"typical": from_label(each.typical)})
                | ({"loose": True} if each.loose and version > 2 else {})
                | ({} if each.allowed is None else {"allowed": from_condition(each.allowed)})
                for each in schema.attributes
            ],
            "classes": list(map(from_label, schema.classes)),
            "target": schema.target,
            "ordered": schema.ordered,
        },
        "policy": {
            "name": policy.name,
            "default": None if policy.default is None else int(policy.default),
            "tie_order": from_numbers(policy.tie_order),
            "intercept": from_numbers(policy.intercept),
            "link": policy.link,
            "prior": from_numbers(policy.prior),
        },
        "training": {
            "rows": counts.n_rows,
            "class_sizes": from_numbers(counts.class_sizes),
        },
        "conditions": {
            "attribute": from_numbers(table.attribute),
            "missing": from_numbers(table.missing),
            "intervals": from_numbers(np.diff(table.offsets)),
            "ends": from_numbers(table.ends),
            "open": from_numbers(table.is_open),
        },
        "conclusions": [np.flatnonzero(row).tolist() for row in arrays.conclusions.sets],
        "rules": {
            "id": from_numbers(arrays.ids),
            "length": from_numbers(arrays.lengths),
            "conditions": from_numbers(arrays.bodies.members),
            "conclusion": from_numbers(arrays.conclusions.index),
            "weight": from_numbers(arrays.weights),
            "scores": from_numbers(arrays.scores),
            "covered": from_numbers(counts.covered),
            "support": from_numbers(counts.support),
            "or": from_numbers(arrays.bodies.ors),
            "name": None if arrays.names is None else arrays.names.tolist(),
            "meta": None if arrays.meta is None else [from_meta(m or {}) for m in arrays.meta],
            "part_of": from_numbers(arrays.origins),
        },
        "printed": {
            "figures": {name: from_numbers(row) for name, row in arrays.printed.figures.items()},
            "notes": dict(arrays.printed.notes),
        },
    }
    if version > 2:
        document["decision"] = settings
        document["rules"] |= {
            "action": None if arrays.actions is None else arrays.actions.tolist(),
            "shadow": from_numbers(is_shadow) if is_shadow.any() else None,
        }
    if schema.task != CLASSIFICATION:
        document["schema"]["task"] = schema.task
    if arrays.counts.concluded is not None:
        document["rules"]["concluded"] = from_numbers(arrays.counts.concluded)
    if schema.is_regression:
        document["policy"]["default"] = vars(policy)["otherwise"]
        document["rules"] |= {
            "value": from_numbers(arrays.values),
            "linear": from_numbers(arrays.linear),
            "mean": from_numbers(arrays.counts.means),
            "spread": from_numbers(arrays.counts.spreads),
        }
    sections = (
        f'"{name}": {json.dumps(part, ensure_ascii=False, allow_nan=False, separators=(",", ":"))}'
        for name, part in document.items()
    )
    return "{\n" + ",\n".join(sections) + "\n}\n"


def parse_rules(text: str) -> RuleSet:
    """Undo `dump_rules`. Every index is checked, since the kernels trust them."""
    document = parse_json(text)
    check_version(document, FORMAT, VERSION)
    try:
        return rule_set(_settled(_checked(_packed_rules(document), document), document))
    except InputError:
        raise
    except BadRuleError as error:
        raise InputError(str(error)) from error
    except DAMAGE as error:
        fault = f"{error} is absent" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"the rule set is damaged: {fault}. Write it again.") from error


def _has_contrary_scores(rules: PackedRules) -> bool:
    """Tell whether a set that another tool made concludes against its scores."""
    try:
        check_conclusions(rules)
    except BadRuleError:
        return True
    return False


def _checked(rules: PackedRules, document: dict[str, Any]) -> PackedRules:
    """Refuse scores that contradict a conclusion, unless they did so when they were stored."""
    if rules.values is not None:
        return check_linear_terms(rules)
    if document.get("decision", {}).get("contrary scores"):
        return rules
    try:
        return check_conclusions(rules)
    except BadRuleError as error:
        if document["version"] > 1:
            raise
        warn(str(error))
        return rules


def _settled(rules: PackedRules, document: dict[str, Any]) -> PackedRules:
    """Add what came with version 3."""
    part, columns = document.get("decision", {}), document["rules"]
    if columns.get("shadow"):
        rules = without_shadow(rules, _integers(columns, "shadow", len(rules), below=2))
    rules = replace(rules, schema=replace(rules.schema, exposure=part.get("exposure")))
    if rules.policy.baseline is not None:
        rules = replace(rules, policy=replace(rules.policy, baseline=Baseline(*part["baseline"])))
    positive = to_label(part["positive"]) if "positive" in part else None
    cutoff = part.get("cutoff")
    if isinstance(cutoff, list):
        cutoff = dict(zip(rules.schema.classes, cutoff, strict=True))
    rules = given_decision(rules, positive, cutoff, part.get("tiers"))
    return with_default_action(rules, part.get("default action"))


def _packed_rules(document: dict[str, Any]) -> PackedRules:
    schema = _schema(document["schema"], document["version"])
    columns, printed = document["rules"], document["printed"]
    n_rules, n_classes = len(columns["id"]), len(schema.classes)
    ids = _integers(columns, "id", n_rules, least=-(2**62))  # A Rule may have a negative id.
    _require(len(np.unique(ids)) == n_rules, "ids repeat")
    scores = _floats(columns, "scores", n_rules * n_classes)
    figures = {name: _floats(printed["figures"], name, n_rules) for name in printed["figures"]}
    _require(all(row is not None for row in figures.values()), "printed figures are absent")
    names, meta, origins, actions = map(columns.get, ("name", "meta", "part_of", "action"))
    for listed in filter(None, (names, meta, actions)):
        _require(len(listed) == n_rules, "names, meta or actions are absent")
    for word in (*(names or ()), *(actions or ())):
        _require(isinstance(word, str | None), "a name or an action is not text")
    is_numeric = schema.is_regression
    _require(not is_numeric or scores is None, "rules that predict a number have no scores")
    rules = PackedRules(
        schema,
        _bodies(columns, _conditions(document["conditions"], schema)),
        Conclusions.of_numbers(n_rules) if is_numeric else _conclusions(document, n_classes),
        _numeric_policy(document["policy"], schema)
        if is_numeric
        else _policy(document["policy"], n_classes, schema.task),
        weights=_floats(columns, "weight", n_rules),
        scores=None if scores is None else scores.reshape(n_rules, n_classes),
        ids=ids,
        counts=_counts(columns, document["training"], n_classes),
        printed=Printed(figures, dict(printed["notes"])),
        names=name_column(names or []),
        actions=object_column(actions or []),
        meta=object_column(list(map(to_meta, meta or []))),
        origins=_integers(columns, "part_of", n_rules, least=-(2**62)) if origins else None,
    )
    if not schema.task.has_target:
        _require(set(schema.classes) <= set(schema.names), "a concluded item is no attribute")
        is_present = rules.bodies.table.ends.tolist() == [[1, 2]] * len(rules.bodies.table)
        _require(is_present and rules.bodies.ors is None, "a condition is no item")
    return _with_numbers(rules, columns) if is_numeric else rules


def _with_numbers(rules: PackedRules, columns: dict[str, Any]) -> PackedRules:
    values, means, spreads = (_floats(columns, k, len(rules)) for k in ("value", "mean", "spread"))
    _require(values is not None, "'value' is absent")
    linear = _floats(columns, "linear", 3 * len(rules))
    return replace(
        rules,
        values=values,
        linear=None if linear is None else linear.reshape(-1, 3),
        counts=replace(rules.counts, means=means, spreads=spreads),
    )


def _schema(part: dict[str, Any], version: int) -> Schema:
    attributes = [
        Attribute(
            each["name"],
            each["kind"],
            map(to_label, each["values"]),
            each.get("dtype"),
            each.get("expression"),
            to_label(each["typical"]) if "typical" in each else None,
            each.get("loose", version < 3 and bool(each["values"])),
            to_condition(each["name"], each["allowed"]) if "allowed" in each else None,
        )
        for each in part["attributes"]
    ]
    classes: list[Hashable] = list(map(to_label, part["classes"]))
    task = part.get("task", "classification")
    return Schema(attributes, classes, part["target"], part["ordered"], task)


def _conditions(part: dict[str, Any], schema: Schema) -> ConditionTable:
    attribute = _integers(part, "attribute", below=len(schema.attributes))
    offsets = offsets_of(_integers(part, "intervals", len(attribute), below=2**31))
    ends = _floats(part, "ends", 2 * offsets[-1]).reshape(-1, 2)
    is_open = _integers(part, "open", ends.size, below=2).astype(bool).reshape(-1, 2)
    owner = owners(offsets)
    rising = (ends[1:, 0] >= ends[:-1, 1]) | (owner[1:] != owner[:-1])
    _require((ends[:, 0] <= ends[:, 1]).all() and rising.all(), "intervals do not rise")
    sizes = np.array([np.nan if a.kind == "numeric" else len(a.values) for a in schema.attributes])
    nominal = ~np.isnan(size := sizes[attribute[owner]])
    on_axis = (ends[nominal] >= -1) & (ends[nominal] <= size[nominal, None])
    whole = (ends[nominal] == np.floor(ends[nominal])) & (is_open[nominal] == [False, True])
    _require((on_axis & whole).all(), "a condition names a value that its attribute lacks")
    missing = _integers(part, "missing", len(attribute), below=2).astype(bool)
    return ConditionTable(attribute, missing, offsets, ends, is_open)


def _bodies(columns: dict[str, Any], table: ConditionTable) -> Bodies:
    offsets = offsets_of(_integers(columns, "length", len(columns["id"]), below=2**31))
    members = _integers(columns, "conditions", int(offsets[-1]), below=len(table))
    ors = None
    if columns.get("or"):
        ors = _integers(columns, "or", len(members), below=2).astype(bool)
        _require(not np.append(ors, False)[offsets].any(), "a rule begins with OR")
    bodies = Bodies.of(offsets, members, table, ors)
    _require(bodies.first_with_repeated_attribute() is None, "a rule tests one attribute twice")
    return bodies


def _conclusions(document: dict[str, Any], n_classes: int) -> Conclusions:
    sets = np.zeros((len(document["conclusions"]), n_classes), bool)
    for row, classes in zip(sets, document["conclusions"], strict=True):
        row[_integers({"conclusions": classes}, "conclusions", below=n_classes)] = True
    _require(sets.any(axis=1).all(), "a conclusion is empty")
    _require(not len(sets) or len(distinct_rows(*sets.T)[0]) == len(sets), "conclusions repeat")
    columns = document["rules"]
    return Conclusions(_integers(columns, "conclusion", len(columns["id"]), below=len(sets)), sets)


def _policy(part: dict[str, Any], n_classes: int, task: str) -> Policy:
    default, order = part["default"], part["tie_order"]
    _require(default is None or (type(default) is int and 0 <= default < n_classes), "bad default")
    if order is not None:
        order = _integers(part, "tie_order", n_classes, below=n_classes)
        _require(len(set(order)) == n_classes, "'tie_order' repeats a class")
    intercept, prior = _floats(part, "intercept", n_classes), _floats(part, "prior", n_classes)
    finite = all(row is None or np.isfinite(row).all() for row in (intercept, prior))
    _require(finite, "'intercept' and 'prior' must be finite")
    return stored_policy(part["name"], task)(default, order, intercept, part["link"], prior)


def _numeric_policy(part: dict[str, Any], schema: Schema) -> Policy:
    kind, start = stored_policy(part["name"], schema.task), _floats(part, "intercept", 1)
    return kind.of(schema, part["default"], None, None if start is None else start[0], part["link"])


def _counts(columns: dict[str, Any], training: dict[str, Any], n_classes: int) -> Counts:
    covered, support = (_totals(columns[key], len(columns["id"])) for key in ("covered", "support"))
    sizes, n_rows = training["class_sizes"], training["rows"]
    sizes = None if sizes is None else _totals(sizes, n_classes, least=0)
    n_rows = None if n_rows is None else _totals([n_rows], 1, least=0).item()
    concluded = _totals(columns["concluded"], len(covered)) if "concluded" in columns else None
    return Counts(covered, support, sizes, n_rows, concluded=concluded)


def _totals(listed: Any, size: int, least: int = UNKNOWN) -> Totals:
    values = np.array(listed)
    _require(values.shape == (size,) and values.dtype.kind in "if", "counts are absent")
    _require((((values >= 0) | (values == least)) & (values < 2**62)).all(), "a count is negative")
    return whole_if_possible(values)


def _integers(
    part: dict[str, Any], name: str, size: int | None = None, least: int = 0, below: int = 2**62
) -> Ints:
    values = np.array(part[name])
    whole = values.ndim == 1 and (values.dtype.kind == "i" or not len(values))
    _require(whole and size in (None, len(values)), f"{name!r} has the wrong type or length")
    _require(((values >= least) & (values < below)).all(), f"{name!r} is out of range")
    return values.astype(np.int64)


def _floats(part: dict[str, Any], name: str, size: Any) -> Any:
    if part[name] is None:
        return None
    values = np.array(part[name], float)
    _require(values.shape == (size,), f"{name!r} has the wrong length")
    return values


def _require(sound: Any, fault: str) -> None:
    if not sound:
        raise ValueError(fault)
