"""Other libraries' frames work where pandas does; lazy ones and odd cells get a clear message."""

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import ruleprune as rp
from inducers import Prism
from tests.scans.test_scan import RULES, TABLE

X, Y = TABLE.drop(columns="fraud")[::10].reset_index(drop=True), TABLE.fraud[::10].to_numpy()
NUMBERS = ["fee", "year"]
TREE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X[NUMBERS], Y)


def only(table, names):
    return table[names] if isinstance(table, pd.DataFrame) else table.select(names)


CALLS = {
    "audit": lambda X, y: rp.audit(RULES, X, y, value="fee", period="day", by="shop").to_dict(),
    "explain": lambda X, _: RULES.explain(X, clear=True).to_csv(),
    "ranking": lambda X, y: rp.info_gain(X, y).to_frame().to_csv(),
    "from_model": lambda X, _: str(rp.from_model(TREE, only(X, NUMBERS))),
    "inducer": lambda X, y: Prism().fit(only(X, ["shop", "year"]), y).predict(X).tolist(),
    "classifier": lambda X, y: (
        rp.PrunedClassifier(RULES, [rp.MinSupport(1)]).fit(X, y).predict(X).tolist()
    ),
    "split": lambda X, y: [len(each) for each in rp.split_by_time(X, y, "day", 0.5)],
}


@pytest.mark.parametrize("library", ["arrow", "polars"])
@pytest.mark.parametrize("call", CALLS)
def test_eager_frames_give_what_pandas_gives(library, call):
    frame = X.assign(y=Y)
    table = (
        pa.table(frame) if library == "arrow" else pytest.importorskip("polars").DataFrame(frame)
    )
    assert CALLS[call](table.select(list(X)), table["y"]) == CALLS[call](X, Y)


@pytest.mark.parametrize("table", ["events/", duckdb.from_df(X), rp.scan(X)])
@pytest.mark.parametrize(
    "call",
    [
        CALLS["explain"],
        CALLS["ranking"],
        CALLS["split"],
        lambda X, _: rp.from_model(TREE, X),
        lambda X, y: Prism().fit(X, y),
        lambda X, y: rp.PrunedClassifier().fit(X, y),
        lambda X, y: rp.PrunedRegressor().fit(X, y),
        lambda X, y: rp.sweep(RULES, "info_gain", X, y, train=(X, y)),
        lambda X, _: rp.redundancy_graph(RULES, X),
    ],
)
def test_a_lazy_table_is_refused_where_the_rows_must_be_in_memory(table, call):
    with pytest.raises(rp.RulePruneError, match=r"in memory.*scan"):
        call(table, Y)


def test_read_table_sends_a_folder_to_scan(tmp_path):
    with pytest.raises(rp.InputError, match=r"rp\.scan"):
        rp.read_table(tmp_path)


def test_a_derived_attribute_reads_only_its_columns(tmp_path):
    (tmp_path / "rules.txt").write_text("amount / fee > 3 => 1\nelse 0")
    rules = rp.read_rules(tmp_path / "rules.txt")
    TABLE[:1000].to_parquet(tmp_path / "1.parquet")
    TABLE[1000:][["fraud", "fee", "amount"]].to_parquet(tmp_path / "2.parquet")
    counted = rules.with_stats(rp.scan(tmp_path / "*.parquet", "fraud"))
    assert counted.covered.tolist() == [(TABLE.amount / TABLE.fee > 3).sum()]


def with_cell(name, cell):
    cells = X[name].to_numpy(object, copy=True)
    cells[2] = cell
    return X.assign(**{name: pd.Series(cells, dtype=object)})


@pytest.mark.parametrize("call", [lambda X, y: rp.evaluate(RULES, X, y), CALLS["ranking"]])
@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (with_cell("year", 10**400), Y, "'year' holds a number beyond"),
        (with_cell("year", [1]), Y, "'year' holds a list in row 3"),
        (with_cell("shop", {}), Y, "'shop' holds a dict in row 3"),
        (X, [0, [1], *Y[2:]], "'y' holds a list in row 2"),
    ],
)
def test_a_cell_that_is_no_value_is_named(call, table, y, message):
    with pytest.raises(rp.RulePruneError, match=message):
        call(table, y)


def test_a_persisted_dask_frame_is_scanned():
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    cluster = distributed.LocalCluster(protocol="tcp://", host="127.0.0.1", **options)
    with cluster, distributed.Client(cluster):
        table = rp.scan(dask.from_pandas(TABLE, 3).persist(), "fraud")
        assert str(RULES.with_stats(table)) == str(RULES.with_stats(TABLE, TABLE.fraud))
