"""Submits many small jobs among random faults, and checks that each ends exactly once.

python -m benchmarks.soak --stack embedded

The data folder is a small disk of its own, which takes the right to mount one. On a cluster it
holds the uploads alone.
"""

import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import httpx
import numpy as np
from sqlalchemy import func, select, text

from dipserve_models.simulation import sample_image, simulate
from dipserve_store import lifecycle, tables
from dipserve_store.backups import manifest
from tests.support.api import parts, small_task
from tests.support.disks import filled, small_disk
from tests.support.faults import LEASE_SECONDS, Faults, frozen
from tests.support.processes import wait_for
from tests.support.service import scratch_deployment

QUICK = [
    simulate(sample_image(16), "speckle_image") | {"method": {"kind": "classical"}, "seed": seed}
    for seed in range(2)
]
SERIES = small_task(reference=None)
SERIES["instrument"] |= {"kspace": np.stack([SERIES["instrument"]["kspace"]] * 3), "stack_axis": 0}
TASKS = [*QUICK, small_task(), SERIES, small_task(steps=5), small_task(steps=60, seed=1)]
MIX = [*[0, 1] * 23, 2, 3, 4, 5]
"""Most jobs take milliseconds. The last of each round is long enough to be resumed."""


class Instrument:
    """Sends the same request to one replica or the other, until it is answered."""

    def __init__(self, replicas):
        self._replicas = replicas
        self.accepted, self.deleted = [], set()
        self.refusals = Counter()

    def submit(self, index):
        time.sleep(0.05)
        files, headers = parts(TASKS[MIX[index % len(MIX)]]), {"Idempotency-Key": str(index)}
        reply = self._request(index, "POST", "/v1/jobs", (202,), files=files, headers=headers)
        self.accepted.append(reply.json()["id"])

    def delete(self, job_id):
        self.deleted.add(job_id)
        self._request(len(self.deleted), "DELETE", f"/v1/jobs/{job_id}", (204, 404))

    def _request(self, turn, method, path, good, **options):
        def answered():
            for replica in np.roll(self._replicas, turn):
                with suppress(httpx.TransportError):
                    reply = replica.api.request(method, path, **options)
                    if reply.status_code in good:
                        return reply
                    assert reply.status_code in (503, 507 if method == "POST" else 0), reply.text
                    self.refusals[reply.status_code] += 1
            return None

        return wait_for(answered, f"an answer to {method}", every=0.2)


class Backups:
    """Made one at a time, beside whatever else goes wrong."""

    def __init__(self, deployment, instrument, pool):
        self._deployment, self._instrument, self._pool = deployment, instrument, pool
        self.made = []

    def start(self):
        if not self.made or self.made[-1].done():
            self.made.append(self._pool.submit(self._make_and_check))

    def _make_and_check(self):
        """What is wrong with it, if anything."""
        before, folder = set(self._instrument.accepted), self._deployment.folder / "backup"
        shutil.rmtree(folder, ignore_errors=True)
        if (run := self._deployment.run("backup", folder, timeout=900)).returncode:
            return run.stderr.strip()
        with manifest.connected(folder) as tx:
            held = set(tx.scalars(text("SELECT id FROM jobs")))
            no_result = tx.scalar(
                text(
                    "SELECT count(*) FROM jobs WHERE status = 'succeeded' AND item_count IS NULL "
                    "AND 3 != (SELECT count(*) FROM artifacts "
                    "WHERE job_id = jobs.id AND kind = 'result')"
                )
            )
        lacking = before - held - self._instrument.deleted
        return (lacking or no_result) and f"{len(lacking)} jobs and {no_result} results are missing"


class Chaos:
    """Each public method is a fault, and returns with the fault healed."""

    def __init__(self, faults, replicas, workers, rng, instrument, backups, disk):
        self._instrument, self._backups, self._disk = instrument, backups, disk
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

    def delete_jobs(self):
        """Three of any age, and the newest, which may be queued or running."""
        accepted = self._instrument.accepted[:]
        for job_id in {*self._rng.sample(accepted, min(len(accepted), 3)), *accepted[-2:]}:
            self._instrument.delete(job_id)

    def back_up(self):
        self._backups.start()

    def fill_disk(self):
        with filled(self._disk) as fill_again:
            time.sleep(self._rng.uniform(0, LEASE_SECONDS * 1.5))
            for job_id in self._rng.choices(self._instrument.accepted, k=2):
                fill_again()
                self._instrument.delete(job_id)

    def _restart(self, processes, number):
        process = self._rng.choice(processes)
        process.stop(number)
        process.start()


def unfinished(api):
    return len(api.items("/v1/jobs", status=["queued", "running"], limit=1000))


