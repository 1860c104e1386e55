"""What a TIFF's samples mean: grey levels, colours, channels, opacity, or no data."""

import math
from collections.abc import Iterator

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffPage, TiffPageSeries

from dipserve_models.task import Array

from .colours import MAX_PIECE_BYTES, PIECE_BYTES, all_grey, is_grey
from .entries import Entry, Unreadable, entry
from .gaps import gap_type, with_gaps

_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_GDAL_NODATA, _LUMA_WEIGHTS, _BLACK_AND_WHITE = 42113, 529, 532
_SOFT_EDGES = 0.1
"""The most pixels that opacity leaves partly covered, for each that it covers."""


def describe(name: str, series: TiffPageSeries) -> Entry:
    page = series.keyframe
    if page.photometric in _LAB:
        raise Unreadable("holds L*a*b* colours. Save it as RGB")
    if _is_raw_ycbcr(page) and page.is_subsampled:
        raise Unreadable("holds YCbCr colours that are subsampled, but not by JPEG. Save it as RGB")
    no_data = _no_data(page)
    palette = _palette(series)
    channels = _channels(series) if palette is None else None
    shape = list(series.shape)
    if palette is not None:
        shape += palette.shape[1:]
    elif channels:
        del shape[series.axes.index("S")]
        shape += [channels] * (channels > 1)
    dtype = series.dtype if palette is None else palette.dtype

    def load() -> Array:
        stored: Array = series.asarray()
        if palette is not None:
            values: Array = palette[stored]
        elif channels:
            stored = np.moveaxis(stored, series.axes.index("S"), -1)
            values = _shown(stored, page)[..., :channels]
            stored = stored[..., :channels]
        else:
            values = _shown(stored, page)
        if no_data is None:
            return values
        gaps = stored == no_data
        return with_gaps(values, gaps.all(-1) if channels else gaps)

    return entry(name, shape, dtype if no_data is None else gap_type(dtype), load)


def _no_data(page: TiffPage) -> float | None:
    """tifffile's own `nodata` is 0 both for that value and for none."""
    try:
        return float(page.tags.valueof(_GDAL_NODATA, ""))
    except ValueError:
        return None


def _channels(series: TiffPageSeries) -> int | None:
    """How many samples of a pixel are kept, on the last axis. None keeps the stored layout."""
    page, count = series.keyframe, series.keyframe.samplesperpixel
    if "S" not in series.axes:
        return None
    if page.photometric not in _COLOUR:
        return 1 if count == 2 and any(page.extrasamples) else None
    if page.planarconfig == PLANARCONFIG.SEPARATE and series.kind == "shaped":
        # What tifffile makes of any stack of 3 or 4 images. It is read as it was written.
        return 3 if page.photometric == PHOTOMETRIC.YCBCR else None
    if page.photometric == PHOTOMETRIC.RGB and count > 3 and not _ends_in_opacity(series):
        return count
    colours = (_shown(piece, page) for piece in _pieces(series))
    return 1 if _comes_in_pieces(page) and all_grey(colours) else 3


def _ends_in_opacity(series: TiffPageSeries) -> bool:
    """tifffile and GDAL call any fourth plane alpha, so in their files it must look the part."""
    page = series.keyframe
    if page.samplesperpixel != 4:
        return False
    by_default = _is_from_tifffile(page) or page.is_geotiff or page.parent.is_ome
    if any(page.extrasamples) and not by_default:
        return True
    if not _comes_in_pieces(page):
        return False
    covered = partly = 0
    for piece in _pieces(series):
        opaque = int(np.count_nonzero(piece[..., 3] == _full_scale(page)))
        covered, partly = covered + opaque, partly + int(np.count_nonzero(piece[..., 3])) - opaque
    return covered > 0 and partly <= _SOFT_EDGES * covered


def _shown(stored: Array, page: TiffPage) -> Array:
    """As RGB, or as grey levels that rise towards white. Samples lie on the last axis."""
    if _is_raw_ycbcr(page):
        return _from_ycbcr(stored, page)
    if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
        light = 1 - stored / _full_scale(page)
        return _rounded(_full_scale(page) * light[..., :3] * light[..., 3:4], page)
    # ImageJ uses this tag only for how it displays values, and tifffile gives it to any mask.
    is_mask = stored.dtype == bool and _is_from_tifffile(page)
    if page.photometric != PHOTOMETRIC.MINISWHITE or page.parent.is_imagej or is_mask:
        return stored
    if stored.dtype.kind in "bi":
        return ~stored
    white = _full_scale(page) if stored.dtype.kind == "u" else np.nanmin(stored) + np.nanmax(stored)
    return white - stored


