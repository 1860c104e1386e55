"""Finds the offsets that a detector adds to whole rows or columns."""

import numpy as np
from scipy import linalg, ndimage

from ..fitted.pictures import Stripes
from ..task import Array

_MAD_TO_SIGMA = 1.4826
_RUN = 4  # Pixels of a line that are averaged before they vote.
_LEAST_SIDE = 32


def stripes(plane: Array, measured: Array) -> Array:
    """The pattern of one channel, which is 0 unless the data clearly shows one."""
    pattern = np.zeros(plane.shape)
    if plane.ndim == 2 and min(plane.shape) >= _LEAST_SIDE:
        known = np.where(measured, plane, np.nan)
        pattern += _column_offsets(known) + _column_offsets(known.T)[:, None]
    return pattern


def _column_offsets(plane: Array) -> Array:
    """Stripes step from one column to the next by the same amount all the way down. A real line
    does so only along its length, and is outvoted if that is under half."""
    steps = np.diff(plane[: len(plane) // _RUN * _RUN], axis=1)
    steps = steps.reshape(-1, _RUN, steps.shape[1]).mean(1)
    known = np.isfinite(steps)
    nothing = np.zeros(plane.shape[1])
    if known.mean() < 0.3:
        return nothing
    steps = np.where(known, steps, 0)
    common = np.median(steps, axis=0)
    noise = _spread((steps - common)[known])
    size = _spread(common)
    # Independent offsets give steps that undo one another, by half.
    capped = np.clip(common - np.median(common), -3 * size, 3 * size)
    first, second = (capped[lag:] @ capped[:-lag] / (capped @ capped + 1e-300) for lag in (1, 2))
    slack = 0.15 + 2 / len(common) ** 0.5
    chance = 1.25 * noise / len(steps) ** 0.5
    if not (size > 1.6 * chance > 0 and abs(first + 0.5) < slack and abs(second) < slack + 0.1):
        return nothing

    strength, offsets = (size**2 - chance**2) / 2, nothing
    for turn in range(3):
        # Votes count less where the scene is busy, and where it slopes.
        busy = ndimage.uniform_filter((known * (steps - common)) ** 2, (3, 5))
        if turn:
            slope = ndimage.gaussian_filter(known * (steps - np.diff(offsets)), (0.7, 2.0))
            busy += Stripes.slope_penalty * ndimage.uniform_filter(slope**2, 3)
        votes = known / np.maximum(busy / (1.3 * np.quantile(busy[known], 0.25)), 1)
        votes *= np.maximum(1 - ((steps - common) / (4.5 * noise)) ** 2, 0) ** 2
        common = common + (votes * (steps - common)).sum(0) / (votes.sum(0) + 1e-9)
        offsets = _summed(common, votes.mean(0) * (np.abs(common) < 5 * size), strength)
    return offsets * float(strength / (strength + chance**2 / 2))


def _summed(steps: Array, trust: Array, strength: float) -> Array:
    """Independent offsets of variance `strength` that have about these steps."""
    # Slow slopes are the scene's: they show in sums of steps, where stripes cancel.
    window = np.hanning(18)
    drift = _spread(np.convolve(steps, window, "valid")) ** 2 / np.sum(window**2)
    scene = max(drift - 0.04 * strength, Stripes.least_drift * strength)
    weights = trust / max(trust.mean(), 1e-9) / scene
    bands = np.stack([np.r_[0, -weights], np.r_[weights, 0] + np.r_[0, weights] + 1 / strength])
    offsets: Array = linalg.solveh_banded(bands, -np.diff(np.r_[0, weights * steps, 0]))
    return offsets


def _spread(values: Array) -> float:
    return float(_MAD_TO_SIGMA * np.median(np.abs(values - np.median(values))))
