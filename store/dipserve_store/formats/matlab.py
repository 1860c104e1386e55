"""MATLAB's .mat files, in MATLAB's orientation. A struct's field is named `struct/field`."""

import functools
from collections.abc import Iterator
from pathlib import Path

from scipy import io, sparse

from dipserve_models.task import Array

from .entries import Entry, check_size, entry
from .mat5_headers import Step, walk


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        version, _ = io.matlab.matfile_version(file)
        if version == 0:
            yield from _scan_version_4(path, limit)
        elif version == 1:
            for steps, shape, dtype in walk(file, path.stat().st_size, limit):
                name = "/".join(str(step) for step in steps)
                yield entry(name, shape, dtype, functools.partial(_load, path, steps))
        else:
            from . import mat73

            yield from mat73.scan(path, limit)


def _scan_version_4(path: Path, limit: float) -> Iterator[Entry]:
    """Oscilloscopes still write this version, which is never compressed."""
    with path.open("rb") as file:
        variables = io.whosmat(file)
    for name, shape, kind in variables:
        check_size(shape, float, limit)
        if kind != "char":
            values = _load(path, (name,))
            yield entry(name, values.shape, values.dtype, values.view)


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
