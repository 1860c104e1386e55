"""What a job will store, and whether there is room for it."""

import math
import shutil
from pathlib import Path

from sqlalchemy import Connection, func, literal_column, select

from dipserve_models.task import Plan

from . import samples
from .database import unused_bytes
from .errors import DiskFull
from .settings import Settings
from .tables import jobs

_ROW_BYTES = 16_000  # Of a job or an item: its task, report and first events.
_SLACK_BYTES = 1000  # Of each array: its keys, and the page that it leaves part empty.
_EVENT_BYTES, _MOST_EVENTS = 300, 1200


def needed(plan: Plan) -> int:
    """What a job leaves in the database, with results in single precision."""
    is_complex = getattr(plan.task.instrument, "real", True) is not True
    values = math.prod(plan.shape)
    results = values * (20 if is_complex else 12)
    each_array = samples.budget(values, is_complex, of_series=plan.items is not None)
    sampled = 2 * min(plan.steps, samples.COUNT) * (each_array + _SLACK_BYTES)
    events = _EVENT_BYTES * min(plan.steps, _MOST_EVENTS, 4 * plan.seconds / (plan.items or 1) + 16)
    return round((results + sampled + events + _ROW_BYTES) * (plan.items or 1))


def for_jobs(tx: Connection, settings: Settings) -> float:
    """The bytes that new jobs may store. PostgreSQL cannot tell how full its disk is."""
    room = math.inf
    if folder := _database_folder(tx):
        room = shutil.disk_usage(folder).free + unused_bytes(tx) - settings.min_free_bytes
    if settings.max_stored_bytes is not None:
        stored = int(tx.scalar(select(func.sum(jobs.c.stored_bytes))) or 0)
        room = min(room, settings.max_stored_bytes - stored)
    return room - _promised(tx)


def kept_free(tx: Connection, settings: Settings, folder: Path) -> int:
    """The bytes that files in `folder` must leave on their disk."""
    own = _database_folder(tx)
    is_shared = own is not None and own.stat().st_dev == folder.stat().st_dev
    return settings.min_free_bytes + (_promised(tx) if is_shared else 0)


def for_files(tx: Connection, settings: Settings, folder: Path) -> int:
    return shutil.disk_usage(folder).free - kept_free(tx, settings, folder)


def require(size: int, room: float) -> None:
    if size > room:
        raise DiskFull(
            f"This job would store {size / 1e6:,.1f} MB, and {max(room, 0) / 1e6:,.1f} MB are left "
            "beside what accepted jobs will store."
        )


def _promised(tx: Connection) -> int:
    promised = jobs.c.promised_bytes
    # Not a parameter, so that the planner sees that the partial index serves.
    return int(tx.scalar(select(func.sum(promised)).where(promised > literal_column("0"))) or 0)


def _database_folder(tx: Connection) -> Path | None:
    return Path(str(tx.engine.url.database)).parent if tx.dialect.name == "sqlite" else None
