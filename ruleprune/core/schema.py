"""What rules may speak of: attributes and classes."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import starmap
from typing import Any

from ruleprune.core.condition import Condition
from ruleprune.core.task import CLASSIFICATION, REGRESSION, SURVIVAL, Regression, Task, find_task
from ruleprune.core.times import TIMES
from ruleprune.core.values import Vocabulary, in_order, plain
from ruleprune.errors import RulePruneError, check_choice, listing, suggestion

KINDS = ("numeric", "nominal", "ordinal")
TASKS = (CLASSIFICATION, REGRESSION, SURVIVAL)
DTYPES = ("integer", "float32", *TIMES, "item")


@dataclass(frozen=True)
class Attribute:
    """A column that rules may test.

    Parameters
    ----------
    name : str
        The column's name.
    kind : {"numeric", "nominal", "ordinal"}
        Numeric attributes are tested by intervals, the others by sets of values.
    values : sequence
        The known values of a nominal attribute, or of an ordinal one from low to high. Data may
        hold others: those fail ``=`` and ``in``, and pass ``!=`` and ``not in``.
    dtype : {"integer", "float32", "date", "datetime", "duration"}, optional
        What a numeric column holds, if not any number. ``float32`` is for numbers of single
        precision, and for decimals of up to six digits. It decides how thresholds are shown and
        exported, and never which rows a rule fires on.
    expression : str, optional
        SQL that computes the attribute from a row's cells, as DuckDB would, unless the table has
        a column called `name`. Only operators and pure functions are allowed.
    typical : value, optional
        What a missing cell counts as. Conditions that let a missing value pass just where this
        one does are printed without ``OR x is missing``. It changes no condition by itself.
    loose : bool
        Whether a cell also meets a value that differs in blanks or in a number's spelling, as
        the values in another tool's print-out may.
    allowed : Condition, optional
        The cells for which the model that the rules came from has a result. A table with any
        other is refused.

    Examples
    --------
    >>> size = Attribute("size", "ordinal", ["small", "medium", "large"])
    >>> sorted(size.condition(">", "small").values)
    ['large', 'medium']
    >>> Attribute("jump", expression="amount / usual").columns
    ('amount', 'usual')
    """

    name: str
    kind: str = "numeric"
    values: tuple[Hashable, ...] = ()
    dtype: str | None = field(default=None, compare=False, repr=False)
    expression: str | None = field(default=None, repr=False)
    typical: Any = field(default=None, compare=False, repr=False)
    loose: bool = field(default=False, compare=False, repr=False)
    allowed: Condition | None = field(default=None, compare=False, repr=False)

    def __init__(
        self,
        name: str,
        kind: str = "numeric",
        values: Iterable[Hashable] = (),
        dtype: str | None = None,
        expression: str | None = None,
        typical: Any = None,
        loose: bool = False,
        allowed: Condition | None = None,
    ) -> None:
        if dtype is not None:
            check_choice(f"the dtype of {name!r}", dtype, DTYPES)
        check_choice(f"the kind of {name!r}", kind, KINDS)
        values = _distinct(f"the values of {name!r}", map(plain, values))
        if kind == "numeric" and values:
            raise RulePruneError(f"{name!r} is numeric and takes no values. Make it nominal.")
        vars(self).update(name=str(name), kind=kind, values=values, dtype=dtype, loose=bool(loose))
        vars(self)["allowed"] = allowed
        if typical is not None and kind == "numeric":
            vars(self)["typical"] = Condition(name, "=", typical).as_intervals()[0].low
        elif typical is not None:
            found = self.find(typical)
            vars(self)["typical"] = plain(typical) if found < 0 else values[found]
        if expression is not None:
            from ruleprune.core.expressions import canonical  # sqlglot is slow to import.

            vars(self)["expression"] = canonical(str(expression))
            if not self.columns:
                raise RulePruneError(f"the expression of {name!r} reads no column. Name one.")

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the table's columns that the attribute is read or computed from."""
        if self.expression is None:
            return (self.name,)
        from ruleprune.core.expressions import columns_in

        return columns_in(self.expression)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values, self.loose)

    def find(self, value: Hashable) -> int:
        """Return a value's position among `values`, or -1; ``"1"`` finds 1 if nothing else does."""
        return self._vocabulary.find(value)

    def position(self, value: Hashable) -> int:
        """Return a value's position among `values`, refusing an unknown one."""
        position = self.find(value)
        if position < 0:
            raise RulePruneError(
                f"{self.name!r} has no value {value!r}. {suggestion(value, self.values)}"
            )
        return position

    def passes_typical(self, condition: Condition) -> bool:
        """Tell whether there is a `typical` value, and it meets a condition."""
        if self.typical is None:
            return False
        if self.kind == "numeric" or condition.values is None:
            return any(interval.holds(self.typical) for interval in condition.as_intervals())
        return (self.typical in condition.values) != condition.negated

    def condition(self, operator: str, value: Any = None, *, missing: bool = False) -> Condition:
        """Return a `Condition` on this attribute; ``<`` and its kin follow the listed order."""
        if self.kind == "numeric" or operator not in ("<", "<=", ">", ">="):
            return Condition(self.name, operator, value, missing=missing, dtype=self.dtype)
        cut = self.position(value) + (operator in ("<=", ">"))
        values = self.values[:cut] if operator.startswith("<") else self.values[cut:]
        return Condition(self.name, "in", values, missing=missing)


