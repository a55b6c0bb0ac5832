"""Rule books in sheets and in queries, and typed rules that look like something else."""

import json

import duckdb
import pandas as pd
import pytest

import ruleprune as rp
from ruleprune import InputError, RulePruneWarning

X = pd.DataFrame({"amount": [5, 50, 500], "staff": [False, False, True]})
y = pd.Series(["ok", "fraud", "ok"])
BOOK = """\
Fraud rules,,,,,

Rule ID,Rule Name,Rule Logic,Action,Prio,Is Active
A1,Large,"amount > 10 -- why
  OR amount < 0",Block,2,Y
A2,Old,this is ( not read,Block,2,N
A3,Staff,WHERE staff,Allow,1,Y
"""


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_as_people_keep_it(suffix, tmp_path):
    (path := tmp_path / "book.csv").write_text(BOOK)
    if suffix == "xlsx":
        cells = pd.read_csv(path, header=None, skip_blank_lines=False)
        cells.to_excel(path := tmp_path / "book.xlsx", header=False, index=False)
    book = rp.read_rules(path, data=(X, y), positive="fraud")
    assert book.names == ["A3", "A1"]
    assert book.predict(X).tolist() == y.tolist()
    meta = book["A1"].meta
    assert (meta["row"], meta["name"], meta["action"], meta["priority"]) == (
        4,
        "Large",
        "Block",
        "2",
    )
    assert meta["condition"].startswith("amount > 10 -- why")
    rp.write_rules(book, tmp_path / "book.json")
    assert json.loads((tmp_path / "book.json").read_text())["printed"]["notes"]["book"] == {
        "path": str(path),
        "encoding": None,
        "heading_row": 3,
        "condition_column": 2,
        "disabled": [{"name": "A2", "row": 5}],
    }


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("condition\namount > 10", [None]),
        ("id;name;when\n7;Big;amount > 10\n8;Big;amount > 99", ["Big (row 2)", "Big (row 3)"]),
        ("rule,sql,disabled\nBig,amount > 10,\nAll,amount > 0,yes", ["Big"]),
        ("name,criteria,status\nBig,amount ≥ 11,Live\nAll,amount > 0,Retired", ["Big"]),
        ("name,expression,active\nBig,amount > 10,x\nAll,amount > 0,", ["Big"]),
        ("name,condition,and\nBig,amount > 0,amount > 10", ["Big"]),
        ("name,condition,decision\nBig,amount > 10,review", ["Big"]),
        ("name,if,then,enabled\nBig,amount > 10,1,yes\nAll,amount > 0,1,no\n,else,0,", ["Big"]),
    ],
)
def test_headings_and_spellings(text, names, read):
    book = read(text, name="book.csv", data=(X, [0, 1, 1]), positive="1")
    assert (book.names, book.predict(X).tolist()) == (names, [0, 1, 1])


def test_all_bad_rules_are_listed(read):
    rows = [
        "A,amuont > 1,y",
        "B,amount >,y",
        "C,staff,maybe",
        "A,staff,y",
        "D,,y",
        "E,amount + 1,y",
    ]
    with pytest.raises(InputError, match="6 rules cannot be read") as caught:
        read("\n".join(["id,condition,enabled", *rows]), data=X)
    for row, name in enumerate("ABCADE", start=2):
        assert f"row {row} ('{name}'): " in str(caught.value)
    assert "Did you mean 'amount'" in str(caught.value)


