"""The compose file, and uploads in an S3 bucket."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.api import Api, npy, ok, small_task
from tests.support.processes import Process, free_port, port_answers, program, wait_for
from tests.support.servers import S3
from tests.support.service import DIPSERVE, Deployment

ROOT = Path(__file__).parents[2]


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu", "config"]
    return subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, env=variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    config = compose_config(POSTGRES_PASSWORD="chosen")
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def test_compose_has_no_default_password_and_publishes_only_the_api(services):
    refused = compose_config()
    assert refused.returncode != 0 and "POSTGRES_PASSWORD" in refused.stderr
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert services["api"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert [name for name, each in services.items() if "healthcheck" not in each] == ["migrate"]


@pytest.mark.slow
def test_composes_commands_run_a_job_as_plain_processes(services, postgres, redis, tmp_path):
    addresses = {"database_url": postgres.new_database(), "broker_url": redis.new_url()}
    named = {f"DIPSERVE_{name.upper()}" for name in addresses}
    assert {name for name in services["api"]["environment"] if "DIPSERVE" in name} == named
    port = free_port()

    with Deployment(tmp_path, **addresses) as deployment:

        def start(words):
            local = [w.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port)) for w in words]
            launcher = {"dipserve": DIPSERVE, "python": DIPSERVE[:1]}[local[0]]
            return deployment.start(Process, [*launcher, *local[1:]])

        def healthy(name):
            return start(services[name]["healthcheck"]["test"][1:]).popen.wait() == 0

        assert start(services["migrate"]["command"]).popen.wait() == 0
        api = Api(
            f"http://127.0.0.1:{port}", deployment.run("keys", "create", "lab").stdout.strip()
        )
        assert not healthy("api") and not healthy("worker")
        start(services["api"]["command"]).wait_until(lambda: port_answers(port), "the API")
        start(services["worker"]["command"])
        assert api.result(api.submit(small_task(steps=8))).shape == (16, 16)
        assert healthy("api") and healthy("worker")


@pytest.mark.slow
def test_a_worker_that_shares_no_folder_reads_uploads_from_s3(postgres, redis, tmp_path):
    addresses = {"database_url": postgres.new_database(), "broker_url": redis.new_url()}
    with S3() as s3, Deployment(tmp_path, s3.environment, uploads_url=s3.url, **addresses) as lab:

        def stored():
            return {Path(each["path"]).name for each in s3.bucket().list("lab").collect()}

        api = lab.serve(data_dir=tmp_path / "api").api
        large = api.upload("large.npy", npy(np.random.default_rng(0).random((1500, 1500))))
        job_id = api.submit(small_task(steps=8))
        s3.stop()
        assert api.post("/v1/uploads?name=a.npy", content=npy(np.ones(3))).status_code == 503
        worker = lab.worker(data_dir=tmp_path / "worker")
        wait_for(
            lambda: "waiting out an outage" in worker.output(), "the worker to miss the bucket"
        )
        s3.start()

        assert api.result(job_id).shape == (16, 16)
        assert stored() == {large["sha256"], *api.job(job_id)["report"]["inputs"].values()}
        assert not [path for path in tmp_path.glob("*/**/*") if path.is_file()]
        ok(api.delete(f"/v1/jobs/{job_id}"))
        assert stored() == {large["sha256"]}
