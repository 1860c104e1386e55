"""The list, steering a job, and the frame around every view."""

from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.api import ENDLESS, npy, small_task

from .steps import button, choose, cut_off, downloads, expect_status, shown_job


def test_the_list_follows_and_filters_jobs(page, api):
    labels = {"list": "filters"}
    done = api.submit(small_task(labels=labels))
    today = datetime.fromisoformat(api.job(done)["created_at"]).astimezone().date().isoformat()
    api.submit(small_task(labels={"list": "other"}))
    page.goto("/")
    page.get_by_role("searchbox", name="Label").fill(" list = filters ")
    page.keyboard.press("Enter")
    statuses = page.locator(".card .badge")
    expect(statuses).to_have_text(["Succeeded"])
    expect(page.locator(f'.card[href$="{done}"] canvas')).to_be_visible()
    for name, matching, other in [
        ("File name", "KSPACE", "knee"),
        ("From", today, "2999-01-01"),
        ("To", today, "2000-01-01"),
    ]:
        for value, count in [(other, 0), (matching, 1), ("", 1)]:
            page.get_by_label(name, exact=True).fill(value)
            page.keyboard.press("Tab")
            expect(statuses).to_have_count(count)
    for instrument, count in [("camera", 0), ("mri", 1), ("", 1)]:
        page.get_by_label("Instrument").select_option(instrument)
        expect(statuses).to_have_count(count)

    for _ in range(2):
        api.submit(small_task(ENDLESS, labels=labels))
    expect(statuses).to_have_text(["Queued", "Running", "Succeeded"])
    expect(page.get_by_role("progressbar")).to_have_count(1)
    expect(page.locator(".fleet > p")).to_have_text(["1Worker", "1Running", "1Queued"])
    choose(page, "Status", "Queued")
    expect(statuses).to_have_text(["Queued"])
    page.reload()
    expect(statuses).to_have_text(["Queued"])


def test_the_list_shows_more_on_request_and_keeps_its_place(page, api):
    api.submit(small_task(ENDLESS))
    for _ in range(25):
        api.submit(small_task(labels={"list": "long"}))
    page.goto("/#/?label=list=long")
    expect(page.locator(".card")).to_have_count(24)
    button(page, "Show more").click()
    expect(page.locator(".card")).to_have_count(25)
    expect(button(page, "Show more")).to_be_hidden()
    last = page.locator(".card").last
    expect(last).to_be_focused()

    last.click()
    shown_job(page)
    for leave in (page.get_by_role("link", name="Jobs", exact=True).click, page.reload):
        leave()
        expect(page.locator(".card")).to_have_count(25)
        expect(last).to_be_in_viewport()


def test_open_cancel_and_delete_by_keyboard(page, api):
    job_id = api.submit(small_task(8000, labels={"by": "keyboard"}))
    page.goto("/#/?label=by=keyboard")
    expect(page.locator(".card")).to_have_count(1)
    page.get_by_label("Select all").press("Tab")
    page.keyboard.press("Enter")
    assert shown_job(page) == job_id
    expect_status(page, "Running")
    expect(page.locator(".tag.right")).to_contain_text("Estimate at step")
    button(page, "Cancel").press("Enter")
    expect_status(page, "Cancelled")
    expect(page.get_by_text("This job has no result.")).to_be_visible()
    expect(page.get_by_role("radio", name="Preview")).to_be_checked()
    expect(page.get_by_role("link", name="Run again")).to_be_focused()
    button(page, "Delete").press("Enter")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_role("alert")).to_contain_text("There is no job")


def test_a_failed_job_shows_why(page, api):
    job = api.ended(
        api.submit({"instrument": {"kind": "camera", "image": np.full((16, 16), np.nan)}})
    )
    page.goto(f"/#/jobs/{job['id']}")
    expect_status(page, "Failed")
    expect(page.get_by_role("alert")).to_have_text(job["error"])


