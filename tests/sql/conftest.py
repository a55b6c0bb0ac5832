import pytest

from tests.sql.engines import connected


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "mysql"])
def engine(request):
    with connected(request.param, request) as engine:
        yield engine
