"""Forward and backward selection on the performance of the whole set."""

from dataclasses import dataclass, replace
from typing import Any

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import check_choice, check_count
from ruleprune.metrics.classes import Costs
from ruleprune.pruning.options import Options
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, budget_of, rows_of
from ruleprune.search.backward import eliminate
from ruleprune.search.recipe import Plan, Problem
from ruleprune.search.rows import sample_of


@dataclass(frozen=True)
class Select(BuiltInStep):
    """Choose rules by what the whole set achieves on the training rows.

    Without a budget this fits those rows as closely as it can. To have the size chosen on rows
    that are held out, use `prune` without steps.

    Parameters
    ----------
    max_rules : int, optional
    direction : {"forward", "backward"}
        "forward" adds the rule that helps most until none helps, and drops rules that later ones
        made needless. "backward" starts from all the rules and drops, weakest first, those that
        can be spared; then, to meet the budget, those that cost least.
    refit : bool
        Fit conclusions and the fallback anew, with the order of a ``first`` or ``best`` set, or
        else with logistic weights for a vote. Otherwise the rules and the policy stay as they are.
    metric, costs
        As for `prune`; by default, those that `prune` was given.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, prune
    >>> above = [Rule([Condition("x0", ">", cut)], "high") for cut in (1, 3, 4)]
    >>> X, y = [[1], [2], [3], [4], [5]], ["low", "low", "low", "high", "high"]
    >>> list(prune(RuleSet(above, default="low"), X, y, [Select()]).rules)
    [IF x0 > 3 THEN class = high]
    """

    max_rules: int | None = None
    direction: str = "forward"
    refit: bool = False
    metric: Any = None
    costs: Costs | None = None

    def __post_init__(self) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        if self.max_rules is not None:
            check_count("max_rules", self.max_rules, least=0)
        Options(metric=self.metric, costs=self.costs)

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        data, pins, goal = rows_of(self, context), context.pins, context.objective
        most = len(rules) if self.max_rules is None else budget_of(self.max_rules, len(pins.ids))
        if self.metric is not None or self.costs is not None:
            own = Options(metric=self.metric, costs=self.costs).goal(rules, data)
            goal = replace(own, floors=goal.floors, max_rate=goal.max_rate)
        data = goal.relabelled(data, pins.original)
        problem = Problem(Plan(), goal, rules, pins.ids, pins.demanded)
        if self.direction == "backward":
            (rules,) = problem.best(
                data, lambda each: [eliminate(problem.rules, data, each, pins.ids, most)]
            )
        sample = sample_of(data, rules.attributes, context.rng)
        if len(rules) and self.refit:
            form = "list" if packed(rules).policy.ranked else "sum"
            best = replace(problem, plan=Plan(form), rules=rules).path(sample, context.rng, most)[
                -1
            ]
            rules = best.decided(goal)
        elif len(rules) and self.direction == "forward":
            rules = problem.nearest_subset(
                sample, most, problem.subsets(sample, most)[-1], has_tried=True
            )
        return Outcome(
            rules, "the chosen rules do better without it, or as well", changes="it was refitted"
        )
