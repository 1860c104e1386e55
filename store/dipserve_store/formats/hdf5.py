"""HDF5 files, with the ISMRMRD and fastMRI layouts. A file never leads to another file."""

import contextlib
import functools
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from .entries import Entry, Unreadable, check_size, entry, number_type


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with open_hdf5(path) as file:
        datasets = own_datasets(file, limit)
        for name, dataset in datasets.items():
            folder, leaf = posixpath.split(name)
            header = datasets.get(posixpath.join(folder, "xml"))
            if leaf == "data" and header is not None and "head" in (dataset.dtype.names or ()):
                from . import raw_mri

                prefix = "" if folder == "dataset" else f"{folder}/"
                yield from raw_mri.describe(prefix, dataset, header, limit)
            elif dataset.shape is not None and (dtype := number_type(dataset.dtype)):
                hints = _fastmri(dataset) if "ismrmrd_header" in datasets else {}
                load = functools.partial(dataset.__getitem__, ())
                yield entry(name, dataset.shape, dtype, load, **hints)


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Through a Python file, since HDF5's own locks fail on shares and on files already open."""
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        yield file


def own_datasets(file: h5py.File, limit: float) -> dict[str, h5py.Dataset]:
    """Every dataset by its path. Refuses a file that keeps any part of itself elsewhere."""
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)  # This descends through hard links only.
    datasets = {}
    for name, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(name, "an external link")
        if isinstance(link, h5py.HardLink) and isinstance(node := file[name], h5py.Dataset):
            _check_storage(name, node, limit)
            datasets[name] = node
    for name, link in links.items():
        if isinstance(link, h5py.SoftLink):
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), link.path))
            if target[1:] in datasets:
                datasets[name] = datasets[target[1:]]
    return datasets


def _check_storage(name: str, dataset: h5py.Dataset, limit: float) -> None:
    if dataset.is_virtual:
        raise _elsewhere(name, "a virtual dataset")
    if dataset.external:
        raise _elsewhere(name, "external storage")
    check_size(dataset.chunks or (), dataset.dtype, limit)  # A chunk is inflated whole.
    for code, label in zip(dataset.filter_ids, dataset.filter_names, strict=True):
        if not h5py.h5z.filter_avail(code):
            raise Unreadable(
                f"compresses {name!r} with the plug-in filter {code} ({label:.40}). "
                "Save it with gzip, lzf or no compression"
            )


def _elsewhere(name: str, how: str) -> Unreadable:
    return Unreadable(
        f"has {how} at {name!r}, and other files are never read. Save the arrays in one file"
    )


def _fastmri(dataset: h5py.Dataset) -> dict[str, Any]:
    """fastMRI's k-space is (slices, coils, H, W), or (slices, H, W) for one coil."""
    if dataset.name != "/kspace" or dataset.ndim not in (3, 4):
        return {}
    coils = {"coil_axis": 1} if dataset.ndim == 4 else {}
    return {"role": "kspace", "axes": {"stack_axis": 0, **coils}}
