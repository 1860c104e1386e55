"""MAT 7.3: HDF5 in which every array has its axes reversed. Names are as in MAT 5."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
from scipy import sparse

from dipserve_models.task import Array

from .entries import Entry, Unreadable, check_size, entry, number_type
from .hdf5_storage import open_hdf5, own_datasets, undecodable
from .mat5_headers import MAX_ELEMENTS

Node: TypeAlias = h5py.Dataset | h5py.Group

_NUMERIC = {"", "double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def scan(path: Path, limit: float) -> Iterator[Entry]:
    with open_hdf5(path) as file:
        for dataset in map(file.get, own_datasets(file, limit).values()):
            if fault := undecodable(dataset):
                raise Unreadable(fault)
            check_size(dataset.shape or (), dataset.dtype, limit)
        pending = [(name, file[name]) for name in reversed(file) if not name.startswith("#")]
        for _ in range(MAX_ELEMENTS):
            if not pending:
                return
            name, node = pending.pop()
            if found := _numeric(name, node):
                yield found
            elif _matlab_class(node) in ("", "struct", "cell"):
                pending += [(f"{name}/{step}", each) for step, each in _members(node)][::-1]
        raise Unreadable(f"holds over {MAX_ELEMENTS:,} cells and fields")


def _matlab_class(node: Node) -> str:
    name = node.attrs.get("MATLAB_class", "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _numeric(name: str, node: Node) -> Entry | None:
    kind = _matlab_class(node)
    if kind not in _NUMERIC or "MATLAB_empty" in node.attrs:
        return None
    if "MATLAB_sparse" in node.attrs and "data" in node:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
        stored, load = node["data"].dtype, functools.partial(_dense, node, shape)
    elif isinstance(node, h5py.Dataset):
        shape, stored, load = node.shape[::-1], node.dtype, functools.partial(_transposed, node)
    else:
        return None
    dtype = number_type(stored)
    return entry(name, shape, bool if kind == "logical" else dtype, load) if dtype else None


def _members(node: Node) -> Iterator[tuple[str, Node]]:
    if isinstance(node, h5py.Dataset):
        yield from _referenced(node)
        return
    for field, member in node.items():
        if _holds_references(member) and not _matlab_class(member):  # A struct array's field.
            yield from ((f"{index}/{field}", each) for index, each in _referenced(member))
        else:
            yield field, member


def _holds_references(node: Node) -> bool:
    return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is h5py.Reference


def _referenced(dataset: h5py.Dataset) -> Iterator[tuple[str, Node]]:
    if _holds_references(dataset):
        if dataset.size > MAX_ELEMENTS:
            raise Unreadable(f"holds over {MAX_ELEMENTS:,} cells and fields")
        for index, reference in enumerate(np.ravel(dataset[()]), 1):
            yield str(index), dataset.file[reference]


def _transposed(dataset: h5py.Dataset) -> Array:
    return np.asarray(dataset[()]).T


def _dense(group: h5py.Group, shape: tuple[int, int]) -> Array:
    values, rows, starts = (group[part][()] for part in ("data", "ir", "jc"))
    if values.dtype.names:
        values = values["real"] + 1j * values["imag"]
    matrix = sparse.csc_array((values, rows, starts), shape)
    matrix.check_format()
    dense: Array = matrix.toarray()
    return dense
