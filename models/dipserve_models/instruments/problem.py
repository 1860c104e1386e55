"""What an instrument hands to a solver. It holds no ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ..classical.sparse_fit import SparseFit, sparse_fit
from ..likelihoods.gaussian import GaussianLikelihood
from ..likelihoods.speckle import SpeckleLikelihood
from ..task import Array

_CONTRADICTION = 3.5


@dataclass(frozen=True, kw_only=True)
class Problem:
    baseline: torch.Tensor
    """The classical estimate. Like every image here it is real, (channels, H, W), of order 1."""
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
    """Images are amplitudes."""

    likelihood: SpeckleLikelihood
    imaged: bool
    """The baseline is a picture of the scene, in which point targets can be found."""


@dataclass(frozen=True, kw_only=True)
class GaussianProblem(Problem):
    likelihood: GaussianLikelihood
    fit: SparseFit


def gaussian_problem(
    likelihood: GaussianLikelihood,
    rough: torch.Tensor,
    to_user: Callable[[Array], Array],
    noise: float | None,
    noise_unit: float,
    noise_name: str = "sigma",
) -> GaussianProblem:
    """`noise` is as the task states it; `noise_unit` is its value for σ = 1 in `likelihood`."""
    fit = sparse_fit(likelihood, rough, None if noise is None else min(noise / noise_unit, 1e3))
    estimate = fit.estimated_sigma * noise_unit
    warnings = []
    if noise and not 1 / _CONTRADICTION < estimate / noise < _CONTRADICTION:
        effect = "too smooth" if noise > estimate else "noisy, unless that is fine detail"
        warnings.append(
            f"The data contradicts {noise_name} = {noise:.3g}: it suggests about {estimate:.3g}. "
            f"The image may be {effect}. Leave {noise_name} out to have it estimated."
        )
    notes = {noise_name: estimate if noise is None else noise, "sigma_estimated": noise is None}
    return GaussianProblem(
        baseline=fit.image,
        to_user=to_user,
        notes={"sigma": None, **notes},
        warnings=warnings,
        likelihood=likelihood,
        fit=fit,
    )
