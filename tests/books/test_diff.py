"""`diff`, and the commands that check, compare and merge."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from typer.testing import CliRunner

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet
from ruleprune.cli.app import app
from tests.sample_books import books_with_actions, points_books
from tests.strategies import EVERY_ROW, numeric_rule_sets, rule_sets


def over(limit, name=None, label=1, **more):
    return Rule([Condition("x", ">", limit)], label, name=name, **more)


def aspects(old, new, **options):
    found = rp.diff(RuleSet(old, **options), RuleSet(new, **options))
    return {name: change.what for name, change in found.changed.items()}


@given(rule_sets(alternatives=True), rule_sets(alternatives=True))
def test_rows_are_those_whose_prediction_differs(old, new):
    found = rp.diff(old, new, EVERY_ROW)
    pairs = enumerate(zip(old.predict(EVERY_ROW), new.predict(EVERY_ROW), strict=True))
    expected = [(row, a, b) for row, (a, b) in pairs if a != b]
    assert list(found.rows[["old", "new"]].itertuples(name=None)) == expected
    assert len(old) - len(found.removed) == len(new) - len(found.added)
    assert not (found.same and expected)
    assert rp.diff(old, old).same


def test_each_kind_of_change_is_told():
    a, b, c = over(1, "a"), over(2, "b"), over(3, "c")
    assert aspects([a], [over(2, "a", 0)]) == {"a": ("conditions", "conclusion")}
    assert aspects([a], [over(1, "z")]) == {"a": ("name",)}
    assert aspects([a, b, c], [b, c, a]) == {"a": ("order",)}
    assert aspects([a, b, c], [b, c, a], policy="vote") == {}
    assert aspects([a], [replace(a, weight=2)], policy="vote") == {"a": ("weight",)}
    assert aspects([a], [replace(a, meta={"owner": "risk"})]) == {"a": ("meta",)}
    assert aspects([over(1)], [over(1, label=0)]) == {0: ("conclusion",)}
    found = rp.diff(RuleSet([a, b]), RuleSet([b, c], policy="vote", default=0))
    assert (list(found.removed), list(found.added)) == (["a"], ["c"])
    assert found.settings == {"policy": ("first", "vote"), "fallback": (None, 0)}


def test_other_wording_is_no_change():
    halves = [[Condition("x", ">", 5)], [Condition("x", "within", [(1, 5, True)])]]
    assert rp.diff(RuleSet([over(1, "a")]), RuleSet([Rule(halves, 1, name="a")])).same


def test_schemas_may_differ():
    code = Rule([Condition("x", "=", 7)], 1)
    found = rp.diff(RuleSet([code]), RuleSet([Rule([Condition("z", "=", "u")], 2), over(9), code]))
    assert (list(found.added), found.removed, found.changed) == ([0, 1], {}, {})


def test_commands(tmp_path, monkeypatch):
    def run(command, code=0):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in command else result.stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("IF kg < 6 THEN van\nIF kg > 5 THEN truck\n")
    (tmp_path / "b.txt").write_text("IF km > 99 THEN truck\nIF kg < 6 THEN van\n")
    (tmp_path / "rows.csv").write_text("kg,km,by\n1.5,100,truck\n2,3,van\n9,3,truck\n")
    assert run("check a.txt --json")["conflicts"] == [
        {"rules": [0, 1], "where": "5 < kg < 6", "winner": 0}
    ]
    assert "5 < kg < 6" in run("check a.txt --strict", code=1)
    assert run("check a.txt --integers kg --strict --json")["ok"]
    rows = run("diff a.txt b.txt rows.csv --json")["rows"]
    assert [(row["row"], row["new"]) for row in rows] == [(1, "truck"), (3, None)]
    assert "(0 were right, 1 are)" in run("diff a.txt b.txt rows.csv --target by -o moved.csv")
    assert pd.read_csv("moved.csv")["row"].tolist() == [1, 3]
    assert run("merge a.txt b.txt -o both.json --json")["n_rules"] == 3
    assert rp.read_rules("both.json").attributes == ("kg", "km")


@given(books_with_actions() | points_books(), books_with_actions() | points_books())
def test_rows_are_also_those_whose_action_differs(old, new):
    differ = old.actions(EVERY_ROW) != new.actions(EVERY_ROW)
    assert rp.diff(old, new, EVERY_ROW).rows.index.tolist() == EVERY_ROW.index[differ].tolist()


def test_a_review_that_becomes_a_block_is_counted():
    old, new = (RuleSet([over(1, "a", action=word)], default=0) for word in ("review", "block"))
    found = rp.diff(old, new, pd.DataFrame({"x": [0, 2, 3]}))
    assert found.changed["a"].what == ("action",)
    assert repr(found).endswith("changes on 2 of 3 rows:\n  review to block: 2")
    assert aspects([over(1, "a", shadow=True)], [over(1, "a")]) == {"a": ("shadow",)}


def test_a_cut_off_is_a_setting():
    vote = RuleSet([over(1, weight=1)], policy="vote", default=0, intercept={0: 2}, link="softmax")
    found = rp.diff(vote, vote.with_cutoff(0.2), pd.DataFrame({"x": [0, 2]}))
    assert (found.settings["cutoff"], found.rows.index.tolist()) == ((0.5, 0.2), [1])
    assert "cutoff" not in rp.diff(vote, vote.with_cutoff(0.5)).settings
    points = RuleSet([over(1, label=30)], policy="sum", cutoff=50)
    assert rp.diff(points, points.with_cutoff(30)).settings == {"cutoff": (50, 30)}
    with pytest.raises(rp.RulePruneError, match="one set predicts classes, and the other a number"):
        rp.diff(points, points.with_cutoff(None))


@given(numeric_rule_sets(alternatives=True), numeric_rule_sets(alternatives=True))
def test_rules_for_a_number_are_compared(old, new):
    found = rp.diff(old, new, EVERY_ROW, np.zeros(len(EVERY_ROW)))
    differ = ~np.isclose(old.predict(EVERY_ROW), new.predict(EVERY_ROW), 0, 1e-11, equal_nan=True)
    assert found.rows.index.tolist() == EVERY_ROW.index[differ].tolist()
    assert not (found.same and differ.any())
    assert ("mean absolute error" in repr(found)) == found.rows.change.notna().any()
