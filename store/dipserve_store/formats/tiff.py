"""TIFF pictures and stacks. Colour is on the last axis; alpha is dropped; a palette is applied."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from dipserve_models.task import Array

from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size, entry
from .pictures import is_grey


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with _open(path) as file:
        _check_chain(file)
        flags = _ignored_metadata(file)
    with _open(path, **flags) as file:
        every = file.series
        for index, series in enumerate(every, 1):
            name = ONLY_ARRAY if len(every) == 1 else f"series{index}"
            check_size(series.shape, series.dtype, limit)
            check_size(series.keyframe.chunks, series.dtype, limit)
            _check_pages(series, file.filehandle.size)
            yield _describe(name, series)


def _open(path: Path, **flags: Any) -> tifffile.TiffFile:
    # OME and Micro-Manager metadata can name other files.
    return tifffile.TiffFile(path, _multifile=False, is_mmstack=False, is_ndtiff=False, **flags)


def _ignored_metadata(file: tifffile.TiffFile) -> dict[str, bool]:
    """Switches off a description that is less true than the pages themselves."""
    if file.is_ome:
        # tifffile allocates for every plane that is declared, whether or not this file holds it.
        room = len(file.pages) * file.pages.first.samplesperpixel
        return {"is_ome": False} if _ome_planes(file.ome_metadata or "") > room else {}
    # It also makes a series of each frame that it was given one by one.
    frames = {(each.shape, each.dtype, len(each)) for each in file.series}
    appended = len(file.series) > 1 and len(frames) == 1 and len(file.series[0]) == 1
    return {"is_shaped": False} if appended else {}


def _ome_planes(document: str) -> int:
    root = ElementTree.fromstring(document)
    sized = sum(
        math.prod(max(1, int(each.get(f"Size{axis}", 1))) for axis in "ZCT")
        for each in root.iter()
        if each.tag.endswith("Pixels")
    )
    counted = sum(
        abs(int(each.get("PlaneCount", each.get("NumPlanes", 0)))) for each in root.iter()
    )
    return max(sized, counted)


def _check_chain(file: tifffile.TiffFile) -> None:
    """tifffile only logs a link to a page past the end, and gives the pages before it."""
    if not file.pages:
        raise Unreadable("is truncated or damaged: it has no page")
    file.filehandle.seek(file.pages.next_page_offset or 0)
    link = file.filehandle.read(file.tiff.offsetsize)
    if int.from_bytes(link, "little" if file.byteorder == "<" else "big") >= file.filehandle.size:
        raise Unreadable(f"is truncated: it ends after page {len(file.pages)}")
    if file.is_imagej and (file.imagej_metadata or {}).get("images", 1) > 1:
        declared = (file.imagej_metadata or {})["images"] * file.pages.first.nbytes
        if file.pages.first.is_final:  # Large ImageJ stacks have one page for all their images.
            check_complete(file.filehandle.size, file.pages.first.dataoffsets[0] + declared)


def _check_pages(series: tifffile.TiffPageSeries, size: int) -> None:
    if series.dataoffset is not None:
        check_complete(size, series.dataoffset + series.nbytes)
        return
    for page in series:
        if page is None:
            raise Unreadable(
                "is truncated, or keeps some of its planes in other files, which are never read"
            )
        check_complete(size, max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))


def _describe(name: str, series: tifffile.TiffPageSeries) -> Entry:
    page = series.keyframe
    shape = [n for n, axis in zip(series.shape, series.axes, strict=True) if axis != "S"]
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = _palette(page.colormap)
        grey = is_grey(palette) or all(is_grey(palette[each]) for each in _planes(series))
        palette = palette[:, 0] if grey else palette
        return entry(
            name, [*shape, *palette.shape[1:]], palette.dtype, lambda: palette[series.asarray()]
        )
    if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and "S" in series.axes:
        if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE and series.kind == "shaped":
            # What tifffile makes of any stack of 3 or 4 images. It is read as it was written.
            return entry(name, series.shape, series.dtype, series.asarray)
        grey = all(is_grey(_colours(each, page.axes)) for each in _planes(series))
        load = functools.partial(_channels, series, 0 if grey else slice(3))
        return entry(name, shape if grey else [*shape, 3], series.dtype, load)
    if "S" in series.axes and page.samplesperpixel == 2 and any(page.extrasamples):
        return entry(name, shape, series.dtype, functools.partial(_channels, series, 0))
    return entry(name, series.shape, series.dtype, series.asarray)


def _palette(colormap: Array) -> Array:
    """TIFF keeps an 8-bit palette in 16 bits, scaled by 256, by 257 or not at all."""
    colours = colormap.T
    if colours.max() < 256:
        return colours.astype(np.uint8)
    coarse = colours >> 8
    eight_bit = (colours == coarse * 256) | (colours == coarse * 257)
    return coarse.astype(np.uint8) if len(colours) <= 256 or eight_bit.all() else colours


def _planes(series: tifffile.TiffPageSeries) -> Iterator[Array]:
    return (page.asarray() for page in series if page is not None)


def _colours(values: Array, axes: str) -> Array:
    return np.moveaxis(values, axes.index("S"), -1)[..., :3]


def _channels(series: tifffile.TiffPageSeries, channels: int | slice) -> Array:
    return _colours(series.asarray(), series.axes)[..., channels]
