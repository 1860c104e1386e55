"""Lists and loads the arrays in a file of any supported format."""

import contextlib
import importlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dipserve_models.task import Array, TaskError

from .entries import ArrayInfo, Entry, Unreadable, as_declared, check_size

MAX_ARRAYS = 10_000

# Readers are imported on first use: together, their libraries take a second to load.
_SUFFIXES = {
    "npy": (".npy",),
    "npz": (".npz",),
    "matlab": (".mat",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".cxi", ".mrd"),
    "bart": (".cfl", ".hdr"),
    "tiff": (".tif", ".tiff"),
    "pictures": (".png", ".bmp", ".jpg", ".jpeg"),
    "nifti": (".nii", ".nii.gz"),
    "dicom": (".dcm", ".dicom", ".ima"),
    "tables": (".csv", ".tsv", ".txt", ".dat", ".asc"),
}
_DICOM_MARK = slice(128, 132)


def list_arrays(path: Path, name: str, max_bytes: int | None = None) -> list[ArrayInfo]:
    """The numeric arrays in the file that its user calls `name`.

    A file is refused if any of its arrays would take more than `max_bytes` once loaded.
    """
    limit = math.inf if max_bytes is None else max_bytes
    infos = []
    with _scanning(path, name, limit) as entries:
        for each in itertools.islice(entries, MAX_ARRAYS + 1):
            check_size(each.info.shape, each.info.dtype, limit)
            infos.append(each.info)
        if len(infos) > MAX_ARRAYS:
            raise Unreadable(f"holds over {MAX_ARRAYS:,} arrays. Save the ones you need apart")
        if not infos:
            raise Unreadable("holds no array of numbers")
    return infos


def read_array(path: Path, name: str, array: str) -> Array:
    """One of the arrays that `list_arrays` gives, with exactly that shape and type."""
    with _scanning(path, name, math.inf) as entries:
        for each in entries:
            if each.info.name == array:
                return as_declared(np.asarray(each.load()), each.info)
        raise Unreadable(f"holds no array named {array!r}")


def is_outdated(name: str, listing: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a stored listing may have other shapes than the file is now read with.

    The first release's listings have no `fields`. It misread some tables, TIFFs and raw MRI.
    """
    is_affected = name.lower().endswith(_SUFFIXES["tables"] + _SUFFIXES["tiff"])
    return any("fields" not in each and (is_affected or each.get("role")) for each in listing)


@contextlib.contextmanager
def _scanning(path: Path, name: str, limit: float) -> Iterator[Iterator[Entry]]:
    with Path(path).open("rb") as file:
        start = file.read(_DICOM_MARK.stop)
    if not start:
        raise TaskError("", f"{name} is empty: it has 0 bytes.")
    reader = importlib.import_module(f".{_reader_name(name, start)}", __package__)
    try:
        with contextlib.closing(reader.scan(Path(path), limit)) as entries:
            yield entries
    except Unreadable as reason:
        raise TaskError("", f"{name} {reason}.") from None
    except ModuleNotFoundError:
        raise  # The file is not at fault.
    except MemoryError:
        raise TaskError("", f"{name} declares more data than fits in memory.") from None
    except Exception as error:  # Given a damaged file, the libraries raise nearly anything.
        cause = str(error).replace(str(path), name)[:200].rstrip(".") or type(error).__name__
        raise TaskError(
            "", f"{name} is truncated, damaged or not what its name says: {cause}."
        ) from error


def _reader_name(name: str, start: bytes) -> str:
    for reader, suffixes in _SUFFIXES.items():
        if name.lower().endswith(suffixes):
            return reader
    if start[_DICOM_MARK] == b"DICM":  # Scanners name these files by number, with no suffix.
        return "dicom"
    known = " ".join(itertools.chain(*_SUFFIXES.values()))
    raise TaskError("", f"{name} is of no known format. Its name must end in one of: {known}.")
