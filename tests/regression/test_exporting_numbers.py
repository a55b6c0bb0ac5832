"""The exports of rules that conclude a number predict as the set does."""

import shutil

import numpy as np
import pandas as pd
import pytest
import sqlglot
from hypothesis import given

import ruleprune as rp
from ruleprune import Attribute, Condition, Rule, RulePruneError, RuleSet, Schema
from tests.exports import runners
from tests.regression.test_numeric_rules import HOUSES, X
from tests.strategies import numeric_rule_sets


@pytest.fixture(params=["python", "sqlite", "duckdb", "pypmml", "read back"])
def run(request):
    if request.param == "read back":
        return lambda rules, X, folder: read_back(rules, folder).predict(X)
    if request.param == "pypmml" and not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    return getattr(runners, f"in_{request.param}")


def read_back(rules, folder):
    rp.write_rules(rules, folder / "rules.pmml")
    return rp.read_rules(folder / "rules.pmml")


def assert_same(found, expected):
    np.testing.assert_allclose(np.array(found, float), expected, rtol=1e-12, atol=1e-12)


def linked(link):
    return RuleSet(HOUSES, HOUSES.schema, "sum", intercept=-0.5, link=link)


@given(rules=numeric_rule_sets(alternatives=True))
def test_random_sets(run, tmp_path, rules):
    assert_same(run(rules, X, tmp_path), rules.predict(X))


@pytest.mark.parametrize(
    "rules",
    [
        *map(linked, ["identity", "log", "logit"]),
        HOUSES[:2].with_policy("first"),
        HOUSES[:2].with_policy("mean", [1, 2], default=None),
        HOUSES[:2].with_policy("mean", [0, 2]),
        HOUSES[:0].with_policy("mean", default=None),
        HOUSES[:0],
    ],
    ids=lambda rules: f"{rules.policy}-{rules.link}-{len(rules)}",
)
def test_each_policy_and_link(run, tmp_path, rules):
    assert_same(run(rules, X, tmp_path), rules.predict(X))


@pytest.mark.parametrize("run", ["python", "sqlite", "duckdb"], indirect=True)
def test_the_score_is_before_the_link_and_a_list_names_its_rule(run, tmp_path):
    assert_same(run(linked("log"), X, tmp_path, output="score"), linked("identity").predict(X))
    rows = pd.DataFrame({"x": [2, 0, 0], "colour": ["red", "red", "blue"]})
    assert run(HOUSES[:2].with_policy("first"), rows, tmp_path, output="rule")[::2] == [
        "large",
        None,
    ]


@pytest.mark.parametrize("run", ["python", "sqlite", "duckdb"], indirect=True)
def test_a_linear_term_may_be_derived_and_have_no_upper_end(run, tmp_path):
    schema = Schema([Attribute("it's", expression="x - z")], (), task="regression")
    term = Rule([Condition("it's", "is present")], -3, linear=(-1, np.inf, -0.5))
    rules = RuleSet([term], schema, "sum")
    assert_same(run(rules, X, tmp_path), rules.predict(X))


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "spark", "bigquery", "snowflake"])
def test_other_dialects_mean_the_same(tmp_path, dialect):
    duckdb = pytest.importorskip("duckdb")
    rp.write_rules(linked("logit"), tmp_path / "rules.sql", dialect=dialect)
    query = f"SELECT {(tmp_path / 'rules.sql').read_text()} FROM cases"
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("cases", X)
        found = database.execute(sqlglot.transpile(query, dialect, "duckdb")[0]).fetchall()
    assert_same(np.ravel(found), linked("logit").predict(X))


def test_pmml_reads_back_as_it_was(tmp_path):
    term = Rule([Condition("x", "is present")], -3, id=7, linear=(-1, np.inf, -0.5))
    for rules in (linked("log"), RuleSet([term], policy="sum")):
        again = read_back(rules, tmp_path)
        assert (repr(again), again.ids.tolist()) == (repr(rules), rules.ids.tolist())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('id="start"><True/>', 'id="start"><False/>'),
        ('coefficient="1"', 'coefficient="2"'),
        ('Method="sum"', 'Method="max"'),
        ('NumericPredictor name="z"', 'NumericPredictor name="x"'),
    ],
)
def test_pmml_that_now_means_something_else_is_refused(tmp_path, old, new):
    rp.write_rules(linked("log"), path := tmp_path / "rules.pmml")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(rp.InputError, match="not as ruleprune wrote it"):
        rp.read_rules(path)


def test_a_list_is_a_dmn_table(tmp_path):
    rules = HOUSES[:2].with_policy("first")
    rp.write_rules(rules, tmp_path / "rules.dmn")
    assert_same(rp.read_rules(tmp_path / "rules.dmn").predict(X), rules.predict(X))


@pytest.mark.parametrize("name", ["rules.md", "rules.tex"])
def test_tables_for_people_show_values_means_and_the_start(tmp_path, name):
    rp.write_rules(HOUSES.with_stats(X, np.full(len(X), 123.5)), tmp_path / name)
    text = (tmp_path / name).read_text()
    assert all(part in text for part in ("7.5", "clip(z, 0, 2)", "123.5", "START with 10"))


@pytest.mark.parametrize(
    ("rules", "name", "options", "reason"),
    [
        (HOUSES, "rules.dmn", {}, "only as a list"),
        (HOUSES, "rules.sql", {"output": "probability"}, "no classes"),
        (HOUSES, "rules.py", {"positive": 5}, "no classes"),
        (HOUSES, "rules.py", {"output": "rule"}, "cannot give the rule"),
        (HOUSES[:2].with_policy("mean"), "rules.sql", {"output": "score"}, "policy to 'sum'"),
        (HOUSES[:2].with_policy("mean", [1, -1]), "rules.pmml", {}, "negative weights"),
    ],
)
def test_what_a_format_cannot_say_is_refused(tmp_path, rules, name, options, reason):
    with pytest.raises(RulePruneError, match=reason):
        rp.write_rules(rules, tmp_path / name, **options)
