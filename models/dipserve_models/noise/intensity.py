"""Photon and read noise on the intensity of a complex field."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from ..operators.base import Operator
from .amplitude import AlongPhase
from .curve import Curve
from .gaussian import GaussianLikelihood

_LEAST_INTENSITY = 0.05  # Of the mean. Near a dark fringe, an intensity is far from linear.
_LEAST_PHOTONS = 0.3


@dataclass(frozen=True, kw_only=True)
class IntensityLikelihood(GaussianLikelihood):
    """`data` is |operator(image)|² plus noise of variance `read + gain` times that, and about 1.

    Residuals are divided by the noise that the image predicts, not by that of the data, which
    would make few photons look too dark. They are in units of amplitude.
    """

    read: float
    gain: float

    @classmethod
    def of(cls, plain: GaussianLikelihood, intensities: torch.Tensor, noise: Curve) -> Self:
        read = float(noise.variances[0]) + _LEAST_PHOTONS * noise.slope**2
        return cls(plain.operator, intensities, plain.measured, read=read, gain=noise.slope)

    def level_under(self, noise: Curve) -> float:
        """The residuals' σ, for the intensities of a rough object."""
        intensities = -np.log(np.linspace(0.005, 0.995, 100))
        weights = self._weight(self.data.new_tensor(intensities)).cpu().numpy()
        return float(np.mean(noise.at(intensities) * weights**2) ** 0.5)

    @property
    def _level(self) -> float:
        """That of a fringe of 1.5 times the mean. Brighter ones count no more, or they would slow
        every step down."""
        return float((self.read / 1.5 + self.gain) ** 0.5 / 2)

    def residual(self, image: torch.Tensor) -> torch.Tensor:
        return self.linearised(image)[1]

    def linearised(self, image: torch.Tensor) -> tuple[Operator, torch.Tensor]:
        field = self.operator.forward(image)
        intensity = field.real.square() + field.imag.square()
        weight = self.measured * self._weight(intensity.detach())
        return AlongPhase(self.operator, 2 * weight * field), weight * (self.data - intensity)

    def shifted(self, offset: torch.Tensor, image: torch.Tensor) -> Self:
        weight = self._weight(self.operator.forward(image).abs().square())
        return replace(self, data=self.data + offset / weight)

    def variation(self) -> float:
        return super().variation() * float(self._weight(self.data[self.measured].mean())) ** 2

    def span(self) -> float:
        return super().span() * float(self._weight(self.data[self.measured].mean()))

    def _weight(self, intensity: torch.Tensor) -> torch.Tensor:
        noise = (self.read + self.gain * intensity) / self._level**2
        return torch.maximum(noise, 4 * (intensity + _LEAST_INTENSITY)).rsqrt()
