import pytest

from ruleprune import read_table
from ruleprune.io.tables import TableFile
from ruleprune.io.tables.cells import Options


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="table.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read(write):
    return lambda content, *target, **options: read_table(write(content), *target, **options)


@pytest.fixture
def rows():
    def as_lists(X, y):
        cells = X.assign(**{y.name: y}).astype(object)
        return cells.where(cells.notna(), None).to_numpy().tolist()

    return as_lists


def read_frame(path, **options):
    return TableFile(path, Options(**options)).frame({})
