"""`dipserve watch`."""

import json
import signal
import time
from pathlib import Path

import click

from dipserve_store.formats import MEDIA_TYPES

from ..client import Client
from ..errors import InvalidTask, ServiceError, Unauthorized
from ..watching.folder import Folder
from ..watching.template import Template
from ..watching.watcher import Watcher
from . import options
from .remote import with_client

_ROUND_SECONDS, _OUTAGE_PAUSE_SECONDS = 0.25, 2.0


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(True, file_okay=False, path_type=Path))
@click.option("--task", type=options.FILE, required=True, help="The task for every file.")
@click.option("-o", "--output", "out", type=options.FOLDER, required=True, help="For the results.")
@click.option("--pattern", default="*", show_default=True, help="The file names to take.")
@click.option("--format", type=click.Choice(list(MEDIA_TYPES)), default="npz", show_default=True)
@click.option(
    "--settle",
    type=click.FloatRange(min=0),
    default=2.0,
    show_default=True,
    help="Seconds for which a file must not change.",
)
@click.option("--once", is_flag=True, help="Exit when the files that are there have been done.")
@options.as_json
@with_client
def watch(
    client: Client,
    folder: Path,
    task: Path,
    out: Path,
    pattern: str,
    format: str,
    settle: float,
    once: bool,
    as_json: bool,
) -> None:
    """Make one job of each completely written file in DIR, and save its result.

    The file takes the place of the task's measurements. A restart repeats nothing.
    """
    if out.resolve() == folder.resolve():
        raise InvalidTask("Results would be taken for measurements. Give -o another folder.")

    def tell(event: str, name: str, detail: str) -> None:
        if as_json:
            click.echo(json.dumps({"event": event, "file": name, "detail": detail}))
        else:
            click.echo(options.printable(f"{time.strftime('%X')} {event} {name}: {detail}"))

    template = Template(task)
    files = Folder(folder, pattern, settle, ignored=[out, *template.paths])
    watcher = Watcher(client, files, template, out, format, tell)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Watching {folder} for {client.url}", err=True)
    try:
        _keep_going(watcher, once)
    except KeyboardInterrupt:
        click.echo("\nStopped. Jobs go on; the same command collects their results.", err=True)
        raise
    raise SystemExit(1 if watcher.faults else 0)


def _keep_going(watcher: Watcher, once: bool) -> None:
    trouble = None
    while True:
        try:
            if not watcher.advance() and once:
                return
            trouble = None
        except (ServiceError, OSError) as error:  # An outage or a full disk passes.
            if once or isinstance(error, Unauthorized):
                raise
            if trouble != (trouble := type(error)):
                click.echo(f"{options.printable(error)} Still trying.", err=True)
        time.sleep(_OUTAGE_PAUSE_SECONDS if trouble else _ROUND_SECONDS)
