import csv
import io
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ruleprune as rp
from ruleprune.cli.app import app
from ruleprune.plugins import inducer_names


def run(line, status=0):
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def data(line):
    return json.loads(run(f"{line} --json"), parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.integers(18, 80, 300), "zone": rng.choice(["01", "02", "x"], 300)}
    )
    table["risk"] = np.where((table.age > 50) & (table.zone == "01"), "=bad", "good")
    table[:200].to_csv("train.csv", index=False)
    table[200:].to_csv("test.csv", index=False)
    run("induce train.csv -o rules.json")


def test_the_demo_prunes_for_real():
    shown = data("demo")
    assert shown["before"]["n_rules"] > 300
    assert shown["after"]["n_rules"] == len(shown["rules"]) <= 8
    assert shown["test"]["after"]["auc"] > shown["test"]["before"]["auc"] - 0.01 > 0.72


@pytest.mark.parametrize("method", [*inducer_names(), "tree"])
def test_every_method_induces(method):
    assert data(f"induce train.csv --method {method} -o made.json")["n_rules"] > 0
    assert data("evaluate made.json train.csv")["accuracy"] > 0.9


def test_prune_writes_what_it_reports():
    shown = data(
        "prune rules.json train.csv --test test.csv --max-rules 3 -o small.json --log log.csv"
    )
    assert shown["test"]["after"]["correct"] == data("evaluate small.json test.csv")["correct"] > 95
    removed = pd.read_csv("log.csv").query("action == 'removed'")
    assert {*removed.id, *rp.read_rules("small.json").ids} == set(rp.read_rules("rules.json").ids)
    assert "On the 100 rows of test.csv" in run("prune rules.json train.csv --test test.csv")


def test_steps_run_in_the_stated_order_and_some_need_no_table():
    shown = data("prune rules.json --step 'MinQuality(lift, 1)' --min-support 0.05 --max-length 2")
    assert [step["step"] for step in shown["steps"]] == ["MaxLength", "MinSupport", "MinQuality"]
    assert min(rule["support"] for rule in shown["rules"]) >= 10


def test_costs_pins_and_recalls_reach_the_recipe():
    options = "--cost =bad,good=5 --min-recall =bad=0.9 --pin 0 --ordered --report page.html"
    shown = data(f"prune rules.json train.csv --test test.csv {options}")
    assert shown["after"]["policy"] == "first"
    assert 0 in [rule["id"] for rule in shown["rules"]]
    assert shown["test"]["after"]["cost"] < 0.2
    assert Path("page.html").stat().st_size


def test_predictions_keep_codes_and_stay_text_in_a_spreadsheet():
    Path("new.csv").write_text("zone,age\n01,79\n02,79\n")
    rows = list(csv.DictReader(io.StringIO(run("predict rules.json new.csv --explain --proba"))))
    assert [row["prediction"] for row in rows] == ["'=bad", "good"]
    assert rows[1]["rule"] == 'IF zone = "02" THEN risk = good'
    assert [row["prediction"] for row in data("predict rules.json new.csv")["predictions"]] == [
        "=bad",
        "good",
    ]


def test_show_rank_sweep_and_convert():
    assert data("show rules.json --measure conviction")["rules"][0]["conviction"] == "inf"
    assert "ELSE abstain" in run("show rules.json train.csv --sort support --top 1")
    assert data("rank train.csv")["ranking"] == "info_gain"
    assert data("rank rules.json")["ranking"] == "mrevm"
    curve = data("sweep rules.json train.csv --test test.csv --plot sweep.png -o sweep.csv")
    assert [step["correct"] for step in curve["steps"]] == pd.read_csv("sweep.csv").correct.tolist()
    run("convert rules.json -o rules.txt")
    assert list(rp.read_rules("rules.txt")) == list(rp.read_rules("rules.json"))


