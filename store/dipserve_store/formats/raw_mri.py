"""ISMRMRD raw data as centred k-space, (slices, coils, lines, readout), and its noise scan.

Lines that were not acquired are zero. Acquisitions are read in slabs, where the `ismrmrd`
package would build an object for each.
"""

import functools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree

import h5py
import numpy as np
from scipy import fft

from dipserve_models.task import Array

from .entries import Entry, Unreadable, check_size, entry

with warnings.catch_warnings():  # Importing it turns on every warning in the process.
    from ismrmrd import constants as flag

_NOT_IMAGING = (
    flag.ACQ_IS_NOISE_MEASUREMENT,
    flag.ACQ_IS_NAVIGATION_DATA,
    flag.ACQ_IS_PHASECORR_DATA,
    flag.ACQ_IS_HPFEEDBACK_DATA,
    flag.ACQ_IS_DUMMYSCAN_DATA,
    flag.ACQ_IS_RTFEEDBACK_DATA,
    flag.ACQ_IS_SURFACECOILCORRECTIONSCAN_DATA,
    flag.ACQ_IS_PHASE_STABILIZATION_REFERENCE,
    flag.ACQ_IS_PHASE_STABILIZATION,
)
_SERIES_COUNTERS = ("repetition", "set", "phase", "contrast", "slice")
_SLAB = 64


