"""Policies: how the rules that fire on a row settle on a prediction."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NoReturn, Protocol, Self

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from ruleprune.core.conclusions import Conclusions
from ruleprune.core.schema import Schema
from ruleprune.core.survival import Baseline
from ruleprune.core.task import CLASSIFICATION, ITEMS, REGRESSION, SURVIVAL, Task
from ruleprune.core.values import is_number
from ruleprune.engine.arrays import Floats, Ints, Totals
from ruleprune.engine.evidence import DOMINANCE, NO_RULE, RANKED, SUMMED, UNANIMOUS, Evidence
from ruleprune.engine.matcher import Matcher
from ruleprune.errors import RulePruneError, check_choice

LINKS = ("normalise", "softmax")


def linked(scores: Floats, link: str = "normalise") -> Floats:
    """Return shares that sum to 1 along the last axis."""
    if link == "softmax":
        positive = np.exp(scores - scores.max(axis=-1, keepdims=True))
    else:
        positive = scores - scores.min(axis=-1, keepdims=True, initial=0)
        positive[~positive.any(axis=-1)] = 1
    return positive / positive.sum(axis=-1, keepdims=True)


def with_ties_broken(shares: Floats, predicted: Ints) -> Floats:
    """Raise a tied prediction by its last bit, so that ``argmax`` agrees with ``predict``."""
    rows = np.flatnonzero(predicted >= 0)
    own = shares[rows, predicted[rows]]
    tied = rows[(np.count_nonzero(shares[rows] == own[:, None], axis=1) > 1) & (own > 0)]
    shares[tied, predicted[tied]] = np.nextafter(shares[tied, predicted[tied]], 1)
    return shares


class RuleColumns(Protocol):
    """What a policy sees of the rules. Training counts are not among it: they change no verdict."""

    @property
    def lengths(self) -> Ints:
        """Each rule's number of conditions."""

    @property
    def weights_or_ones(self) -> Floats:
        """Each rule's weight; rules that have none count alike."""

    @property
    def scores(self) -> Floats | None:
        """Rules by classes, if the rules have scores."""

    @property
    def conclusions(self) -> Conclusions:
        """Each rule's classes."""


@dataclass(frozen=True, eq=False)
class Decisions:
    """For each row: a class, `NO_RULE` or `CONFLICT`, before and after the fallback.

    `deciding` is the position of the rule that decided, or -1, where one rule decides each row.
    For a numeric target, `final` has the numbers, and NaN where the set abstains.
    """

    by_rules: Ints
    final: Any
    deciding: Ints | None = None


