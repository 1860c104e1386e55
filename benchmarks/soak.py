"""Submits many small jobs while processes die at random, and checks that each ends exactly once.

python -m benchmarks.soak --stack cluster
"""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import click
import httpx
import numpy as np

from tests.support.api import parts, small_task
from tests.support.faults import LEASE_SECONDS, Faults, frozen
from tests.support.processes import wait_for
from tests.support.service import scratch_deployment

TASKS = [small_task(), small_task(steps=5), small_task(steps=20), small_task(steps=60, seed=1)]


class Chaos:
    """Each public method is a fault, and returns with the fault healed."""

    def __init__(self, faults, replicas, workers, rng):
        self._faults, self._replicas, self._workers, self._rng = faults, replicas, workers, rng

    def kill_worker(self):
        self._restart(self._workers, signal.SIGKILL)

    def stop_worker(self):
        self._restart(self._workers, signal.SIGTERM)

    def freeze_worker(self):
        with frozen(self._rng.choice(self._workers)):
            time.sleep(LEASE_SECONDS * 1.5)

    def kill_api(self):
        self._restart(self._replicas, signal.SIGKILL)

    def flush_broker(self):
        self._faults.flush_broker()

    def restart_broker(self):
        with self._faults.broker_down():
            time.sleep(self._rng.uniform(0, 2))

    def restart_database(self):
        with self._faults.database_down():
            time.sleep(self._rng.uniform(0, LEASE_SECONDS * 1.5))

    def _restart(self, processes, number):
        process = self._rng.choice(processes)
        process.stop(number)
        process.start()


def submit(replicas, index):
    """As an instrument would: the same request to one replica or the other, until it gets a 202."""
    request = {
        "files": parts(TASKS[index % len(TASKS)]),
        "headers": {"Idempotency-Key": str(index)},
    }

    def accepted():
        for replica in np.roll(replicas, index):
            with suppress(httpx.TransportError):
                reply = replica.api.post("/v1/jobs", **request)
                assert reply.status_code in (202, 503), reply.text
                if reply.status_code == 202:
                    return reply.json()["id"]
        return None

    return wait_for(accepted, "a 202", every=0.2)


def unfinished(api):
    return len(api.items("/v1/jobs", status=["queued", "running"], limit=1000))


def audit(api, ids, expected):
    found = Counter(dict.fromkeys(["lost", "stuck", "failed", "ended twice", "wrong image"], 0))
    retried = 0
    for index, job_id in enumerate(ids):
        reply = api.get(f"/v1/jobs/{job_id}")
        if reply.status_code == 404:
            found["lost"] += 1
        elif (status := reply.json()["status"]) != "succeeded":
            found["failed" if status == "failed" else "stuck"] += 1
        else:
            retried += reply.json()["attempts"] > 1
            told = [each["status"] for each in api.statuses(job_id)]
            found["ended twice"] += sum(each not in ("queued", "running") for each in told) != 1
            same = np.array_equal(api.result(job_id), expected[index % len(TASKS)])
            found["wrong image"] += not same
    return found, retried


@click.command(context_settings={"show_default": True})
@click.option("--stack", type=click.Choice(["embedded", "cluster"]), default="cluster")
@click.option("--jobs", "count", default=500)
@click.option("--seed", default=0)
@click.option("--pause", default=3.0, help="Mean seconds between faults.")
def main(stack, count, seed, pause):
    settings = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.1}
    with scratch_deployment(stack, **settings) as (deployment, servers):
        workers = [deployment.worker() for _ in range(3)]
        replicas = [deployment.serve() for _ in range(2)]
        api, rng = replicas[0].api, random.Random(seed)
        expected = [api.result(api.submit(task)) for task in TASKS]
        chaos = Chaos(Faults(deployment, *servers), replicas, workers, rng)
        names = [name for name in vars(Chaos) if not name.startswith("_")]
        dealt, started = Counter(), time.monotonic()

        def paced(index):
            time.sleep(0.1)
            return submit(replicas, index)

        with ThreadPoolExecutor(1) as instrument:
            submissions = [instrument.submit(paced, index) for index in range(count)]
            deck, deadline = [], started + 120 + count
            while (not submissions[-1].done() or unfinished(api)) and time.monotonic() < deadline:
                time.sleep(rng.uniform(0, 2 * pause))
                deck = deck or rng.sample(names, len(names))  # Every fault has its turn.
                getattr(chaos, name := deck.pop())()
                dealt[name] += 1
                click.echo(f"{time.monotonic() - started:5.0f} s  {name}", err=True)
        ids = [each.result() for each in submissions]
        with suppress(AssertionError):
            wait_for(lambda: not unfinished(api), "the last jobs", every=1)
        seconds = time.monotonic() - started
        found, retried = audit(api, ids, expected)
        counted = sum(
            float(line.split()[-1])
            for line in api.get("/metrics").text.splitlines()
            if line.startswith("dipserve_jobs_ended_total")
        )
        found["queued twice"] = max(int(counted) - len(TASKS) - count, 0)
    click.echo(f"{stack}: {count} jobs in {seconds:.0f} s; {retried} needed another attempt.")
    click.echo(f"{dealt.total()} faults: {dict(dealt)}")
    click.echo(", ".join(f"{number} {fault}" for fault, number in found.items()))
    raise SystemExit(bool(found.total()))


if __name__ == "__main__":
    main()
