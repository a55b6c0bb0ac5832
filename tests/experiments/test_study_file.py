import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ruleprune as rp
from ruleprune.cli.app import app
from ruleprune.experiments.study import read_study
from tests.experiments.studies import signal_table, write_table

EXAMPLE = Path(__file__).parents[2] / "examples" / "stylometry_study.toml"
GOOD = {"tables": "['t.csv']", "sources": "['drsa']"}


@pytest.fixture
def study_file(tmp_path):
    X, y = signal_table()
    write_table(tmp_path / "t.csv", X, y)
    write_table(tmp_path / "narrow.csv", X.drop(columns="a2"), y)
    (tmp_path / "order.txt").write_text("a0\na1\na3\n")

    def write(**settings):
        lines = [f"{key} = {value}\n" for key, value in (GOOD | settings).items()]
        (tmp_path / "study.toml").write_text("".join(lines))
        return tmp_path / "study.toml"

    return write


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("repeat", "2", "no setting 'repeat'.*'repeats'"),
        ("seed", "one", "is not TOML.*line 3"),
        ("folds", "1", "folds must be a whole number"),
        ("folds", "40", "table 't'.*at most 30 fold"),
        ("holdout", "30", "a share between 0 and 1"),
        ("holdout", "0.001", "cannot be held out"),
        ("sizes", "[4, 0]", "each of sizes"),
        ("optimistic", "'false'", "true or false"),
        ("tables", "[]", "at least one table"),
        ("tables", "['t.csv', 'other/t.csv']", "more than one table is called 't'"),
        ("tables", "['absent.csv']", "absent.csv: cannot be read"),
        ("tables", "['bundled:novels']", "novels-female-train"),
        ("tables", "[{data = 't.csv'}]", "have names"),
        ("tables", "{t = 3}", "data must be the name of a file"),
        ("tables", "{t = {data = 't.csv', tset = 't.csv'}}", "Did you mean 'test'"),
        ("tables", "{t = {data = 't.csv', test = 'narrow.csv'}}", "no column 'a2'"),
        ("tables", "{t = {data = 't.csv', groups = 'novel'}}", "groups names 'novel'"),
        ("tables", "{t = {data = 't.csv', folds = 'file:order.txt'}}", "each of the 60 rows"),
        ("sources", "['dsra']", "must be one of.*'drsa'"),
        ("sources", "{drsa = {max_lenght = 2}}", "source 'drsa'.*max_length"),
        ("sources", "{drsa = {minimal = 'strikt'}}", "minimal must be one of"),
        ("sources", "{forest = {n_estimators = -1}}", "n_estimators"),
        ("rankings", "['reversed:infogian']", "no ranking 'infogian'"),
        ("rankings", "['absent_module:f']", "cannot be imported"),
        ("rankings", "['file:order.txt']", "lacks 'a2' of the table 't'"),
        ("rankings", "[3]", "3 is no ranking"),
        ("recipes", "['atributes']", "must be one of 'attributes'"),
        ("recipes", "['MinSuport(3)']", "no step 'MinSuport'"),
        ("recipes", "['TopQM(mrevn, 3)']", "no ranking 'mrevn'"),
        ("recipes", "{r = {sweep = 'qm', automatic = true}}", "only one"),
        ("recipes", "{r = {max_rules = 5}}", "Add automatic"),
        ("recipes", "{r = {automatic = true, metric = 'speed'}}", "metric must be"),
        ("recipes", "{r = {policy = 'voting'}}", "recipe 'r': policy must be"),
    ],
)
def test_a_mistake_is_reported_before_any_work(study_file, tmp_path, key, value, message):
    with pytest.raises(rp.InputError, match=f"study.toml: .*{message}"):
        rp.run_experiment(study_file(**{key: value}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "key, value",
    [
        ("baselines", "{b = {method = 'os:mkdir', path = 'made'}}"),
        ("baselines", "{b = {method = 'numpy:savetxt', fname = 'made', X = [1]}}"),
        ("sources", "{s = {method = 'tests.experiments.studies:os.mkdir', path = 'made'}}"),
        ("sources", "{s = {method = 'pandas:ExcelWriter', path = 'made.xlsx'}}"),
        ("recipes", "['os:mkdir(made)']"),
        ("recipes", "['numpy:savetxt(made, [1])']"),
        ("recipes", "['MinQuality(os:mkdir, 1)']"),
        ("rankings", "['reversed:os:mkdir']"),
    ],
)
def test_what_is_no_plug_in_is_refused_before_it_is_called(
    study_file, tmp_path, monkeypatch, key, value
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rp.InputError, match="no plug-in|is no class"):
        read_study(study_file(**{key: value}))
    assert not list(tmp_path.glob("made*"))


def test_folds_come_from_a_column_or_a_file(study_file, tmp_path):
    X, y = signal_table()
    folds = [2] * 20 + [10] * 40
    write_table(tmp_path / "marked.csv", X.assign(part=folds), y)
    (tmp_path / "folds.txt").write_text("\n".join(map(str, folds)) + "\n\n")
    tables = "{a = {data='marked.csv', folds='part'}, b = {data='t.csv', folds='file:folds.txt'}}"
    results = rp.run_experiment(study_file(tables=tables, recipes="'unpruned'"), n_jobs=1)
    assert results.study["tables"]["a"] == results.study["tables"]["b"]
    assert results.scores["n_test"].unique().tolist() == [20, 40]


def test_the_command_prints_and_writes(study_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "new.csv", *signal_table(seed=1))
    tables = "{t = {data = 't.csv', test = 'new.csv'}, u = 't.csv'}"
    study = study_file(tables=tables, recipes="['qm']", folds=2, sizes=[4], optimistic="true")
    command = ["experiment", str(study), "--jobs", "1"]
    printed = CliRunner().invoke(app, [*command, "--report", "page.html"], catch_exceptions=False)
    for words in ["Rankings of attributes: t,", "Sweep qm: t,", "equal size", "not held-out"]:
        assert words in " ".join(printed.stdout.split())
    assert f"The predicted column is {rp.read_table('t.csv')[1].name!r} in t, u." in printed.stdout
    written = {path.name for path in tmp_path.glob("study-results/*")}
    assert written >= {"results.json", "scores.csv", "tables.md", "tables.tex", "ranks.pdf"}
    assert "qm / mrevm" in (tmp_path / "page.html").read_text()
    document = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    means = rp.read_results("study-results").summary()["mean"]
    assert [row["mean"] for row in document["chosen"]] == means.tolist()


def test_the_papers_study_needs_no_file_beside_it(tmp_path):
    (tmp_path / "copy.toml").write_bytes(EXAMPLE.read_bytes())
    expected = "Study of 2 tables, 1 source and 11 ways to prune, in 220 cells"
    assert repr(read_study(tmp_path / "copy.toml")) == expected


def test_the_papers_own_figures(shared):
    from inducers import DRSA

    folder = shared / "data" / "stylometry"
    tables = {"female": {"data": folder / "FIn.isf", "test": folder / "FTst.isf"}}
    source = DRSA("gain", "row-order")
    study = rp.Study(tables, [source], recipes=["support"], inner_folds=2, optimistic=True)
    best = rp.run_experiment(study).scores.query("protocol == 'optimistic'").iloc[0]
    assert best[["induced", "min_support", "rules", "accuracy"]].tolist() == [
        62383,
        66,
        17,
        78 / 90,
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("tables = ['t.csv']\n[sources]\ndrsa = {}\nseed = 1", "seed.*above the first section"),
        ('sources = ["drsa"]\ntables = ["C:\\Users\\t.csv"]', "single quotes"),
        ('sources = ["drsa"]\ntables = ["data\\t.csv"]', "single quotes"),
        (
            "sources = ['drsa']\n[tables.t]\ndata = 't.csv'\ntarget = 'a0'",
            "'a0' is no class column",
        ),
        ("sources = ['drsa']\n[tables.t]\ndata = 't.csv'\ntest = 't.csv'", "same rows as data"),
    ],
)
def test_slips_of_new_users(study_file, text, message):
    (path := study_file()).write_text(text)
    with pytest.raises(rp.InputError, match=message):
        read_study(path)


