"""PNG pictures. No library decodes one in parts, so listing walks its compressed rows itself."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from PIL import Image

from dipserve_models.task import Array

from .colours import PIECE_BYTES, is_grey, plain, rows_per_piece
from .entries import ONLY_ARRAY, Entry, Unreadable, check_size, entry

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PALETTE, _MAX_SIDE = 3, 10**6  # libpng's limit.
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}
_ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2))
_PASSES = [((0, 0, 1, 1),), (*_ADAM7, (1, 0, 2, 1))]
"""By interlacing: each pass's first row and column, and its steps down and across."""


def describe(path: Path, limit: float, max_pixels: int) -> Entry:
    with path.open("rb") as file:
        file.seek(len(SIGNATURE))
        parts = _parts(file)
        width, height, bits, kind, _, _, interlaced = struct.unpack(">2I5B", next(parts)[1])
        if width * height > max_pixels or max(width, height) > _MAX_SIDE:
            raise Unreadable(f"declares too large a picture, of {height:,} by {width:,} pixels")
        dtype, channels = "u2" if bits == 16 else "u1", _CHANNELS[kind]
        check_size((height, width, channels), dtype, limit)
        rows, grey = _Rows(parts), True
        for top, left, down, across in _PASSES[interlaced]:
            count, length = len(range(top, height, down)), len(range(left, width, across))
            above = bytes(size := (length * channels * bits + 7) // 8)
            for strip in rows.strips(count if length else 0, 1 + size):
                if grey and channels >= 3:
                    # Filters treat all channels alike, so these agree if the pixels' channels do.
                    samples = np.ascontiguousarray(strip[:, 1:]).view(dtype)
                    grey = is_grey(samples.reshape(-1, channels)[:, :3])
                elif grey and kind == _PALETTE and not is_grey(rows.palette):
                    packed = _unfiltered(above, strip)
                    above = packed[-1].tobytes()
                    grey = is_grey(rows.palette[_used(packed, bits, length)])
    shape = (height, width) if grey else (height, width, 3)
    # Pillow would cut 16-bit colour to 8 bits.
    decode = imagecodecs.png_decode
    return entry(
        ONLY_ARRAY, shape, dtype, lambda: plain(np.atleast_3d(decode(path.read_bytes())), grey)
    )


def _parts(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's type with its contents, which come in parts if they are long."""
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        checksum = zlib.crc32(kind)
        while length and (part := file.read(min(length, PIECE_BYTES))):
            length, checksum = length - len(part), zlib.crc32(part, checksum)
            yield kind, part
        if file.read(4) != checksum.to_bytes(4):
            break
        if kind == b"IEND":
            return
    raise Unreadable("is truncated or damaged: a chunk is cut short, or fails its checksum")


class _Rows:
    def __init__(self, parts: Iterator[tuple[bytes, bytes]]) -> None:
        self._parts, self._inflater = parts, zlib.decompressobj()
        self.palette = np.zeros((256, 3), np.uint8)

    def strips(self, count: int, row_bytes: int) -> Iterator[Array]:
        """The next `count` rows, still filtered, each led by its filter's number."""
        step = rows_per_piece(row_bytes)
        for top in range(0, count, step):
            strip, size = bytearray(), min(step, count - top) * row_bytes
            while len(strip) < size:
                packed = self._inflater.unconsumed_tail or self._more()
                strip += self._inflater.decompress(packed, size - len(strip))
            yield np.frombuffer(strip, np.uint8).reshape(-1, row_bytes)

    def _more(self) -> bytes:
        for kind, part in self._parts:
            if kind == b"IDAT" and not self._inflater.eof:
                return part
            if kind == b"PLTE":
                self.palette.flat[: len(part)] = list(part)
            if kind == b"acTL" and int.from_bytes(part[:4]) > 1:
                raise Unreadable("is an animation. Save its frames as a TIFF stack")
        raise Unreadable("is truncated or damaged: it has too few rows")


def _unfiltered(above: bytes, strip: Array) -> Array:
    """Pillow undoes the filters, given the row above as one that has none."""
    stream = zlib.compress(b"\0" + above + strip.tobytes(), 0)
    return np.asarray(Image.frombytes("L", (len(above), len(strip) + 1), stream, "zip", "L"))[1:]


def _used(packed: Array, bits: int, width: int) -> Array:
    """Which of a palette's 256 colours some packed rows use."""
    mode = "P" if bits == 8 else f"P;{bits}"
    return np.array(Image.frombytes("P", (width, len(packed)), packed, "raw", mode).histogram()) > 0
