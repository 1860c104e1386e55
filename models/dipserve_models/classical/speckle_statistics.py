"""Reads the number of looks, the speckle's grain and the aperture off the data."""

import numpy as np
from scipy import ndimage, optimize, special

from ..task import Array

_TILE, _LAGS = 24, 5
_MOST_LOOKS = 1e6


def log_speckle(intensity: Array) -> tuple[float, float]:
    """The variance of the speckle's logarithm, and its independent samples per pixel.

    In plain regions, the variance of a difference between pixels rises with their distance only
    while they share speckle. Zeros and NaN are left out.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(intensity > 0, np.log(intensity), np.nan)
    side = min(_TILE, *logs.shape)
    tiles = np.lib.stride_tricks.sliding_window_view(logs, (side, side))[::side, ::side]
    tiles = tiles.reshape(-1, side, side)
    tiles = tiles[np.isfinite(tiles).mean(axis=(1, 2)) > 0.5]
    tiles = (
        tiles[np.nanmax(tiles, axis=(1, 2)) > np.nanmin(tiles, axis=(1, 2))]
        if len(tiles)
        else tiles
    )
    if not len(tiles):
        return 1 / _MOST_LOOKS, 1.0

    def variogram(view: Array) -> Array:
        squares = ((view[:, lag:] - view[:, :-lag]) ** 2 for lag in range(1, _LAGS + 1))
        return np.stack(
            [np.ma.masked_invalid(each).mean(axis=(1, 2)).filled(0) / 2 for each in squares], 1
        )

    curves = np.stack([variogram(tiles), variogram(tiles.swapaxes(1, 2))], axis=1)
    structure = np.nanvar(tiles, axis=(1, 2)) / (curves[..., 1].mean(axis=1) + 1e-30)
    plain = curves[structure <= np.quantile(structure, 0.4)].mean(axis=0) + 1e-30
    plateaus, grain = [], 1.0
    for curve in plain:
        level = np.append(curve[1:] < 1.06 * curve[:-1], True).argmax()
        plateaus.append(curve[level])
        grain *= 1 + 2 * np.sum(1 - curve[:level] / curve[level])
    return max(float(np.mean(plateaus)), 1 / _MOST_LOOKS), 1 / float(grain)


def looks_for(log_variance: float) -> float:
    """The Gamma shape whose logarithm has this variance."""
    root = optimize.brentq(lambda u: special.polygamma(1, np.exp(u)) - log_variance, -20, 20)
    return float(np.exp(root))


def estimate_aperture(looks: Array, sigma: float) -> Array:
    """The uncentred aperture's magnitude, with mean square 1. Speckle has a flat spectrum, so
    whatever shape the looks' spectrum has is the aperture's."""
    spectrum = (np.abs(np.fft.fft2(looks, norm="ortho")) ** 2).mean(axis=0)
    width = [max(1.5, side / 64) for side in spectrum.shape]
    # A sharp edge shows in the raw spectrum, and must not be smoothed over.
    passed = spectrum > 1e-9 * spectrum.mean()
    smooth, share = (
        ndimage.gaussian_filter(each, width, mode="wrap") for each in (spectrum, passed * 1.0)
    )
    gain = np.where(passed, smooth / np.maximum(share, 1e-9) - 2 * sigma**2, 0)
    gain *= gain > 0.03 * np.quantile(gain[passed], 0.9)
    aperture: Array = np.sqrt(gain / gain.mean()) if gain.max() > 0 else passed * 1.0
    return aperture
