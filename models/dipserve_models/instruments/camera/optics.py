"""A camera's forward model."""

import numpy as np
import torch
from scipy import fft, ndimage

from ...operators.base import Operator
from ...operators.blur import Blur
from ...operators.sampling import Bin, Crop, Multiply
from ...task import Array
from ..arrays import on_device

_LIGHT_IGNORED = 1e-4  # The share of a blur that may come from beyond a margin.


class Optics:
    """The scene is the result's grid, with a margin for what the blur brings in from outside."""

    def __init__(self, psf: Array | None, factor: int, measured: torch.Tensor) -> None:
        channels, sides = len(measured), tuple(factor * side for side in measured.shape[1:])
        margins = [(0, 0)] * len(sides) if psf is None else _margins(psf, sides)
        whole = (side + sum(margin) for side, margin in zip(sides, margins, strict=True))
        self._crop = Crop((channels, *whole), tuple(before for before, _ in margins), sides)
        self.window = self._crop.window
        """The result's part of the scene."""
        self.gain = 1.0
        """The operator's measurements over the picture's values."""
        self.operator: Operator = Multiply(measured, measured.shape)
        if factor > 1:
            bins = Bin((channels, *sides), (factor,) * len(sides))
            self.operator, self.gain = self.operator @ bins, bins.gain
        if psf is not None:
            blur = Blur(on_device(psf, measured.device), self._crop.input_shape)
            self.operator = self.operator @ self._crop @ blur

    def mirrored(self, image: Array) -> Array:
        """A scene that is `image` inside the window, and its mirror image around it."""
        return np.pad(image, [(0, 0), *self._crop.margins], mode="symmetric")


def point_image(psf: Array | None, factor: int) -> Array | None:
    """What a point in the middle of a pixel leaves on the detector."""
    if psf is None or factor == 1:
        return psf
    wide = ndimage.uniform_filter(np.pad(psf, factor), factor, mode="constant")
    peak = np.unravel_index(wide.argmax(), wide.shape)
    binned: Array = wide[tuple(slice(at % factor, None, factor) for at in peak)]
    return binned


def _margins(psf: Array, sides: tuple[int, ...]) -> list[tuple[int, int]]:
    """Before and after each axis, and widened to a length that transforms fast."""
    margins = []
    for axis, side in enumerate(sides):
        light = np.abs(np.moveaxis(psf, axis, 0)).reshape(psf.shape[axis], -1).sum(1).cumsum()
        first, last = np.searchsorted(light / light[-1], [_LIGHT_IGNORED, 1 - _LIGHT_IGNORED])
        before, after = max(0, int(last) - len(light) // 2), max(0, len(light) // 2 - int(first))
        spare = fft.next_fast_len(side + before + after) - side - before - after
        margins.append((before + spare // 2, after + spare - spare // 2))
    return margins
