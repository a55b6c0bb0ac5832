"""`run_experiment`: planning a study's cells, running those that are left, and saving them."""

import platform
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.errors import RulePruneError, RulePruneWarning, check_count, warn
from ruleprune.experiments import comparing, documents
from ruleprune.experiments.cache import Found, Store, digest, with_referent
from ruleprune.experiments.cells import Cell, Scoring, run_cell
from ruleprune.experiments.folds import Fold
from ruleprune.experiments.recipes import Recipe
from ruleprune.experiments.results import RESULTS_FILE, Results
from ruleprune.experiments.settings import own_name
from ruleprune.experiments.stored import COLUMNS, tidy_frame
from ruleprune.experiments.study import Design, Study, design_of, read_study
from ruleprune.experiments.tables import Split, StudyTable
from ruleprune.files import FilePath, note_input, protecting_inputs, write_text
from ruleprune.io.jsondata import as_json
from ruleprune.io.spreadsheet import csv_text
from ruleprune.progress import track
from ruleprune.ranking.approximations import rising_classes
from ruleprune.text.display import counted

_CONNECT_SECONDS = 10
_DIED = "its process died, perhaps for want of memory. Use fewer jobs, or induce fewer rules."


@dataclass(frozen=True, eq=False)
class Job:
    """The cells that share the rules of one split, source and discretisation."""

    table: str
    split: Split
    source: Any
    discretiser: Any
    cells: list[Cell]
    scoring: Scoring

    def run(self, table: StudyTable, store: Store | None = None) -> dict[str, Found]:
        """Return what each cell found, by its key, saving each as it ends."""
        fold, done = Fold(table, self.split, self.source, self.discretiser), {}
        for cell in self.cells:
            try:
                with warnings.catch_warnings():
                    # That a small set loses a class shows in its scores.
                    warnings.simplefilter("ignore", RulePruneWarning)
                    done[cell.key] = run_cell(fold, cell, self.scoring)
            except Exception as error:
                kind = "" if isinstance(error, RulePruneError) else f"{type(error).__name__}: "
                done[cell.key] = _failure(f"{kind}{error}", traceback.format_exc())
            if store:
                store.save(cell.key, done[cell.key])
        return done


Tables = dict[str, StudyTable]
Done = Iterator[dict[str, Found]]


def run_locally(jobs: list[Job], tables: Tables, store: Store | None, n_jobs: int) -> Done:
    """Yield what each job found, as it ends. A cell that kills its process fails alone."""
    n_jobs = min(joblib.effective_n_jobs(n_jobs), max(len(jobs), 1))
    seen: set[str] = set()
    try:
        for done in _in_processes(jobs, tables, store, n_jobs):
            seen.update(done)
            yield done
    except BrokenProcessPool:
        for job in jobs:
            if cells := [cell for cell in job.cells if cell.key not in seen]:
                yield _alone(replace(job, cells=cells), tables, store)


def _in_processes(jobs: list[Job], tables: Tables, store: Store | None, n_jobs: int) -> Done:
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    return parallel(joblib.delayed(job.run)(tables[job.table], store) for job in jobs)


