"""What a study compares, from Python or from a TOML file."""

import copy
import inspect
import os
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ruleprune import PrunedRegressor
from ruleprune.binning.cuts import METHODS
from ruleprune.binning.discretizer import Discretizer
from ruleprune.core.task import CLASSIFICATION, REGRESSION, Task, find_task
from ruleprune.core.values import is_number
from ruleprune.errors import (
    InputError,
    LimitError,
    RulePruneError,
    check_choice,
    check_count,
    listing,
)
from ruleprune.experiments.cells import Scoring
from ruleprune.experiments.recipes import CUTS, OWN_POLICY, Recipe, build_recipe, check_policy
from ruleprune.experiments.settings import about, check_flag, check_keys, named_parts, own_name
from ruleprune.experiments.tables import Split, StudyTable, load_table, outer_splits, table_name
from ruleprune.files import FilePath, read_text
from ruleprune.plugins import construct
from ruleprune.ranking.lookup import OF_ROWS, check_ranking, resolve_ranking
from ruleprune.ranking.ranking import Ranking
from ruleprune.sources.estimator import RuleClassifier
from ruleprune.sources.inducing import (
    ENSEMBLES,
    induce_rules,
    load_source,
    with_declared_directions,
)
from ruleprune.text.display import counted

_FILE_RANKING = re.compile(r"((?:\s*reversed:)*\s*file:)\s*(.*)", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r'"[^"\n]*\\[^"\n]*\.\w+"')
_RANKINGS, _RECIPES = ("info_gain", "mrevm", "random", "reversed:info_gain"), ("attributes", "qm")
_RANKINGS_BY_RULES = ("mrevm", "random")
_REGRESSOR = "pruned-regressor"
_FOR_THE_OTHER_TASK = {
    CLASSIFICATION: (is_regressor, "a classifier, such as 'sklearn.naive_bayes:GaussianNB'"),
    REGRESSION: (is_classifier, "a regressor, such as 'sklearn.linear_model:Ridge'"),
}
_BACKSLASHES = " In a path, write / for each backslash, or use single quotes."


