"""Noise as detectors make it, found from the data."""

import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

from dipserve_models.loop import Command, Suspended
from dipserve_models.simulation import sample_image
from dipserve_models.state import State
from tests.models.helpers import (
    CLASSICAL,
    QUICK,
    Recorder,
    camera,
    changed,
    psnr,
    scene,
    simulated,
    solve,
)

TRUTH = sample_image(256)[40:168, 60:188]
PSF = ndimage.gaussian_filter(np.pad([[1.0]], 5), 1.3)


def rng():
    return np.random.default_rng(0)


def blur(image):
    return signal.convolve(np.pad(image, 5, "symmetric"), PSF, "valid").clip(0)


def correlated(*shape):
    noise = ndimage.gaussian_filter(rng().standard_normal(shape), 0.9, axes=(0, 1))
    return noise / noise.std()


@pytest.mark.parametrize(
    ("preset", "floor"), [("draft", 28.3), ("standard", 28.35), ("best", 28.35)]
)
def test_white_noise_is_found_and_removed(preset, floor):
    picture = TRUTH + 0.1 * rng().standard_normal(TRUTH.shape)
    result = solve(camera(picture), {"preset": preset})
    assert result.report["noise"]["sigma"] == pytest.approx(0.1, rel=0.05)
    assert result.report["noise"]["alpha"] == result.report["noise"]["correlation_length"] == 0
    assert psnr(result.image, TRUTH) > floor


@pytest.mark.parametrize(("peak", "floor"), [(0.3, 16.9), (2, 20.6), (30, 27.6)])
def test_photon_counts_keep_their_flux(peak, floor):
    counts = rng().poisson(peak * TRUTH)
    result = solve(camera(100 + 4.0 * counts), QUICK)
    found = (result.image - 100) / 4
    assert result.report["noise"]["alpha"] == pytest.approx(2, rel=0.1)
    assert found.mean() == pytest.approx(counts.mean(), rel=0.01)
    assert found.min() > -0.02 * peak
    assert psnr(found / peak, TRUTH) > floor


def test_a_stated_noise_is_used_with_all_three_of_its_parts():
    picture = 100 + 2 * rng().poisson(40 * TRUTH) + 3 * rng().standard_normal(TRUTH.shape)
    noise = {"sigma": 3, "alpha": 2**0.5, "offset": 100}
    stated, found = (
        solve({**camera(picture), "noise": each}, QUICK) for each in (noise, {"offset": 100})
    )
    assert {name: stated.report["noise"][name] for name in noise} == pytest.approx(noise)
    assert {name: found.report["noise"][name] for name in noise} == pytest.approx(noise, rel=0.3)
    assert not stated.report["sigma_estimated"] and not stated.report["warnings"]


def test_noise_may_depend_on_brightness_in_any_way():
    """After a tone curve, it is loudest in the shadows."""
    picture = TRUTH + 0.01 / (0.1 + TRUTH) * rng().standard_normal(TRUTH.shape)
    level = {"sigma": float(np.std(picture - TRUTH))}
    found, even = (solve({**camera(picture), "noise": each}, QUICK).image for each in ({}, level))
    assert psnr(found, TRUTH) > psnr(even, TRUTH) + 1


@pytest.mark.parametrize("noise", [{}, {"sigma": 0.04}])
def test_correlated_noise_is_found_whether_its_level_is_stated_or_not(noise):
    result = solve({**camera(TRUTH + 0.04 * correlated(128, 128)), "noise": noise}, QUICK)
    assert 0.8 < result.report["noise"]["correlation_length"] < 2.5
    assert result.report["sigma"] == pytest.approx(0.04, rel=0.5)
    assert psnr(result.image, TRUTH) > 29.55
    assert result.report["warnings"] == []


def test_noise_that_channels_share_is_found():
    truth = data.astronaut()[:256, 100:356] / 255
    noise = 0.05 * correlated(256, 256, 1) + 0.01 * rng().standard_normal(truth.shape)
    assert psnr(solve(camera(truth + noise), QUICK).image, truth) > 30.2


def test_stripes_go_and_a_real_line_stays():
    truth, dice = TRUTH.copy(), rng()
    truth[20, 10:60] += 0.2
    noise, rows, columns = (
        0.04 * dice.standard_normal(each) for each in ((128, 128), (128, 1), 128)
    )
    plain, striped = (solve(camera(truth + noise + each), QUICK) for each in (0, rows + columns))
    left = striped.image - plain.image
    assert np.hypot(left.mean(0).std(), left.mean(1).std()) < 0.3 * np.std(rows + columns)
    assert (striped.image - TRUTH)[20, 15:55].mean() > 0.16
    assert plain.report["noise"]["stripes"] == 0


