"""Ordinary cameras: blur, binning and missing pixels."""

import math

import numpy as np
import torch
from scipy import ndimage

from ...noise.gaussian import GaussianLikelihood
from ...problem import GaussianProblem, Problem
from ...simulation import Acquisition, Fields, Rng
from ...task import Array, Arrays, Task
from ..arrays import (
    CPU,
    fill_gaps,
    is_set,
    measure,
    measured_values,
    on_device,
    root_mean_square,
)
from .optics import Optics
from .psf import clean_psf
from .spec import Camera, picture_grid


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, Camera)
    grid = picture_grid(arrays["image"].shape)
    valid = grid.channels_first(is_set(arrays["valid"])) if "valid" in arrays else True
    values, measured = measured_values("image", grid.channels_first(arrays["image"]), valid)
    psf = clean_psf(arrays["psf"]) if "psf" in arrays else None
    seen = on_device(measured, device)
    optics = Optics(psf, spec.downsample, seen)

    # Every stage keeps a constant, so an offset can be taken out before single precision.
    offset = values[measured].mean()
    unit = root_mean_square(values[measured] - offset)
    values = measured * (values - offset) / unit
    filled = np.stack(list(map(fill_gaps, values, measured)))
    if spec.downsample > 1:
        zoom = [1] + [spec.downsample] * len(grid.sides)
        filled = ndimage.zoom(filled, zoom, mode="reflect", grid_mode=True)
    return GaussianProblem(
        likelihood=GaussianLikelihood(
            optics.operator, optics.gain * on_device(values, device), seen
        ),
        rough=on_device(optics.mirrored(filled), device),
        to_user=lambda image: grid.laid_out(offset + unit * image[optics.window]),
        noise_unit=unit / optics.gain,
    )


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    """Beyond its edges, the scene is the image mirrored."""
    factor, fields = settings.downsample, {}
    image = image[tuple(slice(n - n % factor) for n in image.shape[:2])]
    if settings.blur:
        reach = min(math.ceil(3 * settings.blur), (min(image.shape[:2]) - 1) // 2)
        profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / settings.blur) ** 2)
        fields["psf"] = np.outer(profile, profile) / profile.sum() ** 2
    grid = picture_grid(image.shape)
    scene = grid.channels_first(image)
    seen = on_device(np.ones((len(scene), *(n // factor for n in grid.sides)), bool), CPU)
    optics = Optics(fields.get("psf"), factor, seen)
    binned = grid.laid_out(measure(optics.operator, optics.mirrored(scene)) / optics.gain)
    noisy = binned + sigma * rng.standard_normal(binned.shape)
    return {"image": noisy, "downsample": factor, **fields, "reference": image}
