"""Measurements with Gaussian noise: the likelihood behind ASGLD."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import torch

from .conjugate_gradient import conjugate_gradient


class Operator(ABC):
    """A linear map from a real (channels, H, W) image to measurements, real or complex.

    It is scaled so that well measured directions have gain 1, and gives 0 where nothing was
    measured.
    """

    inversion_steps = 6

    @abstractmethod
    def forward(self, image: torch.Tensor) -> torch.Tensor: ...

    @abstractmethod
    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor: ...

    def invert(self, residual: torch.Tensor, boost: float) -> torch.Tensor:
        """The adjoint, with weakly measured directions raised by up to `boost` towards gain 1."""
        back = self.adjoint(residual)
        if boost <= 1.2 or self.inversion_steps == 0:
            return back

        def apply(batch: torch.Tensor) -> torch.Tensor:
            return torch.lerp(self.adjoint(self.forward(batch[0])), batch, 1 / boost)

        return conjugate_gradient(apply, back[None], self.inversion_steps)[0]


@dataclass(frozen=True)
class GaussianLikelihood:
    operator: Operator
    data: torch.Tensor
    measured: torch.Tensor
    """Boolean, shaped like `data`."""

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
        return min(gain, 1.0) * operator.invert(residual, gain), self.power(residual)

    def shifted(self, offset: torch.Tensor) -> Self:
        return replace(self, data=self.data + offset)