class Study:
    """A design of tables × sources of rules × rankings × recipes, checked when it is made.

    Each of the four is a list, or a mapping from the names that the results will use.

    Parameters
    ----------
    tables
        Each a file, ``(X, y)``, ``(X, y, X_test, y_test)``, or a mapping of ``data`` and any of
        ``test``, ``groups``, ``folds``, ``classes`` and the options of `read_table`. ``test`` may
        be a list or a mapping of several test tables.
    sources
        Each an unfitted inducer or tree ensemble, its name, or a mapping of ``method`` and its
        arguments.
    rankings
        Each a name, a function ``f(X, y)`` or ``f(X, y, rules)``, or a list of attributes.
    recipes
        Each ``"attributes"``, ``"qm"``, ``"length"`` or ``"support"`` for a sweep,
        ``"automatic"``, ``"unpruned"``, a list of steps, or a mapping of settings.
    baselines : optional
        Classifiers of scikit-learn, given as sources are, to be scored on the same splits.
    discretise : optional
        Ways to cut numeric columns before each source and ranking sees them. Each is ``"mdl"``,
        ``"width"``, ``"frequency"``, ``"none"``, a `Discretizer`, or a mapping of its arguments.
    policy : str, optional
        The policy of every source's rules, unless a recipe names another. A set without a
        fallback gets the majority class. ``"own"`` leaves each set as its source made it.
        The default is ``"vote"``, but ``"own"`` for an `optimistic` study of one source, which
        repeats a paper's design.
    cut : {"class", "support", "order"}, optional
        How a set is cut to a size, unless a recipe says otherwise: the classes take turns to give
        their best-supported rule; by support alone; or the first rules stay. The default is
        ``"class"``, but ``"support"`` for an `optimistic` study under the sources' own policies.
    against : str, optional
        What the written tables test the other methods against, as in `Results.compare`. By
        default the first ranking, or else the first recipe.
    long_tables : bool
        Also write the tables of every method's interval, every pair, ranking and sweep.
    folds : int, default 5
        The folds of stratified cross-validation, for a table without its own.
    holdout : float, optional
        Hold out this share of the rows instead.
    repeats : int
        How often to split again, each time with another seed.
    inner_folds : int
        The folds of each training part on which a sweep's step and floor are chosen.
    sizes : list of int
        The numbers of rules at which methods are compared.
    optimistic : bool
        Also choose each sweep's step and floor on the test rows, which flatters the result.
    seed : int
    folder : str or path
        Where the files that the study names are looked for.
    task : {"classification", "regression"}
        For a number, a source may also be a `PrunedRegressor` or ``"pruned-regressor"``, the
        default recipe is ``"automatic"``, and the rules keep their own policy.

    Examples
    --------
    >>> Study(["bundled:novels-male-train"], ["drsa"], ["mrevm", "random"], ["qm", "unpruned"])
    Study of 1 table, 1 source and 3 ways to prune, in 15 cells
    """

    def __init__(
        self,
        tables: Any,
        sources: Any,
        rankings: Any = _RANKINGS,
        recipes: Any = _RECIPES,
        *,
        baselines: Any = (),
        discretise: Any = (),
        policy: Any = None,
        cut: str | None = None,
        against: str | None = None,
        long_tables: bool = False,
        folds: int | None = None,
        holdout: float | None = None,
        repeats: int = 1,
        inner_folds: int = 3,
        sizes: Iterable[int] = (2, 4, 8, 16, 32),
        optimistic: bool = False,
        seed: int = 0,
        folder: FilePath = ".",
        task: str = "classification",
    ) -> None:
        n_folds, home = _checked_folds(folds, holdout), Path(folder).resolve()
        check_count("repeats", repeats)
        check_count("seed", seed, least=0)
        check_count("inner_folds", inner_folds, least=2)
        check_flag("optimistic", optimistic)
        check_flag("long_tables", long_tables)
        sizes = _checked_sizes(sizes)
        check_choice("task", task, (CLASSIFICATION, REGRESSION))
        kind = find_task(task)
        files = list(_files_in([tables, rankings], home))
        if kind == REGRESSION:
            recipes = ["automatic"] if recipes is _RECIPES else recipes
            rankings = _RANKINGS_BY_RULES if rankings is _RANKINGS else rankings
            policy = policy or OWN_POLICY
        splitting = {"folds": n_folds, "holdout": holdout, "repeats": repeats, "seed": seed}
        entries = sources.items() if isinstance(sources, Mapping) else ()
        directed = {name for name, it in entries if isinstance(it, Mapping) and "directions" in it}
        recipes = named_parts("recipe", recipes, lambda _, it: build_recipe(it, kind), own_name)
        if any(recipe.vote_weights is not None for recipe in recipes.values()):
            kind.require_classes("vote_weights", "weighs votes for classes", "Leave it out.")
        sources = named_parts("source", sources, partial(_built_source, kind), own_name)
        if policy is None:
            policy = OWN_POLICY if optimistic and len(sources) == 1 else "vote"
        check_policy(policy, kind)
        if cut is None:
            cut = "support" if optimistic and policy == OWN_POLICY else "class"
        check_choice("cut", cut, CUTS)
        scoring = Scoring(inner_folds, sizes, optimistic, policy, kind, cut)
        tables = named_parts("table", tables, lambda _, it: load_table(it, home, kind), table_name)
        rankings = named_parts(
            "ranking", rankings, lambda _, it: _built_ranking(it, home, tables, kind), own_name
        )
        splits = {}
        for name, table in tables.items():
            with about(f"the table {name!r}"):
                splits[name] = list(outer_splits(table, n_folds, holdout, repeats, seed))
        for name, source in sources.items():
            with about(f"the source {name!r}"):
                _try_out(source, tables.values())
        self._design = Design(
            *(tables, sources, rankings, recipes, splits, directed, splitting, scoring),
            baselines=_optional_parts("baseline", baselines, partial(_built_baseline, kind)),
            discretisers=_optional_parts(
                "discretisation", discretise, partial(_built_discretiser, kind)
            ),
            writing={"against": against, "long_tables": long_tables},
            files=files,
        )
        self._design.check_names()

    def __repr__(self) -> str:
        design = self._design
        n_sources, n_ways = len(design.sources), len(design.methods())
        n_methods = n_sources * max(len(design.discretisers), 1) * n_ways + len(design.baselines)
        n_cells = sum(map(len, design.splits.values())) * n_methods
        return (
            f"Study of {counted(len(design.tables), 'table')}, {counted(n_sources, 'source')} and "
            f"{counted(n_ways, 'way')} to prune, in {counted(n_cells, 'cell')}"
        )