@dataclass(frozen=True, eq=False)
class Policy:
    """How the rules that fire on a row settle on a class. Subclass it for a policy of your own.

    As it stands, it adds up the firing rules' `contributions`, and the highest sum wins. With
    `ranked`, the firing rule that comes first in `order` decides alone. Prediction, the searches,
    sweeps and exports all follow these two methods and the attributes below.

    Attributes
    ----------
    name, description : str
        What `RuleSet.with_policy` and stored files call it, and what a print-out says of it.
    ranked : bool
        Whether one rule decides each row.
    vetoes : bool
        Whether a class that all firing rules allow goes before any sum.
    adds : bool
        Whether contributions are summed. If not, rules that disagree leave the row open.
    weigh_by : str or None
        The measure that gives weights to rules without any; None if weights play no part.

    Examples
    --------
    >>> from ruleprune import Condition, Rule, RuleSet
    >>> class Last(Policy):
    ...     name, description, ranked = "last", "the last rule that fires decides", True
    ...
    ...     def order(self, rules):
    ...         return np.arange(len(rules.lengths))[::-1]
    >>> rules = RuleSet([Rule([], "no"), Rule([Condition("x0", ">", 1)], "yes")], policy=Last)
    >>> rules.predict([[0], [2]]).tolist()
    ['no', 'yes']
    """

    name: ClassVar[str] = ""
    description: ClassVar[str] = ""
    ranked: ClassVar[bool] = False
    vetoes: ClassVar[bool] = False
    adds: ClassVar[bool] = True
    weigh_by: ClassVar[str | None] = None
    links: ClassVar[tuple[str, ...]] = LINKS
    task: ClassVar[Task] = CLASSIFICATION
    sign: ClassVar[str] = "="  # Between the target and a rule's number.
    # By task and name: "first" is the name of a list of any task.
    registry: ClassVar[dict[tuple[str, str], type["Policy"]]] = {}

    # Classes are positions in the schema. `default` decides where no rule fires, and None abstains;
    # `prior` gives those rows' probabilities. The class with the highest probability times its
    # entry of `class_weights` wins; of two classes, those weights come from the `cutoff`.
    default: int | None = None
    tie_order: Ints | None = None
    intercept: Floats | None = None
    link: str = "normalise"
    prior: Floats | None = None
    cutoff: float | None = None
    class_weights: Floats | None = None
    default_action: str | None = None
    tiers: tuple[tuple[float, str], ...] = ()  # Of `Points`: each least total, and its action.
    baseline: Baseline | None = None  # Of survival rules.

    def __init_subclass__(cls, is_base: bool = False) -> None:
        if is_base:
            return
        cls.name = vars(cls).get("name", cls.__name__.lower())
        cls.description = vars(cls).get("description", f"the policy {cls.name} decides")
        cls.adds = cls.adds and not cls.ranked
        if cls.registry.get((cls.task, cls.name), cls).__module__ != cls.__module__:
            raise RulePruneError(f"there is a policy {cls.name!r} already. Give another name.")
        cls.registry[cls.task, cls.name] = cls

    def __post_init__(self) -> None:
        check_choice("link", self.link, self.links)

    @classmethod
    def of(
        cls,
        schema: Schema,
        default: Any = None,
        tie_order: Sequence[Hashable] | None = None,
        intercept: Any = None,
        link: str = "normalise",
    ) -> Self:
        """Return the policy with settings as users give them, which name classes by label."""
        position, n_classes = schema.outcome.position, len(schema.classes)
        order = None
        if tie_order is not None:
            order = np.array(list(dict.fromkeys([*map(position, tie_order), *range(n_classes)])))
        start = None
        if intercept is not None:
            start = np.zeros(n_classes)
            start[list(map(position, intercept))] = list(intercept.values())
            if not np.isfinite(start).all():
                raise RulePruneError(f"the intercept must be finite, not {dict(intercept)}.")
        return cls(None if default is None else position(default), order, start, link)

    def default_of(self, schema: Schema) -> Any:
        """Return the prediction where no rule fires, as users give it; None abstains."""
        return None if self.default is None else schema.classes[self.default]

    def intercept_of(self, schema: Schema) -> Any:
        """Return the start as users give it, or None."""
        if self.intercept is None:
            return None
        return dict(zip(schema.classes, self.intercept.tolist(), strict=True))

    def order(self, rules: RuleColumns) -> Ints:
        """Return the rules' positions in the order in which they are asked."""
        return np.arange(len(rules.lengths))

    def checked_order(self, rules: RuleColumns) -> Ints:
        """Return `order`, refusing one that does not list every rule once."""
        order, n_rules = np.array(self.order(rules), np.int64), len(rules.lengths)
        if (
            order.shape != (n_rules,)
            or order.min(initial=0) < 0
            or not np.bincount(order, minlength=n_rules).all()
        ):
            raise RulePruneError(
                f"{self.name} must order by giving each rule's position once. Use np.argsort(keys)."
            )
        return order

    def contributions(self, rules: RuleColumns) -> Any:
        """Return what each rule adds to each class, as an array that may be sparse."""
        if rules.scores is not None and not self.vetoes:
            return rules.scores
        marks = csr_array(rules.conclusions.sets.astype(float))[rules.conclusions.index]
        marks.data *= np.repeat(rules.weights_or_ones, np.diff(marks.indptr))
        return marks

    @property
    def votes(self) -> bool:
        """Whether the sums alone decide, so that scores and an intercept count."""
        return self.adds and not self.vetoes

    @property
    def fallback(self) -> int:
        """The verdict where no rule fires, as kernels take it: a class, or `NO_RULE`."""
        return NO_RULE if self.default is None else self.default

    def ties(self, n_classes: int) -> Ints:
        """Return the classes in the order in which they win ties."""
        return np.arange(n_classes) if self.tie_order is None else self.tie_order.astype(np.int64)

    def start(self, n_classes: int) -> Floats:
        """Return what is added to the sums where any rule fires."""
        return self.intercept if self.votes and self.intercept is not None else np.zeros(n_classes)

    def likeliest(self, shares: Floats) -> Ints:
        """Return the class that each row of probabilities decides on, given the cut-off."""
        ties = self.ties(shares.shape[1])
        if self.class_weights is not None:
            shares = shares * self.class_weights
        return ties[shares[:, ties].argmax(axis=1)]

    def decision_terms(self, n_classes: int) -> tuple[Floats, Floats, Ints]:
        """Return how sums decide, with the cut-off worked in.

        That is a factor for the rules' contributions to each class, the start, and the tie order.
        """
        ones, start, ties = np.ones(n_classes), self.start(n_classes), self.ties(n_classes)
        weights = self.class_weights
        if weights is None or not self.votes:
            return ones, start, ties
        ties = ties[np.argsort(-weights[ties], kind="stable")]
        if self.link == "softmax":
            return ones, start + np.log(weights / weights.min()), ties
        return weights, start * weights, ties

    def own_classes(self, rules: RuleColumns) -> Ints:
        """Return each rule's class when it decides alone: its conclusion's best by score."""
        if not len(rules.lengths):
            return np.zeros(0, np.int64)
        ties = self.ties(rules.conclusions.sets.shape[1])
        sets, index = rules.conclusions.sets[:, ties], rules.conclusions.index
        if rules.scores is None:
            return ties[sets.argmax(axis=1)][index]
        return ties[np.where(sets[index], rules.scores[:, ties], -np.inf).argmax(axis=1)]

    def evidence(self, rules: RuleColumns) -> Evidence:
        """Return the policy and the rules' part in it, in the form that kernels take."""
        sets, index = rules.conclusions.sets, rules.conclusions.index
        factors, start, ties = self.decision_terms(sets.shape[1])
        settings = start, ties, self.fallback
        if self.ranked:
            precedence = np.empty(len(index))
            precedence[self.checked_order(rules)] = np.arange(len(index), 0, -1)
            amounts = precedence * sets.shape[1] + self.own_classes(rules)
            slots = np.zeros(len(index), np.int64)
            return Evidence(RANKED, np.arange(len(index) + 1), slots, amounts, *settings)
        table = csr_array(self.contributions(rules), dtype=float)
        if table.shape != (len(index), sets.shape[1]) or not np.isfinite(table.data).all():
            raise RulePruneError(f"{self.name} must give a finite number for each rule and class.")
        table.data = table.data * factors[table.indices]
        if self.vetoes:
            allowed = csr_array(np.hstack([sets, np.ones((len(sets), 1))]))[index]
            table = hstack([table, allowed], "csr")
        kind = SUMMED if self.votes else DOMINANCE if self.adds else UNANIMOUS
        starts, slots = table.indptr.astype(np.int64), table.indices.astype(np.int64) + 1
        return Evidence(kind, starts, slots, table.data, *settings)

    def decide(self, rules: RuleColumns, matcher: Matcher) -> Decisions:
        """Settle each row."""
        if self.ranked:
            deciding = matcher.first_hits(self.checked_order(rules))
            return self._settled(np.append(self.own_classes(rules), NO_RULE)[deciding], deciding)
        evidence, verdicts = self.evidence(rules), np.empty(matcher.n_rows, np.int64)
        for rows, totals in matcher.tallies(evidence):
            verdicts[rows] = evidence.verdicts(totals)
        return self._settled(verdicts)

    def probabilities(self, rules: RuleColumns, matcher: Matcher) -> Floats:
        """Return rows by classes; each row sums to 1."""
        n_classes = rules.conclusions.sets.shape[1]
        shares = np.empty((matcher.n_rows, n_classes))
        if self.ranked:
            decisions = self.decide(rules, matcher)
            assert decisions.deciding is not None
            fired = decisions.deciding >= 0
            shares[fired] = self._shares_of_rules(rules, decisions.deciding[fired])
        else:
            evidence = replace(self, cutoff=None, class_weights=None).evidence(rules)
            verdicts = np.empty(matcher.n_rows, np.int64)
            for rows, totals in matcher.tallies(evidence):
                verdicts[rows] = evidence.verdicts(totals)
                shares[rows] = self._shares_of_totals(totals, n_classes)
            decisions = self._settled(verdicts)
        shares[decisions.by_rules == NO_RULE] = self.shares_of_fallback(n_classes)
        return with_ties_broken(shares, decisions.final)

    def _settled(self, verdicts: Ints, deciding: Ints | None = None) -> Decisions:
        return Decisions(verdicts, np.where(verdicts == NO_RULE, self.fallback, verdicts), deciding)

    def _shares_of_rules(self, rules: RuleColumns, deciding: Ints) -> Floats:
        if rules.scores is not None:
            return linked(rules.scores[deciding], self.link)
        return linked(rules.conclusions.sets.astype(float))[rules.conclusions.index[deciding]]

    def _shares_of_totals(self, totals: Floats, n_classes: int) -> Floats:
        sums = totals[:, 1 : 1 + n_classes] + self.start(n_classes)
        if self.votes:
            return linked(sums, self.link)
        agreed = totals[:, 1 + n_classes : -1] == totals[:, -1:]
        return linked(np.where(agreed.any(axis=1, keepdims=True), agreed, sums))

    def shares_of_fallback(self, n_classes: int) -> Floats:
        """Return the probabilities where no rule fires, as a table of one row."""
        if self.prior is not None:
            return linked(self.prior[None])
        if self.intercept is not None:
            shares = linked(self.intercept[None], self.link)
            is_moved = self.class_weights is not None and self.likeliest(shares)[0] == self.default
            if is_moved or self.intercept.argmax() == self.default:
                return shares
        return linked(1.0 * (np.arange(n_classes)[None] == self.fallback))


