"""The commands that talk to a service."""

import functools
import shlex
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from ..client import DEFAULT_URL, Client
from ..errors import Unavailable
from ..job import UNFINISHED, Job
from . import options

_STATUSES = (*UNFINISHED, "succeeded", "failed", "cancelled")

job_argument = click.argument("job_id", metavar="ID")


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --url and --api-key, and passes a `Client` as the first argument."""

    @click.option("--url", help=f"The service.  [default: DIPSERVE_URL, or {DEFAULT_URL}]")
    @click.option("--api-key", help="Better given as DIPSERVE_API_KEY, which `ps` does not show.")
    @functools.wraps(command)
    def connected(url: str | None, api_key: str | None, **arguments: Any) -> None:
        with Client(url, api_key) as client:
            command(client, **arguments)

    return connected


@click.command()
@click.argument("task", type=options.FILE)
@options.outputs(required=False)
@options.array
@click.option("--idempotency-key", help="Given again with the same task, it finds the same job.")
@options.progress
@options.as_json
@with_client
def submit(
    client: Client,
    task: Path,
    outputs: tuple[Path, ...],
    array: str,
    idempotency_key: str | None,
    progress: bool | None,
    as_json: bool,
) -> None:
    """Send TASK, a JSON or YAML file, with the files that it names, and print the job's id.

    With -o, wait and save the result. Ctrl-C then leaves the job running.
    """
    from ..inputs import open_inputs

    if outputs:
        with open_inputs(task, uploads=True) as inputs:
            options.check_outputs(outputs, inputs.paths())
    job = client.submit(task, idempotency_key=idempotency_key, progress=progress)
    if outputs:
        _wait(client, job, outputs, array, progress)
        _save(job, outputs, array, as_json)
        return
    options.print_warnings(job.document["report"])  # A repeated key can find a job that has ended.
    if as_json:
        options.print_json(job.document)
    else:
        click.echo(job.id)


@click.command()
@job_argument
@options.outputs(required=True)
@options.array
@click.option("--wait", is_flag=True, help="Wait for the job to end.")
@options.progress
@options.as_json
@with_client
def download(
    client: Client,
    job_id: str,
    outputs: tuple[Path, ...],
    array: str,
    wait: bool,
    progress: bool | None,
    as_json: bool,
) -> None:
    """Save a job's result."""
    options.check_outputs(outputs)
    job = client.job(job_id)
    if wait:
        _wait(client, job, outputs, array, progress)
    _save(job, outputs, array, as_json)


@click.command()
@click.option("--status", type=click.Choice(_STATUSES), multiple=True, help="May be repeated.")
@click.option("--label", multiple=True, metavar="NAME=VALUE", help="May be repeated.")
@click.option("--limit", type=click.IntRange(min=0), default=50, show_default=True, help="0: all.")
@options.as_json
@with_client
def jobs(
    client: Client, status: tuple[str, ...], label: tuple[str, ...], limit: int, as_json: bool
) -> None:
    """List your jobs, newest first."""
    if any("=" not in each for each in label):
        raise click.BadParameter("write it as NAME=VALUE.", param_hint="--label")
    labels = dict(each.split("=", 1) for each in label)
    found = [job.document for job in client.jobs(status=status, labels=labels, limit=limit or None)]
    if as_json:
        options.print_json(found)
    else:
        headings = [name.upper() for name in _COLUMNS]
        options.print_table([headings, *([*_overview(each).values()] for each in found)])


@click.command()
@job_argument
@options.as_json
@with_client
def status(client: Client, job_id: str, as_json: bool) -> None:
    """Show a job's status, progress and report."""
    _show(client.job(job_id), as_json)


@click.command()
@job_argument
@options.as_json
@with_client
def cancel(client: Client, job_id: str, as_json: bool) -> None:
    """Stop a job, with no result."""
    _show(client.job(job_id).cancel(), as_json)


@click.command()
@job_argument
@options.as_json
@with_client
def finish(client: Client, job_id: str, as_json: bool) -> None:
    """Stop a job now, and keep its estimate so far as the result."""
    _show(client.job(job_id).finish(), as_json)


@click.command()
@job_argument
@click.option("--uploads", is_flag=True, help="Also its files, unless an unfinished job uses them.")
@options.as_json
@with_client
def delete(client: Client, job_id: str, uploads: bool, as_json: bool) -> None:
    """Remove a job with its samples and result."""
    client.job(job_id).delete(uploads=uploads)
    if as_json:
        options.print_json({"id": job_id, "deleted": True})
    else:
        click.echo(f"Deleted {job_id}")


def _wait(
    client: Client, job: Job, outputs: tuple[Path, ...], array: str, progress: bool | None
) -> None:
    try:
        click.echo(f"Waiting for job {job.id}", err=True)
        job.wait(progress=progress)
    except (KeyboardInterrupt, Unavailable):
        where = [] if client.url == DEFAULT_URL else ["--url", client.url]
        saving = [word for path in outputs for word in ("-o", str(path))]
        saving += [] if array == "image" else ["--array", array]
        get = shlex.join(["dipserve", "download", job.id, "--wait", *saving, *where])
        stop = shlex.join(["dipserve", "cancel", job.id, *where])
        click.echo(
            f"\nThe job goes on.\n  To get its result: {get}\n  To stop it: {stop}", err=True
        )
        raise


def _save(job: Job, outputs: tuple[Path, ...], array: str, as_json: bool) -> None:
    from ..result import format_of, write_whole

    for path in outputs:
        write_whole(path, job.download(format_of(path), array))
    options.print_warnings(job.document["report"])
    if as_json:
        options.print_json({**job.document, "outputs": [str(path) for path in outputs]})
    else:
        options.print_saved(outputs, job.document["report"])


_COLUMNS = ("id", "status", "progress", "instrument", "created", "labels")


def _overview(job: dict[str, Any]) -> dict[str, str]:
    progress = job["progress"]
    steps = f"{progress['step']}/{progress['total']}"
    if job["status"] == "running" and progress["eta_seconds"]:
        steps += f", {progress['eta_seconds']:.0f} s left"
    created = datetime.fromisoformat(job["created_at"]).astimezone()
    labels = " ".join(f"{name}={value}" for name, value in job["task"]["labels"].items())
    kind = job["task"]["instrument"]["kind"]
    values = (job["id"], job["status"], steps, kind, f"{created:%Y-%m-%d %H:%M:%S}", labels)
    return dict(zip(_COLUMNS, values, strict=True))


def _show(job: Job, as_json: bool) -> None:
    if as_json:
        options.print_json(job.document)
        return
    report = job.document["report"] or {}
    rows = [
        *_overview(job.document).items(),
        ("error", job.document["error"]),
        ("result", options.summary(report)),
        *(("warning", warning) for warning in report.get("warnings", [])),
    ]
    options.print_table([row for row in rows if row[1]])
