"""Coherent looks through a dense matrix."""

import numpy as np
import torch

from ...noise.speckle_matrix import MatrixLikelihood
from ...problem import Problem, SpeckleProblem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
    complex_normal,
    orthonormal_rows,
    speckled,
)
from ...task import Array, Arrays, Task, TaskError
from ...trust.speckle_check import check_matrix, check_sigma
from ..arrays import on_device, root_mean_square, unit_matrix
from ..looks import distinct_looks
from .spec import SpeckleMatrix


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, method = task.instrument, task.method
    assert isinstance(spec, SpeckleMatrix)
    looks, measured, warnings = distinct_looks("looks", arrays["looks"])
    matrix, peak = unit_matrix(arrays["matrix"], device)
    # All looks share one covariance, so a gap costs its whole look or its whole row.
    whole_looks, whole_rows = measured.all(axis=1), measured.all(axis=0)
    if not whole_looks.any() and not whole_rows.any():
        raise TaskError("instrument.looks", "every look and every measurement holds a NaN.")
    if whole_looks.mean() >= whole_rows.mean():
        looks = looks[whole_looks]
    else:
        looks, matrix = looks[:, whole_rows], matrix[on_device(np.asarray(whole_rows), device)]
    size = root_mean_square(looks) * float(len(matrix) ** 0.5 / matrix.norm(dim=1).norm())
    columns, sigma = on_device(looks / size, device), task.noise.sigma or 0.0
    check_sigma(sigma, root_mean_square(looks) / (1 + np.iscomplexobj(looks)) ** 0.5, looks.size)
    if method.preset == "paper" and method.kind != "classical":
        matrix, columns = (
            x.to(torch.promote_types(x.dtype, torch.float64)) for x in (matrix, columns)
        )
    inverse = getattr(method, "inverse", "exact")
    likelihood = MatrixLikelihood(matrix, columns, sigma / size, inverse)
    check_matrix(likelihood, spec.shape)
    average = likelihood.back_projected().mean(0).float().view(1, *spec.shape)
    return SpeckleProblem(
        rough=average / average.square().mean().sqrt(),
        to_user=lambda image: size / peak * image[0],
        notes={
            "sigma": sigma,
            "sigma_estimated": False,
            "looks": likelihood.looks,
            "speckle_grain_pixels": 1.0,
        },
        warnings=warnings,
        likelihood=likelihood,
    )


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    matrix = orthonormal_rows(max(1, round(settings.ratio * image.size)), image.size, rng)
    scenes = speckled(image, settings.looks or 50, rng).reshape(-1, image.size)
    parts = [part.astype(np.float32) @ matrix.T for part in (scenes.real, scenes.imag)]
    looks = parts[0] + 1j * parts[1] + sigma * complex_normal(parts[0].shape, rng)
    return {"looks": looks.astype(np.complex64), "matrix": matrix, "shape": list(image.shape)}