@pytest.mark.parametrize("fields", [{"psf": PSF}, {"downsample": 2}], ids=["blur", "bins"])
@pytest.mark.parametrize("kind", ["photon", "correlated"])
def test_such_noise_is_found_behind_a_blur_or_bins(kind, fields):
    truth = sample_image(256)[:192, 40:232] if "downsample" in fields else TRUTH
    light = blur(truth) if "psf" in fields else truth.reshape(96, 2, 96, 2).mean((1, 3))
    if kind == "photon":
        picture = rng().poisson(50 * light) / 50
    else:
        picture = light + 0.03 * correlated(*light.shape)
    result = solve(camera(picture, **fields), QUICK)
    assert result.report["noise"]["alpha" if kind == "photon" else "correlation_length"] > 0.1
    assert (
        psnr(result.image, truth)
        > {
            ("photon", "psf"): 24.7,
            ("photon", "downsample"): 25.4,
            ("correlated", "psf"): 25.0,
            ("correlated", "downsample"): 25.55,
        }[kind, *fields]
    )


def test_beads_keep_their_flux_and_do_not_ring():
    beads, places = np.full((96, 96), 0.5), np.s_[12::24, 12::24]
    beads[places] += 2000
    image = solve(camera(rng().poisson(blur(beads)), psf=PSF), QUICK).image
    assert image.min() > -0.1
    assert np.mean(121 * (ndimage.uniform_filter(image, 11)[places] - 0.5)) == pytest.approx(
        2000, rel=0.05
    )


def test_a_single_pixel_cameras_photon_noise_is_found():
    truth, patterns = scene(96, 96) ** 2, rng().random((100, 256)) < 0.5
    blocks = truth.reshape(6, 16, 6, 16).swapaxes(1, 2).reshape(36, -1)
    fields = {
        "matrix": patterns,
        "measurements": rng().poisson(4 * blocks @ patterns.T),
        "shape": [96, 96],
        "block": 16,
    }
    result = solve({"instrument": {"kind": "compressed_sensing", **fields}}, QUICK)
    assert result.report["noise"]["alpha"] == pytest.approx(1, rel=0.25)
    assert psnr(result.image / 4, truth) > 19.1


@pytest.mark.parametrize(
    ("photons", "offset", "read", "floor"), [(0.7, 0, 0, 22.35), (30, 100, 3, 32.6)]
)
def test_a_diffraction_detectors_noise_is_found_without_bias(photons, offset, read, floor):
    task, dice = simulated("phase_retrieval", scene(64, 64), sigma=0.0, masks=6), rng()
    intensities = task["instrument"]["measurements"] ** 2
    scale = photons / intensities.mean()
    counts = offset + dice.poisson(scale * intensities) + read * dice.standard_normal((6, 64, 64))
    result = solve({**changed(task, measurements=counts, quantity="intensity"), "noise": {}}, QUICK)
    noise = result.report["noise"]
    assert (noise["alpha"], noise["offset"]) == pytest.approx((1, offset), rel=0.2)
    assert result.image.mean() == pytest.approx(scale**0.5 * scene(64, 64).mean(), rel=0.03)
    assert psnr(result.image / scale**0.5, scene(64, 64)) > floor


@pytest.mark.parametrize("kind", ["white", "photon", "correlated"])
@pytest.mark.parametrize("method", [CLASSICAL, QUICK])
def test_error_bars_hold(kind, method):
    picture = {
        "white": TRUTH + 0.08 * rng().standard_normal(TRUTH.shape),
        "photon": rng().poisson(10 * TRUTH) / 10,
        "correlated": TRUTH + 0.04 * correlated(128, 128),
    }[kind]
    result = solve(camera(picture), method)
    error = np.abs(result.image - TRUTH)
    # Bars under correlated noise are sized for real photographs, which have more wrong with them.
    most, slack = (0.995, 4.5) if kind == "correlated" else (0.96, 2)
    assert 0.85 < np.mean(error < 1.64 * result.std) < most
    assert abs(20 * np.log10(result.report["expected_rmse"]) + psnr(result.image, TRUTH)) < slack


@pytest.mark.parametrize("peak", [5, 0], ids=["photons", "white"])
def test_interrupted_denoising_equals_uninterrupted(peak):
    picture = (
        rng().poisson(peak * scene(64, 64)) if peak else scene() + 0.1 * rng().random((40, 40))
    )
    method, recorder = {**QUICK, "steps": 48}, Recorder(Command.SUSPEND, 27)
    with pytest.raises(Suspended):
        solve(camera(picture), method, observer=recorder)
    resumed = solve(camera(picture), method, resume=State.from_bytes(recorder.saved))
    np.testing.assert_array_equal(resumed.image, solve(camera(picture), method).image)
