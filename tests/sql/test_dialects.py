"""SQL is read as its own database reads it, and exports select the rows that `predict` does."""

import multiprocessing
import os
import random
import sys
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
import sqlglot

import ruleprune as rp
from tests.exports import runners
from tests.sample_books import book_of
from tests.sql.engines import edge_table
from tests.sql.expressions import Conditions

pytestmark = pytest.mark.filterwarnings("ignore:.*(that the table lacks|counts as another value)")

X = edge_table(60)


def query_of(conditions, folder, **options):
    branches = "".join(f"WHEN {condition} THEN 1\n" for condition in conditions)
    (folder / "book.sql").write_text(f"CASE {branches} ELSE 0 END", encoding="utf-8")
    return rp.read_rules(folder / "book.sql", **options)


def samples(dialect, seed):
    conditions = Conditions(dialect, random.Random(seed))
    return [*conditions.of_every_form(), *(conditions.random() for _ in range(15))]


def test_conditions_fire_as_in_their_own_database(engine, tmp_path):
    table = X.astype({"net": float, "tax": float}) if engine.dialect == "sqlite" else X
    conditions = samples(engine.dialect, 0)
    book = query_of(conditions, tmp_path, data=table, dialect=engine.dialect)
    engine.load(table)
    for condition, rows in zip(conditions, book.covers(table).toarray().T, strict=True):
        assert rows.tolist() == engine.selected(condition), condition
    rp.write_rules(book, tmp_path / "again.sql", dialect=engine.dialect)
    again = (tmp_path / "again.sql").read_text(encoding="utf-8")
    assert [each for each in conditions if each not in again] == []


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """A book whose rules each decide alone, and the rows of each."""
    table = X.astype({"net": float, "tax": float})
    book = book_of(samples("duckdb", 1), tmp_path_factory.mktemp("sheet"), data=table)
    return book, table, book.covers(table).toarray().T.astype(int).tolist()


def assert_exports_agree(sheet, run):
    book, table, covered = sheet
    n_refused = 0
    for at, rows in enumerate(covered):
        try:
            assert run(book[[at]], table) == rows, book[at].meta["condition"]
        except rp.RulePruneError:
            n_refused += 1
    assert n_refused < 8


def test_sql_selects_the_rows_of_predict(sheet, engine, tmp_path):
    def run(rules, _):
        rp.write_rules(rules, tmp_path / "out.sql", dialect=engine.dialect)
        return engine.values((tmp_path / "out.sql").read_text(encoding="utf-8"))

    engine.load(sheet[1])
    assert_exports_agree(sheet, run)


def test_python_selects_the_rows_of_predict(sheet, tmp_path):
    assert_exports_agree(sheet, lambda rules, table: runners.in_python(rules, table, tmp_path))


@pytest.mark.parametrize("dialect", ["tsql", "snowflake", "bigquery", "spark", "oracle"])
def test_sql_for_the_others_parses(sheet, dialect, tmp_path):
    book, n_written = sheet[0], 0
    for at in range(len(book)):
        try:
            rp.write_rules(book[[at]], tmp_path / "out.sql", dialect=dialect)
        except rp.RulePruneError:
            continue
        n_written += bool(sqlglot.parse_one((tmp_path / "out.sql").read_text("utf-8"), dialect))
    assert n_written > 0.75 * len(book)


@pytest.mark.parametrize("test", ["IN", "NOT IN"])
def test_a_long_list_is_split_for_oracle(test, tmp_path):
    values = [f"m{at}" for at in range(2500)]
    book = book_of([f"shop {test} ({', '.join(map(repr, values))})"], tmp_path)
    rp.write_rules(book, tmp_path / "out.sql", dialect="oracle")
    query = sqlglot.parse_one((tmp_path / "out.sql").read_text("utf-8"), "oracle")
    assert [len(each.expressions) for each in query.find_all(sqlglot.exp.In)].count(1000) == 2
    rows = pd.DataFrame({"shop": ["m0", "m999", "m1000", "m2499", "m2500"]})
    read = rp.read_rules(tmp_path / "out.sql", dialect="oracle")
    assert read.predict(rows).tolist() == book.predict(rows).tolist()


