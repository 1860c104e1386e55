"""Single-file NIfTI 1 and 2, in the stored axis order, with the header's scaling applied."""

import gzip
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from .entries import ONLY_ARRAY, Entry, Unreadable, check_complete, check_size, entry, number_type

_GZIP_MARK = b"\x1f\x8b"


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_MARK) else raw
        start = file.read(nibabel.Nifti2Header.sizeof_hdr)
        kind: Any = nibabel.Nifti1Header
        if nibabel.Nifti2Header.may_contain_header(start):
            kind = nibabel.Nifti2Header
        check_complete(len(start), kind.sizeof_hdr)
        header = kind(start[: kind.sizeof_hdr])  # Its extensions, of any length, stay unread.
        if header["magic"] != kind.single_magic:
            raise Unreadable("keeps its values in another file. Save it as one .nii")
        values = nibabel.arrayproxy.ArrayProxy(file, header, mmap=False)
        if (dtype := number_type(values.dtype)) is None:
            raise Unreadable("holds colours, not numbers")
        if (values.slope, values.inter) != (1, 0):
            dtype = np.result_type(dtype, np.float64)
        check_size(values.shape, dtype, limit)
        check_size([values.offset], "u1", limit)
        needed = values.offset + math.prod(values.shape) * values.dtype.itemsize
        found = file.seek(0, io.SEEK_END) if file is raw else file.seek(needed)
        check_complete(found, needed)
        yield entry(ONLY_ARRAY, values.shape, dtype, lambda: np.asarray(values))
