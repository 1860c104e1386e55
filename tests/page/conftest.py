import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import small_task
from tests.support.processes import program

DEADLINE_MS = 60_000
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium")
    expect.set_options(timeout=DEADLINE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*OFFLINE, "--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser, service):
    """A fresh tab. A script's error, or anything that the page's policy blocks, fails the test."""
    with browser.new_context(base_url=service.url) as context:
        context.set_default_timeout(DEADLINE_MS)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not faults


@pytest.fixture
def kspace():
    return small_task(side=32)["instrument"]["kspace"]


@pytest.fixture
def api(service):
    """Frees the shared worker of any endless job that a failed test leaves."""
    yield service.api
    for job in service.api.items("/v1/jobs", status=["queued", "running"]):
        service.api.post(f"/v1/jobs/{job['id']}/cancel")
