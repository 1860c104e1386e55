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

from . import artifacts, events, tallies, turns, uploads
from .database import Now, take_turn
from .errors import Conflict, LeaseLost, NotFound
from .status import ENDED, UNFINISHED, Status
from .tables import Record, job_labels, jobs

MAX_STRIKES = 3
_ROWS_AT_ONCE = 500  # SQLite limits the parameters of a statement.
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
    """Starts the queued job or item whose turn it is, among those that fit."""
    take_turn(tx, "claim")
    for contender in turns.contenders(tx, memory_bytes):
        started = _move(
            tx,
            _first_unlocked(turns.next_work(contender)),
            Status.RUNNING,
            attempt=jobs.c.attempt + 1,
            worker_id=worker_id,
            threads=func.coalesce(jobs.c.threads, threads),
            lease_expires_at=Now() + lease_seconds,
            started_at=func.coalesce(jobs.c.started_at, Now()),
        )
        if started:
            turn = turns.record(tx, contender)
            if contender.is_series:
                _start_series(tx, contender.id)
                series = _first_unlocked(select(jobs.c.number).where(jobs.c.id == contender.id))
                tx.execute(update(jobs).where(series).values(turn=turn))
            return started[0]
    return None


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
    artifacts.drop(tx, [job.id], "checkpoint")  # First, so that the result can take its place.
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
    """Stops and hides the job, at a cost that does not grow with it.

    `clearing.clear_deleted_jobs` and `uploads.purge` then free what it stored.
    """
    job = _lock_whole(tx, job_id)
    gone: dict[str, Any] = {"idempotency_key": None, "report": None, "promised_bytes": 0}
    if job.status in UNFINISHED:
        gone |= {"status": Status.CANCELLED, "finished_at": Now()}
        running = (jobs.c.parent_id == job_id) & (jobs.c.status == Status.RUNNING)
        tx.execute(update(jobs).where(running).values(status=Status.CANCELLED))
    tx.execute(delete(job_labels).where(job_labels.c.job_number == job.number))
    uploads.discard_attachments(tx, job_id)
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(deleted_at=Now(), **gone))
    if job.status in UNFINISHED:
        tallies.count_ended(tx, tx.execute(select(jobs).where(jobs.c.id == job_id)).one())


def _lock(tx: Connection, job_id: str) -> Record | None:
    """None if the job, or its series, is deleted."""

    def locked(row_id: str) -> Record | None:
        query = select(jobs).where(jobs.c.id == row_id, jobs.c.deleted_at.is_(None))
        return tx.execute(query.with_for_update(key_share=True)).first()

    parent_id = tx.scalar(select(jobs.c.parent_id).where(jobs.c.id == job_id))
    return locked(job_id) if parent_id is None or locked(parent_id) else None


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
    # Without RETURNING, which SQLite has only since 3.35.
    numbers = tx.scalars(select(jobs.c.number).where(which).with_for_update(key_share=True)).all()
    starts = range(0, len(numbers), _ROWS_AT_ONCE)
    batches = (jobs.c.number.in_(numbers[start : start + _ROWS_AT_ONCE]) for start in starts)
    return [job for batch in batches for job in _move_locked(tx, batch, status, values)]


def _move_locked(
    tx: Connection, which: ColumnElement[bool], status: Status, values: dict[str, Any]
) -> Sequence[Record]:
    tx.execute(update(jobs).where(which).values(status=status, **values))
    moved = tx.execute(select(jobs).where(which)).all()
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
        accounts = {"promised_bytes": 0, "stored_bytes": artifacts.bytes_of_job()}
        tx.execute(update(jobs).where(which).values(accounts))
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
        _keep_promise(tx, job.parent_id)
        _end_series_if_done(tx, job.parent_id)
    else:
        tallies.count_ended(tx, ended)


def _start_series(tx: Connection, series_id: str) -> None:
    # A claim holds the child already, so it must not wait for this row; `hold` catches up.
    waiting = select(jobs.c.number).where(jobs.c.id == series_id, jobs.c.status == Status.QUEUED)
    _move(tx, _first_unlocked(waiting), Status.RUNNING, started_at=Now())


def _keep_promise(tx: Connection, series_id: str) -> None:
    """An item has ended, so its share of what the series will store is no longer to come."""
    unfinished = (jobs.c.parent_id == series_id) & jobs.c.status.in_(UNFINISHED)
    left = tx.scalar(select(func.count()).where(unfinished)) or 0
    shares = jobs.c.promised_bytes // (left + 1) * left
    tx.execute(update(jobs).where(jobs.c.id == series_id).values(promised_bytes=shares))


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
