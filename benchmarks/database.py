"""An audit inside PostgreSQL: ``python database.py [ROWS]``. It starts a server of its own."""

import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import Comparison, absent, in_fresh_process, is_installed, main, timed

import ruleprune as rp
from ruleprune.core.ruleset import packed
from ruleprune.datasets import PAYMENT_RULES, make_payments
from ruleprune.io.rules.sql.conditions import sql_bodies

sys.path.append(str(Path(__file__).parents[1]))


def read_book():
    few = make_payments()
    return rp.read_rules(PAYMENT_RULES, data=(few.drop(columns="fraud"), few.fraud))


def connect(url):
    import psycopg

    return psycopg.connect(url.replace("+psycopg", ""), autocommit=True)


def fill(url, name, n_rows):
    payments = make_payments(n_rows)
    payments[:0].to_sql(name, url, index=False)
    with connect(url) as connection:
        with connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            copy.write(payments.to_csv(index=False, header=False))
        connection.execute(f"VACUUM ANALYZE {name}")


def audit(url, name, options):
    def work():
        found = rp.audit(book, rp.scan(url, "fraud", table=name), **options)
        return found.table["fired"].tolist()

    book = read_book()
    return timed(work, repeats=2)


def plain_query(url):
    """Count each rule's rows, and nothing more."""
    bodies = sql_bodies(packed(read_book()), "postgres")
    counts = ", ".join(f"count(*) FILTER (WHERE {body})" for body in bodies)
    with connect(url) as connection:
        return list(connection.execute(f"SELECT {counts} FROM payments").fetchone())


def comparisons(n_rows=1_000_000):
    n_rows, peer = int(float(n_rows)), "a query that counts each rule"
    if not all(map(is_installed, ("sqlalchemy", "psycopg", "pytest"))):
        yield absent("audit in PostgreSQL", peer, "SQLAlchemy, psycopg or pytest is not installed")
        return
    from tests.databases import postgres_url

    with contextmanager(postgres_url.__wrapped__)() as url:
        for name, size in (("payments", n_rows), ("fewer", n_rows // 10)):
            in_fresh_process(fill, url, name, size)
        theirs = timed(partial(plain_query, url), repeats=2)
        for work, options in (
            ("audit", {}),
            ("audit by value and month", {"value": "amount", "period": "paid_on"}),
        ):
            ours, small = (
                in_fresh_process(audit, url, it, options) for it in ("payments", "fewer")
            )
            note = f"on a tenth of the rows, {small.peak_bytes / 2**20:.0f} MiB"
            agree = ours.answer == theirs.answer
            yield Comparison(f"{work}, {n_rows:,} rows", peer, ours, theirs, 1 / 1.5, agree, note)


if __name__ == "__main__":
    main(partial(comparisons, *sys.argv[1:]))
