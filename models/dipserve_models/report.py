"""Turns a finished run into its result and report."""

import math
from typing import Any

import numpy as np
import torch

from . import __version__
from .grid import Grid
from .instruments.arrays import root_mean_square
from .problem import Problem
from .scores import score
from .solvers.base import Estimate, Solver
from .state import State
from .task import Array, Arrays, Plan, Reconstruction

_UNEXPLAINED = 2.0
_PLAIN_NOISE = {
    "alpha": 0.0,
    "offset": 0.0,
    "correlation_length": 0.0,
    "outliers": 0,
    "saturated": 0,
}


def conclude(
    plan: Plan,
    grid: Grid,
    arrays: Arrays,
    problem: Problem,
    solver: Solver,
    estimate: Estimate,
    state: State,
) -> Reconstruction:
    image = problem.result(estimate.image, state.step)
    baseline = problem.result(solver.start.image, 0)
    misfit = finite_or_none(estimate.misfit)
    measurements = arrays[plan.task.instrument.measurement_field()]
    warnings = problem.warnings + solver.start.warnings
    if misfit is not None and misfit > _UNEXPLAINED:
        warnings.append(
            f"The image does not explain the data: the misfit is {misfit:.3g}, not about 1. "
            "Check the instrument's arrays and the noise level."
        )
    if state.step < plan.steps:
        warnings.append(f"Finished early, after {state.step} of {plan.steps} steps.")
    device = estimate.image.device
    notes = problem.notes | solver.start.notes
    std = _spread(problem, estimate.image, estimate.std)
    std[np.isnan(image)] = np.nan
    report: dict[str, Any] = {
        **notes,
        "noise": {**_PLAIN_NOISE, "sigma": notes.get("sigma"), **notes.get("noise", {})},
        "grid": grid.described(),
        "expected_rmse": root_mean_square(std[np.isfinite(std)]) if np.any(std > 0) else 0.0,
        "misfit": misfit,
        "misfit_target": None if misfit is None else solver.misfit_target,
        "missing_measurements": int(measurements.size - np.isfinite(measurements).sum()),
        "warnings": warnings,
        "steps": state.step,
        "seconds": state.values["seconds"],
        "stages": [
            {"name": name, "seconds": each} for name, each in state.values["stages"].items()
        ],
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "versions": {
            "dipserve": __version__,
            "torch": str(torch.__version__),
            "numpy": np.__version__,
        },
    }
    if "reference" in arrays:
        reference = np.where(np.isnan(image), np.nan, arrays["reference"].squeeze())
        psnr, ssim = score(image, reference, problem.free_phase)
        report["psnr"], report["ssim"] = finite_or_none(psnr), finite_or_none(ssim)
        report["baseline_psnr"] = finite_or_none(score(baseline, reference, problem.free_phase)[0])
    return Reconstruction(image, std.astype(image.real.dtype), baseline, report)


def finite_or_none(number: torch.Tensor | float | None) -> float | None:
    return None if number is None or not math.isfinite(number) else float(number)


def _spread(problem: Problem, image: torch.Tensor, std: torch.Tensor) -> Array:
    """The error bar in the user's units: how far the result moves with each channel's."""
    centre, bars = (each.cpu().numpy().astype(np.float64) for each in (image, std))
    moves = []
    for channel in np.eye(len(centre)).reshape(len(centre), -1, *[1] * (centre.ndim - 1)):
        above, below = (problem.to_user(centre + sign * channel * bars) for sign in (1, -1))
        moves.append(np.abs(above - below) / 2)
    spread: Array = np.hypot.reduce(moves)
    return spread
