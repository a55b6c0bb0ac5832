"""Conditions in SQL fire on DuckDB's rows, in books and in typed rules, and are only ever data."""

import json
import random
import re

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from tests.sample_books import book_of, payments, selected

X = payments()
y = pd.Series((X.amount / X.usual > 2) * 1, name="fraud")

OPERANDS = {
    (
        *("amount", "usual", "mcc", "tries", "amount / usual", "(amount - usual) * 2", "-amount"),
        *("tries / 2", "COALESCE(usual, 0)", "abs(amount)", "length(email)", "month(paid)"),
        *("round(amount / 4, 1)", "greatest(amount, usual)", "date_diff('day', opened, paid)"),
        *("CASE WHEN new THEN amount END", "tries - (usual - 1)", "NULLIF(tries, 0)", "mcc % 2"),
    ): ("0", "0.1", "2.5", "3", "-4", "7995", "2 * 3", "1e0", "NULL"),
    ("ship", "bill", "upper(bill)", "ship || bill", "left(email, 1)", "COALESCE(ship, 'PL')"): (
        *("'PL'", "'pl'", "'P L'", "'DE'", "'a'", "''"),
    ),
    ("paid", "opened", "opened + INTERVAL 30 DAY", "CAST(paid AS DATE)"): (
        *("DATE '2025-03-01'", "'2024-12-31'", "TIMESTAMP '2025-03-01 12:00:00'"),
    ),
}
TRUTHS = [
    *("new", "new = FALSE", "new IS NOT TRUE", "email LIKE '%@tempbox.%'", "1 = 1", "FALSE"),
    *("email NOT ILIKE 'b@%'", "starts_with(email, 'a')", "(amount > 1) IS NULL", "NULL"),
    *("ship IS DISTINCT FROM bill", "paid - opened > INTERVAL 20 DAY"),
]


def condition(rng, depth):
    if depth and rng.random() < 0.7:
        first, second = condition(rng, depth - 1), condition(rng, depth - 1)
        return rng.choice([f"NOT ({first})", f"({first}) AND ({second})", f"{first} OR {second}"])
    operands, constants = rng.choice(list(OPERANDS.items()))
    a, b = rng.choices(operands, k=2)
    c, d = rng.choices(constants, k=2)
    sign, no = rng.choice(["=", "<>", "<", "<=", ">", ">="]), rng.choice(["", "NOT "])
    return rng.choice(
        [
            *(f"{a} {sign} {c}", f"{c} {sign} {a}", f"{a} {sign} {b}", f"{a} IS {no}NULL"),
            *(f"{a} {no}IN ({c}, {d})", f"{a} {no}BETWEEN {c} AND {d}", rng.choice(TRUTHS)),
        ]
    )


def assert_fire_as_in_duckdb(rules, conditions, table=X):
    for rule, text in enumerate(conditions):
        assert (rules[[rule]].predict(table) == 1).tolist() == selected(text, table), text


@pytest.mark.filterwarnings("ignore:.*(that the table lacks|letter case)")
@pytest.mark.parametrize("data", [X, None], ids=["table", "none"])
def test_random_conditions_fire_on_the_rows_of_duckdb(data, tmp_path):
    rng = random.Random(0)
    conditions = [condition(rng, 2) for _ in range(80)]
    assert_fire_as_in_duckdb(book_of(conditions, tmp_path, data=data, dialect="duckdb"), conditions)


@pytest.mark.parametrize(
    "text",
    [
        *("ship <> bill", "amount > usual", "amount/usual > 2", "1 < amount / usual", "NOT new"),
        *("amount-usual > 1", "COALESCE(usual, 0) < 2 AND new", "email NOT LIKE '%@tempbox.%'"),
        *("mcc IN (7995, 6051)", "paid >= DATE '2025-03-01'", "amount BETWEEN usual AND 6"),
        *("amount > 2 * usual -- twice", "upper(bill) = 'PL'", "ship IS DISTINCT FROM bill"),
        "amount / usual IS NULL",
    ],
)
def test_typed_rules_have_the_same_power(text, read):
    rule, _, comment = text.partition(" -- ")
    rules = read(f"IF {rule} THEN 1 -- {comment or 'a rule'}\nELSE 0", data=X)
    assert_fire_as_in_duckdb(rules, [re.sub("/ ?usual", "/ nullif(usual, 0)", text)])


def test_a_word_that_turns_out_to_be_a_column_is_refused(read):
    with pytest.raises(rp.RulePruneError, match="also a column"):
        read("IF ship <> bill THEN 1").predict(X)
    assert_fire_as_in_duckdb(read("IF ship <> (bill) THEN 1"), ["ship <> bill"])


