"""One DICOM file's frames, in the modality's units."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from .entries import ONLY_ARRAY, Entry, Unreadable, check_size, entry
from .pictures import is_grey

_BEFORE_META = 144
_CHUNK = 2**14


def scan(path: Path, limit: float) -> Iterator[Entry]:
    meta = pydicom.filereader.read_file_meta_info(path)
    if meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian:
        _check_inflated(path, _BEFORE_META + meta.FileMetaInformationGroupLength, limit)
    dataset = pydicom.dcmread(path, defer_size=2**20)
    if "Rows" not in dataset:
        raise Unreadable("is truncated, or a DICOM file with no image")
    frames = int(dataset.get("NumberOfFrames") or 1)
    check_size((frames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel), "f8", limit)
    syntax = meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise Unreadable(f"is compressed as {syntax.name}. Export it uncompressed")
    values = dataset.pixel_array
    palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
    if palette or dataset.SamplesPerPixel == 3:
        values = apply_color_lut(values, dataset)[..., :3] if palette else values
        values = values[..., 0] if is_grey(values) else values
    elif groups := dataset.get("PerFrameFunctionalGroupsSequence"):
        # An enhanced file scales each frame on its own, or all of them in a shared group.
        shared = list(dataset.get("SharedFunctionalGroupsSequence", []))
        shape, values = values.shape, values.reshape(frames, -1).astype(float)
        for frame, group in zip(values, groups, strict=True):
            holders = [
                each for each in (group, *shared) if "PixelValueTransformationSequence" in each
            ]
            scaling = holders[0].PixelValueTransformationSequence[0] if holders else dataset
            frame[:] = apply_modality_lut(frame, scaling)
        values = values.reshape(shape)
    else:
        values = apply_modality_lut(values, dataset)
    yield entry(ONLY_ARRAY, values.shape, values.dtype, values.view)


def _check_inflated(path: Path, start: int, limit: float) -> None:
    """pydicom inflates such a file whole, before anything says how large it is."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    with path.open("rb") as file:
        file.seek(start)
        while packed := file.read(_CHUNK):
            size += len(inflater.decompress(packed))
            check_size([size], "u1", limit)
