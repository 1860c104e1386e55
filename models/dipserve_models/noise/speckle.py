"""What the speckle likelihoods share: each reduces to a speckled view of every pixel's power."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Evidence:
    """`observed` is Gamma distributed about each pixel's power plus `floor`."""

    observed: torch.Tensor
    floor: torch.Tensor
    """What the other pixels and additive noise leak into this one."""


class SpeckleLikelihood(ABC):
    """For B = A·diag(power)·Aᴴ + v·I, the loss is log det B + the mean over looks of yᴴB⁻¹y."""

    looks: float
    """The Gamma shape of one pixel's evidence."""
    independence: float = 1.0
    """Independent observations per pixel: below 1 where neighbours share their speckle."""
    weight: torch.Tensor | float = 1.0
    """Each pixel's looks over `looks`; 0 where there is no evidence."""
    noise_power: float = 0.0
    """What additive noise adds to a pixel of the multilook intensity."""
    step_scale: float = 1.0
    """The published step is twice as long for complex looks."""

    @abstractmethod
    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """d = aᴴB⁻¹a and q = mean |aᴴB⁻¹y|² for each column a. The gradient in power is d − q.

        `memory` is the solver's state, for anything kept from one call to the next.
        """

    def evidence(self, power: torch.Tensor, memory: Tensors) -> Evidence:
        """A Fisher-scaled step: 1/d is a pixel's power plus its floor, and q/d² observes that."""
        d, q = self.terms(power, memory)
        # Pixels that no measurement sees have d = 0.
        least = 1e-4 * (d * power).mean() / (power + power.mean())
        ratio = torch.where(d > least, q / d, 1)
        total = torch.maximum(self.independence / torch.maximum(d, least), power)
        # The floor follows the overall brightness, so an error in that would come back enlarged.
        brightness = (power * q).sum() / (power * d).sum()
        return Evidence(total * ratio, (total - power) * brightness)


class DetectedLikelihood(SpeckleLikelihood):
    """Detected intensities are their own evidence."""

    def __init__(
        self, intensity: torch.Tensor, weight: torch.Tensor, looks: float, independence: float
    ) -> None:
        self._intensity, self.weight = intensity, weight
        self.looks, self.independence = looks, independence

    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        return self.weight / power, self.weight * self._intensity / power.square()

    def evidence(self, power: torch.Tensor, memory: Tensors) -> Evidence:
        return Evidence(self._intensity, torch.zeros_like(power))
