"""Measurements with Gaussian noise: the likelihood behind ASGLD."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import torch

from ..operators.base import Operator
from ..randomness import Dice


@dataclass(frozen=True)
class GaussianLikelihood:
    operator: Operator
    """From a real (channels, *sides) image; 0 where nothing was measured."""
    data: torch.Tensor
    measured: torch.Tensor
    """Boolean, shaped like `data`."""
    _: KW_ONLY
    squared_norm: float = 1.0
    """Of a step towards the data, which would overshoot unless divided by this."""

    def steadied(self, image: torch.Tensor) -> Self:
        """With the norm that the operator has near `image`, where that is over 1."""
        probe = Dice(image.device, seed=1).normal(*image.shape)
        return replace(self, squared_norm=max(1.0, self.linearised(image)[0].squared_norm(probe)))

    def residual(self, image: torch.Tensor) -> torch.Tensor:
        return self.data - self.operator.forward(image)

    def linearised(self, image: torch.Tensor) -> tuple[Operator, torch.Tensor]:
        """The operator that holds near `image`, and the residual there."""
        return self.operator, self.residual(image)

    def power(self, residual: torch.Tensor) -> torch.Tensor:
        """The mean square per real measurement."""
        parts = torch.view_as_real(residual) if residual.is_complex() else residual
        return parts.square().sum() / (self.measured.sum() * (1 + residual.is_complex()))

    def correction(self, image: torch.Tensor, gain: float) -> tuple[torch.Tensor, torch.Tensor]:
        """A step towards the data, `gain` times the gradient's but never past it; and the power
        of the residual."""
        operator, residual = self.linearised(image)
        step = min(gain, 1.0) / self.squared_norm * operator.invert(residual, gain)
        return step, self.power(residual)

    def shifted(self, offset: torch.Tensor) -> Self:
        return replace(self, data=self.data + offset)
