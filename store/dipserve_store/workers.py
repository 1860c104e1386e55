"""Workers record their own liveness, since a busy solo worker answers no ping."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from .database import Now
from .lifecycle import LEASED, Lease
from .tables import Record, jobs, workers

_REMEMBERED_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Identity:
    id: str
    host: str
    machine: str
    pid: int
    device: str
    memory_bytes: int


def report_alive(tx: Connection, worker: Identity, seconds: float) -> None:
    until = Now() + seconds
    renewed = update(workers).where(workers.c.id == worker.id).values(alive_until=until)
    if not tx.execute(renewed).rowcount:
        tx.execute(insert(workers).values(**asdict(worker), started_at=Now(), alive_until=until))


def retire(tx: Connection, host: str, pid: int) -> list[Lease]:
    """Notes that a process has ended, and gives the leases that it left behind."""
    return _retire(tx, (workers.c.host == host) & (workers.c.pid == pid))


def retire_by_id(tx: Connection, worker_id: str) -> list[Lease]:
    # Its job counts even if it died before it first reported.
    return _retire(tx, workers.c.id == worker_id, worker_id)


def _retire(tx: Connection, process: ColumnElement[bool], *ids: str) -> list[Lease]:
    tx.execute(update(workers).where(process).values(alive_until=Now() - 1))
    its_own = jobs.c.worker_id.in_([*ids, *tx.scalars(select(workers.c.id).where(process))])
    left = tx.execute(select(jobs.c.id, jobs.c.attempt).where(LEASED, its_own)).all()
    return [Lease(*row) for row in left]


def alive(tx: Connection) -> Sequence[Record]:
    query = select(workers).where(workers.c.alive_until > Now())
    return tx.execute(query.order_by(workers.c.started_at)).all()


def largest_memory(tx: Connection, known_for_seconds: float = 0) -> int | None:
    """Among the last week's workers, since one that is down may come back. None if too early."""
    settled = func.min(workers.c.started_at) <= Now() - known_for_seconds
    largest: int | None = tx.scalar(select(case((settled, func.max(workers.c.memory_bytes)))))
    return largest


def forget_old(tx: Connection) -> None:
    tx.execute(delete(workers).where(workers.c.alive_until < Now() - _REMEMBERED_SECONDS))
