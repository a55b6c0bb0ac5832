import csv
import io
import random
import warnings
from contextlib import suppress
from xml.sax.saxutils import escape

import openpyxl
import pandas as pd
import pytest

import ruleprune as rp

pytestmark = pytest.mark.filterwarnings("error::ruleprune.RulePruneWarning")

X = pd.DataFrame({"age": [10, 18, 40, 70, None], "kind": ["a", "b", "a", None, "c"]})
RULES = [["< 18", "-", '"low"'], ["[18..65)", '"a", "b"', '"mid"'], ["-", 'not("b")', '"high"']]
GRID = [["F", "age", "kind", "risk"], *([str(at), *rule] for at, rule in enumerate(RULES, 1))]
FIRST = ["low", "mid", "mid", "high", "high"]


def table(rules=RULES, settings='hitPolicy="FIRST"', output="", inputs=("age", "kind")):
    lines = [f'<decision name="Risk"><decisionTable {settings}>']
    lines += [
        f'<input label="Label {at}"><inputExpression><text>{name}</text></inputExpression></input>'
        for at, name in enumerate(inputs)
    ]
    lines.append(f'<output name="risk">{output}</output>')
    for rule in rules:
        tags = ["inputEntry"] * len(inputs) + ["outputEntry"] * 2
        cells = (f"<{t}><text>{escape(c)}</text></{t}>" for t, c in zip(tags, rule, strict=False))
        lines.append(f"<rule>{''.join(cells)}</rule>")
    return "\n".join([*lines, "</decisionTable></decision>"])


def document(*tables):
    namespace = "https://www.omg.org/spec/DMN/20191111/MODEL/"
    return f'<definitions xmlns="{namespace}">{"".join(tables)}</definitions>'


def as_csv(grid, separator=","):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(grid)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "rules").write_bytes(text.encode())
        return rp.read_rules(tmp_path / "rules", **options)

    return read_text


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('hitPolicy="FIRST"', FIRST),
        ('hitPolicy="PRIORITY"', ["high", "mid", "high", "high", "high"]),
        ('hitPolicy="ANY"', [None, "mid", None, "high", "high"]),
        ("", [None, "mid", None, "high", "high"]),
    ],
)
def test_hit_policies(read, settings, expected):
    values = '<outputValues><text>"high","mid","low"</text></outputValues>'
    rules = read(document(table(RULES, settings, values)))
    assert (rules.predict(X).tolist(), rules.schema.target) == (expected, "risk")


def test_priorities_may_come_from_the_type_of_the_output(read):
    values = '<allowedValues><text>"high", "low", "mid"</text></allowedValues>'
    typed = table(settings='hitPolicy="PRIORITY"').replace('name="risk"', 'typeRef="tRisk"')
    rules = read(document(f'<itemDefinition name="tRisk">{values}</itemDefinition>', typed))
    assert (rules.predict(X).tolist()[:2], rules.schema.target) == (["high", "mid"], "Risk")


@pytest.mark.parametrize(("name", "expected"), [("MIN", [2, 2, 10, 10]), ("MAX", [10, 10, 10, 10])])
def test_the_least_and_the_greatest_output(read, name, expected):
    settings = f'hitPolicy="COLLECT" aggregation="{name}"'
    default = "<defaultOutputEntry><text>0</text></defaultOutputEntry>"
    rules = read(document(table([["> 0", "", "10"], ["< 20", "", "2"]], settings, default)))
    assert rules.predict(X).tolist() == [*expected, 0]


