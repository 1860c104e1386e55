"""How a task names its arrays, and how they are brought into the layout a field lists.

Everything here works on `placeholder` arrays too, so the API checks a task's shapes with the very
code that arranges its data later, and reads none of it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field

from .errors import TaskError
from .section import PLAIN_TEXT

Array = NDArray[Any]
Arrays = Mapping[str, Array]

ArrayRef = Annotated[
    str,
    Field(
        min_length=1, max_length=4096, pattern=PLAIN_TEXT, json_schema_extra={"format": "array-ref"}
    ),
]


@dataclass(frozen=True)
class Layout:
    """Marks a field as an array with `rank` axes, not counting those of length 1."""

    rank: int
    complex: bool = False


def placeholder(shape: Iterable[int], dtype: DTypeLike) -> Array:
    """An array of any size that takes no memory."""
    return np.broadcast_to(np.zeros((), dtype), tuple(shape))


def long_axes(array: Array) -> int:
    return sum(length != 1 for length in array.shape)


def axis_index(field: str, axis: int, array: Array) -> int:
    if not -array.ndim <= axis < array.ndim:
        raise TaskError(
            f"instrument.{field}",
            f"found {axis}, but the array has shape {array.shape}. Use 0 to {array.ndim - 1}.",
        )
    return axis % array.ndim


def join_parts(array: Array) -> Array:
    """Real and imaginary parts on a last axis of 2 become complex; that axis keeps length 1."""
    dtype = np.result_type(array.dtype, np.complex64)
    if not any(array.strides):
        return placeholder((*array.shape[:-1], 1), dtype)
    return np.ascontiguousarray(array, np.finfo(dtype).dtype).view(dtype)


def with_rank(name: str, array: Array, rank: int, expected: str) -> Array:
    """Drops axes of length 1, and adds them in front. A 9×1 blur stays a column."""
    if long_axes(array) > rank:
        raise TaskError(
            f"instrument.{name}",
            f"found shape {array.shape}, expected {expected}. For a series, set stack_axis.",
        )
    long = [length for length in array.shape if length != 1]
    if rank == 2 and len(long) == 1 and array.shape[:2] == (long[0], 1):
        return array.reshape(-1, 1)
    shape = [1] * (rank - len(long)) + long
    return array.reshape(shape)


def with_shape(name: str, array: Array, shape: tuple[int, ...], reason: str) -> Array:
    if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
        raise TaskError(
            f"instrument.{name}", f"found shape {array.shape}, expected {shape} {reason}."
        )
    return array.reshape(shape)
