"""A rule book: its audit beside DuckDB and Iguanas, and its pruning beside a MILP, and retuning.

The peers get less to do: each rule's rows, catches and value, overall and alone. The audit also
finds periods, overlaps and verdicts. Iguanas runs under the Python that IGUANAS_PYTHON names, or
else under this one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
from harness import Comparison, Timing, absent, main, timed
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

import ruleprune as rp
from ruleprune.datasets import PAYMENT_RULES, make_payments

N_RULES, N_ROWS = 2_000, 1_000_000
COUNTS = ["fired", "caught", "value", "fired_alone", "caught_alone", "value_alone"]
# A column, an operator, and the range of the quantiles at which it is cut.
TESTS = [
    *((name, ">", 0.85, 0.999) for name in ("amount", "avg_amount", "device_score", "tries_1h")),
    ("account_days", "<", 0.005, 0.2),
]
LABELS = ["bill_country", "ship_country", "channel", "mcc"]

IGUANAS = """
import json, sys, time
import polars as pl
from iguanas.metrics import compute_metrics
from iguanas.rule_evaluation import apply_rules

X, rules = pl.read_parquet(sys.argv[1]), json.load(sys.stdin)
began, cpu = time.perf_counter(), time.process_time()
fired = apply_rules(X, rules).fill_null(False)
alone = fired.select(pl.sum_horizontal(pl.all()) == 1).to_series()
counts = []
for R, rows in ((fired, X), (fired.filter(alone), X.filter(alone))):
    found = compute_metrics(R, rows["fraud"], rows["amount"])
    counts += [found["TP"] + found["FP"], found["TP"], found["TP_weight"]]
times = [time.perf_counter() - began, time.process_time() - cpu]
print(json.dumps([*times, [column.to_list() for column in counts]]))
"""


def random_rules(X, n_rules=N_RULES, n_thresholds=2):
    """Draw distinct rules of a label and thresholds, as lists of (column, operator, value)."""
    rng, sample, rules = np.random.default_rng(0), X.head(10_000), {}
    while len(rules) < n_rules:
        label = LABELS[rng.integers(len(LABELS))]
        tests = [(label, "=", rng.choice(sample[label].unique().tolist()).item())]
        for at in sorted(rng.choice(len(TESTS), n_thresholds, replace=False)):
            name, operator, *span = TESTS[at]
            tests.append(
                (name, operator, round(float(sample[name].quantile(rng.uniform(*span))), 2))
            )
        rules[tuple(tests)] = None
    return list(rules)


def in_sql(rule):
    return " AND ".join(f"{name} {operator} {value!r}" for name, operator, value in rule)


def conditions(rule):
    return [rp.Condition(*test) for test in rule]


def with_cpu(work):
    """Time work once, and give its CPU seconds too."""
    began = time.process_time()
    return timed(work, repeats=1, warm_up=False), time.process_time() - began


def list_hits(connection, rules):
    """List each rule's rows by a filtered scan."""
    scans = [
        f"SELECT {at}, rowid, fraud, fraud * amount FROM payments WHERE {in_sql(rule)}"
        for at, rule in enumerate(rules)
    ]
    connection.execute("CREATE TABLE hits (rule INT, payment INT, fraud INT, worth DOUBLE)")
    for at in range(0, len(scans), 50):
        connection.execute(f"INSERT INTO hits {' UNION ALL '.join(scans[at : at + 50])}")


def in_duckdb(connection, rules):
    list_hits(connection, rules)
    query = """
        SELECT rule, count(*), sum(fraud), sum(worth), sum(alone), sum(alone * fraud),
            sum(alone * worth)
        FROM hits JOIN (SELECT payment, (count(*) = 1)::INT AS alone FROM hits GROUP BY 1)
        USING (payment) GROUP BY 1"""
    counts = np.zeros((len(rules), len(COUNTS)))
    for rule, *sums in connection.sql(query).fetchall():
        counts[rule] = sums
    return counts


def in_iguanas(python, payments, rules):
    texts = [
        " & ".join(f'(X["{a}"] {"==" if op == "=" else op} {value!r})' for a, op, value in rule)
        for rule in rules
    ]
    with tempfile.TemporaryDirectory() as folder:
        payments.to_parquet(path := Path(folder, "payments.parquet"))
        command = [python, "-c", IGUANAS, path]
        printed = subprocess.check_output(command, input=json.dumps(texts), text=True)
    seconds, cpu, counts = json.loads(printed)
    return Timing(seconds, answer=np.array(counts).T), cpu


