"""What happened to each job, in order. Writers hold the job's row, so numbers only rise."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, delete, exists, insert, select

from .tables import Record, events

Kind = Literal["status", "progress", "sample"]


def add(tx: Connection, kind: Kind, by_job: Mapping[str, Mapping[str, Any]]) -> None:
    """One event for each job id. Its data has a `step`."""
    rows = [
        {"job_id": job_id, "kind": kind, "step": data["step"], "data": data}
        for job_id, data in by_job.items()
    ]
    if rows:
        tx.execute(insert(events), rows)


def add_progress(tx: Connection, job_id: str, data: Mapping[str, Any]) -> None:
    """Thins a long run's history to about a thousand points, closer together at its start."""
    latest = select(events.c.step).where(events.c.job_id == job_id, events.c.kind == "progress")
    last = tx.scalar(latest.order_by(events.c.number.desc()).limit(1))
    step, total = data["step"], data["total"]
    if last is None or step > last + min(total / 1000, last / 50) or last < step == total:
        add(tx, "progress", {job_id: data})


def rewind(tx: Connection, job_id: str, step: int) -> None:
    """Forgets the steps that a resumed run will make again."""
    tx.execute(
        delete(events).where(
            events.c.job_id == job_id, events.c.kind != "status", events.c.step > step
        )
    )


def any_since(tx: Connection, job_id: str, number: int) -> bool:
    return bool(
        tx.scalar(select(exists().where(events.c.job_id == job_id, events.c.number > number)))
    )


def since(
    tx: Connection, job_id: str, number: int = 0, kind: Kind | None = None
) -> Sequence[Record]:
    query = select(events).where(events.c.job_id == job_id, events.c.number > number)
    if kind is not None:
        query = query.where(events.c.kind == kind)
    return tx.execute(query.order_by(events.c.number)).all()
