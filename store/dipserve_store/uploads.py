"""Uploads: a row for each, and one stored file for all rows with the same content."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from .database import Database, Now, take_turn
from .errors import Conflict, NotFound
from .files import Files
from .formats import ArrayInfo
from .keys import Caller
from .status import UNFINISHED
from .tables import Record, job_uploads, jobs, uploads

ABANDONED_SECONDS = 86_400
_VISIBLE = uploads.c.purge_at.is_(None)
_USED = exists().where(job_uploads.c.upload_id == uploads.c.id)


@dataclass
class Incoming:
    """A received file, still in the scratch folder."""

    name: str
    path: Path
    id: str = field(default_factory=lambda: secrets.token_hex(16))

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def stage(
    database: Database,
    files: Files,
    caller: Caller,
    file: Incoming,
    arrays: Sequence[ArrayInfo],
    *,
    attached: bool,
) -> None:
    """Stores the file, unseen until `publish`. The row comes first, to keep `purge` away."""
    row = {
        "id": file.id,
        "owner": caller.name,
        "name": file.name,
        "sha256": file.sha256,
        "size": file.path.stat().st_size,
        "arrays": [array.model_dump(mode="json") for array in arrays],
        "attached": attached,
        "staged_by": files.presence.id,
    }
    with database.write() as tx:
        take_turn(tx, file.sha256)
        tx.execute(
            insert(uploads).values(**row, created_at=Now(), purge_at=Now() + ABANDONED_SECONDS)
        )
    files.put(file.sha256, file.path)


def publish(tx: Connection, ids: Collection[str]) -> None:
    tx.execute(update(uploads).where(uploads.c.id.in_(ids)).values(purge_at=None))


def unpublished(tx: Connection, ids: Collection[str]) -> Sequence[str]:
    return tx.scalars(select(uploads.c.id).where(uploads.c.id.in_(ids), ~_VISIBLE)).all()


def abandon(tx: Connection, ids: Collection[str]) -> None:
    """Leaves those that are staged, and were not published, to `purge`."""
    _hide(tx, uploads.c.id.in_(ids) & ~_VISIBLE)


def abandon_staged_by(tx: Connection, process_id: str) -> None:
    _hide(tx, uploads.c.purge_at.is_not(None) & (uploads.c.staged_by == process_id))


def get(tx: Connection, caller: Caller, upload_id: str, *, lock: bool = False) -> Record:
    query = select(uploads).where(uploads.c.id == upload_id, _VISIBLE, caller.sees(uploads))
    if row := tx.execute(query.with_for_update() if lock else query).first():
        return row
    raise NotFound(f"There is no upload {upload_id!r}.")


def search(
    tx: Connection,
    caller: Caller,
    *,
    sha256: str | None,
    name: str | None,
    unused: bool | None = None,
    before: int | None,
    limit: int,
) -> Sequence[Record]:
    """Newest first."""
    query = select(uploads).where(_VISIBLE, caller.sees(uploads))
    if sha256 is not None:
        query = query.where(uploads.c.sha256 == sha256)
    if name is not None:
        query = query.where(uploads.c.name == name)
    if unused is not None:
        query = query.where(~_USED if unused else _USED)
    if before is not None:
        query = query.where(uploads.c.number < before)
    return tx.execute(query.order_by(uploads.c.number.desc()).limit(limit)).all()


def users(tx: Connection, caller: Caller, upload_id: str, limit: int) -> tuple[int, Sequence[str]]:
    """How many jobs name the upload, and the newest of them that the caller may see."""
    names_it = job_uploads.c.upload_id == upload_id
    count = tx.scalar(select(func.count()).where(names_it)) or 0
    ids = select(jobs.c.id).join(job_uploads).where(names_it, caller.sees(jobs))
    return count, tx.scalars(ids.order_by(jobs.c.number.desc()).limit(limit)).all()


def discard(tx: Connection, caller: Caller, upload_id: str) -> None:
    """Hides the upload; `purge` then removes it."""
    get(tx, caller, upload_id, lock=True)
    naming = select(jobs.c.id).join(job_uploads).where(job_uploads.c.upload_id == upload_id)
    if tx.scalar(naming.where(jobs.c.status.in_(UNFINISHED)).limit(1)):
        raise Conflict("An unfinished job uses this upload. Wait for that job, or cancel it.")
    _hide(tx, uploads.c.id == upload_id)


def discard_unused(tx: Connection, seconds: float) -> None:
    """Hides some of the uploads that are that old, and that no job names."""
    old = select(uploads.c.id).where(_VISIBLE, ~_USED, uploads.c.created_at < Now() - seconds)
    ids = tx.scalars(old.order_by(uploads.c.id).limit(200).with_for_update()).all()
    _hide(tx, uploads.c.id.in_(ids) & ~_USED)  # A job may have come while the lock was awaited.


def discard_attachments(tx: Connection, job_id: str) -> None:
    """Hides the files that came with a job and that only this job still names."""
    own = select(job_uploads.c.upload_id).where(job_uploads.c.job_id == job_id)
    attached = select(uploads.c.id).where(uploads.c.id.in_(own), uploads.c.attached)
    ids = tx.scalars(attached.order_by(uploads.c.id).with_for_update()).all()
    shared = exists().where(job_uploads.c.upload_id == uploads.c.id, job_uploads.c.job_id != job_id)
    _hide(tx, uploads.c.id.in_(ids) & ~shared)
    tx.execute(delete(job_uploads).where(job_uploads.c.job_id == job_id))


def purge(database: Database, files: Files) -> None:
    """Removes discarded and abandoned uploads, and each file with its last row."""
    with database.read() as tx:
        due = tx.execute(select(uploads).where(uploads.c.purge_at <= Now())).all()

    def remove(tx: Connection, row: Record) -> None:
        take_turn(tx, row.sha256)
        others = exists().where(uploads.c.sha256 == row.sha256, uploads.c.id != row.id)
        if not tx.scalar(select(others)):
            files.delete(row.sha256)  # Before any change, which a full disk might refuse.
        tx.execute(delete(uploads).where(uploads.c.id == row.id))

    for row in due:
        database.shed(partial(remove, row=row))


def _hide(tx: Connection, which: ColumnElement[bool]) -> None:
    tx.execute(update(uploads).where(which).values(purge_at=0))
