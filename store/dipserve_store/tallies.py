"""Running totals for the metrics. They outlive deleted jobs, and all API replicas share them."""

import bisect
import math
from collections import defaultdict

from sqlalchemy import Connection, select

from .database import upsert
from .tables import Record, tallies

BUCKET_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, math.inf)


def count_ended(tx: Connection, job: Record) -> None:
    amounts = {("ended", job.status): 1.0}
    if job.started_at is not None:
        waited, ran = job.started_at - job.created_at, job.finished_at - job.started_at
        for name, seconds in (("wait", waited), ("duration", ran)):
            bucket = BUCKET_SECONDS[bisect.bisect_left(BUCKET_SECONDS, seconds)]
            amounts |= {(name, str(bucket)): 1, (name, "sum"): max(seconds, 0)}
    _add(tx, amounts)


def count_lost_attempt(tx: Connection) -> None:
    _add(tx, {("attempts", "lost"): 1})


def read(tx: Connection) -> defaultdict[tuple[str, str], float]:
    rows = tx.execute(select(tallies)).all()
    return defaultdict(float, {(row.name, row.label): row.value for row in rows})


def _add(tx: Connection, amounts: dict[tuple[str, str], float]) -> None:
    new = upsert(tx, tallies)
    tx.execute(
        new.on_conflict_do_update(
            index_elements=["name", "label"],
            set_={"value": tallies.c.value + new.excluded.value},
        ),
        # Sorted, so that transactions lock the rows in one order.
        [{"name": key[0], "label": key[1], "value": amounts[key]} for key in sorted(amounts)],
    )
