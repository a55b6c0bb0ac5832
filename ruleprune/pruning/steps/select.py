"""Forward and backward selection on the performance of the whole set."""

from dataclasses import dataclass
from functools import partial

from ruleprune.core.ruleset import RuleSet, packed
from ruleprune.errors import check_choice, check_count
from ruleprune.metrics.classes import Costs
from ruleprune.pruning.objective import RowLoss
from ruleprune.pruning.objectives import Metric, objective_of
from ruleprune.pruning.search.backward import best_subset, eliminate
from ruleprune.pruning.search.floating import best_of_each_size
from ruleprune.pruning.search.ordered import ListSearch
from ruleprune.pruning.search.problem import Problem
from ruleprune.pruning.search.weighted import WeightedSearch
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, budget_of, rows_of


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
    metric: Metric | None = None
    costs: Costs | None = None

    def __post_init__(self) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        if self.max_rules is not None:
            check_count("max_rules", self.max_rules, least=0)
        objective_of(self.metric, self.costs)

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        """Run the step."""
        data, pins = rows_of(self, context), context.pins
        most = len(rules) if self.max_rules is None else budget_of(self.max_rules, len(pins.ids))
        objective = objective_of(self.metric, self.costs, otherwise=context.objective)
        if self.direction == "backward":
            whole = Problem.of(rules, data, objective, pins, context.rng, False, all_rows=True)
            rules = whole.best(partial(eliminate, whole, most=most))
        if len(rules) and (self.refit or self.direction == "forward"):
            problem = Problem.of(rules, data, objective, pins, context.rng, bool(self.refit))
            rules = problem.best(partial(_forward, problem, most=most))
        return Outcome(
            rules, "the chosen rules do better without it, or as well", changes="it was refitted"
        )


def _forward(problem: Problem, loss: RowLoss, most: int) -> RuleSet:
    if not problem.refit:
        return best_subset(problem, loss, most)
    search = ListSearch if packed(problem.rules).policy.ranked else WeightedSearch
    return problem.pool.applied(best_of_each_size(search(problem.pool, loss), most)[-1])
