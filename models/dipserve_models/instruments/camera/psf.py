"""Turns a point spread function, as it was measured or saved, into the blur that it stands for."""

import numpy as np
from scipy import ndimage

from ...task import Array, TaskError
from ..arrays import calibration_values

_MAD_TO_SIGMA = 1.4826
_LEAST_BACKGROUND = 24  # Pixels.


def clean_psf(given: Array) -> Array:
    """It sums to 1, and is centred at index size // 2."""
    psf = calibration_values("psf", given).astype(np.float64)
    psf = _without_background(_unwrapped(psf / np.abs(psf).max()))
    if abs(psf.sum()) < 0.01 * np.abs(psf).sum():
        raise TaskError("instrument.psf", "sums to about 0, so it cannot be scaled to sum 1.")
    scaled: Array = psf / psf.sum()
    return scaled


def _unwrapped(psf: Array) -> Array:
    """A blur laid out for the FFT starts in the corner, and goes on at the opposite edges."""
    core = np.maximum(psf - np.median(psf) - 0.1 * (psf.max() - np.median(psf)), 0)
    if core.any() and _spread(np.fft.fftshift(core)) < 0.4 * _spread(core):
        return np.fft.fftshift(psf)
    return psf


def _spread(light: Array) -> float:
    """The mean squared distance from the centre of mass."""
    places = np.indices(light.shape).reshape(light.ndim, -1)
    return float(np.trace(np.cov(places, aweights=light.ravel() + 1e-12 * light.max(), bias=True)))


def _without_background(psf: Array) -> Array:
    """Takes away a level floor with white noise on it, where the blur stands on one."""
    smooth = ndimage.uniform_filter(psf, 3, mode="nearest")
    rim = ~ndimage.binary_erosion(
        np.ones(psf.shape, bool), _cross(psf), max(1, min(psf.shape) // 8)
    )
    if rim.sum() < _LEAST_BACKGROUND:
        return psf
    level = np.median(psf[rim])
    noise = _MAD_TO_SIGMA * np.median(np.abs(psf[rim] - level))
    # Whole counts can hide weak noise from a median.
    noise = max(noise, np.std(psf[rim & (np.abs(psf - level) <= 0.02 * (psf.max() - level))]))
    faint = 3 * noise / np.sqrt(3**psf.ndim)
    if psf.max() - level <= max(8 * noise, 1e-3) or _slopes(np.sign(psf - level) * rim):
        return psf
    parts, count = ndimage.label(smooth - level > faint + 1e-12, np.ones((3,) * psf.ndim))
    peaks = ndimage.maximum(smooth - level, parts, np.arange(count + 1))
    lit = ndimage.binary_dilation((parts > 0) & (peaks > 2 * faint)[parts])
    if (~lit).sum() >= _LEAST_BACKGROUND:
        level = psf[~lit].mean()
    return np.where(lit, psf - level, 0)


def _slopes(sides: Array) -> bool:
    """The wings of a clean blur are no floor: there, neighbours lie on one side of the level."""
    alike = [np.moveaxis(sides, axis, 0) for axis in range(sides.ndim) if sides.shape[axis] > 1]
    products = np.concatenate([(each[1:] * each[:-1]).ravel() for each in alike])
    return bool(products.sum() > 0.4 * np.abs(products).sum())


def _cross(psf: Array) -> Array:
    """A pixel's neighbours along the axes that the blur has."""
    cross: Array = ndimage.generate_binary_structure(psf.ndim, 1)
    return cross[tuple(slice(None) if side > 1 else slice(1, 2) for side in psf.shape)]
