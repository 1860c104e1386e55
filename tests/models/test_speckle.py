import numpy as np
import pytest
import torch
from scipy import ndimage

from dipserve_models.noise import speckle_matrix
from dipserve_models.noise.speckle_aperture import ApertureLikelihood
from dipserve_models.noise.speckle_matrix import MatrixLikelihood
from dipserve_models.task import TaskError
from tests.models.helpers import (
    CLASSICAL,
    changed,
    complex_normal,
    relative_error,
    scene,
    simulated,
    solve,
)

REAL, COMPLEX = torch.float64, torch.complex128
DRAFT = {"preset": "draft"}


def gradient(likelihood, power, memory=None):
    d, q = likelihood.terms(power, {} if memory is None else memory)
    return d - q


@pytest.mark.parametrize(
    ("of_matrix", "of_looks"), [(REAL, REAL), (REAL, COMPLEX), (COMPLEX, COMPLEX)]
)
@pytest.mark.parametrize("inverse", ["exact", "newton_schulz"])
def test_the_gradient_agrees_with_autograd(of_matrix, of_looks, inverse, monkeypatch):
    monkeypatch.setattr(speckle_matrix, "_PANEL", 8)
    torch.manual_seed(0)
    matrix, looks = torch.randn(19, 50, dtype=of_matrix), torch.randn(5, 19, dtype=of_looks)
    power = (0.1 + torch.rand(50, dtype=REAL)).requires_grad_()
    variance = 0.3**2 * (2 if looks.is_complex() else 1)
    covariance = ((matrix * power) @ matrix.mH + variance * torch.eye(19, dtype=REAL)).to(of_looks)
    fit = (looks.T.conj() * torch.linalg.solve(covariance, looks.T)).sum().real / 5
    (expected,) = torch.autograd.grad(torch.linalg.slogdet(covariance)[1] + fit, power)
    found = gradient(MatrixLikelihood(matrix, looks, 0.3, inverse), power.detach())
    torch.testing.assert_close(found, expected, rtol=1e-8, atol=1e-10)


def test_newton_schulz_follows_small_steps_and_falls_back_on_large_ones():
    torch.manual_seed(0)
    arguments = torch.randn(20, 50, dtype=REAL), torch.randn(5, 20, dtype=REAL), 0.0
    exact, warm = MatrixLikelihood(*arguments), MatrixLikelihood(*arguments, "newton_schulz")
    power, memory = 0.5 + torch.rand(50, dtype=REAL), {}
    for factor, fallbacks in ((1, 0), (1.02, 0), (5, 1)):
        found = gradient(warm, factor * power, memory)
        assert relative_error(found, gradient(exact, factor * power)) < 1e-3
        assert memory.get("fallbacks", 0) == fallbacks


@pytest.mark.parametrize("sigma", [0.0, 0.2])
def test_the_matrix_free_gradient_agrees_with_the_dense_one(sigma):
    torch.manual_seed(0)
    radius = torch.hypot(torch.fft.fftfreq(9)[:, None], torch.fft.fftfreq(8)).double()
    aperture = (radius < 0.4) * (1 - radius) * torch.exp(3j * radius)
    power = 0.3 + torch.rand(1, 9, 8, dtype=REAL)
    spectra = aperture * torch.fft.fft2(torch.randn(3, 9, 8, dtype=COMPLEX), norm="ortho")
    pixels = torch.eye(72, dtype=COMPLEX).view(72, 9, 8)
    matrix = (aperture * torch.fft.fft2(pixels, norm="ortho"))[:, radius < 0.4].T
    expected = gradient(MatrixLikelihood(matrix, spectra[:, radius < 0.4], sigma), power)
    looks = torch.fft.ifft2(spectra, norm="ortho")
    every_pixel = ApertureLikelihood(looks, aperture, sigma, lattice=9, solver_steps=60)
    assert relative_error(gradient(every_pixel, power), expected) < 1e-6
    assert (
        relative_error(gradient(ApertureLikelihood(looks, aperture, sigma), power), expected) < 0.3
    )


