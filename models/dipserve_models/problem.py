"""What an instrument hands to a solver. It holds no ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from .noise.gaussian import GaussianLikelihood
from .noise.speckle import SpeckleLikelihood
from .task import Array


@dataclass(frozen=True, kw_only=True)
class Problem:
    rough: torch.Tensor
    """A first guess. Like every image here it is real, (channels, *sides), and of order 1."""
    to_user: Callable[[Array], Array]
    """From such an image, in float64, to the result's units and layout."""
    notes: dict[str, Any] = field(default_factory=dict)
    """For the report."""
    warnings: list[str] = field(default_factory=list)
    free_phase: bool = False
    """The data does not fix the result's global phase."""

    def result(self, image: torch.Tensor, step: int) -> Array:
        """In the user's units, in single precision unless that would lose something."""
        values = self.to_user(image.cpu().numpy().astype(np.float64))
        if not np.isfinite(values).all():
            raise FloatingPointError(f"The reconstruction diverged by step {step}.")
        peak = np.abs(values).max()
        if peak and not (1e-30 < peak < 1e30 and not 0 < np.ptp(values.real) < 1e-4 * peak):
            return np.ascontiguousarray(values)
        return values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, order="C")


@dataclass(frozen=True, kw_only=True)
class SpeckleProblem(Problem):
    """Images are amplitudes, and `rough` is the multilook average."""

    likelihood: SpeckleLikelihood
    targets: torch.Tensor | None = None
    """Point targets, which have no speckle: `rough` is right there."""
    no_data: Array | None = None
    """Regions that no look saw. The result is NaN there."""

    def result(self, image: torch.Tensor, step: int) -> Array:
        values = super().result(image, step)
        return values if self.no_data is None else np.where(self.no_data, np.nan, values)


@dataclass(frozen=True, kw_only=True)
class GaussianProblem(Problem):
    likelihood: GaussianLikelihood
    noise_unit: float
    """The task's noise level that has σ = 1 in `likelihood`."""
    noise_name: str = "sigma"
    """The field of the task's `noise` that holds that level."""
