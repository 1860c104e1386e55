"""The arrays that a raw scan becomes: `kspace`, `calibration` and `noise_scan`."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from dipserve_models.task import Array

from ..entries import Entry, Unreadable, entry
from .acquisitions import Acquisitions, Purpose, lengths
from .frames import shared_references, with_short_frames_filled
from .readouts import Readouts, narrowed
from .sorting import SortedScan


def arrays_of(prefix: str, acquisitions: Acquisitions) -> Iterator[Entry]:
    if (factor := acquisitions.multiband_factor) > 1:
        raise Unreadable(
            f"is a multiband (simultaneous multi-slice) scan, with {factor} slices in each "
            "readout. Only scans of one slice at a time work"
        )
    if acquisitions.ramp_sampled:
        raise Unreadable("is an echo-planar scan with ramp sampling. Regrid its readouts first")
    readouts, purposes = Readouts(acquisitions), acquisitions.rows["purpose"]
    scan = reference = None
    if Purpose.IMAGE in purposes:
        scan = SortedScan(readouts, Purpose.IMAGE)
        yield _kspace(f"{prefix}kspace", scan, acquisitions)
    if Purpose.REFERENCE in purposes:
        reference = SortedScan(readouts, Purpose.REFERENCE, counters=("slice",))
    yield from _calibration(f"{prefix}calibration", scan, reference)
    yield from _noise_scan(f"{prefix}noise_scan", readouts, scan)


def _kspace(name: str, scan: SortedScan, acquisitions: Acquisitions) -> Entry:
    axes = {"stack_axis": 0, "coil_axis": 1} if len(scan.shape) == 4 else {"coil_axis": 0}
    fields: dict[str, Any] = {"line_axis": len(scan.shape) - 2}
    # Undersampling folds the oversampled lines into the image, so they can only go afterwards.
    if acquisitions.lines.kept < acquisitions.lines.size:
        fields["crop"] = [acquisitions.lines.kept, acquisitions.readout.kept]

    def load() -> Array:
        return with_short_frames_filled(scan.load(), scan.items)

    return entry(name, scan.shape, "c8", load, role="kspace", axes=axes, fields=fields)


def _calibration(
    name: str, scan: SortedScan | None, reference: SortedScan | None
) -> Iterator[Entry]:
    """A slice's reference serves all of its echoes and frames."""
    if reference is None:
        if scan and scan.coils > 1 and len(set(scan.items["slice"])) < len(scan.items):
            load = functools.partial(_own_references, scan)
            yield entry(name, scan.shape, "c8", load, role="calibration")
    elif (
        scan
        and scan.coils == reference.coils
        and set(scan.items["slice"]) <= set(reference.items["slice"])
    ):
        load = functools.partial(_laid_out_as, scan, reference)
        yield entry(name, scan.shape, "c8", load, role="calibration")
    else:
        yield entry(name, reference.shape, "c8", reference.load)


def _own_references(scan: SortedScan) -> Array:
    return shared_references(scan.load(), scan.items)


def _laid_out_as(scan: SortedScan, reference: SortedScan) -> Array:
    same_slice = scan.items["slice"][:, None] == reference.items["slice"]
    references: Array = reference.load()[same_slice.argmax(axis=1)]
    return references


def _noise_scan(name: str, readouts: Readouts, scan: SortedScan | None) -> Iterator[Entry]:
    rows, extent = readouts.rows, readouts.acquisitions.readout
    chosen = rows["purpose"] == Purpose.NOISE
    if not chosen.any():
        return
    coils = scan.coils if scan else int(rows["coils"][chosen][0])
    chosen &= rows["coils"] == coils
    kept = lengths(rows[chosen]) * extent.kept // extent.size

    def load() -> Array:
        """As k-space has it: in the band that is kept, at the same dwell time, averaged."""
        noise = np.hstack(list(map(narrowed, readouts.forwards(chosen), kept)))
        if scan:
            dwell, repeats = float(rows["dwell"][chosen][0]), scan.repeats()
            bandwidths = dwell / scan.dwell if dwell > 0 and scan.dwell > 0 else 1
            noise *= np.sqrt(bandwidths * np.mean(1 / repeats**2) / np.mean(1 / repeats))
        return noise

    if chosen.any():
        role = "noise_scan" if kept.sum() >= 2 * coils else None
        yield entry(name, (coils, kept.sum()), "c8", load, role=role)
