"""NumPy's .npy files. Pickled objects are never loaded."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from numpy.lib import format as npy_format

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size, entry, number_type


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        found = describe(ONLY_ARRAY, file, path.stat().st_size, limit)
        if found is None:
            raise Unreadable(
                "holds text, records or pickled objects, which are never loaded. "
                "Save a plain array of numbers"
            )
        yield found


def describe(name: str, file: IO[bytes], size: int, limit: float) -> Entry | None:
    """The array in an open file of `size` bytes, or None if it is not of numbers."""
    if npy_format.read_magic(file) == (1, 0):
        shape, _, stored = npy_format.read_array_header_1_0(file)
    else:
        shape, _, stored = npy_format.read_array_header_2_0(file)
    if (dtype := number_type(stored)) is None:
        return None
    check_size(shape, dtype, limit)
    check_complete(size, file.tell() + math.prod(shape) * stored.itemsize)

    def load() -> Array:
        file.seek(0)
        return npy_format.read_array(file, allow_pickle=False)

    return entry(name, shape, dtype, load)
