"""Previews as PNG files. Pillow needs the whole picture in memory, so large ones go by rows."""

import math
import struct
import zlib
from typing import IO

import numpy as np

from dipserve_models.task import Array

from .preview import is_colour, preview, window
from .slabs import SLAB_BYTES, Streamed, spill_file

_GAP = 2
_WINDOW_VALUES = 2**19


def write_png(out: IO[bytes], array: Streamed) -> None:
    if array.nbytes <= SLAB_BYTES:
        from PIL import Image

        Image.fromarray(preview(array.whole())).save(out, "PNG", compress_level=1)
        return
    channels = 3 if is_colour(array.placeholder()) else 1
    *stack, height, width = array.shape[: -1 if channels == 3 else None]
    count, (low, high) = math.prod(stack), _window(array)
    across = math.ceil(math.sqrt(count))
    size = across * (width + _GAP) - _GAP, math.ceil(count / across) * (height + _GAP) - _GAP
    line = 1 + size[0] * channels  # Each begins with its filter's number, and 0 is none.
    with spill_file() as sheet:
        rows = Streamed((count * height, width * channels), array.dtype, array.chunks)
        levels = (np.nan_to_num((_shown(slab) - low) / (high - low)) for _, slab in rows.slabs(0))
        pictures = (np.rint(255 * each.clip(0, 1)).astype(np.uint8) for each in levels)
        for index, row in enumerate(row for picture in pictures for row in picture):
            item, y = divmod(index, height)
            top, left = item // across * (height + _GAP), item % across * (width + _GAP)
            sheet.seek((top + y) * line + 1 + left * channels)
            sheet.write(row.tobytes())
        sheet.write(bytes(line * size[1] - sheet.tell()))
        sheet.seek(0)
        out.write(b"\x89PNG\r\n\x1a\n")
        out.write(_chunk(b"IHDR", struct.pack(">2I5B", *size, 8, channels - 1, 0, 0, 0)))
        deflater = zlib.compressobj(1)
        while lines := sheet.read(SLAB_BYTES):
            out.write(_chunk(b"IDAT", deflater.compress(lines)))
        out.write(_chunk(b"IDAT", deflater.flush()) + _chunk(b"IEND", b""))


def _window(array: Streamed) -> tuple[float, float]:
    """Of a random share of the values, with the extremes of all."""
    share = min(_WINDOW_VALUES / math.prod(array.shape), 1)
    generator, kept, extremes = np.random.default_rng(0), [], []
    for _, slab in array.slabs():
        if (values := _shown(slab[np.isfinite(slab)])).size:
            kept.append(values[generator.random(values.size) < share])
            extremes += [values.min(), values.max()]
    return window(np.concatenate([*kept, [min(extremes, default=0), max(extremes, default=0)]]))


def _shown(values: Array) -> Array:
    return (np.abs(values) if np.iscomplexobj(values) else values).astype(np.float64)


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
