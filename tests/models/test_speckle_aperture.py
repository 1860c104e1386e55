"""Complex looks, as radar and OCT record them."""

import numpy as np
import pytest

from dipserve_models.task import TaskError
from tests.models.helpers import (
    CLASSICAL,
    changed,
    complex_normal,
    scene,
    simulated,
    solve,
)
from tests.models.speckle_scenes import (
    QUICK,
    band,
    equivalent_looks,
    fields,
    radar,
    through,
)

DRAFT = {"preset": "draft"}


def test_an_off_centre_tapered_aperture_is_estimated():
    truth, frequency = scene(64, 64), np.fft.fftfreq(64)
    taper = np.where(np.abs(frequency) < 0.35, 0.6 + 0.4 * np.cos(frequency * np.pi / 0.35), 0)
    aperture = np.outer(np.roll(taper, 12), taper)
    aperture /= np.sqrt(np.mean(aperture**2))
    speckled = truth * complex_normal(np.random.default_rng(0), 2, 64, 64) / np.sqrt(2)
    looks = np.fft.ifft2(aperture * np.fft.fft2(speckled))
    task = {"instrument": {"kind": "speckle_aperture", "looks": looks}, "reference": truth}
    estimated = solve(task, QUICK)
    known = solve(changed(task, aperture=np.fft.fftshift(aperture)), QUICK)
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


@pytest.mark.parametrize("thermal", [False, True])
def test_a_dark_region_keeps_its_mean_up_to_the_edge(thermal):
    power = np.ones((160, 160))
    power[:80] = 0 if thermal else 0.01
    aperture = np.outer(band(160, 0.85, 0.75), band(160, 0.85, 0.75))
    looks = through(aperture, fields(power)) + thermal * fields(0.01 + 0 * power, seed=1)
    looks = looks[:, 32:128, 16:144]  # A real scene's edges do not meet.
    found, given = solve(radar(looks), QUICK).image ** 2, np.abs(looks[0]) ** 2
    for rows in (np.s_[:4], np.s_[:42], np.s_[54:], np.s_[-4:]):
        assert found[rows].mean() == pytest.approx(given[rows].mean(), rel=0.1)


def test_tissue_over_a_noise_floor_gains_no_scatterers_and_shows_that_floor():
    depth = np.arange(96)[:, None] + np.zeros(96)
    power = (depth > 20) * 1000 * np.exp((20 - depth) / 12)
    gain = np.exp(-((np.fft.fftfreq(96) / 0.25) ** 2))
    looks = through(np.outer(gain, gain) / np.mean(gain**2), fields(power))
    result = solve(radar(looks + fields(1 + 0 * power, seed=1)), QUICK)
    assert result.image.max() < 1.6 * np.sqrt(power.max())
    assert np.mean(result.image[:14] ** 2) == pytest.approx(1, rel=0.15)
    assert result.report["sigma"] == pytest.approx(0.5**0.5, rel=0.2)


@pytest.mark.parametrize("stated", [False, True])
def test_a_noise_free_rectangular_band_is_stable(stated):
    truth, aperture = scene(64, 64), np.outer(band(64, 0.67), band(64, 0.88))
    task = radar(through(aperture, fields(truth**2))) | {"reference": truth}
    task = changed(task, aperture=np.fft.fftshift(aperture) if stated else None)
    assert solve(task, QUICK).report["psnr"] > 18


def test_a_stated_apertures_noise_and_phase_are_removed():
    truth, radius = scene(64, 64), np.hypot(*np.meshgrid(*[np.fft.fftfreq(64)] * 2))
    aperture = (radius < 0.4) * np.exp(100j * radius**2)
    looks = through(aperture, fields(truth**2, 8)) + fields(0.08 + 0 * truth, 8, seed=1)
    result = solve(radar(looks, aperture=np.fft.fftshift(aperture)) | {"reference": truth}, QUICK)
    assert result.report["sigma"] == pytest.approx(0.2, rel=0.05)
    assert result.report["psnr"] > 20


@pytest.mark.parametrize("axis", [1, 2])
def test_a_drifting_spectrum_is_removed(axis):
    aperture = np.outer(band(84, 0.67, 0.7), band(96, 0.88, 0.75))
    looks = through(aperture, fields(np.ones((84, 96)), 2))
    ramped = looks * np.exp(
        1j * (0.02 * np.arange(84)[:, None] ** 2 + [[[0]], [[1]]] * np.arange(84)[:, None])
    )
    plain, found = (solve(radar(x.swapaxes(1, axis)), QUICK) for x in (looks, ramped))
    assert found.report["speckle_grain_pixels"] == pytest.approx(
        plain.report["speckle_grain_pixels"], rel=0.03
    )
    assert np.abs(20 * np.log10(found.image.mean(axis=2 - axis))).max() < 0.5


@pytest.mark.parametrize("name", ["merlin_test_image_data.npy", "sentinel1_two_dates.npy"])
def test_a_real_scene_keeps_its_brightness_without_bands(name, test_data):
    looks = np.load(test_data / "sar" / name)
    result = solve(radar(looks if np.iscomplexobj(looks) else looks[:84]), QUICK)
    found, given = (each.reshape(7, -1) ** 2 for each in (result.image, result.baseline))
    assert np.abs(10 * np.log10(found.mean(axis=1) / given.mean(axis=1))).max() < 0.5
    assert found.mean() == pytest.approx(given.mean(), rel=0.05)
    assert 1 <= result.report["looks"] < 1.4


def test_wide_grains_are_smoothed_too():
    looks = through(np.outer(band(96, 0.2), band(96, 0.3)), fields(np.ones((96, 96))))
    assert equivalent_looks(solve(radar(looks), QUICK).image ** 2) > 50
