"""ISMRMRD's header and acquisitions. They are read in slabs, where the `ismrmrd` package would
build an object for each."""

import functools
import re
import warnings
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import h5py
import numpy as np

from dipserve_models.task import Array

from ..entries import Entry, Unreadable, check_size
from .acquisitions import COUNTERS, ROW, Acquisitions, Extent, Purpose
from .listing import arrays_of

with warnings.catch_warnings():  # Importing it turns on every warning in the process.
    from ismrmrd import constants as flag

_NOT_IMAGING = (
    flag.ACQ_IS_NAVIGATION_DATA,
    flag.ACQ_IS_HPFEEDBACK_DATA,
    flag.ACQ_IS_DUMMYSCAN_DATA,
    flag.ACQ_IS_RTFEEDBACK_DATA,
    flag.ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA,
    flag.ACQ_IS_PHASE_STABILIZATION_REFERENCE,
    flag.ACQ_IS_PHASE_STABILIZATION,
)
_HEAD_FIELDS = {
    "coils": "active_channels",
    "samples": "number_of_samples",
    "discard_pre": "discard_pre",
    "discard_post": "discard_post",
    "centre": "center_sample",
    "dwell": "sample_time_us",
    "position": "position",
    "normal": "slice_dir",
}
# Converters older than the header's `multiband` element write a user parameter.
_MULTIBAND = re.compile(r"(multiband|mb|sms|sliceacceleration)factor$|^(multiband|sms)$")
_SLAB = 64


def describe(
    prefix: str, dataset: h5py.Dataset, header: h5py.Dataset, limit: float
) -> Iterator[Entry]:
    for each in (dataset, header):
        check_size(each.shape, each.dtype, limit)
    # The package's own parser refuses a header with any element that it does not know.
    root = ElementTree.fromstring(header[0] if header.shape else header[()])
    if (trajectory := _text(root, "encoding/trajectory")).lower() not in ("cartesian", "epi"):
        raise Unreadable(f"has the trajectory {trajectory!r}. Only 2-D Cartesian scans work")
    heads = np.empty(len(dataset), dataset.dtype["head"])
    for start in range(0, len(heads), _SLAB):  # Whole records: HDF5 leaks the fields left out.
        heads[start : start + _SLAB] = dataset[start : start + _SLAB]["head"]

    encodings = root.findall("{*}encoding")
    acquisitions = Acquisitions(
        _rows(heads, encodings),
        functools.partial(_read, dataset),
        lines=_extent(encodings[0], "y"),
        readout=_extent(encodings[0], "x"),
        multiband_factor=_multiband_factor(root),
        ramp_sampled=_is_ramp_sampled(encodings[0]),
    )
    return arrays_of(prefix, acquisitions)


def _rows(heads: Array, encodings: list[Element]) -> Array:
    rows, counters = np.zeros(len(heads), ROW), heads["idx"]
    for name, source in _HEAD_FIELDS.items():
        rows[name] = heads[source]
    for name in COUNTERS:
        rows[name] = counters[name]
    rows["partition"] = counters["kspace_encode_step_2"]
    rows["reversed"] = _flagged(heads, flag.ACQ_IS_REVERSE)

    space = heads["encoding_space_ref"]
    centres = np.array([_centre_line(each) for each in encodings])
    rows["line"] = counters["kspace_encode_step_1"] - centres.take(space, mode="clip")
    fields = np.array([_number(each, "encodedSpace/fieldOfView_mm/y") for each in encodings])
    same_field = np.isclose(fields, fields[0], rtol=0.01).take(space, mode="clip")
    separate = _text(encodings[0], "parallelImaging/calibrationMode").lower()
    reference = (
        _flagged(heads, flag.ACQ_IS_PARALLEL_CALIBRATION)
        & ~_flagged(heads, flag.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING)
        & (separate in ("separate", "external"))
    )
    purposes = (  # The first that applies.
        (_flagged(heads, flag.ACQ_IS_NOISE_MEASUREMENT), Purpose.NOISE),
        (_flagged(heads, flag.ACQ_IS_PHASECORR_DATA), Purpose.PHASE_CORRECTION),
        (_flagged(heads, *_NOT_IMAGING), Purpose.OTHER),
        (reference & same_field, Purpose.REFERENCE),
        (space == 0, Purpose.IMAGE),
    )
    rows["purpose"] = Purpose.OTHER
    for applies, purpose in reversed(purposes):
        rows["purpose"][applies] = purpose
    return rows


def _read(dataset: h5py.Dataset, chosen: Array) -> Iterator[Array]:
    for start in range(0, len(chosen), _SLAB):
        if (wanted := chosen[start : start + _SLAB]).any():
            for head, values in dataset[start : start + _SLAB][wanted][["head", "data"]]:
                yield values.view(np.complex64).reshape(head["active_channels"], -1)


def _flagged(heads: Array, *flags: int) -> Array:
    found: Array = heads["flags"] & np.uint64(sum(1 << (each - 1) for each in flags)) != 0
    return found


def _text(element: Element, path: str) -> str:
    return element.findtext("/".join(f"{{*}}{step}" for step in path.split("/")), "").strip()


def _number(element: Element, path: str) -> float:
    return float(_text(element, path) or 0)


def _extent(encoding: Element, axis: str) -> Extent:
    return Extent.between(
        int(_text(encoding, f"encodedSpace/matrixSize/{axis}")),
        _number(encoding, f"encodedSpace/fieldOfView_mm/{axis}"),
        int(_number(encoding, f"reconSpace/matrixSize/{axis}")),
        _number(encoding, f"reconSpace/fieldOfView_mm/{axis}"),
    )


def _centre_line(encoding: Element) -> int:
    stated = _number(encoding, "encodingLimits/kspace_encoding_step_1/center")
    return int(stated or _number(encoding, "encodedSpace/matrixSize/y") // 2)


def _parameters(element: Element) -> dict[str, float]:
    """The numeric user parameters, by the lower-case letters of their names."""
    return {
        re.sub("[^a-z]", "", _text(each, "name").lower()): _number(each, "value")
        for kind in ("Long", "Double")
        for each in element.iterfind(f".//{{*}}userParameter{kind}")
    }


def _multiband_factor(root: Element) -> int:
    stated = [value for name, value in _parameters(root).items() if _MULTIBAND.search(name)]
    return int(
        max(1, _number(root, "encoding/parallelImaging/multiband/multiband_factor"), *stated)
    )


def _is_ramp_sampled(encoding: Element) -> bool:
    timing = _parameters(encoding)
    return timing.get("acqdelaytime", 0) < timing.get("rampuptime", 0)
