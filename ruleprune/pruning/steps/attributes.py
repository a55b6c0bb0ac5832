"""Steps that keep rules by the attributes that they use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ruleprune.binning.cuts import Discretise
from ruleprune.core.directions import Directions
from ruleprune.core.ruleset import RuleSet
from ruleprune.engine.arrays import Ints, reduce_segments
from ruleprune.errors import RulePruneError, check_count, listing, suggestion
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, rows_of, worded
from ruleprune.ranking.lookup import RankingLike, check_ranking, ranked_rows, resolve_ranking
from ruleprune.ranking.qm import qm_levels
from ruleprune.ranking.ranking import used_attributes, worst_places
from ruleprune.ranking.reducts import reducts


@dataclass(frozen=True)
class TopAttributes(BuiltInStep):
    """Keep the rules that use only the `n` best attributes of a ranking.

    Parameters
    ----------
    ranking : Ranking, str or function
        A name such as ``"mrevm"``, ``f(X, y)`` or ``f(X, y, rules)`` sees the training rows.
    n : int

    Examples
    --------
    >>> from ruleprune import Condition, Ranking, Rule, prune
    >>> a, b = Condition("a", ">", 0), Condition("b", ">", 0)
    >>> rules = RuleSet([Rule([a, b], "yes"), Rule([b], "yes")])
    >>> prune(rules, steps=[TopAttributes(Ranking(["b", "a"]), 1)]).log.why(0)
    "Rule 0 was removed by TopAttributes: it uses 'a', which ranks 2, outside the best 1."
    """

    ranking: RankingLike
    n: int

    reads_cells = True
    takes_numbers = True

    def __post_init__(self) -> None:
        check_count("the number of attributes", self.n, least=0)
        if callable(self.ranking):
            check_ranking(self.ranking)

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        ranking = resolve_ranking(self.ranking, context.data, None, rules)
        worst, names = worst_places(rules, ranking), ranking.attributes or [""]
        reasons = worded(
            worst,
            lambda at: f"it uses {names[at]!r}, which ranks {at + 1}, outside the best {self.n}",
        )
        return Outcome(rules[worst < self.n], reasons)


@dataclass(frozen=True)
class TopQM(BuiltInStep):
    """Keep the rules in the highest levels of QM. Rules of equal QM form one level.

    Parameters
    ----------
    ranking : Ranking, str or function
        A name such as ``"mrevm"``, ``f(X, y)`` or ``f(X, y, rules)`` sees the training rows.
    levels : int
    geometric : bool
        Take the geometric mean of the weights instead of their product.

    Examples
    --------
    >>> from ruleprune import Condition, Ranking, Rule, prune
    >>> a, b, c = (Condition(name, ">", 0) for name in "abc")
    >>> rules = RuleSet([Rule([c], "yes"), Rule([a, b], "yes"), Rule([b], "yes")])
    >>> prune(rules, steps=[TopQM(Ranking(["a", "b", "c"]), 1)]).rules.ids.tolist()
    [1, 2]
    """

    ranking: RankingLike
    levels: int
    geometric: bool = False

    reads_cells = True
    takes_numbers = True

    def __post_init__(self) -> None:
        check_count("the number of QM levels", self.levels, least=0)
        if callable(self.ranking):
            check_ranking(self.ranking)

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        level, _ = qm_levels(
            rules, resolve_ranking(self.ranking, context.data, None, rules), self.geometric
        )
        reasons = worded(
            level, lambda at: f"its QM is at level {at + 1}, outside the highest {self.levels}"
        )
        return Outcome(rules[level < self.levels], reasons)


_MOST_TRIED = 1000


@dataclass(frozen=True)
class WithinReduct(BuiltInStep):
    """Keep the rules that use only the attributes of a reduct of the training table.

    Parameters
    ----------
    reduct : list of str, optional
        By default a shortest one: of the first 1,000, the one whose rules have the most support.
    directions, discretise, search
        As for `reducts`. Give the inducer's own, such as its `directions` for rules of `DRSA`.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, prune
    >>> rules = RuleSet([Rule([Condition(name, ">", 0)], "yes") for name in ("x0", "x1")])
    >>> X, y = [[0, 0], [0, 1], [1, 1]], ["no", "yes", "yes"]
    >>> prune(rules, X, y, [WithinReduct()]).rules.attributes
    ('x1',)
    """

    reduct: Sequence[str] | None = None
    directions: Directions | None = None
    discretise: Discretise | None = "auto"
    search: str = "auto"

    reads_cells = True

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        names, (offsets, attributes) = rules.schema.names, used_attributes(rules)

        def outside(reduct: Sequence[str]) -> Ints:
            """Return an attribute of each rule that the reduct lacks, or -1."""
            lacked = np.where(np.isin(names, reduct), -1, np.arange(len(names)))
            return reduce_segments(np.maximum, lacked[attributes], offsets, -1)

        if self.reduct is None:
            support, shortest = rules.support, self._shortest(rules, context)
            reduct = max(shortest, key=lambda each: support[outside(each) < 0].sum())
        else:
            reduct = (self.reduct,) if isinstance(self.reduct, str) else tuple(self.reduct)
            known = [*names, *(() if context.data is None else context.data.names)]
            for name in set(reduct) - set(known):
                raise RulePruneError(f"there is no attribute {name!r}. {suggestion(name, known)}")
        lacked = outside(reduct)
        reasons = worded(lacked, lambda at: f"it uses {names[at]!r}, which is outside the reduct")
        note = f"The reduct is {listing(reduct, len(reduct)) if reduct else 'empty'}."
        return Outcome(rules[lacked < 0], reasons, note=note)

    def _shortest(self, rules: RuleSet, context: Context) -> list[tuple[str, ...]]:
        data = ranked_rows(rows_of(self, context), None, rules)
        found = reducts(
            data.without_columns(set(data.names) - set(rules.schema.names)),
            directions=self.directions,
            discretise=self.discretise,
            search=self.search,
            random_state=int(context.rng.integers(2**31)),
        )
        return [reduct for reduct in found[:_MOST_TRIED] if len(reduct) == len(found[0])]
