from datetime import date, datetime, time, timedelta
from unicodedata import normalize

import openpyxl
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import InputError, RulePruneWarning, read_table

pytestmark = pytest.mark.filterwarnings("error::ruleprune.RulePruneWarning")

SHOPS = "shop,sales,kind\nA,10,x\nB,20,y\nC,40,x\n"
COMPOSED, DECOMPOSED = (normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def read_sheet(tmp_path):
    def read(*cells, **options):
        workbook = openpyxl.Workbook()
        for row in [("x", "class"), *((cell, "yes") for cell in cells)]:
            workbook.active.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return read_table(tmp_path / "book.xlsx", **options)[0]["x"].tolist()

    return read


@pytest.mark.parametrize(
    "footer",
    [
        "Total,70,",
        "TOTAL:,70,3",
        "Grand Total,,",
        "Summe,70,-",
        "Total,70,all",
        "Sum,70,\nMean,23,",
    ],
)
def test_totals_are_left_out_with_a_warning(read, rows, footer):
    with pytest.warns(RulePruneWarning, match="line 5 sums up the table, and is left out"):
        table = read(f"{SHOPS}{footer}\n\n")
    assert rows(*table) == rows(*read(SHOPS))


def test_a_total_in_a_column_of_numbers_or_in_the_index(read):
    for text in ("n,v,c\n1,5,0\n2,7,1\nTotal,6,1\n", ",v,c\na,5,0\nb,7,1\nAll,12,1\n"):
        with pytest.warns(RulePruneWarning, match="left out"):
            assert read(text)[0]["v"].tolist() == [5, 7]


def test_rows_that_only_look_like_totals_stay(read):
    with pytest.warns(RulePruneWarning, match="'Total' on line 5 is read as data"):
        assert len(read(SHOPS + "Total,15,y\n")[1]) == 4
    assert len(read(SHOPS + "average,70,y\n")[1]) == 4
    assert len(read(SHOPS + "Total,1,x\nD,2,x\nTotal,,y\n")[1]) == 6


@pytest.mark.parametrize(
    "text",
    [
        "# Loans\n\n| **age** | __my kind__ | `risk` |\n|--:|:-:|---|\n| 1 | a\\|b | *low* |\n"
        "| 2 | x_y*z | **high** |\n\nSource: the bank.\n",
        "age | my kind | risk\n--- | --- | ---\n1 | a\\|b | low\n2 | x\\_y\\*z | high",
    ],
)
def test_markdown(read, rows, text):
    X, y = read(text)
    assert [*X, y.name] == ["age", "my kind", "risk"]
    assert rows(X, y) == [[1, "a|b", "low"], [2, "x_y*z", "high"]]
    with pytest.raises(InputError, match="second table"):
        read(f"{text}\n\n{text}")


def test_unicode_forms_are_one_label(read):
    X, y = read(f"a,c\n{DECOMPOSED},{DECOMPOSED}\n{COMPOSED},{COMPOSED}\ntea,tea\n")
    assert X["a"].tolist() == y.tolist() == [COMPOSED, COMPOSED, "tea"]
    declared = f"@attribute a {{{COMPOSED}}}\n@attribute c {{x}}\n@data\n{DECOMPOSED},x\n"
    assert read(declared)[0]["a"].tolist() == [COMPOSED]


@pytest.mark.parametrize(("ours", "theirs"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_values_and_classes_meet_rules_in_either_unicode_form(ours, theirs):
    rules = rp.RuleSet([rp.Rule([rp.Condition("a", "=", ours)], ours)], default="no")
    X = pd.DataFrame({"a": [theirs, ours, "tea"]})
    assert rules.predict(X).tolist() == [ours, ours, "no"]
    assert rules.with_stats(X, [theirs, ours, "no"])[0].support == 2


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,200.50", "950.10"], [1200.5, 950.1]),
        (["1.200,50", "950,10", "?"], [1200.5, 950.1]),
        (["1,200", "0.5"], [1200, 0.5]),
        (["1,200", "0,5"], [1.2, 0.5]),
        (["-1,200,000", "7"], [-1_200_000, 7]),
        (["1.200.000", "1.200"], [1_200_000, 1200]),
        (["1 200", "3\xa0400", "1'000.5"], [1200, 3400, 1000.5]),
        (["1,20,000", "5"], [120_000, 5]),
    ],
)
def test_numbers_whose_marks_have_one_meaning(read, read_sheet, cells, numbers):
    for separator in ",;\t":
        text = f"x{separator}c\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)
        assert read(text)[0]["x"].dropna().tolist() == numbers
    assert read_sheet(*cells)[: len(numbers)] == numbers


def test_numbers_whose_marks_have_two_meanings(read, read_sheet):
    text = 'x,c\n"1,200",a\n950,b\n'
    with pytest.raises(InputError, match=r"line 2.*'1,200'.*decimal="):
        read(text)
    assert read(text, decimal=".")[0]["x"].tolist() == [1200, 950]
    assert read(text, decimal=",")[0]["x"].tolist() == [1.2, 950]
    with pytest.raises(InputError, match=r"'1\.200'.*decimal="):
        read('x,z,c\n"1,5",1.200,a\n"2,5",3.400,b\n')
    with pytest.raises(InputError, match="decimal="):
        read_sheet(2.25, "1,200")


def test_another_column_may_settle_the_decimal_mark(read, rows):
    assert rows(*read('x,z,c\n"1,200",0.25,a\n')) == [[1200, 0.25, "a"]]
    assert rows(*read("x;z;c\n1.200;0,25;a\n")) == [[1200, 0.25, "a"]]


def test_a_table_in_a_code_fence(read, rows):
    assert rows(*read(f"```csv\n{SHOPS}```\n")) == rows(*read(SHOPS))


def test_stored_numbers_beside_decimal_commas_as_text(read_sheet):
    assert read_sheet(1.234, "1,5", 7, "1,200") == [1.234, 1.5, 7, 1.2]


# The right side is what Weka prints in the zone UTC; None is refused.
@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yy-MM-dd", "1999-01-02", "1999-01-02"),
        ("y-M-d", "99-1-2", "1999-01-02"),
        ("HH:mm", "13:05", "1970-01-01 13:05"),
        ("MM-dd", "03-01", "1970-03-01"),
        ("ss.SSS", "07.5", None),
        ("ss.S", "07.123", "1970-01-01 00:00:07.123"),
        ("hh:mm", "12:30", "1970-01-01 00:30"),
        ("hh:mm a", "12:30 PM", "1970-01-01 12:30"),
        ("yyyyMMddHHmm", "202001021304", "2020-01-02 13:04"),
        ("yyyy-DDD", "2020-060", "2020-02-29"),
        ("EEE, d MMM yyyy", "Wed, 4 July 2001", "2001-07-04"),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 12:00 PST", "2020-07-01 20:00"),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 12:00 CET", "2020-07-01 11:00"),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 12:00 GMT+02:00", "2020-07-01 10:00"),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 12:00 -0500", "2020-07-01 17:00"),
        ("yyyy-MM-dd HH:mmX", "2020-07-01 12:00+02", "2020-07-01 10:00"),
        ("ss.SSS", "07.1234", None),
        ("yyyy-MM-dd", "2020-02-30", None),
    ],
)
def test_arff_dates_as_weka_reads_them(read, pattern, cell, moment):
    text = f'@attribute t date "{pattern}"\n@attribute c {{x}}\n@data\n"{cell}",x\n{{1 x}}\n'
    if moment is None:
        with pytest.raises(InputError, match=r"line 4.*date pattern"):
            read(text)
    else:
        assert read(text)[0]["t"].tolist() == [pd.Timestamp(moment), pd.Timestamp(0)]


