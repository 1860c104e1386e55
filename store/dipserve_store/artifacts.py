"""A job's bulk: samples, checkpoint and result, cut into rows that are quick to read or delete."""

import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, ScalarSelect, delete, func, insert, select

from dipserve_models.task import Array

from .tables import artifacts, jobs

Kind = Literal["sample", "checkpoint", "result"]
RESULT_ARRAYS = ("image", "std", "baseline")
PART_BYTES = 2**20
"""Version 0.1.0 wrote parts of 8 MiB."""


def save(
    tx: Connection, job_id: str, kind: Kind, data: bytes, name: str = "", step: int = 0
) -> None:
    tx.execute(delete(artifacts).where(named(job_id, kind, name, step)))
    key = {"job_id": job_id, "kind": kind, "name": name, "step": step}
    for part, start in enumerate(range(0, len(data), PART_BYTES)):
        piece = data[start : start + PART_BYTES]
        tx.execute(insert(artifacts), {**key, "part": part, "data": piece})


def load(tx: Connection, job_id: str, kind: Kind, name: str = "", step: int = 0) -> bytes:
    """Empty if there is none."""
    parts = select(artifacts.c.data).where(named(job_id, kind, name, step))
    return b"".join(tx.scalars(parts.order_by(artifacts.c.part)).all())


def save_array(
    tx: Connection, job_id: str, kind: Kind, array: Array, name: str, step: int = 0
) -> None:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
    save(tx, job_id, kind, buffer.getvalue(), name, step)


def sample_steps(tx: Connection, job_id: str) -> Sequence[int]:
    steps = select(artifacts.c.step).where(
        artifacts.c.job_id == job_id, artifacts.c.kind == "sample"
    )
    return tx.scalars(steps.distinct().order_by(artifacts.c.step)).all()


def bytes_of_job() -> ScalarSelect[int]:
    """For a statement on `jobs`."""
    total = func.coalesce(func.sum(func.length(artifacts.c.data)), 0)
    return select(total).where(artifacts.c.job_id == jobs.c.id).correlate(jobs).scalar_subquery()


def drop(tx: Connection, job_ids: Sequence[str], kind: Kind, after_step: int = -1) -> None:
    tx.execute(
        delete(artifacts).where(
            artifacts.c.job_id.in_(job_ids), artifacts.c.kind == kind, artifacts.c.step > after_step
        )
    )


def named(job_id: str, kind: Kind, name: str, step: int) -> ColumnElement[bool]:
    key = artifacts.c
    return (key.job_id == job_id) & (key.kind == kind) & (key.name == name) & (key.step == step)
