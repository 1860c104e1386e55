"""Reads the number of looks and the speckle's grain off detected intensities.

All of it rests on the contrast (a − b) / (a + b) of two intensities. It does not depend on the
brightness that they share, and no scatterer can make it exceed 1.
"""

import numpy as np
from scipy import ndimage

from ..task import Array

_TILE, _BLOCK, _TILES_IN_RANGE = 16, 4, 48
_LAGS = (1, 2, 3, 4, 6, 8)
_MOST_LOOKS = 1e6
_EDGE = 12.0  # A squared contrast this far over the mean is no speckle.
_FEW_LOOKS = 0.55  # Above this variance at lag 1, its rise to lag 3 is mostly the speckle's:
_ROUGHEST_SCENE = 0.15  # the scene is given no more of it than this.
_TEXTURED_SINGLE_LOOK = 1.7  # Up to this variance, what exceeds one look's is the scene's.


def apparent_variance(first: Array, second: Array) -> float:
    """1 / looks, if the two are independent views of one scene. NaN is left out."""
    total = first + second
    known = total > 0
    squares = ((first - second)[known] / total[known]) ** 2
    square = squares.mean() if squares.size else 0.0
    for _ in range(4 * bool(square)):  # Under weak speckle, the scene's edges stand out.
        square = squares.mean(where=squares <= _EDGE * square)
    return float(2 * square / max(1 - square, 1e-3))


def shared_part(apparent: Array | float, variance: float) -> Array:
    """The correlation that makes speckle of `variance` look like `apparent`."""
    share: Array = 1 - np.minimum(apparent / variance, 1) ** (1 + 0.6 * min(1.0, variance))
    return share


def speckle_contrast(intensity: Array) -> tuple[Array, Array]:
    """At each pixel, the speckle's variance over the squared mean, which is 1 / looks; and its
    correlation, by the offset from the middle of a square. NaN is left out.

    Detector noise and saturation make that contrast depend on brightness, so where there are
    enough tiles, it is measured for several ranges of brightness.
    """
    stride = _TILE if intensity.size > 128**2 else _TILE // 2
    tiles = np.lib.stride_tricks.sliding_window_view(intensity, (_TILE, _TILE))[::stride, ::stride]
    tiles = tiles[(tiles > 0).mean(axis=(2, 3)) > 0.1]
    tiles = tiles[np.nanstd(tiles, axis=(1, 2)) > 1e-9 * np.nanmean(tiles, axis=(1, 2))]
    if not len(tiles):
        return np.full(intensity.shape, 1 / _MOST_LOOKS), np.ones((1, 1))
    curves = _variogram(tiles)
    oversampled = _is_oversampled(curves)
    variance, correlation = _split(curves, oversampled)
    means = np.nanmean(tiles, axis=(1, 2))
    count = np.clip(len(tiles) * stride**2 // (_TILES_IN_RANGE * _TILE**2), 1, 12)
    ranges = np.array_split(np.argsort(means), count)
    variances = np.array([_split(_variogram(tiles[each]), oversampled)[0] for each in ranges])
    variances[np.abs(np.log(variances / variance)) < 0.2] = variance
    known = np.isfinite(intensity)
    total, seen = (
        ndimage.gaussian_filter(each, 3.0) for each in (np.where(known, intensity, 0), known * 1.0)
    )
    levels = [np.median(means[each]) for each in ranges]
    return np.interp(total / np.maximum(seen, 1e-9), levels, variances), correlation


def _variogram(tiles: Array) -> Array:
    """(2, lags): the apparent variance down and across the plainest tiles."""
    roots = np.sqrt(tiles)
    roots = np.where(np.isnan(roots), np.nanmean(roots, axis=(1, 2), keepdims=True), roots)
    blocks = roots.reshape(len(tiles), *[_TILE // _BLOCK, _BLOCK] * 2).mean(axis=(2, 4))
    busy = blocks.std(axis=(1, 2)) / blocks.mean(axis=(1, 2))
    plain = tiles[np.argsort(busy)[: max(8, len(tiles) // 4)]]
    plain = plain[:: 1 + len(plain) // 512]
    views = plain, plain.swapaxes(1, 2)
    return np.array([[apparent_variance(v[:, n:], v[:, :-n]) for n in _LAGS] for v in views])


def _split(curves: Array, oversampled: bool) -> tuple[float, Array]:
    """The speckle's variance and correlation. Shared speckle makes the variogram rise over the
    first lags and then stop. A scene's texture makes it go on rising."""
    curve = curves.mean(axis=0)
    if oversampled:
        variance, scene = curve[3:].mean(), 0.0
    else:
        level = curve[2:4].mean()
        most = _ROUGHEST_SCENE if curve[0] > _FEW_LOOKS else np.inf
        scene = max(0.0, min(level - curve[0], 4 * (curve[4:].mean() - curve[1]), most))
        variance = max(level - 1.9 * scene, 0.4 * curve[0])
    variance = 1.0 if 1 < variance < _TEXTURED_SINGLE_LOOK else max(variance, 1 / _MOST_LOOKS)
    own = curves[:, :4] - scene * np.array([0.9, 1.7, 1.9, 1.9])
    shared = shared_part(own.clip(0), variance) * (scene < 0.8 * (curve[2:4].mean() - curve[0]))
    shared *= np.cumprod(shared > 0.1, axis=1)
    down, across = (np.concatenate([each[::-1], [1], each]) for each in shared)
    return float(variance), np.outer(down, across)


def _is_oversampled(curves: Array) -> bool:
    """Wide grains make the variogram start steeply, as a scene without speckle does too. But
    theirs levels off, or else is a parabola that rises high."""
    curve, rise = curves.mean(axis=0), (curves[:, 1] / curves[:, 0].clip(1e-30)).max()
    return bool((rise > 1.7 and curve[-1] < 1.2 * curve[3]) or (rise > 2.6 and curve[-1] > 0.1))