def most_frequent_first(class_sizes: Totals) -> Ints:
    """Return the order of ties under ``dominance``."""
    return np.argsort(-class_sizes, kind="stable")


# From a sum to the prediction.
INVERSE_LINKS: dict[str, Callable[[Any], Any]] = {
    "identity": np.positive,
    "log": np.exp,
    "logit": expit,
}


@dataclass(frozen=True, eq=False)
class NumericPolicy(Policy, is_base=True):
    """A policy for rules that conclude numbers. Where no rule fires, it gives `otherwise`."""

    task = REGRESSION
    links: ClassVar[tuple[str, ...]] = ("identity",)

    link: str = "identity"
    otherwise: float | None = None

    @classmethod
    def of(
        cls,
        schema: Schema,
        default: Any = None,
        tie_order: Sequence[Hashable] | None = None,
        intercept: Any = None,
        link: str = "normalise",
    ) -> Self:
        """Return the policy with its fallback or, for a sum, its start."""
        for name, number in (("default", default), ("intercept", intercept)):
            if number is not None and not (is_number(number) and math.isfinite(number)):
                raise RulePruneError(
                    f"for a numeric target, {name} must be a number, not {number!r}."
                )
        if (default if issubclass(cls, Sum) else intercept) is not None:
            raise RulePruneError("a sum takes an intercept, and the other policies a default.")
        return cls(
            intercept=None if intercept is None else np.array([intercept], float),
            link=cls.links[0] if link == "normalise" else link,
            otherwise=None if default is None else float(default),
        )

    def default_of(self, schema: Schema) -> float | None:
        """Return `fallback_value`."""
        return self.fallback_value

    def intercept_of(self, schema: Schema) -> float | None:
        """Return the one number, or None."""
        return None if self.intercept is None else float(self.intercept[0])

    def contributions(self, rules: Any) -> Floats:
        """Return the values, as the one column."""
        return rules.values[:, None]

    @property
    def fallback_value(self) -> float | None:
        """The number where no rule fires, or None to abstain."""
        return self.otherwise

    def own_classes(self, rules: Any) -> Ints:
        """Give one number to the rules that conclude the same."""
        return np.unique(rules.values, return_inverse=True)[1]

    def probabilities(self, rules: Any, matcher: Matcher) -> Floats:
        """Refuse."""
        raise RulePruneError("rules that predict a number give no probabilities. Use predict.")

    def _decisions(self, fired: Any, numbers: Floats, deciding: Ints | None = None) -> Decisions:
        otherwise = np.nan if self.fallback_value is None else self.fallback_value
        final: Any = np.where(fired, numbers, otherwise)
        return Decisions(np.where(fired, 0, NO_RULE), final, deciding)


