"""What the viewer paints is the job's array."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from dipserve_models.simulation import sample_image, simulate
from tests.support.api import npy, small_task

from .steps import button, choose, expect_status, pixels

SCENE = sample_image(32)[:20, :28]
COLOUR = np.stack([SCENE, SCENE[::-1], SCENE[:, ::-1]], axis=-1)


def grey_levels(values, like=None):
    like = values if like is None else like
    return np.clip(255 * (values - like.min()) / np.ptp(like), 0, 255)


def assert_shows(shown, levels):
    expected = levels if levels.ndim == 3 else np.stack([levels] * 3, axis=-1)
    np.testing.assert_allclose(shown, expected, atol=1.5)


def open_job(page, api, task):
    job_id = api.submit({"method": {"kind": "classical"}, **task})
    result = api.result(job_id)
    page.goto(f"/#/jobs/{job_id}")
    button(page, "Full").click()
    return job_id, result


@pytest.mark.parametrize(("scene", "scale"), [(SCENE, 1e-7), (COLOUR, 5e12)])
def test_grey_and_colour_at_any_scale(page, api, scene, scale):
    _, result = open_job(page, api, simulate(scale * scene, "camera"))
    assert_shows(pixels(page), grey_levels(result))
    high = page.get_by_label("Window high", exact=True)
    assert float(high.input_value()) == pytest.approx(result.max(), rel=0.01)

    high.fill(str(scale / 2))
    high.press("Enter")
    assert_shows(pixels(page), grey_levels(result, np.array([result.min(), scale / 2])))


def test_magnitude_phase_and_the_value_under_the_pointer(page, api):
    ramp = np.exp(1j * np.linspace(-2.5, 2.5, SCENE.shape[1]))
    _, result = open_job(page, api, simulate((SCENE + 1) * ramp, "mri"))
    assert_shows(pixels(page), grey_levels(np.abs(result)))

    canvas = page.get_by_role("img", name="Reconstruction").bounding_box()
    side = canvas["width"] / SCENE.shape[1]
    page.mouse.move(canvas["x"] + 21.5 * side, canvas["y"] + 3.5 * side)
    readout = re.fullmatch(r"\[3, 21\] (\S+) ∠ (\S+) rad", page.locator(".pixel").inner_text())
    expected = [abs(result[3, 21]), np.angle(result[3, 21])]
    assert [float(part) for part in readout.groups()] == pytest.approx(expected, rel=1e-3)

    choose(page, "Part", "Phase")
    red, _, blue = np.moveaxis(pixels(page), -1, 0)
    phase = np.angle(result)
    clear = (abs(phase) > 1) & (abs(phase) < 2.5)
    assert clear.sum() > 100
    assert np.array_equal((red > blue)[clear], (phase > 0)[clear])


def test_a_series_shows_each_item_on_one_scale(page, api):
    series = np.stack([SCENE, 3 * SCENE[::-1]])
    instrument = {"kind": "camera", "image": series, "stack_axis": 0}
    _, result = open_job(page, api, {"instrument": instrument, "noise": {"sigma": 0.01}})
    assert_shows(pixels(page), grey_levels(result[0], result))
    page.get_by_role("slider", name="Item").press("ArrowRight")
    assert_shows(pixels(page), grey_levels(result[1], result))

    page.get_by_role("link", name="Item 1, succeeded").click()
    expect(page.get_by_role("link", name="Item 1 of a series")).to_be_visible()


def test_column_major_arrays_stay_upright(page, api):
    transposed = npy(np.asfortranarray(COLOUR))
    page.route("**/result?*", lambda route: route.fulfill(body=transposed))
    open_job(page, api, small_task())
    assert_shows(pixels(page), grey_levels(COLOUR))


def test_samples_baseline_and_uncertainty(page, api, tmp_path):
    job_id, result = open_job(page, api, small_task(steps=4))
    expect_status(page, "Succeeded")
    baseline = api.result(job_id, array="baseline")
    choose(page, "Layer", "Compare")
    assert_shows(pixels(page, "Baseline"), grey_levels(baseline, result))
    assert_shows(pixels(page), grey_levels(result))

    step = api.items(f"/v1/jobs/{job_id}/samples")[-2]["step"]
    for _ in range(2):
        page.get_by_role("slider", name="Step").press("ArrowLeft")
    for caption, array in [("Estimate", "mean"), ("Sample", "image")]:
        choose(page, "Preview", caption)
        saved = tmp_path / "sample.npy"
        saved.write_bytes(api.get(f"/v1/jobs/{job_id}/samples/{step}?array={array}").content)
        assert_shows(pixels(page), grey_levels(np.load(saved), result))

    choose(page, "Layer", "Uncertainty")
    brightness, std = pixels(page).sum(axis=-1), api.result(job_id, array="std")
    assert np.corrcoef(brightness.ravel(), std.ravel())[0, 1] > 0.9


def test_zoom_and_pan_by_keyboard(page, api):
    open_job(page, api, small_task())
    stage, canvas = page.locator(".stage"), page.get_by_role("img", name="Reconstruction")
    fitted = canvas.bounding_box()
    for key in "++":
        stage.press(key)
    zoomed = canvas.bounding_box()
    assert zoomed["width"] > 2 * fitted["width"]
    stage.press("ArrowDown")
    assert canvas.bounding_box()["y"] < zoomed["y"]
    stage.press("0")
    assert canvas.bounding_box()["width"] == pytest.approx(fitted["width"])


def test_warnings_and_unknown_parts_of_the_report_are_shown_as_text(page, api):
    job_id = api.submit(small_task())
    job = api.ended(job_id)
    job["report"] |= {"warnings": ["<i>Too</i> noisy."], "coils_kept": 6}
    page.route(f"**/v1/jobs/{job_id}", lambda route: route.fulfill(json=job))
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".notice.warning")).to_have_text("<i>Too</i> noisy.")
    expect(page.locator("dt:text-is('Coils kept') + dd")).to_have_text("6")
    expect(page.locator(".scores")).to_contain_text(f"{job['report']['psnr']:.1f} dB")
