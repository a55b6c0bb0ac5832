"""`prune`: the one way into the pruning layer."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ruleprune.core.frames import Labels, Table
from ruleprune.core.ruleset import RuleSet, packed, require_classes, require_rule_set
from ruleprune.core.scan import AnyDataset, ChunkedDataset, labelled_dataset
from ruleprune.engine.arrays import reduce_segments
from ruleprune.errors import RulePruneError, check_count, listing, warn
from ruleprune.metrics.classes import Costs
from ruleprune.pruning.alert_budget import AlertBudget, ValueCaught, value_within_budget
from ruleprune.pruning.log import PruneLog
from ruleprune.pruning.monotone import Monotone
from ruleprune.pruning.numeric_objectives import suited
from ruleprune.pruning.objectives import Metric, Recalls, objective_of, usual_objective
from ruleprune.pruning.pins import Pin, Pins
from ruleprune.pruning.reduction import Reduction
from ruleprune.pruning.runner import Runner
from ruleprune.pruning.search.problem import check_n_classes
from ruleprune.pruning.step import BuiltInStep, Context, Outcome, Step, counted_on, worded
from ruleprune.pruning.steps.automatic import Automatic, Choice
from ruleprune.pruning.steps.thresholds import MaxLength
from ruleprune.text.display import html_of, rules_html, summary


@dataclass(frozen=True, eq=False, repr=False)
class PruneResult:
    """The result of `prune`.

    Attributes
    ----------
    rules : RuleSet
        What is left.
    log : PruneLog
    frontier : DataFrame or None
        From the automatic recipe, a row a size: ``rules``, ``conditions``, the estimated ``score``
        in the chosen metric and ``accuracy``, the score's 95% interval from ``low`` to ``high``,
        whether the size is ``eligible`` (it meets `min_recall`, and is not needlessly empty), and
        whether it was ``chosen``.
    notes : tuple of str
        What a reader of the figures must know, such as a change of policy.
    original : RuleSet
        The rules before pruning, counted on the training rows.
    alert_frontier : DataFrame or None
        For a list that was pruned by value, a row for each of several budgets,
        ``max_alerts``: the ``alert_rate``, the ``value_caught``, and the ``rules``' number
        and ``ids``.
    calibrated : RuleSet
        The rules from which to take probabilities. Where `costs` moved the start of a vote, they
        have the start that fits the rows; otherwise they are `rules`.
    costs : mapping or None
        Those that pruning aimed at, if any. A report's headline is then in them.

    Examples
    --------
    >>> from ruleprune import MinSupport, Rule
    >>> rules = RuleSet([Rule([], "yes", support=9), Rule([], "yes", support=2)])
    >>> result = prune(rules, steps=[MinSupport(5)])
    >>> len(result.original), len(result.rules)
    (2, 1)
    """

    rules: RuleSet
    log: PruneLog
    frontier: pd.DataFrame | None
    notes: tuple[str, ...]
    original: RuleSet
    _sets: tuple[RuleSet, ...] = ()
    alert_frontier: pd.DataFrame | None = None
    _calibrated: RuleSet | None = None
    costs: Costs | None = None

    @property
    def calibrated(self) -> RuleSet:
        """The rules from which to take probabilities."""
        return self.rules if self._calibrated is None else self._calibrated

    def with_each_set(self, change: Callable[[RuleSet], RuleSet]) -> Self:
        """Return the result with a change made to each of its rule sets."""
        return replace(
            self,
            rules=change(self.rules),
            original=change(self.original),
            _sets=tuple(map(change, self._sets)),
            _calibrated=None if self._calibrated is None else change(self._calibrated),
        )

    def rules_at(self, size: int) -> RuleSet:
        """Return the frontier's largest set of at most so many rules."""
        fitting = [rules for rules in self._sets if len(rules) <= size]
        if not fitting:
            raise RulePruneError(f"the frontier has no set of at most {size} rules. See .frontier.")
        return fitting[-1]

    @property
    def baseline(self) -> RuleSet:
        """The original rules under the pruned set's policy: the fair "before" of a comparison.

        Where pruning made a list of unordered rules, they are listed by Laplace confidence. Rules
        for a number stay as they were given, since their values suit no other policy.
        """
        original, policy = self.original, self.rules.policy
        if policy == original.policy or original.schema.is_regression:
            return original
        if policy == "first":
            original = original[np.argsort(-original.measure("laplace"), kind="stable")]
        return original.with_policy(policy, default=self.rules.default)

    def __repr__(self) -> str:
        before = f"Before: {summary(packed(self.original))}"
        return "\n\n".join([f"{before}\n{self.log!r}", repr(self.rules), *self.notes])

    def _repr_html_(self) -> str:
        before = f"Before: {summary(packed(self.original))}"
        return (
            html_of(before, self.log.steps) + rules_html(packed(self.rules)) + html_of(*self.notes)
        )


