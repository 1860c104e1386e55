import os
import subprocess

import pytest
from click.testing import CliRunner

import dipserve
from dipserve.cli import main
from tests.client.proxy import Proxy
from tests.support.service import DIPSERVE


@pytest.fixture(autouse=True)
def own_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DIPSERVE_URL", "DIPSERVE_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def client(service):
    with dipserve.Client(service.url) as client:
        yield client
        for job in client.jobs(status=["queued", "running"]):
            job.delete()


@pytest.fixture
def proxy(service):
    with Proxy(service.url) as proxy:
        yield proxy


@pytest.fixture
def cli(service, client):
    """Runs a command in this process, against the test's service, and checks its exit code."""

    def cli(*arguments, code=0):
        result = CliRunner(env={"DIPSERVE_URL": service.url}).invoke(
            main, [str(each) for each in arguments], catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    return cli


@pytest.fixture
def spawn(service, client):
    """Starts a command as a real process, against the test's service."""
    started = []

    def spawn(*arguments):
        environment = {**os.environ, "DIPSERVE_URL": service.url}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*DIPSERVE, *arguments], env=environment, **pipes))
        return started[-1]

    yield spawn
    for process in started:
        process.kill()
        process.communicate()
