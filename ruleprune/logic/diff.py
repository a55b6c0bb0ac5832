"""What changed between two rule sets, and on which rows."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.frames import Labels, Table, decode_labels
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, decide, packed, require_rule_set
from ruleprune.core.schema import Schema
from ruleprune.engine.arrays import Ints
from ruleprune.errors import RulePruneError
from ruleprune.logic.findings import SHOWN, Label, called, labels_of, section
from ruleprune.logic.pairing import Pairing, differing_settings
from ruleprune.text.display import counted
from ruleprune.text.rendering import value_text


@dataclass(frozen=True, repr=False)
class Change:
    """A rule's `old` and `new` version, and `what` differs.

    That is some of ``conditions``, ``conclusion``, ``weight``, ``name``, ``order`` and ``meta``.
    """

    old: Rule
    new: Rule
    what: tuple[str, ...]

    def __repr__(self) -> str:
        old, new, parts = self.old, self.new, []
        if {"conditions", "conclusion"} & set(self.what):
            parts.append(f"was {old}, is {new}")
        if "weight" in self.what:
            parts.append(f"counted for {old.scores or old.weight}, now {new.scores or new.weight}")
        if "name" in self.what:
            parts.append(f"renamed to {new.name}" if new.name else "lost its name")
        if "order" in self.what:
            parts.append("moved")
        parts += [
            f"{key} was {old.meta.get(key)!r}, is {new.meta.get(key)!r}"
            for key in _differing_meta(old, new)
        ]
        return "; ".join(parts)


@dataclass(frozen=True, repr=False, eq=False)
class Diff:
    """What `diff` found. A rule goes by its name or, if it has none, by its id.

    Attributes
    ----------
    added, removed : dict of name to Rule
        The rules that only the new set has, and those that only the old one has.
    changed : dict of old name to change
        Each has the ``old`` and the ``new`` rule, and ``what`` differs: some of ``conditions``,
        ``conclusion``, ``weight``, ``name``, ``order`` and ``meta``.
    settings : dict of str to pair
        The old and new ``policy``, ``fallback``, ``intercept``, ``link`` or ``tie_order``.
    rows : pandas.DataFrame or None
        The rows whose prediction changes, by their index: ``old``, ``new``, the ``truth`` if it was
        given and, where one rule decides, ``old_rule`` and ``new_rule``.
    n_rows : int or None
        How many rows were compared.

    Examples
    --------
    >>> diff(RuleSet([], default="no"), RuleSet([], default="yes")).settings
    {'fallback': ('no', 'yes')}
    """

    added: dict[Label, Rule]
    removed: dict[Label, Rule]
    changed: dict[Label, Change]
    settings: dict[str, tuple[Any, Any]]
    rows: pd.DataFrame | None = None
    n_rows: int | None = None

    @property
    def same(self) -> bool:
        """Whether the sets differ in nothing but their wording."""
        return not (self.added or self.removed or self.changed or self.settings)

    def to_dict(self) -> dict[str, Any]:
        """Return the differences as plain data, with rules as text."""
        return {
            "same": self.same,
            "added": [{"rule": key, "text": str(rule)} for key, rule in self.added.items()],
            "removed": [{"rule": key, "text": str(rule)} for key, rule in self.removed.items()],
            "changed": [
                {"rule": key, "what": each.what, "old": _plain(each.old), "new": _plain(each.new)}
                for key, each in self.changed.items()
            ],
            "settings": {key: {"old": a, "new": b} for key, (a, b) in self.settings.items()},
            "n_rows": self.n_rows,
            "rows": None
            if self.rows is None
            else self.rows.reset_index(names="row").to_dict("records"),
        }

    def text(self, most: int | None = None) -> str:
        """Write the differences, or up to so many of each kind."""
        kinds: dict[str, dict[Label, Any]] = {
            "added": self.added,
            "removed": self.removed,
            "changed": self.changed,
        }
        lines = [", ".join(f"{len(found):,} {kind}" for kind, found in kinds.items())]
        for kind, found in kinds.items():
            lines += section(kind.title(), [f"{called(k)}: {v}" for k, v in found.items()], most)
        lines += [f"The {key} was {a!r}, and is {b!r}." for key, (a, b) in self.settings.items()]
        return "\n".join(lines + self._rows_text())

    def _rows_text(self) -> list[str]:
        if self.rows is None:
            return []
        title = f"The result changes on {len(self.rows):,} of {counted(self.n_rows or 0, 'row')}"
        lines = []
        for _, rows in self.rows.groupby(["old", "new"], dropna=False, sort=False):
            old, new = ("no class" if pd.isna(c) else value_text(c) for c in rows.iloc[0, :2])
            lines.append(f"{old} to {new}: {len(rows):,}")
            if "truth" in rows:
                before, now = ((rows[side] == rows["truth"]).sum() for side in ("old", "new"))
                lines[-1] += f" ({before:,} were right, {now:,} are)"
        return section(title, lines, None) or [f"{title}."]

    def __repr__(self) -> str:
        return self.text(SHOWN)


def diff(old: RuleSet, new: RuleSet, X: Table = None, y: Labels = None) -> Diff:
    """Compare two sets by name and by meaning and, given a table, by their predictions.

    Rules of one name are versions of one rule. The others are paired if they have the same
    conditions, however those are written. Weights count where a policy uses them, and the order
    where it is the order that decides; as few rules as possible are said to have moved.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> def book(limit):
    ...     return RuleSet([Rule([Condition("sum", ">", limit)], 1, name="large")], default=0)
    >>> diff(book(500), book(800), pd.DataFrame({"sum": [100, 600, 900]}))
    0 added, 0 removed, 1 changed
    Changed:
      large: was IF sum > 500 THEN class = 1, is IF sum > 800 THEN class = 1
    The result changes on 1 of 3 rows:
      1 to 0: 1
    """
    for each in old, new:
        require_rule_set(each, "diff")
    if X is None and y is not None:
        raise RulePruneError("diff has classes but no rows. Give X with y.")
    pairing, policies = Pairing(old, new), (packed(old).policy, packed(new).policy)
    partners, names = _partners(pairing), labels_of(old)
    moved = _moved(partners, old, new) if all(each.ranked for each in policies) else set()
    weighs = any(each.adds or each.weigh_by for each in policies)
    changed = {}
    for at, other in sorted(partners.items()):
        before, after = pairing.first[at], pairing.second[other]
        differs = {
            "conditions": not pairing.fire_alike(at, other),
            "conclusion": pairing.classes(before) != pairing.classes(after),
            "weight": (weighs or before.scores or after.scores)
            and pairing.strength(before) != pairing.strength(after),
            "name": before.name != after.name,
            "order": at in moved,
            "meta": _differing_meta(before, after),
        }
        if what := tuple(aspect for aspect, found in differs.items() if found):
            changed[names[at]] = Change(before, after, what)
    paired = set(partners.values())
    return Diff(
        {label: pairing.second[at] for at, label in enumerate(labels_of(new)) if at not in paired},
        {label: pairing.first[at] for at, label in enumerate(names) if at not in partners},
        changed,
        differing_settings(old, new, pairing.schema),
        *(() if X is None else _changed_rows(old, new, pairing.schema, X, y)),
    )


def _partners(pairing: Pairing) -> dict[int, int]:
    """Pair old rules with new ones: by name, and then by less and less of their meaning."""
    keys: list[Callable[[Rule, int], Hashable]] = [
        lambda rule, _: rule.name,
        lambda rule, body: (body, pairing.classes(rule), pairing.strength(rule)),
        lambda rule, body: (body, pairing.classes(rule)),
        lambda _, body: body,
    ]
    partners: dict[int, int] = {}
    for key in keys:
        waiting, paired = defaultdict[Hashable, deque[int]](deque), set(partners.values())
        for at, found in enumerate(map(key, pairing.second, pairing.bodies[1])):
            if at not in paired and found is not None:
                waiting[found].append(at)
        for at, found in enumerate(map(key, pairing.first, pairing.bodies[0])):
            if at not in partners and waiting.get(found):
                partners[at] = waiting[found].popleft()
    return partners


def _moved(partners: dict[int, int], old: RuleSet, new: RuleSet) -> set[int]:
    """Return the old rules outside a longest run that both sets ask in the same order."""
    place = np.argsort(packed(new).order)
    ends: list[int] = []
    before: dict[int, int | None] = {}
    for at in filter(partners.__contains__, packed(old).order.tolist()):
        length = bisect_left(ends, place[partners[at]], key=lambda end: place[partners[end]])
        before[at] = ends[length - 1] if length else None
        ends[length : length + 1] = [at]
    last = ends[-1] if ends else None
    while last is not None:
        last = before.pop(last)
    return set(before)


def _differing_meta(old: Rule, new: Rule) -> list[str]:
    # Where a rule stands in its sheet, and how it is worded, are not part of it.
    keys = [key for key in {**old.meta, **new.meta} if key not in ("row", "condition")]
    return [key for key in keys if str(old.meta.get(key)) != str(new.meta.get(key))]


def _plain(rule: Rule) -> dict[str, Any]:
    return {
        "text": str(rule),
        **{key: getattr(rule, key) for key in ("name", "weight", "scores", "meta")},
    }


def _changed_rows(
    old: RuleSet, new: RuleSet, schema: Schema, X: Table, y: Labels
) -> tuple[pd.DataFrame, int]:
    data = Dataset.of(schema, X, y)
    results: dict[str, Ints] = {}
    deciding = {}
    for side, rules in ("old", old), ("new", new):
        decisions = decide(rules, data)
        positions = np.array([*map(schema.outcome.position, rules.classes), -1])
        results[side] = positions[decisions.final.clip(-1)]
        if decisions.deciding is not None:
            deciding[f"{side}_rule"] = np.array([*labels_of(rules), None], object)[
                decisions.deciding
            ]
    rows = np.flatnonzero(results["old"] != results["new"])
    columns = {side: decode_labels(schema.classes, found[rows]) for side, found in results.items()}
    if y is not None:
        columns["truth"] = decode_labels(data.classes, data.labels[rows])
    columns |= {name: labels[rows] for name, labels in deciding.items()}
    index = data.X.index[rows]
    series = {name: pd.Series(each, dtype=each.dtype) for name, each in columns.items()}
    return pd.DataFrame(series).set_axis(index), len(data)
