"""A rule set as text, as a frame and as a notebook's table."""

from collections.abc import Iterable
from dataclasses import replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.measures import Measure, compute_measure, measure_name
from ruleprune.core.packed import UNKNOWN, PackedRules, unpack_bodies, unpack_conditions
from ruleprune.core.policies import Mean, NumericPolicy, Sum
from ruleprune.core.schema import Schema
from ruleprune.core.times import as_time
from ruleprune.engine.arrays import Totals
from ruleprune.text.rendering import conclusion_text, condition_text, rule_text, value_text

RULES_SHOWN = 40

_LINK_REMARKS = {
    "identity": "",
    "log": "; {target} is exp(the sum)",
    "logit": "; {target} is 1 / (1 + exp(-the sum))",
}


def counted(number: int, noun: str) -> str:
    """Write a number of things."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(rules: PackedRules) -> str:
    """Describe a set's size and policy in one line."""
    size = f"{counted(len(rules), 'rule')}, {counted(len(rules.bodies.members), 'condition')}"
    return f"{size}; {rules.policy.description}"


def shown_schema(rules: PackedRules) -> Schema:
    """Return the schema with only those typical values that all conditions, and some, follow."""
    schema = rules.schema
    if all(each.typical is None for each in schema.attributes):
        return schema
    follows: dict[str, bool] = {}
    for condition in unpack_conditions(rules.bodies.table, schema):
        agrees = condition.missing == schema[condition.attribute].passes_typical(condition)
        follows[condition.attribute] = agrees and follows.get(condition.attribute, True)
    attributes = [
        each if follows.get(each.name) or each.typical is None else replace(each, typical=None)
        for each in schema.attributes
    ]
    return replace(schema, attributes=tuple(attributes))


def typical_lines(rules: PackedRules) -> list[str]:
    """Say once what missing values count as."""
    pairs = [
        (value_text(each.name), value_text(as_time(each.typical, each.dtype)))
        for each in shown_schema(rules).attributes
        if each.typical is not None
    ]
    if not pairs:
        return []
    (name, value), *others = pairs
    return ["; ".join([f"A missing {name} counts as {value}", *map(" as ".join, others)])]


def condition_texts(rules: PackedRules, exact: bool = False) -> list[str]:
    """Write each distinct condition."""
    schema = shown_schema(rules)
    return [
        condition_text(condition, schema[condition.attribute], exact)
        for condition in unpack_conditions(rules.bodies.table, schema)
    ]


def conclusion_texts(rules: PackedRules) -> list[str]:
    """Write each distinct conclusion."""
    schema = rules.schema
    return [conclusion_text(each, schema.outcome) for each in rules.conclusions.labels(schema)]


def value_endings(rules: PackedRules, exact: bool = False) -> list[str]:
    """Write what each rule does to a numeric target."""
    assert rules.values is not None and isinstance(rules.policy, NumericPolicy)
    start = f"{value_text(rules.schema.target)} {rules.policy.sign}"
    endings = [f"{start} {number_text(value, exact)}" for value in rules.values.tolist()]
    for at in np.flatnonzero(rules.is_linear):
        assert rules.linear is not None
        name = value_text(rules.schema.names[rules.bodies.attributes[rules.bodies.offsets[at]]])
        low, high, centre = rules.linear[at].tolist()
        term = f"clip({name}, {value_text(low)}, {value_text(high)})"
        shift = f"{'-' if centre > 0 else '+'} {value_text(abs(centre))}"
        endings[at] += f" * ({term} {shift})" if centre else f" * {term}"
    return endings


def number_text(number: float, exact: bool = False) -> str:
    """Write a predicted number in full, or to six digits."""
    return value_text(float(number if exact else f"{number:.6g}"))


def rule_texts(rules: PackedRules, exact: bool = False) -> list[str]:
    """Write every rule."""
    bodies = unpack_bodies(rules.bodies, condition_texts(rules, exact))
    if rules.schema.is_regression:
        return list(map(rule_text, bodies, value_endings(rules, exact)))
    endings = np.array(conclusion_texts(rules), object)[rules.conclusions.index]
    return list(map(rule_text, bodies, endings))


def name_texts(rules: PackedRules) -> list[str]:
    """Write each rule's name on one line; it is empty for a rule that has none."""
    names = [""] * len(rules) if rules.names is None else [name or "" for name in rules.names]
    return [name if name.isprintable() else value_text(name) for name in names]