@pytest.mark.parametrize(("positive", "message"), [(None, "positive="), ("frad", "mean 'fraud'")])
def test_the_flagged_class_must_be_clear(positive, message, read):
    with pytest.raises(InputError, match=message):
        read(BOOK, data=(X, y), positive=positive)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("CASE\nWHEN amount > 10 THEN 1\nELSE 0 END", [None]),
        ("case /* Big one */ when amount > 10 then 1 else 0 end as flag;", ["Big one"]),
        ("SELECT p.*, CASE\n-- R-1: Big\nWHEN p.amount > 10 THEN 1 ELSE 0 END f FROM p", ["R-1"]),
        ("CASE\n-- Old\n-- WHEN amount > 0 THEN 1\nWHEN amount > 10 THEN 1 ELSE 0 END", [None]),
        ("CASE amount WHEN 50 THEN 1 -- this\nWHEN 500 THEN 1 ELSE 0 END", [None, None]),
        ("CASE WHEN amount > 1 THEN CASE WHEN amount < 9 THEN 0 ELSE 1 END ELSE 0 END", [None] * 2),
        ("CASE WHEN amount > 10 THEN 'block' ELSE 'allow' END", [None]),
        ("-- Big\nWHERE amount = 50 OR staff", ["Big"]),
        ("CREATE VIEW v AS SELECT * FROM p WHERE amount = 50 OR staff ORDER BY 1;", [None]),
        ("WHEN amount > 10 THEN 1\nELSE 0 END", [None]),
    ],
)
def test_queries(text, names, read):
    rules = read(text, data=(X, [0, 1, 1]))
    assert (rules.names, rules.predict(X).tolist(), rules.default) == (names, [0, 1, 1], 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CASE WHEN a > 1 THEN 1\nWHEN a > 2 THEN", "cut off"),
        ("CASE WHEN a > 1 THEN 1 END; DROP TABLE t", "second statement"),
        ("WHERE a > 1; DROP TABLE t", "second statement"),
        ("SELECT CASE WHEN a > 1 THEN 1 END FROM read_csv('t.csv')", "table function"),
        ("SELECT * FROM t, u WHERE t.a <> u.a", "second table"),
        ("SELECT CASE WHEN a THEN 1 END, CASE WHEN b THEN 1 END FROM t", "index="),
        ("CASE\n-- A\nWHEN a > THEN 1\n-- B\nWHEN b THEN c END", r"(?s)3 \('A'\).*5 \('B'\)"),
        (
            "id,rule,conclusion,length,covered,support,settings\n0,IF a > 1 THEN class = y",
            "cut off",
        ),
    ],
)
def test_refusals(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_classes_are_not_taken_for_actions(read):
    text = "condition,outcome\namount > 10,bad\namount < 9,good"
    with pytest.raises(InputError, match="'bad' may flag a row or let it pass"):
        read(text)
    with pytest.raises(InputError, match="'outcome' holds classes"):
        read(text, data=(X, ["good", "bad", "bad"]))


def test_a_dialect_is_read(read):
    rules = read("CASE WHEN `amount` > 10 THEN 'a' END", dialect="mysql")
    assert rules.predict(X).tolist() == [None, "a", "a"]


@pytest.mark.parametrize("ending", ["class: good", "Prediction:good", "class : 'good'"])
def test_a_heading_before_the_class_is_no_part_of_it(ending, read):
    assert read(f"IF x > 1 THEN {ending}\nELSE {ending}").classes == ("good",)


def test_words_after_the_class(read):
    text = "IF amount > 10 THEN fraud risk likely\nELSE ok"
    with pytest.warns(RulePruneWarning, match="'fraud risk likely' is taken as one class"):
        read(text)
    with pytest.raises(InputError, match="line 1: .*words after the class"):
        read(text, data=(X, y))


@pytest.mark.parametrize("caption", ["This is the list -> class", "Conditions => decision"])
def test_a_caption_with_an_arrow_is_no_rule(caption, read):
    with pytest.warns(RulePruneWarning, match="taken as a title"):
        assert read(f"{caption}\nx > 1 => a\nIF x < 0 THEN b").classes == ("a", "b")


def test_classes_that_look_like_weights(read):
    with pytest.warns(RulePruneWarning, match="look like weights or values"):
        read("if,then\nx > 1,0.42\nx < 0,-0.17")


def book_of(tmp_path, text, **options):
    (path := tmp_path / "book.csv").write_text(text)
    return rp.read_rules(path, **options)


def test_a_bare_date_in_a_sheet_is_a_date_and_never_arithmetic(tmp_path):
    days = pd.DataFrame({"day": pd.to_datetime(["2025-08-31", "2025-09-01"])})
    assert book_of(tmp_path, "id,condition\nA,day >= 2025-09-01").predict(days).tolist() == [0, 1]
    with pytest.raises(InputError, match="would be arithmetic"):
        book_of(tmp_path, "id,condition\nA,day >= 01/09/2025")


@pytest.mark.parametrize(
    ("heading", "on", "off"),
    [
        ("Enabled (Y/N)", "Y", "N"),
        ("Active flag", "Y", "N"),
        ("Disabled flag", "N", "Y"),
        ("Action taken", "Block", "Allow (VIP)"),
        ("Action", "Block", "Do not block"),
    ],
)
def test_a_rule_that_is_off_or_allows_flags_nothing(tmp_path, heading, on, off):
    book = book_of(tmp_path, f"id,condition,{heading}\nA,amount > 99,{on}\nB,amount < 9,{off}")
    assert book.predict(X).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "Type\nA,x > 1,Block\nB,x < 0,Allow",
        "Used\nA,x > 1,Y\nB,x < 0,N",
    ],
)
def test_a_doubtful_column_or_action_is_named(tmp_path, text):
    with pytest.raises(InputError, match="'Type'.*head it 'action'|'Used'.*head it 'enabled'"):
        book_of(tmp_path, f"id,condition,{text}")


