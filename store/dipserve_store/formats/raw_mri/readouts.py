"""Single readouts: their direction, their place on the grid, and their oversampling."""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import fft

from dipserve_models.task import Array

from .acquisitions import Acquisitions, Purpose, lengths

_TIMING = ["samples", "discard_pre", "discard_post", "centre"]


class Readouts:
    def __init__(self, acquisitions: Acquisitions) -> None:
        self.acquisitions, self.rows = acquisitions, acquisitions.rows

    def forwards(self, chosen: Array) -> Iterator[Array]:
        """Each chosen readout as (coils, samples), in the order of k-space."""
        for row, stored in zip(self.rows[chosen], self.acquisitions.read(chosen), strict=True):
            samples = stored[:, row["discard_pre"] : stored.shape[1] - row["discard_post"]]
            yield samples[:, ::-1] if row["reversed"] else samples

    def on_grid(self, chosen: Array) -> Iterator[tuple[Array, slice]]:
        """Each chosen readout with its echo in the middle, and the part of it that was sampled."""
        size = self.acquisitions.readout.size
        for samples, start in zip(self.forwards(chosen), self._starts[chosen], strict=True):
            sampled = slice(max(start, 0), min(start + samples.shape[1], size))
            line = np.zeros((len(samples), size), np.complex64)
            line[:, sampled] = samples[:, sampled.start - start : sampled.stop - start]
            yield line, sampled

    @functools.cached_property
    def _starts(self) -> Array:
        rows, size = self.rows, self.acquisitions.readout.size
        starts = first_index(rows["centre"] - rows["discard_pre"], lengths(rows), size)
        backwards = rows["reversed"] & ~np.isin(rows["purpose"], (Purpose.NOISE, Purpose.OTHER))
        for timing in np.unique(rows[_TIMING][backwards]):
            alike = backwards & (rows[_TIMING] == timing)
            centre = self._reversed_centre(alike)
            fitted = first_index(centre, lengths(rows[alike][0]), size)
            # Turning round an even number of samples moves their middle by one.
            starts[alike] = size // 2 - centre if abs(size // 2 - centre - fitted) == 1 else fitted
        return starts

    def _reversed_centre(self, alike: Array) -> int:
        """Writers disagree on the end that a reversed echo's centre counts from. Its peak tells."""
        row = self.rows[alike][0]
        power = sum((np.abs(each) ** 2.0).sum(axis=0, dtype=float) for each in self.forwards(alike))
        stored, peak = row["centre"] - row["discard_pre"], np.argmax(power)
        meanings = (stored, row["centre"] - row["discard_post"], lengths(row) - 1 - stored)
        return int(min(meanings, key=lambda centre: abs(centre - peak)))


def first_index(centre: Array | int, length: Array | int, size: int) -> Array:
    """Where a run starts on a grid, so that its `centre` lies as near the middle as fits. A run
    that is longer than the grid starts before it."""
    spare = size - length
    start: Array = np.clip(size // 2 - centre, np.minimum(spare, 0), np.maximum(spare, 0))
    return start


def to_profile(kspace: Array, axis: int = -1) -> Array:
    profile: Array = fft.fftshift(
        fft.ifft(fft.ifftshift(kspace, axis), axis=axis, norm="ortho"), axis
    )
    return profile


def from_profile(profile: Array) -> Array:
    line: Array = fft.fftshift(fft.fft(fft.ifftshift(profile, -1), norm="ortho"), -1)
    return line


def narrowed(line: Array, kept: int) -> Array:
    """Keeps the middle of the field of view. White noise keeps its level, and so does the image."""
    if kept == line.shape[1]:
        return line
    start = line.shape[1] // 2 - kept // 2
    return from_profile(to_profile(line)[:, start : start + kept])
