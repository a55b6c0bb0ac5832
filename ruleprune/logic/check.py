"""Faults that show in the rules alone: conflicts, gaps, dead rules and rules that could be one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ruleprune.core.ruleset import RuleSet, packed, replaced, require_rule_set
from ruleprune.engine.arrays import Bools, Ints
from ruleprune.errors import RulePruneError, check_count
from ruleprune.logic.actions import outcomes
from ruleprune.logic.findings import (
    NEVER_DECIDES,
    NEVER_FIRES,
    SHOWN,
    Conflict,
    Dead,
    Merger,
    labels_of,
    section,
)
from ruleprune.logic.redundancy.relations import Relations, met_by
from ruleprune.logic.redundancy.shortening import merged
from ruleprune.logic.regions import STEPS, Budget, ExhaustedError, Region, Space, attribute_text
from ruleprune.text.display import counted
from ruleprune.text.rendering import value_text


class Logic:
    """A set's rules as regions. `live` has those not yet found dead, in the order of asking."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules, self.packed, self.labels = rules, packed(rules), labels_of(rules)
        self.space = Space(self.packed.bodies, rules.schema)
        self.boxes, self._relations = self.space.boxes, Relations(rules)
        self.firing = self.packed.order[[bool(self.boxes[at]) for at in self.packed.order]]
        self.live = self.firing

    def conflicts(self, budget: Budget) -> Iterator[Conflict]:
        """Yield the pairs of rules that disagree on some row."""
        space, is_ranked = self.space, self.packed.policy.ranked
        for place, rule in enumerate(self.firing):
            later = self.firing[place + 1 :]
            for other in self._meeting(rule, later[self._disagree(rule, later)]):
                space.spend(budget, len(self.boxes[rule]) * len(self.boxes[other]))
                common = [a & b for a in self.boxes[rule] for b in self.boxes[other]]
                if common := list(filter(space.holds_rows, common)):
                    space.spend(budget, len(common) ** 2)
                    pair = self.labels[rule], self.labels[other]
                    yield Conflict(pair, space.region(common), pair[0] if is_ranked else None)

    def gaps(self, budget: Budget, missing: bool) -> Iterator[Region]:
        """Yield regions in which no rule fires, each as wide as it can be."""
        space, walls = self.space, self._boxes_of(self.firing)
        rows = space.everything if missing else space.complete
        found: list[int] = []
        for piece in space.uncovered(rows, walls, budget):
            if not space.covered([piece], found, budget):
                found.append(space.grown(piece, walls, rows, budget))
                yield space.region(found[-1:], rows)

    def required(self, budget: Budget) -> Iterator[str]:
        """Yield the attributes whose missing value alone can leave a row without a rule."""
        space, covers = self.space, self._boxes_of(self.firing)
        complete = [
            box & space.complete for box in covers if space.holds_rows(box & space.complete)
        ]
        for axis in space.axes.values():
            others, missing = ~axis.field, axis.missing
            passing = [box for box in covers if box & missing]
            if not space.covered((box & others | missing for box in complete), passing, budget):
                yield axis.attribute.name

    def dead(self, budget: Budget) -> Iterator[Dead]:
        """Yield the rules that can all go together, and take them from `live`."""
        for label, boxes in zip(self.labels, self.boxes, strict=True):
            if not boxes:
                yield Dead(label, NEVER_FIRES)
        policy = self.packed.policy
        # Where rules must agree, the first that fires gives the action, so each may matter.
        if policy.adds or (self.packed.actions is not None and not policy.ranked):
            return
        # Covers by one rule are cheap, and are still sought when the others have used up theirs.
        for_several = Budget(budget.left)
        # Of rules that cover each other, the first stays.
        for rule in self.firing if policy.ranked else self.firing[::-1]:
            others, by = self._meeting(rule, self._overriding(rule)), []
            if (around := self._first_around(others, rule, budget)) is not None:
                by = [around]
            elif for_several.left >= 0:
                with suppress(ExhaustedError):
                    by = sorted(self._fewest(others, rule, for_several))
            if by:
                self.live = self.live[self.live != rule]
                yield Dead(self.labels[rule], NEVER_DECIDES, tuple(self.labels[at] for at in by))
        if for_several.left < 0:
            raise ExhaustedError

    def mergeable(self, budget: Budget) -> Iterator[Merger]:
        """Yield groups of live rules, which can all be merged together."""
        taken: dict[int, list[int]] = defaultdict(list)
        kept = np.isin(np.arange(len(self.rules)), self.live)
        for rule, around in self._inside_later(budget) if self.packed.policy.ranked else ():
            taken[around] += [rule, *taken.pop(rule, [])]
            kept[rule] = False
        left = np.flatnonzero(kept)
        _, pairs = merged(Relations(self.rules[left]), self.packed.is_linear[left])
        widened = {leader: self.boxes[leader] for leader in left.tolist()}
        for leader, rule in left[np.column_stack(pairs)].tolist():
            taken[leader] += [rule, *taken.pop(rule, [])]
            widened[leader] = [widened[leader][0] | self.boxes[rule][0]]
        for leader, members in sorted(taken.items()):
            labels = tuple(self.labels[at] for at in (leader, *sorted(members)))
            yield Merger(labels, self.space.region(widened[leader]))

    def _inside_later(self, budget: Budget) -> Iterator[tuple[int, int]]:
        """Pair rules with a later one around them, if none between would decide otherwise."""
        does = outcomes(self.packed)
        for place, rule in enumerate(self.live.tolist()):
            later = np.array(self._meeting(rule, self.live[place + 1 :]), np.int64)
            agreeing = later[~np.logical_or.accumulate(does[later] != does[rule])].tolist()
            if (around := self._first_around(agreeing, rule, budget)) is not None:
                yield rule, around

    def _disagree(self, rule: int, others: Ints) -> Bools:
        if self.packed.policy.ranked or self.packed.is_scored:
            return self.packed.own_classes[others] != self.packed.own_classes[rule]
        if self.packed.values is not None:  # Numbers that are added or averaged are meant to meet.
            return np.zeros(len(others), bool)
        sets, index = self.packed.conclusions.sets, self.packed.conclusions.index
        return ~(sets & sets[index[rule]]).any(axis=1)[index[others]]

    def _overriding(self, rule: int) -> Ints:
        """Return the live rules that leave a rule nothing to say where they fire."""
        if self.packed.policy.ranked:
            return self.live[: np.argmax(self.live == rule)]
        sets, index = self.packed.conclusions.sets, self.packed.conclusions.index
        is_narrower = ~(sets & ~sets[index[rule]]).any(axis=1)
        return self.live[is_narrower[index[self.live]] & (self.live != rule)]

    def _fewest(self, others: list[int], rule: int, budget: Budget) -> list[int]:
        """Return rules that cover a rule together, each of them needed; none if they do not."""
        if not self._covers(others, rule, budget):
            return []
        size = len(others)
        while size := size // 2:
            for end in range(len(others), 0, -size):
                fewer = others[: max(end - size, 0)] + others[end:]
                others = fewer if self._covers(fewer, rule, budget) else others
        return others

    def _first_around(self, others: list[int], rule: int, budget: Budget) -> int | None:
        """Return the first rule that alone covers a rule."""
        self.space.spend(budget, len(others))
        own = self.boxes[rule]
        for other in others:
            theirs = self.boxes[other]
            is_possible = len(theirs) > 1 or own[0] & theirs[0] == own[0]
            if is_possible and self.space.covered(own, theirs, budget):
                return other
        return None

    def _covers(self, others: list[int], rule: int, budget: Budget) -> bool:
        return self.space.covered(self.boxes[rule], self._boxes_of(others), budget)

    def _meeting(self, rule: int, others: Ints) -> list[int]:
        return others[met_by(self._relations.boxes, rule, others)].tolist()

    def _boxes_of(self, rules: Iterable[int]) -> list[int]:
        return [box for rule in rules for box in self.boxes[rule]]