def _is_raw_ycbcr(page: TiffPage) -> bool:
    """A JPEG's decoder makes RGB of it, given all three samples together."""
    is_decoded = page.compression in _JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel >= 3 and not is_decoded


def _from_ycbcr(stored: Array, page: TiffPage) -> Array:
    """By section 21 of TIFF 6.0."""

    def fractions(tag: int, default: list[float]) -> Array:
        pairs = np.array(page.tags.valueof(tag, ()), float).reshape(-1, 2)
        return pairs[:, 0] / pairs[:, 1] if len(pairs) else np.array(default)

    full = _full_scale(page)
    middle = (full + 1) // 2
    of_red, of_green, of_blue = fractions(_LUMA_WEIGHTS, [0.299, 0.587, 0.114])
    zero, top = fractions(_BLACK_AND_WHITE, [0, full, middle, full, middle, full]).reshape(3, 2).T
    scaled = (stored[..., :3] - zero) * [full, middle - 1, middle - 1] / (top - zero)
    luma, to_blue, to_red = np.moveaxis(scaled, -1, 0)
    red, blue = luma + 2 * (1 - of_red) * to_red, luma + 2 * (1 - of_blue) * to_blue
    green = (luma - of_red * red - of_blue * blue) / of_green
    return _rounded(np.stack([red, green, blue], -1), page)


def _rounded(values: Array, page: TiffPage) -> Array:
    is_float = np.dtype(page.dtype).kind == "f"
    return (values if is_float else values.clip(0, _full_scale(page)).round()).astype(page.dtype)


def _full_scale(page: TiffPage) -> float:
    kind = np.dtype(page.dtype).kind
    return 1 if kind in "fc" else int(2 ** (np.max(page.bitspersample) - (kind == "i")) - 1)


def _is_from_tifffile(page: TiffPage) -> bool:
    return page.parent.is_shaped or "tifffile" in page.software


def _palette(series: TiffPageSeries) -> Array | None:
    """TIFF keeps an 8-bit palette in 16 bits, scaled by 256, by 257 or not at all."""
    page = series.keyframe
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    colours, coarse = page.colormap.T, page.colormap.T >> 8
    if colours.max() < 256:
        colours = colours.astype(np.uint8)
    elif len(colours) <= 256 or ((colours == coarse * 256) | (colours == coarse * 257)).all():
        colours = coarse.astype(np.uint8)
    used = (colours[np.unique(piece).astype(int)] for piece in _pieces(series))
    grey = is_grey(colours) or (_comes_in_pieces(page) and all_grey(used))
    return colours[:, 0] if grey else colours


def _comes_in_pieces(page: TiffPage) -> bool:
    whole = page.shape if page.planarconfig == PLANARCONFIG.SEPARATE else page.chunks
    return _is_flat(page) or math.prod(whole) * np.dtype(page.dtype).itemsize <= MAX_PIECE_BYTES


def _is_flat(page: TiffPage) -> bool:
    return page.is_final and page.planarconfig == PLANARCONFIG.CONTIG


def _pieces(series: TiffPageSeries) -> Iterator[Array]:
    """Every pixel, in parts of a few megabytes, with its samples on the last axis."""
    key, file = series.keyframe, series.keyframe.parent.filehandle
    stored = np.dtype(key.dtype).newbyteorder(key.parent.byteorder)
    step = PIECE_BYTES // (stored.itemsize * key.samplesperpixel) * key.samplesperpixel
    for page in filter(None, series):
        if _is_flat(key):
            size = series.size // len(series)  # A large ImageJ stack has one page for all frames.
            for start in range(0, size, step):
                offset = page.dataoffsets[0] + start * stored.itemsize
                values = file.read_array(stored, min(step, size - start), offset)
                yield values.reshape(-1, key.samplesperpixel)
        elif key.planarconfig == PLANARCONFIG.SEPARATE:
            yield from _parts(np.moveaxis(page.asarray(squeeze=False)[..., 0], 0, -1), step)
        else:
            for tile, (*_, top, left, _), _ in page.segments(maxworkers=1, buffersize=PIECE_BYTES):
                if tile is not None:  # Tiles reach past the picture's edges.
                    inside = tile[:, : key.imagelength - top, : key.imagewidth - left]
                    yield from _parts(inside, step)


def _parts(values: Array, size: int) -> list[Array]:
    return np.array_split(values.reshape(-1, values.shape[-1]), 1 + values.size // size)
