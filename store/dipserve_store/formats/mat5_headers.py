"""Walks the headers of a MAT 5 file, keeping none of its values.

SciPy reads the values. Its own listing shows neither whether an array is complex nor what a struct
holds, and loading a struct to find out would allocate whatever the file declares.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from .entries import Unreadable, check_complete, check_size

Step = str | int
"""A variable or field name, or the position from 1 in a cell or struct array."""
Found = tuple[tuple[Step, ...], tuple[int, ...], np.dtype[Any]]

_FILE_HEADER, _TAG, _CHUNK = 128, 8, 2**20
_MATRIX, _COMPRESSED = 14, 15
_CELL, _STRUCT, _OPAQUE = 1, 2, 17
# Sparse, double, single, then the integers.
_CLASSES = dict(enumerate(["f8", "f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 5))
_COMPLEX_FLAG, _LOGICAL_FLAG = 0x800, 0x200
MAX_ELEMENTS = 100_000


def walk(file: IO[bytes], size: int, limit: float) -> Iterator[Found]:
    """The place, shape and type of each numeric array."""
    check_complete(size, _FILE_HEADER)
    file.seek(_FILE_HEADER - 2)
    order = "<" if file.read(2) == b"IM" else ">"
    start, elements = _FILE_HEADER, iter(range(MAX_ELEMENTS))
    while start < size:
        check_complete(size, start + _TAG)
        file.seek(start)
        kind, length = struct.unpack(f"{order}II", file.read(_TAG))
        check_complete(size, start + _TAG + length)
        if kind != _COMPRESSED:
            file.seek(start)
        yield from _matrix(_Stream(file, order, kind == _COMPRESSED), (), limit, elements)
        start += _TAG + length


class _Stream:
    """One variable's bytes. Skipping is put off, so a plain array is never inflated."""

    def __init__(self, file: IO[bytes], order: str, compressed: bool) -> None:
        self.file, self.order = file, order
        self.inflater = zlib.decompressobj() if compressed else None
        self.position = self._consumed = 0

    def read(self, count: int) -> bytes:
        while self._consumed < self.position:
            self._take(min(_CHUNK, self.position - self._consumed))
        self.position += count
        return self._take(count)

    def _take(self, count: int) -> bytes:
        data = b"" if self.inflater else self.file.read(count)
        while self.inflater and len(data) < count and not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(2**14)
            data += self.inflater.decompress(packed, count - len(data))
            if not packed:
                break
        if len(data) < count:
            raise Unreadable("is truncated or damaged: a variable ends early")
        self._consumed += count
        return data

    def integers(self, data: bytes) -> tuple[int, ...]:
        return struct.unpack(f"{self.order}{len(data) // 4}I", data)

    def element(self) -> bytes:
        tag = self.read(_TAG)
        kind, length = self.integers(tag)
        if short_length := kind >> 16:
            return tag[4 : 4 + short_length]
        if length > _CHUNK:
            raise Unreadable("is damaged: a variable's header is too long")
        return self.read(length + -length % _TAG)[:length]


def _matrix(
    stream: _Stream, steps: tuple[Step, ...], limit: float, elements: Iterator[int]
) -> Iterator[Found]:
    if next(elements, None) is None:
        raise Unreadable(f"holds over {MAX_ELEMENTS:,} cells and fields")
    kind, length = stream.integers(stream.read(_TAG))
    if kind != _MATRIX:
        raise Unreadable("is damaged: it holds something that is no MATLAB variable")
    end = stream.position + length
    if length and (flags := stream.integers(stream.element())[0]) & 0xFF != _OPAQUE:
        shape = stream.integers(stream.element())
        name = stream.element().decode("latin-1")
        steps = steps or (name,)
        array_class = flags & 0xFF
        check_size(shape, _CLASSES.get(array_class, "f8"), limit)
        if array_class in _CLASSES and steps[0] and all(shape):  # MATLAB's own has no name.
            yield steps, shape, _number_type(flags)
        elif array_class in (_CELL, _STRUCT):
            check_size([length], "u1", limit)  # SciPy loads a container whole.
            for member in _members(stream, array_class, math.prod(shape)):
                yield from _matrix(stream, steps + member, limit, elements)
    stream.position = end


def _members(stream: _Stream, array_class: int, count: int) -> Iterator[tuple[Step, ...]]:
    if array_class == _CELL:
        return ((index,) for index in range(1, count + 1))
    (width,), packed = stream.integers(stream.element()), stream.element()
    fields = [
        packed[start : start + width].partition(b"\0")[0].decode("latin-1")
        for start in range(0, len(packed), width or 1)
    ]
    if count == 1 or not fields:
        return ((field,) for field in fields)
    return ((index, field) for index in range(1, count + 1) for field in fields)


def _number_type(flags: int) -> np.dtype[Any]:
    dtype = np.dtype(bool if flags & _LOGICAL_FLAG else _CLASSES[flags & 0xFF])
    return np.result_type(dtype, np.complex64) if flags & _COMPLEX_FLAG else dtype
