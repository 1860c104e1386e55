"""Makes a backup of one moment, while the service goes on.

SQLite's writers wait for as long as anyone reads, so the bulk is copied first, a row at a time: an
ended job and an uploaded file never change. One short snapshot then adds what is still changing,
and tells what has been deleted meanwhile.
"""

import shutil
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import (
    ColumnElement,
    Connection,
    delete,
    func,
    select,
    true,
)

from dipserve_models import __version__

from .. import migrations
from ..database import Database
from ..errors import StoreError
from ..files import Files, open_files, sync
from ..outages import Answer, patiently
from ..settings import Settings
from . import manifest, rows
from .manifest import DATABASE, MANIFEST, UPLOADS, Manifest

_OF_A_JOB = ("events", "artifacts")
_LEFT_OUT = ("workers",)
_FEW_JOBS, _MOST_ROUNDS = 5, 10
_PATIENCE_SECONDS = 120


def back_up(settings: Settings, folder: Path) -> Manifest:
    """`folder` appears only once it is whole and verified, and only its owner can enter it."""
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()):
        raise StoreError(f"{folder} is not empty. Give each backup a folder of its own.")
    database = _existing(settings)
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Within a folder that exists, since it may be a mounted disk.
    place = folder if folder.exists() else folder.parent
    with tempfile.TemporaryDirectory(prefix=".dipserve-partial-", dir=place) as temporary:
        unfinished = Path(temporary)
        _write(database, open_files(settings), unfinished)
        done = manifest.verify(unfinished)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        for name in (UPLOADS, DATABASE, MANIFEST):  # Without the last, it is not a backup.
            (unfinished / name).rename(folder / name)
    sync(folder)
    sync(folder.parent)
    return done


def _existing(settings: Settings) -> Database:
    """Neither made nor migrated, so that a backup before an upgrade serves to go back."""
    if settings.database_url or (settings.data_dir / DATABASE).exists():
        database = Database.open(settings)
        with database.read() as tx:
            if rows.revision_of(tx):
                return database
    place = "that database" if settings.database_url else settings.data_dir.resolve()
    raise StoreError(
        f"Found no service's data in {place}. "
        "Give the service's --data-dir or DIPSERVE_DATABASE_URL."
    )


def _write(database: Database, files: Files, folder: Path) -> None:
    (folder / UPLOADS).mkdir(mode=0o700)
    (folder / DATABASE).touch(mode=0o600)
    with manifest.connected(folder, writable=True) as out:
        # A copy that is cut short is thrown away, so it needs no journal.
        for pragma in ("auto_vacuum = 2", "journal_mode = OFF", "synchronous = OFF"):
            out.exec_driver_sql(f"PRAGMA {pragma}")
        copier = _Copier(database, files, out, folder / UPLOADS)
        missing = copier.run()
        counts = copier.counts()
        out.commit()
    done = Manifest(
        made_at=datetime.now(UTC),
        version=__version__,
        revision=copier.revision,
        database_sha256=manifest.sha256_of(folder / DATABASE),
        missing_files=sorted(missing),
        **counts,
    )
    (folder / MANIFEST).touch(mode=0o600)
    (folder / MANIFEST).write_text(done.model_dump_json(indent=1) + "\n")
    for path in (folder / DATABASE, folder / MANIFEST, folder / UPLOADS):
        sync(path)


