"""A job's bulk: samples, checkpoint and result, cut into rows of a size any database takes."""

import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete, insert, select

from dipserve_models.task import Array

from .errors import NotFound
from .tables import artifacts

Kind = Literal["sample", "checkpoint", "result"]
RESULT_ARRAYS = ("image", "std", "baseline")
_PART_BYTES = 8 * 2**20


def save(
    tx: Connection, job_id: str, kind: Kind, data: bytes, name: str = "", step: int = 0
) -> None:
    tx.execute(delete(artifacts).where(_is(job_id, kind, name, step)))
    key = {"job_id": job_id, "kind": kind, "name": name, "step": step}
    for part, start in enumerate(range(0, len(data), _PART_BYTES)):
        piece = data[start : start + _PART_BYTES]
        tx.execute(insert(artifacts), {**key, "part": part, "data": piece})


def load(tx: Connection, job_id: str, kind: Kind, name: str = "", step: int = 0) -> bytes:
    """Empty if there is none."""
    parts = select(artifacts.c.data).where(_is(job_id, kind, name, step))
    return b"".join(tx.scalars(parts.order_by(artifacts.c.part)).all())


def save_array(
    tx: Connection, job_id: str, kind: Kind, array: Array, name: str, step: int = 0
) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    save(tx, job_id, kind, buffer.getvalue(), name, step)


def load_array(tx: Connection, job_id: str, kind: Kind, name: str, step: int = 0) -> Array:
    if not (data := load(tx, job_id, kind, name, step)):
        raise NotFound(f"The job has no such {kind}.")
    array: Array = np.load(io.BytesIO(data), allow_pickle=False)
    return array


def sample_steps(tx: Connection, job_id: str) -> Sequence[int]:
    steps = select(artifacts.c.step).where(
        artifacts.c.job_id == job_id, artifacts.c.kind == "sample"
    )
    return tx.scalars(steps.distinct().order_by(artifacts.c.step)).all()


def drop(tx: Connection, job_ids: Sequence[str], kind: Kind, after_step: int = -1) -> None:
    tx.execute(
        delete(artifacts).where(
            artifacts.c.job_id.in_(job_ids), artifacts.c.kind == kind, artifacts.c.step > after_step
        )
    )


def _is(job_id: str, kind: Kind, name: str, step: int) -> ColumnElement[bool]:
    key = artifacts.c
    return (key.job_id == job_id) & (key.kind == kind) & (key.name == name) & (key.step == step)