def prune(
    rules: RuleSet,
    X: Table = None,
    y: Labels = None,
    steps: Iterable[Step] | None = None,
    *,
    max_rules: int | None = None,
    ordered: bool = False,
    keep_policy: bool = False,
    metric: Metric | None = None,
    costs: Costs | None = None,
    min_recall: Recalls | None = None,
    validation: tuple[Table, Labels] | None = None,
    pin: Iterable[Pin] = (),
    forbid: Iterable[str] = (),
    random_state: Any = 0,
    sample_weight: Any = None,
    value: Any = None,
    max_alerts: float | None = None,
    positive: Hashable | None = None,
    refine: bool = False,
    max_conditions: int | None = None,
    max_length: int | None = None,
    negation: bool = True,
    monotone: Monotone | None = None,
) -> PruneResult:
    """Shrink a rule set, by the given steps or by the automatic recipe.

    The recipe runs when `steps` is None, and after them when any of its options
    is given. It picks the fewest rules that are not clearly worse than the best
    size or, within a budget, the most. Their weights, conclusions and fallback are refitted.
    Only `refine` changes conditions.

    Parameters
    ----------
    rules : RuleSet
    X, y : table and classes, or Scan, optional
        Training rows, on which the rules are recounted; never test rows. They may be left out
        when the steps need only the counts at hand.
    steps : list of Step, optional
    max_rules : int, optional
        Give the best set of at most so many rules.
    ordered : bool
        Give a list in which the first rule that fires decides, instead of a weighted vote.
    keep_policy : bool
        Only choose among the rules: their policy, weights, conclusions and fallback stay.
    metric : {"accuracy", "balanced_accuracy", "f1", "auc", "log_loss", "fidelity"} or Objective
        What to optimise; accuracy by default. F1 is the mean over the classes, and fidelity is
        agreement with the unpruned set. For a number: "squared_error", the default,
        "absolute_error" or "fidelity". Linear terms come from `PrunedRegressor`.
    costs : mapping of (truth, prediction) to float, optional
        Optimise the mean cost instead. An error that is not listed costs 1.
    min_recall : float, or mapping of label to float, optional
        The least recall of every class, or of some, on training and on held-out rows.
    validation : (X, y), optional
        Rows on which to choose the size, instead of cross-validation on the training rows.
    pin : list of rules, ids or names
        Rules that stay, whole and through every step. The training rows that they decided keep
        their class, for which a pinned rule may be moved up or given more weight.
    forbid : list of str
        Attributes that no remaining rule may use.
    random_state : int
        Seeds the folds and samples.
    sample_weight : array of float, or str, optional
        How many training rows each counts as, or the column that says so.
    value : array of float, or str, optional
        What each row is worth, such as its amount. The rules then catch as much as they can of the
        positive rows' value, within `max_alerts`. The rules of a list stay as they are.
    max_alerts : float or int, optional
        The most training rows that may be flagged: a share or, as an integer, a count. With
        `value` alone, as many as the unpruned rules flag.
    positive : label, optional
        The class that is an alert; by default, the one besides the fallback.
    refine : bool
        Also move thresholds, add and drop conditions, and grow new rules, on any column of `X`
        that is not forbidden. The log says what changed.
    max_conditions, max_length : int, optional
        The most conditions of all the rules together, and of each one.
    negation : bool
        Whether a condition may use ``!=`` and ``not in``.
    monotone : mapping of str to {+1, -1}, optional
        Attributes with which the predicted number, or the probability of the second of two
        ``classes``, may only rise, or only fall, on every possible row.
        By default, those of the model that gave the rules.

    Examples
    --------
    >>> from inducers import DRSA
    >>> from ruleprune import MaxLength, MinSupport, load_novels
    >>> X, y, _, _ = load_novels()
    >>> rules = DRSA(max_length=3).fit(X, y).rules_
    >>> len(prune(rules, X, y, max_rules=4).rules) <= 4
    True
    >>> result = prune(rules, steps=[MaxLength(2), MinSupport(70)])
    >>> int(result.rules.support.min()) >= 70
    True
    """
    require_rule_set(rules, "prune", numbers=True)
    shape = refine, max_conditions, max_length, negation, monotone
    recipe = Automatic(
        max_rules, ordered, keep_policy, metric, costs, min_recall, validation, *shape
    )
    data = None
    if X is not None or y is not None:
        data = labelled_dataset(rules.schema, X, y, sample_weight)
        if steps is None or recipe.has_options:
            check_n_classes(len(data.classes))
        rules, data = counted_on(rules, data.with_values(value, X, sample_weight))
    elif any(each is not None for each in (sample_weight, value, max_alerts)):
        raise RulePruneError("sample_weight, value and max_alerts need rows. Give X and y too.")
    if data is not None and (value is not None or max_alerts is not None):
        require_classes(rules, "an alert budget")
        if metric is not None or costs is not None:
            raise RulePruneError("value and max_alerts are a metric of their own. Give no other.")
        recipe = replace(recipe, metric=value_within_budget(rules, data, max_alerts, positive))
    return prune_with(rules, data, steps, recipe, pin, forbid, random_stream(random_state))


