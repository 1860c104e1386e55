"""Detected speckle, on every scale that it comes in."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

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
from tests.models.speckle_scenes import (
    QUICK,
    detected,
    equivalent_looks,
    speckle,
)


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
        {"instrument": {"kind": "speckle_image", "images": image, "quantity": "intensity"}}, QUICK
    )
    assert result.report["looks"] == pytest.approx(3, rel=0.15)
    assert result.report["speckle_grain_pixels"] > 3
    assert result.image.std() < 0.35 * image.std()


def test_a_point_target_keeps_its_peak():
    task = simulated("speckle_image", looks=1)
    images = task["instrument"]["images"].copy()
    images[0, 20, 20] = 100
    assert solve(changed(task, images=images), QUICK).image[20, 20] == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize("looks", [1, 4])
def test_texture_is_not_counted_as_speckle(looks):
    report = solve(detected(speckle(scene(96, 96) ** 2, looks)), CLASSICAL).report
    assert report["looks"] == pytest.approx(looks, rel=0.1)
    assert report["speckle_grain_pixels"] == 1


def test_a_flat_scene_is_smooth_and_a_thin_line_stays():
    power = np.ones((96, 96))
    power[80] = 10
    image = solve(detected(speckle(power)), QUICK).image
    assert equivalent_looks(image[:70]) > 200
    assert 10 * np.log10(image[80].mean()) > 9


@pytest.mark.parametrize("quantity", ["db", "display"])
@pytest.mark.parametrize("spread", [3, 25])
def test_a_viewers_grey_values_are_averaged_on_their_own_scale(quantity, spread):
    truth = 50 + 170 * scene(64, 64)
    noise = np.random.default_rng(0).normal(0, spread, truth.shape)
    error = solve(detected((truth + noise).clip(0, 255).round(), quantity), QUICK).image - truth
    assert abs(error.mean()) < 1
    assert error.std() < 0.9 * spread


def test_decibels_far_below_the_median_are_not_flattened():
    power = np.ones((48, 48))
    power[:8], power[8:16] = 1e-6, 1e-5
    image = solve(detected(10 * np.log10(speckle(power, 4)), "db"), QUICK).image
    assert [image[2:6].mean(), image[10:14].mean()] == pytest.approx([-60, -50], abs=1)


@pytest.mark.parametrize("looks", [1, 5])
def test_intensities_with_their_noise_subtracted_have_no_bias(looks):
    power = np.repeat([0.0, 3.0], 48)[:, None] + np.zeros(96)
    given = speckle(power + 1, looks) - 1
    image = solve(detected(given), QUICK).image
    assert image[:42].mean() == pytest.approx(given[:42].mean(), abs=0.04)
    assert image[54:].mean() == pytest.approx(given[54:].mean(), rel=0.03)


def test_other_negative_values_are_refused():
    intensity = speckle(scene() ** 2)
    filled = np.where(np.tri(40, k=-20), -9999, intensity)
    decibels = 10 * np.log10(intensity) + 20
    for task in (detected(filled), detected(decibels), detected(intensity - 0.1, "amplitude")):
        with pytest.raises(TaskError, match="negative"):
            solve(task, CLASSICAL)


def test_a_stated_sigma_takes_the_noise_floor_off():
    task = simulated("speckle_image", sigma=0.25, looks=8)
    stated, unstated = solve(task, QUICK), solve(task | {"noise": {}}, QUICK)
    assert np.mean(unstated.image**2 - stated.image**2) == pytest.approx(2 * 0.25**2, rel=0.1)
    assert stated.report["psnr"] > unstated.report["psnr"] + 3


@pytest.mark.parametrize(
    ("task", "field"),
    [
        (detected(speckle(scene()), "display", looks=4), "instrument.looks"),
        (detected(speckle(scene()), "display") | {"noise": {"sigma": 0.1}}, "noise.sigma"),
        (detected(speckle(scene()) - 0.05) | {"noise": {"sigma": 0.1}}, "noise.sigma"),
    ],
)
def test_a_field_that_would_do_nothing_is_refused(task, field):
    with pytest.raises(TaskError, match=field):
        solve(task, CLASSICAL)


def test_only_a_matrix_takes_newton_schulz():
    with pytest.raises(TaskError, match="no matrix to invert"):
        solve(detected(speckle(scene())), {"inverse": "newton_schulz"})


def test_a_quiet_plain_export_given_as_decibels_keeps_its_grey():
    grey = np.random.default_rng(0).normal(70, 5, (48, 48)).round()
    assert solve(detected(grey, "db"), QUICK).image.mean() == pytest.approx(70, abs=0.3)


def test_a_picture_with_more_gaps_than_pixels_is_still_despeckled():
    gaps = np.random.default_rng(1).random((48, 48)) < 0.55
    image = solve(detected(np.where(gaps, np.nan, speckle(np.ones((48, 48))))), QUICK).image
    assert np.nanstd(image) < 0.15


def test_a_real_ground_range_scene_shows_its_looks_and_grain(test_data):
    """Sentinel-1's products have 4.4 looks, on pixels of half their resolution."""
    scene_db = tifffile.imread(test_data / "sar" / "sentinel1_grd_db.tif")[0]
    report = solve(detected(scene_db, "db"), CLASSICAL).report
    assert report["looks"] == pytest.approx(4.4, rel=0.2)
    assert report["speckle_grain_pixels"] > 4
