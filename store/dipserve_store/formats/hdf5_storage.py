"""Where an HDF5 file keeps its values, and whether they can be decoded. No other file is read."""

import contextlib
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from .entries import Unreadable, check_size

MAX_NAMES = 250_000

_MAX_NESTING = 8


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Through a Python file, since HDF5's own locks fail on shares and on files already open."""
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file


def own_datasets(file: h5py.File, limit: float) -> dict[str, str]:
    """Where each name of a dataset leads. Refuses a file that keeps any of itself elsewhere."""
    links: dict[str, Any] = {}

    def note(name: str, link: Any) -> bool | None:
        links[name] = link
        return len(links) > MAX_NAMES or None

    if file.visititems_links(note):  # This descends through hard links only.
        raise Unreadable(f"holds over {MAX_NAMES:,} names. Save the arrays that you need apart")
    paths = {}
    for name, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(name, "an external link")
        if isinstance(link, h5py.HardLink) and isinstance(node := file[name], h5py.Dataset):
            _check_storage(name, node, limit)
            paths[name] = name
    for name, link in links.items():
        if isinstance(link, h5py.SoftLink):
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), link.path))
            if target[1:] in paths:
                paths[name] = paths[target[1:]]
    return paths


def _check_storage(name: str, dataset: h5py.Dataset, limit: float) -> None:
    if any(file != "." for file, _ in _sources(dataset)):
        raise _elsewhere(name, "a virtual dataset with parts in other files")
    if dataset.external:
        raise _elsewhere(name, "external storage")
    check_size(dataset.chunks or (), dataset.dtype, limit)  # A chunk is inflated whole.
    if not all(map(h5py.h5z.filter_avail, dataset.filter_ids)):
        import hdf5plugin  # noqa: F401 (It registers bitshuffle, Blosc, LZ4, Zstandard and more.)


def _sources(dataset: h5py.Dataset) -> set[tuple[str, str]]:
    """The file and the dataset of each part of a virtual dataset. Its own file is called "."."""
    layout = dataset.id.get_create_plist()
    parts = range(layout.get_virtual_count() if dataset.is_virtual else 0)
    return {(layout.get_virtual_filename(n), layout.get_virtual_dsetname(n)) for n in parts}


def undecodable(dataset: h5py.Dataset) -> str | None:
    """Why its values cannot be read. HDF5 itself would give zeros for a part that is missing."""
    name, level = dataset.name[1:], [dataset]
    for _ in range(_MAX_NESTING):
        for each in level:
            for code, label in zip(each.filter_ids, each.filter_names, strict=True):
                if not h5py.h5z.filter_avail(code):
                    return (
                        f"compresses {name!r} with the plug-in filter {code} ({label:.40}). "
                        "Save it with gzip, lzf or no compression"
                    )
        parts = {source for each in level for _, source in _sources(each)}
        level = [dataset.file.get(part) for part in parts]
        if not all(isinstance(each, h5py.Dataset) for each in level):
            return f"has a virtual dataset at {name!r}, and not all of its parts"
        if not level:
            return None
    return f"has a virtual dataset at {name!r} whose parts lead round in a circle"


def _elsewhere(name: str, how: str) -> Unreadable:
    return Unreadable(
        f"has {how} at {name!r}, and other files are never read. Save the arrays in one file"
    )
