"""The DMN export, run by an evaluator that follows the specification, and read back."""

import operator
import re
from datetime import date, datetime
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given, settings

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RuleSet, Schema
from tests.strategies import EVERY_ROW, rule_sets

ROWS = EVERY_ROW.sample(150, random_state=0)
ITEM = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,"])+')
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TIMES = {"date": date.fromisoformat, "date and time": datetime.fromisoformat}


def value_of(text):
    if call := re.fullmatch(r'([a-z ]+)\("(.*)"\)', text):
        return TIMES.get(call[1], pd.Timedelta)(call[2])
    if text[0] == '"':
        return re.sub(r'\\u(....)|\\(["\\])', lambda m: m[2] or chr(int(m[1], 16)), text[1:-1])
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text)
    return {"true": True, "false": False, "null": None}[text]


def truth(test, cell):
    """True, False, or None where null is compared by size."""
    if ends := re.fullmatch(r"([\[(])(.+)\.\.(.+)([\])])", test):
        low = f"{'>=' if ends[1] == '[' else '>'} {ends[2]}"
        return truth(low, cell) and truth(f"{'<=' if ends[4] == ']' else '<'} {ends[3]}", cell)
    sign, _, operand = test.partition(" ")
    if sign in SIGNS:
        return None if cell is None else SIGNS[sign](cell, value_of(operand))
    return cell == value_of(test)


def passes(entry, cell):
    negated = entry.startswith("not(")
    tests = [] if entry == "-" else ITEM.findall(entry[4:-1] if negated else entry)
    truths = [truth(test.strip(), cell) for test in tests]
    return all(each is False for each in truths) if negated else entry == "-" or True in truths


def evaluate(path, X):
    table = ElementTree.parse(path).find("{*}decision/{*}decisionTable")
    names = [each.get("label") for each in table.findall("{*}input")]
    rules = [[text.text for text in rule.findall("*/{*}text")] for rule in table.findall("{*}rule")]
    default = value_of(table.findtext("{*}output/{*}defaultOutputEntry/{*}text", "null"))
    for row in X.astype(object).where(X.notna(), None).to_dict("records"):
        cells = [row[name] for name in names]
        hits = [value_of(rule[-1]) for rule in rules if all(map(passes, rule[:-1], cells))]
        is_error = table.get("hitPolicy") == "ANY" and len(set(hits)) > 1
        hits = [sum(hits)] if table.get("aggregation") == "SUM" else hits
        yield None if is_error else hits[0] if hits else default


def check(rules, X, path):
    rp.write_rules(rules, path)
    expected = rules.predict(X).tolist()
    assert list(evaluate(path, X)) == expected
    assert rp.read_rules(path).predict(X).tolist() == expected


@settings(max_examples=60)
@given(
    rule_sets(["first", "best"], alternatives=True)
    | rule_sets(["unanimous"], set_conclusions=False, alternatives=True)
)
def test_the_table_predicts_as_the_rules_do(tmp_path_factory, rules):
    check(rules, ROWS, tmp_path_factory.getbasetemp() / "rules.dmn")


def test_text_stays_text(tmp_path):
    texts = ['a", "b', "\\", "<&>]]>", "line\nbreak\x01", "-", "null", "1..2", "😀", " "]
    names = ["net pay", "net_pay", "if", "1\n<x>"]
    rules = RuleSet(
        [Rule([Condition(names[at % 4], "=", text)], text) for at, text in enumerate(texts)]
    )
    with pytest.warns(rp.RulePruneWarning, match="'net pay as net_pay_', 'if as _if'"):
        check(rules, pd.DataFrame(dict.fromkeys(names, texts)), tmp_path / "r.dmn")
    with pytest.raises(rp.RulePruneError, match="XML cannot hold"):
        rp.write_rules(RuleSet([Rule([], "a", name="\x01")]), tmp_path / "r.dmn")


def test_numbers_booleans_and_names(tmp_path):
    either = [[Condition("x", "<", -1e-30)], [Condition("flag", "=", True)]]
    rules = RuleSet([Rule(either, 1, name="R 1"), Rule([Condition("x", ">", 0.1 + 0.2)], 2)])
    X = pd.DataFrame({"x": [-1e-29, 0, 0.3, 0.1 + 0.2, 1e300], "flag": [False, True, *[False] * 3]})
    check(rules, X, tmp_path / "r.dmn")
    assert [rule.name for rule in rp.read_rules(tmp_path / "r.dmn")] == ["R 1", None]


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "=", "!="])
@pytest.mark.parametrize(
    ("dtype", "cells", "threshold"),
    [
        ("date", [date(2020, 1, day) for day in (1, 2, 3)], date(2020, 1, 2)),
        ("date", [date(2020, 1, day) for day in (1, 2, 3)], datetime(2020, 1, 2, 12)),
        ("datetime", [datetime(2020, 1, 1, hour) for hour in (0, 1, 2)], datetime(2020, 1, 1, 1)),
        ("duration", [pd.Timedelta(hours=n) for n in (-1, 25, 26)], pd.Timedelta(hours=25)),
    ],
)
def test_times(tmp_path, sign, dtype, cells, threshold):
    schema = Schema([Attribute("t", dtype=dtype)], ["no", "yes"])
    rules = RuleSet([Rule([Condition("t", sign, threshold)], "yes")], schema, default="no")
    check(rules, pd.DataFrame({"t": [*cells, None]}), tmp_path / "r.dmn")


def test_a_vote_is_refused(tmp_path):
    with pytest.raises(rp.RulePruneError, match="cannot express the policy 'vote'"):
        rp.write_rules(RuleSet([Rule([], "a", 1.0)], policy="vote"), tmp_path / "r.dmn")


@settings(max_examples=30)
@given(rule_sets(["first"], alternatives=True))
def test_a_sum_counts_each_rule_once(tmp_path_factory, rules):
    terms = [Rule(rule.alternatives, 2**at) for at, rule in enumerate(rules)]
    schema = Schema(rules.schema.attributes, (), task="regression")
    check(
        RuleSet(terms, schema, "sum", intercept=0.5), ROWS, tmp_path_factory.getbasetemp() / "r.dmn"
    )


def test_actions_and_arithmetic_read_back(tmp_path):
    text = "id,condition,action\nA,a * 2 - b > 3,block\nB,b > 0,review\nC,else,allow"
    (tmp_path / "book.csv").write_text(text)
    rp.write_rules(rp.read_rules(tmp_path / "book.csv"), tmp_path / "r.dmn")
    X = pd.DataFrame({"a": [9, 0, 0], "b": [1, 1, 0]})
    assert rp.read_rules(tmp_path / "r.dmn").actions(X).tolist() == ["block", "review", "allow"]
    (tmp_path / "book.csv").write_text("condition\nemail LIKE '%@x'")
    with pytest.raises(rp.RulePruneError, match="cannot compute"):
        rp.write_rules(rp.read_rules(tmp_path / "book.csv"), tmp_path / "r.dmn")


def test_a_table_too_large_is_refused(tmp_path):
    rules = RuleSet([Rule([Condition(f"x{at}", ">", 1)], "a") for at in range(800)])
    with pytest.raises(rp.RulePruneError, match="limit of 500,000 cells"):
        rp.write_rules(rules, tmp_path / "r.dmn")
