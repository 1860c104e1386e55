"""The form sends what it shows, and keeps what the user gave it."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.support.api import npy
from tests.support.processes import wait_for

from .steps import add_files, button, choose, chosen, cut_off, field, npz, start_mri, submit


def error_of(page, path):
    return page.locator(f'[data-field="{path}"] .error')


def test_a_changed_file_takes_the_place_of_its_namesake(page, api, kspace):
    lines = np.arange(32)[:, None] * np.ones(32)
    start_mri(page, {"a.npy": kspace, "b.npz": npz(lines=lines > 3, other=lines)})
    field(page, "instrument.kspace").select_option(label="a.npy (32 × 32)")
    field(page, "instrument.mask").select_option(label="b.npz#lines (32 × 32)")
    choose(page, "Method", "Classical")

    add_files(page, {"b.npz": npz(renamed=lines > 3)})
    expect(error_of(page, "instrument.mask")).to_contain_text("b.npz#lines is not among the files")
    button(page, "Submit").click()
    expect(field(page, "instrument.mask")).to_be_focused()

    add_files(page, {"a.npy": 2 * kspace, "b.npz": npz(other=lines, lines=lines > 7)})
    expect(chosen(page, "instrument.mask")).to_have_text("b.npz#lines (32 × 32)")
    same = {"kind": "mri", "kspace": 2 * kspace, "mask": lines > 7}
    by_api = api.submit({"instrument": same, "method": {"kind": "classical"}})
    assert np.array_equal(api.result(submit(page)), api.result(by_api))


def test_a_picture_is_no_kspace(page):
    png = io.BytesIO()
    Image.fromarray(np.eye(32, dtype=np.uint8)).save(png, "png")
    start_mri(page, {"kspace.png": png.getvalue()})
    offered = field(page, "instrument.kspace").locator("option", has_text="kspace.png")
    expect(offered).to_have_js_property("disabled", True)
    expect(page.get_by_text("Still needed: kspace")).to_be_visible()
    choose(page, "Instrument", "Camera")
    expect(chosen(page, "instrument.image")).to_have_text("kspace.png (32 × 32)")


def test_none_is_sent_as_none(page, kspace):
    start_mri(page, {"kspace.npy": kspace, "mask.npy": kspace != 0})
    expect(page.get_by_text("Estimated time")).to_be_visible()
    with page.expect_request("**/check") as check:
        field(page, "instrument.mask").select_option(label="None")
    assert check.value.post_data_json["instrument"]["mask"] is None


def test_the_form_outlasts_other_instruments_views_and_a_reload(page, api, kspace):
    start_mri(page, {"day.npy": kspace, "spare.npy": kspace + 1})
    field(page, "instrument.kspace").select_option(label="day.npy (32 × 32)")
    field(page, "instrument.real").select_option("true")
    for side in field(page, "instrument.crop").all():
        side.fill("24")
    field(page, "method.steps").fill("3")
    choose(page, "Method", "Classical")
    for name, value in [(" run ", " 1 "), ("run", "2")]:
        button(page, "Add a label").click()
        page.get_by_label("Label name").last.fill(name)
        page.get_by_label("Label value").last.fill(value)

    choose(page, "Instrument", "Camera")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(".fleet")).to_be_visible()
    page.go_back()
    page.reload()
    choose(page, "Instrument", "MRI")
    choose(page, "Method", "ASGLD")
    expect(field(page, "method.steps")).to_have_value("3")
    choose(page, "Method", "Classical")
    expect(error_of(page, "labels")).to_contain_text('"run" is there twice')
    page.get_by_label("Label name").last.fill("take")
    expect(page.get_by_label("curl call")).to_contain_text("files=@day.npy")
    page.get_by_label("Label name").last.press("Enter")
    page.get_by_label("Label value").last.fill("3")

    job = api.job(submit(page))
    assert job["task"]["labels"] == {"run": "1", "take": "3"}
    assert (job["task"]["instrument"]["real"], job["task"]["instrument"]["crop"]) == (
        True,
        [24, 24],
    )
    assert len(api.items("/v1/jobs", label="run=1")) == 1
    wait_for(lambda: not api.items("/v1/uploads", name="spare.npy"), "the spare file to go")
    assert api.items("/v1/uploads", name="day.npy")
    page.get_by_role("link", name="New job").click()
    expect(page.get_by_text("Still needed: an instrument")).to_be_visible()


def test_an_outage_is_reported_while_it_lasts(page, api, kspace):
    start_mri(page, {"outage.npy": npy(kspace)})
    expect(page.get_by_text("Estimated time")).to_be_visible()
    cut_off(page)
    field(page, "seed").fill("1")
    button(page, "Submit").click()
    expect(page.get_by_text("The service does not answer.")).to_have_count(2)
    expect(page.get_by_text("Estimated time")).to_be_hidden()
    page.unroute_all()
    expect(page.get_by_text("Estimated time")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("The service is back")

    button(page, "Start over").click()
    expect(page.get_by_text("Still needed: an instrument")).to_be_visible()
    wait_for(lambda: not api.items("/v1/uploads", name="outage.npy"), "the file to go")