def test_a_mistyped_sign_is_blamed_on_its_own_row(tmp_path):
    with pytest.raises(InputError, match="row 3"):
        book_of(tmp_path, "id,condition\nA,tries > 3\nB,amount => 500")


def test_a_sheet_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as workbook:
        for title in ("Live", "Proposed"):
            pd.DataFrame({"id": [title], "condition": ["x > 1"]}).to_excel(
                workbook, sheet_name=title, index=False
            )
    assert rp.read_rules(path, sheet="Proposed").names == ["Proposed"]


def test_a_column_named_by_a_reserved_word_is_quoted_in_sql(tmp_path):
    rp.write_rules(
        book_of(tmp_path, "id,condition\nA,amount/limit > 0.9"), path := tmp_path / "a.sql"
    )
    assert duckdb.sql(
        f'SELECT {path.read_text()} FROM (SELECT 5 AS amount, 4 AS "limit")'
    ).fetchall() == [(1,)]


def test_a_changed_action_is_a_clash_and_a_moved_row_no_change(tmp_path):
    old, new = (
        book_of(tmp_path, f"id,condition,action\n{row}")
        for row in ("A,x > 1,Review", ",,\nA,x>1,Decline")
    )
    assert rp.merge(old, new, prefer="right")["A"].meta["action"] == "Decline"
    assert repr(rp.diff(old, new).changed["A"]) == "its action was Review, is Decline"


def test_a_saved_dummy_column_can_be_compared_by_size(tmp_path):
    (path := tmp_path / "rules.txt").write_text("IF web > 0.5 THEN 1\nELSE 0")
    rows = pd.DataFrame({"web": ["True", "False"]})
    assert rp.read_rules(path, data=rows).predict(rows).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("action", "flag"),
    [
        *[(word, 1) for word in ("Flagged", "AutoDecline", "Not approved", "Refer to the lender")],
        *[(word, 0) for word in ("Not flagged", "NO_ALERT", "auto-approve", "No review required")],
        *[(word, None) for word in ("Wave on", "Unblock", "Alert suppressed", "Flag and allow")],
        *[(word, None) for word in ("Block (if new)", "Pass to review", "Hold lifted", "-1")],
    ],
)
def test_an_action_is_known_or_refused(tmp_path, action, flag):
    text = f"id,condition,action\nA,amount > 9,{action}"
    if flag is None:
        with pytest.raises(InputError, match="row 2 .* may flag a row or let it pass"):
            book_of(tmp_path, text)
    else:
        assert book_of(tmp_path, text).predict(X).tolist() == [0, flag, flag]
