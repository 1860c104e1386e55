"""What an instrument hands to a solver. It holds no ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from ..classical.sparse_fit import SparseFit, sparse_fit
from ..likelihoods.gaussian import GaussianLikelihood
from ..task import Array, TaskError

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


def measured_values(name: str, array: Array, valid: Array | bool = True) -> tuple[Array, Array]:
    """The values in double precision with 0 where nothing was measured, and where something was."""
    finite = np.isfinite(array)
    if not finite.any():
        raise TaskError(f"instrument.{name}", "holds no finite value, only NaN or infinity.")
    measured = finite & valid
    if not measured.any():
        raise TaskError(f"instrument.{name}", "no finite value is marked as measured or valid.")
    return np.where(measured, array, 0).astype(np.result_type(array, np.float64)), measured


def calibration_values(name: str, array: Array) -> Array:
    """Arrays that describe the instrument must be whole."""
    if not np.isfinite(array).all():
        raise TaskError(f"instrument.{name}", "holds NaN or infinity; only measurements may.")
    if not array.any():
        raise TaskError(f"instrument.{name}", "is zero everywhere, so nothing was measured.")
    return array


def is_set(array: Array) -> Array:
    """Reads a mask: non-zero and not NaN."""
    marked: Array = np.isfinite(array) & (array != 0)
    return marked


def root_mean_square(values: Array) -> float:
    """Safe for any scale, and 1 for all zeros."""
    peak = float(np.abs(values).max())
    return peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if peak else 1.0


def on_device(array: Array, device: torch.device) -> torch.Tensor:
    dtype = {"b": np.bool_, "c": np.complex64}.get(array.dtype.kind, np.float32)
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(device)


def as_channels(field: torch.Tensor, real: bool) -> torch.Tensor:
    """(n, H, W) complex to n real channels, or to 2n with the imaginary parts last."""
    return field.real if real else torch.cat([field.real, field.imag])


def as_field(image: torch.Tensor, real: bool) -> torch.Tensor:
    return image if real else torch.complex(*image.chunk(2))


def fill_gaps(values: Array, measured: Array) -> Array:
    """Fills an (H, W) image smoothly from the nearest measured pixels."""
    if measured.all() or not measured.any():
        return values
    nearest = ndimage.distance_transform_edt(~measured, return_distances=False, return_indices=True)
    return np.where(measured, values, ndimage.gaussian_filter(values[tuple(nearest)], 1.5))


def unit_matrix(matrix: Array, device: torch.device) -> tuple[torch.Tensor, float]:
    """The matrix in single precision, and what it was divided by to be safe there."""
    peak = float(
        np.max([np.abs(rows * 1.0).max() for rows in np.array_split(matrix, min(64, len(matrix)))])
    )
    calibration_values("matrix", np.array(peak))
    if 1e-6 < peak < 1e6:  # Spares a copy of what may be gigabytes.
        return on_device(matrix.view(np.uint8) if matrix.dtype == bool else matrix, device), 1.0
    return on_device(matrix / np.float64(peak), device), peak
