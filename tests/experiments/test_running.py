import importlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ruleprune as rp
from ruleprune.experiments.cache import digest
from tests.experiments.studies import (
    Watched,
    assert_same,
    broken_ranking,
    fatal_ranking,
    fits,
    signal_table,
    wait_until,
    write_table,
)

ROOT = Path(__file__).parents[2]
SMALL = {"folds": 2, "sizes": [4]}


def test_the_seed_decides_the_figures_and_the_number_of_processes_does_not():
    def run(seed, n_jobs):
        parts = ({"t": signal_table()}, ["tree", "drsa"], ["random"], ["qm"])
        return rp.run_experiment(rp.Study(*parts, **SMALL, seed=seed), n_jobs=n_jobs)

    serial = run(0, 1)
    assert_same(serial, run(0, 2))
    assert not serial.scores["accuracy"].equals(run(1, 1).scores["accuracy"])


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(tmp_path):
    write_table(tmp_path / "t.csv", *signal_table())
    study, log, output = tmp_path / "study.toml", tmp_path / "fits.log", tmp_path / "out"
    study.write_text(
        "tables = ['t.csv']\nrecipes = ['unpruned', 'MinSupport(3)']\n[sources.watched]\n"
        f"method = 'tests.experiments.studies:Watched'\nlog = '{log}'\nwait_from = 3\n"
    )
    command = [sys.executable, "-m", "ruleprune", "experiment", study, "-o", output, "--jobs", "1"]
    with subprocess.Popen(command, cwd=ROOT) as process:
        wait_until(lambda: len(fits(log)) == 3 or process.poll() is not None)
        process.kill()
    assert len(list(output.glob("cells/*"))) == 2 * 2
    log.with_suffix(".open").touch()
    resumed = rp.run_experiment(study, output, n_jobs=1)
    assert len(fits(log)) == 3 + 3
    assert_same(resumed, rp.run_experiment(study, n_jobs=1))
    assert_same(resumed, rp.read_results(output))


def test_a_cluster_gives_the_serial_figures_though_a_worker_is_killed(tmp_path):
    distributed, psutil = pytest.importorskip("distributed"), pytest.importorskip("psutil")
    log = tmp_path / "fits.log"
    source = Watched(str(log), wait_from=5)
    study = rp.Study({"t": signal_table()}, [source], ["random"], ["qm"], folds=6, inner_folds=2)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):
        address = cluster.scheduler_address
        running = thread.submit(rp.run_experiment, study, tmp_path / "out", scheduler=address)
        wait_until(lambda: len(fits(log)) >= 5 or running.done())
        assert not running.done(), running.result()
        victim = fits(log)[4][0]
        assert victim in [nanny.pid for nanny in cluster.workers.values()]
        psutil.Process(victim).kill()
        log.with_suffix(".open").touch()
        spread = running.result()
    assert len(fits(log)) > 6 * 3
    assert len(list(tmp_path.glob("out/cells/*"))) == 6
    assert_same(spread, rp.run_experiment(study, n_jobs=1))


def test_an_address_that_is_none_is_refused():
    pytest.importorskip("distributed")
    with pytest.raises(rp.RulePruneError, match="no Dask scheduler answers at"):
        rp.run_experiment(rp.Study({"t": signal_table()}, ["tree"]), scheduler="nonsense://")


def ranking_by(sign):
    return lambda X, y, rules: sign * X.mean()


