"""From files on the user's disk to a job."""

import json
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from dipserve_models.task import INSTRUMENTS, Task
from tests.support.api import ENDLESS, npy, small_task
from tests.support.processes import program, wait_for

from .steps import (
    button,
    choose,
    chosen,
    download,
    expect_status,
    field,
    npz,
    pixels,
    shown_job,
    start_mri,
    submit,
)

MARKUP = "<img src=x onerror=alert(1)><b>"


def test_upload_configure_submit_watch_and_download(page, api, kspace):
    start_mri(page, {"scan.npz": npz(raw=kspace, notes=np.arange(3))})
    expect(page.get_by_role("row", name="raw")).to_contain_text("32 × 32complex64")
    expect(page.get_by_text("Still needed: kspace")).to_be_visible()
    field(page, "instrument.kspace").select_option(label="scan.npz#raw (32 × 32)")
    field(page, "noise.sigma").fill("0.04")
    field(page, "method.steps").fill("480")
    job_id = submit(page)

    expect_status(page, "Running")
    first = pixels(page)
    wait_for(lambda: (pixels(page) != first).any(), "the preview to change")
    expect(page.get_by_role("figure", name="Misfit")).to_contain_text("Target")
    assert api.job(job_id)["status"] == "running"
    button(page, "Finish now").click()

    expect_status(page, "Succeeded")
    job = api.job(job_id)
    assert job["task"]["noise"]["sigma"] == 0.04
    assert job["report"]["steps"] < job["task"]["method"]["steps"] == 480
    assert np.array_equal(np.load(download(page, "Result as npy")), api.result(job_id))
    with np.load(download(page, "All, with the report as npz")) as everything:
        assert np.array_equal(everything["std"], api.result(job_id, array="std"))


def test_an_invalid_task_shows_its_reason_beside_the_field(page, kspace):
    start_mri(page, {"kspace.npy": kspace, "mask.npy": np.ones((20, 20)), "cut.npy": b"\x93NUM"})
    expect(page.locator(".file", has_text="cut.npy").locator(".error")).to_contain_text("cut.npy")
    expect(page.locator(".summary .error:visible")).to_contain_text("cut.npy is not uploaded")
    button(page, "Remove cut.npy").click()
    mask, sigma = field(page, "instrument.mask"), field(page, "noise.sigma")
    expect(page.locator('[data-field="instrument.mask"] .error')).to_contain_text(
        "found shape (20, 20), expected (32, 32)"
    )
    button(page, "Submit").click()
    expect(mask).to_be_focused()

    mask.select_option("")
    sigma.fill("0,04")
    expect(page.locator('[data-field="noise.sigma"] .error')).to_contain_text("found '0,04'")
    expect(mask).not_to_have_attribute("aria-invalid", "true")
    sigma.fill("4e-2")
    expect(page.get_by_text("Estimated time")).to_be_visible()
    expect(page.locator(".field .error:visible")).to_have_count(0)


def test_markup_in_names_and_labels_stays_text(page, api, kspace):
    start_mri(page, {f"{MARKUP}.npz": npz(**{MARKUP: kspace})})
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    choose(page, "Method", "Classical")
    button(page, "Add a label").click()
    page.get_by_label("Label name").fill(MARKUP)
    page.get_by_label("Label value").fill(f"{MARKUP}&#?")
    injected = page.locator("main img, main b")
    expect(injected).to_have_count(0)
    submit(page)

    expect(page.locator(".job-title")).to_contain_text(f"{MARKUP}.npz")
    expect(injected).to_have_count(0)
    page.get_by_role("link", name=f"{MARKUP}={MARKUP}&#?").click()
    expect(page.locator(".card .source")).to_have_text([f"{MARKUP}.npz"])
    expect(page.locator(".card .chip")).to_have_text(f"{MARKUP}={MARKUP}&#?")
    expect(injected).to_have_count(0)


