"""Auditing a rule book: what each rule does on a table, and whether it earns its place."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.audits import display
from ruleprune.audits.counts import Book, Sums, count
from ruleprune.audits.sheet import book_notes, check_not_an_input, write_sheet
from ruleprune.audits.verdicts import Verdicts, decays, needed_rules, slopes
from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet, require_rule_set
from ruleprune.core.scan import AnyDataset, Scan, labelled_dataset
from ruleprune.engine.arrays import Floats
from ruleprune.errors import LimitError, RulePruneError, check_choice, listing
from ruleprune.files import FilePath
from ruleprune.io.jsondata import as_json
from ruleprune.logic.actions import alert_class
from ruleprune.logic.findings import labels_of
from ruleprune.metrics.stats import wilson_interval
from ruleprune.pruning.books.periods import FREQUENCIES, Grouping
from ruleprune.pruning.prune import PruneResult
from ruleprune.text.display import RULES_SHOWN

MAX_RULES = 10_000
MAX_GROUPS = 5_000
MAX_RULES_BY_GROUPS = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of `audit`. Counts are sums of weights, if the rows have any.

    Attributes
    ----------
    table : DataFrame
        A row a rule, by its name or else its id:

        - ``flags``: whether it raises an alert, and does not allow a row;
        - ``fired`` and ``caught``: the rows that meet its condition, and the positive ones;
        - ``precision``, with Wilson's 95% interval from ``precision_low`` to ``precision_high``;
        - ``value_caught``, and its ``value_share`` of all positive rows' value;
        - ``fired_alone``, ``caught_alone``, ``value_alone`` and ``value_alone_share``: the same
          for the rows whose outcome would change without it;
        - ``overridden``: its rows on which an earlier rule says the opposite;
        - ``overlap``: the largest share of its rows that another fires on, ``overlaps_with``;
        - ``trend``: the change of its precision from one period to the next;
        - ``verdict`` and ``reason``.
    totals : Series
        For the whole book: ``rows``, ``positives``, ``flagged``, ``caught``, ``alert_rate``,
        ``precision``, ``recall``, ``value_caught`` and ``value_share``.
    overlaps : DataFrame
        Rules by rules: the rows that both fire on.
    periods, groups : DataFrame or None
        The counts, values and precision of `table`, for each rule and period or group.
    period_totals, group_totals : DataFrame or None
        The `totals` of each period or group.
    disabled : tuple
        The names of the rules that the book's sheet switches off. They are not audited.
    rules : RuleSet

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> book = RuleSet([Rule([Condition("x0", ">", 1)], 1, name="large")], default=0)
    >>> audit(book, [[0], [2], [3]], [0, 0, 1])
    With 1 rule, the book flags 66.67% of 3 rows and catches 1 of the 1 positive ones.
    Verdicts: 1 keep.
    <BLANKLINE>
          fired caught precision fired_alone caught_alone verdict
    large     2      1     50.0%           2            1    keep
    """

    table: pd.DataFrame
    totals: pd.Series
    overlaps: pd.DataFrame
    periods: pd.DataFrame | None
    period_totals: pd.DataFrame | None
    groups: pd.DataFrame | None
    group_totals: pd.DataFrame | None
    disabled: tuple[Hashable, ...]
    rules: RuleSet
    _inputs: tuple[Path, ...] = ()

    def write(
        self,
        path: FilePath,
        kept: PruneResult | RuleSet | None = None,
        *,
        encoding: str | None = None,
    ) -> None:
        """Write the book's own sheet with the figures and verdicts added, or else a plain one.

        Parameters
        ----------
        path : str or path
            A new file that ends in ``.xlsx``, ``.csv`` or ``.tsv``.
        kept : PruneResult or RuleSet, optional
            A pruning of the book; one more column tells which rules it kept.
        encoding : str, optional
            That of the book's own CSV, if it is not UTF-8. What is written is UTF-8.
        """
        kept = kept.rules if isinstance(kept, PruneResult) else kept
        check_not_an_input(Path(path), self.rules, self._inputs)
        write_sheet(self.table, self.rules, Path(path), kept, encoding)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the `overlaps` and `rules` as JSON data."""
        names = ("table", "periods", "period_totals", "groups", "group_totals")
        tables = {name: getattr(self, name) for name in names}
        return as_json(
            {"totals": self.totals, "disabled": self.disabled}
            | {name: None if each is None else each.reset_index() for name, each in tables.items()}
        )

    def _lines(self) -> tuple[list[str], list[str]]:
        counts = display.verdict_counts(self.table, self.disabled)
        verdicts = ", ".join(f"{number:,} {kind}" for kind, number in counts.items())
        n_more = len(self.table) - RULES_SHOWN
        return [display.headline(len(self.table), self.totals), f"Verdicts: {verdicts}."], [
            *([f"... and {n_more:,} more"] if n_more > 0 else []),
            *([f"Disabled: {listing(self.disabled)}"] if self.disabled else []),
        ]

    def __repr__(self) -> str:
        above, below = self._lines()
        return "\n".join([*above, "", display.brief(self.table, RULES_SHOWN).to_string(), *below])

    def _repr_html_(self) -> str:
        above, below = ("<br>".join(map(escape, lines)) for lines in self._lines())
        table = display.brief(self.table, RULES_SHOWN).to_html(border=0)
        return f"<div><p>{above}</p>{table}<p>{below}</p></div>"


def audit(
    rules: RuleSet,
    X: Table,
    y: Labels = None,
    *,
    value: Any = None,
    period: Any = None,
    frequency: str = "month",
    by: Any = None,
    positive: Hashable | None = None,
    sample_weight: Any = None,
) -> Audit:
    """Count what each rule of a book fires on and catches, alone and with others, and judge it.

    A rule is a ``duplicate of`` an earlier one that fires on the same rows, or ``covered by`` rules
    that are kept, or it ``never fires``. Any or all of those can go without changing an alert on
    this table; on other rows they may still matter. A rule has ``decayed`` if its precision has
    at least halved, or it has stopped firing, beyond chance. Every other verdict is ``keep``.

    Parameters
    ----------
    rules : RuleSet
        At most 10,000. The pieces of a rule that was split at its ORs count as one.
    X, y : table and classes, or Scan
    value : array of float, or str, optional
        What each row is worth, such as its amount, or the column that says so.
    period : array, or str, optional
        Each row's date or period, for the trends.
    frequency : {"month", "day", "week", "quarter", "year"}
        The length of the periods into which dates are cut.
    by : array, or str, optional
        Each row's group, such as its country, to see whom the book flags.
    positive : label, optional
        The class that is an alert; by default, ``rules.positive``.
    sample_weight : array of float, or str, optional
        How many rows each counts as, in intervals and tests too.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> over = [Rule([Condition("amount", ">", n)], 1, name=f"over {n}") for n in (50, 90, 900)]
    >>> X = pd.DataFrame({"amount": [10, 60, 100]})
    >>> table = audit(RuleSet(over, default=0), X, [0, 0, 1], value="amount").table
    >>> table[["fired", "value_caught", "verdict"]]
              fired  value_caught             verdict
    name
    over 50       2         100.0                keep
    over 90       1         100.0  covered by over 50
    over 900      0           0.0         never fires
    """
    require_rule_set(rules, "audit")
    check_choice("frequency", frequency, FREQUENCIES)
    if not len(rules):
        raise RulePruneError("there is no live rule to audit. Enable one, or give other rules.")
    if len(rules) > MAX_RULES:
        raise LimitError(
            f"an audit compares every two rules, and takes at most {MAX_RULES:,}, not "
            f"{len(rules):,}. Prune them first, or audit a part."
        )
    data = labelled_dataset(rules.schema, X, y, sample_weight).with_values(value, X, sample_weight)
    book = Book.of(rules, alert_class(rules, positive, data.classes))
    most = min(MAX_GROUPS, MAX_RULES_BY_GROUPS // len(book))
    groupings = [
        Grouping.of(argument, given, data, X, sample_weight, frequency=frequency, most=most)
        for argument, given in {"period": period, "by": by}.items()
        if given is not None
    ]
    columns = [each.column for each in groupings if isinstance(each.column, str)]
    work = partial(count, book, [Grouping(), *groupings])
    shared, (whole, *parts) = data.total(work, [*rules.attributes, *columns])
    shared += np.triu(shared, 1).T
    # Sums of weights stay floats: another chunk's might not be whole.
    is_whole = sample_weight is None and getattr(data, "weights", None) is None
    figures = _Figures(book, value is not None, is_whole)
    grouped = {
        each.argument: {label: sums[label] for label in each.ordered(sums)}
        for each, sums in zip(groupings, parts, strict=True)
    }
    table = _judged(figures, data, shared, whole[None], grouped.get("period", {}))
    listed = np.argsort(book.heads)
    overlaps = figures.counts(shared[np.ix_(listed, listed)])
    return Audit(
        table.iloc[listed],
        figures.of_book([whole[None]]).astype(object).iloc[0].rename(None),
        pd.DataFrame(overlaps, table.index[listed], table.index[listed], copy=False),
        *figures.of_groups(grouped.get("period"), "period"),
        *figures.of_groups(grouped.get("by"), "group"),
        tuple(each["name"] for each in book_notes(rules).get("disabled", ())),
        rules,
        tuple(part.path for part in X.parts if part.path) if isinstance(X, Scan) else (),
    )


@dataclass(frozen=True, eq=False)
class _Figures:
    """Makes tables of the sums that `count` returns for some groups."""

    book: Book
    has_values: bool
    is_whole: bool

    @property
    def names(self) -> pd.Index:
        return pd.Index(labels_of(self.book.rules[self.book.heads]), name="name")

    def counts(self, sums: Floats) -> Any:
        return sums.astype(np.int64) if self.is_whole else sums

    def values(self, sums: Floats) -> Floats:
        return sums if self.has_values else sums * np.nan

    @np.errstate(divide="ignore", invalid="ignore")
    def of_rules(self, groups: Iterable[Floats]) -> pd.DataFrame:
        """Return a row for each rule and, within that, each group."""
        sums = np.stack(list(groups), axis=1)
        own, alone, overridden = (part.reshape(-1, 3).T for part in np.split(sums[:-2], 3))
        all_value = np.tile(self.values(sums[-1, :, 2]), len(self.book))
        low, high = wilson_interval(precision := own[1] / own[0], own[0])
        return pd.DataFrame(
            {
                "fired": self.counts(own[0]),
                "caught": self.counts(own[1]),
                "precision": precision,
                "precision_low": low,
                "precision_high": high,
                "value_caught": self.values(own[2]),
                "value_share": own[2] / all_value,
                "fired_alone": self.counts(alone[0]),
                "caught_alone": self.counts(alone[1]),
                "value_alone": self.values(alone[2]),
                "value_alone_share": alone[2] / all_value,
                "overridden": self.counts(overridden[0]),
            }
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def of_book(self, groups: Iterable[Floats]) -> pd.DataFrame:
        """Return a row for each group."""
        flagged, rows = np.stack([sums[-2:] for sums in groups], axis=-1)
        return pd.DataFrame(
            {
                "rows": self.counts(rows[0]),
                "positives": self.counts(rows[1]),
                "flagged": self.counts(flagged[0]),
                "caught": self.counts(flagged[1]),
                "alert_rate": flagged[0] / rows[0],
                "precision": flagged[1] / flagged[0],
                "recall": flagged[1] / rows[1],
                "value_caught": self.values(flagged[2]),
                "value_share": self.values(flagged[2] / rows[2]),
            }
        )

    def of_groups(self, sums: Sums | None, level: str) -> tuple[Any, Any]:
        """Return the figures of the rules, in the book's order, and those of the whole book."""
        if sums is None:
            return None, None
        labels = [str(each) if isinstance(each, pd.Period) else each for each in sums]
        groups, listed = pd.Index(labels, name=level), np.argsort(self.book.heads)
        rows = (listed[:, None] * len(groups) + np.arange(len(groups))).ravel()
        # Levels in this order, and not sorted, keep look-ups quick and periods in order of time.
        index = pd.MultiIndex(
            [self.names[listed], groups],
            np.divmod(np.arange(len(rows)), len(groups)),
            names=["name", level],
        )
        by_rule = self.of_rules(sums.values()).iloc[rows].set_axis(index)
        return by_rule, self.of_book(sums.values()).set_axis(groups)


