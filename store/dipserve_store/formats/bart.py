"""BART's pairs of files: complex values in a .cfl, and their shape in a .hdr."""

import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from numpy.lib import format as npy_format

from dipserve_models.task import TaskError

from . import npy
from .entries import Entry, Unreadable

_VALUE_BYTES = 8
_HEADER_BYTES = 4096


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as file:
        if file.read(len(npy_format.MAGIC_PREFIX)) != npy_format.MAGIC_PREFIX:
            raise Unreadable(
                "is half of a BART pair. Send the .cfl and its .hdr in the same request, "
                "and name the .cfl in the task"
            )
    yield from npy.scan(path, limit)


def merge_companions(files: Mapping[str, Path], scratch: Path) -> dict[str, Path]:
    """Folds each .hdr into its .cfl, as one new file in `scratch`. Other files pass through."""
    merged = dict(files)
    for name, path in files.items():
        header = name.removesuffix(".cfl") + ".hdr"
        if name.endswith(".cfl") and header in files:
            merged[name] = _as_npy(name, path, _shape(header, merged.pop(header)), scratch)
    return merged


def _shape(name: str, path: Path) -> tuple[int, ...]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file.read(_HEADER_BYTES).splitlines()]
    line = next((line for line in lines if line and not line.startswith("#")), "")
    if not re.fullmatch(r"[0-9]{1,12}(\s+[0-9]{1,12}){0,31}", line):
        raise TaskError("", f"{name} is empty or no BART header: it has no line of dimensions.")
    shape = [int(length) for length in line.split()]
    while len(shape) > 1 and shape[-1] == 1:  # BART pads every shape to 16 axes.
        shape.pop()
    return tuple(shape)


def _as_npy(name: str, path: Path, shape: tuple[int, ...], scratch: Path) -> Path:
    found, needed = path.stat().st_size, math.prod(shape) * _VALUE_BYTES
    if found != needed:
        fault = "empty" if not found else "truncated" if found < needed else "too long"
        raise TaskError(
            "",
            f"{name} is {fault}: it has {found:,} bytes, and the shape {shape} in its .hdr "
            f"takes {needed:,}.",
        )
    with path.open("rb") as values, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as out:
        npy_format.write_array_header_1_0(
            out, {"descr": "<c8", "fortran_order": True, "shape": shape}
        )
        shutil.copyfileobj(values, out)
    return Path(out.name)
