"""NumPy's .npz archives."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from .entries import Entry
from .npy import describe


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    name = member.filename.removesuffix(".npy")
                    if found := describe(name, file, member.file_size, limit):
                        yield found
