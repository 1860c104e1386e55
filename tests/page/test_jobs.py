"""The list, steering a job, and the frame around every view."""

import numpy as np
from playwright.sync_api import expect

from tests.support.api import ENDLESS, small_task

from .steps import button, choose, expect_status, shown_job


def test_the_list_follows_and_filters_jobs(page, api):
    labels = {"list": "filters"}
    done = api.submit(small_task(labels=labels))
    api.submit(small_task(labels={"list": "other"}))
    page.goto("/")
    page.get_by_role("searchbox").fill("list=filters")
    page.keyboard.press("Enter")
    statuses = page.locator(".card .badge")
    expect(statuses).to_have_text(["Succeeded"])
    expect(page.locator(f'.card[href$="{done}"] canvas')).to_be_visible()

    for _ in range(2):
        api.submit(small_task(ENDLESS, labels=labels))
    expect(statuses).to_have_text(["Queued", "Running", "Succeeded"])
    expect(page.get_by_role("progressbar")).to_have_count(1)
    expect(page.locator(".fleet > p")).to_have_text(["1Worker", "1Running", "1Queued"])
    choose(page, "Status", "Queued")
    expect(statuses).to_have_text(["Queued"])
    page.reload()
    expect(statuses).to_have_text(["Queued"])


def test_the_list_shows_more_on_request(page, api):
    api.submit(small_task(ENDLESS))
    for _ in range(25):
        api.submit(small_task(labels={"list": "long"}))
    page.goto("/#/?label=list=long")
    expect(page.locator(".card")).to_have_count(24)
    button(page, "Show more").click()
    expect(page.locator(".card")).to_have_count(25)
    expect(button(page, "Show more")).to_be_hidden()


def test_open_cancel_and_delete_by_keyboard(page, api):
    job_id = api.submit(small_task(ENDLESS, labels={"by": "keyboard"}))
    page.goto("/#/?label=by=keyboard")
    expect(page.locator(".card")).to_have_count(1)
    for _ in range(4):  # New job, the two filters, the job.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert shown_job(page) == job_id
    expect_status(page, "Running")
    button(page, "Cancel").press("Enter")
    expect_status(page, "Cancelled")
    button(page, "Delete").press("Enter")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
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


def test_no_view_overflows_a_narrow_screen(page, api):
    job_id = api.ended(api.submit(small_task(steps=3, labels={"long": "x" * 300})))["id"]
    page.set_viewport_size({"width": 340, "height": 700})
    for address, last_to_come in [
        ("/#/", ".card"),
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