@pytest.mark.parametrize(("declared", "sign"), [("gain", "<="), ("cost", ">=")])
def test_declared_directions_apply_unless_overruled(declared, sign):
    Path("t.isf").write_text(
        "**ATTRIBUTES\n+ a: (integer)\n+ d: [no, yes]\ndecision: d\n**PREFERENCES\n"
        f"a: cost\nd: {declared}\n**EXAMPLES\n1 yes\n2 no\n0 no\n3 yes\n-1 yes\n**END\n"
    )
    assert f"IF a {sign}" in run("induce t.isf")
    assert "IF a >= 3 THEN d = yes" in run("induce t.isf --directions gain")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (
            "Age,zone,risk\n1,x,good\n",
            "evaluate rules.json t.csv",
            "t.csv: the table has no column 'age'",
        ),
        ("age,zone,risk\n1,x,good\nold,x,good\n", "evaluate rules.json t.csv", "t.csv, line 3: "),
        ("age,zone\n1,x\n", "evaluate rules.json t.csv", "no class column 'risk'"),
        ("age,risk\n", "induce t.csv", "t.csv: the table has no rows"),
        (
            "age,risk\n1,a\n2,a\n",
            "induce t.csv --method prism",
            "t.csv: the table has only one class",
        ),
        ("zone\n", "sweep rules.json train.csv --ranking file:t.csv", "lacks 1 attribute(s)"),
        ("", "show absent.json", "absent.json: cannot be read"),
        ("", "induce train.csv -o train.csv", "would be lost"),
        ("", "induce train.csv -o nowhere/r.json", "folder does not exist"),
        ("", "induce train.csv --method prism --minimal strict", "It takes nominal"),
        ("", "prune rules.json", "needs the training table"),
        ("", "prune rules.json train.csv -o rules.json", "would be lost"),
        ("age,zone,risk\n1,x,?\n", "evaluate rules.json t.csv", "t.csv: the class is missing"),
        ("", "induce train.csv --method tree --set max_depth=0", "could not be fitted"),
        ("", "predict rules.json test.csv -o out.xlsx", "End it in .csv"),
        ("", "prune rules.json train.csv --cost 5", "TRUTH,PREDICTION=COST"),
    ],
)
def test_bad_input_gets_one_clear_error(text, line, message):
    Path("t.csv").write_text(text)
    printed = run(line, status=1)
    assert printed.startswith("Error: ")
    assert message in printed


def test_help_loads_nothing_heavy():
    code = (
        "import sys, ruleprune, inducers, ruleprune.cli as cli\n"
        "try: cli.main()\n"
        "finally: print(*{'numpy', 'pandas', 'numba', 'scipy'} & set(sys.modules), end='.')"
    )
    printed = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True)
    assert "experiment" in printed.stdout
    assert printed.stdout.endswith("\n.")


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_long_work_shows_a_bar_and_ctrl_c_leaves_no_file():
    import pty

    rng = np.random.default_rng(0)
    pd.DataFrame(rng.random((30_000, 12))).add_prefix("f").assign(y=np.arange(30_000) % 2).to_csv(
        "big.csv", index=False
    )
    screen, terminal = pty.openpty()
    # A suite that was started in the background ignores SIGINT, and its children inherit that.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from ruleprune.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "induce", "big.csv", "-o", "big.json"]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        try:
            drawn = b""
            while b"Inducing rules" not in drawn:
                assert select.select([screen], [], [], 120)[0]
                drawn += os.read(screen, 4096)
            time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
    os.close(screen)
    assert not [path for path in Path().iterdir() if "big.json" in path.name]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
def test_only_a_first_run_says_that_it_compiles():
    import pty

    Path("m.txt").write_text("IF income < 5 THEN risk = high\nELSE risk = low\n")
    Path("f.csv").write_text("income,risk\n1,high\n8,low\n")
    script = "from ruleprune.cli import main; main()"
    command = [sys.executable, "-c", script, "evaluate", "m.txt", "f.csv"]
    settings = {**os.environ, "TERM": "xterm", "NUMBA_CACHE_DIR": str(Path("kernels").resolve())}
    for times in (1, 0):
        screen, terminal = pty.openpty()
        subprocess.run(command, stderr=terminal, env=settings, check=True)
        os.write(terminal, b"done")
        drawn = b""
        while not drawn.endswith(b"done"):
            drawn += os.read(screen, 4096)
        os.close(terminal)
        os.close(screen)
        assert drawn.count(b"Compiling") == times


def test_typed_rules_find_their_class_column_wherever_it_stands():
    Path("m.txt").write_text("IF income < 5 THEN risk = high\nELSE risk = low\n")
    Path("f.csv").write_text("risk,income\nhigh,1\nhigh,2\nlow,8\n")
    assert data("evaluate m.txt f.csv")["correct"] == 3
    Path("new.csv").write_text("income,note\n1,12\n9,13\n1,n.a.\n9,14.5\n")
    assert run("predict m.txt new.csv").split()[1:3] == ["1,high", "2,low"]
    assert data("show m.txt f.csv --policy vote --weights lift")["rules"][0]["weight"] == 1.5


def test_the_order_of_the_classes_can_be_given():
    Path("m.csv").write_text("x,y\n1,low\n2,medium\n3,high\n")
    assert "has no order" in CliRunner().invoke(app, "induce m.csv").stderr
    assert "IF x >= 2 THEN y >= medium" in run("induce m.csv --classes low,medium,high")