def text_columns(rules: PackedRules) -> dict[str, list[str]]:
    """Return the cells of a table for people, by column, without columns that would be empty."""
    columns = {
        "id": list(map(str, rules.ids.tolist())),
        "name": name_texts(rules),
        "rule": rule_texts(rules),
        "covered": list(map(count_text, rules.counts.covered.tolist())),
        "support": list(map(count_text, rules.counts.support.tolist())),
        "counts for": [weight_text(rules, at) for at in range(len(rules))],
    }
    if rules.schema.is_regression:
        del columns["support"]
        for name, row in (("mean", rules.counts.means), ("spread", rules.counts.spreads)):
            columns[name] = (
                [] if row is None else ["" if np.isnan(x) else figure_text(x) for x in row]
            )
    return {name: cells for name, cells in columns.items() if any(cells) or name in ("id", "rule")}


def closing_lines(rules: PackedRules, exact: bool = False) -> list[str]:
    """Write what stands under the rules. In `exact` text, the settings have the remarks."""
    if exact:
        return _ending_lines(rules, exact)
    return [*_ending_lines(rules, exact), *_decision_lines(rules), *typical_lines(rules)]


def _decision_lines(rules: PackedRules) -> list[str]:
    policy, schema = rules.policy, rules.schema
    if policy.cutoff is not None:
        label, cutoff = value_text(rules.positive), number_text(policy.cutoff)
        return [f"Predict {label} where its probability is at least {cutoff}"]
    if policy.class_weights is not None:
        pairs = zip(schema.classes, policy.class_weights.tolist(), strict=True)
        weights = ", ".join(f"{value_text(label)} × {number_text(each)}" for label, each in pairs)
        return [f"Predict by the weighted probabilities: {weights}"]
    if rules.exposure is not None:
        return [f"Multiply by the exposure {value_text(rules.exposure)}"]
    return []


def _ending_lines(rules: PackedRules, exact: bool) -> list[str]:
    """Write the intercept, if there is one, and the fallback."""
    if isinstance(policy := rules.policy, NumericPolicy):
        target = value_text(rules.schema.target)
        if isinstance(policy, Sum):
            start = f"START with {number_text(policy.start(1)[0], exact)}"
            return [start + _LINK_REMARKS[policy.link].format(target=target)]
        if policy.otherwise is not None:
            return [f"ELSE {target} = {number_text(policy.otherwise, exact)}"]
    lines, intercept = [], rules.policy.start(len(rules.schema.classes))
    if intercept.any():
        lines.append(f"START with {_scores_text(rules, intercept)}")
    if rules.default is None:
        return [*lines, "ELSE abstain"]
    return [*lines, f"ELSE {conclusion_text([rules.default], rules.schema.outcome)}"]


def rules_text(rules: PackedRules, most: int = RULES_SHOWN, numbered: bool = False) -> str:
    """Write a set, up to so many rules, each with its counts and weight."""
    shown = _first(rules, most)
    lines, width = [summary(rules)], len(str(shown.ids.max(initial=0)))
    for at, (name, text) in enumerate(zip(name_texts(shown), rule_texts(shown), strict=True)):
        counts = counts_text(shown, at, exact=False)
        remarks = "; ".join(filter(None, [counts, weight_text(shown, at)]))
        text = f"{name}: {text}" if name else text
        text = f"{shown.ids[at]:>{width}}: {text}" if numbered else text
        lines.append(f"{text}  [{remarks}]" if remarks else text)
    if len(rules) > len(shown):
        lines.append(f"... and {len(rules) - len(shown):,} more")
    return "\n".join(lines + closing_lines(rules))


def rules_html(rules: PackedRules) -> str:
    """Return the first rules as an HTML table."""
    shown = (
        rules_frame(_first(rules, RULES_SHOWN)).drop(columns="conclusion").dropna(axis=1, how="all")
    )
    with pd.option_context("display.max_colwidth", None):
        table = shown.to_html(index=False, border=0, justify="left", float_format=figure_text)
    more = [f"... and {len(rules) - len(shown):,} more"] if len(rules) > len(shown) else []
    closing = "<br>".join(map(escape, more + closing_lines(rules)))
    return f"<div><p>{escape(summary(rules))}</p>{table}<p>{closing}</p></div>"


