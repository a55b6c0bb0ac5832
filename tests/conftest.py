from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.databases import mariadb_url, postgres_url  # noqa: F401

SHARED = Path(__file__).resolve().parents[2] / "shared"

# No deadline: the first example of a test may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared is not beside this checkout")
    return SHARED