@pytest.mark.parametrize(
    ("entry", "passing"),
    [
        *[("]10..40]", "01100"), ("[10..40[", "11000"), ("(10.5 .. 70)", "01100")],
        *[("10, >=70", "10010"), ("= 18", "01000"), ("> -1.5", "11110"), ("<18,null", "10001")],
        *[("not(18)", "10111"), ("!= 18", "10111"), ("not(18, null)", "10110")],
        *[("not(< 18)", "01110"), ("not([18..40], 70)", "10000"), ("not(null)", "11110")],
    ],
)
@pytest.mark.parametrize("data", [None, X])
def test_unary_tests(read, entry, passing, data):
    rules = read(document(table([[entry, "-", "1"], ["-", "", "0"]])), data=data)
    assert (len(rules), "".join(map(str, rules.predict(X)))) == (1, passing)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(settings='hitPolicy="COLLECT" aggregation="SUM"'), "needs one output, of numbers"),
        (table(settings='hitPolicy="FIRST" aggregation="SUM"'), "no hit policy 'FIRST SUM'"),
        (table(settings='hitPolicy="PRIORITY"'), "needs the output's values"),
        (table([["< limit", "-", "1"]]), "line 5: 'limit' is the name of a variable"),
        (table([["-", 'starts with(?, "a")', "1"]]), r"a call of starts with\(\)"),
        (table([["> 1 and < 5", "-", "1"]]), "an expression"),
        (table([["-", '> "a"', "1"]]), "compared by size"),
        (table([["-", '"a', "1"]]), "quote is not closed"),
        (table([["-", "-", "age * 2"]]), "an expression"),
        (table([["-", "-", "null"]]), "gives no output"),
        (table([["-", "-"]]), "2 entries"),
        (table().replace("<inputEntry", '<inputEntry expressionLanguage="juel"'), "'juel'"),
        ("<decision><literalExpression/></decision>", "no <decisionTable>"),
    ],
)
def test_what_rules_cannot_hold_is_refused_by_name(read, text, message):
    with pytest.raises(rp.InputError, match=message):
        read(document(text))


def test_each_output_of_each_table_is_a_set(read):
    two = table([["-", "-", "1", "2"]], output='</output><output name="fee">')
    text = document(table(settings='hitPolicy="COLLECT"'), two)
    with pytest.raises(rp.InputError, match="holds 3 rule set"):
        read(text)
    assert (read(text, index=2).schema.target, read(text, index=2).default) == ("fee", 2)


def test_labels_name_the_columns_that_variables_do_not(read):
    labelled = X.set_axis(["Label 0", "Label 1"], axis=1)
    assert read(document(table()), data=labelled).predict(labelled).tolist() == FIRST


def test_an_input_is_computed_whatever_its_label(read):
    text = document(table(inputs=("abs(age) * 2", "kind"))).replace("Label 0", "age")
    assert read(text, data=X).predict(X).tolist() == ["mid", "mid", "high", "high", "high"]
    with pytest.raises(rp.InputError, match=r"because of 'years and months duration\('"):
        read(document(table(inputs=("years and months duration(a, b)", "kind"))))


@pytest.mark.parametrize(
    ("name", "totals"), [("SUM", [8, 8, 10, 10, 0]), ("COUNT", [2, 2, 1, 1, 0])]
)
def test_a_total_is_a_book_of_points(read, name, totals):
    settings = f'hitPolicy="COLLECT" aggregation="{name}"'
    text = document(table([["> 0", "", "10"], ["< 20", "", "-2"]], settings))
    assert read(text).predict(X).tolist() == totals
    book = read(text, data=(X, list("nnyyn")), positive="y", cutoff=max(totals))
    assert book.predict(X).tolist() == ["y" if each == max(totals) else "n" for each in totals]


def test_outputs_that_are_actions_or_findings(read):
    rules = [["< 18", "-", '"Block"'], ["-", '"a"', '"Not flagged"'], ["-", "-", '"review"']]
    book = read(document(table(rules)), data=(X, [0, 1, 0, 1, 1]))
    assert book.predict(X).tolist() == [1, 1, 0, 1, 1]
    assert book.actions(X).tolist() == ["Block", "review", "Not flagged", "review", "review"]
    findings = table([["< 18", "-", '"Minor"'], ["> 60", "-", '"Old"']], 'hitPolicy="COLLECT"')
    with pytest.warns(rp.RulePruneWarning, match="gives a list"):
        assert read(document(findings), positive=1).predict(X).tolist() == [1, 0, 0, 1, 0]


@pytest.mark.parametrize("first", [["< 18", "-", "low"], ["10", "a", "low"]])
def test_columns_may_be_called_input_and_output(read, first):
    text = as_csv([["Hit policy: FIRST"], ["input1", "input2", "output1"], first, *RULES[1:]])
    assert read(text).predict(X.set_axis(["input1", "input2"], axis=1)).tolist() == FIRST


