"""What a study found."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from ruleprune.core.ruleset import RuleSet
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.experiments import comparing, display, documents
from ruleprune.experiments.comparing import At, figure_of, score_name
from ruleprune.experiments.scores import unpacked_rules
from ruleprune.experiments.stored import COLUMNS, FACTORS, ResultTables, dump_results, parse_results
from ruleprune.files import FilePath, naming, read_text, write_text
from ruleprune.metrics.stats import Friedman
from ruleprune.text.display import html_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RESULTS_FILE = "results.json"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(ResultTables):
    """The result of `run_experiment`: tidy tables, and what made them.

    A method is a source, a ranking and a recipe. The argument `at` picks its figure: ``"chosen"``
    for the size that its recipe chose, one of the study's sizes for its best set of at most so
    many rules, or ``"area"`` for the mean over the logarithm of those sizes. `metric` is any
    of `evaluate`, such as ``"mcc"``, ``"auc"``, ``"recall:CLASS"`` or ``"ordinal_mae"``; by default
    accuracy, or R² for a number. It may also be ``"abstained"``, ``"rules"``, ``"conditions"``,
    ``"attributes"`` or ``"seconds"``; or a function ``f(y_true, y_pred)``, of which more is better
    unless its name ends in ``error``, ``loss`` or ``deviance``, or it has ``lower_is_better``.

    Attributes
    ----------
    scores : DataFrame
        A row for each split, method, protocol and budget. ``max_rules`` is missing where the
        recipe chose the size, and ``ranking`` is empty where it uses none.
    sweeps : DataFrame
        A row for each step of each sweep.
    rankings : DataFrame
        A row for each attribute of each ranking of each split.
    failures : DataFrame
        A row for each cell that failed, with its ``error`` and ``traceback``.
    recalls : DataFrame
        A row for each class of each row of `scores`.
    times : DataFrame
        A row for each cell, with its ``seconds``. These alone vary from run to run.
    folds : DataFrame
        A row for each test row of each split: its ``row`` in its table, and its ``truth``.
    outputs : DataFrame
        What `predictions` and `rule_sets` unpack.
    study : dict
        The settings, with each table's ``target`` column and a digest of it.
    versions : dict
        The versions of Python and of the libraries.

    Examples
    --------
    >>> from ruleprune import Study, load_novels, run_experiment
    >>> study = Study({"female": load_novels()}, ["tree"], recipes={"all": []}, sizes=[2, 4])
    >>> results = run_experiment(study)
    >>> results.scores[["recipe", "protocol", "max_rules"]]
      recipe protocol  max_rules
    0    all   honest       <NA>
    1    all   honest          2
    2    all   honest          4
    >>> results.summary(at=2)["rules"].tolist()
    [2.0]
    """

    def select(self, **names: str | Iterable[str]) -> Self:
        """Return the results of some tables or methods, to be summarised and tested alone.

        Each of ``table``, ``source``, ``discretisation``, ``recipe``, ``ranking`` and ``method``
        takes a name or several. The ranking "" keeps the recipes that use none, and the source ""
        keeps the baselines, whose names count as recipes.
        """
        cells = pd.concat([self.scores[FACTORS], self.failures[FACTORS]]).drop_duplicates()
        tables = pd.concat([self.scores["table"], self.failures["table"]]).unique().tolist()
        cells = every = cells.assign(method=comparing.method_names(cells))
        for key, given in names.items():
            check_choice("what to select by", key, ["table", *every])
            chosen = [given] if isinstance(given, str) else list(given)
            for name in chosen:
                check_choice(key, name, tables if key == "table" else every[key].unique().tolist())
            if key == "table":
                tables = chosen
            else:
                cells = cells[cells[key].isin(chosen)]
        if not (len(cells) and tables):
            raise RulePruneError("no method has all of these names. Select by fewer.")

        def part(rows: pd.DataFrame) -> pd.DataFrame:
            rows, keys = rows[rows["table"].isin(tables)], [key for key in FACTORS if key in rows]
            rows = rows.merge(cells[keys].drop_duplicates(), on=keys) if keys else rows
            return rows.reset_index(drop=True)

        return replace(self, **{name: part(getattr(self, name)) for name in COLUMNS})

    def summary(self, at: At = "chosen", metric: Any = None) -> pd.DataFrame:
        """Return each table's, method's and protocol's ``mean``, with a 95% interval.

        The interval is the corrected resampled t's or, on one set of test rows, Wilson's.
        """
        metric = figure_of(self, metric)
        return comparing.summary(comparing.split_scores(self, at, metric), metric)

    def matrix(self, at: At = "area", metric: Any = None) -> pd.DataFrame:
        """Return the honest means, tables by methods; NaN where a method failed on a split."""
        metric = figure_of(self, metric)
        means = comparing.table_means(comparing.split_scores(self, at, metric))
        return means.rename_axis(columns=score_name(at, metric))

    def compare(
        self,
        at: At = "area",
        metric: Any = None,
        *,
        against: str | None = None,
        rope: float | None = None,
    ) -> pd.DataFrame:
        """Test the honest differences of methods, with Holm's adjustment.

        Over all the tables, where ``table`` is empty, the test is Wilcoxon's. Within a table it is
        the corrected resampled t-test or, for accuracy on one set of test rows, McNemar's.

        Parameters
        ----------
        at, metric
        against : str, optional
            A method, ranking, recipe, source, discretisation or baseline. Each method that has it
            is tested against those that differ in nothing else, and so within its source, and
            against the baselines. Holm adjusts over the tests of one such method. By default
            every pair is tested, which leaves little power.
        rope : float, optional
            The largest difference that does not matter in practice. With this or `against`, there
            are Bayesian tests too. It is 0.01 by default, and 0 for sizes and times.

        Returns
        -------
        DataFrame
            The ``difference``, ``first`` minus ``second``, with ``p`` and ``p_holm``; the first's
            ``wins``, ``ties`` and ``losses``; the effect sizes ``rank_biserial`` and ``cohen_d``,
            which are positive where it is better; any ``p_better``, ``p_rope`` and ``p_worse``; and
            the name of the ``score``.
        """
        metric = figure_of(self, metric)
        return comparing.pairs(self, at, metric, against, rope)

    def friedman(self, at: At = "area", metric: Any = None) -> Friedman:
        """Return ``ranks``, ``statistic``, ``p``, ``critical_difference`` and ``n_tables``."""
        metric = figure_of(self, metric)
        test = comparing.friedman(self.matrix(at, metric), metric)
        if test is None:
            raise RulePruneError(
                "Friedman's test needs three methods that all finished on two tables. Add tables "
                "or methods, or use compare()."
            )
        return test._replace(ranks=test.ranks.rename_axis("method").rename(score_name(at, metric)))

    def predictions(self, at: At = "chosen") -> pd.DataFrame:
        """Return each method's honest labels, as text, or numbers; the index is `folds`.

        None is an abstention, and NaN a cell that failed.
        """
        return comparing.predictions(self, at)

    def rule_sets(self, at: At = "chosen") -> dict[tuple[str, str, int, int], RuleSet | None]:
        """Return the pruned sets that were tested, by table, method, repeat and fold.

        A set of over 100,000 rules is not kept, and is None.
        """
        outputs = comparing.honest_outputs(self, at, "rule sets").query("source != ''")
        if len(outputs) and "classes" not in self.study:
            raise RulePruneError("results this old hold no rule sets. Run the study again.")
        return {
            (row.table, row.method, row.repeat, row.fold): (
                unpacked_rules(row.rule_set) if row.rule_set else None
            )
            for row in outputs.itertuples()
        }

    def ranking_stability(self) -> pd.DataFrame:
        """Return each ranking's mean ``tau``, Kendall's tau-b, between the splits of a table."""
        return comparing.stability(self)

    def ranking_correlation(self) -> pd.DataFrame:
        """Return the ``tau`` of each two rankings: their tau-b on a split, averaged over those."""
        return comparing.correlation(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return tables for people, by caption. Their cells are text; ``attrs`` has a ``note``."""
        return display.overview(self) | self.paper_tables(long=True)

    def paper_tables(
        self,
        at: At | None = None,
        metric: Any = None,
        *,
        against: str | None = None,
        rope: float | None = None,
        long: bool = False,
    ) -> dict[str, pd.DataFrame]:
        """Return the tables of a paper, in the form of `tables`.

        For each source there is a matrix of tables by methods, and the tests of `compare`. By
        default they show accuracy and rules at the chosen size and accuracy by area, and then how
        stable and how alike the rankings are. `long` adds each method's interval, all pairs, and
        every ranking and sweep.
        """
        against = against or display.usual_reference(self, self.study.get("against"))
        tables = display.tables(self, at, metric, against, rope) | display.failures(self)
        if long and len(self.scores):
            tables |= display.overview(self) | display.every_pair(self) | display.details(self)
        return tables

    def to_latex(self, at: At | None = None, metric: Any = None, **options: Any) -> str:
        """Return `paper_tables` in booktabs, with the best in bold, captions and labels."""
        return documents.latex(self.paper_tables(at, metric, **options))

    def to_markdown(self, at: At | None = None, metric: Any = None, **options: Any) -> str:
        """Return `paper_tables` as Markdown."""
        return documents.markdown(self.paper_tables(at, metric, **options))

    def plot_sizes(
        self, ax: "Axes | None" = None, *, table: str | None = None, metric: Any = None
    ) -> "Axes":
        """Draw each method's honest mean against the budget, on one table or over all of them."""
        from ruleprune.plots.experiments import plot_sizes

        metric = figure_of(self, metric)
        means = comparing.frontiers(self if table is None else self.select(table=table), metric)
        return plot_sizes(means, metric.label, metric.style == "percent", ax)

    def plot_ranks(
        self, ax: "Axes | None" = None, *, at: At = "area", metric: Any = None
    ) -> "Axes":
        """Draw the critical-difference diagram of `friedman`, and return the axes."""
        from ruleprune.plots.experiments import plot_critical_difference
        from ruleprune.plots.style import literal

        test = self.friedman(at, metric)
        ax = plot_critical_difference(test.ranks, test.critical_difference, ax)
        ax.title.set_text(f"Mean rank by {literal(str(test.ranks.name), 60)}; 1 is best")
        return ax

    def write(self, path: FilePath) -> None:
        """Write the JSON that `read_results` reads."""
        write_text(path, dump_results(vars(self)))

    def __repr__(self) -> str:
        return documents.plain_text(display.brief(self))

    def _repr_html_(self) -> str:
        return documents.html(display.overview(self)) + html_of(display.target_note(self.study))


def read_results(path: FilePath) -> Results:
    """Read the results of a study, from its output folder or from a file of `Results.write`.

    Examples
    --------
    >>> import tempfile
    >>> from ruleprune import Study, load_novels, run_experiment
    >>> study = Study({"female": load_novels()}, ["tree"], recipes={"all": []})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run_experiment(study, folder).scores.equals(read_results(folder).scores)
    True
    """
    path = Path(path, RESULTS_FILE) if Path(path).is_dir() else path
    with naming(path):
        return Results(**parse_results(read_text(path)))
