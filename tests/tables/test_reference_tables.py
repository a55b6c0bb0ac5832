"""Tables that other tools wrote, against other readers and known sizes."""

import pandas as pd
import pytest
from scipy.io import arff

from ruleprune import read_table
from tests.tables.conftest import read_frame


def test_every_arff_file_has_all_its_rows(shared):
    paths = sorted(shared.rglob("*.arff"))
    assert paths
    for path in paths:
        lines = [line.strip().lower() for line in path.read_text().splitlines()]
        data = [line for line in lines[lines.index("@data") + 1 :] if line and line[0] != "%"]
        n_columns = sum(line.startswith("@attribute") for line in lines)
        assert read_frame(path).shape == (len(data), n_columns), path


@pytest.mark.parametrize("name", ["credit-a", "ionosphere", "labor", "vote"])
def test_arff_values_equal_scipys(shared, name):
    path = shared / f"data/uci/{name}.arff"
    records, _ = arff.loadarff(path)
    for (_, column), field in zip(read_frame(path).items(), records.dtype.names, strict=True):
        expected = pd.Series(records[field])
        if column.dtype == "category":
            assert column.astype(object).fillna("?").tolist() == [
                cell.decode() for cell in expected
            ]
        else:
            assert column.astype(float).equals(expected)


def test_every_csv_file_equals_pandas(shared):
    paths = [*shared.glob("data/*/*.csv"), *shared.glob("rules/pmml-ruleset/*.csv")]
    assert paths
    for path in paths:
        frame = read_frame(path)
        expected = pd.read_csv(path, dtype=str, na_filter=False)
        for name, column in frame.items():
            cells = expected[name].str.strip().mask(column.isna())
            assert set(expected[name][column.isna()]) <= {"", "?", "NA"}
            typed = cells.dropna() if column.dtype == "category" else map(float, cells.dropna())
            assert column.dropna().tolist() == list(typed), (path, name)


@pytest.mark.parametrize(
    ("name", "metadata", "shape", "target"),
    [
        ("data/stylometry/FIn.isf", None, (200, 25), "author"),
        ("data/stylometry/FTst.isf", None, (90, 25), "author"),
        ("rules/jmaf/Houses7_partialPCT.isf", None, (25, 3), "Relation"),
        ("rules/rses/Fin.tab", None, (200, 16), "author"),
        ("rules/rses/therapy.tab", None, (4, 4), "disease"),
        ("rules/lers/austr-aca.txt", None, (690, 14), "d"),
        ("rules/lers/car-test.d.txt", None, (7, 3), "Quality"),
        ("rules/lers/m-iris.txt", None, (150, 4), "class"),
        ("rules/orange-cn2/bonus.tab", None, (5000, 5), "Bonus"),
        ("rules/orange-cn2/compas.tab", None, (2058, 10), "score_text"),
        ("rules/orange-cn2/titanic.tab", None, (2201, 3), "survived"),
        ("rules/ruleml/ERA-imposed-train-0.csv", "ERA-imposed.json", (750, 8), "out1"),
        ("rules/ruleml/prioritisation1.csv", "prioritisation.json", (579, 8), "Priority"),
        ("rules/ruleml/zabytki-data.json", "zabytki-metadata.json", (113, 11), "Monument"),
    ],
)
def test_sizes_and_classes(shared, name, metadata, shape, target):
    path = shared / name
    options = {"encoding": "cp1250", "missing": ["?", "*", "-"] if "/lers/" in name else None}
    X, y = read_table(path, metadata=metadata and path.with_name(metadata), **options)
    assert (X.shape, y.name) == (shape, target)


def test_one_table_in_two_formats(shared):
    folder = shared / "rules/ruleml"
    from_isf = read_frame(folder / "windsor-mv.isf")
    from_csv = read_frame(folder / "windsor-mv.csv", metadata=folder / "windsor.json")
    pd.testing.assert_frame_equal(from_isf, from_csv)
    assert from_isf.attrs == from_csv.attrs
