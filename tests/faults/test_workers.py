"""Whatever happens to a worker, its job ends exactly once."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

from dipserve_store import artifacts
from tests.support.api import ENDLESS, small_task
from tests.support.faults import LEASE_SECONDS
from tests.support.processes import wait_for

pytestmark = pytest.mark.faults

FAULTY_WORKER = (sys.executable, Path(__file__).parents[1] / "support/faulty_worker.py")


def faulty(fault):
    return small_task(labels={"fault": fault})


@pytest.mark.parametrize("method", ["asgld", "bagged_dip"])
def test_a_killed_workers_job_resumes_when_its_lease_ends(deployment, long_job, method):
    api, worker = deployment.serve().api, deployment.worker()
    job = long_job(api, method)
    (folder,) = deployment.folder.glob(f"data/*/incoming/*.{deployment.stored(job.id).worker_id}")
    folder.rmdir()  # As on another machine, only its silence shows that it has died.
    worker.kill()
    deployment.worker()
    job.check_resumed(api)


def test_sigterm_checkpoints_and_hands_the_job_back(deployment, long_job):
    api, worker = deployment.serve().api, deployment.worker()
    job = long_job(api)
    job.saved_step = api.job(job.id)["progress"]["step"]
    assert worker.stop() == 0
    stored = deployment.stored(job.id)
    assert (stored.status, stored.strikes) == ("queued", 0)
    assert api.items("/v1/workers") == []
    deployment.worker()
    job.check_resumed(api)


def test_a_worker_frozen_past_its_lease_is_fenced_off(deployment, faults, long_job):
    api, sleeper = deployment.serve().api, deployment.worker()
    job = long_job(api)
    with faults.between_transactions():
        sleeper.send(signal.SIGSTOP)
    other = deployment.worker()
    api.until(job.id, lambda job: job["attempts"] == 2, "the second attempt")
    sleeper.send(signal.SIGCONT)
    job.check_resumed(api)
    sleeper.wait_until(lambda: "job dropped" in sleeper.output(), "the sleeper to give up")
    other.stop()
    assert api.result(api.submit(small_task())).shape == (16, 16)


@pytest.mark.parametrize("new_stack", ["embedded"], indirect=True)
def test_a_worker_frozen_with_sqlites_lock_is_replaced(deployment):
    service = deployment.serve(workers=1)
    job_id = service.api.running(service.api.submit(small_task(ENDLESS)))["id"]
    (worker,) = psutil.Process(service.pid).children()

    def frozen_with_the_lock():
        worker.resume()
        time.sleep(random.random() / 100)
        worker.suspend()
        return deployment.database.is_locked()

    wait_for(frozen_with_the_lock, "a freeze in mid-transaction", every=0)
    service.api.until(job_id, lambda job: job["attempts"] == 2, "the second attempt")


def test_the_supervisor_replaces_a_worker_and_requeues_at_once(deployment, long_job):
    api = deployment.serve(workers=1, lease_seconds=3600).api
    job = long_job(api)
    os.kill(api.items("/v1/workers")[0]["pid"], signal.SIGKILL)
    job.check_resumed(api)


def test_a_job_that_always_kills_its_worker_fails_and_the_next_runs(deployment):
    api = deployment.serve().api
    poison, innocent = api.submit(faulty("kill") | {"priority": 1}), api.submit(small_task())
    for attempt in range(1, 4):
        assert deployment.worker(FAULTY_WORKER).popen.wait(120) == -signal.SIGKILL
        job = api.until(poison, lambda job: job["status"] != "running", "the lease to end")
        assert job["attempts"] == attempt
    assert job["status"] == "failed" and "3 attempts" in job["error"]
    deployment.worker(FAULTY_WORKER)
    assert api.result(innocent).shape == (16, 16)


@pytest.mark.parametrize(
    ("new_stack", "fault"),
    [("embedded", "hang"), ("cluster", "hang"), ("embedded", "hang with the GIL")],
    indirect=["new_stack"],
)
def test_a_hung_job_loses_its_worker_although_the_lease_is_renewed(deployment, fault):
    api = deployment.serve().api
    job_id = api.submit(faulty(fault))
    worker = deployment.worker(FAULTY_WORKER, stall_seconds=LEASE_SECONDS * 1.5)
    assert worker.popen.wait(120) == 1 and "faulty_run" in worker.output()
    deployment.worker()
    assert api.result(job_id).shape == (16, 16) and api.job(job_id)["attempts"] == 2


def test_crashes_and_device_errors_leave_a_healthy_worker(deployment):
    api, worker = deployment.serve().api, deployment.worker(FAULTY_WORKER)
    crashed, on_cuda, starved = (api.submit(faulty(f)) for f in ("crash", "cuda once", "memory"))
    assert "the solver divided by zero" in api.ended(crashed)["error"]
    assert api.result(on_cuda).shape == (16, 16) and api.job(on_cuda)["attempts"] == 2
    assert "ran out of memory" in api.ended(starved)["error"]
    assert api.result(api.submit(small_task())).shape == (16, 16)
    assert [each["pid"] for each in api.items("/v1/workers")] == [worker.pid]


def test_a_job_with_an_unusable_checkpoint_starts_afresh(deployment, long_job):
    api, worker = deployment.serve().api, deployment.worker()
    job = long_job(api)
    worker.stop()
    with deployment.database.write() as tx:
        artifacts.save(tx, job.id, "checkpoint", b"from some other version")
    deployment.worker()
    assert api.result(job.id).shape == (16, 16)
    assert api.statuses(job.id)[-2]["step"] == 0


def test_a_solver_that_starts_again_leaves_one_history(deployment):
    api, worker = deployment.serve().api, deployment.worker()
    job_id = api.submit(small_task(steps=160, labels={"fault": "ignores its checkpoint"}))
    wait_for(lambda: deployment.stored(job_id).checkpoint_step > 20, "a checkpoint")
    worker.stop()
    deployment.worker(FAULTY_WORKER)
    assert api.result(job_id).shape == (16, 16)
    told = [(kind, data["step"]) for _, kind, data in api.events(job_id) if kind != "status"]
    assert [step for kind, step in told if kind == "sample"] == list(range(10, 161, 10))
    steps = [step for kind, step in told if kind == "progress"]
    assert steps == sorted(set(steps)) and steps[0] <= 10


def test_a_large_job_waits_for_the_worker_that_it_fits(deployment):
    service = deployment.serve()
    api, large = service.api, deployment.worker()
    service.wait_ready()
    large.stop()
    deployment.worker(worker_memory_bytes="1MB")
    service.wait_ready()
    job_id = api.submit(small_task(steps=4))
    assert api.job(job_id, wait=2)["status"] == "queued"
    deployment.worker()
    assert api.result(job_id).shape == (16, 16)
