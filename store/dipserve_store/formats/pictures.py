"""PNG, BMP and JPEG pictures: (h, w) if grey, else (h, w, 3), with the values as stored."""

from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, check_size, entry

_GREY_MODES = {"1": "u1", "L": "u1", "I;16": "u2"}


def scan(path: Path, limit: float) -> Iterator[Entry]:
    try:
        picture = Image.open(path, formats=["PNG", "BMP", "JPEG"])
    except Image.DecompressionBombError as error:
        raise Unreadable(f"declares too large a picture. {str(error).split(',')[0]}") from None
    with picture:
        check_size((picture.height, picture.width, len(picture.getbands())), "u1", limit)
        if picture.format != "PNG":
            values = _plain(np.asarray(ImageOps.exif_transpose(picture).convert("RGB")))
        else:
            picture.verify()
            if dtype := _GREY_MODES.get(picture.mode):
                yield entry(ONLY_ARRAY, picture.size[::-1], dtype, lambda: _decode_png(path))
                return
            values = _decode_png(path)
    yield entry(ONLY_ARRAY, values.shape, values.dtype, values.view)


def _decode_png(path: Path) -> Array:
    """Pillow would cut 16-bit colour to 8 bits."""
    return _plain(np.atleast_3d(imagecodecs.png_decode(path.read_bytes())))


def _plain(channels: Array) -> Array:
    """Without alpha, and without a colour axis that says nothing."""
    colour = channels.shape[-1] >= 3 and not is_grey(channels[..., :3])
    return channels[..., :3] if colour else channels[..., 0]


def is_grey(colours: Array) -> bool:
    """Whether the channels on the last axis are all equal."""
    return bool((colours == colours[..., :1]).all())
