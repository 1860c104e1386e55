"""Commands that run or administer the service. Each imports what it needs, to keep --help quick."""

import re
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from dipserve_store.settings import Settings

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds the database and the uploads.  [default: DIPSERVE_DATA_DIR, or ./dipserve-data]",
)


@contextmanager
def read_settings(data_dir: Path | None) -> Iterator["Settings"]:
    """Expected errors leave without a traceback."""
    from pydantic import ValidationError

    from dipserve_models.task import TaskError
    from dipserve_store import logs
    from dipserve_store.errors import StoreError
    from dipserve_store.settings import Settings

    logs.configure()
    try:
        settings = Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        name = f"DIPSERVE_{str(first['loc'][0]).upper()}"
        # Not the value itself, which may hold a password.
        raise click.ClickException(f"{name}: {first['msg']}.") from None
    try:
        yield settings
    except (StoreError, TaskError, OSError) as error:
        raise click.ClickException(f"{error}\n{error.__cause__ or ''}".strip()) from None


@contextmanager
def _configured(data_dir: Path | None, *, patient: bool = False) -> Iterator["Settings"]:
    """The settings, over an up-to-date database."""
    from dipserve_store import migrations, outages
    from dipserve_store.database import Database

    with read_settings(data_dir) as settings:
        database = Database.open(settings)
        is_new = database.file is not None and not database.file.exists()
        if patient:
            outages.patiently(lambda: migrations.migrate(database))
        else:
            migrations.migrate(database)
        database.engine.dispose()
        if is_new and database.file:
            click.echo(
                f"Made a new data folder, with an empty database, at {database.file.parent}. "
                "If you meant a service that exists, give its --data-dir or DIPSERVE_DATABASE_URL.",
                err=True,
            )
        yield settings


@contextmanager
def _transaction(data_dir: Path | None) -> Iterator["Connection"]:
    from dipserve_store.database import Database

    with _configured(data_dir) as settings, Database.open(settings).write() as tx:
        yield tx


def _checked_devices(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> object:
    """A misspelt one would only show as workers that keep dying."""
    for name in names:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
            raise click.BadParameter(f"found {name!r}. Use auto, cpu, cuda or cuda:N.")
    return names


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other needs an API key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@data_dir_option
@click.option(
    "--workers",
    type=click.IntRange(min=0),
    help="0 runs the API alone.  [default: one for each device]",
)
@click.option(
    "--device",
    "devices",
    multiple=True,
    callback=_checked_devices,
    help="auto, cpu, cuda or cuda:N. May be repeated.  [default: every GPU, or else the CPU]",
)
def serve(
    host: str, port: int, data_dir: Path | None, workers: int | None, devices: tuple[str, ...]
) -> None:
    """Run the API, the page and the workers."""
    from dipserve_app import server
    from dipserve_app.service import Service

    from ..supervisor import Supervisor, plan_devices, working_devices

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    with _configured(data_dir) as settings:
        planned = [] if workers == 0 else plan_devices(workers, working_devices(devices))
        service = Service.open(settings)
        with (
            server.listen(service, host, port) as listener,
            Supervisor(settings, service.database, planned),
        ):
            address = f"[{host}]" if ":" in host else host
            click.echo(f"dipserve is at http://{address}:{listener.getsockname()[1]}")
            server.run(service, listener)


@click.command()
@click.option("--device", default="auto", show_default=True, help="cpu, cuda or cuda:N.")
@click.option(
    "--check", is_flag=True, help="Only tell, by the exit code, if one lives on this host."
)
@data_dir_option
def worker(device: str, check: bool, data_dir: Path | None) -> None:
    """Run one worker. On SIGTERM it checkpoints its job and hands it back."""
    if check:
        from dipserve_store import workers

        with _transaction(data_dir) as tx:
            if socket.gethostname() not in {each.host for each in workers.alive(tx)}:
                raise click.ClickException("No worker on this host reports alive.")
        return
    with _configured(data_dir, patient=True) as settings:
        from dipserve_worker.worker import Worker

        Worker(settings, device).run()


@click.command()
@data_dir_option
def migrate(data_dir: Path | None) -> None:
    """Create or upgrade the database's tables."""
    with _configured(data_dir):
        click.echo("The database is up to date.")


@click.group()
def keys() -> None:
    """Create, list and revoke API keys. Once there is one, every caller needs one."""


@keys.command("create")
@click.argument("name")
@click.option("--admin", is_flag=True, help="Sees the jobs and uploads of every key.")
@data_dir_option
def create_key(name: str, admin: bool, data_dir: Path | None) -> None:
    """Print a new key for an instrument or a person. It cannot be shown again."""
    from dipserve_store import keys as store

    with _transaction(data_dir) as tx:
        key = store.create(tx, name, admin=admin)
    click.echo(key)


@keys.command("list")
@data_dir_option
def list_keys(data_dir: Path | None) -> None:
    """Show each key's name, rights and date."""
    from dipserve_store import keys as store

    with _transaction(data_dir) as tx:
        rows = store.list_all(tx)
    width = max((len(row.name) for row in rows), default=0)
    for row in rows:
        rights = "revoked" if row.revoked_at else "admin" if row.admin else "user"
        created = datetime.fromtimestamp(row.created_at, UTC)
        click.echo(f"{row.name:{width}}  {rights:7}  {created:%Y-%m-%d}")


@keys.command("revoke")
@click.argument("name")
@data_dir_option
def revoke_key(name: str, data_dir: Path | None) -> None:
    """Refuse this key from now on. Its jobs and uploads stay."""
    from dipserve_store import keys as store

    with _transaction(data_dir) as tx:
        store.revoke(tx, name)
    click.echo(f"Revoked {name}.")