def audits():
    payments = make_payments(N_ROWS)
    X, y, rules = payments.drop(columns="fraud"), payments.fraud, random_rules(payments)
    book = rp.RuleSet([rp.Rule(conditions(rule), 1) for rule in rules], default=0)
    options = {"value": "amount", "period": "paid_on"}
    rp.audit(book, X.head(20_000), y.head(20_000), **options)
    ours, cpu = with_cpu(lambda: rp.audit(book, X, y, **options).table[COUNTS].to_numpy())
    work = f"audit {N_RULES:,} rules on {N_ROWS:,} rows"

    def compared(peer, theirs, their_cpu):
        agree = np.allclose(ours.answer, theirs.answer, rtol=1e-9)
        note = f"CPU {cpu:.3g} s against {their_cpu:.3g} s"
        return Comparison(work, peer, ours, theirs, 5, agree, note)

    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.from_df(payments).create("payments")
        yield compared("DuckDB", *with_cpu(lambda: in_duckdb(connection, rules)))
    python = os.environ.get("IGUANAS_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import iguanas"], capture_output=True).returncode:
        yield absent(work, "Iguanas", "iguanas is not installed")
    else:
        yield compared("Iguanas", *in_iguanas(python, payments, rules))


def points_by_hits(connection, rules, points, cutoff):
    """Total each row's points from the list of hits, and count the rows that each rule tips."""
    list_hits(connection, rules)
    connection.execute("CREATE TABLE scores (rule INT, points INT)")
    connection.executemany("INSERT INTO scores VALUES (?, ?)", list(enumerate(points)))
    query = f"""
        SELECT rule, count(*), sum(fraud),
            sum(((total >= {cutoff}) <> (total - points >= {cutoff}))::INT)
        FROM hits JOIN scores USING (rule) JOIN (
            SELECT payment, sum(points) AS total FROM hits JOIN scores USING (rule) GROUP BY 1
        ) USING (payment) GROUP BY 1"""
    counts = np.zeros((len(rules), 3))
    for rule, *sums in connection.sql(query).fetchall():
        counts[rule] = sums
    return counts


def points_in_one_scan(connection, rules, points, cutoff):
    """Do the same with a column for each rule."""
    fires = ", ".join(f"coalesce({in_sql(rule)}, false) AS f{at}" for at, rule in enumerate(rules))
    terms = [f"f{at}::INT * {each}" for at, each in enumerate(points)]
    total = " + ".join(f"({' + '.join(terms[at : at + 25])})" for at in range(0, len(terms), 25))
    sums = ", ".join(
        f"sum(f{at}::INT), sum(f{at}::INT * fraud), "
        f"sum((f{at} AND (total >= {cutoff}) <> (total - {each} >= {cutoff}))::INT)"
        for at, each in enumerate(points)
    )
    flags = f"SELECT fraud, {fires} FROM payments"
    query = f"SELECT {sums} FROM (SELECT *, {total} AS total FROM ({flags}))"
    return np.array(connection.sql(query).fetchall(), float).reshape(-1, 3)


def points_audit():
    """Audit a book of points, beside the quicker of two queries."""
    payments = make_payments(N_ROWS)
    X, y, rules = payments.drop(columns="fraud"), payments.fraud, random_rules(payments, 500, 1)
    points, cutoff = np.random.default_rng(0).choice([-10, 5, 10, 15, 25, 40], 500).tolist(), 400
    listed = map(rp.Rule, map(conditions, rules), points)
    book, columns = (
        rp.RuleSet(listed, policy="sum", cutoff=cutoff),
        ["fired", "caught", "fired_alone"],
    )
    rp.audit(book, X.head(20_000), y.head(20_000))
    ours, cpu = with_cpu(lambda: rp.audit(book, X, y).table[columns].to_numpy())
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.from_df(payments).create("payments")
        tries = [
            with_cpu(partial(query, connection, rules, points, cutoff))
            for query in (points_by_hits, points_in_one_scan)
        ]
    theirs, their_cpu = min(tries, key=lambda each: each[0].seconds)
    agree = all(np.array_equal(ours.answer, each.answer) for each, _ in tries)
    note = f"CPU {cpu:.3g} s against {their_cpu:.3g} s"
    return Comparison(
        f"audit 500 rules of points on {N_ROWS:,} rows", "DuckDB", ours, theirs, 10, agree, note
    )


