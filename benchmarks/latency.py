"""What the service adds to a job, and how that grows with the number of stored jobs.

python -m benchmarks.latency --stack embedded
"""

import itertools
import secrets
import time

import click
import numpy as np
from sqlalchemy import insert, select, text

import dipserve
from dipserve_store import jobs, lifecycle, tables, turns
from dipserve_store.keys import Caller
from tests.support.api import ENDLESS, Api, ok, small_task
from tests.support.processes import wait_for
from tests.support.service import scratch_deployment
from tests.support.stored_jobs import PLAN, claim

ALL_CORES = {"OMP_NUM_THREADS": ""}


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def show(name, times):
    median, high = np.percentile(times, [50, 95]) * 1000
    click.echo(f"{name:34} median {median:7.1f} ms   95th percentile {high:7.1f} ms")


def response_times(api, side):
    task, starts, cancels = small_task(ENDLESS, side), [], []

    def start():
        job_id = api.submit(task)
        wait_for(lambda: api.job(job_id)["status"] == "running", "the start", every=0.005)
        return job_id

    def hand_over(job_id, waiting):
        ok(api.post(f"/v1/jobs/{job_id}/cancel"))
        wait_for(lambda: api.job(waiting)["status"] != "queued", "the next job", every=0.005)

    for _ in range(20):
        time.sleep(0.3)
        started = time.perf_counter()
        job_id = start()
        starts.append(time.perf_counter() - started)
        api.running(job_id)
        waiting = api.submit(small_task())
        cancels.append(seconds(lambda: hand_over(job_id, waiting)))  # noqa: B023
        api.ended(waiting)
    show("submission to running", starts)
    show("cancel to the next job's start", cancels)

    job_id, polls = api.running(start())["id"], []
    for _ in range(500):  # Long enough to span checkpoints.
        time.sleep(0.04)
        polls.append(seconds(lambda: api.job(job_id)))
    show("status poll while a job runs", polls)
    ok(api.post(f"/v1/jobs/{job_id}/cancel"))


def overhead(api, side, repeats):
    task = small_task(side=side) | {"method": {"preset": "standard"}}
    dipserve.reconstruct(small_task(3, side))  # A worker is warm too.
    pairs = [
        (seconds(lambda: dipserve.reconstruct(task)), seconds(lambda: api.result(api.submit(task))))
        for _ in range(repeats)
    ]
    local, remote = np.median(pairs, axis=0)
    click.echo(
        f"standard MRI job at {side}²: {local:.2f} s in process, {remote:.2f} s over HTTP "
        f"({remote - local:+.2f} s, {remote / local - 1:+.1%})"
    )


def store_copies(database, template, numbers):
    """Mostly ended jobs of ten keys, with one in ten queued, all with the template's label."""
    row = {name: value for name, value in template._asdict().items() if name != "number"}
    rows = [
        row
        | {"id": secrets.token_hex(16), "owner": f"key {n // 10 % 10}"}
        | ({"status": "succeeded", "promised_bytes": 0} if n % 10 else {"status": "queued"})
        for n in numbers
    ]
    with database.write() as tx:
        digest = tx.scalar(select(tables.job_labels.c.digest).limit(1))
        for owner in {row["owner"] for row in rows}:
            turns.enrol(tx, owner)
        added = tx.execute(insert(tables.jobs).returning(tables.jobs), rows).all()
        labels = [
            {"digest": digest, "job_number": job.number, "status": job.status} for job in added
        ]
        tx.execute(insert(tables.job_labels), labels)
        if not database.is_sqlite:
            tx.execute(text("ANALYZE"))  # As autovacuum would have, over the years.


def growth(deployment, sizes):
    database, url = deployment.database, deployment.serve().url
    user = Api(url, deployment.create_key("key 0"))
    admin = Api(url, deployment.create_key("admin", "--admin"))
    with database.write() as tx:
        template = jobs.add(tx, Caller("key 0", admin=False), jobs.NewJob(PLAN, {}, []))

    def claim_and_release():
        with database.write() as tx:
            lifecycle.release(tx, claim(tx))

    actions = {
        "list, one key": lambda: user.items("/v1/jobs", limit=10),
        "list, admin": lambda: admin.items("/v1/jobs", limit=10),
        "list by status": lambda: admin.items("/v1/jobs", limit=10, status=["queued", "failed"]),
        "list by label": lambda: user.items("/v1/jobs", limit=10, label="sample=A7"),
        "list by label and rare status": lambda: user.items(
            "/v1/jobs", limit=10, label="sample=A7", status="failed"
        ),
        "poll": lambda: user.job(template.id),
        "claim": claim_and_release,
    }
    medians = {name: [] for name in actions}
    for before, size in itertools.pairwise([0, *sizes]):
        store_copies(database, template, range(before, size))
        for name, action in actions.items():
            medians[name].append(np.median([seconds(action) for _ in range(100)]) * 1000)
    for name, (few, many) in medians.items():
        click.echo(
            f"{name:34} {few:5.1f} ms with {sizes[0]} jobs, {many:5.1f} ms with {sizes[1]:,} "
            f"(×{many / few:.2f})"
        )


@click.command(context_settings={"show_default": True})
@click.option("--stack", type=click.Choice(["embedded", "cluster"]), default="embedded")
@click.option("--only", type=click.Choice(["response", "overhead", "growth"]))
@click.option("--side", default=256, help="Of the running job's image; it divides 512.")
@click.option("--repeats", default=3, help="Of the overhead's pair of runs.")
@click.option("--stored", default=100_000)
def main(stack, only, side, repeats, stored):
    if only != "growth":
        with scratch_deployment(stack, environment=ALL_CORES) as (deployment, _):
            api = deployment.serve(workers=1).wait_ready().api
            if only != "overhead":
                response_times(api, side)
            if only != "response":
                overhead(api, side, repeats)
    if only in (None, "growth"):
        with scratch_deployment(stack) as (deployment, _):
            growth(deployment, [100, stored])


if __name__ == "__main__":
    main()
