"""A series on the page: its items, its averages, and what is left when it stops."""

import numpy as np
import pytest
from playwright.sync_api import expect

from .steps import SCENE, assert_shows, button, downloads, grey_levels, open_job, pixels


def series_task(*images):
    instrument = {"kind": "camera", "image": np.stack(images), "stack_axis": 0}
    return {"instrument": instrument, "noise": {"sigma": 0.01}, "method": {"kind": "classical"}}


def test_each_item_is_named_read_out_and_shown_on_one_scale(page, api):
    job_id, result = open_job(page, api, series_task(1000 + SCENE, 1000 + 3 * SCENE[::-1]))
    assert_shows(pixels(page), grey_levels(result[0], result))
    page.get_by_role("img", name="Reconstruction").hover(position={"x": 1, "y": 1})
    slider, tag = page.get_by_role("slider", name="Item"), page.locator(".tag.right")
    slider.press("ArrowRight")
    assert_shows(pixels(page), grey_levels(result[1], result))
    pixel, _, value = page.locator(".pixel").inner_text().rpartition(" ")
    assert (pixel, float(value)) == ("[0, 0]", pytest.approx(result[1, 0, 0], abs=0.01))
    expect(tag).to_have_text("Item 1 · Result")
    expect(page.get_by_role("heading", name="Averages over 2 items")).to_be_visible()
    expect(page.get_by_role("heading", name="Item 1")).to_be_visible()

    page.get_by_role("link", name="Item 0, succeeded").click()
    expect(tag).to_have_text("Item 0 · Result")
    job = api.job(job_id)
    job["report"]["warnings"] = [
        f"Item {item}: {text}" for item in (*range(10), 12) for text in ("Dim.", f"Off by {item}.")
    ]
    page.route(f"**/v1/jobs/{job_id}", lambda route: route.fulfill(json=job))
    page.get_by_role("link", name="Item 0 of a series").click()
    expect(slider).to_have_value("1")
    expect(tag).to_have_text("Item 1 · Result")
    assert page.locator(".notice.warning").all_inner_texts() == [
        "Items 0–9, 12: Dim.",
        "Items 0–9, 12, such as the first: Off by 0.",
    ]


def test_a_failed_series_offers_its_finished_items(page, api):
    task = series_task(SCENE, np.full_like(SCENE, np.nan), SCENE[::-1])
    job_id = api.ended(api.submit(task | {"labels": {"series": "failed"}}))["id"]
    last = api.result(api.items("/v1/jobs", parent_id=job_id)[2]["id"])
    page.goto("/#/?label=series=failed")
    page.locator(".card canvas").click()
    expect(page.get_by_text("2 of its 3 items finished")).to_be_visible()
    button(page, "Full").click()
    page.get_by_role("slider", name="Item").press("ArrowRight")
    expect(page.locator(".tag.right")).to_have_text("Item 2 · Result")
    assert_shows(pixels(page), grey_levels(last))
    saved = downloads(page, "Result as npy", 2)
    assert np.array_equal(np.load(saved[f"{job_id}-item2-image.npy"]), last)