def test_a_column_goes_before_an_expression_of_its_name(read):
    table = pd.DataFrame({"km/h": [1, 9], "log(x)": [1, 9]})
    for data in (table, None):
        rules = read("IF km/h > 3 AND log(x) > 3 THEN fast", data=data)
        assert rules.predict(table).tolist() == [None, "fast"]


def test_large_and_single_precision_numbers_are_exact(tmp_path, read):
    table = pd.DataFrame({"n": [2**53, 2**53 + 1], "f": np.float32([0.1, 2**24])})
    conditions = [f"n > {2**53}", "f > 0.1", f"f >= {2**24 + 1}"]
    assert_fire_as_in_duckdb(book_of(conditions, tmp_path, data=table), conditions, table)
    assert_fire_as_in_duckdb(read(f"IF n > {2**53} THEN 1"), conditions[:1], table)


@pytest.mark.parametrize("has_table", [True, False])
def test_dates_may_be_timestamps_or_text(has_table, tmp_path):
    for table in (X, X.assign(paid=X.paid.dt.strftime("%F"), opened=X.opened.dt.strftime("%F"))):
        conditions = ["paid - opened > 30", "year(paid) = 2025", "paid = DATE '2025-03-01'"]
        book = book_of(conditions, tmp_path, data=table if has_table else None)
        expected = [(X.paid - X.opened).dt.days > 30, X.paid.dt.year == 2025, X.paid == "2025-03"]
        for at, rows in enumerate(expected):
            assert (book[[at]].predict(table) == 1).tolist() == rows.tolist()


def test_spellings_of_an_expression_are_one_attribute(tmp_path):
    book = book_of(["amount / usual > 3", '((AMOUNT)/"usual") > 5', "6 < amount/usual"], tmp_path)
    assert book.attributes == ("amount / usual",)
    assert rp.prune(book, steps=[rp.DropRedundant()]).rules.names == ["R-0"]


@pytest.mark.parametrize("suffix", ["json", "txt", "csv"])
def test_expressions_are_stored(suffix, tmp_path):
    book = book_of(["amount / usual > 2", "ship <> bill", "email LIKE '%\"#;]%'"], tmp_path)
    rp.write_rules(book, tmp_path / f"stored.{suffix}")
    again = rp.read_rules(tmp_path / f"stored.{suffix}")
    assert again.schema == book.schema
    assert [(rule, rule.meta) for rule in again] == [(rule, rule.meta) for rule in book]


def test_an_absent_column_is_named_with_its_rule(tmp_path):
    with pytest.raises(rp.RulePruneError, match=r"no column 'usual'.*R-0"):
        book_of(["amount / usual > 2"], tmp_path).predict(X[["amount"]])


def test_a_print_out_reads_back(tmp_path, read):
    book = book_of(["amount / usual > 2", "ship <> bill AND NOT email LIKE 'a%'"], tmp_path)
    assert list(read(str(book), data=X)) == list(book)


def test_scans_and_rankings_take_expressions(tmp_path):
    book = book_of(["amount / usual > 2", "ship <> bill"], tmp_path, data=(X, y))
    scanned = rp.scan(X.assign(fraud=y), target="fraud", chunk_rows=50)
    assert book.with_stats(scanned).covered.tolist() == book.with_stats(X, y).covered.tolist()
    step = rp.TopAttributes("info_gain", 1)
    assert rp.prune(book, X, y, steps=[step]).rules.names == ["R-0"]


@pytest.mark.parametrize(
    "text",
    [
        *("amount > (SELECT 1)", "amount IN (SELECT * FROM read_csv('a.csv'))", "amount IN other"),
        *("amount > 1; SELECT 2", "ship = getenv('HOME')", "ship = current_setting('threads')"),
        *("amount > random()", "amount > avg(amount)", "amount > lag(amount) OVER ()"),
        *("paid > CURRENT_DATE", "ship.lower() = 'x'", "repeat(ship, 9) = ''", "COLUMNS(*) > 1"),
        *("amount > $1", "CAST(ship AS JSON) = 1", "(" * 500 + "new" + ")" * 500),
    ],
    ids=lambda text: text[:30],
)
def test_anything_but_a_pure_expression_is_refused(text, tmp_path):
    refusal = "not allowed|second statement|run to run|too deeply"
    with pytest.raises(rp.InputError, match=refusal):
        book_of([text], tmp_path)
    with pytest.raises(rp.RulePruneError, match=refusal):
        rp.Attribute("x", expression=text)
    rp.write_rules(book_of(["amount / usual > 1"], tmp_path), path := tmp_path / "stored.json")
    stored = json.loads(path.read_text())
    stored["schema"]["attributes"][-1]["expression"] = text
    path.write_text(json.dumps(stored))
    with pytest.raises(rp.InputError, match=refusal):
        rp.read_rules(path)
