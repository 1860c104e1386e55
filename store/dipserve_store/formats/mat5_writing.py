"""MATLAB's version 5 files. SciPy's writer copies each array whole, so it writes only the text."""

import math
import struct
from collections.abc import Iterator, Mapping
from typing import IO

import numpy as np

from .slabs import SLAB_BYTES, Streamed, spill_file

_DESCRIPTION = b"MATLAB 5.0 MAT-file, written by dipserve".ljust(116)  # SciPy's has the time.
_INT8, _INT32, _UINT32, _MATRIX, _COMPLEX = 1, 5, 6, 14, 0x800
_CLASS_AND_TYPE = {4: (7, 7), 8: (6, 9)}  # Of single and of double, by their bytes.


def write_mat(out: IO[bytes], arrays: Mapping[str, Streamed], texts: Mapping[str, str]) -> None:
    from scipy.io import savemat

    savemat(out, texts)
    out.seek(0)
    out.write(_DESCRIPTION)
    out.seek(0, 2)
    for name, array in arrays.items():
        out.writelines(_matrix(name, array))


def _matrix(name: str, array: Streamed) -> Iterator[bytes]:
    parts = ("real", "imag") if array.dtype.kind == "c" else ("real",)
    number = np.result_type(array.placeholder().real, np.float32)
    matlab_class, data_type = _CLASS_AND_TYPE[number.itemsize]
    header = b"".join(
        struct.pack("II", kind, len(data)) + data + _padding(len(data))
        for kind, data in (
            (_UINT32, struct.pack("II", matlab_class | _COMPLEX * (len(parts) - 1), 0)),
            (_INT32, np.array(array.shape, np.int32).tobytes()),
            (_INT8, name.encode()),
        )
    )
    size = math.prod(array.shape) * number.itemsize
    yield struct.pack("II", _MATRIX, len(header) + len(parts) * (8 + size + -size % 8)) + header
    for part in parts:
        yield struct.pack("II", data_type, size)
        yield from _in_fortran_order(array, part, number)
        yield _padding(size)


def _in_fortran_order(array: Streamed, part: str, number: np.dtype[np.generic]) -> Iterator[bytes]:
    """Transposes each slab into a file, then gathers a few columns at a time from all of them."""
    leading = array.shape[: array.split_axis() + 1]
    rows, columns = math.prod(leading), math.prod(array.shape[len(leading) :])
    heights = []
    with spill_file() as spill:
        for _, slab in array.slabs():
            heights.append(len(slab))
            spill.write(getattr(slab, part).astype(number).tobytes("F"))
        at_once = max(SLAB_BYTES // (rows * number.itemsize), 1)
        for first in range(0, columns, at_once):
            count, pieces, above = min(at_once, columns - first), [], 0
            for height in heights:
                spill.seek((above * columns + first * height) * number.itemsize)
                piece = np.frombuffer(spill.read(count * height * number.itemsize), number)
                pieces.append(piece.reshape(count, height).T)
                above += height
            yield np.concatenate(pieces).reshape(*leading, count).tobytes("F")


def _padding(size: int) -> bytes:
    return bytes(-size % 8)
