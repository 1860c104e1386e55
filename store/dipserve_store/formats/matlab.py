"""MATLAB's .mat files, in MATLAB's orientation. A struct's field is named `struct/field`."""

import functools
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import io, sparse

from dipserve_models.task import Array

from .entries import Entry, check_complete, entry
from .mat5_headers import Step, walk

_VERSION_4_TYPES = ("f8", "f4", "i4", "i2", "u2", "u1")


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        version, _ = io.matlab.matfile_version(file)
        if version == 0:
            yield from _scan_version_4(path)
        elif version == 1:
            for steps, shape, dtype in walk(file, path.stat().st_size, limit):
                name = "/".join(str(step) for step in steps)
                yield entry(name, shape, dtype, functools.partial(_load, path, steps))
        else:
            from . import mat73

            yield from mat73.scan(path, limit)


def _scan_version_4(path: Path) -> Iterator[Entry]:
    """Oscilloscopes still write this version. SciPy's listing of it gives no types."""
    with path.open("rb") as file:
        variables = io.whosmat(file)
        file.seek(0)
        for name, shape, kind in variables:
            header = file.read(20)
            order = "<" if 0 <= int.from_bytes(header[:4], "little", signed=True) < 1000 else ">"
            code, rows, columns, is_complex, name_length = struct.unpack(f"{order}5i", header)
            stored = np.dtype(_VERSION_4_TYPES[code // 10 % 10])
            size = rows * columns * stored.itemsize * (1 + (is_complex and kind != "sparse"))
            check_complete(path.stat().st_size, file.seek(name_length + size, 1))
            if is_complex or (kind == "sparse" and columns == 4):
                stored = np.result_type(stored, 1j)
            if kind != "char":
                yield entry(name, shape, stored, functools.partial(_load, path, (name,)))


def _load(path: Path, steps: tuple[Step, ...]) -> Array:
    with path.open("rb") as file:
        value = io.loadmat(file, variable_names=steps[:1])[steps[0]]
    for step in steps[1:]:
        if isinstance(step, str):
            value = value[step].item()
        elif value.dtype.names:
            value = value.ravel(order="F")[step - 1 : step]
        else:
            value = value.ravel(order="F")[step - 1]
    if sparse.issparse(value):
        value = value.tocsc()
        value.check_format()  # Otherwise a damaged index writes outside the array.
        value = value.toarray()
    values: Array = value
    return values
