"""Gaussian noise on the magnitude of a complex field."""

from dataclasses import dataclass

import torch

from ..operators.base import Operator
from .gaussian import GaussianLikelihood


@dataclass(frozen=True)
class AmplitudeLikelihood(GaussianLikelihood):
    """`data` is |operator(image)|, plus noise."""

    def residual(self, image: torch.Tensor) -> torch.Tensor:
        return self.data - self.measured * self.operator.forward(image).abs()

    def linearised(self, image: torch.Tensor) -> tuple[Operator, torch.Tensor]:
        field = self.operator.forward(image)
        # Several times faster than abs() and sgn(), which guard against overflow.
        amplitude = (field.real.square() + field.imag.square() + 1e-20).sqrt()
        tangent = AlongPhase(self.operator, field * (self.measured / amplitude))
        return tangent, self.data - self.measured * amplitude


class AlongPhase(Operator):
    """The part of a change in the field that changes its magnitude."""

    inversion_steps = 3

    def __init__(self, field: Operator, phase: torch.Tensor) -> None:
        super().__init__(field.input_shape, field.output_shape)
        self._field, self._phase = field, phase

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return (self._field.forward(image) * self._phase.conj()).real

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return self._field.adjoint(self._phase * measurements)
