"""Each export, written to a file and run on a table by the program that it is meant for."""

import json
import runpy
import sqlite3
from contextlib import closing

import pytest

from ruleprune import write_rules


def in_python(rules, X, folder, **options):
    write_rules(rules, folder / "exported.py", **options)
    predict = runpy.run_path(folder / "exported.py")["predict"]
    return [predict(dict(zip(X, row, strict=True))) for row in X.itertuples(index=False)]


def _query(rules, folder, order, options):
    write_rules(rules, folder / "exported.sql", **options)
    expression = (folder / "exported.sql").read_bytes().decode()
    return f"SELECT {expression} FROM cases ORDER BY {order}"


def in_sqlite(rules, X, folder, **options):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("cases", database, index=False)
        return [label for (label,) in database.execute(_query(rules, folder, "rowid", options))]


def in_duckdb(rules, X, folder, **options):
    with pytest.importorskip("duckdb").connect(config={"threads": 1}) as database:
        database.register("cases", X.assign(place=range(len(X))))
        return [
            label
            for (label,) in database.execute(_query(rules, folder, "place", options)).fetchall()
        ]


def in_engine(engine, rules, X, folder, **options):
    write_rules(rules, folder / "exported.sql", dialect=engine.dialect, **options)
    return engine.load(X).values((folder / "exported.sql").read_bytes().decode())


def in_pypmml(rules, X, folder):
    pypmml = pytest.importorskip("pypmml")
    write_rules(rules, folder / "exported.pmml")
    model = pypmml.Model.fromFile(str(folder / "exported.pmml"))
    # Given a frame, pypmml would round its numbers to ten digits on the way to Java.
    cells = X.astype(object).where(X.notna(), None).to_numpy().tolist()
    table = json.dumps({"columns": list(X), "data": cells}).replace("Infinity", "1e999")
    return [row[0] for row in json.loads(model.predict(table))["data"]]
