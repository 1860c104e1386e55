"""Removes the phase between forward and reversed readouts, which makes echo-planar ghosts.

Along the readout's profile that phase is a straight line: gradient delays give its slope, and
eddy currents its offset.
"""

import numpy as np
from scipy import optimize

from dipserve_models.task import Array

from .acquisitions import Purpose
from .readouts import Readouts, from_profile, to_profile

_LEAST_SHARPENING = 0.999  # Of the image's summed magnitude; smaller gains arise without ghosts.
_CLEARLY_NEARER = 0.7


def measured_phases(readouts: Readouts) -> Array:
    """(offset, slope) for each acquisition, from its slice's latest phase-correction lines, or
    else its first. NaN where the slice has none in both directions."""
    rows = readouts.rows
    phases = np.full((len(rows), 2), np.nan)
    correcting = rows["purpose"] == Purpose.PHASE_CORRECTION
    relevant = correcting | np.isin(rows["purpose"], (Purpose.IMAGE, Purpose.REFERENCE))
    for number in np.unique(rows["slice"][correcting & rows["reversed"]]):
        own = np.flatnonzero(relevant & (rows["slice"] == number))
        edges = np.flatnonzero(np.diff(correcting[own], prepend=False, append=False))
        first = True
        for start, stop in edges.reshape(-1, 2):
            block = own[start:stop]
            if np.ptp(rows["reversed"][block] * 1):
                phases[own[0 if first else start :]] = _block_phase(readouts, block)
                first = False
    return phases


def _block_phase(readouts: Readouts, block: Array) -> Array:
    chosen = np.zeros(len(readouts.rows), bool)
    chosen[block] = True
    profiles = to_profile(np.array([line for line, _ in readouts.on_grid(chosen)], complex))
    backwards = readouts.rows["reversed"][block]
    # The usual three lines lie evenly about the middle one, so off-resonance cancels in the means.
    return _straight_phase(
        (profiles[~backwards].mean(0) * profiles[backwards].mean(0).conj()).sum(0)
    )


def _straight_phase(product: Array) -> Array:
    """The line through the angles of `product`, which may wrap."""
    size = len(product)
    slope = 2 * np.pi * np.fft.fftfreq(16 * size)[np.abs(np.fft.fft(product, 16 * size)).argmax()]
    rough = np.array([np.angle(np.vdot(_turns((0, slope), size), product)), slope])
    left = np.angle(product * _turns(rough, size).conj())
    weights = np.sqrt(np.abs(product))
    design = np.stack([weights, weights * (np.arange(size) - size // 2)], axis=1)
    phase: Array = rough + np.linalg.lstsq(design, weights * left)[0]
    return phase


def sharpest_phase(kspace: Array, backwards: Array) -> Array | None:
    """For a scan without phase-correction lines: the (offset, slope) that gathers the image into
    the fewest pixels. None if (coils, lines, readout) `kspace`, which skips no line, shows no
    ghost."""
    profiles = to_profile(kspace.astype(complex))
    parts = [profiles * each[:, None] for each in (~backwards, backwards)]
    ahead, back = (to_profile(each, axis=1) for each in parts)
    power = (np.abs(ahead) ** 2 + np.abs(back) ** 2).sum(0)
    cross = 2 * (ahead.conj() * back).sum(0)
    size = kspace.shape[2]

    def image(phase: Array) -> Array:
        magnitude: Array = np.sqrt(np.abs(power + (cross * _turns(phase, size)).real))
        return magnitude

    def spread(scaled: Array) -> float:
        return float(image(scaled / [1, size]).sum() / np.sqrt(power).sum())

    grid = (slice(-np.pi, np.pi, np.pi / 4), slice(-4 * np.pi, 4.1 * np.pi, np.pi / 2))
    best = optimize.brute(spread, grid)
    if not spread(best) < _LEAST_SHARPENING * spread(np.zeros(2)):
        return None
    # Half a turn more swaps the image and its ghost. The image is the one that is clearly nearer
    # the middle, or else the one that needs less correction.
    small = np.array([(best[0] + np.pi / 2) % np.pi - np.pi / 2, best[1] / size])
    large: Array = small + np.array([np.pi, 0])
    off_centre = np.abs(np.arange(len(power)) - len(power) // 2)
    distances = [off_centre @ (image(each) ** 2).sum(axis=1) for each in (small, large)]
    return large if distances[1] < _CLEARLY_NEARER * distances[0] else small


def corrected(lines: Array, phase: Array) -> Array:
    """Reversed readouts, brought into step with the forward ones."""
    return from_profile(to_profile(lines) * _turns(phase, lines.shape[-1]))


def _turns(phase: Array | tuple[float, float], size: int) -> Array:
    turns: Array = np.exp(1j * (phase[0] + phase[1] * (np.arange(size) - size // 2)))
    return turns
