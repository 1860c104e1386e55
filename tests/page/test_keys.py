"""The page on a service that needs API keys."""

import numpy as np
from playwright.sync_api import expect

from tests.support.api import Api, small_task
from tests.support.service import running_service

from .steps import add_files, button, choose, download, pixels, submit


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_everything_works_with_a_key_that_enters_no_address(page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    with running_service() as locked:
        key = locked.deployment.create_key("bench")
        page.goto(f"{locked.url}/#/new")
        sign_in(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("does not accept that key")
        sign_in(page, f" {key} ")

        add_files(page, {"scan.npy": small_task()["instrument"]["kspace"]})
        choose(page, "Instrument", "MRI")
        choose(page, "Method", "Classical")
        expect(page.get_by_label("curl call")).to_contain_text("Bearer $DIPSERVE_API_KEY")
        expect(page.get_by_text("export DIPSERVE_API_KEY")).to_be_visible()
        expect(page.locator("#caller")).to_have_text("bench")
        assert key not in page.content()
        job_id = submit(page)
        assert pixels(page).std() > 0
        with Api(locked.url, key) as api:
            assert np.array_equal(np.load(download(page, "Result as npy")), api.result(job_id))
        page.get_by_role("link", name="Jobs").click()
        expect(page.locator(".card canvas")).to_be_visible()

        other = page.context.new_page()
        other.goto(f"{locked.url}/#/jobs/{job_id}")
        sign_in(other, key)
        button(other, "Sign out").click()
        for tab in (page, other):
            expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()
            expect(tab.locator("#caller")).to_be_empty()
            assert tab.evaluate("sessionStorage.length + localStorage.length") == 0
    assert all(url.startswith(locked.url) and key not in url for url in addresses)


def test_the_page_allows_only_its_own_code(service):
    policy = service.api.get("/").headers["Content-Security-Policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert sources == {"'none'", "'self'", "'script'"}
