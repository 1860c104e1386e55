from types import SimpleNamespace

import pytest

from tests.support.api import Api
from tests.support.processes import wait_for
from tests.support.service import Deployment


@pytest.fixture(scope="session")
def _lab(new_stack, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("lab"), **new_stack()) as deployment:
        keys = {name: deployment.create_key(name) for name in ("alice", "bob")}
        keys["admin"] = deployment.create_key("admin", "--admin")
        service = deployment.serve(workers=2)
        apis = {name: Api(service.url, key) for name, key in keys.items()}
        wait_for(lambda: len(apis["admin"].items("/v1/workers")) == 2, "both workers")
        yield SimpleNamespace(deployment=deployment, service=service, **apis)


@pytest.fixture
def lab(_lab):
    """A shared service with two idle workers, and clients for alice, bob and admin."""
    yield _lab
    for job in _lab.admin.items("/v1/jobs", status=["queued", "running"]):
        _lab.admin.post(f"/v1/jobs/{job['id']}/cancel")


@pytest.fixture
def api(lab):
    return lab.alice
