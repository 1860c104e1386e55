"""Removes what the settings say has been kept long enough, and what crashes left behind."""

import shutil
import time
from contextlib import suppress
from functools import partial

from sqlalchemy import ColumnElement, Connection, Select, exists, select

from . import clearing, lifecycle, presence, tables, uploads, workers
from .database import Database, Now
from .errors import LeaseLost, NotFound
from .files import Files
from .settings import Settings
from .tables import jobs

_BATCH = 1000


def sweep(database: Database, files: Files, settings: Settings) -> None:
    """`clearing.clear_deleted_jobs` and `uploads.purge` then free the space."""
    files.presence.touch()
    for folder in files.presence.parent.iterdir():  # Other machines leave these.
        with suppress(FileNotFoundError):
            touched = max(each.stat().st_mtime for each in (folder, *folder.rglob("*")))
            if touched < time.time() - uploads.ABANDONED_SECONDS and not presence.is_held(folder):
                shutil.rmtree(folder, ignore_errors=True)
    if days := settings.keep_jobs_days:
        for job_id in _fetch(database, _ended(days, jobs.c.parent_id.is_(None))):
            with suppress(NotFound):
                clearing.shed(database, partial(lifecycle.remove, job_id=job_id))
    if days := settings.keep_samples_days:
        stored = tables.artifacts.c
        sampled = exists().where(stored.job_id == jobs.c.id, stored.kind == "sample")
        for job_id in _fetch(database, _ended(days, sampled)):
            clearing.clear_samples(database, job_id)
    if days := settings.keep_uploads_days:
        clearing.shed(database, partial(uploads.discard_unused, seconds=days * 86_400))
    database.shed(workers.forget_old)
    database.reserve_journal()


def clear_departed(database: Database, files: Files) -> bool:
    """Takes back the jobs and partial uploads of this machine's dead processes, if it has any."""

    def take_back(tx: Connection, process_id: str) -> None:
        uploads.abandon_staged_by(tx, process_id)
        for lease in workers.retire_by_id(tx, process_id):
            with suppress(LeaseLost):
                lifecycle.strike(tx, lease, lifecycle.WORKER_DIED)

    departed = list(files.presence.departed(all_local=database.is_sqlite))
    for process_id, folder in departed:
        for each in folder.glob("*"):  # The folder itself goes last, in case this is cut short.
            shutil.rmtree(each, ignore_errors=True)
        database.shed(partial(take_back, process_id=process_id))
        shutil.rmtree(folder, ignore_errors=True)
    return bool(departed)


def _ended(days: float, condition: ColumnElement[bool]) -> Select[str]:
    long_ago = jobs.c.finished_at < Now() - days * 86_400
    return select(jobs.c.id).where(long_ago, jobs.c.deleted_at.is_(None), condition)


def _fetch(database: Database, ids: Select[str]) -> list[str]:
    with database.read() as tx:
        return list(tx.scalars(ids.limit(_BATCH)))
