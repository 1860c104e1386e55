"""Reads the number of looks, the speckle's grain and the aperture off the data."""

import numpy as np
from scipy import ndimage

from ..task import Array

_TILE, _LAGS, _TILES_IN_RANGE = 20, 6, 30
_MOST_LOOKS = 1e6


def speckle_contrast(intensity: Array) -> tuple[Array, float]:
    """At each pixel, the speckle's variance over the squared mean, which is 1 / looks; and the
    independent samples per pixel. NaN is left out.

    Detector noise and saturation make that contrast depend on brightness, so where there are
    enough tiles, it is measured for several ranges of brightness.
    """
    side = min(_TILE, *intensity.shape)
    tiles = np.lib.stride_tricks.sliding_window_view(intensity, (side, side))[::side, ::side]
    tiles = tiles[(tiles > 0).mean(axis=(2, 3)) > 0.5]
    tiles = tiles[np.nanstd(tiles, axis=(1, 2)) > 1e-9 * np.nanmean(tiles, axis=(1, 2))]
    if not len(tiles):
        return np.full(intensity.shape, 1 / _MOST_LOOKS), 1.0
    means = np.nanmean(tiles, axis=(1, 2))
    ranges = np.array_split(np.argsort(means), np.clip(len(tiles) // _TILES_IN_RANGE, 1, 12))
    variances, grains = zip(
        *(_plain_speckle(tiles[each] / means[each, None, None]) for each in ranges), strict=True
    )
    known = np.isfinite(intensity)
    total, count = (
        ndimage.gaussian_filter(each, 3.0) for each in (np.where(known, intensity, 0), known * 1.0)
    )
    levels = [np.median(means[each]) for each in ranges]
    return np.interp(total / np.maximum(count, 1e-9), levels, variances), 1 / float(
        np.median(grains)
    )


def _plain_speckle(tiles: Array) -> tuple[float, float]:
    """The variance and the grain, in pixels, of the plainest tiles.

    The variance of a difference between pixels rises steeply with their distance while they
    share speckle, and then slowly with the scene.
    """
    spread = np.nanvar(tiles, axis=(1, 2))
    plain = tiles[spread <= np.quantile(spread, 0.5)]
    lags = np.arange(1, _LAGS + 1)
    variances, grain = [], 1.0
    for view in (plain, plain.swapaxes(1, 2)):
        squares = ((view[:, lag:] - view[:, :-lag]) ** 2 for lag in lags)
        curve = np.array(
            [np.nansum(each) / max(1, 2 * np.isfinite(each).sum()) for each in squares]
        )
        slope = max(0.0, np.polyfit(lags[2:], curve[2:], 1)[0])
        own = np.maximum(curve - slope * lags, 0.5 * curve[0]) + 1e-30
        variances.append(own[2:].mean())
        shared = 1 - own[:3] / variances[-1]
        grain *= 1 + 2 * shared[shared > 0.07].sum()
    return max(float(np.mean(variances)), 1 / _MOST_LOOKS), float(grain)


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