def _alone(job: Job, tables: Tables, store: Store | None) -> dict[str, Found]:
    """Run a job with none beside it and, if its process dies, each half of it."""
    done = {cell.key: found for cell in job.cells if (found := store and store.load(cell.key))}
    cells = [cell for cell in job.cells if cell.key not in done]
    try:
        (found_now,) = _in_processes([replace(job, cells=cells)], tables, store, 2)
        return done | found_now
    except BrokenProcessPool:
        if len(cells) < 2:
            return done | {cell.key: _failure(_DIED) for cell in cells}
    for half in (cells[: len(cells) // 2], cells[len(cells) // 2 :]):
        done |= _alone(replace(job, cells=half), tables, store)
    return done


def run_on_cluster(jobs: list[Job], tables: Tables, store: Store | None, address: str) -> Done:
    """Yield what each job found. It is saved here, since workers may not share this disk."""
    with _client(address) as client:
        from distributed import KilledWorker, as_completed

        # Unlike scattered data, a job's result is made again when its worker is lost.
        sent = {name: client.submit(_same, table, pure=False) for name, table in tables.items()}
        job_of = {client.submit(Job.run, t, sent[t.table], pure=False): t for t in jobs}
        for future in as_completed(job_of, loop=client.loop):
            try:
                done = future.result()
            except KilledWorker:
                done = {cell.key: _failure(_DIED) for cell in job_of[future].cells}
            except Exception as error:
                raise RulePruneError(
                    f"the cluster at {address} failed ({error!r}). Check that it runs and has this "
                    "ruleprune and your own modules, and run the study again to resume it."
                ) from error
            for key, found in done.items():
                if store:
                    store.save(key, found)
            yield done


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise RulePruneError("a cluster needs Dask. Install ruleprune[dask].") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RulePruneError(
            f"no Dask scheduler answers at {address!r} ({error}). Give its address as "
            "tcp://HOST:PORT."
        ) from error


def _same(table: StudyTable) -> StudyTable:
    return table


def _failure(error: str, trace: str = "") -> Found:
    return {"failures": [{"error": error, "traceback": trace}]}


def write_folder(results: Results, folder: Path) -> None:
    """Write the results, their tables as CSV, Markdown and LaTeX, and their plots."""
    results.write(folder / RESULTS_FILE)
    points: list[Any] = ["chosen", *comparing.sizes_of(results.scores), "area"]
    frames = {name: getattr(results, name) for name in COLUMNS if name != "outputs"}
    frames["summary"] = pd.concat([results.summary(at).assign(at=at) for at in points])
    frames["pairs"] = results.compare()
    frames["stability"] = results.ranking_stability()
    frames["correlation"] = results.ranking_correlation()
    if len(results.outputs):
        frames["predictions"] = results.predictions().reset_index(allow_duplicates=True)
    for name, frame in frames.items():
        write_text(folder / f"{name}.csv", csv_text(frame.reset_index(drop=True)))
    tables = results.paper_tables(long=results.study.get("long_tables", False))
    write_text(folder / "tables.md", documents.markdown(tables))
    write_text(folder / "tables.tex", documents.latex(tables))
    _write_plots(results, folder)


def _write_plots(results: Results, folder: Path) -> None:
    from ruleprune.plots.experiments import figure_size
    from ruleprune.plots.style import save_plot

    size = figure_size(comparing.method_names(results.scores).nunique())
    plots: dict[str, Any] = {"sizes.pdf": results.plot_sizes, "ranks.pdf": results.plot_ranks}
    for name, draw in plots.items():
        # A study may be too small for a plot, and must then not keep that of an earlier run.
        (folder / name).unlink(missing_ok=True)
        with suppress(RulePruneError):
            save_plot(draw, folder / name, size)


_LIBRARIES = ("ruleprune", "numpy", "pandas", "scipy", "scikit-learn", "numba")

_BY_NAME = ("policy", "vote_weights", "sweep", "metric")

Labels = dict[str, Any]


def run_experiment(
    study: Study | FilePath,
    output: FilePath | None = None,
    *,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> Results:
    """Run a study. Its figures depend on its seed, and not on where or in how many goes it runs.

    Rules, rankings, steps and floors are fitted on each split's training part. A cell that fails
    is listed in the results' ``failures``, with a warning, and the others go on.

    Parameters
    ----------
    study : Study, or the path of a TOML file
    output : str or path, optional
        A folder for the results and their tables. Cells are saved there as they end, and a later
        run takes over those whose rows, settings and library versions are unchanged.
    n_jobs : int
        The number of local processes; by default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the work.

    Examples
    --------
    >>> from ruleprune import load_novels
    >>> study = Study({"female": load_novels()}, ["tree"], ["info_gain"], ["qm"], optimistic=True)
    >>> run_experiment(study).summary()[["method", "protocol"]]
               method    protocol
    0  qm / info_gain      honest
    1  qm / info_gain  optimistic
    """
    if n_jobs != -1:
        check_count("the number of jobs, unless it is -1,", n_jobs)
    if not isinstance(study, Study | str | PathLike):
        raise RulePruneError(f"give a Study or the path of a TOML file, not {study!r}.")
    with protecting_inputs(cache=None if output is None else Path(output, "cells")):
        design = design_of(study if isinstance(study, Study) else read_study(study))
        for path in design.files:
            note_input(path)
        results, n_cells = _run(design, output, n_jobs, scheduler)
    if len(results.failures):
        warn(
            f"{len(results.failures):,} of {counted(n_cells, 'cell')} failed, the first with: "
            f"{results.failures['error'].iloc[0]}\nThe table of failures has the tracebacks."
        )
    return results


def _run(
    design: Design, output: FilePath | None, n_jobs: int, scheduler: str | None
) -> tuple[Results, int]:
    """Return the results, and the number of cells."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    tables = {name: digest(table) for name, table in design.tables.items()}
    plan = list(_plan(design, tables, versions))
    store = None if output is None else Store(output)
    keys = [cell.key for job, _ in plan for cell in job.cells]
    done = {key: found for key in keys if (found := store and store.load(key))}
    jobs = [
        replace(job, cells=left)
        for job, _ in plan
        if (left := [cell for cell in job.cells if cell.key not in done])
    ]
    if scheduler is None:
        ending = run_locally(jobs, design.tables, store, n_jobs)
    else:
        ending = run_on_cluster(jobs, design.tables, store, scheduler)
    for found_now in track(ending, "Running the study", len(jobs), logged=True):
        done |= found_now
    labels = [each for _, of_job in plan for each in of_job]
    cells = [done[key] for key in keys]
    frames = {name: _gathered(name, design, labels, cells) for name in COLUMNS if name != "folds"}
    frames["folds"] = _folds(design)
    results = Results(**frames, study=_described(design, tables), versions=versions)
    if output is not None:
        write_folder(results, Path(output))
    return results, len(keys)


def _plan(
    design: Design, tables: dict[str, str], versions: dict[str, str]
) -> Iterator[tuple[Job, list[Labels]]]:
    """Yield a job for each split and source, with the labels of its cells' rows."""
    methods = {
        (recipe, ranking): (design.recipes[recipe], design.rankings.get(ranking))
        for recipe, ranking in design.methods()
    }
    digests = {name: digest([how, with_referent(by)]) for name, (how, by) in methods.items()}
    baselines = {name: digest(model) for name, model in design.baselines.items()}
    for table, splits in design.splits.items():
        built = {name: design.source_for(name, table) for name in design.sources}
        fitting = {
            (source, name): digest([built[source], discretiser])
            for source in built
            for name, discretiser in (design.discretisers or {"": None}).items()
        }
        for split in splits:
            common = digest([tables[table], split, design.scoring, versions])
            place = {"table": table, "repeat": split.repeat, "fold": split.fold}
            place |= {"split": split.kind, "seed": split.seed}
            for (source, cut), fitted in fitting.items():
                cells = [
                    Cell(digest([common, fitted, digests[it]]), *methods[it]) for it in methods
                ]
                own = place | {"source": source, "discretisation": cut}
                labels = [own | {"recipe": recipe, "ranking": by} for recipe, by in methods]
                made = built[source], design.discretisers.get(cut)
                yield Job(table, split, *made, cells, design.scoring), labels
            for name, model in design.baselines.items():
                cells = [Cell(digest([common, baselines[name]]), None, None)]
                own = place | {"source": "", "discretisation": "", "recipe": name, "ranking": ""}
                yield Job(table, split, model, None, cells, design.scoring), [own]


def _gathered(name: str, design: Design, labels: list[Labels], cells: list[Found]) -> pd.DataFrame:
    """Return a tidy table. What is not about one test table is listed under each."""
    rows = [
        own | row | {"table": table}
        for own, found in zip(labels, cells, strict=True)
        for test, table in design.tables[own["table"]].result_names(own["table"]).items()
        for row in found.get(name, ())
        if row.get("test", test) == test
    ]
    blanks = {key: "" if kind == "str" else None for key, kind in COLUMNS[name].items()}
    frame = tidy_frame(name, {key: [row.get(key, blanks[key]) for row in rows] for key in blanks})
    # Recipes share their rankings.
    return frame.drop_duplicates(ignore_index=True) if name == "rankings" else frame


def _folds(design: Design) -> pd.DataFrame:
    """Return the test rows of each split, with their classes as the training table spells them."""
    parts = []
    for name, table in design.tables.items():
        schema = table.data.schema
        for test, shown in table.result_names(name).items():
            data = Dataset.labelled(
                schema, *(table.tests[test] if table.tests else (table.X, table.y))
            )
            truth = schema.task.decode(data.classes, data.truth).astype(object).astype(str)
            for split in design.splits[name]:
                rows = np.arange(len(data)) if table.tests else np.flatnonzero(split.held_out)
                place = {"table": shown, "repeat": split.repeat, "fold": split.fold}
                parts.append(pd.DataFrame(place | {"row": rows, "truth": truth[rows]}))
    return pd.concat(parts, ignore_index=True).astype(COLUMNS["folds"])


def _described(design: Design, digests: dict[str, str]) -> dict[str, Any]:
    tables = {
        name: {
            "rows": len(table.y),
            "attributes": table.X.shape[1],
            "target": table.y.name,
            "digest": digests[name],
        }
        for name, table in design.tables.items()
    }
    parts = {
        "tables": tables,
        "sources": {name: _as_text(source) for name, source in design.sources.items()},
        "rankings": {name: _as_text(ranking) for name, ranking in design.rankings.items()},
        "recipes": {name: _settings(recipe) for name, recipe in design.recipes.items()},
    }
    parts["classes"] = {
        shown: _classes(table)
        for name, table in design.tables.items()
        for shown in table.result_names(name).values()
        if table.data.classes
    }
    parts["baselines"] = {name: _as_text(model) for name, model in design.baselines.items()}
    parts["discretise"] = {name: _as_text(it or "none") for name, it in design.discretisers.items()}
    scoring = vars(design.scoring) | {"policy": own_name(design.scoring.policy)}
    return as_json(parts | design.splitting | scoring | design.writing)


def _classes(table: StudyTable) -> dict[str, Any]:
    """Return what metrics need to know of the classes: their types, order and positive one."""
    labels, ordered = table.data.schema.classes, False
    with suppress(RulePruneError):
        labels, ordered = rising_classes(table.data), True
    plain = [label if isinstance(label, str | int | float) else str(label) for label in labels]
    positive = None if table.positive is None else str(table.positive)
    return {"labels": plain, "ordered": ordered, "positive": positive}


def _settings(recipe: Recipe) -> dict[str, Any]:
    """Return a recipe under the keys of a study file."""
    given = vars(recipe) | recipe.options | {"steps": list(map(_as_text, recipe.steps))}
    given |= {key: own_name(given[key]) for key in _BY_NAME if given.get(key)}
    given["tune"] = {key: list(map(repr, values)) for key, values in recipe.tune.items()}
    idle = ("options", "floor") if recipe.sweep else ("options", "floor", "max_steps")
    settings = {key: value for key, value in given.items() if value and key not in idle}
    return settings if recipe.floor else settings | {"floor": False}


def _as_text(part: Any) -> str:
    """Return an object's own spelling, but not one with its address, which varies."""
    return own_name(part) if isinstance(part, str) or " at 0x" in repr(part) else repr(part)
