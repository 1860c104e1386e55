"""The two things that a task's array can come from: a local file, or memory."""

import functools
import hashlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from dipserve_models.task import Array, TaskError
from dipserve_store import formats
from dipserve_store.formats import ArrayInfo
from dipserve_store.formats.entries import ONLY_ARRAY, as_declared, entry, number_type

_CHUNK = 2**20


class FileSource:
    def __init__(self, path: Path) -> None:
        self.origin = self._path = path.with_suffix(".cfl") if _is_bart_header(path) else path
        self.name = self.origin.name
        if self.origin.suffix == ".cfl":
            header = self.origin.with_suffix(".hdr")
            if not header.is_file():
                raise TaskError("", f"{self.origin} needs its header, {header}, which is missing.")
            self._scratch = tempfile.TemporaryDirectory(prefix="dipserve-")
            pair = {self.name: self.origin, header.name: header}
            self._path = formats.merge_companions(pair, Path(self._scratch.name))[self.name]
        self.size = self._path.stat().st_size

    def close(self) -> None:
        if self._path != self.origin:
            self._scratch.cleanup()

    @functools.cached_property
    def arrays(self) -> list[ArrayInfo]:
        return formats.list_arrays(self._path, self.name)

    def read(self, array: str) -> Array:
        return formats.read_array(self._path, self.name, array)

    def chunks(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk


class MemorySource:
    """An array that travels as the .npy file that `numpy.save` would write."""

    def __init__(self, name: str, values: object) -> None:
        if isinstance(values, np.ma.MaskedArray) and np.any(values.mask):  # NaN: not measured.
            values = np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)
        try:
            array = np.asarray(values)
        except (TypeError, ValueError, RuntimeError) as error:
            raise TaskError("", f"expected an array or a path: {error}") from None
        if (dtype := number_type(array.dtype)) is None:
            found = type(values).__name__ if array.ndim == 0 else f"{array.dtype} values"
            raise TaskError("", f"found {found}, expected an array of numbers or a path.")
        self.name = f"{name}.npy"
        self.arrays = [entry(ONLY_ARRAY, array.shape, dtype, array.view).info]
        self._array = as_declared(array, self.arrays[0])
        header = io.BytesIO()
        npy_format.write_array_header_1_0(
            header, npy_format.header_data_from_array_1_0(self._array)
        )
        self._header = header.getvalue()
        self.size = len(self._header) + self._array.nbytes

    def close(self) -> None:
        pass

    def read(self, array: str) -> Array:
        return self._array

    def chunks(self) -> Iterator[bytes]:
        yield self._header
        raw = self._array.reshape(-1).view(np.uint8)
        for start in range(0, len(raw), _CHUNK):
            yield raw[start : start + _CHUNK].tobytes()


Source = FileSource | MemorySource


def sha256(source: Source) -> str:
    digest = hashlib.sha256()
    for chunk in source.chunks():
        digest.update(chunk)
    return digest.hexdigest()


def _is_bart_header(path: Path) -> bool:
    return path.suffix == ".hdr" and path.with_suffix(".cfl").is_file()