class Design(NamedTuple):
    """A study's checked parts, by name. `directed` are the sources that were given directions."""

    tables: dict[str, StudyTable]
    sources: dict[str, Any]
    rankings: dict[str, Any]
    recipes: dict[str, Recipe]
    splits: dict[str, list[Split]]
    directed: set[str]
    splitting: dict[str, Any]
    scoring: Scoring
    baselines: dict[str, Any]
    discretisers: dict[str, Discretizer | None]
    writing: dict[str, Any]
    files: list[Path]

    def check_names(self) -> None:
        """Refuse names that the results could not tell apart, or that stand for nothing."""
        tables = [
            it for name, table in self.tables.items() for it in table.result_names(name).values()
        ]
        for names in (tables, [*self.recipes, *self.baselines]):
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise RulePruneError(f"{listing(twice)} names two things. Give each its own name.")
        if (against := self.writing["against"]) is not None:
            ways = [name for way in self.methods() for name in (*way, " / ".join(way)) if all(way)]
            parts = [*ways, *self.recipes, *self.sources, *self.baselines, *self.discretisers]
            check_choice("against", against, dict.fromkeys(parts))

    def source_for(self, name: str, table: str) -> Any:
        """Return a source with the directions that the table declares, unless it has its own."""
        source = self.sources[name]
        own = getattr(source, "directions", None)
        if name in self.directed or not (isinstance(own, str) and own == "auto"):
            return source
        return with_declared_directions(copy.copy(source), self.tables[table].X)

    def methods(self) -> list[tuple[str, str]]:
        """Return each recipe's name with each ranking's, or with "" if it uses none."""
        return [
            (name, ranking)
            for name, recipe in self.recipes.items()
            for ranking in (self.rankings if recipe.uses_ranking else [""])
        ]


def design_of(study: Study) -> Design:
    """Return a study's parts, which are no promise to users."""
    return study._design  # noqa: SLF001


def read_study(path: FilePath) -> Study:
    """Read a TOML file whose keys are the arguments of `Study`."""
    text = read_text(path)
    advice = _BACKSLASHES if _WINDOWS_PATH.search(text) else ""
    try:
        given: dict[str, Any] = {"tables": [], "sources": [], **tomllib.loads(text)}
        _check_layout(given)
        return Study(**given, folder=Path(path).parent)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = advice or " Correct it; text needs quotes."
        raise InputError(f"is not TOML: {error}.{advice}", path) from error
    except RulePruneError as error:
        # In "data\train.csv" TOML sees a tab, and the file is then not found.
        raise InputError(f"{error}{'' if str(error).isprintable() else advice}", path) from error


def _check_layout(given: dict[str, Any]) -> None:
    keys = [name for name in inspect.signature(Study).parameters if name != "folder"]
    check_keys(given, keys)
    for section, entries in given.items():
        for key, value in entries.items() if isinstance(entries, dict) else ():
            if key in keys and not isinstance(value, str | dict):
                raise RulePruneError(
                    f"{key} stands under [{section}], but is a setting of the whole study. "
                    "Move it above the first section."
                )


def _checked_folds(folds: int | None, holdout: float | None) -> int:
    if holdout is not None and folds is not None:
        raise RulePruneError("folds and holdout are two ways to split. Give only one.")
    if holdout is not None and not (is_number(holdout) and 0 < holdout < 1):
        raise RulePruneError(f"holdout must be a share between 0 and 1, not {holdout!r}.")
    folds = 5 if folds is None else folds
    check_count("folds", folds, least=2)
    return folds


def _checked_sizes(sizes: Any) -> tuple[int, ...]:
    listed = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    for size in listed or [listed]:
        check_count("each of sizes", size)
    return tuple(sorted(set(map(int, listed))))


def _built_source(task: Task, name: str, entry: Any) -> Any:
    if isinstance(entry, str | Mapping):
        arguments = dict(entry) if isinstance(entry, Mapping) else {"method": entry}
        method = str(arguments.pop("method", name))
        # For a number, arguments under a name that is no method's are those of the usual source.
        is_usual = task == REGRESSION and isinstance(entry, Mapping) and "method" not in entry
        if method == _REGRESSOR or (is_usual and method not in ENSEMBLES and ":" not in method):
            entry = construct(PrunedRegressor, **arguments)
        else:
            entry = load_source(method, task, **arguments)
    if isinstance(entry, type) or not hasattr(entry, "fit"):
        raise RulePruneError("give the name of a method, or an unfitted estimator such as Prism().")
    is_unfit, wanted = _FOR_THE_OTHER_TASK[task]
    if isinstance(entry, BaseEstimator) and is_unfit(entry):
        raise RulePruneError(f"the study predicts {task.predicts}, so give {wanted}.")
    return entry


