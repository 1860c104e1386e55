"""Clears away what deleted jobs stored, in transactions so short that nobody waits for them.

SQLite has one lock. Its free pages go back to the disk as they arise, since each costs more the
longer their list is.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from sqlalchemy import Connection, delete, func, select, update

from . import artifacts, tables
from .database import Database
from .tables import jobs

_STORED = tables.artifacts.c
_DELETED_BYTES, _MOVED_BYTES = 4 * 2**20, 2**20  # In one transaction; only moving writes much.
_LEAST_PAUSE_SECONDS = 0.005


def clear_deleted_jobs(database: Database) -> None:
    """The latest deleted first, so that a small job does not wait behind a large series."""
    latest = select(jobs.c.id).where(jobs.c.deleted_at.is_not(None))

    def step(tx: Connection) -> None:
        if job_id := tx.scalar(latest.order_by(jobs.c.deleted_at.desc()).limit(1)):
            _clear_some(tx, job_id)

    while True:
        with database.read() as tx:
            if tx.scalar(latest.limit(1)) is None:
                return _give_back_pages(database, beyond=0)
        shed(database, step)
        _give_back_pages(database)


def clear_samples(database: Database, job_id: str) -> None:
    def drop(tx: Connection, step: int) -> None:
        own = update(jobs).where(jobs.c.id == job_id)
        artifacts.drop(tx, [job_id], "sample", after_step=step - 1)
        tx.execute(own.values(stored_bytes=artifacts.bytes_of_job()))

    with database.read() as tx:
        steps = artifacts.sample_steps(tx, job_id)
    for step in reversed(steps):
        shed(database, partial(drop, step=step))
        _give_back_pages(database)


def _give_back_pages(database: Database, beyond: int = _MOVED_BYTES) -> None:
    while database.spare_bytes() > beyond:
        with _making_way(database):
            database.shrink(_MOVED_BYTES)


def _clear_some(tx: Connection, job_id: str) -> None:
    """Of a series, the last item first: pages at the file's end need not be moved."""
    items = select(jobs.c.id).where(jobs.c.parent_id == job_id).order_by(jobs.c.number.desc())
    left, size = _DELETED_BYTES, func.length(_STORED.data).label("size")
    for row_id in tx.scalars(items.limit(16)).all() or [job_id]:
        own = _STORED.job_id == row_id
        parts = select(*_STORED["kind", "name", "step", "part"], size)
        for row in tx.execute(parts.where(own)).all():
            if left <= 0:
                return
            which = artifacts.named(row_id, row.kind, row.name, row.step)
            tx.execute(delete(tables.artifacts).where(which, _STORED.part == row.part))
            left -= row.size + 2**15  # A row costs something however small it is.
        tx.execute(delete(jobs).where(jobs.c.id == row_id))


def shed(database: Database, change: Callable[[Connection], None]) -> None:
    with _making_way(database):
        database.shed(change)


@contextmanager
def _making_way(database: Database) -> Iterator[None]:
    """Whoever waits for SQLite's lock sleeps between tries, about as long as they have waited."""
    started = time.monotonic()
    yield
    if database.is_sqlite:
        time.sleep(min(1.5 * (time.monotonic() - started), 0.1) + _LEAST_PAUSE_SECONDS)