@dataclass(frozen=True)
class Schema:
    """The attributes and classes of a rule set.

    Parameters
    ----------
    attributes : sequence of Attribute
        In the order of the table's columns, which is how an array without names is read.
    classes : sequence
        The labels, which keep their type. Their order breaks the last ties.
    target : str
        The name of the class column.
    ordered : bool
        Whether the classes run from low to high, so that conclusions print with ``>=`` and ``<=``.
    task : {"classification", "regression", "survival"}
        Whether rules conclude classes, or a number. For a number there are no classes.
    positive : label, optional
        The class that counts as a flag; see `RuleSet.positive`.
    exposure : str, optional
        The numeric attribute, such as years insured, that multiplies a sum under the log link.

    Examples
    --------
    >>> schema = Schema([Attribute("age"), Attribute("job", "nominal", ["a", "b"])], ["no", "yes"])
    >>> schema.names, schema["job"].kind
    (('age', 'job'), 'nominal')
    """

    attributes: tuple[Attribute, ...]
    classes: tuple[Hashable, ...]
    target: str = "class"
    ordered: bool = False
    task: Task = field(default=CLASSIFICATION, repr=False)
    positive: Hashable | None = field(default=None, compare=False, repr=False)
    exposure: str | None = field(default=None, repr=False)

    def __init__(
        self,
        attributes: Iterable[Attribute],
        classes: Iterable[Hashable],
        target: str = "class",
        ordered: bool = False,
        task: str = "classification",
        positive: Hashable | None = None,
        exposure: str | None = None,
    ) -> None:
        vars(self).update(
            attributes=tuple(attributes),
            classes=_distinct("the classes", map(plain, classes)),
            target=str(target),
            ordered=bool(ordered),
            task=find_task(task),
            exposure=exposure,
        )
        _distinct("the attributes", self.names)
        self.task.check_classes(self.classes)
        if positive is not None:
            vars(self)["positive"] = self.classes[self.outcome.position(positive)]
        if exposure is not None and self[exposure].kind != "numeric":
            raise RulePruneError(f"the exposure {exposure!r} must be a numeric attribute.")

    @property
    def is_regression(self) -> bool:
        """Whether rules conclude a number, which a hazard ratio is too."""
        return isinstance(self.task, Regression)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The attributes' names."""
        return tuple(attribute.name for attribute in self.attributes)

    def columns_of(self, attributes: Iterable[str]) -> tuple[str, ...]:
        """Return the names of the table's columns that some attributes need."""
        return tuple(dict.fromkeys(name for each in attributes for name in self[each].columns))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def outcome(self) -> Attribute:
        """The class column as an attribute: a conclusion is a condition on it."""
        kind, dtype = (
            "ordinal" if self.ordered else "nominal",
            None if self.task.has_target else "item",
        )
        return Attribute(self.target, kind, self.classes, dtype)

    def position(self, name: str) -> int:
        """Return an attribute's position, refusing an unknown name."""
        if name not in self._positions:
            raise RulePruneError(f"there is no attribute {name!r}. {suggestion(name, self.names)}")
        return self._positions[name]

    def __getitem__(self, name: str) -> Attribute:
        return self.attributes[self.position(name)]

    def __contains__(self, name: object) -> bool:
        return name in self._positions


def with_exposure(schema: Schema, name: str | None) -> Schema:
    """Return a schema with an exposure, which becomes its last attribute if it was none."""
    added = [] if name is None or name in schema else [Attribute(name)]
    return replace(schema, attributes=(*schema.attributes, *added), exposure=name)


def usual_positive(classes: Sequence[Hashable], sizes: Any = None) -> Hashable | None:
    """Return which of two classes is positive: 1, True or yes, else the rarer; or None.

    >>> usual_positive(["No", "Yes"]), usual_positive(["bad", "good"], [30, 70])
    ('Yes', 'bad')
    """
    if len(classes) != 2:
        return None
    for label in classes:
        if str(label).strip().lower() in ("1", "1.0", "true", "yes"):
            return label
    if sizes is None or sizes[0] == sizes[1]:
        return None
    return classes[0] if sizes[0] < sizes[1] else classes[1]


def implied_schema(conditions: Iterable[Condition], classes: Iterable[Hashable]) -> Schema:
    """Infer a schema: an attribute is nominal unless a rule tests an interval or a time of it.

    >>> from datetime import date
    >>> implied_schema([Condition("opened", "=", date(2024, 6, 1))], ["a"])["opened"].dtype
    'date'
    """
    tests: dict[str, list[Condition]] = {}
    for condition in dict.fromkeys(conditions):
        tests.setdefault(condition.attribute, []).append(condition)
    return Schema(starmap(_implied_attribute, tests.items()), in_order(set(classes)))


def _implied_attribute(name: str, tests: list[Condition]) -> Attribute:
    dtypes = {test.dtype for test in tests}
    values = {value for test in tests for value in test.values or ()}
    is_plain = dtypes == {None} or str in map(type, values)
    if is_plain and all(test.values is not None for test in tests):
        return Attribute(name, "nominal", in_order(values))
    times = [dtype for dtype in TIMES if dtype in dtypes]
    return Attribute(name, dtype=times[-1] if times else dtypes.pop() if len(dtypes) == 1 else None)


def _distinct(subject: str, values: Iterable[Hashable]) -> tuple[Hashable, ...]:
    values = tuple(values)
    if len(set(values)) < len(values):
        repeated = [value for value, count in Counter(values).items() if count > 1]
        raise RulePruneError(f"{subject} repeat {listing(repeated)}. Name each once.")
    return values
