"""Reads results and samples a row at a time, holding no lock or connection between rows."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib import format as npy_format
from sqlalchemy import ColumnElement, LargeBinary, func, select

from . import artifacts, samples, tables
from .database import Database
from .errors import NotFound
from .formats.slabs import Streamed
from .tables import Record, jobs

_STORED = tables.artifacts.c
_HEADER_BYTES = 512


def result(database: Database, job: Record, name: str) -> Streamed:
    """For a series, its items stacked in the widest of their types."""
    if job.item_count is None:
        return _array(database, artifacts.named(job.id, "result", name, 0), "result")
    with database.read() as tx:
        in_order = select(jobs.c.id).where(jobs.c.parent_id == job.id).order_by(jobs.c.number)
        ids = tx.scalars(in_order).all()
    if len(ids) != job.item_count:
        raise NotFound(f"There is no job {job.id!r}.")
    items = [_array(database, artifacts.named(each, "result", name, 0), "result") for each in ids]
    dtype = np.result_type(*{item.dtype for item in items})
    item_bytes = math.prod(items[0].shape) * dtype.itemsize

    def widened(item: Streamed, start: int) -> Iterator[bytes]:
        for _, slab in item.slabs():
            data = slab.astype(dtype).tobytes()
            yield data[start:]
            start = max(start - len(data), 0)

    def chunks(start: int) -> Iterator[bytes]:
        first, start = divmod(start, item_bytes)
        for item in items[first:]:
            yield from item.chunks(start) if item.dtype == dtype else widened(item, start)
            start = 0

    return replace(items[0], shape=(len(items), *items[0].shape), dtype=dtype, chunks=chunks)


def sample(database: Database, job_id: str, name: str, step: int) -> Streamed:
    return _array(database, artifacts.named(job_id, "sample", name, step), "sample")


def _array(database: Database, which: ColumnElement[bool], kind: str) -> Streamed:
    def read(part: int, data: ColumnElement[bytes] = _STORED.data) -> bytes:
        with database.read() as tx:
            found: bytes | None = tx.scalar(select(data).where(which, _STORED.part == part))
        if found is None:
            raise NotFound(f"The job has no such {kind}.")
        return found

    def parts(start: int) -> Iterator[bytes]:
        with database.read() as tx:
            lengths = select(func.length(_STORED.data)).where(which).order_by(_STORED.part)
            sizes = tx.scalars(lengths).all()
        for part, size in enumerate(sizes or [start + 1]):  # If it has gone, `read` says so.
            if start < size:
                yield read(part)[start:]
            start = max(start - size, 0)

    head = io.BytesIO(read(0, func.substr(_STORED.data, 1, _HEADER_BYTES, type_=LargeBinary)))
    if not head.getvalue().startswith(npy_format.MAGIC_PREFIX):  # Version 0.1.0's samples are npy.
        return samples.unpack(b"".join(parts(0)))
    npy_format.read_magic(head)
    shape, _, dtype = npy_format.read_array_header_1_0(head)
    offset = head.tell()
    return Streamed(shape, dtype, lambda start: parts(offset + start))
