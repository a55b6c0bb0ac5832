import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ruleprune import InputError, read_table


@pytest.fixture
def workbook(tmp_path):
    def save(merged=(), **sheets):
        book = openpyxl.Workbook()
        for name, sheet_rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in sheet_rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_excel_as_people_lay_it_out(workbook, rows):
    day = datetime(2024, 1, 31)
    path = workbook(
        cover=[["Exported on Monday"]],
        loans=[
            ["Loans"],
            [],
            [None, "income", "code ", "opened", "risk"],
            [None, 1 / 3, "01", day, True],
            [],
            [None, " 2.5", "NA", None, False],
        ],
    )
    X, y = read_table(path)
    assert list(X) == ["income", "code", "opened"]
    assert rows(X, y) == [[1 / 3, "01", day, "TRUE"], [2.5, "NA", None, "FALSE"]]


def test_excel_sheets(workbook):
    path = workbook(train=[["a", "c"], [1, 2]], test=[["a", "c"], [3, 4]])
    assert read_table(path, sheet="test")[1].tolist() == [4]
    with pytest.raises(InputError, match="'train', 'test' all hold tables"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'test'"):
        read_table(path, sheet="tset")


def test_excel_numbers_beside_text_with_decimal_commas(workbook):
    path = workbook(data=[["a", "c"], [0.5, "x"], ["1,5", "y"]])
    assert read_table(path, decimal=",")[0]["a"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("cell", "message"), [("=A2*2", "cell A3 has no stored result"), ("#DIV/0!", "'#DIV/0!'")]
)
def test_excel_faults(workbook, cell, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_table(workbook(data=[["a", "c"], [1.5, "x"], [cell, "y"], [2.5, "y"]]))


def test_an_error_among_labels_is_refused_unless_it_marks_a_gap(workbook, rows):
    path = workbook(data=[["a", "c"], ["#N/A", "x"], ["#REF!", "y"], ["red", "y"]])
    with pytest.raises(InputError, match="cell A3 holds the error '#REF!'"):
        read_table(path)
    assert rows(*read_table(path, missing=["#REF!"])) == [[None, "x"], [None, "y"], ["red", "y"]]


@pytest.mark.parametrize("was_computed", [False, True])
def test_a_formula_s_zero_counts_only_if_it_was_computed(workbook, was_computed):
    path = workbook(data=[["a", "c"], [0, "x"], ["=A2*2", "y"]])
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            for blank in ("<v></v>", "<v/>", "<v />"):
                text = text.replace(blank, "<v>0</v>")
            archive.writestr(name, text.replace('fullCalcOnLoad="1"', "") if was_computed else text)
    if was_computed:
        assert read_table(path)[0]["a"].tolist() == [0, 0]
    else:
        with pytest.raises(InputError, match="cell A3 has no stored result"):
            read_table(path)


def test_a_merged_range_holds_for_all_its_cells(workbook, rows):
    grid = [["Loans"], ["town", "a", "b", "c"], ["Oslo", 1, 2, "x"], [None, 3, None, "y"]]
    path = workbook(["A1:D1", "A3:A4", "B4:C4"], data=[*grid, [None, 5, 6, "y"]])
    assert rows(*read_table(path)) == [["Oslo", 1, 2, "x"], ["Oslo", 3, 3, "y"], [None, 5, 6, "y"]]
    path = workbook(["A1:A2"], data=[["town", "pay", "c"], [None, "net", "sum"], ["Oslo", 1, "x"]])
    with pytest.raises(InputError, match="line 2: the names of the columns"):
        read_table(path)


def test_parquet_keeps_its_types(tmp_path, rows):
    frame = pd.DataFrame(
        {
            "small": np.array([1, 2], "int8"),
            "single": np.array([0.1, np.nan], "float32"),
            "money": [Decimal("0.30"), Decimal("-999")],
            "size": pd.Categorical(["big", None], ["small", "big"], ordered=True),
            "opened": pd.to_datetime(["2024-01-31T01:00+01:00", None]),
            "flag": [True, False],
            "risk": ["1", "NA"],
        },
        index=[7, 7],
    )
    frame.to_parquet(path := tmp_path / "loans.parquet")
    X, y = read_table(path)
    assert rows(X, y) == [
        [1, float(np.float32(0.1)), Decimal("0.3"), "big", pd.Timestamp(2024, 1, 31), True, "1"],
        [2, None, -999, None, None, False, "NA"],
    ]
    assert X.dtypes.tolist()[:2] == ["int64", "float64"]
    assert (X["size"].dtype, X["flag"].dtype) == (frame["size"].dtype, bool)
    X, _ = read_table(path, nominal=["small"], missing=["-999"])
    assert (X["small"].tolist(), X["money"].isna().tolist()) == (["1", "2"], [False, True])


def test_parquet_refuses_nested_columns(tmp_path):
    pd.DataFrame({"a": [[1]], "c": ["x"]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="'a' nests"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "message"), [("t.xls", "as .xlsx or as CSV"), ("t.parquet", "as Parquet")]
)
def test_other_content_under_a_binary_name(write, name, message):
    with pytest.raises(InputError, match=message):
        read_table(write("a,b\n1,2\n", name))
