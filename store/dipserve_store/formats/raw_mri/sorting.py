"""Sorts readouts into the k-space of each item of a series."""

import numpy as np

from dipserve_models.task import Array

from ..entries import Unreadable
from . import echo_planar
from .acquisitions import COUNTERS, Purpose
from .readouts import Readouts, first_index, narrowed

_PARALLEL = 0.999  # The cosine between the normals of one stack's slices.


class SortedScan:
    """The acquisitions of one purpose, and the place of each in k-space."""

    def __init__(
        self, readouts: Readouts, purpose: Purpose, counters: tuple[str, ...] = COUNTERS
    ) -> None:
        self._readouts, acquisitions = readouts, readouts.acquisitions
        self._chosen = acquisitions.rows["purpose"] == purpose
        rows = acquisitions.rows[self._chosen]
        if np.ptp(rows["partition"]):
            raise Unreadable("is a 3-D scan. Only 2-D Cartesian scans work")
        if np.ptp(rows["coils"]):
            raise Unreadable("has lines with different numbers of coils")
        self.coils, self.dwell = int(rows["coils"][0]), float(rows["dwell"][0])

        lines, first = acquisitions.lines.size, rows["line"].min()
        line = rows["line"] - first + first_index(-first, np.ptp(rows["line"]) + 1, lines)
        inside = (line >= 0) & (line < lines)  # The rest is finer than the image's pixels.
        self._chosen[self._chosen] = inside
        self._rows, self._line = rows[inside], line[inside]

        keys = [_slice_ranks(self._rows) if n == "slice" else self._rows[n] for n in counters]
        _, firsts, self._item = np.unique(
            np.stack(keys, axis=1), axis=0, return_index=True, return_inverse=True
        )
        self.items = self._rows[firsts]
        """Each item's first acquisition, which has its counters."""
        self._grid = (len(firsts), self.coils, lines, acquisitions.readout.kept)
        self.shape = self._grid if len(firsts) > 1 else self._grid[1:]

    def repeats(self) -> Array:
        """For each acquisition, how many share its line."""
        place = self._item * self._grid[2] + self._line
        _, inverse, counts = np.unique(place, return_inverse=True, return_counts=True)
        return counts[inverse]

    def load(self) -> Array:
        """(items, coils, lines, readout). What was not acquired is zero, which means unsampled."""
        kspace = np.zeros(self._grid, np.complex64)
        extent, backwards = self._readouts.acquisitions.readout, self._rows["reversed"]
        phases = echo_planar.measured_phases(self._readouts)[self._chosen]
        measured, repeats = ~np.isnan(phases[:, 0]), self.repeats()
        for index, (line, sampled) in enumerate(self._readouts.on_grid(self._chosen)):
            if backwards[index] and measured[index]:
                line = echo_planar.corrected(line, phases[index])
            ends = (-(-end * extent.kept // extent.size) for end in (sampled.start, sampled.stop))
            kept = slice(*ends)
            values = narrowed(line, extent.kept)[:, kept] / float(repeats[index])
            kspace[self._item[index], :, self._line[index], kept] += values
        for item in np.unique(self._item[backwards & ~measured]):
            _remove_ghost(kspace[item], self._line[backwards & (self._item == item)])
        return kspace


def _remove_ghost(kspace: Array, reversed_lines: Array) -> None:
    backwards = np.isin(np.arange(kspace.shape[1]), reversed_lines)
    if not (kspace[:, backwards].any() and kspace[:, ~backwards].any()):
        return
    if (np.diff(np.flatnonzero(kspace.any(axis=(0, 2)))) > 1).any():
        raise Unreadable(
            "is an undersampled echo-planar scan without phase-correction lines, so its ghost "
            "cannot be told from its aliasing. Export the scan with those lines"
        )
    if (phase := echo_planar.sharpest_phase(kspace, backwards)) is not None:
        lines = kspace[:, backwards]
        kspace[:, backwards] = echo_planar.corrected(lines, phase) * lines.any(axis=0)


def _slice_ranks(rows: Array) -> Array:
    """Each row's slice, counted along the slices' normal. Slices that form no parallel stack, as
    a localizer's, keep the order of their numbers."""
    _, firsts, number = np.unique(rows["slice"], return_index=True, return_inverse=True)
    positions, normals = rows["position"][firsts], rows["normal"][firsts]
    normal = normals[0]
    if not normals.any():
        normal = np.eye(3)[np.ptp(positions, axis=0).argmax()]
    elif (normals @ normal < _PARALLEL * normal @ normal).any():
        return number
    ranks: Array = np.argsort(np.argsort(np.round(positions @ normal, 3), kind="stable"))[number]
    return ranks
