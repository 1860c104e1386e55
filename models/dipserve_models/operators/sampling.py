"""Operators that keep, weigh or merge pixels."""

import math

import torch
import torch.nn.functional as F

from ..geometry import from_cells, into_cells
from .base import Operator, Shape


class Multiply(Operator):
    """By a mask or by weights, which broadcast to `shape`."""

    def __init__(self, factors: torch.Tensor, shape: Shape) -> None:
        super().__init__(shape, shape)
        self._factors, self._conjugates = factors, factors.conj().resolve_conj()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return image * self._factors

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return measurements * self._conjugates


class Crop(Operator):
    """The window of `sides` whose first pixel is at `corner`."""

    def __init__(self, shape: Shape, corner: Shape, sides: Shape) -> None:
        super().__init__(shape, (shape[0], *sides))
        self.window = (
            slice(None),
            *(slice(at, at + n) for at, n in zip(corner, sides, strict=True)),
        )
        self.margins = [
            (at, whole - at - n) for at, n, whole in zip(corner, sides, shape[1:], strict=True)
        ]

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return image[self.window]

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return F.pad(measurements, [each for pair in reversed(self.margins) for each in pair])


class Bin(Operator):
    """Merges cells of pixels into `gain` times their mean, which has norm 1."""

    def __init__(self, shape: Shape, cell: Shape) -> None:
        bins = (n // side for n, side in zip(shape[1:], cell, strict=True))
        super().__init__(shape, (shape[0], *bins))
        self._cell, self.gain = cell, math.sqrt(math.prod(cell))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return into_cells(image, self._cell).sum(-1) / self.gain

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        shares = (measurements / self.gain)[..., None]
        return from_cells(shares.expand(*measurements.shape, math.prod(self._cell)), self._cell)