def test_given_folds_must_keep_groups_whole():
    table = {"data": signal_table(), "groups": [row // 2 for row in range(60)]}
    rp.Study({"t": table | {"folds": [row // 30 for row in range(60)]}}, ["drsa"])
    with pytest.raises(rp.RulePruneError, match="group of row 1 lies in more than one"):
        rp.Study({"t": table | {"folds": [0, 1] * 30}}, ["drsa"])


def test_a_scored_ranking_may_have_seen_the_test_rows():
    X, y = signal_table()
    with pytest.raises(rp.RulePruneError, match="may have seen the test rows"):
        rp.Study({"t": (X, y)}, ["drsa"], {"mine": rp.Ranking(X, [4, 3, 2, 1])})


def test_declared_directions_serve_a_source_without_its_own():
    X, y = signal_table()
    X.attrs["directions"] = dict.fromkeys(X, "gain") | {"a0": "cost"}
    sources = {
        "declared": {"method": "drsa"},
        "spelt": {"method": "drsa", "directions": X.attrs["directions"]},
        "own": {"method": "drsa", "directions": "auto"},
    }
    study = rp.Study({"t": (X, y)}, sources, recipes=["unpruned"], holdout=0.3)
    scores = rp.run_experiment(study, n_jobs=1).scores.set_index("source")
    declared, spelt, own = (
        scores.loc[[name]].select_dtypes("number").to_csv(index=False) for name in sources
    )
    assert declared == spelt != own
