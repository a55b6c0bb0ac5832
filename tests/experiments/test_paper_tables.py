import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ruleprune as rp

KEPT = Path(__file__).with_name("results-v2.json")
MINE = "drsa / qm / mrevm"


@pytest.fixture(scope="module")
def results():
    return rp.read_results(KEPT)


def test_version_2_is_read_whole(results, tmp_path):
    results.write(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(KEPT.read_text())
    labels = results.predictions(2)
    right = labels.eq(labels.index.get_level_values("truth"), axis=0).groupby("table", sort=False)
    assert right.mean().to_numpy() == pytest.approx(results.matrix(2).to_numpy())


def test_a_selection_is_tested_alone(results):
    part = results.select(source="drsa", ranking=["mrevm", ""], table=["first", "second"])
    assert part.matrix().columns.tolist() == ["qm / mrevm", "unpruned"]
    assert part.matrix()["qm / mrevm"].equals(results.matrix()[MINE][:2])
    assert set(part.rankings["ranking"]) == {"mrevm"}
    assert (part.compare()["p"] == part.compare()["p_holm"]).all()
    with pytest.raises(rp.RulePruneError, match="source must be one of"):
        results.select(source="dsra")


def test_one_method_is_tested_within_each_source(results):
    tests, means = results.compare(against="mrevm").query("table == ''"), results.matrix("area")
    assert tests["first"].unique().tolist() == [MINE, "tree / qm / mrevm"]
    own = tests[tests["first"] == MINE].set_index("second")
    assert own.index.tolist() == ["drsa / qm / random", "drsa / unpruned", "bayes"]
    assert own["p_holm"].min() == min(3 * own["p"].min(), 1)
    for second, row in own.iterrows():
        assert row["wins"] == (means[MINE] - means[second] > 1e-9).sum()
        assert row[["p_better", "p_rope", "p_worse"]].sum() == pytest.approx(1)


def test_fewer_rules_win(results):
    row = results.compare("chosen", "rules", against=MINE).query("second == 'drsa / unpruned'")
    assert (row["difference"] < 0).all()
    assert row.iloc[0][["wins", "rank_biserial"]].tolist() == [3, 1]
    assert "unpruned" not in results.friedman("chosen", "rules").ranks.index[0]


def test_one_given_test_table_gets_mcnemars_test(results):
    labels = results.predictions().loc["given"]
    right = labels.eq(labels.index.get_level_values("truth"), axis=0)
    wins, losses = (right[MINE] > right["bayes"]).sum(), (right[MINE] < right["bayes"]).sum()
    row = results.compare("chosen", against=MINE).query("table == 'given' and second == 'bayes'")
    assert row[["test", "wins", "losses"]].to_numpy().tolist() == [["mcnemar", wins, losses]]
    assert row["p"].item() == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_stability_and_correlation_come_from_the_stored_rankings(results):
    rows = results.rankings.query("table == 'first' and source == 'tree'")
    orders = {
        key: rp.Ranking(own["attribute"], own["score"])
        for key, own in rows.groupby(["ranking", "fold"])
    }
    own, folds = results.select(table="first", source="tree"), rows["fold"].unique()
    between = [(orders["random", a], orders["random", b]) for a, b in combinations(folds, 2)]
    within = [(orders["mrevm", fold], orders["random", fold]) for fold in folds]
    found = own.ranking_stability()["tau"].iloc[-1], own.ranking_correlation()["tau"].item()
    for tau, pairs in zip(found, (between, within), strict=True):
        assert tau == pytest.approx(np.nanmean([rp.kendall_tau(*pair, ties="b") for pair in pairs]))
    assert "given" not in set(results.ranking_stability()["table"])


def test_a_sweep_that_ends_early_keeps_its_last_step(results):
    rows = results.select(table="first", method=MINE).sweeps
    short = rows[(rows["fold"] > 0) | (rows["step"] == 1)]
    table = replace(results, sweeps=short).tables()["Sweep qm: first, drsa"]["mrevm"]
    last = short.groupby("fold")["accuracy"].last()
    assert len(table) > 1
    assert float(table["(b)"].iloc[-1]) == pytest.approx(100 * last.mean(), abs=0.05)


def test_the_matrix_has_the_best_in_bold_with_ranks(results):
    means = results.select(source=["drsa", ""]).matrix("chosen").loc["first"]
    line = next(line for line in results.to_latex().splitlines() if line.startswith("first &"))
    ranks = means.round(12).rank(ascending=False)
    cells = [f"{100 * mean:.1f} ({rank:g})" for mean, rank in zip(means, ranks, strict=True)]
    assert re.findall(r"[\d.]+ \([\d.]+\)", line) == cells
    assert set(re.findall(r"\\textbf\{(.*?)\}", line)) == {cells[means.argmax()]}
    assert "Sweep" not in results.to_latex()
    assert "Sweep" in results.to_latex(long=True)


def has_latex():
    found = shutil.which("pdflatex") and shutil.which("kpsewhich")
    return (
        found and not subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode
    )


@pytest.mark.skipif(not has_latex(), reason="needs pdflatex, with booktabs")
@pytest.mark.parametrize("long", [False, True])
def test_the_latex_compiles(results, tmp_path, long):
    names = {"first": "(a_b) & 50%", "second": "[#1]", "random": "$\\x^{2}~<"}
    tables = {name: it for name, it in vars(results).items() if isinstance(it, pd.DataFrame)}
    renamed = replace(results, **{name: it.replace(names) for name, it in tables.items()})
    (tmp_path / "tables.tex").write_text(renamed.to_latex(long=long))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
        r"See \ref{tab:accuracy-at-the-chosen-size-drsa}.\input{tables}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for _ in range(2):
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout
    assert not re.search("undefined|multiply", run.stdout)
    assert long or "Overfull" not in run.stdout
