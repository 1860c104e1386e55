"""PNG, BMP and JPEG pictures: (h, w) if grey, else (h, w, 3), with the values as stored."""

from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, check_size, entry


def scan(path: Path, limit: float) -> Iterator[Entry]:
    try:
        picture = Image.open(path, formats=["PNG", "BMP", "JPEG"])
    except Image.DecompressionBombError as error:
        raise Unreadable(f"declares too large a picture. {str(error).split(',')[0]}") from None
    with picture:
        check_size((picture.height, picture.width, len(picture.getbands())), "u1", limit)
        if picture.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits.
            picture.verify()
            values = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        else:
            values = np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    values = values[..., : 3 if values.shape[-1] >= 3 else 1]
    values = values[..., 0] if is_grey(values) else values
    yield entry(ONLY_ARRAY, values.shape, values.dtype, values.view)


def is_grey(colours: Array) -> bool:
    """Whether the channels on the last axis are all equal."""
    return bool((colours == colours[..., :1]).all())
