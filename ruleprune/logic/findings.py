"""What `check` finds, and how each finding reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruleprune.core.ruleset import RuleSet
from ruleprune.logic.regions import Region

# A rule's name or, if it has none, its id.
Label = str | int

NEVER_FIRES, NEVER_DECIDES = "never fires", "never decides"
SHOWN = 20


def labels_of(rules: RuleSet) -> list[Label]:
    """Return what each rule goes by."""
    return [name or id for name, id in zip(rules.names, rules.ids.tolist(), strict=True)]


def called(*labels: Label) -> str:
    """Name rules in a sentence."""
    *most, last = (label if isinstance(label, str) else f"rule {label}" for label in labels)
    return f"{', '.join(most)} and {last}" if most else last


def section(title: str, lines: Sequence[object], most: int | None) -> list[str]:
    """Return a title and its first lines, or nothing if there are none."""
    shown = [f"  {line}" for line in lines[:most]]
    if len(shown) < len(lines):
        shown.append(f"  ... and {len(lines) - len(shown):,} more")
    return [f"{title}:", *shown] if shown else []


@dataclass(frozen=True, repr=False)
class Conflict:
    """Two `rules` that disagree, `where` both fire, and the `winner` if their order settles it."""

    rules: tuple[Label, Label]
    where: Region
    winner: Label | None

    def __repr__(self) -> str:
        settled = "" if self.winner is None else f"; {called(self.winner)} goes first"
        return f"{called(*self.rules)} meet at {self.where}{settled}"


@dataclass(frozen=True, repr=False)
class Dead:
    """A `rule` that changes no result, the `reason`, and the rules `by` which it is covered."""

    rule: Label
    reason: str
    by: tuple[Label, ...] = ()

    def __repr__(self) -> str:
        together = " together" * (len(self.by) > 1)
        cause = f": it is covered by {called(*self.by)}{together}" if self.by else ""
        return f"{called(self.rule)} {self.reason}{cause}"


@dataclass(frozen=True, repr=False)
class Merger:
    """Some `rules` that can be one: the first of them, with the conditions `into`."""

    rules: tuple[Label, ...]
    into: Region

    def __repr__(self) -> str:
        return f"{called(self.rules[0])} can take in {called(*self.rules[1:])} as {self.into}"
