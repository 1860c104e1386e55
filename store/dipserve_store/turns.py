"""Whose job a free worker takes next.

Keys take turns, an item or a job each, unless an admin's job has a priority above 0. Within a key,
the highest priority goes first. At equal priority the key alternates between beginning its oldest
waiting job and going on with a running series, and its series take turns.
"""

from dataclasses import dataclass

from sqlalchemy import Connection, Select, exists, func, select, update

from .database import upsert
from .keys import LOCAL_USER
from .status import Status
from .tables import api_keys, jobs, owners


@dataclass(frozen=True)
class Contender:
    """A job or series that has work for a worker."""

    id: str
    owner: str
    is_series: bool
    is_waiting: bool


def enrol(tx: Connection, owner: str) -> None:
    new = upsert(tx, owners).values(name=owner, turn=0, began_job=False)
    tx.execute(new.on_conflict_do_nothing())


def contenders(tx: Connection, memory_bytes: int) -> list[Contender]:
    """In the order of their turns. The cost does not grow with the length of a queue."""
    other, items = jobs.alias(), jobs.alias()
    first_waiting = (
        select(other.c.number)
        .where(other.c.owner == owners.c.name, other.c.parent_id.is_(None))
        .where(other.c.status == Status.QUEUED, other.c.memory_bytes <= memory_bytes)
        .order_by(other.c.niceness, other.c.number)
        .limit(1)
    )
    unfinished_series = (
        (jobs.c.owner == owners.c.name)
        & jobs.c.parent_id.is_(None)
        & (jobs.c.status == Status.RUNNING)
        & (jobs.c.memory_bytes <= memory_bytes)
        & exists().where(items.c.parent_id == jobs.c.id, items.c.status == Status.QUEUED)
    )
    facts = select(
        *jobs.c["id", "number", "owner", "status", "niceness", "item_count", "turn"],
        owners.c.turn.label("owners_turn"),
        owners.c.began_job,
        api_keys.c.admin,
    ).select_from(owners.outerjoin(api_keys, api_keys.c.name == owners.c.name))
    ranked = []
    for which in (jobs.c.number == first_waiting.scalar_subquery(), unfinished_series):
        for job in tx.execute(facts.join(jobs, which)).all():
            is_waiting = job.status == Status.QUEUED
            outranks = min(job.niceness, 0) if job.admin or job.owner == LOCAL_USER.name else 0
            own_order = job.niceness, is_waiting == job.began_job, job.turn, job.number
            contender = Contender(job.id, job.owner, job.item_count is not None, is_waiting)
            ranked.append(((outranks, job.owners_turn), own_order, contender))
    # Among keys that have had no turn yet, the one with the oldest job is first.
    oldest = {each.owner: own[-1] for _, own, each in sorted(ranked, key=lambda r: -r[1][-1])}
    ranked.sort(key=lambda row: (row[0], oldest[row[2].owner], row[1]))
    return [contender for *_, contender in ranked]


def next_work(contender: Contender) -> Select[int]:
    """The numbers of its queued rows, in order."""
    own = (jobs.c.parent_id if contender.is_series else jobs.c.id) == contender.id
    return select(jobs.c.number).where(own, jobs.c.status == Status.QUEUED).order_by(jobs.c.number)


def record(tx: Connection, served: Contender) -> int:
    """Sends its key to the back, and gives the number of this turn."""
    turn: int = tx.execute(select(func.max(owners.c.turn) + 1)).scalar_one()
    own = update(owners).where(owners.c.name == served.owner)
    tx.execute(own.values(turn=turn, began_job=served.is_waiting))
    return turn