def test_only_unchanged_work_is_taken_over(tmp_path):
    (X, y), log, listed = signal_table(), tmp_path / "log", tmp_path / "order.txt"
    listed.write_text("a0, a1, a2, a3")
    base = {
        "tables": {"t": (X, y)},
        "sources": [Watched(log)],
        "rankings": {"own": ranking_by(1), "listed": f"file:{listed}"},
        "recipes": {"top": "TopQM(ranking, 2)"},
        **SMALL,
    }

    def n_fits(**changes):
        before = len(fits(log))
        study = rp.Study(**(base | changes))
        # Only the cells matter here, and the tables and plots take longer than they do.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("ruleprune.experiments.run.write_folder", lambda *_: None)
            rp.run_experiment(study, tmp_path / "out", n_jobs=1)
        return len(fits(log)) - before

    assert [n_fits(), n_fits(), n_fits(tables={"renamed": (X.copy(), y.copy())})] == [2, 0, 0]
    assert [n_fits(rankings={"own": ranking_by(1)}), n_fits(repeats=2)] == [0, 2]
    for change in [
        {"tables": {"t": (X.mask(X == 19, 18), y)}},
        {"tables": {"t": (X, y.replace("yes", "a"))}},
        {"sources": [Watched(log, wait_from=10**6)]},
        {"rankings": {"own": ranking_by(-1)}},
        {"recipes": {"top": "TopQM(ranking, 3)"}},
        {"sizes": [5]},
        {"seed": 1},
    ]:
        assert n_fits(**change) == 2, change
    listed.write_text("a1, a0, a2, a3")
    assert n_fits() == 2
    for cell in tmp_path.glob("out/cells/*"):
        cell.write_text(cell.read_text()[:50])
    assert n_fits() == 2


def test_a_scripts_own_step_is_known_again_unless_it_changes(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom ruleprune.experiments.cache import digest\nFLOOR = sys.argv[1]\n"
        "class Mine:\n    def apply(self, rules, X, y): return rules.support > int(FLOOR)\n"
        "print(digest(Mine()))\n"
    )
    first, again, changed = (subprocess.check_output([sys.executable, script, n]) for n in "334")
    assert first == again != changed


def test_a_change_to_a_module_that_a_ranking_imports_is_seen(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "rank_base.py").write_text("def scale(X): return X.std()\n")
    (tmp_path / "rank_top.py").write_text(
        "import rank_base\nrank = lambda X, y: rank_base.scale(X)"
    )
    rank = importlib.import_module("rank_top").rank
    before = digest(rank)
    (tmp_path / "rank_base.py").write_text("def scale(X): return -X.std()\n")
    assert digest(rank) != before


def test_a_failed_cell_is_recorded_and_not_kept(tmp_path):
    study = rp.Study({"t": signal_table()}, ["drsa"], [broken_ranking, "mrevm"], ["qm"], **SMALL)
    with pytest.warns(rp.RulePruneWarning, match="2 of 4 cells failed"):
        results = rp.run_experiment(study, tmp_path, n_jobs=1)
    assert results.failures["error"].tolist() == ["KeyError: 'oops'"] * 2
    assert results.failures["traceback"].str.contains("in broken_ranking").all()
    assert set(results.scores["ranking"]) == {"mrevm"}
    assert len(list(tmp_path.glob("cells/*"))) == 2
    assert "qm / broken_ranking" in repr(results)


def test_a_study_in_which_all_fails_still_says_why(tmp_path):
    study = rp.Study({"t": signal_table()}, ["drsa"], [broken_ranking], ["qm"], **SMALL)
    with pytest.warns(rp.RulePruneWarning):
        rp.run_experiment(study, tmp_path, n_jobs=1)
    assert list(rp.read_results(tmp_path).tables()) == ["Failed cells"]


def test_a_cell_that_kills_its_process_fails_alone():
    rankings = {
        "fatal": lambda X, y, rules: fatal_ranking(X, y, rules) if len(X) == 50 else X.std()
    }
    table = {"data": signal_table(), "folds": [0] * 10 + [1] * 50}
    study = rp.Study({"t": table}, ["drsa"], rankings, ["TopQM(ranking, 1)", "unpruned"])
    with pytest.warns(rp.RulePruneWarning, match="1 of 4 cells failed.*its process died"):
        results = rp.run_experiment(study, n_jobs=2)
    assert results.scores["max_rules"].isna().sum() == 3


def test_a_folder_of_other_files_is_not_written_over(tmp_path):
    table = write_table(tmp_path / "scores.csv", *signal_table())
    with pytest.raises(rp.InputError, match="holds other files"):
        rp.run_experiment(rp.Study([table], ["tree"]), tmp_path)
