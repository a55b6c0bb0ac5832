"""PMML's ``TreeModel``, and a ``MiningModel`` whose segments vote or are added."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ruleprune.core.condition import Condition
from ruleprune.core.formula import ALWAYS, Formula, Group, Test, all_of, is_class, tests_in
from ruleprune.core.schema import Attribute
from ruleprune.errors import InputError, listing, suggestion
from ruleprune.io.rules.conditions import number
from ruleprune.io.rules.conjunctions import Splitter, can_pass
from ruleprune.io.rules.parsed import NEVER, ParsedRule, ParsedSet, on_line
from ruleprune.io.rules.pmml.fields import (
    choice,
    distribution,
    own_predicate,
    rescaled,
    tested_names,
)
from ruleprune.io.rules.schema import resolve
from ruleprune.io.rules.xmltree import Element

MAX_NESTING = 4  # Of compound predicates; each level triples the work on missing values.
MAX_BRANCHES = 500

_OPPOSITES = {"=": "!=", "<": ">=", ">": "<=", "in": "not in", "is missing": "is present"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_BLENDS = ("weightedConfidence", "aggregateNodes")
_ON_MISSING = ("none", "lastPrediction", "nullPrediction", "defaultChild", *_BLENDS)
_ON_NO_CHILD = ("returnNullPrediction", "returnLastPrediction")
# The policy of each way to join models, for classes and for a number.
_METHODS = {
    "classification": dict.fromkeys(
        ("majorityVote", "weightedMajorityVote", "average", "weightedAverage"), "vote"
    ),
    "regression": {
        "average": "mean",
        "weightedAverage": "mean",
        "sum": "sum",
        "weightedSum": "sum",
    },
}


def read_scorecard(
    root: Element, model: Element, parsed: ParsedSet, X: pd.DataFrame | None
) -> None:
    """Add a rule for each attribute; of a characteristic, only the first that is true counts."""
    fields = _Fields(root, model, parsed, X)
    parsed.policy, parsed.task = "sum", "regression"
    parsed.intercept = number(model.attributes.get("initialScore", "0"))
    for characteristic in model.child("Characteristics").every("Characteristic"):
        passed, fitting = list[Formula](), list[Formula]()
        for at, attribute in enumerate(characteristic.every("Attribute"), 1):
            predicate, settings = (
                fields.predicate(attribute),
                characteristic.attributes | attribute.attributes,
            )
            with on_line(attribute.line):
                points = is_class(number(attribute["partialScore"]))
            rule = ParsedRule(
                attribute.line, all_of([*passed, fields.where(predicate, True)]), points
            )
            rule.name = settings.get("name") and f"{settings['name']} {at}"
            rule.meta = (
                {"reason code": settings["reasonCode"]} if "reasonCode" in settings else None
            )
            parsed.rules.append(rule)
            passed.append(_any_of([fields.where(predicate, False), fields.where(predicate, None)]))
            fitting.append(fields.where(predicate, True))
        # A row that fits no attribute has no score.
        if fields.can_hold(all_of(passed)):
            if len({test.name for test in tests_in(_any_of(fitting))}) != 1:
                raise characteristic.fault(
                    "gives no score to rows that fit none of its attributes, which a sum cannot "
                    "follow on several fields. End it with an <Attribute> that is <True/>."
                )
            parsed.domains.append(_any_of(fitting))


def read_trees(root: Element, model: Element, parsed: ParsedSet, X: pd.DataFrame | None) -> None:
    """Add a rule for each node at which a row can stop."""
    fields = _Fields(root, model, parsed, X)
    if model.tag == "TreeModel":
        parsed.rules = list(_Tree(model, fields).rules(ALWAYS))
        if not all(rule.scores for rule in parsed.rules):
            for rule in parsed.rules:
                rule.scores = None
        return
    segmentation = model.child("Segmentation")
    policies = _METHODS[parsed.task]
    if (method := segmentation["multipleModelMethod"]) not in policies:
        raise segmentation.fault(
            f"joins its models by {method[:80]!r}, and only {listing(policies)} are read. For a "
            "booster, read the file of its own library, or pass the model to from_model."
        )
    parsed.policy = policies[method]
    has_gaps = False
    for segment in segmentation.every("Segment"):
        tree = _Tree(_member(segment), fields)
        weight = number(segment.attributes.get("weight", "1")) if "weighted" in method else 1.0
        chosen = fields.where(fields.predicate(segment), True)
        for rule in tree.rules(chosen):
            if parsed.policy == "sum":
                value = rescaled(rule.conclusion, weight, 0, rule.line)
                parsed.rules.append(replace(rule, figures={}, conclusion=value))
            else:
                by_shares = parsed.policy == "vote" and "verage" in method
                parsed.rules.append(_as_vote(rule, weight, by_shares))
        has_gaps |= tree.has_gaps
    if has_gaps:
        fields.note_gaps(
            "a tree gives no result on some rows, where the other trees' rules would decide. A "
            "missing value is therefore refused."
        )
        names = sorted(parsed.tested_names - parsed.fills.keys())
        parsed.domains += [Test(name, "is present") for name in names]


def _member(segment: Element) -> Element:
    if len(segment.every("TreeModel")) != 1:
        found = listing(child.tag for child in segment.children)
        raise segment.fault(f"holds {found}, but only a segment with one <TreeModel> is read.")
    tree = segment.child("TreeModel")
    recodes = any(
        each.attributes.keys() & {"missingValueReplacement", "invalidValueReplacement"}
        or each.attributes.get("outliers", "asIs") != "asIs"
        for each in tree.child("MiningSchema").children
    )
    targets = (target for each in tree.every("Targets") for target in each.children)
    rescales = any(target.attributes.keys() - {"field", "optype"} for target in targets)
    if recodes or rescales or any(each.children for each in tree.every("LocalTransformations")):
        raise tree.fault("changes values for itself alone. Export the ensemble without that.")
    return tree


def _as_vote(rule: ParsedRule, weight: float, by_shares: bool) -> ParsedRule:
    """Return a leaf's vote. Its counts, which are of the tree's own sample, are left behind."""
    if not by_shares:
        return replace(rule, figures={}, scores=None, weight=weight)
    if not rule.scores or not (total := sum(rule.scores.values())) > 0:
        raise InputError("the node has no <ScoreDistribution> to average.", line=rule.line)
    scores = {label: weight * share / total for label, share in rule.scores.items()}
    return replace(rule, figures={}, scores=scores)


class _Fields:
    """Tells where predicates on a model's fields are true, false and, on gaps, unknown."""

    def __init__(
        self, root: Element, model: Element, parsed: ParsedSet, X: pd.DataFrame | None
    ) -> None:
        self.parsed = parsed
        tested = (
            () if X is None else tested_names(model).intersection(X.columns) - parsed.fills.keys()
        )
        self._with_gaps = [name for name in sorted(tested) if X is not None and X[name].hasnans]
        self._attributes = {each.name: each for each in parsed.attributes}
        singles = {
            each["name"]
            for each in root.child("DataDictionary").every("DataField")
            if each.attributes.get("dataType") == "float" and each["optype"] == "continuous"
        }
        # Each name's column, whether it is rounded to float32, and whether its thresholds are.
        self._sources = {
            name: (name, name in singles, name in singles) for name in self._attributes
        }
        self._derived = set()
        for group in *root.every("TransformationDictionary"), *model.every("LocalTransformations"):
            for each in group.every("DerivedField"):
                self._derived.add(each["name"])
                self._note_cast(each)

    def note_gaps(self, difference: str) -> None:
        """Say how rules differ from the model on missing values; refuse if the table has some."""
        if self._with_gaps:
            raise InputError(f"{difference} Fill in the gaps of {listing(self._with_gaps)} first.")
        if difference not in self.parsed.warnings:
            self.parsed.warnings.append(difference)

    def _note_cast(self, field: Element) -> None:
        copies = [each for each in field.every("FieldRef") if len(each.attributes) == 1]
        kind = field.attributes.get("dataType")
        if copies and copies[0]["field"] in self._sources and kind in ("float", "double"):
            name, is_single, _ = self._sources[copies[0]["field"]]
            if self._attributes[name].kind == "numeric":
                self._sources[field["name"]] = name, is_single or kind == "float", kind == "float"

    def predicate(self, element: Element) -> Formula:
        """Return an element's predicate, on the columns of the table."""
        with on_line(element.line):
            return self._on_columns(own_predicate(element), 0)

    def _on_columns(self, formula: Formula, depth: int) -> Formula:
        if isinstance(formula, Group):
            if formula.connective == "xor" or depth >= MAX_NESTING:
                raise InputError(
                    f"a tree's predicate is not read if it has xor, or nests more than "
                    f"{MAX_NESTING} deep. Write it as several nodes."
                )
            parts = tuple(self._on_columns(part, depth + 1) for part in formula.parts)
            return formula._replace(parts=parts)
        if formula.name not in self._sources:
            raise InputError(
                f"the tree tests the derived field {formula.name[:80]!r}, which rules cannot "
                "follow. Export it without transformations, or pass the pipeline to from_model."
                if formula.name in self._derived
                else f"{formula.name[:80]!r} is no input. {suggestion(formula.name, self._sources)}"
            )
        name, is_single, has_single_thresholds = self._sources[formula.name]
        if not (is_single and formula.compares):
            return formula._replace(name=name)
        return self._in_single_precision(formula._replace(name=name), has_single_thresholds)

    def _in_single_precision(self, test: Test, rounds_threshold: bool) -> Test:
        from ruleprune.sources.models.forest import float32_cut_above, float32_cut_at

        if self._attributes[test.name].dtype is None:
            self._attributes[test.name] = Attribute(test.name, dtype="float32")
            self.parsed.attributes = list(self._attributes.values())
        with np.errstate(over="ignore"):
            end = np.array([number(test.value)], np.float32 if rounds_threshold else float)
        if test.operator in ("<", ">="):
            return test._replace(value=float(float32_cut_at(end.astype(float))[0]))
        last = np.nextafter(float32_cut_above(end.astype(float)), -np.inf)
        return test._replace(value=float(last[0]))

    def where(self, formula: Formula, truth: bool | None) -> Formula:
        """Return where a predicate is true, false or, for None, unknown."""
        if isinstance(formula, Test):
            if truth is not None:
                return formula if truth else formula._replace(operator=_OPPOSITES[formula.operator])
            is_known = formula.operator.startswith("is") or formula.name in self.parsed.fills
            return NEVER if is_known else Test(formula.name, "is missing")
        parts = formula.parts
        unknown = [self.where(part, None) for part in parts]
        if formula.connective == "surrogate":
            if truth is None:
                return all_of(unknown)
            return _any_of(
                all_of([*unknown[:at], self.where(part, truth)]) for at, part in enumerate(parts)
            )
        neutral = formula.connective == "and"
        if truth is None:
            undecided = (
                _any_of([self.where(p, neutral), u]) for p, u in zip(parts, unknown, strict=True)
            )
            return all_of([_any_of(unknown), *undecided])
        known = [self.where(part, truth) for part in parts]
        return all_of(known) if truth == neutral else _any_of(known)

    def can_hold(self, formula: Formula) -> bool:
        """Say whether any row meets a formula."""
        alternatives = Splitter(self._condition, 0).alternatives(formula)
        return any(all(map(can_pass, each)) for each in alternatives)

    def _condition(self, test: Test) -> Condition:
        attribute = self._attributes[test.name]
        if attribute.kind == "nominal" and not attribute.values and not test.compares:
            attribute = Attribute(test.name, "nominal", dict.fromkeys(test.values))
        elif attribute.kind == "nominal" and test.compares and attribute.values:
            is_text = isinstance(attribute.values[0], str)
            attribute = Attribute(test.name, "ordinal", attribute.values) if is_text else attribute
        return resolve(test, attribute, self.parsed.fills.get(test.name))