ROW = pd.DataFrame(
    {
        "n": [999],
        "zero": [0],
        "x": [2.5],
        "gap": pd.array([None], "Float64"),
        "s": ["Abé "],
        "sat": pd.to_datetime(["2025-03-01 23:30"]),
        "sun": pd.to_datetime(["2025-03-02 00:10"]),
    }
)
# What the makers' manuals say of the databases that do not run here.
TRUE_OF_THE_ROW = {
    "tsql": [
        *("n / 100 = 9", "DATEPART(dw, sat) = 7", "DATEPART(weekday, sun) = 1", "LEN(s) = 3"),
        *("DATEDIFF(day, sat, sun) = 1", "DATEDIFF(week, sat, sun) = 1", "CAST(x AS INT) = 2"),
        *("s = 'ABÉ'", "s <> 'abe'", "s LIKE '[a-c]B%'", "LOG(n) > 6", "LOG(n, 10) < 3"),
        *("ISNULL(gap, 1) = 1", "DATEADD(mi, 40, sat) = sun", "s + 'x' = 'abé x'"),
        *("CONVERT(date, sat) = '20250301'", "CHARINDEX('B', s) = 2", "DATEPART(wk, sun) = 10"),
        *(
            "POWER(n, 2) / 1000 = 998",
            "ISNULL(NULLIF(n, 999), 0.5) = 0",
            "ISNULL(n, 0.0) / 2 = 499",
        ),
        f"LEN(CAST(s + '{'x' * 40}' AS VARCHAR)) = 30",
    ],
    "snowflake": [
        *("n / 100 = 9.99", "DAYOFWEEK(sun) = 0", "DATEDIFF(week, sat, sun) = 0", "x::int = 3"),
        *(
            "DIV0(n, zero) = 0",
            "GREATEST(x, gap) IS NULL",
            "IFF(x > 1, 1, 0) = 1",
            "LOG(10, n) < 3",
        ),
        *("DATEDIFF('hour', sat, sun) = 1", "NOT s RLIKE 'A'", "DAYNAME(sat) = 'Sat'"),
    ],
    "bigquery": [
        *("SAFE_DIVIDE(n, zero) IS NULL", "EXTRACT(DAYOFWEEK FROM sun) = 1", "DIV(n, 100) = 9"),
        *("TIMESTAMP_DIFF(sun, sat, HOUR) = 0", "DATE_DIFF(DATE(sun), DATE(sat), WEEK) = 1"),
        *("CAST(x AS INT64) = 3", "LOG(n, 10) < 3", "REGEXP_CONTAINS(s, r'^A\\w')", 's <> "s"'),
        "TRIM(CONCAT('\u2003', s)) = 'Abé'",
    ],
    "spark": [
        *("dayofweek(sun) = 1", "weekday(sat) = 5", "datediff(sun, sat) = 1", "n DIV 100 = 9"),
        *("CAST(x AS INT) = 2", "greatest(x, gap) = 2.5", "s RLIKE 'b'", "n / zero IS NULL"),
        "timestampdiff(MONTH, TIMESTAMP '2024-12-31 23:59:00', sat) = 1",
        # DuckDB 1, which computes the conditions, refuses the root of a negative number.
        *["sqrt(-x) > 1"] * (not duckdb.__version__.startswith("1.")),
    ],
    "oracle": [
        *("MOD(n, zero) = 999", "NVL(gap, 1) = 1", "sun - sat < 0.03", "s || NULL = s"),
        *("TRUNC(sun) = DATE '2025-03-02'", "SUBSTR(s, 9) IS NULL", "CAST(x AS INTEGER) = 3"),
        *("REPLACE(s, ' ', '') = 'Abé'", "REPLACE(s, '', 'x') = s", "CAST(sat AS DATE) = sat"),
    ],
}


@pytest.mark.parametrize("dialect", TRUE_OF_THE_ROW)
def test_the_others_are_read_by_their_manuals(dialect, tmp_path):
    conditions = TRUE_OF_THE_ROW[dialect]
    fires = query_of(conditions, tmp_path, data=ROW, dialect=dialect).covers(ROW).toarray()[0]
    assert [each for each, does in zip(conditions, fires, strict=True) if not does] == []


@pytest.mark.parametrize(
    "condition",
    [
        "n / 100 = 9",
        "s LIKE 'ab%'",
        "log(n) > 5",
        "dayofweek(sun) = 1",
        "n / zero > 1",
        "round(x) = 3",
    ],
)
@pytest.mark.parametrize("data", [ROW, None], ids=["table", "none"])
def test_a_dialect_is_asked_for_where_they_disagree(condition, data, tmp_path):
    with pytest.raises(rp.RulePruneError, match="disagree on .* dialect="):
        query_of([condition], tmp_path, data=data).predict(ROW)


@pytest.mark.parametrize(
    "condition",
    [
        "n / x > 1",
        "s LIKE 'Ab%'",
        "NOT (zero > 0 AND n / zero > 1.5)",
        "SAFE_DIVIDE(n, x) > 1",
        "[n] / 100 = 9",
    ],
)
def test_no_dialect_is_needed_where_they_agree(condition, tmp_path):
    assert query_of([condition], tmp_path, data=ROW).predict(ROW).tolist() == [1]


@pytest.mark.parametrize(
    ("dialect", "condition", "words"),
    [
        ("postgres", "datediff(sun, sat) > 1", r"'DATEDIFF\(sun, sat\)'.*PostgreSQL"),
        ("mysql", "sun - sat > 1", "take the dates for numbers"),
        ("sqlite", "CAST(sat AS DATE) = '2025-03-01'", "SQLite"),
        ("tsql", "sat > GETDATE()", "from run to run"),
        ("tsql", "POWER(2.5, 3) > x", "type of its base"),
        ("bigquery", "DATE_DIFF(sun, sat, DAY) = 1", "Write TIMESTAMP_DIFF"),
        ("snowflake", r"s LIKE 'a\\_'", "Name one with ESCAPE"),
        ("spark", "split_part(s, '', 1) = 'A'", "separator may be empty"),
        ("oracle", "soundex(s) = 'A'", r"SOUNDEX\(s\)"),
    ],
)
def test_the_rest_is_refused_in_the_users_words(dialect, condition, words, tmp_path):
    with pytest.raises(rp.InputError, match=words):
        query_of([condition], tmp_path, data=ROW, dialect=dialect)


