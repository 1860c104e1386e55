"""Adding jobs, and finding them."""

import hashlib
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from sqlalchemy import JSON, ColumnElement, Connection, column, exists, func, insert, select

from dipserve_models.task import Plan

from . import events, space, turns, uploads
from .database import Now
from .errors import NotFound
from .keys import Caller
from .lifecycle import CLAIMABLE, LEASED
from .status import Status
from .tables import Record, job_labels, job_uploads, jobs

_TOP_LEVEL = jobs.c.parent_id.is_(None)
_series = jobs.alias("series")
_VISIBLE = jobs.c.deleted_at.is_(None) & (
    select(_series.c.deleted_at).where(_series.c.id == jobs.c.parent_id).scalar_subquery().is_(None)
)


class Input(TypedDict):
    """Where a worker finds one array."""

    sha256: str
    name: str
    array: str


@dataclass(frozen=True)
class NewJob:
    plan: Plan
    inputs: Mapping[str, Input]
    upload_ids: Collection[str]
    idempotency_key: str | None = None
    request_digest: str | None = None


@dataclass(frozen=True)
class Traits:
    """Filters with no index: a search reads jobs until its page is full."""

    file: str | None = None
    instrument: str | None = None
    created_from: datetime | None = None
    created_before: datetime | None = None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.file:  # Not by its uploads, which may have been deleted.
            inputs = func.json_each(jobs.c.inputs).table_valued(column("value", JSON))
            name = inputs.c.value["name"].as_string()
            yield exists().where(name.icontains(self.file, autoescape=True))
        if self.instrument:
            yield jobs.c.task["instrument", "kind"].as_string() == self.instrument
        if self.created_from:
            yield jobs.c.created_at >= self.created_from.timestamp()
        if self.created_before:
            yield jobs.c.created_at < self.created_before.timestamp()


def add(tx: Connection, caller: Caller, new: NewJob) -> Record:
    """Queues a job, or a series and its items. Raises `NotFound` if an upload has gone."""
    plan, job_id = new.plan, secrets.token_hex(16)
    for upload_id in sorted(new.upload_ids):
        uploads.get(tx, caller, upload_id, lock=True)
    queue = insert(jobs).values(
        owner=caller.name,
        status=Status.QUEUED,
        task=plan.task.model_dump(mode="json"),
        inputs=new.inputs,
        niceness=-plan.task.priority,
        memory_bytes=plan.memory_bytes,
        created_at=Now(),
    )
    own: dict[str, Any] = {
        "id": job_id,
        "item_count": plan.items,
        "total": plan.steps * (plan.items or 1),
        "idempotency_key": new.idempotency_key,
        "request_digest": new.request_digest,
        "promised_bytes": space.needed(plan),
    }
    turns.enrol(tx, caller.name)
    tx.execute(queue, own)
    job = get(tx, caller, job_id)
    children: list[dict[str, Any]] = [
        {"id": secrets.token_hex(16), "parent_id": job_id, "item": item, "total": plan.steps}
        for item in range(plan.items or 0)
    ]
    labels = {_label_digest(f"{name}={value}") for name, value in plan.task.labels.items()}
    for statement, rows in (
        (queue, children),
        (insert(job_labels), [{"job_number": job.number, "digest": each} for each in labels]),
        (insert(job_uploads), [{"job_id": job_id, "upload_id": each} for each in new.upload_ids]),
    ):
        if rows:
            tx.execute(statement, rows)
    queued = {"status": Status.QUEUED, "attempt": 0, "step": 0, "error": None}
    events.add(tx, "status", {row["id"]: queued for row in (own, *children)})
    return job


def get(tx: Connection, caller: Caller, job_id: str) -> Record:
    query = select(jobs).where(jobs.c.id == job_id, caller.sees(jobs), _VISIBLE)
    if job := tx.execute(query).first():
        return job
    raise NotFound(f"There is no job {job_id!r}.")


def with_idempotency_key(tx: Connection, caller: Caller, key: str) -> Record | None:
    query = select(jobs).where(jobs.c.owner == caller.name, jobs.c.idempotency_key == key)
    return tx.execute(query).first()


def search(
    tx: Connection,
    caller: Caller,
    *,
    statuses: Collection[Status] = (),
    labels: Sequence[str] = (),
    traits: Traits | None = None,
    parent_id: str | None = None,
    cursor: int | None = None,
    limit: int,
) -> Sequence[Record]:
    """Newest first; the items of a series, in their order. Each label is `name=value`."""
    query = select(jobs).where(caller.sees(jobs), _VISIBLE)
    if traits:
        query = query.where(*traits.conditions())
    number, status = jobs.c.number, jobs.c.status
    if labels:  # Walking the first label's index costs the same however many jobs there are.
        query = query.join(job_labels).where(job_labels.c.digest == _label_digest(labels[0]))
        number, status = job_labels.c.job_number, job_labels.c.status
    for label in labels[1:]:
        other = job_labels.alias()
        query = query.where(
            exists().where(other.c.job_number == number, other.c.digest == _label_digest(label))
        )
    if parent_id is not None:
        query = query.where(jobs.c.parent_id == parent_id, number > (cursor or 0)).order_by(number)
    else:
        query = query.order_by(number.desc())
        if not labels:  # Items carry no labels.
            query = query.where(_TOP_LEVEL)
        if cursor is not None:
            query = query.where(number < cursor)
    # One walk for each status, since no index is in order across several.
    walks = [query.where(status == each) for each in set(statuses)] or [query]
    found = {job.number: job for walk in walks for job in tx.execute(walk.limit(limit)).all()}
    return [found[each] for each in sorted(found, reverse=parent_id is None)[:limit]]


def is_cleared(tx: Connection, job_id: str) -> bool:
    """Whether nothing is left of a deleted job."""
    return not tx.scalar(select(exists().where(jobs.c.id == job_id)))


def count_queued_by(tx: Connection, caller: Caller) -> int:
    waiting = (jobs.c.owner == caller.name) & (jobs.c.status == Status.QUEUED) & _TOP_LEVEL
    return tx.scalar(select(func.count()).where(waiting)) or 0


def count_claimable(tx: Connection, at_most: int | None = None) -> int:
    found = select(jobs.c.number).where(CLAIMABLE).limit(at_most).subquery()
    return tx.scalar(select(func.count()).select_from(found)) or 0


def running(tx: Connection) -> Sequence[Record]:
    """What the workers hold."""
    return tx.execute(select(jobs).where(LEASED)).all()


def _label_digest(label: str) -> str:
    return hashlib.sha256(label.encode()).hexdigest()[:32]
