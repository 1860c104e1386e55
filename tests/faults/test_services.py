"""Whatever happens to the API, the broker or the database, every accepted job ends exactly once."""

import random
import signal
import socket
import time

import psutil
import pytest
from sqlalchemy import update

from dipserve_store import tables
from dipserve_store.broker import Publisher
from dipserve_store.settings import Settings
from tests.support.api import ENDLESS, ok, small_task
from tests.support.faults import LEASE_SECONDS
from tests.support.processes import wait_for

pytestmark = pytest.mark.faults


def ran_once(api, job_id):
    api.ended(job_id)
    return [each["status"] for each in api.statuses(job_id)] == ["queued", "running", "succeeded"]


def test_the_api_is_killed_between_commit_and_publish(deployment, faults):
    service, _ = deployment.serve(), deployment.worker()
    service.wait_ready()
    with faults.broker_down():
        job_id = service.api.submit(small_task())
        service.kill()
    faults.flush_broker()
    assert deployment.stored(job_id).status == "queued"
    assert ran_once(deployment.serve().api, job_id)


def test_the_whole_service_is_killed_and_resumes_at_once(deployment, long_job):
    service = deployment.serve(workers=1, lease_seconds=3600)
    job, waiting = long_job(service.api), service.api.submit(small_task())
    (dead,) = service.api.items("/v1/workers")

    def partial_uploads():
        return list(deployment.folder.glob("data/uploads/incoming/*/*/*"))

    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        head = "POST /v1/uploads?name=k.npy HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000"
        connection.sendall(f"{head}\r\n\r\n".encode() + bytes(10_000))
        wait_for(partial_uploads, "the upload to begin")
        service.kill()
    with deployment.database.write() as tx:  # However slow the start, it would count as alive.
        tx.execute(update(tables.workers).values(alive_until=time.time() + 3600))
    service.start()
    service.api.until(job.id, lambda job: job["attempts"] == 2, "the second attempt")
    assert dead["id"] not in service.api.get("/v1/workers").text and not partial_uploads()
    job.check_resumed(service.api)
    assert ran_once(service.api, waiting)


def test_workers_do_not_outlive_a_killed_supervisor(deployment):
    service = deployment.serve(workers=1)
    job_id = service.api.running(service.api.submit(small_task(ENDLESS)))["id"]
    (worker,) = psutil.Process(service.pid).children()
    service.stop(signal.SIGKILL)
    wait_for(lambda: "worker stopped" in service.output(), f"worker {worker.pid} to stop")
    stored = deployment.stored(job_id)
    assert stored.status == "queued" and stored.checkpoint_step > 0


def test_the_broker_is_flushed_restarted_and_frozen(deployment, faults):
    service = deployment.serve()
    api, first = service.api, service.api.submit(small_task())
    api.job(first, wait=0.5)
    faults.flush_broker()
    deployment.worker()
    assert ran_once(api, first)
    for outage in (faults.broker_down, faults.broker_frozen):
        with outage():
            wait_for(lambda: "broker" in api.get("/readyz").text, "readiness to tell")
            job_id = api.submit(small_task())
        faults.flush_broker()
        assert ran_once(api, job_id)
        service.wait_ready()


def test_a_database_outage_longer_than_the_lease_takes_no_job_away(deployment, faults):
    api, worker = deployment.serve().api, deployment.worker()
    job_id = api.running(api.submit(small_task(ENDLESS)))["id"]
    with faults.database_down():
        time.sleep(2 * LEASE_SECONDS)
    assert api.job(job_id, wait=2 * LEASE_SECONDS)["status"] == "running"
    ok(api.post(f"/v1/jobs/{job_id}/finish"))
    assert ran_once(api, job_id)

    job_id = api.running(api.submit(small_task(steps=100)))["id"]
    with faults.database_down():  # This one comes to its end in the dark.
        process = psutil.Process(worker.pid)
        wait_for(lambda: process.cpu_percent(interval=1) < 5, "the solver to end")
    assert ran_once(api, job_id)
    assert 10 <= len(api.items(f"/v1/jobs/{job_id}/samples")) <= 20


@pytest.mark.parametrize("new_stack", ["cluster"], indirect=True)
def test_in_a_database_outage_callers_are_told_and_a_new_worker_waits(deployment, faults):
    api = deployment.serve().api
    with faults.database_down():
        worker = deployment.worker()
        worker.wait_until(lambda: "waiting out an outage" in worker.output(), "it to notice")
        replies = [api.get(path) for path in ("/healthz", "/readyz", "/v1/jobs")]
    assert [reply.status_code for reply in replies] == [200, 503, 503]
    assert "Retry-After" in replies[2].headers and "database" in replies[2].json()["detail"]
    assert ran_once(api, api.submit(small_task()))


def test_duplicate_messages_and_cancels_that_race_with_completion(deployment):
    api = deployment.serve(workers=2).api
    wait_for(lambda: len(api.items("/v1/workers")) == 2, "both workers")
    publisher = Publisher(Settings(**deployment.settings))
    ids = [api.submit(small_task(steps=8)) for _ in range(6)]
    publisher.top_up(50)
    assert all(ran_once(api, job_id) for job_id in ids)

    # The delay homes in on the moment of completion.
    rng, delay, outcomes = random.Random(0), 0.1, set()
    for _ in range(40):
        job_id = api.submit(small_task(steps=4))
        time.sleep(delay)
        won = api.post(f"/v1/jobs/{job_id}/cancel").status_code == 200
        delay *= rng.uniform(1, 1.6) ** (1 if won else -1)
        outcome = "cancelled" if won else "succeeded"
        outcomes.add(outcome)
        told = [each["status"] for each in api.statuses(job_id)]
        assert [each for each in told if each not in ("queued", "running")] == [outcome]
        assert api.get(f"/v1/jobs/{job_id}/result").status_code == (409 if won else 200)
    assert outcomes == {"cancelled", "succeeded"}
