import re
import shlex
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import ruleprune as rp
from ruleprune.cli.app import app
from tests.cli.test_commands import data, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    homes = pd.DataFrame({"rooms": np.arange(100) % 5 + 1, "garden": ["yes", "no"] * 50})
    homes["price"] = 100.5 + 40 * (homes.rooms > 3) + 15 * (homes.garden == "no")
    homes.to_csv("homes.csv", index=False, sep=";", decimal=",")
    homes.to_parquet("homes.parquet")
    Path("rules.txt").write_text("rooms > 3 => 148\nelse 108")


def test_a_numeric_target_is_asked_for_and_never_guessed():
    assert rp.read_table("homes.csv")[1].dtype == "category"
    assert rp.read_table("homes.csv", task="regression")[1][:2].tolist() == [100.5, 115.5]
    assert data("show rules.txt")["classes"] == [108, 148]
    assert "--task regression" in run("induce homes.csv --linear", 1)
    assert "task must be" in run("show rules.txt --task numbers", 1)


@pytest.mark.parametrize("table", ["homes.csv", "homes.parquet --scan"])
def test_typed_rules_conclude_numbers_under_the_task(table):
    assert data(f"evaluate rules.txt {table} --task regression")["mae"] == 7.5
    assert data(f"show rules.txt {table} --task regression")["rules"][0]["mean"] == 148
    run(f"predict rules.txt {table} --task regression -o out.csv")
    assert pd.read_csv("out.csv").prediction[2:4].tolist() == [108, 148]


def test_a_stored_numeric_set_needs_no_flag():
    run("induce homes.csv --task regression --max-rules 3 -o rules.json")
    assert data("evaluate rules.json homes.csv")["r2"] > 0.99
    line = "prune rules.json homes.csv --max-rules 1 --metric absolute_error --test homes.csv"
    assert data(line)["after"]["n_rules"] == 1
    assert "R²" in run(line)
    assert "rooms" in run("predict rules.json homes.csv --explain")
    assert "holds rules for regression" in run("show rules.json --task classification", 1)


def test_a_tree_for_a_number_is_pruned_with_linear_terms():
    pd.DataFrame({"x": range(100), "y": np.arange(100) * 2.5}).to_csv("line.csv", index=False)
    run("induce line.csv --task regression --method tree --set max_depth=2 -o tree.json")
    line = "prune tree.json line.csv --linear --max-rules 1 --test line.csv"
    assert data(line)["test"]["after"]["r2"] > 0.99
    Path("classes.txt").write_text("IF rooms > 3 THEN garden = yes")
    assert "for a number" in run("prune classes.txt homes.csv --linear", 1)


def test_predict_tells_what_would_clear_a_row():
    Path("flags.txt").write_text("rooms > 3 & garden = no => flag\nelse pass")
    run("predict flags.txt homes.csv --clear --fixed garden -o out.csv")
    rows = pd.read_csv("out.csv")
    assert (rows.clear[3], "changes" in rows) == ("rooms from 4 to 3", False)
    assert data("predict flags.txt homes.csv --clear --fixed garden")["predictions"][3][
        "changes"
    ] == {"rooms": 3}
    assert "Give that too" in run("predict flags.txt homes.csv --fixed garden", 1)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_help_has_an_example_that_parses(name):
    command, shown = typer.main.get_command(app).commands[name], run(f"{name} --help")
    assert f"Example: ruleprune {name}" in shown
    assert "<bool>" not in shown and "[[" not in shown and "{RULES}" not in shown
    command.make_context(name, shlex.split(command.epilog.split("`")[1])[2:])


def test_every_command_is_in_a_group():
    shown = run("--help")
    assert "Make and shrink rules" in shown and "Commands" not in shown


def test_a_numeric_pruning_gets_its_report_without_a_ranking():
    run("prune rules.txt homes.csv --task regression --max-rules 1 --report page.html")
    assert "R²" in Path("page.html").read_text(encoding="utf-8")


def test_many_numbers_as_classes_point_to_the_task(capsys):
    pd.DataFrame({"x": range(40), "price": range(40)}).to_csv("many.csv", index=False)
    app(shlex.split("induce many.csv --method tree"), standalone_mode=False)
    assert "--task regression" in capsys.readouterr().err


def test_the_help_names_every_inducer():
    (method,) = (
        p for p in typer.main.get_command(app).commands["induce"].params if p.name == "method"
    )
    installed = {each.name for each in entry_points(group="ruleprune.inducers")}
    assert "drsa" in installed and installed <= set(re.findall(r"[\w-]+", method.help))