def _any_of(parts: Iterable[Formula]) -> Group:
    return Group("or", tuple(part for part in parts if part != NEVER))


class _Tree:
    """A tree, in which a row goes to the first child whose predicate is true."""

    def __init__(self, model: Element, fields: _Fields) -> None:
        self._model, self._fields, self.has_gaps = model, fields, False
        self._on_missing = _setting(model, "missingValueStrategy", _ON_MISSING)
        self._keeps_last = _setting(model, "noTrueChildStrategy", _ON_NO_CHILD) == _ON_NO_CHILD[1]
        if model.attributes.get("functionName") != fields.parsed.task:
            raise model.fault(f"must have functionName={fields.parsed.task!r}. Export it again.")
        if len(model.every("Node")) != 1:
            raise model.fault("needs exactly one <Node> as its root. Export it again.")
        if self._on_missing in _BLENDS:
            fields.note_gaps(
                f"on a missing value, the tree blends several leaves ({self._on_missing}), which "
                "rules cannot. They abstain there."
            )

    def rules(self, guard: Formula) -> Iterator[ParsedRule]:
        """Yield the leaves from left to right, and after its children each node that keeps rows."""
        root = self._model.child("Node")
        return self._below(root, (self._fields.where(self._fields.predicate(root), True),), guard)

    def _below(
        self, node: Element, path: tuple[Formula, ...], guard: Formula
    ) -> Iterator[ParsedRule]:
        if not (children := node.every("Node")):
            yield _rule(node, all_of([*path, guard]), counted=True)
            return
        if len(children) > MAX_BRANCHES:
            raise node.fault(f"has more branches than the limit of {MAX_BRANCHES}. Join some.")
        branches, unknown, unmatched = self._branches(children)
        if self._on_missing == "defaultChild":
            ids = [child.attributes.get("id", "") for child in children]
            if node["defaultChild"] not in ids:
                raise node.fault("has a defaultChild that is none of its children.")
            at = ids.index(node["defaultChild"])
            branches[at], unknown = _any_of([branches[at], unknown]), NEVER
        for child, branch in zip(children, branches, strict=True):
            yield from self._below(child, (*path, branch), guard)
        stops = (unknown, self._on_missing == "lastPrediction"), (unmatched, self._keeps_last)
        for rows, is_kept in stops:
            if rows == NEVER or (self.has_gaps and not is_kept):
                continue
            with on_line(node.line):
                if not self._fields.can_hold(body := all_of([*path, rows, guard])):
                    continue
            if is_kept and "score" in node.attributes:
                yield _rule(node, body, counted=False)
            else:
                self.has_gaps = True

    def _branches(self, children: list[Element]) -> tuple[list[Formula], Formula, Formula]:
        """Return the rows of each child, those that meet an unknown predicate, and the rest."""
        where, passed = self._fields.where, list[Formula]()
        branches, unknown = list[Formula](), list[Formula]()
        for predicate in map(self._fields.predicate, children):
            branches.append(all_of([*passed, where(predicate, True)]))
            if self._on_missing == "none":
                passed.append(_any_of([where(predicate, False), where(predicate, None)]))
            else:
                unknown.append(all_of([*passed, where(predicate, None)]))
                passed.append(where(predicate, False))
        return branches, _any_of(unknown), all_of(passed)


def _setting(model: Element, name: str, choices: tuple[str, ...]) -> str:
    """Return a setting, whose first choice is the default."""
    return (
        choice(model, name, {each: each for each in choices})
        if name in model.attributes
        else choices[0]
    )


def _rule(node: Element, body: Formula, counted: bool) -> ParsedRule:
    with on_line(node.line):
        scores = distribution(node)
        counts = {
            each["value"]: each.attributes.get("recordCount")
            for each in node.every("ScoreDistribution")
        }
        label = (
            node["score"]
            if "score" in node.attributes or not scores
            else max(scores, key=scores.__getitem__)
        )
        figures = {}
        if counted and "recordCount" in node.attributes:
            figures["covered"] = number(node["recordCount"])
            amounts = {key: number(text) for key, text in counts.items() if text}
            if label in amounts and np.isclose(sum(amounts.values()), figures["covered"]):
                figures["support"] = min(amounts[label], figures["covered"])
    return ParsedRule(node.line, body, is_class(label), figures, None, scores)