def _judged(
    figures: _Figures, data: AnyDataset, shared: Floats, whole: Floats, periods: Sums
) -> pd.DataFrame:
    """Return the audit's table, in the order in which the rules are asked."""
    book, names = figures.book, figures.names
    table = figures.of_rules([whole]).set_axis(names)
    fired, alone, overridden = table[["fired", "fired_alone", "overridden"]].to_numpy(float).T
    trend, decayed = np.full(len(book), np.nan), {}
    if dated := [label for label in periods if label is not None]:
        rows, caught, _ = np.stack([periods[label] for label in dated]).T
        own = rows[: len(book)], caught[: len(book)]
        trend, decayed = slopes(*own), decays(*own, rows[-1], dated, book.flags & (fired > 0))
    kept = (fired > 0) & ~np.isin(np.arange(len(book)), list(decayed))
    if book.is_list:
        kept = needed_rules(book, data, kept, fired, alone)
    verdicts = Verdicts(book, names.tolist(), shared, alone, overridden, decayed, kept)
    others = shared - np.diag(shared.diagonal())
    table.insert(0, "flags", book.flags)
    table["overlap"] = others.max(axis=1) / table["fired"].where(fired > 0)
    closest = names.to_numpy(object)[others.argmax(axis=1)]
    table["overlaps_with"] = np.where(others.any(axis=1), closest, None)
    table["trend"] = trend
    table["verdict"], table["reason"] = zip(*map(verdicts.of, range(len(book))), strict=True)
    return table
