"""Retuning a book's thresholds in place, and suggesting new rules."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import ruleprune as rp
from ruleprune.cli.app import app
from ruleprune.datasets import make_payments
from tests.sample_books import books_with_actions, points_books
from tests.strategies import EVERY_ROW, tables

pytestmark = pytest.mark.filterwarnings("ignore:No rule is left")

X = make_payments(80_000)
y = X.pop("fraud")
RETUNE = {"keep_policy": True, "refine": True}


def book_of(folder, *rows, heading="id,condition,action", **options):
    (folder / "book.csv").write_text("\n".join([heading, *rows]))
    return rp.read_rules(folder / "book.csv", data=(X, y), positive=1, **options)


def test_thresholds_move_to_the_round_numbers_that_made_the_fraud(tmp_path):
    book = book_of(
        tmp_path,
        "abroad,ship_country <> bill_country AND amount > 63.5,review",
        "jump,amount > 7.5 * avg_amount AND new_device,block",
        'tries,"mcc IN (7995, 6051) AND tries_1h >= 1",review',
    )
    result = rp.prune(book, X, y, max_alerts=0.007, **RETUNE)
    assert [(rule.name, rule.action) for rule in result.rules] == [(r.name, r.action) for r in book]
    assert result.log.rules.reason.tolist() == [
        "amount > 63.5 became amount > 250",
        "amount > 7.5 * avg_amount became amount > 4 * avg_amount",
        "tries_1h >= 1 became tries_1h >= 3",
    ]
    rp.write_rules(result.rules, tmp_path / "kept.sql")
    again = rp.read_rules(tmp_path / "kept.sql", data=(X, y), positive=1)
    assert (again.actions(X) == result.rules.actions(X)).all()


@pytest.mark.parametrize(
    ("loose", "right"),
    [
        ("NOT (amount <= 2 * avg_amount)", "4"),
        ("avg_amount < amount * 0.6", "0.25"),
        ("amount > 3 * avg_amount", "4"),
        ("amount / avg_amount BETWEEN 1.5 AND 100", "4"),
    ],
)
def test_a_number_inside_an_expression_moves_the_right_way(tmp_path, loose, right):
    book = book_of(tmp_path, f"jump,{loose} AND new_device,block")
    (rule,) = rp.prune(book, X, y, max_alerts=0.005, **RETUNE).rules
    assert right in str(rule).split()


def test_dates_identifiers_pins_and_allow_rules_stay(tmp_path):
    rows = X.assign(customer_id=X.amount.round())
    (tmp_path / "book.csv").write_text(
        "id,condition,action\ntrusted,account_days > 900,allow\n"
        "phone,channel = 'phone' AND paid_on < DATE '2025-12-01' AND customer_id > 90,review\n"
        "abroad,ship_country <> bill_country AND amount > 200,review"
    )
    book = rp.read_rules(tmp_path / "book.csv", data=(rows, y), positive=1)
    kept = rp.prune(book, rows, y, max_alerts=0.02, pin=["abroad"], **RETUNE).rules
    assert list(kept) == list(book)


def test_points_are_retuned_and_keep_their_points(tmp_path):
    rules = "jump,amount / avg_amount > 1.5,30", "device,new_device,30"
    book = book_of(tmp_path, *rules, heading="id,condition,points", cutoff=50)
    result = rp.prune(book, X, y, max_alerts=0.004, **RETUNE)
    assert result.log.rules.reason.item().endswith("became amount / avg_amount > 4")
    assert (result.rules.weights.tolist(), result.rules.cutoff) == ([30, 30], 50)


@pytest.mark.filterwarnings("ignore:max_alerts is not met")
@settings(max_examples=25)
@given(books_with_actions() | points_books(), tables(min_rows=20), st.sampled_from([0.1, 0.5]))
def test_the_budget_holds_and_no_allowed_row_is_flagged(book, table, budget):
    rows = table[0]
    kept = rp.prune(
        book, rows, 1 * (rows.x > 0) | (np.arange(len(rows)) == 0), max_alerts=budget, **RETUNE
    ).rules
    assert book.default == 1 or kept.predict(rows).mean() <= budget
    if book.policy == "first":
        by_rule = book.explain(EVERY_ROW).reason.to_numpy() == "rule"
        assert not kept.predict(EVERY_ROW)[by_rule & (book.predict(EVERY_ROW) == 0)].any()


def test_a_vote_is_not_retuned():
    vote = rp.RuleSet([rp.Rule([rp.Condition("amount", ">", 9)], 1)], policy="vote", default=0)
    with pytest.raises(rp.RulePruneError, match="not both"):
        rp.prune(vote, X, y, **RETUNE)


KNOWN = (
    "abroad,ship_country <> bill_country AND amount > 250,review",
    "jump,amount / avg_amount > 4 AND new_device,block",
    "mail,email LIKE '%tempbox%' AND account_days < 40,review",
)


def test_suggestions_find_what_is_missed_but_not_what_has_ended(tmp_path):
    book = book_of(tmp_path, *KNOWN)
    # An identifier and a month that would give the fraud away.
    rows = X.assign(case_id=y * 1000 + np.arange(len(y)) % 9, month=np.where(y, "2025-01", X.month))
    found = rp.suggest(book, rows, y, max_alerts=0.004)
    assert sorted(sorted({c.attribute for c in rule.conditions}) for rule in found) == [
        ["cvv_ok", "device_score"],
        ["mcc", "tries_1h"],
    ]
    before, after = book.predict(X), rp.merge(book, found).predict(X)
    assert (after - before).mean() <= 0.004
    later = (X.paid_on >= X.paid_on.sort_values().iloc[int(0.7 * len(X))]).to_numpy()
    assert sum(rule.meta["later_caught"] for rule in found) == ((after - before) * y)[later].sum()
    assert (rp.merge(book, rp.suggest(book, X, y, max_alerts=40)).predict(X) - before).sum() <= 40


def test_noise_brings_no_suggestion(tmp_path):
    noise = 1 * (np.random.default_rng(0).random(len(X)) < 0.01)
    assert not len(rp.suggest(book_of(tmp_path, *KNOWN), X, noise))


def test_the_command_suggests_and_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    book_of(tmp_path, *KNOWN)
    X.assign(fraud=y).to_parquet("rows.parquet")
    command = "suggest book.csv rows.parquet --max-rules 1 --forbid cvv_ok -o new.csv --json"
    result = CliRunner().invoke(app, command.split())
    (rule,) = json.loads(result.stdout)["rules"]
    assert "tries_1h" in rule["rule"]
    assert pd.read_csv("new.csv", comment="#").shape[0] >= 1


def test_a_running_number_is_neither_retuned_nor_suggested():
    rows = pd.DataFrame({"serial": np.arange(5000), "amount": np.arange(5000) * 7 % 100})
    fraud = 1 * (rows.serial >= 4000) * (rows.amount > 80)
    tests = [rp.Condition("serial", ">", 1000), rp.Condition("amount", ">", 50)]
    book = rp.RuleSet([rp.Rule(tests, 1)], default=0)
    (rule,) = rp.prune(book, rows, fraud, max_alerts=0.2, **RETUNE).rules
    assert (rule.conditions[0], rule.conditions[1] != tests[1]) == (tests[0], True)
    assert "serial" not in rp.suggest(book[:0], rows, 1 * (rows.serial % 2500 > 2000)).attributes
