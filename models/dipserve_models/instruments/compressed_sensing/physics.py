"""Block and whole-frame compressive cameras."""

import numpy as np
import torch

from ...noise.gaussian import GaussianLikelihood
from ...operators.base import Shape
from ...operators.blocks import BlockMatrix, Blocks, Matrix
from ...problem import GaussianProblem, Problem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
    orthonormal_rows,
)
from ...task import Array, Arrays, Task
from ..arrays import (
    CPU,
    measure,
    measured_values,
    on_device,
    root_mean_square,
    unit_matrix,
)
from .spec import CompressedSensing


def block_camera(sides: Shape, block: Shape, order: str, matrix: Matrix) -> BlockMatrix:
    return BlockMatrix(matrix, Blocks(sides, block, by_columns=order == "F"))


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, CompressedSensing)
    values, measured = measured_values("measurements", arrays["measurements"])
    matrix, peak = unit_matrix(arrays["matrix"], device)
    rows = Matrix(matrix, on_device(measured, device))
    operator = block_camera(spec.shape, spec.block_shape(), spec.order, rows)
    size = root_mean_square(values[measured])
    data = on_device(values / size, device)
    rough = operator.invert(data, 1.0)
    brightness = float(rough.square().mean().sqrt()) or 1.0
    likelihood = GaussianLikelihood(operator, data / brightness, on_device(measured, device))
    unit = size * brightness / (peak * rows.gain)
    return GaussianProblem(
        likelihood=likelihood,
        rough=rough / brightness,
        to_user=lambda image: unit * image[0],
        noise_unit=size * brightness,
    )


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    block = (settings.block,) * 2 if settings.block else image.shape
    blocks, pixels = Blocks(image.shape, block, by_columns=False).output_shape
    matrix = orthonormal_rows(max(1, round(settings.ratio * pixels)), pixels, rng)
    rows = Matrix(on_device(matrix, CPU), on_device(np.ones((blocks, len(matrix)), bool), CPU))
    clean = measure(block_camera(image.shape, block, "C", rows), image[None])
    measurements = clean + sigma * rng.standard_normal(clean.shape)
    fields = {"measurements": measurements, "matrix": matrix, "shape": list(image.shape)}
    if settings.block:
        return {**fields, "block": settings.block}
    return {**fields, "measurements": measurements[0]}
