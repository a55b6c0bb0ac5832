from pathlib import Path

import pandas as pd
import pytest

from ruleprune import Condition, InputError, Rule, RulePruneWarning, RuleSet, evaluate
from ruleprune.io.tables import read_table, rulelearn

SAMPLES = Path(__file__).parent / "samples"
METADATA = SAMPLES / "loans-metadata.json"
ARFF = "@relation r\n@attribute a numeric\n@attribute c {x, y}\n@data\n"
ISF = "**ATTRIBUTES\n+ a: (integer)\n+ c: [x, y]\n"
EPOCH = pd.Timestamp(0)
EXPECTED = {
    "loans.arff": [
        [12.5, "New York", "it's 5%, or so", pd.Timestamp("2024-01-31 09:30"), "high"],
        [None, "?", None, None, "low"],
        [0, "New York", "a\tb", EPOCH, "high"],
        [0, "Oslo", None, EPOCH, "low"],
    ],
    "loans.isf": [[2.5, "big", "Bonn", "1"], [None, "small", "Oslo", "3"]],
    "loans.dat": [[2.5, "O'Fallon", "high"], [None, "New York", "low"]],
    "loans-rses.tab": [[2.5, "New York", "1"], [None, None, "2"], [None, "null", "1"]],
    "loans-orange.tab": [[2.5, "very big", "4", "high"], [None, None, "2", "low"]],
    "loans.lers": [[2.5, "20..30", "high"], [None, "30..40", "low"]],
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", " \n\n")])
def test_content_decides_the_format(read, rows, name, start, line_end):
    X, y = read(start + (SAMPLES / name).read_text().replace("\n", line_end))
    assert (y.name, rows(X, y)) == ("risk", EXPECTED[name])


def test_isf_preferences_and_orders():
    X, y = read_table(SAMPLES / "loans.isf")
    assert X.attrs == {
        "directions": {"income": "gain", "size": "cost", "town": "unordered"},
        "declared": ["risk", "size", "town"],
        "class_direction": "cost",
    }
    assert y.dtype == pd.CategoricalDtype(["3", "1", "2"], ordered=True)
    assert (X["size"].cat.ordered, X["town"].cat.ordered) == (True, False)
    assert list(X["town"].cat.categories) == ["Oslo", "Bonn"]
    assert y.name == "risk"


def test_another_target_makes_the_declared_class_an_attribute():
    X, y = read_table(SAMPLES / "loans.isf", "age")
    assert (y.tolist(), X.attrs["directions"]["risk"]) == ([40, 50], "cost")


@pytest.mark.parametrize("name", ["loans.names", "loans.data"])
def test_c45(rows, name):
    X, y = read_table(SAMPLES / name)
    assert list(X) == ["income", "home town", "size", "code"]
    assert rows(X, y) == [
        [2.5, "New York", "big", "7", ">50K"],
        [None, "Bonn, Beuel", "N/A", "8", "<=50K"],
    ]
    assert (list(y.cat.categories), X["size"].cat.ordered) == ([">50K", "<=50K"], True)


def test_c50_additions(write, rows):
    names = write(
        "risk.\nrisk: low, high.\nopened: date.\nage: continuous.\nid: label.\n"
        "old := age > 60.\nattributes excluded: age.\n",
        "declared.names",
    )
    with pytest.warns(RulePruneWarning, match="'old' is a formula"):
        X, y = read_table(write("high, 2024/01/31, 70, a\n"), metadata=names)
    assert rows(X, y) == [[pd.Timestamp(2024, 1, 31), "high"]]


def test_a_fault_in_the_names_file_names_that_file(write):
    write("x, y.\na: continuous.\n\nSome prose.\n", "t.names")
    with pytest.raises(InputError, match=r"t\.names, line 4: .*format='csv'"):
        read_table(write("1,x\n", "t.data"))


@pytest.mark.parametrize(
    "text",
    [
        (SAMPLES / "loans.json").read_text(),
        "a 2.5 40 1 NA\nb NA 50 2 *\n",
        "risk,income,id,size\n1,2.5,a,NA\n2,?,b,?\n",
    ],
)
def test_rulelearn(read, rows, text):
    X, y = read(text, metadata=METADATA)
    assert rows(X, y) == [[2.5, "NA", "1"], [None, None, "2"]]
    assert X.attrs == {
        "directions": {"income": "gain", "size": "unordered"},
        "declared": ["risk", "size"],
        "class_direction": "cost",
    }
    assert y.dtype == pd.CategoricalDtype(["2", "1"], ordered=True)


def test_rulelearn_metadata_alone():
    declared = rulelearn.parse_metadata(METADATA.read_text())
    assert [column.missing_type for column in declared[1:3]] == ["mv1.5", "mv2"]
    with pytest.raises(InputError, match="metadata="):
        read_table(METADATA)


def test_json_without_metadata(read, rows):
    assert rows(*read('[{"a": 0.1, "c": true}, {"c": "01"}]')) == [[0.1, "true"], [None, "01"]]


@pytest.mark.parametrize(
    "text",
    ["a,c\ndiscrete,d\n,class\n1,x\n", "a\tc\nd\td\n\n1\tx\n", "Title\na\tc\nd\td\n\tc\n1\tx\n"],
)
def test_orange_headers(read, rows, text):
    assert rows(*read(text)) == [["1", "x"]]


def test_rows_of_letters_are_no_orange_header(read):
    assert len(read("p\tq\nc\td\nc\tm\nd\tc\n")[1]) == 3


def test_declared_weights_follow_their_rows(read, write):
    names = write("x, y.\na: continuous.\ncase weight: continuous.\n", "t.names")
    for X, y in (
        read(ARFF + "1,x\n2,y,{2.5}\n{1 y}, {3}\n"),
        read("a\tw\tc\nc\tc\td\n\tweight\tclass\n1\t1\tx\n2\t2.5\ty\n0\t3\ty\n"),
        read("1,1,x\n2,2.5,y\n0,3,y\n", metadata=names),
    ):
        assert (list(X), y.tolist()) == (["a"], ["x", "y", "y"])
        assert X.iloc[::-1].index.get_level_values("sample_weight").tolist() == [3, 2.5, 1]
        rules = RuleSet([Rule([Condition("a", ">", 0)], "y")], default="x")
        assert evaluate(rules, X, y).accuracy == pytest.approx(2.5 / 6.5)
        assert evaluate(rules, X[1:], y[1:]).accuracy == pytest.approx(2.5 / 5.5)
        assert evaluate(rules, X, y, sample_weight=1).accuracy == pytest.approx(1 / 3)


def test_isf_with_decimal_commas(read, rows):
    text = ISF + "**EXAMPLES\n0,5,\tx\n"
    assert rows(*read(text, decimal=",")) == [[0.5, "x"]]
    with pytest.raises(InputError, match="line 5: .*decimal="):
        read(text)


def test_lers_marks_are_missing_only_on_request(read, rows):
    text = "[ a d ]\n* x - y -1 x\n"
    with pytest.raises(InputError, match="line 2: the mark '\\*'.*missing="):
        read(text)
    assert rows(*read(text, missing=["*", "-"])) == [[None, "x"], [None, "y"], [-1, "x"]]


def test_lers_roles(read, rows):
    assert rows(*read("< x d a >\n[ id d a ]\n7 yes 1\n")) == [[1, "yes"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,x,{-1}\n", "line 5: the row's weight is -1"),
        (ARFF + "1,x,{heavy}\n", "line 5: .*'heavy'"),
        (ARFF.replace("numeric", "numeric {0.5}") + "1,x\n", "line 2: .*has the type"),
        (ARFF.replace("numeric", "{1, 2} {0.5}") + "1,x\n", "line 2: .*has the type"),
        (ARFF.replace("@data", "@filter a > 1\n@data") + "1,x\n", "line 4: .*'@filter"),
        (ISF + "**WEIGHTS\na: 2\n**EXAMPLES\n1 x\n", "line 4: '..WEIGHTS' is outside"),
        (ISF.replace("(integer)", "(integer), scaled") + "**EXAMPLES\n1 x\n", "flag 'scaled'"),
        ("TABLE t\nATTRIBUTES 2\na numeric 0 log\nc symbolic\nOBJECTS 1\n1 x\n", "line 3"),
        ('[{"a": 1, "a": 2, "c": "x"}]', "the key 'a' occurs 2 times"),
        ("< a d x >\n[ a d ]\n1 x\n", "for each of the 2 names"),
    ],
)
def test_nothing_unknown_is_passed_over(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,x\n2,yy\n", "line 6: .*'yy'.*Did you mean 'y'"),
        (ARFF + "1,x\n2;5,y\n", "line 6: column 'a' holds '2;5'"),
        (ARFF + "1,,\n", "line 5: the row has 1 cell"),
        (ARFF + "1,'x\n", "line 5: a quote is not closed"),
        (ARFF + "{1 x, 0 2}\n", "line 5: .*rising order"),
        (ARFF + "{1 x\n", "line 5: the sparse row is broken"),
        (ARFF.replace("numeric", "relational"), "line 2: .*relational"),
        (ARFF.replace("numeric", "date yyyy-ww"), "line 2: .*'ww'"),
        (ARFF.replace("numeric", "date") + "31.1.2024,x", "line 5: .*declared date pattern"),
        (ARFF.replace("@data\n", ""), "no @data"),
        (ARFF.replace("y}", "x}") + "1,x", "'x' occurs 2 times"),
        (ARFF.replace("@data", "@outputs a, c\n@data") + "1,x", "target="),
        (ISF + "decision: d\n**EXAMPLES\n", "line 4: there is no column 'd'"),
        (ISF + "**PREFERENCES\na: up\n**EXAMPLES\n", "line 5: .*gain, cost or none"),
        (ISF + "**EXAMPLES\n1 x\n**END\n2 y\n", "line 7: .*after \\*\\*END"),
        (ISF + "**RULES\n", "no \\*\\*EXAMPLES"),
        ("TABLE t\nATTRIBUTES 1\nd symbolic\nOBJECTS 2\nx\n", "line 4: 2 objects are announced"),
        ("< a d >\n[ a d ]\n1 x\n2\n", "line 4: the row has 1 cell"),
        ('[{"a": 1, "c": "x"},\n{"a"', "line 2: .*not valid JSON"),
        ('[{"a": [1], "c": "x"}]', "row 1 nests"),
        ('[{"a": "\\ud83d", "c": "x"}]', "half a character"),
        pytest.param('[{"a":' * 100_000, "nested too deeply", id="deep"),
        pytest.param(
            "".join(f"@attribute a{place} real\n" for place in range(5000))
            + "@data\n"
            + "{}\n" * 60_000,
            "passes the limit",
            id="sparse",
        ),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
