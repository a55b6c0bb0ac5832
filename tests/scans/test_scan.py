"""A scan gives what the same table gives in memory, whatever its source and its chunks."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet
from ruleprune.pruning import reduction
from tests.strategies import row_weights, rule_sets, tables

pytestmark = pytest.mark.filterwarnings("ignore:No rule is left")

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "amount": np.where(rng.random(3000) < 0.1, np.nan, rng.lognormal(3, 1, 3000).round(2)),
        "fee": rng.integers(1, 50, 3000),
        "shop": rng.choice(["a", "b", "c d"], 3000),
        "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(90, size=3000), "D"),
        "year": np.repeat([2024, 2025], 1500),
    }
)
TABLE["fraud"] = (((TABLE.amount > 60) & (TABLE.shop != "a")) ^ (rng.random(3000) < 0.02)) * 1
X, Y = TABLE.drop(columns="fraud"), TABLE.fraud
RULES = RuleSet(
    [
        *(
            Rule([Condition("amount", ">", cut), Condition("shop", "!=", "a")], 1)
            for cut in (30, 60, 90)
        ),
        Rule([Condition("day", ">", pd.Timestamp("2025-03-20")), Condition("year", ">", 2024)], 1),
        Rule([Condition("amount", "is missing"), Condition("shop", "=", "c d")], 1),
    ],
    default=0,
)


def write_folder(folder):
    """Hive partitions whose files differ in the order of their columns and in their categories."""
    for (year, odd), part in TABLE.groupby(["year", TABLE.shop == "a"]):
        (folder / f"year={year}").mkdir(parents=True, exist_ok=True)
        part = part.drop(columns="year").astype({"shop": "category"})
        part.iloc[:, :: -1 if odd else 1].to_parquet(
            folder / f"year={year}/{odd}.parquet", row_group_size=200
        )
    (folder / "_SUCCESS").touch()
    return folder


def write_csv(path, **options):
    TABLE.to_csv(path, index=False, **options)
    return path


SOURCES = {
    "folder": lambda tmp: write_folder(tmp / "events"),
    "glob": lambda tmp: f"{write_folder(tmp)}/*/*.parquet",
    "csv": lambda tmp: write_csv(tmp / "t[1].CSV"),
    "semicolons": lambda tmp: write_csv(tmp / "t.csv.gz", sep=";", na_rep="?"),
    "duckdb": lambda _: duckdb.from_df(TABLE),
    "arrow": lambda _: pa.table(TABLE),
    "polars": lambda _: pytest.importorskip("polars").from_pandas(TABLE),
    "lazy polars": lambda _: pytest.importorskip("polars").from_pandas(TABLE).lazy(),
    "dask": lambda _: pytest.importorskip("dask.dataframe").from_pandas(TABLE, 3),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_figures_of_the_table(tmp_path, source):
    table = rp.scan(SOURCES[source](tmp_path), "fraud", chunk_rows=700)
    expected = rp.evaluate(RULES, X, Y, value="fee").to_dict()
    assert rp.evaluate(RULES, table, value="fee").to_dict() == expected


@settings(max_examples=30)
@given(rule_sets(alternatives=True), tables(), st.integers(7, 60), st.data())
def test_chunks_change_nothing(rules, rows, chunk_rows, data):
    X, y = rows
    X = X.assign(w=data.draw(row_weights(len(X))))
    table = rp.scan(X.assign(y=y.to_numpy()), "y", chunk_rows=chunk_rows)
    assert str(rules.with_stats(table, sample_weight="w")) == str(rules.with_stats(X, y, "w"))
    expected = rp.evaluate(rules, X, y, sample_weight="w").to_dict()
    for name in {"auc", "log_loss", "brier"} & set(expected):  # They round by the order.
        expected[name] = expected[name] and pytest.approx(expected[name])
    found = rp.evaluate(rules, table, sample_weight="w").to_dict()
    curves = (pd.DataFrame(each.pop("calibration", None)) for each in (found, expected))
    pd.testing.assert_frame_equal(*curves)
    assert found == expected
    steps = [rp.MinSupport(0.05), rp.DropRedundant("data")]
    found, expected = (
        rp.prune(rules, *each, steps, sample_weight="w") for each in [(table, None), (X, y)]
    )
    assert str(found.rules) == str(expected.rules)
    assert found.log.steps.equals(expected.log.steps)


def test_a_budget_is_met_exactly_on_patterns():
    options = {"value": "fee", "max_alerts": 0.1, "max_rules": 2}
    found = rp.prune(RULES, rp.scan(TABLE, "fraud", chunk_rows=400), **options)
    expected = rp.prune(RULES, X, Y, **options)
    assert str(found.rules) == str(expected.rules)
    assert np.allclose(found.frontier.score, expected.frontier.score)
    assert "patterns" in found.notes[-1]


def test_a_budget_for_each_period_is_met_on_patterns():
    options = {"keep_policy": True, "max_alerts": 20, "period": "day", "frequency": "week"}
    found = rp.prune(RULES, rp.scan(TABLE, "fraud", chunk_rows=400), **options)
    assert str(found.rules) == str(rp.prune(RULES, X, Y, **options).rules)
    assert 0 < len(found.rules) < len(RULES)


def test_too_many_patterns_give_way_to_a_sample_that_is_checked_on_all_rows(monkeypatch):
    monkeypatch.setattr(reduction, "SAMPLE_ROWS", 600)
    steps, results = [rp.TopAttributes("info_gain", 4)], []
    for chunk_rows in (300, 1100):
        table = rp.scan(TABLE, "fraud", chunk_rows=chunk_rows)
        results.append(rp.prune(RULES, table, steps=steps, min_recall=0.5))
    assert str(results[0]) == str(results[1])
    assert "weighted sample" in results[0].notes[-2]
    assert results[0].notes[-1] == "The constraints hold on all."
    assert np.array_equal(results[0].rules.support, results[0].rules.with_stats(X, Y).support)
    assert (
        results[0].log.steps.accuracy_after.iloc[-1] == rp.evaluate(results[0].rules, X, Y).accuracy
    )
    with pytest.raises(rp.LimitError, match="in a call of its own"):
        rp.prune(RULES, table, steps=[*steps, rp.DropRedundant("data")])


@pytest.mark.parametrize(("name", "read"), [("o.parquet", pd.read_parquet), ("o.csv", pd.read_csv)])
def test_predictions_are_written_in_the_table_s_order(tmp_path, name, read):
    TABLE.to_parquet(tmp_path / "t.parquet", row_group_size=500)
    abstaining = RULES.with_policy("first", default=None)
    table = rp.scan(tmp_path / "t.parquet", chunk_rows=400)
    assert rp.predict_to(abstaining, table, tmp_path / name, keep=["shop"], proba=True) == 3000
    written = read(tmp_path / name)
    assert list(written) == ["shop", "prediction", "p(0)", "p(1)"]
    assert written.shop.tolist() == TABLE.shop.tolist()
    assert written.prediction.fillna(0).tolist() == RULES.predict(X).tolist()
    with pytest.raises(rp.InputError, match="is also an input"):
        rp.predict_to(RULES, table, tmp_path / "t.parquet")


def test_a_damaged_part_is_named_and_leaves_no_output(tmp_path):
    table, damaged = rp.scan(write_folder(tmp_path / "in")), tmp_path / "in/year=2025/True.parquet"
    damaged.write_bytes(damaged.read_bytes()[:-99])
    with pytest.raises(rp.InputError, match="cannot be read as Parquet") as caught:
        rp.predict_to(RULES, table, tmp_path / "out.parquet")
    assert caught.value.path == damaged
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.scan("nothing/*.parquet"), "names no file"),
        (lambda: rp.scan(TABLE, "fruad"), "Did you mean 'fraud'"),
        (lambda: rp.scan(3), "cannot be scanned"),
        (lambda: rp.evaluate(RULES, rp.scan(TABLE)), "needs classes"),
        (lambda: rp.evaluate(RULES, rp.scan(TABLE), Y), "y must be the name"),
        (
            lambda: rp.evaluate(RULES, rp.scan(TABLE.drop(columns="day"), "fraud")),
            "no column 'day'",
        ),
        (lambda: rp.evaluate(RULES, rp.scan(TABLE[:0], "fraud")), "no rows"),
        (lambda: RULES.predict(rp.scan(TABLE)), "predict_to"),
        (lambda: rp.evaluate(RULES, duckdb.from_df(TABLE), "fraud"), r"scan\("),
    ],
)
def test_mistakes_name_their_cause(call, message):
    with pytest.raises(rp.RulePruneError, match=message):
        call()