def test_a_job_is_followed_through_an_outage(page, api):
    job_id = api.submit(small_task(ENDLESS))
    page.goto(f"/#/jobs/{job_id}")
    expect_status(page, "Running")
    page.route("**/v1/**", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    expect(page.get_by_role("alert")).to_contain_text("status 502. Trying again")
    api.post(f"/v1/jobs/{job_id}/finish")
    page.unroute("**/v1/**")
    expect_status(page, "Succeeded")
    expect(page.get_by_role("alert")).to_have_count(0)

    expect(page.locator(".tag.right")).to_have_text("Result")
    cut_off(page)
    choose(page, "Layer", "Uncertainty")
    expect(page.locator(".stage-message")).to_contain_text("does not answer")
    expect(page.locator("canvas.front")).to_have_attribute("width", "0")
    page.unroute_all()
    expect(page.locator(".tag.right")).to_have_text("Uncertainty")
    expect(page.locator(".stage-message")).to_be_hidden()

    cut_off(page)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute_all()
    expect_status(page, "Succeeded")


@pytest.mark.parametrize("midway", [False, True], ids=["between polls", "within a poll"])
def test_a_job_that_is_deleted_elsewhere_leaves_the_page(page, api, midway):
    job_id = api.submit(small_task(ENDLESS))
    page.goto(f"/#/jobs/{job_id}")
    expect_status(page, "Running")

    def delete(route=None):
        api.delete(f"/v1/jobs/{job_id}")
        if route:
            route.continue_()

    if midway:
        page.route("**/progress", delete, times=1)
    else:
        delete()
    expect(page.locator(".job-title")).to_have_count(0)
    expect(page.get_by_role("alert")).to_contain_text("There is no job")


def test_several_jobs_are_downloaded_and_deleted_at_once(page, api):
    ids = [api.submit(small_task(side=side, labels={"many": "yes"})) for side in (16, 16, 32)]
    results = {f"{job_id}-image.npy": api.result(job_id) for job_id in ids[1:]}
    page.goto("/#/?label=many=yes")
    page.get_by_label("Select all").check()
    page.locator(".tick input").last.uncheck()
    page.get_by_label("Format").select_option("npy")
    saved = downloads(page, "Download", 2)
    assert all(np.array_equal(np.load(saved[name]), each) for name, each in results.items())

    button(page, "Delete").press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.get_by_label("Select all")).to_be_focused()
    assert [job["id"] for job in api.items("/v1/jobs", label="many=yes")] == ids[:1]


def test_uploads_show_their_use_and_the_unused_can_go(page, api, kspace):
    used, idle = (api.upload(name, npy(kspace + len(name))) for name in ("used.npy", "<idle>.npy"))
    task = {"instrument": {"kind": "mri", "kspace": used["id"]}, "method": {"kind": "classical"}}
    job_id = api.post("/v1/jobs", json=task).json()["id"]
    page.goto("/#/uploads")
    rows = page.get_by_role("listitem")
    expect(rows.filter(has_text="<idle>.npy")).to_contain_text("8.32 kB")
    link = rows.filter(has_text="used.npy").get_by_role("link")
    expect(link).to_have_attribute("href", f"#/jobs/{job_id}")
    expect(page.get_by_label("Disk use")).to_contain_text("Left on the service")

    button(page, "Select unused").click()
    button(page, "Delete").click()
    expect(page.get_by_label("Disk use")).to_contain_text("0 BUsed by no job")
    assert [api.get(f"/v1/uploads/{each['id']}").status_code for each in (used, idle)] == [200, 404]


def test_no_view_overflows_a_narrow_screen(page, api):
    job_id = api.ended(api.submit(small_task(steps=3, labels={"long": "x" * 300})))["id"]
    page.set_viewport_size({"width": 340, "height": 700})
    for address, last_to_come in [
        ("/#/", ".card"),
        ("/#/uploads", ".upload"),
        (f"/#/jobs/{job_id}", ".viewer-controls"),
        (f"/#/new?from={job_id}", ".summary .facts"),
    ]:
        page.goto(address)
        expect(page.locator(last_to_come).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 340, address


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto("/")
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_label("Theme").select_option("light")
    page.reload()
    assert background() == light
