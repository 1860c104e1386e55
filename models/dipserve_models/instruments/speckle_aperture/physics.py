"""Complex looks through a Fourier aperture: holography and radar."""

import numpy as np
import torch

from ...noise.speckle_aperture import ApertureLikelihood
from ...noise.speckle_statistics import estimate_aperture
from ...problem import Problem, SpeckleProblem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
    complex_normal,
    frequency_radius,
    speckled,
)
from ...task import Array, Arrays, Task, TaskError
from ..arrays import calibration_values, on_device, root_mean_square
from ..looks import distinct_looks, mean_intensity, speckle_notes


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    looks, measured, warnings = distinct_looks("looks", arrays["looks"])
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
    intensity, seen, empty = mean_intensity(np.abs(looks) ** 2, measured)
    likelihood.weight = on_device(seen * 1.0, device)[None]
    return SpeckleProblem(
        rough=on_device(np.sqrt(intensity), device)[None],
        to_user=lambda image: size / gain * image[0] * ~empty,
        notes=speckle_notes(
            likelihood, size * (sigma or 0.0), task.noise.sigma is None and sigma is not None
        ),
        warnings=warnings,
        likelihood=likelihood,
        imaged=True,
    )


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


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    aperture = (frequency_radius(image.shape) <= 0.4).astype(np.float32)
    spectra = np.fft.fft2(speckled(image, settings.looks or 4, rng))
    looks = np.fft.ifft2(np.fft.ifftshift(aperture) * spectra)
    looks += sigma * complex_normal(looks.shape, rng)
    return {"looks": looks.astype(np.complex64), "aperture": aperture}
