"""Finds the pixels of a picture that do not show the scene: saturated, hot and dead ones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ..task import Array

_SPIKE = 6.0  # In standard deviations of the noise.
_LEAST_PILE = 4
_FULL_SCALES = [2**bits - 1 for bits in range(8, 17)]


def saturated_pixels(picture: Array, measured: Array) -> Array:
    """Those at a channel's largest value, if more lie there than at the values just below."""
    found = np.zeros(picture.shape, bool)
    for values, known, saturated in zip(picture, measured, found, strict=True):
        if known.any():
            levels, counts = np.unique(values[known], return_counts=True)
            # A drawing or a few photons have only a handful of values, and each is common.
            if len(levels) > 16 and counts[-1] >= max(_LEAST_PILE, 3 * counts[-4:-1].mean()):
                saturated[:] = known & (values == levels[-1])
    return found


def outliers(picture: Array, variance: Array, saturated: Array, spot: Array | None) -> Array:
    """Pixels, or pairs, that stand out more sharply than `spot`, the image of a point, can.

    With no `spot` a star may fill one pixel, so only pixels at the end of the range count.
    """
    shared = 0.0 if spot is None else _neighbours_share(spot)
    found = np.zeros(picture.shape, bool)
    for sign in (1, -1):
        for values, noise, full, stuck in zip(
            sign * picture, variance, saturated, found, strict=True
        ):
            height = values - _neighbour(values, rank=2)
            spikes = height > _SPIKE * np.sqrt(2 * noise)
            windows = sliding_window_view(np.pad(values, 2, "reflect"), (5,) * values.ndim)
            around = np.sort(windows[spikes].reshape(-1, 5**values.ndim))
            peak, height, ground = (
                values[spikes],
                height[spikes],
                around[:, around.shape[1] * 3 // 10],
            )
            beside = peak - height - ground
            if shared > 0.1:
                stuck[spikes] |= beside < 0.4 * shared * (peak - ground)
            else:
                at_end = full[spikes] | np.isin(sign * peak, _FULL_SCALES if sign > 0 else 0)
                stuck[spikes] |= at_end & (beside < 0.08 * height + 3 * np.sqrt(noise[spikes]))
    return found


def _neighbour(values: Array, rank: int) -> Array:
    """The value of each pixel's brightest neighbour, or of the next brightest."""
    ring = np.ones((3,) * values.ndim, bool)
    ring[(1,) * values.ndim] = False
    return np.asarray(ndimage.rank_filter(values, -rank, footprint=ring, mode="mirror"))


def _neighbours_share(spot: Array) -> float:
    """The least that a bright pixel of a point's image gives to its second brightest neighbour."""
    spot = np.pad(spot, 2)
    bright = spot > 0.3 * spot.max()
    return float((_neighbour(spot, rank=2)[bright] / spot[bright]).min())
