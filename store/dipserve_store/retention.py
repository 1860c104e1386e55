"""Removes what the settings say has been kept long enough, and what crashes left behind."""

import shutil
import time
from contextlib import suppress

from sqlalchemy import ColumnElement, Select, exists, select

from . import artifacts, lifecycle, tables, uploads, workers
from .database import Database, Now
from .errors import NotFound
from .files import Files
from .settings import Settings
from .tables import jobs

_BATCH = 200  # A sweep is short, so that it holds up no worker.


def sweep(database: Database, files: Files, settings: Settings) -> None:
    if days := settings.keep_jobs_days:
        for job_id in _fetch(database, _ended(days, jobs.c.parent_id.is_(None))):
            with suppress(NotFound), database.write() as tx:
                lifecycle.remove(tx, job_id)
    if days := settings.keep_samples_days:
        stored = tables.artifacts.c
        sampled = exists().where(stored.job_id == jobs.c.id, stored.kind == "sample")
        for job_id in _fetch(database, _ended(days, sampled)):
            with database.write() as tx:
                artifacts.drop(tx, [job_id], "sample")
    with database.write() as tx:
        workers.forget_old(tx)
    uploads.purge(database, files)
    for folder in files.scratch.iterdir():
        with suppress(FileNotFoundError):
            touched = max(each.stat().st_mtime for each in (folder, *folder.glob("*")))
            if touched < time.time() - uploads.ABANDONED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _ended(days: float, condition: ColumnElement[bool]) -> Select[str]:
    return select(jobs.c.id).where(jobs.c.finished_at < Now() - days * 86_400, condition)


def _fetch(database: Database, ids: Select[str]) -> list[str]:
    with database.read() as tx:
        return list(tx.scalars(ids.limit(_BATCH)))