@pytest.mark.parametrize(
    "test", ["log(-x) > 1.5", "zero / zero > 3", "n / zero > 3", "sqrt(-x) > 0", "(-x) ^ 0.5 > 0"]
)
def test_in_a_sheet_what_is_no_number_is_unknown(test, tmp_path):
    assert not book_of([test, f"NOT ({test})"], tmp_path, data=ROW).covers(ROW).toarray().any()


@pytest.mark.parametrize("has_table", [True, False])
def test_columns_keep_their_types(has_table, tmp_path):
    table = pd.DataFrame(
        {
            "n": [7, 6, None],
            "net": [Decimal("0.10"), Decimal("0.10"), None],
            "total": [Decimal("0.30"), Decimal("0.31"), None],
            "t": pd.to_datetime(["2025-02-28 23:30Z", "2025-02-28 22:30Z", None]).tz_convert(
                "Asia/Tokyo"
            ),
        }
    )
    conditions = [
        "n // 2 = 3",
        "net + 0.2 <> total",
        "t >= '2025-03-01 01:00:00+02:00'",
        "hour(t) = 22",
    ]
    book = book_of(conditions, tmp_path, data=table if has_table else None)
    assert book.covers(table).toarray().T.tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "condition",
    ["d - e > 30", "e - (d + 1) < 30", "d + 30 < e", "d + 1 >= '2025-03-01'", "n >= m - 2"],
)
def test_dates_count_in_days_without_a_table_too(condition, engine, tmp_path):
    book = book_of([condition], tmp_path)
    expected = book.predict(X).tolist()
    assert runners.in_engine(engine, book, X, tmp_path) == expected
    assert runners.in_python(book, X, tmp_path) == expected


def test_types_tell_the_meaning_without_a_table_too(engine, tmp_path):
    conditions = ["s = u", "n / nullif(m, 0) > 2.3333", "t > '2025-03-01'"]
    conditions += ["round(n + 25, -1) = 30"] * (engine.dialect != "sqlite")
    conditions += ["n"] * (engine.dialect in ("sqlite", "mysql"))
    book = query_of(conditions, tmp_path, dialect=engine.dialect)
    engine.load(X)
    assert book.covers(X).toarray().T.tolist() == list(map(engine.selected, conditions))


def test_size_grows_with_the_rule_or_stops_at_a_limit(tmp_path):
    book = book_of(["x / (" * 20 + "n" + ")" * 20 + " > 1"], tmp_path)
    rp.write_rules(book, tmp_path / "out.sql", dialect="postgres")
    assert (tmp_path / "out.sql").stat().st_size < 2000
    nested = "x > 1 AND (n > 1 AND (" * 30 + "x > 2" + "))" * 30
    assert query_of([nested], tmp_path).predict(ROW).tolist() == [1]
    with pytest.raises(rp.RulePruneError, match="the limit is 100"):
        book_of([" + ".join(["x"] * 1500) + " > 1"], tmp_path)
    with pytest.raises(rp.RulePruneError, match="limit of 5,000"):
        book_of(["ln(" * 30 + "x" + ")" * 30 + " > 1"], tmp_path)


def test_sql_server_gets_no_more_nested_cases_than_it_takes(tmp_path):
    nested = "CASE WHEN n > 1 THEN 2 ELSE " * 10 + "x" + " END" * 10
    with pytest.raises(rp.RulePruneError, match="limit of 10 CASEs"):
        rp.write_rules(book_of([f"{nested} > 1"], tmp_path), tmp_path / "o.sql", dialect="tsql")


def test_a_rounded_sum_selects_the_same_rows(engine, tmp_path):
    rows = pd.DataFrame({"a": [300.1, 300.11], "b": 100.1})
    assert runners.in_engine(engine, book_of(["a - b > 200"], tmp_path), rows, tmp_path) == [0, 1]


@pytest.mark.parametrize("suffix", ["txt", "csv"])
def test_is_distinct_from_reads_back(suffix, tmp_path):
    book = book_of(["s IS DISTINCT FROM u", "n IS NOT DISTINCT FROM 1"], tmp_path)
    rp.write_rules(book, tmp_path / f"stored.{suffix}")
    assert list(rp.read_rules(tmp_path / f"stored.{suffix}")) == list(book)


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_worker_computes_expressions(tmp_path):
    book = book_of(["n / x > 1"], tmp_path, data=ROW)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(int(book.predict(ROW)[0]) - 1), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("dialect", ["mysql", "sqlite"])
def test_a_flag_reads_back_from_a_database_without_booleans(dialect, tmp_path):
    rows = pd.DataFrame({"f": pd.array([True, False, None])})
    rp.write_rules(book_of(["f"], tmp_path, data=rows), path := tmp_path / "o.sql", dialect=dialect)
    assert rp.read_rules(path, data=rows).predict(rows).tolist() == [1, 0, 0]
