"""Gaussian noise that differs from one measurement to the next, or that neighbours share."""

from dataclasses import dataclass, fields

import numpy as np
import torch

from ..fitted.chain import Weighing
from ..operators.base import Operator
from ..operators.conjugate_gradient import conjugate_gradient
from ..randomness import Dice
from .correlation import Correlation
from .gaussian import GaussianLikelihood
from .model import NoiseModel

_STEPS = 8


@dataclass(frozen=True, kw_only=True)
class UnevenLikelihood(GaussianLikelihood):
    """The noise is `spread` times a coloured noise of variance 1, times the level σ."""

    spread: torch.Tensor
    colour: "Colour | None"
    loudness: float
    """The level of a white noise that would disturb the image as much, over σ."""

    def power(self, residual: torch.Tensor) -> torch.Tensor:
        return super().power(residual / self.spread) * self.loudness**2

    def step(self, operator: Operator, residual: torch.Tensor, gain: float) -> torch.Tensor:
        """The step that balances the data, weighed by its noise, against staying put."""
        slack = Weighing.slack / (gain * self.loudness**2)

        def covariance(batch: torch.Tensor) -> torch.Tensor:
            noise = self.spread * batch[0]
            noise = self.spread * (self.colour.filtered(noise, 1.0) if self.colour else noise)
            return (operator.forward(operator.adjoint(batch[0])) + slack * noise * self.measured)[
                None
            ]

        ease = self.measured / (0.3 + slack * self.spread**2)
        weights = conjugate_gradient(covariance, residual[None], _STEPS, lambda each: each * ease)
        return operator.adjoint(weights[0])

    def draw(self, dice: Dice) -> torch.Tensor:
        white = dice.normal(*self.data.shape)
        coloured = self.colour.filtered(white, 0.5) if self.colour else white
        return self.measured * self.spread * coloured / self.loudness


class Colour:
    """A correlation as a filter on (channels, *sides) tensors."""

    def __init__(self, correlation: Correlation, like: torch.Tensor) -> None:
        self._sides = tuple(like.shape[1:])
        spectrum = correlation.spectrum(self._sides)[..., : self._sides[-1] // 2 + 1]
        self._spectrum = like.new_tensor(spectrum + Weighing.least_power)
        self._mixing = like.new_tensor(correlation.mixing)

    def filtered(self, values: torch.Tensor, exponent: float) -> torch.Tensor:
        """Times this power of the covariance."""
        axes = tuple(range(1, values.ndim))
        spectrum = torch.fft.rfftn(torch.tensordot(self._mixing, values, 1), dim=axes)
        shaped = torch.fft.irfftn(spectrum * self._spectrum**exponent, self._sides, axes)
        mixed: torch.Tensor = torch.tensordot(self._mixing.T, shaped, 1)
        return mixed


def weighed(
    likelihood: GaussianLikelihood, noise: NoiseModel, image: torch.Tensor
) -> tuple[GaussianLikelihood, float]:
    """The likelihood of that noise around the measurements of `image`, and its level σ."""
    if noise.is_plain:
        return likelihood, float(np.mean([each.variances[0] for each in noise.curves]) ** 0.5)
    data, measured = likelihood.data, likelihood.measured
    variance = data.new_tensor(noise.variance((data - likelihood.residual(image)).cpu().numpy()))
    variance = variance + Weighing.least_variance * variance[measured].mean() + 1e-20
    sigma = float(variance[measured].mean().sqrt())
    correlation = noise.correlation
    plain = correlation is None or (correlation.is_white and np.ptp(correlation.variances) < 0.3)
    colour = None if plain or correlation is None else Colour(correlation, data)
    loudness = 1.0
    if colour:
        white = Dice(data.device, seed=2).normal(*data.shape)
        both = (
            likelihood.operator.adjoint(each).norm()
            for each in (colour.filtered(white, 0.5), white)
        )
        loudness = float(next(both) / next(both))
    own = {each.name: getattr(likelihood, each.name) for each in fields(GaussianLikelihood)}
    spread = variance.sqrt() / sigma
    return UnevenLikelihood(
        **own, spread=spread, colour=colour, loudness=loudness
    ), sigma * loudness
