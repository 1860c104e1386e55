"""PNG, BMP and JPEG pictures: (h, w) if grey, else (h, w, 3), with the values as stored."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from dipserve_models.task import Array

from . import png
from .colours import MAX_PIECE_BYTES, PIECE_BYTES, all_grey, is_grey, plain, rows_per_piece
from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size, entry

MAX_PIXELS = 178_956_970
"""Pillow opens no larger picture."""

_QUARTER_TURNS = (5, 6, 7, 8)
_JPEG_START, _JPEG_END, _JPEG_SCAN, _JPEG_LOSSLESS = b"\xff\xd8", b"\xff\xd9", 0xDA, 0xC3
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        start = file.read(len(png.SIGNATURE))
    if start == png.SIGNATURE:
        yield png.describe(path, limit, MAX_PIXELS)
    elif start.startswith(_JPEG_START) and (deep := _deep_jpeg(path, limit)):
        yield deep
    else:
        yield _describe(path, limit)


def _describe(path: Path, limit: float) -> Entry:
    try:
        picture = Image.open(path, formats=["BMP", "JPEG"])
    except Image.DecompressionBombError as error:
        raise Unreadable(f"declares too large a picture. {str(error).split(',')[0]}") from None
    with picture:
        check_size((picture.height, picture.width, len(picture.getbands())), "u1", limit)
        is_turned = picture.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        shape = picture.size if is_turned else picture.size[::-1]
        grey = _is_grey(path, picture)

    def load() -> Array:
        with Image.open(path, formats=["BMP", "JPEG"]) as picture:
            return plain(_rgb(ImageOps.exif_transpose(picture)), grey)

    return entry(ONLY_ARRAY, shape if grey else (*shape, 3), "u1", load)


def _is_grey(path: Path, picture: ImageFile.ImageFile) -> bool:
    if picture.tile[0][0] == "raw":
        return all_grey(_bmp_strips(path, picture))
    size = 4 * picture.width * picture.height
    if size > PIECE_BYTES and not picture.info.get("progressive"):
        picture.draft(None, (1, 1))  # A JPEG then decodes to the means of its 8 by 8 blocks.
        size = 4 * picture.width * picture.height
    return is_grey(_rgb(picture)) if size <= MAX_PIECE_BYTES else picture.mode in ("1", "L")


def _bmp_strips(path: Path, picture: ImageFile.ImageFile) -> Iterator[Array]:
    _, _, offset, layout = picture.tile[0]
    assert isinstance(layout, tuple)
    stored_mode, stride, _ = layout
    check_complete(path.stat().st_size, offset + stride * picture.height)
    step = rows_per_piece(4 * picture.width)
    with path.open("rb") as file:
        file.seek(offset)
        for top in range(0, picture.height, step):
            size = picture.width, min(step, picture.height - top)
            data = file.read(stride * size[1])
            strip = Image.frombytes(picture.mode, size, data, "raw", stored_mode, stride)
            if picture.palette:
                strip.putpalette(picture.palette)
            yield _rgb(strip)


def _rgb(picture: Image.Image) -> Array:
    return np.asarray(picture.convert("RGB"))


def _deep_jpeg(path: Path, limit: float) -> Entry | None:
    """A JPEG that is lossless or has more than 8 bits, neither of which Pillow reads."""
    with path.open("rb") as file:
        file.seek(len(_JPEG_START))
        while True:
            _, marker, length = struct.unpack(">2BH", file.read(4))
            if marker in _JPEG_FRAMES:
                break
            if marker in (_JPEG_SCAN, 0xFF) or length < 2:
                return None
            file.seek(length - 2, 1)
        bits, height, width, channels = struct.unpack(">B2HB", file.read(6))
        if bits == 8 and marker != _JPEG_LOSSLESS:
            return None
        file.seek(max(0, path.stat().st_size - PIECE_BYTES))
        if _JPEG_END not in file.read():  # The decoder would fill the rest with grey.
            raise Unreadable("is truncated: it has no end marker")
    dtype = np.dtype("u2" if bits > 8 else "u1")
    check_size((height, width, channels), dtype, limit)

    def decode() -> Array:
        return np.atleast_3d(imagecodecs.jpeg_decode(path.read_bytes()))

    is_small = math.prod((height, width, channels, dtype.itemsize)) <= MAX_PIECE_BYTES
    grey = channels == 1 or (is_small and is_grey(decode()))
    shape = (height, width) if grey else (height, width, 3)
    return entry(ONLY_ARRAY, shape, dtype, lambda: plain(decode(), grey))
