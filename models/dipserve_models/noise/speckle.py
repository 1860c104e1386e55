"""Speckle likelihoods, and that of a picture: a speckled view of every pixel's power."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F

Tensors = dict[str, torch.Tensor]


class SpeckleLikelihood(ABC):
    """For B = A·diag(power)·Aᴴ + v·I, the loss is log det B + the mean over looks of yᴴB⁻¹y."""

    looks: float
    """The Gamma shape of one pixel's evidence."""
    grain: float = 1.0
    """The pixels that share one independent observation."""
    step_scale: float = 1.0
    """The published step is twice as long for complex looks."""

    @abstractmethod
    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """d = aᴴB⁻¹a and q = mean |aᴴB⁻¹y|² for each column a. The gradient in power is d − q.

        `memory` is the solver's state, for anything kept from one call to the next.
        """


@dataclass(kw_only=True)
class PictureLikelihood(SpeckleLikelihood):
    """`intensity` is Gamma distributed about the power, spread by `blur`, plus `floor`."""

    intensity: torch.Tensor
    looks: float
    weight: torch.Tensor
    """Each pixel's looks over `looks`; 0 where there is no evidence."""
    correlation: torch.Tensor
    """Of the speckle, by the offset from the middle of this square."""
    floor: float = 0.0
    """The power of the additive noise that the result is to be rid of."""
    blur: torch.Tensor | None = None
    """A square that sums to 1."""
    wraps: bool = False
    """The blur goes round the picture's edges."""
    step_scale: float = 1.0

    def __post_init__(self) -> None:
        self.grain = float(self.correlation.sum())

    def blurred(self, power: torch.Tensor) -> torch.Tensor:
        if self.blur is None:
            return power
        padded = F.pad(power, [len(self.blur) // 2] * 4, "circular" if self.wraps else "replicate")
        return F.conv2d(padded, self.blur[None, None])

    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """The speckle's correlation has the blur's shape, and cancels the blur's transpose."""
        total = self.blurred(power) + self.floor
        d = self.weight / total / (1 if self.blur is None else self.grain)
        return d, d * self.intensity / total
