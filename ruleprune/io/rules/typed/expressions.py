"""Finding the tests of typed rules that are SQL: expressions, two columns, LIKE and the rest."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from ruleprune.core.formula import Formula, Group, Test, tests_in
from ruleprune.core.schema import Attribute
from ruleprune.core.values import Vocabulary
from ruleprune.errors import InputError, LimitError, RulePruneError, suggestion
from ruleprune.io.rules.parsed import ParsedSet, on_line
from ruleprune.io.rules.schema import resolve

if TYPE_CHECKING:
    from ruleprune.io.rules.predicates import Translator

# Without a table, capital-gain is a name, and so is whatever does not read as SQL.
_COMPUTES = re.compile(r"[/*+%]|\s-\s|\w\(|::|^\(|^(?i:case|date|timestamp|interval)\s")
_ARITHMETIC = re.compile(r"[\w.]++(?: *+[/*+]| +- )")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.Z+-]++)?|-?P[\dT]\S++")
_OPERATOR = re.compile(r"[-/*+%(:]|^(?i:case|date|timestamp|interval)\s")


def promote(parsed: ParsedSet, X: pd.DataFrame | None, tests: Mapping[Test, int | None]) -> bool:
    """Replace each test that is SQL by its formula, and say whether there was one."""
    if parsed.version or not parsed.typed:
        for test, line in tests.items():
            if test.fault:
                raise InputError(test.fault, line=line)
        return False
    declared = {each.name: each for each in parsed.attributes}
    promoter = Promoter(X, None, declared or {test.name for test in tests if not test.fault})
    if found := [
        test
        for test in tests
        if (test.fault or test.name not in declared) and promoter.may_be_sql(test)
    ]:
        for rule in parsed.rules:
            with on_line(rule.line):
                rule.body = promoter.promoted(rule.body, declared)
        parsed.inferred |= promoter.translator.inferred
    parsed.warnings += promoter.warnings
    return bool(found)


class Promoter:
    """Tells SQL from names and words, by the table or else by the `names` that rules test."""

    def __init__(
        self, X: pd.DataFrame | None, translator: "Translator | None", names: Collection[str] = ()
    ) -> None:
        self.warnings: dict[str, None] = {}
        self._X, self._translator = X, translator
        self._names = Vocabulary(list(names if X is None else X.columns))
        self._known: dict[Test, Formula] = {}

    @property
    def translator(self) -> "Translator":
        """The reader of SQL, which is slow to import."""
        from ruleprune.io.rules.predicates import Translator

        self._translator = self._translator or Translator(self._X)
        return self._translator

    def checked(self, formula: Formula) -> Formula:
        """Return the `promoted` formula, refusing all that the table does not bear out."""
        formula = self.promoted(formula)
        for test in tests_in(formula):
            X, name = self._X, test.name
            if name not in self.translator.inferred and X is not None and name not in X:
                raise InputError(f"the table has no column {name!r}. {suggestion(name, X.columns)}")
            if test.compares and X is not None and name in X and X[name].dtype.kind != "O":
                resolve(test, Attribute(name))
            is_word = test.is_bare and X is not None
            if test.must_be_known or (is_word and not self._holds(name, test.value)):
                raise InputError(f"{name!r} has no value {test.value!r}.")
        return formula

    def promoted(self, formula: Formula, declared: Collection[str] = ()) -> Formula:
        """Return a formula in which SQL has its meaning."""
        if isinstance(formula, Group):
            for before, part in zip(formula.parts, formula.parts[1:], strict=False):
                if self._X is None and _may_go_on(before, part):
                    raise InputError(next(tests_in(part)).fault)
            return Group(
                formula.connective, tuple(self.promoted(p, declared) for p in formula.parts)
            )
        if formula.name in declared and not formula.fault:
            return formula
        if formula not in self._known:
            self._known[formula] = self._read(formula) if self.may_be_sql(formula) else formula
        return self._known[formula]

    def may_be_sql(self, test: Test) -> bool:
        """Tell whether a test is worth reading as SQL."""
        if test.fault or not test.text:
            return bool(test.fault)
        X, value = self._X, test.value
        looks_computed = (_COMPUTES if X is None else _OPERATOR).search
        is_unknown = X is None or self._names.find(test.name) < 0
        if is_unknown and not _is_quoted(test) and looks_computed(test.name):
            return True
        if isinstance(value, int) and abs(value) >= 2**53:
            return True
        if not test.is_bare or _TIME.fullmatch(value):
            return False
        is_column = self._names.find(value) >= 0 and value != test.name
        if self._holds(test.name, value):
            if is_column:
                self.warnings[
                    f"in {test.text[:80]!r}, {value!r} is taken as a value, though a column has "
                    f"that name. For the column, write ({value}); for the value, quote it."
                ] = None
            return False
        if X is None and not test.compares:
            return is_column or bool(re.match(r"\(\w+\)$|(?i:date|timestamp) '", value))
        if not re.search(r"[^\W\d]|\s[-+*/]\s", value) or re.match(r"[\d.,]++[^\d\s*/+-]", value):
            return False  # A mistyped number or date, such as 1/2/2024 or 5%.
        return is_column or bool(looks_computed(value)) or (X is None and value.isidentifier())

    def _is_word(self, test: Test) -> bool:
        """Tell whether a bare value is text, as in ``lower(colour) = red``."""
        is_plain = test.is_bare and not test.compares and test.value.isidentifier()
        is_plain = is_plain and not _ARITHMETIC.match(test.name)  # A number equals no word.
        is_date = test.is_bare and bool(_TIME.fullmatch(test.value))
        return is_date or (
            is_plain
            and self._names.find(test.value) < 0
            and test.value.lower() not in ("true", "false")
        )

    def _holds(self, name: str, value: str) -> bool:
        if self._X is None or (at := self._names.find(name)) < 0:
            return False
        column = self._X.iloc[:, at]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return Vocabulary(column.cat.categories.tolist()).find(value) >= 0
        return column.dtype.kind == "O" and bool(column.eq(value).any())

    def _read(self, test: Test) -> Formula:
        if not test.fault:
            try:
                return self.translator.read(_as_sql(test, self._is_word(test)))
            except LimitError:
                raise
            except RulePruneError:  # What is wrong with it as a plain test is said later.
                return test
        try:
            return self.translator.read(test.text)
        except RulePruneError as error:
            if re.search(r"(?i)\bi?like\s+'|\w\(", test.text):
                raise
            raise InputError(test.fault) from error


def _may_go_on(before: Formula, part: Formula) -> bool:
    """Tell whether a bare word may be the rest of a value, as in ``colour = red, blue``."""
    if not (isinstance(before, Test) and isinstance(part, Test) and part.fault):
        return False
    return before.is_bare and part.text.isidentifier()


def _is_quoted(test: Test) -> bool:
    return f"{test.name} " not in f"{test.text} " and not test.text.startswith(test.name)


def _as_sql(test: Test, is_word: bool) -> str:
    """Write a typed test with SQL's signs."""

    def constant(value: object) -> str:
        return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)

    name = test.name
    if _is_quoted(test) or not _OPERATOR.search(name):
        name = '"' + name.replace('"', '""') + '"'
    if test.operator == "within":
        low, high, low_open, high_open = test.value
        return f"{name} >{'=' * (not low_open)} {low} AND {name} <{'=' * (not high_open)} {high}"
    if test.operator in ("in", "not in"):
        return f"{name} {test.operator} ({', '.join(map(constant, test.value))})"
    if test.value is None:
        return f"{name} IS {'NOT ' * (test.operator == 'is present')}NULL"
    value = test.value if test.is_bare and not is_word else constant(test.value)
    return f"{name} {test.operator} {value}"
