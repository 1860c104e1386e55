"""The cosine coefficients of a picture's blocks, and which of them are flat."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ..task import Array

_MOST_BLOCKS = 16_000


class Blocks:
    """Blocks that look flat are mostly those whose noise happens to be weak. So flatness is judged
    from half of a block's waves and from its surroundings, and noise is measured on the other half.
    """

    def __init__(self, picture: Array, usable: Array, side: int) -> None:
        self.block = block = tuple(min(side, length // 2) for length in picture.shape[1:])
        axes = tuple(range(-len(block), 0))
        stride = max(1, side // (2 if usable.size > 128**2 else 4))
        stride = max(stride, round((usable.size / _MOST_BLOCKS) ** (1 / len(block))))
        every = (slice(None), *[slice(None, None, stride)] * len(block))
        views, known = (
            sliding_window_view(each, (1, *block))[every].squeeze(picture.ndim)
            for each in (picture, usable[None])
        )
        share = known[0].mean(axes)
        self._kept = share >= min(0.97, np.quantile(share, 0.8))
        self._apart = math.ceil(side / stride)
        self.overlap = max(1.0, math.prod(block) / (1.5 * stride) ** len(block))
        """How many blocks count as one independent one."""
        waves = fft.dctn(views[:, self._kept], axes=axes, norm="ortho")
        self.waves: Array = waves.reshape(*waves.shape[:2], -1)
        """(channels, blocks, waves)."""
        self.brightness = self.waves[..., 0] / math.sqrt(math.prod(block))
        index = np.indices(block).reshape(len(block), -1)
        self.frequency = np.linalg.norm(index / (2 * np.array(block)[:, None]), axis=0)
        self._halves = [(index.sum(0) % 2 == half) & (self.frequency > 0) for half in (0, 1)]

    def band(self, low: float, high: float = 1.0) -> Array:
        """Weights that average the waves of these frequencies, in cycles per pixel."""
        inside = (self.frequency > low) & (self.frequency <= high)
        weights: Array = inside / max(1, inside.sum())
        return weights

    def activities(self, power: Array) -> list[tuple[Array, Array]]:
        """Each half of the waves, and how busy each block is without it. `power` is (blocks,
        waves)."""
        weighed = power / (1 + (self.frequency / 0.2) ** 2)
        own = [weighed[:, half].sum(1) for half in reversed(self._halves)]
        whole = np.zeros(self._kept.shape)
        whole[self._kept] = own[0] + own[1]
        around, count = (self._around(each)[self._kept] for each in (whole, self._kept))
        busy = [(each + 0.1 * around) / (1 + 0.2 * count) for each in own]
        return list(zip(self._halves, busy, strict=True))

    def _around(self, values: Array) -> Array:
        """The sum over the nearest blocks, along each axis, that share no pixel with a block."""
        ends = np.r_[1, np.zeros(2 * self._apart - 1), 1]
        total = np.zeros(values.shape)
        for axis in range(values.ndim):
            total += ndimage.correlate1d(values * 1.0, ends, axis, mode="constant")
        return total


def blanked(picture: Array) -> Array:
    """Regions of one value: borders and overlays, a drawing's fields, or where no photon fell."""
    same = (picture == np.roll(picture, 1, -1)).all(0) & (picture == np.roll(picture, 1, -2)).all(0)
    blank: Array = ndimage.maximum_filter(ndimage.minimum_filter(same, 7), 9)
    return blank


def repeats(picture: Array, where: Array) -> float:
    """The share of the values that equal their neighbour."""
    return float((picture == np.roll(picture, 1, -1))[:, where].mean()) if where.any() else 1.0
