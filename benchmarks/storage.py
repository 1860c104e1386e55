"""What jobs store, and what deleting, downloading and backing up cost everyone else.

python -m benchmarks.storage deleting
"""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import click
import numpy as np

from dipserve_models.simulation import sample_image, simulate
from dipserve_store import artifacts, jobs
from dipserve_store.formats import MEDIA_TYPES
from dipserve_store.samples import Packed
from tests.support.api import Api, npy, ok, parts, small_task
from tests.support.processes import peak_memory
from tests.support.service import DIPSERVE, running_service, scratch_deployment
from tests.support.stored_jobs import stored_result

from .latency import seconds

stack_option = click.option(
    "--stack", type=click.Choice(["embedded", "cluster"]), default="embedded"
)


@click.group(context_settings={"show_default": True})
def main():
    pass


def mri(side, items=None, real=True):
    scene = np.kron(sample_image(min(side, 512)), np.ones((max(side // 512, 1),) * 2))
    task = simulate(scene, "mri") | {"method": {"preset": "draft", "steps": 16}}
    kspace = task["instrument"]["kspace"]
    task["instrument"]["real"] = real
    if items:
        task["instrument"] |= {"kspace": np.stack([kspace] * items), "stack_axis": 0}
    del task["reference"]
    return task


@main.command()
def sizes():
    """By how much the database's file grows."""
    with running_service() as service:
        api, file = service.api, service.deployment.database.file
        for name, task in {
            "256², real": mri(256),
            "256², complex": mri(256, real=False),
            "1024², real": mri(1024),
            "series of 4 × 256², real": mri(256, 4),
            "series of 4 × 128², complex": mri(128, 4, real=False),
            "series of 12 × 64², real": mri(64, 12),
        }.items():
            said = ok(api.post("/v1/jobs/check", files=parts(task))).json()["storage_bytes"]
            before, job_id = file.stat().st_size, api.submit(task)
            while not api.job(job_id, wait=60)["finished_at"]:
                pass
            results = sum(api.result(job_id, array=n).nbytes for n in artifacts.RESULT_ARRAYS)
            time.sleep(6)  # The checkpoint's pages go back to the disk.
            stored = file.stat().st_size - before
            click.echo(
                f"{name:30} {stored / 1e6:5.2f} MB, {stored / results:.2f} times its results; "
                f"check said {said / 1e6:.2f} MB"
            )


def old_series(database, side, size):
    """As version 0.1.0 stored it: with exact samples, in rows of up to 8 MiB."""
    image = np.random.default_rng(0).random((side, side), "f4")
    samples = [Packed(step, {"image": npy(image), "mean": npy(image)}) for step in range(16)]
    with mock.patch.object(artifacts, "PART_BYTES", 8 * 2**20):
        return stored_result(database, [image] * max(round(size / 35 / image.nbytes), 1), samples)


def show_polls(name, api, job_id, is_done):
    polls = []
    while not is_done():
        polls.append(seconds(lambda: api.job(job_id)))
        time.sleep(0.02)
    median, high, worst = np.percentile(polls, [50, 99, 100]) * 1000
    click.echo(
        f"{len(polls)} polls {name}: median {median:.0f} ms, 99th percentile {high:.0f} ms, "
        f"slowest {worst:.0f} ms"
    )


@main.command()
@stack_option
@click.option("--side", default=256)
@click.option("--gigabytes", default=0.9)
def deleting(stack, side, gigabytes):
    """Deletes the older of two series, so that all of the newer must move into its place."""
    with scratch_deployment(stack) as (deployment, _), ThreadPoolExecutor(1) as pool:
        database = deployment.database
        older, _ = (old_series(database, side, gigabytes * 1e9) for _ in range(2))
        service = deployment.serve()
        api, other = service.api, service.api.submit(small_task())
        idle = time.monotonic() + 10
        show_polls("before", api, other, lambda: time.monotonic() > idle)

        def delete():
            replied = seconds(lambda: ok(Api(service.url).delete(f"/v1/jobs/{older}")))
            started = time.monotonic()
            while True:
                with database.read() as tx:
                    if jobs.is_cleared(tx, older):
                        return replied, replied + time.monotonic() - started
                time.sleep(0.5)

        deletion = pool.submit(delete)
        show_polls("during the delete", api, other, deletion.done)
        replied, cleared = deletion.result()
        click.echo(f"DELETE answered in {replied:.1f} s; all space was back after {cleared:.0f} s")


@main.command()
@stack_option
def downloading(stack):
    """A series with 629 MB of results, in each format."""
    image = np.kron(sample_image(512), np.ones((2, 2))).astype("f4")
    with scratch_deployment(stack) as (deployment, _):
        job_id, service = stored_result(deployment.database, [image] * 50), deployment.serve()
        click.echo(f"The idle API has {peak_memory(service.pid) / 1e6:.0f} MB.")
        for format in MEDIA_TYPES:
            started, url = time.monotonic(), f"/v1/jobs/{job_id}/result?format={format}"
            with service.api.stream("GET", url, timeout=600) as reply:
                size = sum(map(len, reply.raise_for_status().iter_bytes()))
            click.echo(
                f"{format:5} {size / 1e6:4.0f} MB in {time.monotonic() - started:4.1f} s; "
                f"the API's peak so far is {peak_memory(service.pid) / 1e6:.0f} MB"
            )


@main.command("backing-up")
@stack_option
@click.option("--gigabytes", default=0.9)
def backing_up(stack, gigabytes):
    """Backs up an old series while a new one runs."""
    with scratch_deployment(stack) as (deployment, _):
        old_series(deployment.database, 256, gigabytes * 1e9)
        api = deployment.serve(workers=1).wait_ready().api
        running, started = api.running(api.submit(mri(32, 2000)))["id"], time.monotonic()
        command = [*DIPSERVE, "backup", deployment.folder / "backup"]
        with subprocess.Popen(command, env=deployment.environment()) as backup:
            show_polls("during the backup", api, running, lambda: backup.poll() is not None)
        click.echo(f"Exit code {backup.returncode} after {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
