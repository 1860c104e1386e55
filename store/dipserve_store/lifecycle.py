"""Every change of a job's status.

A worker holds a job by a `Lease`, and each of its writes first checks, under the row's lock, that
the attempt is still the current one. A series' row is always locked before its children's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import structlog
from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, select, update

from dipserve_models.task import Reconstruction, join_series

from . import artifacts, events, tallies, uploads
from .database import Now
from .errors import Conflict, LeaseLost, NotFound
from .status import ENDED, UNFINISHED, Status
from .tables import Record, job_labels, jobs

MAX_STRIKES = 3
WORKER_DIED = "The worker died or hung; it may have run out of memory."
CLAIMABLE = (jobs.c.status == Status.QUEUED) & jobs.c.item_count.is_(None)
LEASED = (jobs.c.status == Status.RUNNING) & jobs.c.item_count.is_(None)

log = structlog.get_logger()


@dataclass(frozen=True)
class Lease:
    job_id: str
    attempt: int

    @property
    def current(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.job_id) & (jobs.c.attempt == self.attempt) & LEASED


def claim(
    tx: Connection, worker_id: str, *, memory_bytes: int, threads: int, lease_seconds: float
) -> Record | None:
    """Starts the most urgent queued job that fits, oldest first."""
    best = select(jobs.c.number).where(CLAIMABLE, jobs.c.memory_bytes <= memory_bytes)
    started = _move(
        tx,
        _first_unlocked(best.order_by(jobs.c.niceness, jobs.c.number)),
        Status.RUNNING,
        attempt=jobs.c.attempt + 1,
        worker_id=worker_id,
        threads=func.coalesce(jobs.c.threads, threads),
        lease_expires_at=Now() + lease_seconds,
        started_at=func.coalesce(jobs.c.started_at, Now()),
    )
    if started and started[0].parent_id:
        _start_series(tx, started[0].parent_id)
    return started[0] if started else None


def hold(tx: Connection, lease: Lease) -> Record:
    """The job, locked until the transaction ends. Raises `LeaseLost`."""
    job = _lock(tx, lease.job_id)
    if job is None or (job.status, job.attempt) != (Status.RUNNING, lease.attempt):
        raise LeaseLost
    if job.parent_id:
        _start_series(tx, job.parent_id)
    return job


def succeed(tx: Connection, lease: Lease, result: Reconstruction) -> None:
    job = hold(tx, lease)
    for name in artifacts.RESULT_ARRAYS:
        artifacts.save_array(tx, job.id, "result", getattr(result, name), name)
    _end(tx, job, Status.SUCCEEDED, report=result.report)


def fail(tx: Connection, lease: Lease, reason: str) -> None:
    _end(tx, hold(tx, lease), Status.FAILED, error=reason.replace("\0", ""))


def release(tx: Connection, lease: Lease) -> None:
    """Hands the job back through no fault of its own."""
    _requeue(tx, hold(tx, lease))


def strike(tx: Connection, lease: Lease, reason: str) -> None:
    """Hands back a job whose attempt went wrong, or fails one that keeps going wrong."""
    job = hold(tx, lease)
    log.warning("attempt lost", job_id=job.id, attempt=job.attempt, reason=reason)
    tallies.count_lost_attempt(tx)
    if job.strikes + 1 < MAX_STRIKES:
        _requeue(tx, job, strikes=job.strikes + 1)
    else:
        fail(tx, lease, f"Gave up after {MAX_STRIKES} attempts that made no progress. {reason}")


def expired_leases(tx: Connection, now: float) -> list[Lease]:
    query = select(jobs.c.id, jobs.c.attempt).where(LEASED, jobs.c.lease_expires_at < now)
    return [Lease(*row) for row in tx.execute(query).all()]


def reclaim(tx: Connection, lease: Lease, now: float) -> None:
    """Takes the job from a silent worker, unless that has spoken since. Raises `LeaseLost`."""
    if hold(tx, lease).lease_expires_at < now:
        strike(tx, lease, WORKER_DIED)


def fail_unfit(tx: Connection, memory_bytes: int) -> None:
    """Ends queued jobs that were accepted before any worker was known, and that none fits."""
    unfit = select(jobs.c.id).where(CLAIMABLE, jobs.c.memory_bytes > memory_bytes)
    for job_id in tx.scalars(unfit.limit(100)).all():
        if (job := _lock(tx, job_id)) and job.status == Status.QUEUED:
            reason = (
                f"The job needs about {job.memory_bytes / 2**30:.1f} GiB, and the largest worker "
                f"has {memory_bytes / 2**30:.1f} GiB."
            )
            _end(tx, job, Status.FAILED, error=reason)


def cancel(tx: Connection, job_id: str) -> None:
    job = _lock_whole(tx, job_id)
    if job.status in UNFINISHED:
        children = (jobs.c.parent_id == job_id) & jobs.c.status.in_(UNFINISHED)
        _move(tx, children, Status.CANCELLED, finished_at=Now(), eta_seconds=None)
        _end(tx, job, Status.CANCELLED)
    elif job.status != Status.CANCELLED:
        raise Conflict(f"The job has already {job.status}. To remove it, delete it.")


def request_finish(tx: Connection, job_id: str) -> None:
    """Its worker then saves the estimate so far. Items not yet begun get their first estimate."""
    job = _lock_whole(tx, job_id)
    if job.started_at is None or job.status in (Status.FAILED, Status.CANCELLED):
        raise Conflict(f"The job is {job.status}, so it has no estimate to keep.")
    family = (jobs.c.id == job_id) | (jobs.c.parent_id == job_id)
    tx.execute(update(jobs).where(family).values(finish_requested=True))


def remove(tx: Connection, job_id: str) -> None:
    """Cancels the job if need be, and deletes all it stored. Call `uploads.purge` afterwards."""
    if _lock_whole(tx, job_id).status in UNFINISHED:
        cancel(tx, job_id)
    uploads.discard_attachments(tx, job_id)
    tx.execute(delete(jobs).where(jobs.c.id == job_id))


def _lock(tx: Connection, job_id: str) -> Record | None:
    def locked(row_id: str) -> Record | None:
        query = select(jobs).where(jobs.c.id == row_id)
        return tx.execute(query.with_for_update(key_share=True)).first()

    if parent_id := tx.scalar(select(jobs.c.parent_id).where(jobs.c.id == job_id)):
        locked(parent_id)
    return locked(job_id)


def _lock_whole(tx: Connection, job_id: str) -> Record:
    if (job := _lock(tx, job_id)) is None:
        raise NotFound(f"There is no job {job_id!r}.")
    if job.parent_id:
        raise Conflict(f"This job is an item of a series. Address the series, {job.parent_id}.")
    return job


def _first_unlocked(numbers: Select[Any]) -> ColumnElement[bool]:
    first = numbers.limit(1).with_for_update(key_share=True, skip_locked=True)
    return jobs.c.number == first.correlate(None).scalar_subquery()


def _move(
    tx: Connection, which: ColumnElement[bool], status: Status, **values: Any
) -> Sequence[Record]:
    change = update(jobs).where(which).values(status=status, **values)
    moved = tx.execute(change.returning(jobs)).all()
    told = {
        job.id: {"status": status, "attempt": job.attempt, "step": job.step, "error": job.error}
        for job in moved
    }
    events.add(tx, "status", told)
    if labelled := [job.number for job in moved if job.task["labels"] and not job.parent_id]:
        copies = update(job_labels).where(job_labels.c.job_number.in_(labelled))
        tx.execute(copies.values(status=status))
    if status in ENDED:
        artifacts.drop(tx, list(told), "checkpoint")
    return moved


def _requeue(tx: Connection, job: Record, **values: Any) -> None:
    step = job.checkpoint_step
    events.rewind(tx, job.id, step)
    artifacts.drop(tx, [job.id], "sample", after_step=step)
    _move(tx, jobs.c.id == job.id, Status.QUEUED, step=step, eta_seconds=None, **values)


def _end(tx: Connection, job: Record, status: Status, **values: Any) -> None:
    if status is Status.SUCCEEDED and not job.finish_requested:
        values["step"] = job.total
    eta = 0 if status is Status.SUCCEEDED else None
    (ended,) = _move(tx, jobs.c.id == job.id, status, finished_at=Now(), eta_seconds=eta, **values)
    if job.parent_id:
        _end_series_if_done(tx, job.parent_id)
    else:
        tallies.count_ended(tx, ended)


def _start_series(tx: Connection, series_id: str) -> None:
    # A claim holds the child already, so it must not wait for this row; `hold` catches up.
    waiting = select(jobs.c.number).where(jobs.c.id == series_id, jobs.c.status == Status.QUEUED)
    _move(tx, _first_unlocked(waiting), Status.RUNNING, started_at=Now())


def _end_series_if_done(tx: Connection, series_id: str) -> None:
    """One bad item fails the series only once the others have their results."""
    children = jobs.c.parent_id == series_id
    if tx.scalar(select(exists().where(children, jobs.c.status.in_(UNFINISHED)))):
        return
    series = tx.execute(select(jobs).where(jobs.c.id == series_id)).one()
    items = tx.execute(select(jobs).where(children).order_by(jobs.c.number)).all()
    if failed := [item for item in items if item.status == Status.FAILED]:
        first = f"Item {failed[0].item}: {failed[0].error}"
        _end(
            tx, series, Status.FAILED, error=f"{len(failed)} of {len(items)} items failed. {first}"
        )
    else:
        none = np.empty(0)  # The arrays stay with the items, and are stacked on download.
        joined = join_series([Reconstruction(none, none, none, item.report) for item in items])
        _end(tx, series, Status.SUCCEEDED, report=joined.report, misfit=joined.report.get("misfit"))
