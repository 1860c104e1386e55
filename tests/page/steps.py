"""What a user does on the page."""

import io
import re

import numpy as np
from playwright.sync_api import expect

from dipserve_models.simulation import sample_image
from tests.support.api import npy

SCENE = sample_image(32)[:20, :28]


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def add_files(page, files):
    """Each value is a file's bytes, or an array for an npy file."""
    page.get_by_label("Drop files here").set_input_files(
        [
            {"name": name, "mimeType": "", "buffer": data if isinstance(data, bytes) else npy(data)}
            for name, data in files.items()
        ]
    )


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def choose(page, group, caption):
    page.get_by_role("radiogroup", name=group).get_by_text(caption, exact=True).click()


def field(page, path):
    return page.locator(f'[data-field="{path}"]').locator("input, select")


def chosen(page, path):
    return field(page, path).locator("option:checked")


def start_mri(page, files):
    page.goto("/#/new")
    add_files(page, files)
    choose(page, "Instrument", "MRI")


def cut_off(page):
    """The page finds no service, until `page.unroute_all()`."""
    for pattern in ("**/v1/**", "**/page/schema"):
        page.route(pattern, lambda route: route.abort("connectionrefused"))


def submit(page):
    """Waits for the check to pass, submits, and gives the new job's id."""
    expect(page.get_by_text("Estimated time")).to_be_visible()
    button(page, "Submit").click()
    return shown_job(page)


def shown_job(page):
    expect(page).to_have_url(re.compile("#/jobs/"))
    return page.url.rpartition("/")[2]


def expect_status(page, status):
    expect(page.locator(".job-title").get_by_role("status")).to_have_text(status)


def pixels(page, name="Reconstruction"):
    """The colours of the picture on show, as (H, W, 3), once it has loaded."""
    expect(page.locator(".viewer:not([aria-busy]) .viewer-controls")).to_be_visible()
    height, width, values = page.get_by_role("img", name=name).evaluate(
        """canvas => {
            const { height, width } = canvas;
            const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
            return [height, width, data.join()];
        }"""
    )
    return np.array(values.split(","), int).reshape(height, width, 4)[..., :3]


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


def download(page, name):
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.path()


def downloads(page, name, count):
    """The files that one button saves, by name."""
    started = []
    page.on("download", lambda each: started.append(each))
    with page.expect_download(lambda _: len(started) == count):
        button(page, name).click()
    return {each.suggested_filename: each.path() for each in started}
