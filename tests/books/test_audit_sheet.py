import csv
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font
from typer.testing import CliRunner

import ruleprune as rp
from ruleprune.cli.app import app

X = pd.DataFrame({"amount": range(10)})
y = 1 * (X.amount > 7)
SHEET = [
    ["Rules of the café"],
    [],
    ["id", "condition", "priority", "enabled", "reason"],
    ["R-1", "amount > 8", "2", "yes", "two\nlines"],
    [],
    ["R-2", "amount > 1", "3", "no", ""],
    ["R-3", "amount > 5", "1", "yes", "007"],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, rows=SHEET, separator=","):
    if name.endswith(".csv"):
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)
        return name
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "=1+1"
    tab = workbook.create_sheet("Book")
    for row in rows:
        tab.append([cell or None for cell in row])
    tab["B4"].font, tab.column_dimensions["B"].width = Font(italic=True), 44
    workbook.save(name)
    return name


def cells(name, separator=","):
    if name.endswith(".csv"):
        with Path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=separator))
    rows = openpyxl.load_workbook(name).worksheets[-1].values
    return [["" if cell is None else str(cell) for cell in row] for row in rows]


def audited(name):
    return rp.audit(rp.read_rules(name, data=(X, y), positive=1), X, y, value="amount")


@pytest.mark.parametrize("source", ["book.csv", "book.xlsx"])
@pytest.mark.parametrize("target", ["out.csv", "out.xlsx"])
def test_the_sheet_comes_back_as_it_was_with_the_audit_beside_it(source, target):
    audit = audited(save(source))
    audit.write(target, kept=audit.rules[["R-3"]])
    rows = cells(target)
    assert audit.disabled == ("R-2",)
    for row, original in zip(rows, SHEET, strict=True):
        assert row[: len(original)] == original
    assert rows[2][5:9] == ["kept", "verdict", "reason (audit)", "fired"]
    assert [rows[at][5:7] + rows[at][8:9] for at in (3, 5, 6)] == [
        ["no", "covered by R-3", "1"],
        ["", "disabled", ""],
        ["yes", "keep", "4"],
    ]
    pd.testing.assert_frame_equal(audited(target).table, audit.table)


def test_a_workbook_keeps_its_formatting_and_other_sheets():
    audited(save("book.xlsx")).write("out.xlsx")
    cover, tab = openpyxl.load_workbook("out.xlsx").worksheets
    assert (cover["A1"].value, cover["A1"].data_type) == ("=1+1", "f")
    assert tab["B4"].font.italic
    assert tab.column_dimensions["B"].width == 44
    assert (tab["J3"].value, tab["J7"].value, tab["J7"].number_format) == ("precision", 0.5, "0.0%")


def test_a_sheet_with_semicolons_gets_decimal_commas():
    audited(save("book.csv", separator=";")).write("out.csv")
    assert cells("out.csv", ";")[6][9] == "0,5"


def test_rules_from_no_sheet_get_a_plain_one_in_which_text_stays_text():
    test = [rp.Condition("amount", ">", 5)]
    rules = [rp.Rule(test, 1, name="=1+1", meta={"owner": "@me"}), rp.Rule(test, 1)]
    audit = rp.audit(rp.RuleSet(rules, default=0), X, y)
    audit.write("out.csv")
    audit.write("out.xlsx")
    heading, first, second = cells("out.csv")
    assert heading[:4] == ["name", "rule", "owner", "verdict"]
    assert first[:4] == ["'=1+1", "IF amount > 5 THEN class = 1", "'@me", "keep"]
    assert second[heading.index("overlaps_with")] == "'=1+1"
    tab = openpyxl.load_workbook("out.xlsx").active
    assert tab["A2"].value == "=1+1"
    assert "f" not in {cell.data_type for row in tab.iter_rows() for cell in row}


def test_the_book_is_not_written_over_nor_paired_with_other_rows():
    audit = audited(save("book.csv"))
    with pytest.raises(rp.RulePruneError, match="also an input"):
        audit.write(Path("book.csv").resolve())
    with pytest.raises(rp.RulePruneError, match="End it in .xlsx"):
        audit.write("out.pdf")
    save("book.csv", [*SHEET[:3], *SHEET[:2:-1]])
    with pytest.warns(rp.RulePruneWarning, match="does not hold these rules"):
        audit.write("out.csv")
    assert [row[:2] for row in cells("out.csv")[1:]] == [
        ["R-3", "amount > 5"],
        ["R-1", "amount > 8"],
    ]


def run(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def test_the_command_prints_and_writes_the_audit():
    X.assign(day=["2025-01-31", "2025-02-01"] * 5, fraud=y).to_csv("table.csv", index=False)
    command = ["audit", save("book.xlsx"), "table.csv", "--positive", "1", "--period", "day"]
    assert "1 keep, 1 covered, 1 disabled" in run(*command, "-o", "out.csv").output
    assert cells("out.csv")[6][5] == "keep"
    periods = json.loads(run(*command, "--json").output)["period_totals"]
    assert [(each["period"], each["flagged"]) for each in periods] == [
        ("2025-01", 2),
        ("2025-02", 2),
    ]
    assert "also an input" in run(*command, "-o", "table.csv").output


def test_the_command_says_which_column_it_took_for_the_labels():
    X.assign(is_mobile=y).to_csv("table.csv", index=False)
    command = ["audit", save("book.xlsx"), "table.csv"]
    assert "labels are the column 'is_mobile'" in run(*command).output
    assert "labels are the column 'is_mobile'" in run(*command, "--scan").output
    assert "No row has a label" in run(*command, "--target", "none").output


def test_the_demo_finds_that_only_the_phone_rules_decayed():
    shown = json.loads(run("demo", "--book", "--json").stdout)
    decayed = {each["name"] for each in shown["audit"]["table"] if each["verdict"] == "decayed"}
    run("demo", "--book", "--save-data", ".")
    book = pd.read_csv("payment-rules.csv", index_col="id")
    assert set(book.name[list(decayed)]) == {"Large phone order"}
    assert len(shown["rules"]) <= 10
    assert shown["test"]["after"]["value_caught"] > 0.8