class _Copier:
    def __init__(self, database: Database, files: Files, out: Connection, uploads: Path) -> None:
        self._database, self._files, self._out, self._uploads = database, files, out, uploads
        with database.read() as tx:
            self.revision = rows.revision_of(tx) or ""
            migrations.upgrade(out, self.revision)
            self._twins = rows.reflect(out)
            self._tables = rows.reflect(tx, list(self._twins))
        self._begun: set[str] = set()
        """The jobs and items of which anything has been copied."""
        self._settled: set[str] = set()
        """Those of them that had ended, and were copied whole."""

    def run(self) -> set[str]:
        """Gives the hashes of the files that the service has lost."""
        missed_before: set[str] = set()
        while True:
            self._copy_all_once()
            wanted = manifest.file_hashes(self._out)
            missing = self._copy_files(wanted)
            # One that was deleted just after the snapshot is not in the next.
            if missing <= missed_before:
                break
            missed_before |= missing
        for path in self._uploads.iterdir():
            if path.name not in wanted:
                path.unlink()
        return missing

    def counts(self) -> dict[str, int]:
        jobs = self._twins["jobs"]
        queries = {
            "jobs": select(func.count()).where(jobs.c.parent_id.is_(None)),
            "uploads": select(func.count()).select_from(self._twins["uploads"]),
            "keys": select(func.count()).select_from(self._twins["api_keys"]),
        }
        return {name: self._out.scalar(query) or 0 for name, query in queries.items()}

    def _copy_all_once(self) -> None:
        for _ in range(_MOST_ROUNDS):
            hashes, ended = _patiently(self._list_unchanging)
            self._copy_files(hashes)
            new = [job_id for job_id in ended if job_id not in self._settled]
            for job_id in new:
                _patiently(partial(self._copy_ended, job_id))
            if len(new) <= _FEW_JOBS:
                break
        _patiently(self._take_snapshot)

    def _list_unchanging(self) -> tuple[set[str], list[str]]:
        uploads = self._tables["uploads"]
        with self._database.read() as tx:
            hashes = set(tx.scalars(select(uploads.c.sha256).where(uploads.c.purge_at.is_(None))))
            return hashes, self._job_ids(tx, ended=True)

    def _copy_ended(self, job_id: str) -> None:
        jobs, events, artifacts = (self._tables[name] for name in ("jobs", *_OF_A_JOB))
        self._forget({job_id} & self._begun)
        self._begun.add(job_id)
        with self._database.read() as tx:
            job = tx.execute(select(jobs).where(jobs.c.id == job_id)).all()
            told = tx.execute(select(events).where(events.c.job_id == job_id)).all()
            keys = select(*artifacts.primary_key).where(artifacts.c.job_id == job_id)
            for key in tx.execute(keys).all():
                part = tx.execute(select(artifacts).filter_by(**key._asdict())).all()
                if not part:  # The job or its samples have just been removed.
                    return
                rows.put(self._out, self._twins["artifacts"], part)
        rows.put(self._out, self._twins["jobs"], job)
        rows.put(self._out, self._twins["events"], told)
        self._settled.add(job_id)

    def _copy_the_rest(self, tx: Connection) -> None:
        def copy(name: str, *which: ColumnElement[bool]) -> None:
            rows.copy(tx, self._tables[name], self._out, self._twins[name], *which)

        present = set(self._job_ids(tx))
        self._settled &= present
        self._forget(self._begun - self._settled)
        self._begun = set(present)
        for ids in rows.batches(sorted(present - self._settled)):
            copy("jobs", self._tables["jobs"].c.id.in_(ids))
            for name in _OF_A_JOB:
                copy(name, self._tables[name].c.job_id.in_(ids))
        for name in self._tables.keys() - {"jobs", *_OF_A_JOB, *_LEFT_OUT}:
            self._out.execute(delete(self._twins[name]))
            copy(name)
        uploads, links = self._twins["uploads"], self._twins["job_uploads"]
        self._out.execute(delete(uploads).where(uploads.c.purge_at.is_not(None)))
        self._out.execute(delete(links).where(links.c.upload_id.not_in(select(uploads.c.id))))

    def _job_ids(self, tx: Connection, *, ended: bool = False) -> list[str]:
        jobs = self._tables["jobs"]
        query = select(*jobs.c["id", "parent_id"]).order_by(jobs.c.number)
        gone: set[str] = set()
        if "deleted_at" in jobs.c:
            gone = set(tx.scalars(select(jobs.c.id).where(jobs.c.deleted_at.is_not(None))))
        found = tx.execute(query.where(jobs.c.finished_at.is_not(None) if ended else true())).all()
        return [job.id for job in found if gone.isdisjoint(job)]

    def _forget(self, job_ids: Collection[str]) -> None:
        for ids in rows.batches(list(job_ids)):
            for name in ("jobs", *_OF_A_JOB):
                column = self._twins[name].c["id" if name == "jobs" else "job_id"]
                self._out.execute(delete(column.table).where(column.in_(ids)))

    def _copy_files(self, hashes: Collection[str]) -> set[str]:
        """Gives those that are not there."""
        for sha256 in hashes:
            if not (self._uploads / sha256).exists():
                _patiently(partial(self._copy_file, sha256))
        return set(hashes) - {path.name for path in self._uploads.iterdir()}

    def _copy_file(self, sha256: str) -> None:
        with suppress(FileNotFoundError), self._files.local(sha256) as original:
            if manifest.sha256_of(original) == sha256:  # A damaged one is as good as lost.
                copy = shutil.copyfile(original, self._uploads / sha256)
                copy.chmod(0o600)
                sync(copy)

    def _take_snapshot(self) -> None:
        with self._database.read() as tx:
            if self._database.is_sqlite:
                tx.exec_driver_sql("BEGIN")
            else:
                tx.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            rows.allow_pauses(tx)
            self._copy_the_rest(tx)


def _patiently(action: Callable[[], Answer]) -> Answer:
    return patiently(action, _PATIENCE_SECONDS)
