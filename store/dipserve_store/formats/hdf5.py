"""HDF5 files, with the ISMRMRD and fastMRI layouts."""

import functools
import io
import itertools
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from dipserve_models.task import Array

from .entries import Entry, Unreadable, entry, number_type
from .gaps import gap_type, with_gaps
from .hdf5_storage import open_hdf5, own_datasets, undecodable


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with open_hdf5(path) as file:
        paths = own_datasets(file, limit)
        fault, is_usable = None, False
        for name, target in paths.items():
            dataset, (folder, leaf) = file[target], posixpath.split(name)
            header = paths.get(posixpath.join(folder, "xml"))
            if leaf == "data" and header is not None and "head" in (dataset.dtype.names or ()):
                from . import raw_mri

                prefix, is_usable = "" if folder == "dataset" else f"{folder}/", True
                yield from raw_mri.describe(prefix, dataset, file[header], limit)
            elif (dtype := number_type(dataset.dtype)) and dataset.shape is not None:
                hints = _fastmri(dataset) if "ismrmrd_header" in paths else {}
                dtype = gap_type(dtype) if _has_gaps(dataset) else dtype
                if not is_usable:
                    is_usable = not (fault := undecodable(dataset))
                yield entry(name, dataset.shape, dtype, functools.partial(_load, dataset), **hints)
        if fault and not is_usable:  # Otherwise only a job that names such an array fails.
            raise Unreadable(fault)


def _has_gaps(dataset: h5py.Dataset) -> bool:
    """netCDF and HDF-EOS name a value for no data. A detector's modules leave gaps between them."""
    fill = np.asarray(dataset.attrs.get("_FillValue", ""))
    return not dataset.dtype.names and (fill.dtype.kind in "iuf" or _is_partly_mapped(dataset))


def _is_partly_mapped(dataset: h5py.Dataset) -> bool:
    parts = [each.vspace for each in dataset.virtual_sources()] if dataset.is_virtual else []
    if not parts or any(map(_is_unlimited, parts)):
        return False
    return bool(sum(part.get_select_npoints() for part in parts) < dataset.size)


def _is_unlimited(part: h5py.h5s.SpaceID) -> bool:
    is_regular = part.get_select_type() == h5py.h5s.SEL_HYPERSLABS and part.is_regular_hyperslab()
    return is_regular and h5py.h5s.UNLIMITED in itertools.chain(*part.get_regular_hyperslab())


def _load(dataset: h5py.Dataset) -> Array:
    if fault := undecodable(dataset):
        raise Unreadable(fault)
    values = np.asarray(dataset[()])
    if not _has_gaps(dataset):
        return values
    gaps = np.isin(values, dataset.attrs.get("_FillValue", []))
    if _is_partly_mapped(dataset):
        with h5py.File(io.BytesIO(), "w") as scratch:
            unmapped = scratch.create_dataset("unmapped", data=np.ones(values.shape, np.uint8))
            zeros = np.zeros(values.shape, np.uint8)
            for part in dataset.virtual_sources():
                unmapped.id.write(part.vspace, part.vspace, zeros)
            gaps |= unmapped[()] > 0
    return with_gaps(values, gaps)


def _fastmri(dataset: h5py.Dataset) -> dict[str, Any]:
    """fastMRI's k-space is (slices, coils, H, W), or (slices, H, W) for one coil."""
    if dataset.name != "/kspace" or dataset.ndim not in (3, 4):
        return {}
    coils = {"coil_axis": 1} if dataset.ndim == 4 else {}
    return {"role": "kspace", "axes": {"stack_axis": 0, **coils}}
