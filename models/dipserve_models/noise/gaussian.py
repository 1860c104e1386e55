"""Measurements with Gaussian noise: the likelihood behind ASGLD."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import torch

from ..operators.base import Operator
from ..operators.sampling import Multiply
from ..randomness import Dice


@dataclass(frozen=True)
class GaussianLikelihood:
    operator: Operator
    """From a real (channels, *sides) image; 0 where nothing was measured."""
    data: torch.Tensor
    measured: torch.Tensor
    """Boolean, shaped like `data`."""
    _: KW_ONLY
    saturated: torch.Tensor | None = None
    """Where the signal is at least `data`."""

    def normalised(self, image: torch.Tensor) -> tuple[Self, float]:
        """Divided by the norm that the operator has near `image`, if steps would overshoot; and
        that divisor."""
        probe = Dice(image.device, seed=1).normal(*image.shape)
        norm = self.linearised(image)[0].squared_norm(probe) ** 0.5
        if norm < 1.05:
            return self, 1.0
        weaker = Multiply(image.new_tensor(1 / norm), self.operator.output_shape) @ self.operator
        weaker.inversion_steps = max(6, weaker.inversion_steps)
        return replace(self, operator=weaker, data=self.data / norm), norm

    def residual(self, image: torch.Tensor) -> torch.Tensor:
        residual = self.data - self.operator.forward(image)
        if self.saturated is None:
            return residual
        return torch.where(self.saturated, residual.clamp_min(0), residual)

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
        return self.step(operator, residual, gain), self.power(residual)

    def step(self, operator: Operator, residual: torch.Tensor, gain: float) -> torch.Tensor:
        return min(gain, 1.0) * operator.invert(residual, gain)

    def draw(self, dice: Dice) -> torch.Tensor:
        """Noise of level 1."""
        parts = 2**0.5 if self.data.is_complex() else 1
        return parts * self.measured * dice.normal(*self.data.shape, dtype=self.data.dtype)

    def variation(self) -> float:
        """The power that is left if each measurement is guessed by the mean of its row."""
        counts = self.measured.sum(-1, keepdim=True)
        rest = self.measured * (self.data - self.data.sum(-1, keepdim=True) / counts.clamp_min(1))
        return float(self.power(rest * (counts / (counts - 1).clamp_min(1)).sqrt()))

    def span(self) -> float:
        """From the least measurement to the largest."""
        values = self.data[self.measured]
        parts = torch.view_as_real(values) if values.is_complex() else values
        return float(parts.max() - parts.min())

    def shifted(self, offset: torch.Tensor, image: torch.Tensor) -> Self:
        """With data whose residuals near `image` are larger by `offset`."""
        return replace(self, data=self.data + offset)
