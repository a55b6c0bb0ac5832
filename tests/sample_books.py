"""Random rule books, a small table of payments with gaps, and DuckDB's verdict on a condition."""

import csv

import duckdb
import numpy as np
import pandas as pd
from hypothesis import strategies as st

from ruleprune import Rule, RuleSet, Schema, read_rules
from tests.strategies import SCHEMA, conditions


def payments(n_rows=120):
    rng = np.random.default_rng(0)

    def column(*values):
        return [values[at] for at in rng.integers(len(values), size=n_rows)]

    return pd.DataFrame(
        {
            "amount": column(0, 0.1, 2.5, 3, 6, 30, -4, np.nan),
            "usual": column(0, 1, 2, 2.5, 10, np.nan),
            "mcc": column(5732, 7995, 6051),
            "tries": column(0, 1, 2, 3),
            "ship": column("PL", "DE", "NG", None),
            "bill": column("PL", "DE", "pl", None),
            "email": column("a@tempbox.io", "B@TempBox.io", "o'neil@x.org", "5%_*\\off", None),
            "new": column(True, False),
            "paid": pd.to_datetime(column("2024-12-31", "2025-03-01", "2025-06-15", None)),
            "opened": pd.to_datetime(column("2024-12-01", "2025-03-01")),
        }
    )


def selected(condition, X):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("cases", X)
        query = f"SELECT CASE WHEN {condition}\nTHEN true ELSE false END FROM cases"
        return [truth for (truth,) in database.execute(query).fetchall()]


def book_of(conditions, folder, **options):
    with (folder / "book.csv").open("w", newline="", encoding="utf-8") as file:
        rows = [(f"R-{at}", condition) for at, condition in enumerate(conditions)]
        csv.writer(file).writerows([("id", "condition"), *rows])
    return read_rules(folder / "book.csv", **options)


def _bodies(draw):
    part = st.lists(st.sampled_from(draw(st.lists(conditions, min_size=1, max_size=6))), max_size=2)
    return draw(st.lists(st.lists(part, min_size=1, max_size=2), min_size=1, max_size=8))


@st.composite
def books_with_actions(draw):
    action = st.sampled_from(["block", "review", "allow"])
    actions = [(body, draw(action)) for body in _bodies(draw)]
    rules = [Rule(body, int(word != "allow"), action=word) for body, word in actions]
    otherwise = draw(st.sampled_from(["allow", "allow", "review"]))
    schema = Schema(SCHEMA.attributes, [0, 1])
    return RuleSet(rules, schema, default=int(otherwise != "allow"), default_action=otherwise)


@st.composite
def points_books(draw):
    rules = [Rule(body, draw(st.sampled_from([-20, 5, 10, 25]))) for body in _bodies(draw)]
    schema = Schema(SCHEMA.attributes, (), task="regression")
    return RuleSet(rules, schema, "sum", tiers={20: "review", 35: "block"}, default_action="allow")
