"""What saved files give a report: a study, or a pruning from the sets before and after it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ruleprune.core.frames import Labels, Table
from ruleprune.core.policies import Sum
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.engine.arrays import positions_of
from ruleprune.errors import RulePruneError
from ruleprune.experiments.stored import FORMAT
from ruleprune.files import read_bytes
from ruleprune.pruning.log import fingerprints
from ruleprune.pruning.prune import PruneResult, prune
from ruleprune.pruning.step import Outcome, worded


def holds_results(path: Path) -> bool:
    """Tell a study's folder or results from a rule file."""
    return path.is_dir() or f'"{FORMAT}"'.encode() in read_bytes(path, most=256)


@dataclass(frozen=True, eq=False)
class Pruning:
    """The step that gives a set that was pruned earlier and saved under a `name`."""

    small: RuleSet
    name: str

    def apply(self, rules: RuleSet, X: Table, y: Labels) -> Outcome:
        """Run the step."""
        small = _rebuilt(self.small, list(self.small), rules)
        ids = _original_ids(rules, small)
        if len(small) > len(rules) or (len(small) and not np.isin(ids, rules.ids).any()):
            raise RulePruneError(
                "this was not pruned from the other rules. Give the large set first, and the small "
                "one with --pruned."
            )
        renumbered = [replace(rule, id=id) for rule, id in zip(small, ids, strict=True)]
        words = {False: f"it is not in {self.name}", True: f"it is so in {self.name}"}
        reasons = worded(np.isin(rules.ids, ids), words.__getitem__)
        return Outcome(_rebuilt(self.small, renumbered, rules), reasons)


def paired(rules: RuleSet, small: RuleSet, name: str, X: Table, y: Labels) -> PruneResult:
    """Return the result of a pruning of which only the outcome is known."""
    return prune(rules, X, y, [Pruning(small, name)])


def _rebuilt(small: RuleSet, listed: list[Rule], rules: RuleSet) -> RuleSet:
    """Put rules under the small set's policy and the large one's schema, so that they compare."""
    policy = packed(small).policy
    added = [small.schema[name] for name in small.attributes if name not in rules.schema]
    schema = replace(rules.schema, attributes=(*rules.schema.attributes, *added))
    ties = [small.classes[at] for at in policy.ties(len(small.classes))]
    settings: dict[str, Any] = {
        "tie_order": ties,
        "intercept": small.intercept,
        "link": policy.link,
    }
    default = None if isinstance(policy, Sum) else small.default
    return RuleSet(listed, schema if added else rules.schema, type(policy), default, **settings)


def _original_ids(rules: RuleSet, small: RuleSet) -> list[int]:
    """Find each rule by its conditions, since not every format keeps ids.

    If ids were kept, a rule with other conditions was shortened. Any other rule gets a new id.
    """
    bodies, wanted = fingerprints(rules), fingerprints(small)
    same_body: dict[int, list[int]] = {}
    for place in np.flatnonzero(np.isin(bodies, wanted)).tolist():
        same_body.setdefault(bodies[place], []).append(place)
    endings = np.array(packed(rules).conclusions.labels(rules.schema))[
        packed(rules).conclusions.index
    ]
    own, listed, places = positions_of(small.ids, rules.ids), list(small), np.full(len(small), -1)
    for at, rule in enumerate(listed):
        if alike := same_body.get(wanted[at]):
            unlikeness = 2 * (endings[alike] != rule.conclusion) + (own[at] != alike)
            places[at] = alike.pop(unlikeness.argmin())
    if ((places < 0) | (places == own)).all():
        for at in np.flatnonzero((places < 0) & (own >= 0)).tolist():
            if set(listed[at].conditions) <= set(rules[own[at]].conditions):
                places[at] = own[at]
    fresh = rules.ids.max(initial=-1) + np.cumsum(places < 0)
    return np.where(places < 0, fresh, np.append(rules.ids, 0)[places]).tolist()
