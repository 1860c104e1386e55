"""What a worker reads and writes while it holds a job. Each call may raise `LeaseLost`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, func, select, update

from dipserve_models.task import Progress

from . import artifacts, events
from .database import Now
from .errors import LeaseLost
from .lifecycle import Lease, hold
from .samples import Packed
from .tables import jobs

_SHOWN = ("step", "total", "eta_seconds", "misfit", "misfit_target")


def finish_requested(tx: Connection, lease: Lease) -> bool:
    requested: bool | None = tx.scalar(select(jobs.c.finish_requested).where(lease.current))
    if requested is None:
        raise LeaseLost
    return requested


def renew(tx: Connection, lease: Lease, seconds: float) -> None:
    longer = update(jobs).where(lease.current).values(lease_expires_at=Now() + seconds)
    if not tx.execute(longer).rowcount:
        raise LeaseLost


def save_progress(tx: Connection, lease: Lease, history: Sequence[Progress]) -> None:
    job = hold(tx, lease)
    points = [{name: _plain(value) for name, value in asdict(each).items()} for each in history]
    _show(tx, job.id, points)
    if job.parent_id:
        step = tx.scalar(select(func.sum(jobs.c.step)).where(jobs.c.parent_id == job.parent_id))
        elapsed = (Now() - jobs.c.started_at).label("elapsed")
        series = tx.execute(select(jobs.c.total, elapsed).where(jobs.c.id == job.parent_id)).one()
        done, total = min(int(step or 0), series.total), series.total
        eta = series.elapsed * (total - done) / done if done else None
        _show(tx, job.parent_id, [{**points[-1], "step": done, "total": total, "eta_seconds": eta}])


def save_samples(tx: Connection, lease: Lease, samples: Sequence[Packed]) -> None:
    hold(tx, lease)
    for sample in samples:
        for name, data in sample.arrays.items():
            artifacts.save(tx, lease.job_id, "sample", data, name, sample.step)
        events.add(tx, "sample", {lease.job_id: {"step": sample.step}})


def save_checkpoint(tx: Connection, lease: Lease, step: int, data: bytes) -> None:
    """Empty `data` at step 0 makes the next attempt start afresh."""
    job = hold(tx, lease)
    artifacts.save(tx, job.id, "checkpoint", data)
    strikes = 0 if step > job.checkpoint_step else job.strikes
    tx.execute(update(jobs).where(lease.current).values(checkpoint_step=step, strikes=strikes))


def start_again(tx: Connection, lease: Lease) -> None:
    """Forgets the checkpoint and the steps that led to it, since this run could not use it."""
    save_checkpoint(tx, lease, 0, b"")
    events.rewind(tx, lease.job_id, 0)
    artifacts.drop(tx, [lease.job_id], "sample")


def _show(tx: Connection, job_id: str, points: Sequence[dict[str, Any]]) -> None:
    for point in points:
        events.add_progress(tx, job_id, point)
    latest = {name: points[-1][name] for name in _SHOWN}
    tx.execute(update(jobs).where(jobs.c.id == job_id).values(latest))


def _plain(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and math.isfinite(value) else None
