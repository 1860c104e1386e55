"""Complex looks through a Fourier aperture: holography and radar."""

import numpy as np
import torch
from scipy import ndimage

from ...noise import speckle_spectrum as spectra
from ...noise.speckle_statistics import shared_part
from ...problem import Problem
from ...simulation import Acquisition, Fields, Rng, complex_normal, frequency_radius, speckled
from ...task import Array, Arrays, Task, TaskError
from ...trust.speckle_check import check_aperture, check_sigma
from ..arrays import calibration_values, root_mean_square
from ..looks import Coverage, Multilook, distinct_looks, footprints
from ..registration import find_shifts, shifted
from .views import blend, filtered, through_aperture

_LOUD_NOISE = 0.02  # Of the looks' power.
_WORTH_WHITENING = 0.9  # The grain after it, over that before.
_BLUR_REACH = 7


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    looks, measured, warnings = distinct_looks("looks", arrays["looks"])
    if np.abs(looks.imag).max() <= 1e-6 * np.abs(looks.real).max():
        raise TaskError(
            "instrument.looks",
            "has no imaginary part, so it is no complex field. A recorded fringe image must be "
            "demodulated first; for detected images, use speckle_image.",
        )
    valid = footprints(looks, measured)
    size, sigma = root_mean_square(looks[valid]), task.noise.sigma
    looks = looks / size
    if sigma:
        check_sigma(sigma, size / 2**0.5, valid.sum())
    noise = None if sigma is None else 2 * (sigma / size) ** 2
    aperture, gain, floor, wraps = None, 1.0, noise or 0.0, False
    if "aperture" in arrays:
        aperture = np.fft.ifftshift(calibration_values("aperture", arrays["aperture"])) * 1.0
        gain = root_mean_square(aperture)
        aperture = np.where(np.abs(aperture) > 1e-3 * np.abs(aperture).max(), aperture / gain, 0)
        lag_one = np.fft.ifft2(np.abs(aperture) ** 2)[[1, 0], [0, 1]]
        looks = spectra.without_drift(looks, np.angle(lag_one))
        outside, wraps = spectra.outside_aperture(looks, aperture == 0)
        outside /= valid.mean()
        check_aperture(looks, valid, aperture, outside)
        noise = outside if noise is None else noise
        looks = through_aperture(looks, aperture, noise > _LOUD_NOISE) * valid
        floor = noise * (np.mean(aperture != 0) if noise > _LOUD_NOISE else 1)
    else:
        looks = spectra.without_drift(looks)
        noise = spectra.noise_floor(looks) if noise is None else noise

    shifts = find_shifts(np.abs(looks) ** 2, valid)
    looks = shifted(looks, shifts)
    coverage = Coverage.of(shifted(valid, shifts), measured)
    intensities = np.abs(looks) ** 2
    average = coverage.average(intensities)
    intensity, correlation, kernel = _whitened(looks, average, coverage)
    coherence = float(shared_part(coverage.between_looks(intensities), 1.0))
    multilook = Multilook(
        coverage=coverage,
        measured=average,
        intensity=intensity,
        looks=coverage.independent_looks(coherence),
        correlation=correlation,
        floor=float(floor),
        blur=None if aperture is None else _blur(aperture, kernel),
        wraps=wraps,
        step_scale=2.0,
    )
    notes = {
        "sigma": None if noise is None else size * float(noise / 2) ** 0.5,
        "sigma_estimated": sigma is None and noise is not None,
        "look_shifts": shifts.tolist(),
    }
    return multilook.problem(lambda power: size / gain * np.sqrt(power), notes, warnings, device)


def _whitened(looks: Array, average: Array, coverage: Coverage) -> tuple[Array, Array, Array]:
    """The intensity to despeckle, its speckle's correlation, and the filter behind most of it."""
    correlation = spectra.speckle_correlation(looks)
    kernel = spectra.whitening_filter(spectra.power_spectrum(spectra.levelled(looks)))
    sharp = filtered(looks, kernel) * coverage.valid
    finer = spectra.speckle_correlation(sharp)
    if finer.sum() > _WORTH_WHITENING * correlation.sum():
        return average, correlation, np.ones((1, 1))
    inner = ndimage.minimum_filter(coverage.valid, (1, 3, 3), mode="constant")
    whole = (inner == coverage.valid).all(axis=0)
    intensity, share = blend(average, coverage.average(np.abs(sharp) ** 2), whole, coverage)
    used = share[coverage.counts > 0].mean()
    return (
        intensity,
        correlation + used * (finer - correlation),
        kernel if used > 0.5 else np.ones((1, 1)),
    )


def _blur(aperture: Array, kernel: Array) -> Array:
    """How a point's power spreads."""
    spread = np.fft.ifft2(np.abs(aperture * np.fft.fft2(kernel, aperture.shape)) + 0j)
    power = np.abs(spectra.around_origin(spread, _BLUR_REACH)) ** 2
    return np.asarray(power / power.sum())


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    aperture = (frequency_radius(image.shape) <= 0.4).astype(np.float32)
    spectra = np.fft.fft2(speckled(image, settings.looks or 4, rng))
    looks = np.fft.ifft2(np.fft.ifftshift(aperture) * spectra)
    looks += sigma * complex_normal(looks.shape, rng)
    return {"looks": looks.astype(np.complex64), "aperture": aperture}
