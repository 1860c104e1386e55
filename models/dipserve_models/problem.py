"""What an instrument hands to a solver. It holds no ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from .noise.curve import Curve
from .noise.gaussian import GaussianLikelihood
from .noise.model import NoiseModel
from .noise.speckle import SpeckleLikelihood
from .task import Array, TaskError

_DIVERGED = 1e6  # Images are of order 1.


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
        if not image.abs().max() < _DIVERGED:
            raise TaskError(
                "instrument",
                f"the reconstruction diverged by step {step}, so the model does not suit this "
                "data. Check the instrument's arrays, and any noise level that is stated.",
            )
        values = self.to_user(image.cpu().numpy().astype(np.float64))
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
    """A change of 1 in the likelihood's data, in the units of the task's. A stated offset has been
    taken off."""
    noise: NoiseModel | None = None
    """In the likelihood's units, where the instrument can tell it without a fit."""
    weighed_for: Curve | None = None
    """The noise, in the task's units, under which each residual has σ = 1 / `noise_unit`; if the
    likelihood weighs its residuals itself."""
    counted: bool = False
    """The measurements may be photon counts."""
    floor: float | None = None
    """The image's value for no light, where it can be no less."""
    blurred: bool = False
    """Most directions of the image are measured, but weakly."""
    coded: bool = False
    """Each measurement sees the whole scene, so the others should predict it."""
    causes: str = "Check the instrument's arrays."
    """Why the data may not fit the model."""

    def with_all_its_light(self, image: torch.Tensor) -> torch.Tensor:
        """Above the floor, and with the flux that was measured."""
        if self.floor is None:
            return image
        likelihood, light = self.likelihood, (image - self.floor).clamp_min(0)
        wanted = likelihood.residual(torch.full_like(image, self.floor)).sum()
        missing = likelihood.residual(light + self.floor).sum()
        return self.floor + light * (wanted / (wanted - missing)).nan_to_num(1).clamp(0.5, 2)


@dataclass(frozen=True, kw_only=True)
class PictureProblem(GaussianProblem):
    """The data is the image plus noise, but for a few lone pixels, which `rough` has filled."""

    noise: NoiseModel = field()

    def observed(self, image: torch.Tensor) -> torch.Tensor:
        """The picture, with `image` where that says nothing."""
        return image + self.likelihood.residual(image)