class Sum(NumericPolicy):
    """A start, plus the value of each rule that fires, through a link."""

    description = "the values of the rules that fire are added"
    links: ClassVar[tuple[str, ...]] = tuple(INVERSE_LINKS)
    sign = "+="

    @property
    def fallback_value(self) -> float:
        """What the start alone gives."""
        return float(INVERSE_LINKS[self.link](self.start(1)[0]))

    def decide(self, rules: Any, matcher: Matcher) -> Decisions:
        """Settle each row."""
        fired, sums = matcher.row_sums(np.where(rules.is_linear, 0, rules.values)[:, None])
        for at, basis in linear_bases(rules, matcher):
            sums += rules.values[at] * basis
        numbers = INVERSE_LINKS[self.link](sums + self.start(1))
        if rules.exposure is not None:
            exposure = matcher.columns[rules.schema.position(rules.exposure)]
            if (exposure < 0).any():
                raise RulePruneError(f"the exposure {rules.exposure!r} is negative. Correct it.")
            numbers = numbers * exposure
        return Decisions(np.where(fired > 0, 0, NO_RULE), numbers)


class Mean(NumericPolicy):
    """The mean of the firing rules' values, by their weights."""

    description = "the values of the rules that fire are averaged"

    def decide(self, rules: Any, matcher: Matcher) -> Decisions:
        """Settle each row."""
        terms = (
            np.column_stack([rules.values, np.ones(len(rules))]) * rules.weights_or_ones[:, None]
        )
        _, sums, weights = matcher.row_sums(terms)
        return self._decisions(weights != 0, sums / np.where(weights != 0, weights, 1))


