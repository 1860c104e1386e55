"""What the axes of an image mean, and how far apart its pixels are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .task.arrays import Array

_SPATIAL, _CHANNELS = "ZYX", "C"


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    axes: str = "YX"
    """A letter for each axis: Z, Y and X are spatial, and C counts channels."""
    spacing: tuple[float, ...] | None = None
    """One step for each spatial axis."""
    unit: str | None = None

    @property
    def sides(self) -> tuple[int, ...]:
        """The lengths of the spatial axes."""
        return tuple(n for n, axis in zip(self.shape, self.axes, strict=True) if axis in _SPATIAL)

    @property
    def pixels(self) -> int:
        return math.prod(self.sides)

    def channels_first(self, array: Array) -> Array:
        """From this grid's layout to the solvers' (channels, *sides)."""
        if _CHANNELS not in self.axes:
            return array[None]
        return np.moveaxis(array, self.axes.index(_CHANNELS), 0)

    def laid_out(self, image: Array) -> Array:
        """The inverse of `channels_first`."""
        if _CHANNELS not in self.axes:
            return image.squeeze(0)
        return np.moveaxis(image, 0, self.axes.index(_CHANNELS))

    def described(self) -> dict[str, Any]:
        """For the report."""
        return {"axes": self.axes, "spacing": self.spacing and [*self.spacing], "unit": self.unit}