def prune_with(
    rules: RuleSet,
    table: AnyDataset | None,
    steps: Iterable[Step] | None,
    recipe: Automatic,
    pin: Iterable[Pin],
    forbid: Iterable[str],
    rng: np.random.Generator,
) -> PruneResult:
    """Do the work of `prune`, on rules that are counted on the table.

    The options of the `recipe` also give every step's objective.
    """
    listed = _checked_steps(steps)
    if steps is None or recipe.has_options:
        if table is None:
            raise RulePruneError(
                "automatic pruning needs the training table. Give it, or give only steps that "
                "work from the counts at hand, such as MinSupport."
            )
        plain = replace(recipe, metric=None, costs=None, min_recall=None)
        lengths = [step.length for step in listed if isinstance(step, MaxLength)]
        if recipe.refine and recipe.max_length is None and lengths:
            plain = replace(plain, max_length=min(lengths))
        only_chooses = isinstance(recipe.metric, ValueCaught) and not recipe.shapes_rules
        listed.append(AlertBudget(plain) if only_chooses else plain)
    forbidden = forbidden_names(forbid)
    if forbidden:
        # A column of the table that no rule uses is harmless to forbid.
        known = {*rules.schema.names, *rules.schema.columns_of(rules.schema.names)}
        spare = set() if table is None else set(table.names) - known
        listed.insert(0, _Forbid([name for name in forbidden if name not in spare]))
    data, reduction = table, None
    if isinstance(data, ChunkedDataset):
        reduction = Reduction.of(rules, data, listed, rng)
        data = reduction.data
    # A ranking must not spend its best places on forbidden columns.
    rows = None if data is None else data.without_columns(forbidden)
    objective = suited(
        objective_of(recipe.metric, recipe.costs, recipe.min_recall, usual_objective(rules)), rules
    )
    context, choice = Context(rows, Pins.of(rules, pin), rng, objective), Choice(rules)
    is_sample = reduction is not None and not reduction.is_exact
    runner = Runner(rules, context, table if is_sample else rows)
    for step in listed:
        is_recipe = isinstance(step, Automatic | AlertBudget)
        name = "automatic" if is_recipe else "forbid" if isinstance(step, _Forbid) else None
        outcome = runner.run(name or type(step).__name__, step, not recipe.keep_policy)
        choice = outcome if isinstance(outcome, Choice) else choice
    kept = runner.rules
    notes = (
        *_on_policy(rules, kept),
        *runner.notes,
        *(reduction.notes(kept, objective) if reduction else ()),
        *_on_lost_classes(rules, kept),
    )
    return PruneResult(
        kept,
        runner.log(),
        choice.frontier,
        notes,
        rules,
        choice.sets,
        getattr(choice, "alert_frontier", None),
        choice.calibrated if listed and outcome is choice else None,
        recipe.costs,
    )