class FirstValue(NumericPolicy):
    """A decision list of numbers."""

    name, description, ranked = "first", "the first rule that fires gives the value", True

    def decide(self, rules: Any, matcher: Matcher) -> Decisions:
        """Settle each row."""
        deciding = matcher.first_hits(self.order(rules))
        return self._decisions(deciding >= 0, np.append(rules.values, 0)[deciding], deciding)


@dataclass(frozen=True, eq=False)
class HazardRatios(Sum):
    """Proportional hazards: each value is the logarithm of a factor of the `baseline`."""

    name, description = "sum", "the rules that fire multiply the baseline hazard"
    task, links = SURVIVAL, ("log",)

    link: str = "log"
    baseline: Baseline = field(default_factory=Baseline)


@dataclass(frozen=True, eq=False)
class MeanHazard(Mean):
    """The mean of the firing rules' hazards, each relative to the `baseline`."""

    name, description = "mean", "the relative hazards of the rules that fire are averaged"
    task = SURVIVAL

    baseline: Baseline = field(default_factory=Baseline)


def linear_bases(rules: Any, matcher: Matcher) -> Iterator[tuple[int, Floats]]:
    """Yield each linear term's position, and what its value is multiplied by in each row."""
    for at in np.flatnonzero(rules.is_linear).tolist():
        attribute = rules.bodies.attributes[rules.bodies.offsets[at]]
        yield at, linear_basis(matcher.columns[attribute], rules.linear[at])


