"""Coherent imaging: a dense matrix, a Fourier aperture, or detected images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from ..classical.speckle_statistics import estimate_aperture, speckle_contrast
from ..likelihoods.speckle import DetectedLikelihood, SpeckleLikelihood
from ..likelihoods.speckle_aperture import ApertureLikelihood
from ..likelihoods.speckle_matrix import MatrixLikelihood
from ..task import Array, Arrays, Task, TaskError
from ..task.instruments.speckle import SpeckleImage, SpeckleMatrix
from .problem import (
    Problem,
    calibration_values,
    fill_gaps,
    measured_values,
    on_device,
    root_mean_square,
    unit_matrix,
)

_NEPERS_PER_DB = np.log(10) / 10
_WIDEST_SPECKLE_DB = 11.0  # One complex look spreads by 5.6 dB, and one real look by 9.6.
_DISPLAY_SPREAD = 0.05


@dataclass(frozen=True, kw_only=True)
class SpeckleProblem(Problem):
    """Images are amplitudes."""

    likelihood: SpeckleLikelihood
    imaged: bool
    """The baseline is a picture of the scene, in which point targets can be found."""


def build_matrix(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, method = task.instrument, task.method
    assert isinstance(spec, SpeckleMatrix)
    looks, measured, warnings = _distinct_looks("looks", arrays["looks"])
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
    if method.preset == "paper" and method.kind != "classical":
        matrix, columns = (
            x.to(torch.promote_types(x.dtype, torch.float64)) for x in (matrix, columns)
        )
    inverse = getattr(method, "inverse", "exact")
    likelihood = MatrixLikelihood(matrix, columns, sigma / size, inverse)
    average = likelihood.back_projected().mean(0).float().view(1, *spec.shape)
    return SpeckleProblem(
        baseline=average / average.square().mean().sqrt(),
        to_user=lambda image: size / peak * image[0],
        notes=_notes(likelihood, sigma, estimated=False),
        warnings=warnings,
        likelihood=likelihood,
        imaged=False,
    )


def build_aperture(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    looks, measured, warnings = _distinct_looks("looks", arrays["looks"])
    if np.abs(looks.imag).max() <= 1e-6 * np.abs(looks.real).max():
        raise TaskError(
            "instrument.looks",
            "has no imaginary part, so it is no complex field. A recorded fringe image must be "
            "demodulated first; for detected images, use speckle_image.",
        )
    size = root_mean_square(looks)
    looks = looks / size
    sigma = None if task.noise.sigma is None else task.noise.sigma / size
    if "aperture" in arrays:
        aperture = np.fft.ifftshift(calibration_values("aperture", arrays["aperture"])) * 1.0
        sigma = _noise_outside(looks, aperture) if sigma is None else sigma
    else:
        aperture = estimate_aperture(looks, sigma or 0.0)
    gain = root_mean_square(aperture)
    aperture = np.where(np.abs(aperture) > 1e-3 * np.abs(aperture).max(), aperture / gain, 0)
    likelihood = ApertureLikelihood(
        on_device(looks, device), on_device(aperture, device), sigma or 0.0
    )
    intensity, seen, empty = _mean_intensity(np.abs(looks) ** 2, measured)
    likelihood.weight = on_device(seen * 1.0, device)[None]
    return SpeckleProblem(
        baseline=on_device(np.sqrt(intensity), device)[None],
        to_user=lambda image: size / gain * image[0] * ~empty,
        notes=_notes(
            likelihood, size * (sigma or 0.0), task.noise.sigma is None and sigma is not None
        ),
        warnings=warnings,
        likelihood=likelihood,
        imaged=True,
    )


def build_image(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, SpeckleImage)
    given = arrays["images"]
    values, measured, warnings = _distinct_looks("images", given)
    exponent = {"amplitude": 2.0, "intensity": 1.0, "db": _NEPERS_PER_DB}[spec.quantity]
    if spec.quantity == "db":
        peak = values[measured].max()
        # On a scale this gentle, the contrast is that of the decibels themselves.
        gentle = np.exp(
            (values[0] - peak) / 1000, where=measured[0], out=np.full(given.shape[1:], np.nan)
        )
        spread = 1000 * np.median(speckle_contrast(gentle)[0]) ** 0.5
        if spec.looks is None and spread > _WIDEST_SPECKLE_DB:
            exponent = _DISPLAY_SPREAD / spread
            warnings.append(
                "The values vary too much to be decibels of speckle, so they were taken for a "
                "logarithmic display scale, and averaged on that scale."
            )
        intensities = np.exp(exponent * np.minimum(values - peak, 0)) * measured
    elif values.min() < 0:
        raise TaskError(
            "instrument.images",
            f"found negative values, down to {values.min():.3g}, which no {spec.quantity} has. If "
            "they are decibels, set quantity to db; if a background was subtracted, add it back.",
        )
    else:
        peak = values.max()
        intensities = (values / peak) ** exponent
    intensity, seen, empty = _mean_intensity(intensities, measured)
    variance, independence = speckle_contrast(np.where(seen, intensity, np.nan))
    if spec.looks is None:
        looks = float(1 / np.median(variance[seen]))
        weight = seen / (variance * looks)
    else:
        looks, weight = spec.looks * len(values), seen * 1.0
    mean = intensity.mean()
    tensor = on_device(intensity / mean, device)[None]
    likelihood = DetectedLikelihood(tensor, on_device(weight, device)[None], looks, independence)

    def to_user(image: Array) -> Array:
        power = mean * image[0] ** 2
        if spec.quantity == "db":
            return np.asarray(peak + np.log(np.maximum(power, 1e-30)) / exponent)
        return np.asarray(peak * power ** (1 / exponent) * ~empty)

    notes = {**_notes(likelihood, None, estimated=False), "looks_estimated": spec.looks is None}
    return SpeckleProblem(
        baseline=tensor.sqrt(),
        to_user=to_user,
        notes=notes,
        warnings=warnings,
        likelihood=likelihood,
        imaged=True,
    )


def _distinct_looks(name: str, given: Array) -> tuple[Array, Array, list[str]]:
    """A repeated look is no new evidence, and counting it would pass speckle off as detail."""
    looks, measured = measured_values(name, given)
    if not looks.any():
        raise TaskError(f"instrument.{name}", "is zero everywhere.")
    first = {look.tobytes(): index for index, look in enumerate(looks) if look.any()}
    kept = sorted(first.values())
    if len(kept) == len(looks):
        return looks, measured, []
    warning = f"Only {len(kept)} of the {len(looks)} looks count; the rest are identical or empty."
    return looks[kept], measured[kept], [warning]


def _mean_intensity(intensities: Array, measured: Array) -> tuple[Array, Array, Array]:
    """The multilook average with its gaps filled, where it was seen, and regions that are all
    zero, such as the margin of a radar swath."""
    counts = measured.sum(axis=0)
    intensity = intensities.sum(axis=0) / np.maximum(counts, 1)
    empty = ndimage.binary_opening((intensity == 0) & (counts > 0), np.ones((3, 3)))
    seen = (counts > 0) & ~empty
    return fill_gaps(intensity, seen), seen, empty


def _noise_outside(looks: Array, aperture: Array) -> float:
    """What the aperture blocks can only be additive noise."""
    blocked = np.abs(aperture) < 1e-3 * np.abs(aperture).max()
    if not blocked.any():
        return 0.0
    power = np.abs(np.fft.fft2(looks, norm="ortho")) ** 2
    outside = power[:, blocked].mean()
    if outside > 1.5 * power[:, ~blocked].mean():
        raise TaskError(
            "instrument.aperture",
            "the looks are stronger outside the aperture than inside. It must be centred, with "
            "zero frequency in the middle; or leave it out to have it estimated.",
        )
    return float(np.sqrt(outside / 2))


def _notes(likelihood: SpeckleLikelihood, sigma: float | None, estimated: bool) -> dict[str, Any]:
    return {
        "sigma": sigma,
        "sigma_estimated": estimated,
        "looks": likelihood.looks,
        "speckle_grain_pixels": 1 / likelihood.independence,
    }
