"""Rules that conclude a number as stored files, typed text and sheets."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet, Schema
from tests.regression.test_numeric_rules import HOUSES, X, y
from tests.strategies import NUMERIC_SCHEMA, SIZES, numeric_rule_sets

SUFFIXES = ["json", "txt", "csv"]
ROWS = pd.DataFrame({"x": [2, 0, None], "colour": ["red", "blue", "red"], "z": [9, None, 0.5]})


def stored():
    rules = [
        Rule([[Condition("x", ">", 1)], [Condition("z", "<", 0)]], 1 / 3, name="wide", mean=-2.5),
        Rule([Condition("colour", "=", "red")], -1e-20, 2, covered=2.5, mean=0.1, spread=1 / 7),
        Rule([Condition("z", "is present")], 2, linear=(-0.1, np.inf, -1 / 3)),
    ]
    schema = Schema(NUMERIC_SCHEMA.attributes, (), "net += price", task="regression")
    return RuleSet(rules, schema, "sum", intercept=0.1 + 0.2, link="log")


def everything(rules):
    fields = [(r, r.id, r.name, r.weight, r.covered, r.mean, r.spread) for r in rules]
    return fields, rules.schema, rules.policy, rules.link, rules.intercept, rules.default


@pytest.fixture
def read(tmp_path):
    def read(text, name="rules.txt", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return rp.read_rules(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(rules=numeric_rule_sets(alternatives=True))
def test_a_set_reads_back_whole(tmp_path, suffix, rules):
    rules = rules.with_stats(X, y)
    rp.write_rules(rules, tmp_path / f"rules.{suffix}")
    back = rp.read_rules(tmp_path / f"rules.{suffix}")
    assert everything(back) == everything(rules)
    assert back.measure("coverage").tolist() == rules.measure("coverage").tolist()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_file_of_version_2_opens(tmp_path, suffix):
    rp.write_rules(stored(), tmp_path / f"rules.{suffix}")
    kept = Path(__file__).parents[1] / "storage" / f"numbers-v2.{suffix}"
    for path in (tmp_path / f"rules.{suffix}", kept):
        assert everything(rp.read_rules(path)) == everything(stored())


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("rules", "value", None),
        ("rules", "value", [1, None, 2]),
        ("rules", "linear", [0, 1, 0] * 3),
        ("policy", "name", "vote"),
        ("policy", "name", "mean"),
        ("policy", "link", "softmax"),
        ("policy", "intercept", ["inf"]),
    ],
)
def test_damaged_json_is_refused(tmp_path, read, section, key, value):
    rp.write_rules(stored(), tmp_path / "rules.json")
    document = json.loads((tmp_path / "rules.json").read_text())
    document[section][key] = value
    with pytest.raises(rp.InputError, match=r"rules\.json"):
        read(json.dumps(document), "rules.json")


@pytest.mark.filterwarnings("ignore::ruleprune.RulePruneWarning")  # Some rules never fire.
@given(rules=numeric_rule_sets(alternatives=True))
def test_a_print_out_can_be_pasted_back(read, rules):
    rows = X.assign(size=pd.Categorical(X["size"].replace("unseen", "small"), SIZES, True))
    back = read(repr(rules.with_stats(X, y - 1e6)), data=rows)
    rounding = 5e-4 * (1 + len(rules)) if rules.link == "log" else 1e-7  # Factors have four digits.
    np.testing.assert_allclose(back.predict(rows), rules.predict(rows), rounding, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "START with 10\nIF x > 1 THEN y += 5\nIF colour = red THEN y -= 7.5\n"
        "IF TRUE THEN y += 2 * (clip(z, 0, 2) - 1)",
        "Task: houses\nx > 1 => +=5\ncolour = red => += −7.5\n"
        "z is present => += 2*(clip(z,0,2) - 1)\nstart = 10.",
        "policy: sum\nintercept: 10\nIF x > 1 THEN 5\nIF colour = red THEN -7.5\n"
        "IF TRUE THEN += 2 * (clip(z, 0, 2) - 1)",
    ],
)
@pytest.mark.filterwarnings("ignore:.*taken as a title")
def test_a_typed_sum(read, text):
    np.testing.assert_allclose(read(text).predict(X), HOUSES.predict(X))


@pytest.mark.parametrize(
    ("name", "text"),
    [("rules.txt", "IF x > 1 THEN y = 5\nELSE 3"), ("rules.csv", "if,then\nx > 1,5\nelse,3")],
)
def test_numbers_are_classes_unless_the_task_is_given(read, name, text):
    assert read(text, name).classes == (3, 5)
    values = read(text, name, task="regression")
    assert (values.classes, values.predict(ROWS).tolist()) == ((), [5, 3, 3])


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("IF x > 1 THEN y += 5\nIF x < 0 THEN y = 2", 2, r"Write \+="),
        ("IF x > 1 THEN y += 5\nIF x < 0 THEN w += 2", 2, "one column"),
        ("IF x > 1 THEN y += 5\nIF x < 0 THEN high", 2, "not a number"),
        ("IF x > 1 THEN y += 2,5", 1, "not a finite number"),
        ("IF x > 1 THEN y += 2 * z", 1, "no other condition"),
        ("IF z is missing THEN y += 2 * z", 1, "no other condition"),
        ("IF NOT z is present THEN y += 2 * z", 1, "no other condition"),
        ("IF TRUE THEN y += 2 * z - 1", 1, "no linear term"),
        ("policy: vote\nIF x > 1 THEN y += 5", 2, "policy is 'vote'"),
        ("START with 1\nIF x > 1 THEN y += 5\nSTART with 2", 3, "a start already"),
        ("IF x > 1 THEN y += 5\nELSE y = 2", None, "no ELSE"),
    ],
)
def test_a_sum_that_could_be_misread_is_refused(read, text, line, reason):
    with pytest.raises(rp.InputError, match=reason) as caught:
        read(text)
    assert caught.value.line == line


@pytest.mark.parametrize(
    "text",
    [
        "rule,coef\nintercept,10\nx > 1,5\ncolour = red,-7.5\nz,2.125\n",
        "Prices;;\n\nNo;Term;Coefficient\n1;IF x > 1;5\n2;colour is red;-7,5\n3;z;2,125\n"
        ";(Intercept);10\n",
    ],
)
def test_a_sheet_of_coefficients_is_a_sum(read, text):
    rules = read(text, "rules.csv")
    assert rules.predict(ROWS).tolist() == [7.5 + 9 * 2.125, 10, 2.5 + 0.5 * 2.125]


def test_a_row_of_totals_is_no_linear_term(read):
    with pytest.raises(rp.InputError, match="line 4: this row is the total"):
        read("rule,coef\nintercept,10\nx > 1,5\nTotal,15\n", "rules.csv")


def test_a_workbook_of_coefficients_without_an_intercept_starts_at_0(tmp_path):
    pytest.importorskip("openpyxl")
    sheet = pd.DataFrame({"condition": ["x > 1", "clip(z, 0, 2)"], "coefficient": [5, 2]})
    sheet.to_excel(tmp_path / "rules.xlsx", index=False)
    with pytest.warns(rp.RulePruneWarning, match="starts at 0"):
        assert rp.read_rules(tmp_path / "rules.xlsx").predict(ROWS).tolist() == [9, 0, 1]
