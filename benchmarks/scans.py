"""A folder of payments that need not fit in memory: ``python scans.py [ROWS [PART ...]]``.

The parts are ``book``, ``counting`` and ``workers``. The files, of a million rows each, are kept
in the user's cache folder between runs.
"""

import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow.parquet
from books import random_rules
from harness import Comparison, absent, in_fresh_process, is_installed, main, timed

import ruleprune as rp
from ruleprune.datasets import PAYMENT_RULES, make_payments
from ruleprune.engine.threads import n_threads
from ruleprune.files import replacing

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ruleprune", "payments")
ROWS_A_FILE, N_RULES, MOST_BYTES = 1_000_000, 1_000, 2**30
DUCKDB_FILES, WORKER_FILES = 1, 10  # On all of a large folder, they would take many minutes.


def payments(n_rows):
    """Return the files of so many rows, writing those that the cache lacks."""
    CACHE.mkdir(parents=True, exist_ok=True)
    files = [CACHE / f"{seed:05}.parquet" for seed in range(max(n_rows // ROWS_A_FILE, 1))]
    for seed, file in enumerate(files):
        if not file.exists():
            with replacing(file) as scratch:
                make_payments(ROWS_A_FILE, seed).to_parquet(scratch, row_group_size=250_000)
    return files


def audit_and_prune(files):
    def work(table):
        rp.audit(book, table, value="amount", period="paid_on")
        rp.prune(book, table, keep_policy=True, value="amount", max_alerts=0.01, max_rules=10)

    few = make_payments()
    book = rp.read_rules(PAYMENT_RULES, data=(few.drop(columns="fraud"), few.fraud), positive=1)
    work(rp.scan(few, "fraud"))
    return timed(lambda: work(rp.scan(files, "fraud")), repeats=1, warm_up=False)


def book(files):
    fewer = files[: max(len(files) // 10, 1)]
    small, large = (in_fresh_process(audit_and_prune, each) for each in (fewer, files))
    scaled = replace(small, seconds=small.seconds * len(files) / len(fewer))
    note = f"under 1 GiB: {'met' if large.peak_bytes < MOST_BYTES else 'MISSED'}"
    peer = f"{len(fewer)} million, its time scaled"
    yield Comparison(f"audit and prune, {len(files)} million", peer, large, scaled, 0.9, note=note)


def random_book():
    tests = random_rules(make_payments())[:N_RULES]
    rules = [rp.Rule([rp.Condition(*test) for test in rule], 1) for rule in tests]
    return rp.RuleSet(rules, default=0), tests


def count(rules, files, client=False):
    return rules.with_stats(rp.scan(files, "fraud", client=client)).covered.tolist()


def in_duckdb(tests, files):
    bodies = (" AND ".join(f"{name} {op} {value!r}" for name, op, value in rule) for rule in tests)
    # With `count(*) FILTER`, its time would grow with the square of the rules.
    counts = ", ".join(f"count_if({body})" for body in bodies)
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        table = connection.read_parquet(list(map(str, files)))
        return list(table.aggregate(counts).fetchall()[0])


def only_read(columns, files, as_dictionaries=False):
    """Decode the columns with Arrow, a file a thread. Texts are quickest `as_dictionaries`."""

    def read(file):
        coded = columns if as_dictionaries else None
        opened = pyarrow.parquet.ParquetFile(file, read_dictionary=coded)
        return sum(map(len, opened.iter_batches(250_000, columns=columns, use_threads=False)))

    with ThreadPoolExecutor(n_threads()) as pool:
        return sum(pool.map(read, files))


def with_cpu(work, repeats):
    began = time.process_time()
    timing = timed(work, repeats, warm_up=False)
    return timing, (time.process_time() - began) / repeats


def counting(files):
    rules, tests = random_book()
    count(rules, files[:1])
    ours, cpu = with_cpu(partial(count, rules, files), 2)
    work = f"count {N_RULES:,} rules, {len(files)} million"
    read = partial(only_read, [*rules.attributes, "fraud"], files)
    for peer, as_dictionaries in ("only reading", False), ("only reading, texts as codes", True):
        theirs, their_cpu = with_cpu(partial(read, as_dictionaries), 2)
        note = f"CPU {cpu:.3g} s against {their_cpu:.3g} s"
        yield Comparison(work, peer, ours, theirs, 0.5, note=note)
    files = files[:DUCKDB_FILES]
    work = f"count {N_RULES:,} rules, only the first {len(files)} million"
    ours, cpu = with_cpu(partial(count, rules, files), 2)
    theirs, their_cpu = with_cpu(partial(in_duckdb, tests, files), 1)
    note = f"CPU {cpu:.3g} s against {their_cpu:.3g} s"
    yield Comparison(work, "DuckDB", ours, theirs, 20, ours.answer == theirs.answer, note)


def on_workers(n_workers, files):
    from distributed import Client, LocalCluster

    rules, _ = random_book()
    cluster = LocalCluster(n_workers=n_workers, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        count(rules, files[:4], client)
        return timed(partial(count, rules, files, client), 2, warm_up=False)


def workers(files):
    files = files[:WORKER_FILES]
    work = f"count, {len(files)} million, two workers"
    if not is_installed("distributed"):
        yield absent(work, "one worker", "distributed is not installed")
        return
    # Each worker keeps to one core.
    one, two = (in_fresh_process(on_workers, n, files, NUMBA_NUM_THREADS="1") for n in (1, 2))
    n_parts, seconds = 10**10 / ROWS_A_FILE, 2 * two.seconds / len(files)
    read, sent = files[0].stat().st_size, len(pickle.dumps(random_book()[0])) + 16 * N_RULES
    note = (
        f"a million rows: {seconds:.2g} s of a worker, at most {read / 1e6:.0f} MB read, "
        f"{sent / 1e3:.0f} kB sent. Estimate for 10 billion on 100 workers: "
        f"{n_parts * seconds / 100:.0f} s, if storage gives {100 * read / seconds / 1e9:.1f} GB/s "
        f"and the client sends {100 / seconds:.0f} tasks a second"
    )
    yield Comparison(work, "one worker", two, one, 1.6, one.answer == two.answer, note)


def comparisons(n_rows=5_000_000, *names):
    files = in_fresh_process(payments, int(float(n_rows)))
    for part in (book, counting, workers):
        if not names or part.__name__ in names:
            yield from part(files)


if __name__ == "__main__":
    main(partial(comparisons, *sys.argv[1:]))
