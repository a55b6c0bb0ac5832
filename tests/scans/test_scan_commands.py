"""The commands give on a folder, a glob or a scanned file what they give on one small file."""

from pathlib import Path

import pandas as pd
import pytest

import ruleprune as rp
from ruleprune.datasets import PAYMENT_RULES, make_payments
from tests.cli.test_commands import data, run

PAYMENTS = make_payments(6000).sort_values("month", kind="stable", ignore_index=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.csv").write_bytes(PAYMENT_RULES.read_bytes())
    PAYMENTS.to_parquet("all.parquet")
    PAYMENTS.to_parquet("events", partition_cols="month")


def rounded(document):
    if isinstance(document, dict):
        # The interval of a change needs the rows, which a scan does not keep.
        skipped = ("low", "high") if "change" in document else ()
        return {key: rounded(each) for key, each in document.items() if key not in skipped}
    if isinstance(document, list):
        return list(map(rounded, document))
    return float(f"{document:.9g}") if isinstance(document, float) else document


@pytest.mark.parametrize(
    "line",
    [
        "evaluate book.csv {} --value amount",
        "audit book.csv {} --value amount --period paid_on --by month",
        "show book.csv {}",
        "prune book.csv {0} --test {0} --min-support 3 --step DropRedundant(data)",
    ],
)
def test_a_folder_gives_the_figures_of_one_file(line):
    assert rounded(data(line.format("events")) | {"notes": 0}) == rounded(
        data(line.format("all.parquet")) | {"notes": 0}
    )


@pytest.mark.parametrize("table", ["events/*/*.parquet", "all.parquet --scan", "all.csv --scan"])
def test_a_glob_or_a_scanned_file_is_counted_and_predicted(table):
    PAYMENTS.to_csv("all.csv", index=False)
    run(f"convert book.csv {table} -o scanned.json")
    run(f"convert book.csv {'all.csv' if 'csv' in table else 'all.parquet'} -o whole.json")
    assert str(rp.read_rules("scanned.json")) == str(rp.read_rules("whole.json"))
    run(f"predict book.csv {table} --keep mcc -o out.csv")
    assert Path("out.csv").read_text() == run("predict book.csv all.parquet --keep mcc")


def test_rules_learn_types_values_and_classes_from_the_last_file_too():
    Path("late").mkdir()
    early = pd.DataFrame({"land": ["Australia"] * 3000, "x": 1.0, "y": "no"})
    early.to_parquet("late/1.parquet")
    pd.DataFrame({"land": ["Austria"], "x": 1.5, "y": "yes"}).to_parquet("late/2.parquet")
    Path("rules.txt").write_text("land = Austria & x > 1 & x < 2 => yes\nelse no")
    run("convert rules.txt late -o rules.json")
    rules = rp.read_rules("rules.json")
    assert rules.schema["x"].dtype != "integer"
    assert (rules.support.tolist(), rules.schema.target) == ([1], "y")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("induce events", "needs one file"),
        ("sweep book.csv events", "needs one file"),
        ("prune book.csv events --validation events", "needs one file"),
        ("prune book.csv events --test-from paid_on=0.5", "--test-from does not work"),
        ("prune book.csv events --report page.html", "--report does not work"),
        ("evaluate book.csv events --nominal mc", "Did you mean 'mcc'"),
        ("evaluate book.csv events --target fruad", "Did you mean 'fraud'"),
        ("evaluate book.csv nothing/*", "names no file"),
        ("predict book.csv events", "Give -o"),
        ("predict book.csv events --explain -o out.csv", "--explain does not work"),
        ("predict book.csv all.parquet --scan -o all.parquet", "is also an input"),
        ("show book.csv --scan", "Give one"),
    ],
)
def test_what_a_scan_cannot_do_is_refused(line, message):
    assert message in run(line, 1)
