"""Block and whole-frame compressive cameras."""

import math

import numpy as np
import torch

from ...geometry import local_mean
from ...noise.gaussian import GaussianLikelihood
from ...noise.model import stated_curve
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
from ...trust.data_check import unexplained
from ...trust.roughness import is_as_good_as_shuffled, roughness, smoothest
from ..arrays import (
    CPU,
    measure,
    measured_values,
    on_device,
    root_mean_square,
    unit_matrix,
)
from .spec import CompressedSensing

_CAUSES = (
    "Is matrix the one that made them, with its rows in their order? Are shape, block and order "
    "right? If the scene may be empty, state noise.sigma."
)


def block_camera(sides: Shape, block: Shape, order: str, matrix: Matrix) -> BlockMatrix:
    return BlockMatrix(matrix, Blocks(sides, block, by_columns=order == "F"))


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, CompressedSensing)
    values, measured = measured_values("measurements", arrays["measurements"])
    offset, seen = task.noise.offset or 0.0, on_device(measured, device)
    values = measured * (values - offset)
    matrix, peak = unit_matrix(arrays["matrix"], device)
    rows, block = Matrix(matrix, seen), spec.block_shape()
    cameras = {order: block_camera(spec.shape, block, order, rows) for order in "CF"}
    size = root_mean_square(values[measured])
    data = on_device(values / size, device)
    # One square is as smooth when it is transposed.
    one_square = len(data) == 1 and block[0] == block[1] and block == spec.shape
    tried = [spec.order] if spec.order else ["C"] if one_square else ["C", "F"]
    images = {order: smoothest(cameras[order], data) for order in tried}
    # Rows are the usual order, and stay unless columns are smoother by more than chance.
    handicaps = {"C": 1.0, "F": 1 + 1.5 / math.prod(spec.shape) ** 0.5}
    order = min(tried, key=lambda each: handicaps[each] * roughness(local_mean(images[each], 3)))
    curve = stated_curve(task.noise)
    sigma = float(curve.at(values[measured] + offset).mean()) ** 0.5 / size if curve else 0.0
    wide = len(matrix) <= matrix.shape[1]
    if wide and is_as_good_as_shuffled(cameras[order], data, seen, images[order], sigma):
        raise unexplained("in any other order they would make as good an image", _CAUSES)
    rough = cameras[order].invert(data, 1.0)
    brightness = float(rough.square().mean().sqrt()) or 1.0
    likelihood = GaussianLikelihood(cameras[order], data / brightness, seen)
    unit, counted = size * brightness / (peak * rows.gain), bool(matrix.min() >= 0)
    return GaussianProblem(
        likelihood=likelihood,
        rough=rough / brightness,
        to_user=lambda image: unit * image[0],
        noise_unit=size * brightness,
        counted=counted,
        floor=0.0 if counted and task.noise.alpha else None,
        causes=_CAUSES,
        notes={"order": order},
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
