"""What a user does on the page."""

import io
import re

import numpy as np
from playwright.sync_api import expect

from tests.support.api import npy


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


def download(page, name):
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.path()
