"""Turns any result into a picture that shows what is in it."""

import math

import numpy as np

from dipserve_models.task import Array

_TAIL_PERCENT = 1.0
_HEADROOM = 0.5
_GAP = 2


def is_colour(array: Array) -> bool:
    """No side of an image is as short as 3, so a last axis of 3 can only be colour."""
    return array.ndim > 2 and array.shape[-1] == 3


def preview(array: Array) -> Array:
    """An 8-bit picture: complex values by magnitude, and a stack as a montage on one scale."""
    values = np.atleast_2d(np.abs(array) if np.iscomplexobj(array) else array).astype(np.float64)
    low, high = window(values)
    levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1)
    picture = np.rint(255 * levels).astype(np.uint8)
    return _montage(picture.reshape(-1, *picture.shape[-2 - is_colour(picture) :]))


def window(values: Array) -> tuple[float, float]:
    """The whole range, short of outliers far beyond the bulk, such as radar's bright targets."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 1.0
    least, most = float(finite.min()), float(finite.max())
    low, high = (float(x) for x in np.percentile(finite, [_TAIL_PERCENT, 100 - _TAIL_PERCENT]))
    if low == high:
        return (least, most) if least < most else (min(least, 0.0), max(most, 0.0) or 1.0)
    reach = _HEADROOM * (high - low)
    return max(least, low - reach), min(most, high + reach)


def _montage(items: Array) -> Array:
    count, height, width = items.shape[:3]
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    sheet = np.zeros((down * (height + _GAP), across * (width + _GAP), *items.shape[3:]), np.uint8)
    for index, item in enumerate(items):
        top, left = index // across * (height + _GAP), index % across * (width + _GAP)
        sheet[top : top + height, left : left + width] = item
    return sheet[:-_GAP, :-_GAP]