def retuning():
    """Retune the demo's first 100 rules, beside 20 audits of them."""
    X = make_payments(N_ROWS)
    y = X.pop("fraud")
    book = rp.read_rules(PAYMENT_RULES, data=(X.head(20_000), y.head(20_000)), positive=1)[:100]
    options = {"keep_policy": True, "value": "amount", "max_alerts": 0.005}
    rp.prune(book, X.head(20_000), y.head(20_000), refine=True, **options)
    rp.audit(book, X.head(20_000), y.head(20_000))
    ours, cpu = with_cpu(lambda: rp.prune(book, X, y, refine=True, **options).rules)
    audits, their_cpu = with_cpu(
        lambda: [rp.audit(book, X, y, value="amount").totals for _ in range(20)]
    )
    later = make_payments(N_ROWS, seed=1)
    tuned, chosen = (
        rp.evaluate(rules, later, later.fraud, value="amount").value_caught
        for rules in (ours.answer, rp.prune(book, X, y, **options).rules)
    )
    note = (
        f"on new rows {tuned:.1%} of the value, and {chosen:.1%} without retuning; "
        f"CPU {cpu:.3g} s against {their_cpu:.3g} s"
    )
    return Comparison(
        f"retune 100 rules on {N_ROWS:,} rows", "20 audits", ours, audits, 1, None, note
    )


def optimum(book, X, y, max_alerts, max_rules):
    """Return the best share of the value, by a MILP over the distinct patterns of firing rules."""
    fired = sparse.csr_array(book.covers(X)).toarray()
    packed, pattern = np.unique(np.packbits(fired, axis=1), axis=0, return_inverse=True)
    sizes, values = np.bincount(pattern.ravel()), np.bincount(pattern.ravel(), X.amount * y)
    patterns = sparse.coo_array(np.unpackbits(packed, axis=1, count=len(book)).astype(float))
    n_patterns, n_rules = patterns.shape
    pairs, ones = np.arange(patterns.nnz), np.ones(patterns.nnz)
    rule_of = sparse.coo_array((ones, (pairs, patterns.col)), (patterns.nnz, n_rules))
    pattern_of = sparse.coo_array((ones, (pairs, patterns.row)), (patterns.nnz, n_patterns))
    is_rule = np.r_[np.ones(n_rules), np.zeros(n_patterns)]
    constraints = [
        LinearConstraint(sparse.hstack([rule_of, -pattern_of]), ub=0),
        LinearConstraint(sparse.hstack([-patterns, sparse.eye_array(n_patterns)]), ub=0),
        LinearConstraint(np.r_[np.zeros(n_rules), sizes], ub=max_alerts * len(X)),
        LinearConstraint(is_rule, ub=max_rules),
    ]
    shares = np.r_[np.zeros(n_rules), values / values.sum()]
    return -milp(-shares, integrality=is_rule, bounds=Bounds(0, 1), constraints=constraints).fun


def pruning():
    X = make_payments(200_000)
    y = X.pop("fraud")
    book = rp.read_rules(PAYMENT_RULES, data=(X, y), positive=1)
    budget = {"max_alerts": 0.01, "max_rules": 10}

    def prune(rows):
        return rp.prune(book, X[rows], y[rows], keep_policy=True, value="amount", **budget).rules

    prune(slice(20_000))
    ours, cpu = with_cpu(lambda: prune(slice(None)))
    theirs, their_cpu = with_cpu(lambda: optimum(book, X, y, **budget))
    caught = rp.evaluate(ours.answer, X, y, value="amount").value_caught
    note = f"{caught:.2%} against {theirs.answer:.2%}; CPU {cpu:.3g} s against {their_cpu:.3g} s"
    agree = caught >= 0.99 * theirs.answer
    return Comparison("10 rules within 1% of 200,000 rows", "MILP", ours, theirs, None, agree, note)


def comparisons():
    yield from audits()
    yield points_audit()
    yield pruning()
    yield retuning()


if __name__ == "__main__":
    main(comparisons)
