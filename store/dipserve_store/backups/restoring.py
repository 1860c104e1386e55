"""Puts a backup into an empty service, of either stack."""

import shutil
from pathlib import Path

from sqlalchemy import Connection, Table, func, inspect, select, text

from .. import jobs, lifecycle, migrations, tables
from ..database import Database, take_turn
from ..errors import Conflict
from ..files import open_files
from ..settings import Settings
from . import manifest, rows
from .manifest import UPLOADS, Manifest


def restore(settings: Settings, folder: Path) -> Manifest:
    """The files go first, and then the database in one transaction, so a fault leaves it empty."""
    verified = manifest.verify(folder)
    database = Database.open(settings)
    with database.read() as tx:
        _require_empty(tx)
    files = open_files(settings)
    with manifest.connected(folder) as source, files.scratch_folder() as scratch:
        for sha256 in manifest.file_hashes(source) - set(verified.missing_files):
            (scratch / sha256).touch(mode=0o600)
            files.put(sha256, shutil.copyfile(folder / UPLOADS / sha256, scratch / sha256))
            (scratch / sha256).unlink(missing_ok=True)
        if database.file:
            database.file.chmod(0o600)
        database.allow_shrinking()
        with database.write() as tx:
            take_turn(tx, "migrate")
            rows.allow_pauses(tx)
            for table in reversed(_require_empty(tx)):  # As `dipserve migrate` leaves them.
                table.drop(tx)
            tx.execute(text("DROP TABLE IF EXISTS alembic_version"))
            _fill(tx, source, verified.revision)
    return verified


def _require_empty(tx: Connection) -> list[Table]:
    ours = [name for name in inspect(tx).get_table_names() if name in tables.metadata.tables]
    found = rows.reflect(tx, ours)
    for name in found.keys() & {"jobs", "uploads", "api_keys"}:
        if tx.scalar(select(func.count()).select_from(found[name])):
            raise Conflict(
                "The service already holds jobs, uploads or keys, and nothing is overwritten. "
                "Restore into a new data folder or an empty database."
            )
    return list(found.values())


def _fill(tx: Connection, source: Connection, revision: str) -> None:
    migrations.upgrade(tx, revision)
    originals = rows.reflect(source)
    for name, twin in rows.reflect(tx, list(originals)).items():
        rows.copy(source, originals[name], tx, twin)
        if tx.dialect.name == "postgresql" and "number" in twin.c:
            counter = func.pg_get_serial_sequence(name, "number")
            tx.execute(select(func.setval(counter, func.max(twin.c.number))))
    migrations.upgrade(tx)
    for job in jobs.running(tx):  # Their workers did not come along.
        lifecycle.release(tx, lifecycle.Lease(job.id, job.attempt))
