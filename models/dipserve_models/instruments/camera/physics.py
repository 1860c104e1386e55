"""Ordinary cameras: blur, binning and missing pixels."""

import math

import numpy as np
import torch
from scipy import ndimage

from ...noise.gaussian import GaussianLikelihood
from ...problem import GaussianProblem, PictureProblem, Problem
from ...simulation import Acquisition, Fields, Rng
from ...task import Array, Arrays, Task, TaskError
from ..arrays import (
    CPU,
    is_set,
    measure,
    measured_values,
    on_device,
)
from .detector import read_detector
from .optics import Optics, point_image
from .psf import clean_psf
from .spec import Camera, picture_grid


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, Camera)
    grid, factor = picture_grid(arrays["image"].shape), spec.downsample
    valid = grid.channels_first(is_set(arrays["valid"])) if "valid" in arrays else True
    values, measured = measured_values("image", grid.channels_first(arrays["image"]), valid)
    psf = clean_psf(arrays["psf"]) if "psf" in arrays else None
    picture = read_detector(values, measured, task.noise, point_image(psf, factor))
    seen = on_device(picture.measured, device)
    optics = Optics(psf, factor, seen)
    likelihood = GaussianLikelihood(
        optics.operator,
        optics.gain * on_device(picture.values * picture.measured, device),
        seen,
        saturated=on_device(picture.saturated, device) if picture.saturated.any() else None,
    )
    rough = picture.values
    if factor > 1:
        rough = ndimage.zoom(
            rough, [1] + [factor] * len(grid.sides), mode="reflect", grid_mode=True
        )
    nonnegative = picture.is_counted if spec.nonnegative is None else spec.nonnegative
    light = picture.values[picture.measured] - picture.darkness
    if nonnegative and light.mean() < -0.5 * light.std():
        raise TaskError(
            "noise.offset" if task.noise.offset else "instrument.nonnegative",
            "makes most of the picture darker than no light at all. State the detector's offset, "
            "or set nonnegative to false.",
        )
    gaps = ~picture.measured
    lone = (
        gaps.mean() < 0.02 and not ndimage.minimum_filter(gaps, (1, *[2] * len(grid.sides))).any()
    )
    return (PictureProblem if psf is None and factor == 1 and lone else GaussianProblem)(
        likelihood=likelihood,
        rough=on_device(optics.mirrored(rough), device),
        to_user=lambda image: grid.laid_out(picture.zero + picture.unit * image[optics.window]),
        noise_unit=picture.unit / optics.gain,
        noise=picture.noise.rescaled(0, optics.gain),
        blurred=psf is not None,
        floor=picture.darkness if nonnegative else None,
        notes=picture.notes,
        warnings=picture.warnings,
        causes="Is psf this picture's blur, on the result's grid? Is downsample right?",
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