def _files_in(entry: Any, folder: Path) -> Iterator[Path]:
    """Yield the files that settings name, so that a later run does not write over one."""
    if isinstance(entry, Mapping | list | tuple):
        for part in entry.values() if isinstance(entry, Mapping) else entry:
            yield from _files_in(part, folder)
    elif isinstance(entry, str | os.PathLike):
        in_file = _FILE_RANKING.fullmatch(str(entry))
        if os.path.isfile(path := folder / (in_file[2] if in_file else entry)):  # noqa: PTH113
            yield path


def _optional_parts(kind: str, given: Any, build: Callable[[str, Any], Any]) -> dict[str, Any]:
    is_empty = given is None or (isinstance(given, list | tuple | Mapping) and not given)
    return {} if is_empty else named_parts(kind, given, build, own_name)


def _built_baseline(task: Task, name: str, entry: Any) -> Any:
    if (
        isinstance(entry, str)
        and ":" not in entry
        and entry.endswith(("Classifier", "Regressor", "NB", "Regression", "SVC"))
    ):
        raise RulePruneError("name its module too, as in 'sklearn.tree:DecisionTreeClassifier'.")
    model = _built_source(task, name, entry)
    if not hasattr(model, "predict"):
        raise RulePruneError(f"it cannot predict. Give {_FOR_THE_OTHER_TASK[task][1]}.")
    _try_out(model, ())
    return model


def _built_discretiser(task: Task, name: str, entry: Any) -> Discretizer | None:
    if isinstance(entry, Discretizer):
        entry = entry.get_params()
    given = {"method": name, **entry} if isinstance(entry, Mapping) else {"method": entry}
    if not isinstance(given["method"], Mapping):
        check_choice("its method", given["method"], [*METHODS, "none"])
    if given["method"] == "mdl":
        task.require_classes("mdl", "cuts where the class changes", "Give width or frequency.")
    check_count("bins", given.get("bins", 2), least=2)
    return None if given["method"] == "none" else construct(Discretizer, **given)


def _built_ranking(entry: Any, folder: Path, tables: dict[str, StudyTable], task: Task) -> Any:
    if isinstance(entry, Ranking) and not np.isnan(entry.scores).all():
        raise RulePruneError(
            "a ready-made Ranking with scores may have seen the test rows, which would flatter it. "
            "Give its method, to rank each training part; or its .attributes, if it saw none."
        )
    if callable(entry) or hasattr(entry, "fit"):
        _check_method(entry, task)
        return entry
    if not isinstance(entry, str):
        entry = resolve_ranking(entry, None, None, None)
    elif in_file := _FILE_RANKING.fullmatch(entry):
        entry = f"{in_file[1]}{folder / in_file[2]}"
    else:
        _check_method(entry, task)
        return entry
    for name, table in tables.items():
        ranked = set(resolve_ranking(entry, table.X, table.y, None))
        if unranked := [column for column in table.X if column not in ranked]:
            raise RulePruneError(f"it lacks {listing(unranked)} of the table {name!r}. Add them.")
    return entry


def _check_method(ranking: Any, task: Task) -> None:
    if (method := check_ranking(ranking)) in OF_ROWS.values():
        task.require_classes(method.__name__, remedy="Rank by the rules, as mrevm does.")


def _try_out(source: Any, tables: Collection[StudyTable]) -> None:
    """Refuse arguments that a source checks only when it is fitted, if they suit no table."""
    if getattr(source, "_parameter_constraints", None):
        source._validate_params()
    if not isinstance(source, RuleClassifier) or not tables:
        return
    for table in tables:
        sample = table.take(~table.y.duplicated().to_numpy())
        try:
            # A warning about so few rows would say nothing of the table.
            with suppress(LimitError), warnings.catch_warnings(action="ignore"):
                induce_rules(source, sample.X, sample.y)
            return
        except RulePruneError as error:
            refusal = error
    raise refusal
