"""What a format's reader yields: each array's description, and a way to load it.

A reader is a module with `scan(path, limit)`, a generator that keeps the file open while it is
suspended. It reads headers only, unless the format makes the shape depend on the values.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from pydantic import BaseModel, ConfigDict

from dipserve_models.task import Array

ONLY_ARRAY = "data"
"""The name of the array in a format that has no names."""

_STRIP = 256
_COMPLEX_PARTS = (("r", "i"), ("real", "imag"), ("re", "im"))


class ArrayInfo(BaseModel):
    """An array in a file, as it is once loaded."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    name: str
    shape: tuple[int, ...]
    dtype: str
    role: str | None = None
    """The field of an `mri` task that the format means this array for."""
    axes: dict[str, int] = {}
    """The `coil_axis` and `stack_axis` that the format gives it."""
    fields: dict[str, Any] = {}
    """Other fields of the task that the file supplies, such as `crop`."""


@dataclass(frozen=True)
class Entry:
    info: ArrayInfo
    load: Callable[[], Array]


class Unreadable(Exception):
    """Why a file is refused, as words that follow its name."""


def entry(
    name: str, shape: Iterable[int], dtype: DTypeLike, load: Callable[[], Array], **hints: Any
) -> Entry:
    lengths = tuple(int(length) for length in shape)
    if min(lengths, default=0) < 0:
        raise Unreadable(f"is damaged: it declares an array of shape {lengths}")
    # A task may hold no control characters, so neither may the names that it refers to.
    plain = re.sub(r"[\x00-\x1f\ud800-\udfff]", "?", name)
    return Entry(ArrayInfo(name=plain, shape=lengths, dtype=np.dtype(dtype).name, **hints), load)


def check_size(shape: Iterable[int], dtype: DTypeLike, limit: float) -> None:
    lengths = tuple(int(length) for length in shape)
    size = math.prod(lengths) * np.dtype(dtype).itemsize
    if size > limit:
        raise Unreadable(
            f"declares an array of shape {lengths}, which takes {size:,} bytes. "
            f"The limit is {int(limit):,}"
        )


def check_complete(found: int, needed: int) -> None:
    if found < needed:
        raise Unreadable(f"is truncated: it has {found:,} bytes of the {needed:,} that it declares")


def complex_parts(dtype: np.dtype[Any]) -> tuple[str, str] | None:
    """The fields of a compound type that hold real and imaginary parts."""
    fields = {name.lower(): name for name in dtype.names or () if dtype[name].kind in "iuf"}
    for real, imaginary in _COMPLEX_PARTS:
        if len(dtype.names or ()) == 2 and fields.keys() == {real, imaginary}:
            return fields[real], fields[imaginary]
    return None


def number_type(stored: np.dtype[Any]) -> np.dtype[Any] | None:
    """The type that stored values load as, or None if they are not numbers."""
    if parts := complex_parts(stored):
        return np.result_type(stored[parts[0]], stored[parts[1]], np.complex64)
    return stored if stored.kind in "biufc" else None


def as_declared(values: Array, info: ArrayInfo) -> Array:
    """In native byte order and C order, so that no result depends on the format."""
    if parts := complex_parts(values.dtype):
        joined = np.empty(values.shape, info.dtype)
        joined.real, joined.imag = values[parts[0]], values[parts[1]]
        values = joined
    if values.ndim == 2 and not values.flags.c_contiguous:
        values = _row_major(values, info.dtype)
    return np.require(values, info.dtype, ["C", "W", "E"]).reshape(info.shape)


def _row_major(matrix: Array, dtype: str) -> Array:
    """In strips that fit the cache, which more than halves the time for a large MATLAB matrix."""
    copy = np.empty(matrix.shape, dtype)
    for start in range(0, matrix.shape[1], _STRIP):
        copy[:, start : start + _STRIP] = matrix[:, start : start + _STRIP]
    return copy
