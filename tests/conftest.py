import os
from pathlib import Path

import pytest

from tests.support.processes import missing
from tests.support.servers import Postgres, Redis
from tests.support.service import Deployment, running_service


@pytest.fixture(scope="session")
def service():
    """A real `dipserve serve` with one worker: keyless, on the embedded parts."""
    with running_service() as service:
        yield service


@pytest.fixture(scope="session")
def test_data():
    """The folder of real instrument files."""
    return Path(os.environ.get("DIPSERVE_TEST_DATA") or missing("DIPSERVE_TEST_DATA is not set."))


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def new_stack(request):
    """Makes the settings of an empty database and broker: embedded, then PostgreSQL and Redis."""
    if request.param == "embedded":
        return dict
    postgres, redis = map(request.getfixturevalue, ["postgres", "redis"])
    return lambda: {"database_url": postgres.new_database(), "broker_url": redis.new_url()}


@pytest.fixture
def deployment(new_stack, tmp_path):
    with Deployment(tmp_path, **new_stack()) as deployment:
        yield deployment