def html_of(*parts: str | pd.DataFrame) -> str:
    """Return sentences and the first rows of tables for a notebook, with all text escaped."""
    with pd.option_context("display.max_colwidth", None):
        return "".join(
            f"<p>{escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(
                index=any(part.index.names),
                border=0,
                max_rows=RULES_SHOWN,
                float_format=figure_text,
            )
            for part in parts
        )


def rules_frame(rules: PackedRules, measures: Iterable[Measure] | Measure = ()) -> pd.DataFrame:
    """Return the table of `RuleSet.to_frame`."""
    columns = _of_numbers(rules) if rules.schema.is_regression else _of_classes(rules)
    frame = pd.DataFrame(
        {
            "id": rules.ids,
            **({} if rules.names is None else {"name": rules.names}),
            "rule": pd.Series(rule_texts(rules), dtype=str),
            **columns,
            "weight": np.nan if rules.weights is None else rules.weights,
        }
    )
    for measure in [measures] if isinstance(measures, str) or callable(measures) else measures:
        frame[measure_name(measure)] = rules.measure(measure)
    return frame.infer_objects()


def _of_numbers(rules: PackedRules) -> dict[str, Any]:
    counts = rules.counts
    return {
        "conclusion": rules.values,
        "length": rules.lengths,
        "covered": _known(counts.covered),
        "mean": np.nan if counts.means is None else counts.means,
        "spread": np.nan if counts.spreads is None else counts.spreads,
    }


def _of_classes(rules: PackedRules) -> dict[str, Any]:
    conclusions = [
        next(iter(labels)) if len(labels) == 1 else conclusion_text(labels, rules.schema.outcome)
        for labels in rules.conclusions.labels(rules.schema)
    ]
    return {
        "conclusion": np.fromiter(conclusions, object)[rules.conclusions.index],
        "length": rules.lengths,
        "covered": _known(rules.counts.covered),
        "support": _known(rules.counts.support),
        "confidence": compute_measure("confidence", rules.counts.four(rules.conclusions)),
    }


def weight_text(rules: PackedRules, at: int) -> str:
    """Write what a rule counts for, if its policy cares."""
    if rules.scores is not None and rules.policy.votes:
        return _scores_text(rules, rules.scores[at])
    if (rules.policy.weigh_by or isinstance(rules.policy, Mean)) and rules.weights is not None:
        return f"weight {rules.weights[at]:.4g}"
    return ""


def action_text(rules: PackedRules, at: int) -> str:
    """Write a rule's action, if it has one."""
    action = None if rules.actions is None else rules.actions[at]
    return f"action {value_text(action)}" if action else ""


def _first(rules: PackedRules, most: int) -> PackedRules:
    return rules.take(np.arange(len(rules))[:most])


def _known(counts: Totals) -> Any:
    unknown = counts == UNKNOWN
    return pd.Series(pd.array(counts)).mask(unknown) if unknown.any() else counts


def counts_text(rules: PackedRules, at: int, exact: bool = True) -> str:
    """Write a rule's training counts, as far as they are known."""
    counts = rules.counts.covered[at], rules.counts.support[at]
    covered, support = (count_text(count.item(), exact) for count in counts)
    means, spreads = rules.counts.means, rules.counts.spreads
    if means is not None and spreads is not None and not np.isnan(means[at] + spreads[at]):
        rows = covered and f"covers {covered}, "
        return f"{rows}mean {figure_text(means[at])}, spread {figure_text(spreads[at])}"
    if not support or rules.schema.is_regression:
        return covered and f"covers {covered}"
    return f"{support} of {covered} right" if covered else f"support {support}"


def count_text(count: float, exact: bool = False) -> str:
    """Write a number of rows, which weights may make a fraction, or nothing if it is unknown."""
    if count == UNKNOWN:
        return ""
    return value_text(count) if exact else figure_text(count)


def figure_text(number: float) -> str:
    """Write a measured number to four digits, or whole if it is large."""
    return f"{number:.4g}" if abs(number) < 1000 else f"{number:.0f}"


def _scores_text(rules: PackedRules, scores: Any) -> str:
    pairs = zip(rules.schema.classes, scores.tolist(), strict=True)
    return ", ".join(f"{value_text(label)} {score:+.3g}" for label, score in pairs if score)
