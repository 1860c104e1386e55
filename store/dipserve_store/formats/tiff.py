"""TIFF pictures and stacks: which series a file holds, and whether it holds all of each."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tifffile

from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size
from .tiff_samples import describe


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
            yield describe(name, series)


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