@dataclass(frozen=True)
class _Encoding:
    lines: int
    samples: int
    kept: int
    """Samples in a line once its oversampling is removed."""
    centre_line: int
    separate_calibration: bool
    """Calibration lines come from another scan, with another contrast."""

    @classmethod
    def parse(cls, document: bytes) -> Self:
        # The package's own parser refuses a header with any element that it does not know.
        root = ElementTree.fromstring(document)

        def text(path: str) -> str:
            steps = f"encoding/{path}".split("/")
            return root.findtext("/".join(f"{{*}}{step}" for step in steps), "").strip()

        if (trajectory := text("trajectory")) != "cartesian":
            raise Unreadable(f"has the trajectory {trajectory!r}. Only 2-D Cartesian scans work")
        samples, lines = (int(text(f"encodedSpace/matrixSize/{axis}")) for axis in "xy")
        acquired, wanted = (
            float(text(f"{space}/fieldOfView_mm/x") or 0) or int(text(f"{space}/matrixSize/x"))
            for space in ("encodedSpace", "reconSpace")
        )
        return cls(
            lines,
            samples,
            kept=min(samples, round(samples * wanted / acquired)),
            centre_line=int(text("encodingLimits/kspace_encoding_step_1/center") or lines // 2),
            separate_calibration=text("parallelImaging/calibrationMode")
            in ("separate", "external"),
        )


def describe(
    prefix: str, dataset: h5py.Dataset, header: h5py.Dataset, limit: float
) -> Iterator[Entry]:
    for each in (dataset, header):
        check_size(each.shape, each.dtype, limit)
    encoding = _Encoding.parse(header[0] if header.shape else header[()])
    heads = np.empty(len(dataset), dataset.dtype["head"])
    for start in range(0, len(heads), _SLAB):  # Whole records: HDF5 leaks the fields left out.
        heads[start : start + _SLAB] = dataset[start : start + _SLAB]["head"]

    noise = _flagged(heads, flag.ACQ_IS_NOISE_MEASUREMENT)
    lines = ~_flagged(heads, *_NOT_IMAGING)
    calibration = (
        lines
        & _flagged(heads, flag.ACQ_IS_PARALLEL_CALIBRATION)
        & ~_flagged(heads, flag.ACQ_IS_PARALLEL_CALIBRATION_AND_IMAGING)
        & encoding.separate_calibration
    )
    imaging = lines & ~calibration & (heads["encoding_space_ref"] == 0)

    scan = _Lines(dataset, heads, imaging, encoding) if imaging.any() else None
    if scan:
        axes = {"stack_axis": 0, "coil_axis": 1} if len(scan.shape) == 4 else {"coil_axis": 0}
        yield entry(f"{prefix}kspace", scan.shape, "c8", scan.load, role="kspace", axes=axes)
        noise &= heads["active_channels"] == scan.coils
    if calibration.any():
        reference = _Lines(dataset, heads, calibration, encoding, series_counters=("slice",))
        if scan and scan.coils == reference.coils and set(scan.slices) == set(reference.slices):
            load = functools.partial(_laid_out_as, scan, reference)
            yield entry(f"{prefix}calibration", scan.shape, "c8", load, role="calibration")
        else:
            yield entry(f"{prefix}calibration", reference.shape, "c8", reference.load)
    if noise.any():
        coils = int(heads["active_channels"][noise][0])
        lengths = _lengths(heads[noise]) * encoding.kept // encoding.samples
        load = functools.partial(_noise_scan, dataset, heads, noise, lengths, scan)
        role = "noise_scan" if lengths.sum() >= 2 * coils else None
        yield entry(f"{prefix}noise_scan", (coils, lengths.sum()), "c8", load, role=role)


class _Lines:
    """Some of a file's acquisitions, and the place of each in k-space."""

    def __init__(
        self,
        dataset: h5py.Dataset,
        heads: Array,
        chosen: Array,
        encoding: _Encoding,
        series_counters: tuple[str, ...] = _SERIES_COUNTERS,
    ) -> None:
        self.dataset, self.chosen, self.encoding = dataset, chosen, encoding
        self.heads = heads = heads[chosen]
        counters = heads["idx"]
        if np.ptp(counters["kspace_encode_step_2"]):
            raise Unreadable("is a 3-D scan. Only 2-D Cartesian scans work")
        if np.ptp(heads["active_channels"]):
            raise Unreadable("has lines with different numbers of coils")
        self.coils = int(heads["active_channels"][0])

        series = np.stack([counters[name] for name in series_counters], axis=1)
        items, self.item = np.unique(series, axis=0, return_inverse=True)
        steps = counters["kspace_encode_step_1"].astype(int)
        first, span = steps.min(), np.ptp(steps) + 1
        self.row = steps - first + _start(encoding.centre_line - first, span, encoding.lines)
        centres = heads["center_sample"].astype(int) - heads["discard_pre"]
        self.column = _start(centres, _lengths(heads), encoding.samples)

        self.items, self.slices = len(items), items[:, -1]
        image = (self.coils, encoding.lines, encoding.kept)
        self.shape = (self.items, *image) if self.items > 1 else image

    def repeats(self) -> Array:
        """For each acquisition, how many share its line."""
        place = self.item * self.encoding.lines + self.row
        _, inverse, counts = np.unique(place, return_inverse=True, return_counts=True)
        return counts[inverse]

    def load(self) -> Array:
        encoding = self.encoding
        kspace = np.zeros((self.items, self.coils, encoding.lines, encoding.kept), np.complex64)
        readouts = _readouts(self.dataset, self.chosen)
        places = zip(readouts, self.item, self.row, self.column, self.repeats(), strict=True)
        for readout, item, row, start, repeats in places:
            stop = start + readout.shape[1]
            line = np.zeros((self.coils, encoding.samples), np.complex64)
            line[:, start:stop] = readout / float(repeats)
            # What a partial echo left out must stay zero, which means unsampled.
            kept = slice(*(-(-end * encoding.kept // encoding.samples) for end in (start, stop)))
            kspace[item, :, row, kept] += _narrowed(line, encoding.kept)[:, kept]
        return kspace


def _laid_out_as(scan: _Lines, reference: _Lines) -> Array:
    """A slice's reference lines serve all of its contrasts and repetitions."""
    return reference.load()[np.searchsorted(reference.slices, scan.slices)]


def _flagged(heads: Array, *flags: int) -> Array:
    found: Array = heads["flags"] & np.uint64(sum(1 << (each - 1) for each in flags)) != 0
    return found


def _lengths(heads: Array) -> Array:
    lengths: Array = (
        heads["number_of_samples"].astype(int) - heads["discard_pre"] - heads["discard_post"]
    )
    return lengths


def _start(centre: Array | int, length: Array | int, room: int) -> Array:
    """Where a run of samples starts, so that its `centre` lies as near the middle as fits."""
    if np.any(length > room):
        raise Unreadable(f"has {np.max(length)} samples or lines where its header allows {room}")
    start: Array = np.clip(room // 2 - centre, 0, room - length)
    return start


def _readouts(dataset: h5py.Dataset, chosen: Array) -> Iterator[Array]:
    """Each chosen acquisition as (coils, samples)."""
    for start in range(0, len(chosen), _SLAB):
        if (wanted := chosen[start : start + _SLAB]).any():
            for head, values in dataset[start : start + _SLAB][wanted][["head", "data"]]:
                samples = values.view(np.complex64).reshape(head["active_channels"], -1)
                samples = samples[:, head["discard_pre"] : samples.shape[1] - head["discard_post"]]
                yield samples[:, ::-1] if _flagged(head, flag.ACQ_IS_REVERSE) else samples


def _narrowed(line: Array, kept: int) -> Array:
    """Keeps the middle of the field of view. White noise keeps its level, and so does the image."""
    if kept == line.shape[1]:
        return line
    profile = fft.ifft(fft.ifftshift(line, 1), norm="ortho")
    middle = np.hstack([profile[:, : kept - kept // 2], profile[:, line.shape[1] - kept // 2 :]])
    narrowed: Array = fft.fftshift(fft.fft(middle, norm="ortho"), 1)
    return narrowed


def _noise_scan(
    dataset: h5py.Dataset, heads: Array, chosen: Array, lengths: Array, scan: _Lines | None
) -> Array:
    """The noise as k-space has it: in the band that is kept, at the same dwell time, averaged."""
    pairs = zip(_readouts(dataset, chosen), lengths, strict=True)
    noise = np.hstack([_narrowed(readout, length) for readout, length in pairs])
    if scan:
        own, imaging = (float(each["sample_time_us"][0]) for each in (heads[chosen], scan.heads))
        bandwidths = own / imaging if own > 0 and imaging > 0 else 1
        noise *= np.sqrt(
            bandwidths * np.mean(1 / scan.repeats() ** 2) / np.mean(1 / scan.repeats())
        )
    return noise
