"""One DICOM file's frames, in the modality's units, with larger values brighter."""

import contextlib
import itertools
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import as_pixel_options, get_expected_length, pixel_dtype

from dipserve_models.task import Array

from .colours import MAX_PIECE_BYTES, PIECE_BYTES, all_grey, plain
from .dicom_codecs import plugin_for
from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size, entry

_BEFORE_META = 144
_CHUNK, _DEFERRED_BYTES = 2**14, 2**18
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with _open(path, limit) as (file, dataset):
        keyword = next((each for each in _PIXELS if each in dataset), None)
        if keyword is None or "Rows" not in dataset:
            raise Unreadable("is truncated, or a DICOM file with no image")
        image = _Image(file, dataset, keyword)
        check_size((image.count, dataset.Rows, dataset.Columns, image.samples), "f8", limit)
        yield image.describe()


@contextlib.contextmanager
def _open(path: Path, limit: float) -> Iterator[tuple[BinaryIO, pydicom.Dataset]]:
    """The dataset with its long values left unread, and the stream that they lie in."""
    meta = pydicom.filereader.read_file_meta_info(path)
    with path.open("rb") as file:
        if meta.get("TransferSyntaxUID") != pydicom.uid.DeflatedExplicitVRLittleEndian:
            yield file, pydicom.dcmread(path, defer_size=_DEFERRED_BYTES)
            return
        # pydicom would inflate it in memory, before anything says how large it is.
        with tempfile.SpooledTemporaryFile(PIECE_BYTES) as spool:
            inflated, inflater = cast(BinaryIO, spool), zlib.decompressobj(-zlib.MAX_WBITS)
            file.seek(_BEFORE_META + meta.FileMetaInformationGroupLength)
            while packed := file.read(_CHUNK):
                inflated.write(inflater.decompress(packed))
                check_size([inflated.tell()], "u1", limit)
            inflated.seek(0)
            body = pydicom.filereader.read_dataset(
                inflated, False, True, defer_size=_DEFERRED_BYTES
            )
            yield inflated, pydicom.FileDataset(inflated, body, file_meta=meta)


class _Image:
    def __init__(self, file: BinaryIO, dataset: pydicom.Dataset, keyword: str) -> None:
        self._file, self._dataset, self._keyword = file, dataset, keyword
        self._pixels: Any = dataset.get_item(keyword, keep_deferred=True)
        self._syntax = dataset.file_meta.TransferSyntaxUID
        self._kind = dataset.PhotometricInterpretation
        self.count, self.samples = int(dataset.get("NumberOfFrames") or 1), dataset.SamplesPerPixel

    def describe(self) -> Entry:
        dataset = self._dataset
        self._check_decodable()
        stored = pixel_dtype(dataset, as_float=self._keyword != "PixelData")
        pixel = np.zeros((1, 1, 3) if self.samples == 3 else (1, 1), stored)
        shown = [self._shown(pixel, index) for index in range(self.count)]
        dtype, grey = np.result_type(*{each.dtype for each in shown}), shown[0].ndim == 2
        if 8 * dataset.Rows * dataset.Columns * (1 if grey else 3) <= MAX_PIECE_BYTES:
            frames = (self._shown(self._decode(index), index) for index in range(self.count))
            first = next(frames)  # Damage shows now, and not once a job has started.
            grey = grey or all_grey(itertools.chain([first], frames))
        frame = (dataset.Rows, dataset.Columns) + (() if grey else (3,))

        def load() -> Array:
            values = np.empty((self.count, *frame), dtype)
            for index, each in enumerate(self._decode() if self.count > 1 else [self._decode(0)]):
                each = self._shown(each, index)
                values[index] = plain(each, grey) if each.ndim == 3 else each
            return values

        return entry(ONLY_ARRAY, (self.count, *frame) if self.count > 1 else frame, dtype, load)

    def _check_decodable(self) -> None:
        try:
            is_available = get_decoder(self._syntax).is_available
        except NotImplementedError:
            is_available = False
        if not is_available:
            raise Unreadable(f"is compressed as {self._syntax.name}. Export it uncompressed")
        if not self._syntax.is_encapsulated:
            needed = self._pixels.value_tell + get_expected_length(self._dataset)
            check_complete(self._file.seek(0, 2), needed)

    def _decode(self, index: int | None = None) -> Array:
        """One frame as it is stored, or all of them."""
        options = as_pixel_options(
            self._dataset, pixel_keyword=self._keyword, pixel_vr=self._pixels.VR
        )
        self._file.seek(self._pixels.value_tell)
        frames, _ = get_decoder(self._syntax).as_array(
            self._file, index=index, decoding_plugin=plugin_for(self._syntax), **options
        )
        return frames[: self.count] if index is None else frames

    def _shown(self, stored: Array, index: int) -> Array:
        if self._kind == "PALETTE COLOR":
            return apply_color_lut(stored, self._dataset)
        if self.samples == 3:
            return stored
        scaling = self._scaling(index)
        values = apply_modality_lut(stored, scaling)
        if self._kind != "MONOCHROME1":  # There, the least value is white.
            return values
        bits = self._dataset.BitsStored
        least = -(2 ** (bits - 1)) if self._dataset.PixelRepresentation else 0
        ends = apply_modality_lut(np.array([least, least + 2**bits - 1]), scaling)
        mirrored: Array = sum(ends.tolist()) - values
        return mirrored

    def _scaling(self, index: int) -> pydicom.Dataset:
        """An enhanced file scales each frame on its own, or all of them in a shared group."""
        own = self._dataset.get("PerFrameFunctionalGroupsSequence") or []
        shared = self._dataset.get("SharedFunctionalGroupsSequence") or []
        for group in (*own[index : index + 1], *shared):
            if scalings := group.get("PixelValueTransformationSequence"):
                scaling: pydicom.Dataset = scalings[0]
                return scaling
        return self._dataset