@pytest.mark.parametrize("name", ["scan.npy", '-it\'s "$HOME"; a,b\\ #1 µ.npy'])
def test_the_curl_call_submits_the_same_job(page, api, kspace, tmp_path, name):
    program("curl")
    (tmp_path / name).write_bytes(npy(kspace))
    start_mri(page, {name: kspace})
    choose(page, "Method", "Classical")
    field(page, "instrument.real").select_option("true")
    field(page, "seed").fill(str(2**63 - 1))
    expect(page.get_by_text("Estimated time")).to_be_visible()
    call = page.get_by_label("curl call").inner_text()
    if name == "scan.npy":  # As over plain HTTP.
        page.evaluate("window.board = navigator.clipboard; delete Navigator.prototype.clipboard")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(page, "Copy").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("(window.board ?? navigator.clipboard).readText()") == call
    by_page = submit(page)

    reply = subprocess.run(["sh", "-c", call], cwd=tmp_path, capture_output=True, check=True)
    by_curl = json.loads(reply.stdout)
    assert by_curl["task"]["seed"] == api.job(by_page)["task"]["seed"] == 2**63 - 1
    assert np.array_equal(api.result(by_curl["id"]), api.result(by_page))


def test_a_bart_pair_dropped_one_file_at_a_time(page, api, kspace):
    start_mri(page, {"scan.cfl": kspace.tobytes(order="F")})
    expect(page.locator(".file .error")).to_contain_text(".hdr")
    dropped = page.evaluate_handle(
        """() => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["# Dimensions\\n32 32 1 1\\n"], "scan.hdr"));
            return transfer;
        }"""
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    choose(page, "Method", "Classical")
    same = {"instrument": {"kind": "mri", "kspace": kspace}, "method": {"kind": "classical"}}
    assert np.array_equal(api.result(submit(page)), api.result(api.submit(same)))


def test_the_form_has_every_field_of_every_instrument(page):
    page.goto("/#/new")
    for kind, spec in INSTRUMENTS.items():
        page.locator(f'.choice:has([value="{kind}"])').click()
        shown = page.locator("[data-field]").evaluate_all("all => all.map(e => e.dataset.field)")
        assert {path for path in shown if path.startswith("instrument.")} == {
            f"instrument.{name}" for name in spec.model_fields if name != "kind"
        }
        assert set(Task.model_fields) == {path.partition(".")[0] for path in shown}
        offered = page.get_by_role("radiogroup", name="Method").get_by_role("radio")
        assert offered.evaluate_all("all => all.map(e => e.value)") == list(spec.methods)
        expect(page.locator(f'input[value="{spec.methods[0]}"]')).to_be_checked()
        for name, about in spec.model_fields.items():
            if about.annotation == bool | None:
                expect(chosen(page, f"instrument.{name}")).to_have_text("Found from the data")


def test_run_again_takes_the_new_presets_numbers(page, api):
    def filled(preset):
        return api.post("/v1/jobs/check", json=task | {"method": {"preset": preset}}).json()["task"]

    job_id = api.submit(small_task(method={"preset": "best"}, labels={"run": "again"}, seed=7))
    task = api.post(f"/v1/jobs/{job_id}/cancel").json()["task"]
    page.goto(f"/#/jobs/{job_id}")
    page.get_by_role("link", name="Run again").click()
    expect(field(page, "method.preset")).to_have_value("best")
    field(page, "method.preset").select_option("draft")
    assert api.job(submit(page))["task"] == filled("draft") != task


def test_run_again_keeps_the_users_own_numbers(page, api):
    job_id = api.submit(small_task(ENDLESS, seed=2**63 - 1))
    page.goto(f"/#/new?from={job_id}")
    expect(field(page, "method.steps")).to_have_value(str(ENDLESS))
    expect(field(page, "method.burn_in")).to_have_value("")
    assert api.job(submit(page))["task"] == api.job(job_id)["task"]


def test_one_click_runs_a_sample(page, api):
    page.goto("/#/new")
    button(page, "Camera").click()
    job = api.job(shown_job(page))
    assert job["task"]["instrument"]["kind"] == "camera"
    assert job["task"]["reference"]


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_every_instrument_has_a_valid_sample(api, kind):
    task, arrays = (api.get(f"/page/samples/{kind}/{part}").content for part in ("task", "arrays"))
    parts = {"task": ("task.json", task), "files": ("sample.npz", arrays)}
    check = api.post("/v1/jobs/check", files=parts).json()
    assert check["task"]["instrument"]["kind"] == kind
