"""What to do with each rule of a book, such that all of it can be done at once.

`fired` and `caught` are rules by periods, in order of time.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ruleprune.audits.counts import Book, count_needs
from ruleprune.core.measures.statistics import upper_tail
from ruleprune.core.ruleset import packed
from ruleprune.core.scan import AnyDataset
from ruleprune.engine.arrays import Bools, Floats
from ruleprune.metrics.stats import holm, wilson_interval
from ruleprune.text.display import count_text

# The chance that any rule of a book is called decayed, where none has changed.
FALSE_ALARM = 0.01
# A precision that is more than this share of what it was has not decayed, however sure the fall.
SHARE_LEFT = 0.5


@np.errstate(divide="ignore", invalid="ignore")
def slopes(fired: Floats, caught: Floats) -> Floats:
    """Return the change of precision a period, by least squares over each rule's rows."""
    times = np.arange(fired.shape[1])
    times = times - (fired @ times / fired.sum(axis=1))[:, None]
    slope = (caught * times).sum(axis=1) / (fired * times**2).sum(axis=1)
    return np.where((fired > 0).sum(axis=1) > 1, slope, np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def decays(
    fired: Floats, caught: Floats, rows: Floats, periods: Sequence[Hashable], tested: Bools
) -> dict[int, str]:
    """Return the rules that have decayed, each with the evidence in words.

    At each boundary between periods, Fisher's exact test asks whether the precision has fallen,
    or whether a rule that never fires again did so by chance. The least p-value is corrected for
    the boundaries by Bonferroni's method, and then for the rules by Holm's.
    """
    if len(periods) < 2:
        return {}
    (fired_before, fired_after), (caught_before, caught_after) = map(_sides, (fired, caught))
    before, after = caught_before / fired_before, caught_after / fired_after
    at_least = wilson_interval(after, fired_after)[0]
    fell = (after <= SHARE_LEFT * before) & (before > 0)
    stopped = (fired_after == 0) & (caught_before > 0)
    p = np.ones_like(before)
    p[fell] = _fisher(fell, caught_before, fired_before, caught_after, fired_after)
    rows_before, rows_after = _sides(rows[None])
    p[stopped] = _fisher(stopped, fired_before, rows_before, fired_after, rows_after)
    p = np.minimum(2 * (len(periods) - 1) * p, 1)  # There are two tests at each boundary.
    rules, reasons = np.flatnonzero(tested), {}
    for rule in rules[holm(p[rules].min(axis=1)) <= FALSE_ALARM].tolist():
        boundary = int(p[rule].argmin())
        at, since = (rule, boundary), periods[boundary + 1]
        later = rule, slice(boundary + 1, None)
        if ((at_least[later] > after[at]) & (after[later] > SHARE_LEFT * before[at])).any():
            continue  # It has recovered.
        reasons[rule] = (
            f"It fires on no row from {since} on."
            if stopped[at]
            else f"Its precision fell from {before[at]:.1%} to {after[at]:.1%} from {since} on."
        )
    return reasons


def _sides(counts: Floats) -> tuple[Floats, Floats]:
    """Return the sums before each boundary, and after it."""
    return counts.cumsum(axis=1)[:, :-1], counts[:, ::-1].cumsum(axis=1)[:, -2::-1]


def _fisher(where: Bools, *counts: Floats) -> Floats:
    """Return the chance of so many of the hits before; `counts` are hits and rows, twice."""
    hits, rows, later_hits, later_rows = (
        np.broadcast_to(each, where.shape)[where].round() for each in counts
    )
    misses = rows - hits
    return upper_tail(hits, misses, hits + later_hits, misses + later_rows - later_hits)


KINDS = ("keep", "duplicate of", "covered by", "never fires", "decayed", "disabled")

_MOST_PASSES = 8


def kind_of(verdict: str) -> str:
    """Return a verdict without the rule that it names."""
    return next(kind for kind in KINDS if verdict.startswith(kind))


def needed_rules(
    book: Book, data: AnyDataset, candidates: Bools, fired: Floats, alone: Floats
) -> Bools:
    """Choose few of the candidates that, between them, decide every row that any of those does.

    Each pass asks the rules in turn, first those that are alone somewhere and then the widest,
    and drops those that are never the first. That needs no row to be remembered.
    """
    kept, is_sure = candidates, alone > 0
    for _ in range(_MOST_PASSES):
        if is_sure[kept].all():
            break
        order = np.lexsort((-fired, ~is_sure))
        work = partial(count_needs, book, order[kept[order]])
        first, own = data.total(work, book.rules.attributes)
        kept, is_sure = first > 0, own > 0
    return kept


@dataclass(frozen=True, eq=False)
class Verdicts:
    """The findings on a book's written rules; `shared` is the rows that each two both fire on."""

    book: Book
    names: Sequence[Hashable]
    shared: Floats
    alone: Floats
    overridden: Floats
    decayed: dict[int, str]
    kept: Bools

    def of(self, rule: int) -> tuple[str, str]:
        """Return a rule's verdict and the reason."""
        fired, shared = self.shared.diagonal(), self.shared[rule]
        if not fired[rule]:
            return "never fires", "No row of this table meets its condition."
        if self.kept[rule]:
            return "keep", self._why_kept(rule)
        is_alike = self.book.flags == self.book.flags[rule]
        contains = is_alike & (shared == fired[rule])
        original = int(np.argmax(contains & (fired == fired[rule])))
        if original < rule and self.book.is_list:
            remark = ", which has decayed" if original in self.decayed else ""
            reason = f"It fires on the same rows as {self.names[original]}{remark}."
            return f"duplicate of {self.names[original]}", reason + self._actions(rule, original)
        if rule in self.decayed:
            return "decayed", self.decayed[rule]
        if self.overridden[rule] == fired[rule]:
            earlier = ~is_alike & (np.arange(len(fired)) < rule)
            return self._covered(rule, earlier, "Earlier rules override it on all its rows")
        if (containers := np.flatnonzero(contains & self.kept)).size:
            other = containers[fired[containers].argmin()]
            reason = f"{self.names[other]}, a rule to keep, fires on all its rows."
            return f"covered by {self.names[other]}", reason + self._actions(rule, other)
        if self.book.flags[rule] == self.book.flags_by_default:
            return "covered by the rest", "Without it, its rows would have the same outcome."
        return self._covered(rule, is_alike & self.kept, "Rules to keep decide all its rows")

    def _why_kept(self, rule: int) -> str:
        if not self.book.is_list:
            return "Under this policy, a rule counts even where others fire too."
        verb = "flags" if self.book.flags[rule] else "allows"
        if alone := self.alone[rule].item():
            return f"It alone {verb} {count_text(alone)} row{'s' * (alone != 1)}."
        for other in self.decayed:
            if self.shared[rule, other] == self.shared[rule, rule]:
                return f"Watch it: it lies within {self.names[other]}, which has decayed."
        return f"It {verb} rows in the place of rules that can go or have decayed."

    def _covered(self, rule: int, among: Bools, sentence: str) -> tuple[str, str]:
        shares = self.shared[rule] * among / self.shared[rule, rule]
        others = [at for at in np.argsort(-shares, kind="stable")[:3] if shares[at]]
        whole = shares[others[0]] == 1
        parts = (f"{self.names[at]} ({shares[at]:.0%})" for at in others[: 1 if whole else None])
        verdict = f"covered by {self.names[others[0]]}{'' if whole else ' and others'}"
        return verdict, f"{sentence}, most of all {', '.join(parts)}."

    def _actions(self, rule: int, other: int) -> str:
        """Point out that the alert would stay, but not what is done about it."""
        if (meta := packed(self.book.rules).meta) is None:
            return ""
        own, theirs = (
            {str(key).casefold(): cell for key, cell in (meta[at] or {}).items()}.get("action")
            for at in self.book.heads[[rule, other]]
        )
        differ = own and theirs and str(own).casefold() != str(theirs).casefold()
        return f" The action would change from {own} to {theirs}." if differ else ""