def forbidden_names(forbid: Iterable[str] | None) -> list[str]:
    """Return `prune`'s argument ``forbid`` as a list."""
    return [forbid] if isinstance(forbid, str) else [] if forbid is None else list(map(str, forbid))


def random_stream(random_state: Any) -> np.random.Generator:
    """Return a generator for a seed, a generator of either kind, or None."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        check_count("random_state", random_state, least=0)
    return np.random.default_rng(random_state)


@dataclass(frozen=True)
class _Forbid(BuiltInStep):
    attributes: Sequence[str]

    takes_numbers = True

    def run(self, rules: RuleSet, context: Context) -> Outcome:
        schema, bodies, names = rules.schema, packed(rules).bodies, [*rules.schema.names, ""]
        # An expression is as forbidden as any column in it.
        users = [each.name for each in schema.attributes if {*each.columns} & {*self.attributes}]
        named = set(self.attributes) - set(schema.columns_of(users)) | set(users)
        is_forbidden = np.isin(bodies.attributes, list(map(schema.position, named)))
        tested = np.where(is_forbidden, bodies.attributes, -1)
        culprit = reduce_segments(np.maximum, tested, bodies.offsets, -1)
        if clashing := rules.ids[context.pins.among(rules) & (culprit >= 0)].tolist():
            raise RulePruneError(
                f"the pinned rule {listing(clashing)} uses a forbidden attribute. "
                "Drop one of the two."
            )
        reasons = worded(culprit, lambda at: f"{names[at]!r} is forbidden")
        return Outcome(rules[culprit < 0], reasons)


def _checked_steps(steps: Any) -> list[Step]:
    listed = [] if steps is None else list(steps) if isinstance(steps, Iterable) else [steps]
    for step in listed:
        if isinstance(step, type) or not callable(getattr(step, "apply", None)):
            raise RulePruneError(
                f"{step!r} is not a step. Give objects with a method apply(rules, X, y), such as "
                "MinSupport(5)."
            )
    return listed


def _on_policy(before: RuleSet, after: RuleSet) -> list[str]:
    if after.policy == before.policy:
        return []
    return [f"The policy changed from {before.policy} to {after.policy}."]


def _on_lost_classes(before: RuleSet, after: RuleSet) -> list[str]:
    def concluded(rules: RuleSet) -> set[Hashable]:
        labels = packed(rules).conclusions.labels(rules.schema)
        return {rules.default}.union(
            *(labels[at] for at in np.unique(packed(rules).conclusions.index))
        )

    lost = concluded(before) - concluded(after) - {None}
    if before.schema.is_regression or not lost:
        return []
    sentence = (
        f"No rule is left for the class {listing(c for c in before.classes if c in lost)}. "
        "To keep it, prune less, pin one of its rules or give that class a min_recall."
    )
    warn(sentence)
    return [sentence]
