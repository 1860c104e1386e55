"""What the viewer paints is the job's array."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from dipserve_models.simulation import simulate
from tests.support.api import npy, small_task

from .steps import SCENE, assert_shows, choose, expect_status, grey_levels, open_job, pixels

COLOUR = np.stack([SCENE, SCENE[::-1], SCENE[:, ::-1]], axis=-1)


@pytest.mark.parametrize(("scene", "scale"), [(SCENE, 1e-7), (COLOUR, 5e12)])
def test_grey_and_colour_at_any_scale(page, api, scene, scale):
    _, result = open_job(page, api, simulate(scale * scene, "camera"))
    assert_shows(pixels(page), grey_levels(result))
    high = page.get_by_label("Window high", exact=True)
    assert float(high.input_value()) == pytest.approx(result.max(), rel=0.01)

    high.fill(str(scale / 2))
    high.press("Enter")
    assert_shows(pixels(page), grey_levels(result, np.array([result.min(), scale / 2])))

    for end, value in [("low", 0.7 * scale), ("high", 0.9 * scale)]:  # Low is above the old high.
        page.get_by_label(f"Window {end}", exact=True).fill(str(value))
        page.keyboard.press("Enter")
    assert_shows(pixels(page), grey_levels(result, scale * np.array([0.7, 0.9])))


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


def test_column_major_arrays_stay_upright(page, api):
    transposed = npy(np.asfortranarray(COLOUR))
    page.route("**/result?*", lambda route: route.fulfill(body=transposed))
    open_job(page, api, small_task())
    assert_shows(pixels(page), grey_levels(COLOUR))


def test_samples_baseline_and_uncertainty(page, api, tmp_path):
    job_id, result = open_job(page, api, small_task(steps=4))
    expect_status(page, "Succeeded")
    baseline = api.result(job_id, array="baseline")
    choose(page, "Layer", "Baseline")
    assert_shows(pixels(page), grey_levels(baseline))
    choose(page, "Layer", "Compare")
    assert_shows(pixels(page, "Baseline"), grey_levels(baseline, np.stack([baseline, result])))
    assert_shows(pixels(page), grey_levels(result, np.stack([baseline, result])))

    step = api.items(f"/v1/jobs/{job_id}/samples")[-2]["step"]
    for _ in range(2):
        page.get_by_role("slider", name="Step").press("ArrowLeft")
    for caption, array in [("Estimate", "mean"), ("Sample", "image")]:
        choose(page, "Preview", caption)
        saved = tmp_path / "sample.npy"
        saved.write_bytes(api.get(f"/v1/jobs/{job_id}/samples/{step}?array={array}").content)
        sample = np.load(saved)
        assert_shows(pixels(page), grey_levels(sample, np.stack([baseline, sample])))
        expect(page.locator(".tag.right")).to_have_text(f"{caption} at step {step}")

    choose(page, "Layer", "Uncertainty")
    brightness, std = pixels(page).sum(axis=-1), api.result(job_id, array="std")
    assert np.corrcoef(brightness.ravel(), std.ravel())[0, 1] > 0.9


def test_zoom_pan_and_pixel_values_by_keyboard(page, api):
    job_id, result = open_job(page, api, simulate(SCENE * (1 + 1j), "mri"))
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

    choose(page, "Layer", "Compare")
    page.get_by_role("slider", name="Divider").click()
    page.mouse.wheel(0, -300)
    expect(stage).to_have_class("stage zoomed")

    page.set_viewport_size({"width": 390, "height": 800})
    stage.press("0")
    page.mouse.move(0, 0)
    for arrow in ("Up", "Up", "Left", "Left"):  # The first shows the pixel in the middle.
        stage.press(f"Shift+Arrow{arrow}")
    readout = page.locator(".pixel")
    row, column, own, other = re.fullmatch(
        r"\[(\d+), (\d+)\] (\S+) ∠.*baseline (\S+) ∠.*", readout.inner_text()
    ).groups()
    pixel = int(row), int(column)
    assert pixel == pytest.approx((8.5, 11.5), abs=0.5)
    expected = np.abs([result[pixel], api.result(job_id, array="baseline")[pixel]])
    assert [float(own), float(other)] == pytest.approx(expected, rel=1e-4)
    assert readout.evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_report_gives_a_verdict_and_its_unknown_parts_as_text(page, api):
    job_id = api.submit(small_task())
    job = api.ended(job_id)
    job["report"] |= {
        "warnings": ["<i>Too</i> noisy."],
        "coils_kept": 6,
        "stages": [{"name": "coil_maps", "seconds": 2.5}],
    }
    page.route(f"**/v1/jobs/{job_id}", lambda route: route.fulfill(json=job))
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".notice.warning")).to_have_text("<i>Too</i> noisy.")
    expect(page.locator("dt:text-is('Coils kept') + dd")).to_have_text("6")
    expect(page.locator("dt:text-is('Coil maps') + dd")).to_have_text("2.5 s")
    expect(page.locator(".scores")).to_contain_text(f"{job['report']['psnr']:.1f} dB")
    expect(page.locator(".scores")).to_contain_text(f"{job['report']['expected_rmse']:.2g}Expected")
    expect(page.locator(".verdict")).to_contain_text("Passed the data check")

    job["report"]["warnings"] = ["The image does not explain the data: the misfit is 3."]
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("Poor fit")
