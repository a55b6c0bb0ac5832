"""Choosing rules that cover the training rows."""

from dataclasses import dataclass

import numpy as np

from ruleprune.core.policies import First
from ruleprune.core.ruleset import RuleSet, replaced
from ruleprune.errors import check_choice, check_count
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, budget_of, rows_of
from ruleprune.search.cover import database_coverage, weighted_cover
from ruleprune.search.pool import Pool
from ruleprune.search.rows import sample_of


@dataclass(frozen=True)
class Cover(BuiltInStep):
    """Choose rules greedily, by the training rows that they cover.

    Parameters
    ----------
    max_rules : int, optional
    method : {"weighted", "cba"}
        "weighted" takes the rule whose right rows outweigh its wrong ones by most, and halves the
        weight of the right ones. It stops when the best gains under a twentieth of what the first
        did. The rules then vote by support, and fall back on the most frequent class.
        "cba" is the database coverage of Liu, Hsu and Ma (1998). It goes by falling confidence
        and support, keeps each rule that is right on a row that no kept rule covers, and cuts the
        list, with its fallback, where it makes the fewest errors.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, prune
    >>> above = [Rule([Condition("x0", ">", cut)], "high") for cut in (1, 3, 4)]
    >>> X, y = [[1], [2], [3], [4], [5]], ["low", "low", "low", "high", "high"]
    >>> list(prune(RuleSet(above, default="low"), X, y, [Cover(method="cba")]).rules)
    [IF x0 > 3 THEN class = high]
    """

    max_rules: int | None = None
    method: str = "weighted"

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("weighted", "cba"))
        if self.max_rules is not None:
            check_count("max_rules", self.max_rules, least=0)

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        data, pins = rows_of(self, context), context.pins
        most = len(rules) if self.max_rules is None else budget_of(self.max_rules, len(pins.ids))
        if self.method == "cba":
            keys = rules.lengths, -rules.support, -rules.measure("confidence")
            order = np.lexsort((*keys, pins.places(rules)))
            kept, default = database_coverage(rules[order], data, most, pins.among(rules).sum())
            listed = replaced(rules[order[kept]], policy=First(default))
            return Outcome(listed, "the rules before it leave it no row, or it lies past the cut")
        sample = sample_of(data, rules.attributes, context.rng)
        pool = Pool.of(rules, sample, pins.ids)
        majority = rules.classes[data.class_sizes.argmax()]
        voting = pool.rules[weighted_cover(pool, sample, most)].with_policy(
            "vote", "support", majority
        )
        return Outcome(
            voting, "the chosen rules cover its rows better", changes="it votes by support"
        )