def test_arff_years_of_two_digits_lie_within_80_years_back_and_20_ahead(read):
    years = [date.today().year + step for step in (-79, 0, 19)]
    text = "@attribute t date yy\n@attribute c {x}\n@data\n"
    assert read(text + "".join(f"{y % 100:02},x\n" for y in years))[0].t.dt.year.tolist() == years


def test_arff_escapes_as_weka_reads_them(read):
    X, _ = read("@attribute t string\n@attribute c {x}\n@data\n'\\101\\7x\\477\\b\\%\\8',x\n")
    assert X["t"].tolist() == ["A\ax'7\b%8"]


@pytest.mark.parametrize("cell", [2**53 + 1, -(2**63), 2**63, 10**30 + 1, f"{2**53 + 1:,}"])
@pytest.mark.parametrize("other", ["1", "?"])
def test_whole_numbers_that_floats_cannot_hold(read, cell, other):
    text = f'x,c\n"{cell}",a\n{other},b\n'
    assert int(read(text)[0]["x"][0]) == int(str(cell).replace(",", ""))
    assert read(text, nominal=["x"])[0]["x"][0] == str(cell)


def test_the_limit_on_a_whole_number(read):
    with pytest.raises(InputError, match="line 2.*limit of 38 digits"):
        read(f"x,c\n{10**38},a\n1,b\n")


@pytest.mark.parametrize("cells", [pd.array([2**53 + 1, None]), pd.array([2**63 + 1, 1], "UInt64")])
def test_large_whole_numbers_in_parquet(tmp_path, cells):
    pd.DataFrame({"x": cells, "c": ["a", "b"]}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet")[0]["x"].tolist() == cells.tolist()


def test_a_tsv_name_in_capitals_chooses_tabs(write, rows):
    assert rows(*read_table(write("a, b,\tc\nx, y,\tz\n", "T.TSV"))) == [["x, y,", "z"]]


def test_excel_writes_control_characters_as_codes(read_sheet):
    cells = read_sheet("a_x000D_\nb", "a\nb", "c_x000D_", "d_x0041_")
    assert cells == ["a\nb", "a\nb", "c", "d_x0041_"]


def test_durations(read_sheet, tmp_path):
    spans = [timedelta(hours=26), timedelta(seconds=90.5), timedelta(hours=-1)]
    assert read_sheet(*spans, time(1, 30)) == [*spans, timedelta(minutes=90)]
    with pytest.raises(InputError, match=r"line 5.*no duration"):
        read_sheet(*spans, datetime(2020, 1, 1))
    frame = pd.DataFrame({"x": [*spans, None], "c": "a"})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        assert read_table(tmp_path / name)[0]["x"].tolist() == [*spans, pd.NaT]


def test_the_limit_on_a_cell(read):
    assert len(read(f"a,c\n{'x' * 131_072},y\n")[0]["a"][0]) == 131_072
    with pytest.raises(InputError, match=r"line 2.*limit of 131,072 characters"):
        read(f"a,c\n{'x' * 131_073},y\n")
