"""Detected speckle images: amplitude, intensity, decibels or a display's grey values."""

import numpy as np
import torch

from ...noise.speckle_statistics import shared_part, speckle_contrast
from ...problem import Problem
from ...simulation import Acquisition, Fields, Rng, complex_normal, speckled
from ...task import Array, Arrays, Task, TaskError
from ...trust.speckle_check import check_sigma, doubt_looks
from ..looks import Coverage, Multilook, distinct_looks, footprints
from ..registration import find_shifts, shifted
from .scales import Scale, to_intensities
from .spec import SpeckleImage

_NEARLY_INDEPENDENT = 1.5
# A viewer's plainest parts hold the detector's noise, which is finer than the tissue's speckle.
_TISSUE_CORRELATION = np.outer([0.2, 1, 0.2], [0.2, 1, 0.2])


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, sigma = task.instrument, task.noise.sigma
    assert isinstance(spec, SpeckleImage)
    values, measured, warnings = distinct_looks("images", arrays["images"])
    valid = footprints(values, measured)
    scale = to_intensities(values, valid, spec.quantity)
    if scale.unit is None:
        _refuse_physical_fields(spec, sigma)
        if spec.quantity == "db":
            warnings.append(
                "The values vary too much to be decibels of speckle, so they were taken for a "
                "display scale, as with quantity: display."
            )
    shifts = find_shifts(scale.intensities, valid)
    intensities = shifted(scale.intensities, shifts)
    coverage = Coverage.of(shifted(valid, shifts), measured)
    intensity = coverage.average(intensities)
    looks, correlation = _count_looks(intensities, intensity, coverage, spec.looks, warnings)
    if scale.unit is None and correlation.sum() < _TISSUE_CORRELATION.sum():
        correlation = _TISSUE_CORRELATION
    multilook = Multilook(
        coverage=coverage,
        measured=intensity,
        intensity=intensity,
        looks=looks,
        correlation=correlation,
        floor=_noise_floor(scale, sigma, intensity),
    )
    notes = {
        "sigma": sigma,
        "sigma_estimated": False,
        "looks_estimated": spec.looks is None,
        "look_shifts": shifts.tolist(),
    }
    return multilook.problem(scale.restore, notes, warnings, device)


def _refuse_physical_fields(spec: SpeckleImage, sigma: float | None) -> None:
    for field, stated in (("instrument.looks", spec.looks), ("noise.sigma", sigma)):
        if stated:
            reason = (
                "" if spec.quantity == "display" else ", and these vary too much to be decibels"
            )
            raise TaskError(
                field, f"means nothing for a display's grey values{reason}. Leave it out."
            )


def _noise_floor(scale: Scale, sigma: float | None, intensity: Array) -> float:
    if not sigma or scale.unit is None:
        return 0.0
    if scale.subtracted:
        raise TaskError(
            "noise.sigma",
            "the images hold negative values, so their noise has been subtracted already. "
            "Leave sigma out.",
        )
    check_sigma(sigma, scale.unit * float(intensity.mean() / 2) ** 0.5, intensity.size)
    return 2 * (sigma / scale.unit) ** 2


def _count_looks(
    intensities: Array,
    average: Array,
    coverage: Coverage,
    stated: float | None,
    warnings: list[str],
) -> tuple[Array, Array]:
    """The independent looks in each pixel of the average, and their speckle's correlation."""
    counts = coverage.counts
    usual = int(np.bincount(counts[counts > 0]).argmax())
    variance, correlation = speckle_contrast(np.where(counts == usual, average, np.nan))
    typical = float(np.median(variance))
    between = coverage.between_looks(intensities)
    if stated:
        independent = coverage.independent_looks(float(shared_part(between, 1 / stated)))
        warnings += doubt_looks(stated, between or typical)
        return stated * independent, correlation
    if abs(np.log(typical * usual / max(between, 1e-30))) < np.log(_NEARLY_INDEPENDENT):
        # What differs from look to look holds none of the scene's texture.
        return counts * typical / (variance * between), correlation
    independent = coverage.independent_looks(1 - between / (typical + between * (1 - 1 / usual)))
    return independent / independent[counts == usual].mean() / variance, correlation


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    fields = speckled(image, settings.looks or 4, rng)
    fields += sigma * complex_normal(fields.shape, rng)
    return {"images": np.abs(fields), "quantity": "amplitude"}