MAX_COMPARISONS = 20_000_000


@dataclass(frozen=True, repr=False, kw_only=True)
class Check:
    """What `check` found. A rule goes by its name or, if it has none, by its id.

    Attributes
    ----------
    conflicts : list
        Each has two ``rules``, the region ``where`` both fire, and the ``winner`` or None.
    gaps : list
        Regions in which no rule fires. A region prints as conditions, and has them as
        ``alternatives``, which `Rule` takes.
    required : list of str
        The attributes whose missing value alone can leave a row without a rule.
    dead : list
        Each has the ``rule``, the ``reason`` and the rules ``by`` which it is covered.
    mergeable : list
        Each has ``rules``, of which the first can stand for all with the conditions ``into``.
    partial : list of str
        The names of the lists that were cut short. What they do hold is still true.
    notes : list of str
        What was assumed, and what was not looked for.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> found = check(RuleSet([Rule([Condition("kg", op, 5)], op) for op in "<>"]))
    >>> found.ok, found.gaps, found.required
    (False, [kg = 5], ['kg'])
    """

    conflicts: list[Conflict]
    gaps: list[Region]
    required: list[str]
    dead: list[Dead]
    mergeable: list[Merger]
    partial: list[str]
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether the set is shown to have no conflict, gap or dead rule."""
        unsure = {"conflicts", "gaps", "dead"} & set(self.partial)
        return not (self.conflicts or self.gaps or self.dead or unsure)

    def to_dict(self) -> dict[str, Any]:
        """Return the findings as plain data, with regions as text."""
        return {
            "ok": self.ok,
            **vars(self),
            "conflicts": [vars(each) | {"where": each.where.text} for each in self.conflicts],
            "gaps": [gap.text for gap in self.gaps],
            "dead": [dict(vars(each)) for each in self.dead],
            "mergeable": [vars(each) | {"into": each.into.text} for each in self.mergeable],
        }

    def text(self, most: int | None = None) -> str:
        """Write the findings, or up to so many of each kind."""
        nouns = {"conflicts": "conflict", "gaps": "gap", "dead": "dead rule", "mergeable": "merger"}
        sizes = [
            "at least " * (name in self.partial) + counted(len(getattr(self, name)), noun)
            for name, noun in nouns.items()
        ]
        lacking = [f"{value_text(name)} is missing" for name in self.required]
        return "\n".join(
            [
                ", ".join(sizes),
                *section("Conflicts", self.conflicts, most),
                *section("No rule fires where", self.gaps, most),
                *section("A row can also be left without a rule if", lacking, most),
                *section("Dead rules", self.dead, most),
                *section("Rules that can be merged", self.mergeable, most),
                *self.notes,
            ]
        )

    def __repr__(self) -> str:
        return self.text(SHOWN)


def check(
    rules: RuleSet,
    *,
    integers: Collection[str] | str = (),
    gaps: bool | None = None,
    missing: bool = False,
    max_findings: int = 1000,
) -> Check:
    """Find conflicts, gaps, dead rules and rules that can be merged, over all possible rows.

    Two rules conflict where both fire and they give different classes or, in a list, numbers.
    A rule is dead if no row meets it, or if other rules together leave it nothing to decide.
    Dropping the dead rules and making the mergers changes no prediction and no action.

    Parameters
    ----------
    rules : RuleSet
    integers : names of attributes
        Those that hold only whole numbers, besides those that the schema says do.
    gaps : bool, optional
        Whether to list where no rule fires. By default that is done if there is no fallback.
    missing : bool
        Whether the gaps take in rows with missing values. The other findings always do.
    max_findings : int
        The most findings of each kind. A list that is cut short is named in ``partial``.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> van = Rule([Condition("kg", "<", 6)], "van", name="light")
    >>> truck = Rule([Condition("kg", ">", 5)], "truck", name="heavy")
    >>> check(RuleSet([van, truck])).conflicts
    [light and heavy meet at 5 < kg < 6; light goes first]
    >>> check(RuleSet([van, truck]), integers="kg").ok
    True
    """
    require_rule_set(rules, "check", numbers=True)
    check_count("max_findings", max_findings)
    logic = Logic(_with_integers(rules, [integers] if isinstance(integers, str) else integers))
    seeks_gaps = rules.default is None if gaps is None else gaps
    searches: dict[str, Callable[[Budget], Iterator[Any]] | None] = {
        "conflicts": logic.conflicts,
        "gaps": partial(logic.gaps, missing=missing) if seeks_gaps else None,
        "required": logic.required if seeks_gaps and not missing else None,
        "dead": logic.dead,
        "mergeable": logic.mergeable,
    }
    found: dict[str, list[Any]] = {name: [] for name in searches}
    stopped = {
        name: cause
        for name, search in searches.items()
        if search and (cause := _collect(search, found[name], max_findings))
    }
    notes = [f"The list {name!r} is partial: {cause}." for name, cause in stopped.items()]
    if gaps is None and not seeks_gaps:
        notes.append(
            f"Rows that no rule meets get the fallback, {value_text(rules.default)}, so they are "
            "no gaps. gaps=True (--gaps) lists them."
        )
    return Check(**found, partial=list(stopped), notes=notes + _assumptions(logic.rules))


def _collect(search: Callable[[Budget], Iterator[Any]], found: list[Any], most: int) -> str | None:
    """Add a search's findings to a list; if it stopped early, say why."""
    try:
        for finding in search(Budget(MAX_COMPARISONS)):
            if len(found) == most:
                return f"there are more than max_findings (--max-findings), {most:,}"
            found.append(finding)
    except ExhaustedError:
        return f"the search stopped at its limit of {MAX_COMPARISONS:,} comparisons"
    return None


def _with_integers(rules: RuleSet, names: Collection[str]) -> RuleSet:
    for name in names:
        if rules.schema[name].kind != "numeric":
            raise RulePruneError(
                f"no rule compares {name!r} as a number. Leave it out of integers (--integers)."
            )
    attributes = [
        replace(each, dtype="integer") if each.name in names else each
        for each in rules.schema.attributes
    ]
    return replaced(rules, schema=replace(rules.schema, attributes=tuple(attributes)))


def _assumptions(rules: RuleSet) -> list[str]:
    tested = [rules.schema[name] for name in rules.attributes]
    whole = ", ".join(attribute_text(each) for each in tested if each.dtype in STEPS)
    derived = ", ".join(attribute_text(each) for each in tested if each.expression)
    notes = [f"Taken to hold only whole numbers or days: {whole}."] * bool(whole)
    return notes + [
        f"Taken to be independent of their columns: {derived}. So a conflict or a gap may hold no "
        "real row, and further rules may be dead."
    ] * bool(derived)
