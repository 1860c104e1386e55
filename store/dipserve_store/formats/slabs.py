"""An array that is read a piece at a time, so that memory does not grow with it."""

import io
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
from numpy.lib import format as npy_format

from dipserve_models.task import Array

SLAB_BYTES = 4 * 2**20


def spill_file() -> IO[bytes]:
    """Holds what a writer must put in another order: in memory while it is small."""
    return tempfile.SpooledTemporaryFile(4 * SLAB_BYTES)


@dataclass(frozen=True)
class Streamed:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: Callable[[int], Iterator[bytes]]
    """Its bytes in C order from an offset on, cut anywhere."""

    @classmethod
    def of(cls, array: Array) -> Self:
        def chunks(start: int) -> Iterator[bytes]:
            flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            for at in range(start, flat.size, SLAB_BYTES):
                yield flat[at : at + SLAB_BYTES].tobytes()

        return cls(array.shape, array.dtype, chunks)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def placeholder(self) -> Array:
        """Has its shape and type, and takes no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)

    def npy_header(self) -> bytes:
        facts = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
        npy_format.write_array_header_1_0(header := io.BytesIO(), facts)
        return header.getvalue()

    def npy(self, start: int = 0) -> Iterator[bytes]:
        """The bytes of an npy file, from an offset on."""
        header = self.npy_header()
        yield header[start:]
        yield from self.chunks(max(start - len(header), 0))

    def split_axis(self) -> int:
        """The first axis whose entries each fit a slab."""
        sizes = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return sum(size * self.dtype.itemsize > SLAB_BYTES for size in sizes)

    def slabs(self, axis: int | None = None) -> Iterator[tuple[tuple[int | slice, ...], Array]]:
        """Each index and its values, in order: single entries before `axis`, and runs along it."""
        axis = self.split_axis() if axis is None else axis
        length, entry = self.shape[axis], self.shape[axis + 1 :]
        entry_bytes = math.prod(entry) * self.dtype.itemsize
        run = max(SLAB_BYTES // max(entry_bytes, 1), 1)
        chunks, held = self.chunks(0), bytearray()
        for outer in np.ndindex(self.shape[:axis]):
            for start in range(0, length, run):
                count = min(run, length - start)
                while len(held) < count * entry_bytes:
                    held += next(chunks)
                values = np.frombuffer(held[: count * entry_bytes], self.dtype)
                del held[: count * entry_bytes]
                yield (*outer, slice(start, start + count)), values.reshape(count, *entry)

    def whole(self) -> Array:
        return np.frombuffer(b"".join(self.chunks(0)), self.dtype).reshape(self.shape)
