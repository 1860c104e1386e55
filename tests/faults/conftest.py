import functools

import numpy as np
import pytest

from dipserve_models.simulation import sample_image, simulate
from tests.support.api import small_task
from tests.support.faults import LEASE_SECONDS, Faults
from tests.support.processes import wait_for
from tests.support.service import Deployment

LONG_TASKS = {
    "asgld": small_task(steps=300),
    "bagged_dip": simulate(sample_image(16), "speckle_image") | {"method": {"steps": 300}},
}


@pytest.fixture
def deployment(new_stack, tmp_path):
    quick = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.3}
    with Deployment(tmp_path, **new_stack(), **quick) as deployment:
        yield deployment


@pytest.fixture
def faults(deployment, request):
    clustered = "database_url" in deployment.settings
    servers = map(request.getfixturevalue, ["postgres", "redis"]) if clustered else ()
    return Faults(deployment, *servers)


@pytest.fixture(scope="session")
def undisturbed(service):
    """A long task's image from a service to which nothing happens."""
    return functools.cache(lambda kind: service.api.result(service.api.submit(LONG_TASKS[kind])))


@pytest.fixture
def long_job(deployment, undisturbed):
    class LongJob:
        """Has saved a checkpoint, and is still running."""

        def __init__(self, api, kind="asgld"):
            self.kind, self.id = kind, api.submit(LONG_TASKS[kind])
            self.saved_step = wait_for(lambda: deployment.stored(self.id).checkpoint_step, "a save")

        def check_resumed(self, api):
            assert np.array_equal(api.result(self.id), undisturbed(self.kind))
            told = api.statuses(self.id)
            assert [each["status"] for each in told] == [*["queued", "running"] * 2, "succeeded"]
            assert told[3]["step"] >= self.saved_step > 0
            steps = [point["step"] for point in api.items(f"/v1/jobs/{self.id}/progress")]
            assert steps == sorted(set(steps))
            assert 10 <= len(api.items(f"/v1/jobs/{self.id}/samples")) <= 20

    return LongJob