def test_an_off_centre_tapered_aperture_is_estimated():
    truth, frequency = scene(64, 64), np.fft.fftfreq(64)
    taper = np.where(np.abs(frequency) < 0.35, 0.6 + 0.4 * np.cos(frequency * np.pi / 0.35), 0)
    aperture = np.outer(np.roll(taper, 12), taper)
    aperture /= np.sqrt(np.mean(aperture**2))
    speckled = truth * complex_normal(np.random.default_rng(0), 2, 64, 64) / np.sqrt(2)
    looks = np.fft.ifft2(aperture * np.fft.fft2(speckled))
    task = {"instrument": {"kind": "speckle_aperture", "looks": looks}, "reference": truth}
    estimated = solve(task, DRAFT)
    known = solve(changed(task, aperture=np.fft.fftshift(aperture)), DRAFT)
    assert estimated.report["psnr"] > known.report["psnr"] - 0.7
    assert np.mean(estimated.image**2) == pytest.approx(np.mean(np.abs(looks) ** 2), rel=0.05)


def test_one_look_may_come_as_real_and_imaginary_parts():
    task = simulated("speckle_aperture", looks=1)
    look = task["instrument"]["looks"][0]
    parts = changed(task, looks=np.stack([look.real, look.imag], axis=-1))
    np.testing.assert_array_equal(solve(parts, CLASSICAL).image, solve(task, CLASSICAL).image)


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_fringe_image_must_be_demodulated(dtype):
    fringes = (1 + np.cos(np.arange(32) + scene(32, 32))).astype(dtype)
    with pytest.raises(TaskError, match="demodulated"):
        solve({"instrument": {"kind": "speckle_aperture", "looks": fringes}})


def test_amplitude_intensity_and_decibels_give_the_same_scene():
    task = simulated("speckle_image")
    amplitude = task["instrument"]["images"]
    expected = solve(task).image
    intensity = solve(changed(task, images=amplitude**2, quantity="intensity")).image
    decibels = solve(changed(task, images=20 * np.log10(amplitude), quantity="db")).image
    assert relative_error(np.sqrt(intensity), expected) < 0.01
    assert relative_error(10 ** (decibels / 20), expected) < 0.01


def test_looks_and_grain_are_estimated_from_correlated_speckle():
    fields = ndimage.gaussian_filter(
        complex_normal(np.random.default_rng(0), 3, 96, 96), (0, 0.9, 0.9)
    )
    image = np.mean(np.abs(fields) ** 2, axis=0)
    result = solve(
        {"instrument": {"kind": "speckle_image", "images": image, "quantity": "intensity"}}, DRAFT
    )
    assert result.report["looks"] == pytest.approx(3, rel=0.35)
    assert result.report["speckle_grain_pixels"] > 3
    assert result.image.std() < 0.35 * image.std()


def test_a_point_target_keeps_its_peak():
    task = simulated("speckle_image", looks=1)
    images = task["instrument"]["images"].copy()
    images[0, 20, 20] = 100
    assert solve(changed(task, images=images), DRAFT).image[20, 20] == pytest.approx(100, rel=0.05)


def test_negative_intensities_are_refused():
    task = simulated("speckle_image")
    with pytest.raises(TaskError, match="negative"):
        solve(changed(task, images=task["instrument"]["images"] - 0.1, quantity="intensity"))


@pytest.mark.parametrize("kind", ["speckle_image", "speckle_aperture", "speckle_matrix"])
def test_an_all_zero_region_stays_dark(kind):
    truth = scene()
    truth[:, :14] = 0
    result = solve(simulated(kind, truth, ratio=0.5), DRAFT)
    assert result.image[:, 2:10].mean() < 0.15
    assert result.report["psnr"] > 19


def test_repeated_rows_add_nothing_and_break_nothing():
    task = simulated("speckle_matrix", scene(24, 24))
    looks, matrix = task["instrument"]["looks"], task["instrument"]["matrix"]
    doubled = changed(task, looks=np.hstack([looks, looks]), matrix=np.vstack([matrix, matrix]))
    method = {"networks": 1, "steps": 9}
    assert solve(doubled, method).report["psnr"] == pytest.approx(
        solve(task, method).report["psnr"], abs=0.3
    )


def test_identical_looks_count_once():
    task = simulated("speckle_aperture", looks=1)
    result = solve(changed(task, looks=task["instrument"]["looks"].repeat(5, axis=0)))
    np.testing.assert_array_equal(result.image, solve(task).image)
    assert "identical" in result.report["warnings"][0]