def test_a_merged_test_holds_for_all_its_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [
        ["Risks"],
        GRID[0],
        [1, "< 20", "a", "low"],
        [2, None, "b", "mid"],
        [3, "-", None, "high"],
    ]:
        workbook.active.append(row)
    for cells in "A1:D1", "B3:B4", "B5:C5":
        workbook.active.merge_cells(cells)
    workbook.save(tmp_path / "rules.xlsx")
    rows = pd.DataFrame({"age": [10, 10, 30], "kind": ["a", "b", "b"]})
    assert rp.read_rules(tmp_path / "rules.xlsx").predict(rows).tolist() == ["low", "mid", "high"]


@pytest.mark.parametrize(
    "grid",
    [
        GRID,
        [[*row[1:], row[0]] for row in GRID],
        [["F", "unused", *GRID[0][1:]], *([f"{row[0]}.0", "", *row[1:]] for row in GRID[1:])],
        [["Risk of a loan"], [], *([" ", *row] for row in GRID)],
        [["Hit policy: First"], *(row[1:] for row in GRID)],
        [
            ["F", "When", "And", "Then", "Annotation"],
            ["", *GRID[0][1:]],
            *GRID[1:3],
            [*GRID[3], "x"],
        ],
        [["P", *GRID[0][1:]], ["", "", "", "low, mid, high"], *GRID[1:]],
        [
            GRID[0],
            ["1", "≤ 17", "–", "low"],
            ["2", "[18..65[", "a, b", "mid"],
            [3, "-", "<> b", "high"],
        ],
    ],
)
def test_the_grid_in_a_sheet(read, tmp_path, grid):
    for separator in ",;\t":
        assert read(as_csv(grid, separator)).predict(X).tolist() == FIRST
    workbook = openpyxl.Workbook()
    for row in grid:
        workbook.active.append(row)
    workbook.save(tmp_path / "rules.xlsx")
    assert rp.read_rules(tmp_path / "rules.xlsx", data=X).predict(X).tolist() == FIRST


def test_the_grid_in_markdown(read):
    rows = [[f"**{name}**" for name in GRID[0]], ["---"] * 4, *GRID[1:]]
    assert read("".join(f"| {' | '.join(row)} |\n" for row in rows)).predict(X).tolist() == FIRST


def test_a_grid_that_leaves_something_open(read):
    with pytest.raises(rp.InputError, match="no hit policy, and two of its rules disagree where"):
        read("age,points\n< 30,10\n>= 18,20\n")
    apart = read("age,risk\n< 18,high\n< 9,high\n>= 65,low\n-,medium\n")
    assert apart.predict([[5], [30], [70]]).tolist() == ["high", "medium", "low"]
    assert read(as_csv(GRID).replace(",-,", ",,")).predict(X).tolist() == FIRST
    with pytest.raises(rp.InputError, match="line 3: a cell is empty"):
        read(as_csv([GRID[0], GRID[2], ["2", "", "a", "low"]]))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("", "any value or the one above"),
        ("1,5", "a list or one number"),
        ("a or b", "does not look like one value"),
        ("any", "does not look like one value"),
    ],
)
def test_a_cell_in_doubt_is_refused(read, entry, message):
    with pytest.raises(rp.InputError, match=f"line 5.*{message}"):
        read(as_csv([*GRID, ["4", "> 1", entry, "low"]]))


@pytest.mark.parametrize(
    ("text", "mark"), [(document(table()), "<rule>"), (as_csv(GRID), "\n")], ids=["xml", "csv"]
)
def test_a_mutated_file_is_refused_or_keeps_its_rules(read, text, mark):
    rng = random.Random(0)
    for _ in range(300):
        at = rng.randrange(len(text))
        mutated = text[:at] + rng.choice(["", *'"<>,.-[](\\ 0e\n']) + text[at + rng.randrange(3) :]
        with warnings.catch_warnings(record=True) as caught, suppress(rp.InputError):
            warnings.simplefilter("always")
            assert len(read(mutated)) >= 3 or caught or mutated.count(mark) < text.count(mark)