def audit(api, instrument, expected):
    faults = ["lost", "stuck", "failed", "ended twice", "wrong image", "deleted but there"]
    found, retried = Counter(dict.fromkeys(faults, 0)), 0
    for index, job_id in enumerate(instrument.accepted):
        reply = api.get(f"/v1/jobs/{job_id}")
        if job_id in instrument.deleted:
            found["deleted but there"] += reply.status_code != 404
        elif reply.status_code == 404:
            found["lost"] += 1
        elif (status := reply.json()["status"]) != "succeeded":
            found["failed" if status == "failed" else "stuck"] += 1
            click.echo(f"Job {index} is {status}: {reply.json()['error']}", err=True)
        else:
            retried += reply.json()["attempts"] > 1
            told = [each["status"] for each in api.statuses(job_id)]
            found["ended twice"] += sum(each not in ("queued", "running") for each in told) != 1
            same = np.array_equal(api.result(job_id), expected[MIX[index % len(MIX)]])
            found["wrong image"] += not same
    return found, retried


def left_behind(deployment, api):
    """The rows and files that remain once every job is deleted."""
    while listed := api.items("/v1/jobs", limit=1000):
        with deployment.database.write() as tx:
            for job in listed:
                lifecycle.remove(tx, job["id"])

    def count():
        kinds = (tables.jobs, tables.artifacts, tables.events, tables.uploads)
        with deployment.database.read() as tx:
            rows = sum(tx.scalar(select(func.count()).select_from(table)) for table in kinds)
        return rows + sum(p.is_file() for p in deployment.settings["data_dir"].glob("uploads/**/*"))

    with suppress(AssertionError):
        wait_for(lambda: not count(), "the clearing", timeout=900, every=2)
    return count()


@click.command(context_settings={"show_default": True})
@click.option("--stack", type=click.Choice(["embedded", "cluster"]), default="embedded")
@click.option("--jobs", "count", default=5000)
@click.option("--seed", default=0)
@click.option("--pause", default=4.0, help="Mean seconds between faults.")
def main(stack, count, seed, pause):
    with ExitStack() as stage:
        mount_point = Path(stage.enter_context(tempfile.TemporaryDirectory()))
        disk = stage.enter_context(small_disk(mount_point, 200_000_000 + 60_000 * count))
        settings = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.1}
        deployment, servers = stage.enter_context(
            scratch_deployment(stack, data_dir=disk / "data", **settings)
        )
        workers = [deployment.worker() for _ in range(3)]
        replicas = [deployment.serve() for _ in range(2)]
        api, rng, instrument = replicas[0].api, random.Random(seed), Instrument(replicas)
        expected = [api.result(api.submit(task)) for task in TASKS]
        sender, copier = (stage.enter_context(ThreadPoolExecutor(1)) for _ in range(2))
        backups = Backups(deployment, instrument, copier)
        faults = Faults(deployment, *servers)
        chaos = Chaos(faults, replicas, workers, rng, instrument, backups, disk)
        names = [name for name in vars(Chaos) if not name.startswith("_")]
        dealt, started = Counter(), time.monotonic()

        submissions = [sender.submit(instrument.submit, index) for index in range(count)]
        stage.callback(sender.shutdown, wait=False, cancel_futures=True)
        submissions[0].result()
        deck, deadline = [], started + 120 + count
        while (not submissions[-1].done() or unfinished(api)) and time.monotonic() < deadline:
            time.sleep(rng.uniform(0, 2 * pause))
            deck = deck or rng.sample(names, len(names))  # Every fault has its turn.
            getattr(chaos, name := deck.pop())()
            dealt[name] += 1
            now, sent = time.monotonic() - started, len(instrument.accepted)
            click.echo(f"{now:5.0f} s  {sent:5} jobs  {name}", err=True)
        for each in submissions:
            each.result()
        with suppress(AssertionError):
            wait_for(lambda: not unfinished(api), "the last jobs", every=1)
        seconds = time.monotonic() - started
        found, retried = audit(api, instrument, expected)
        counted = sum(
            float(line.split()[-1])
            for line in api.get("/metrics").text.splitlines()
            if line.startswith("dipserve_jobs_ended_total")
        )
        found["queued twice"] = max(int(counted) - len(TASKS) - count, 0)
        flaws = [flaw for each in backups.made if (flaw := each.result())]
        found["bad backups"], found["left behind"] = len(flaws), left_behind(deployment, api)
    click.echo(f"{stack}: {count} jobs in {seconds:.0f} s; {retried} needed another attempt.")
    click.echo(f"{dealt.total()} faults: {dict(dealt)}")
    click.echo(
        f"{len(instrument.deleted)} jobs deleted, {len(backups.made)} backups, "
        f"refusals {dict(instrument.refusals)}"
    )
    click.echo("\n".join([*flaws, ", ".join(f"{n} {fault}" for fault, n in found.items())]))
    raise SystemExit(bool(found.total()))


if __name__ == "__main__":
    main()