def linear_basis(column: Floats, term: Any) -> Floats:
    """Clip a column to a linear term's range, and centre it; a missing value adds nothing."""
    low, high, centre = term
    return np.nan_to_num(column.clip(low, high) - centre)


PolicyLike = str | type[Policy]


class First(Policy):
    """A decision list."""

    description = "the first rule that fires decides"
    ranked = True


class Best(Policy):
    """A list by falling weight."""

    description = "the heaviest rule that fires decides"
    ranked, weigh_by = True, "laplace"

    def order(self, rules: RuleColumns) -> Ints:
        """Of equal weights, the earlier goes first."""
        return np.argsort(-rules.weights_or_ones, kind="stable")


class Vote(Policy):
    """A weighted vote."""

    description = "the rules that fire vote"
    weigh_by = "support"


class Points(Policy):
    """A book of points, which flags a row whose total reaches the `cutoff`.

    Each rule concludes the positive class, which is first in `tie_order`, and its weight is its
    points. `decision.as_points` makes such a set.
    """

    description = "the points of the rules that fire are added"
    links = ("normalise",)

    @property
    def start_points(self) -> float:
        """The total where no rule fires."""
        if self.intercept is None:
            return 0.0
        return float(self.intercept[self.ties(len(self.intercept))[0]])

    def decision_terms(self, n_classes: int) -> tuple[Floats, Floats, Ints]:
        """Let the other class start with the cut-off, so that the total has to reach that."""
        ties, start = self.ties(n_classes), np.full(n_classes, self.cutoff, float)
        start[ties[0]] = self.start_points
        return np.ones(n_classes), start, ties

    def probabilities(self, rules: RuleColumns, matcher: Matcher) -> Floats:
        """Put all on the decision: points are no probabilities."""
        return np.eye(rules.conclusions.sets.shape[1])[self.decide(rules, matcher).final]


class Unanimous(Policy):
    """The one class on which all agree."""

    description = "the rules that fire must agree"
    vetoes, adds = True, False


class Dominance(Policy):
    """A class that is in every conclusion and, if none is, the one of most weight."""

    description = "the class that all firing rules allow wins"
    vetoes, weigh_by = True, "support"


def policies_of(task: str = CLASSIFICATION) -> dict[str, type[Policy]]:
    """Return a task's policies by name."""
    return {name: kind for (own, name), kind in Policy.registry.items() if own == task}


class Each(Policy):
    """Association rules, which do not act together."""

    description = "each rule holds by itself"
    adds, task = False, ITEMS

    def evidence(self, rules: RuleColumns) -> NoReturn:
        """Refuse."""
        raise RulePruneError(
            "association rules settle on no prediction. Use covers(baskets) to see which fire or, "
            "for a classifier, read those of one item with target=."
        )

    def decide(self, rules: RuleColumns, matcher: Matcher) -> NoReturn:
        """Refuse."""
        self.evidence(rules)

    probabilities = decide


def find_policy(policy: PolicyLike, task: str = CLASSIFICATION) -> type[Policy]:
    """Return a policy's class. A name, which may come from a file, never imports anything."""
    known = policies_of(task)
    if isinstance(policy, type) and policy in known.values():
        return policy
    subject = f"the policy of rules that predict {Task.registry[task].predicts}"
    check_choice("policy" if task == CLASSIFICATION else subject, policy, known)
    return known[str(policy)]


def task_of(policy: PolicyLike) -> Task:
    """Return the task that a policy implies; of several, classes."""
    tasks = [kind.task for kind in Policy.registry.values() if policy in (kind, kind.name)]
    return tasks[0] if tasks and CLASSIFICATION not in tasks else CLASSIFICATION


def make_policy(
    policy: PolicyLike,
    schema: Schema,
    default: Hashable | None = None,
    tie_order: Sequence[Hashable] | None = None,
    intercept: Any = None,
    link: str = "normalise",
) -> Policy:
    """Return a policy of the schema's task, with settings as users give them."""
    return find_policy(policy, schema.task).of(schema, default, tie_order, intercept, link)
