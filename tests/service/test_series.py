"""`stack_axis`: child jobs, steered and downloaded as one."""

from datetime import datetime

import numpy as np
import pytest

from tests.support.api import ENDLESS, ok, small_task


def series(steps=None, scales=(1, 2, 4)):
    task = small_task(steps)
    kspace = task["instrument"]["kspace"]
    task["instrument"] |= {"kspace": np.stack([c * kspace for c in scales], -1), "stack_axis": -1}
    del task["reference"]
    return task


def both_workers_on(api, series_id):
    def items():
        return api.items("/v1/jobs", parent_id=series_id)

    for item in items()[:2]:
        api.running(item["id"])
    assert [item["status"] for item in items()] == ["running", "running", "queued"]
    return items


def test_items_are_stacked_in_order(api):
    task = series(steps=16)
    job_id = api.submit(task)
    stack, job = api.result(job_id), api.job(job_id)
    assert stack.shape == api.result(job_id, array="std").shape == (3, 16, 16)
    assert (job["items"], job["progress"]["step"], job["progress"]["total"]) == (3, 48, 48)
    assert len(job["report"]["items"]) == 3
    assert [each["status"] for each in api.statuses(job_id)] == ["queued", "running", "succeeded"]
    assert api.items("/v1/jobs", limit=1)[0]["id"] == job_id

    task["instrument"] |= {"kspace": task["instrument"]["kspace"][..., 2], "stack_axis": None}
    assert np.array_equal(stack[2], api.result(api.submit(task)))


def test_one_cancel_stops_every_item(api):
    job_id = api.submit(series(ENDLESS))
    items = both_workers_on(api, job_id)
    least = sum(item["progress"]["step"] for item in items())
    progress = api.job(job_id)["progress"]
    assert progress["step"] >= least and progress["total"] == 3 * ENDLESS
    assert api.post(f"/v1/jobs/{items()[0]['id']}/cancel").status_code == 409
    assert api.delete(f"/v1/jobs/{items()[0]['id']}").status_code == 409

    assert ok(api.post(f"/v1/jobs/{job_id}/cancel")).json()["status"] == "cancelled"
    assert {item["status"] for item in items()} == {"cancelled"}


def test_one_finish_gives_every_item_an_estimate(api):
    job_id = api.submit(series(ENDLESS))
    both_workers_on(api, job_id)
    ok(api.post(f"/v1/jobs/{job_id}/finish"))
    stack = api.result(job_id)
    assert stack.shape == (3, 16, 16) and np.isfinite(stack).all() and stack[2].any()


def test_one_delete_removes_every_item(api):
    job_id = api.submit(series(ENDLESS))
    ids = [item["id"] for item in both_workers_on(api, job_id)()]
    ok(api.delete(f"/v1/jobs/{job_id}"))
    assert {api.get(f"/v1/jobs/{each}").status_code for each in ids} == {404}


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_bad_item_is_named_and_the_others_keep_their_results(api):
    job = api.ended(api.submit(series(scales=(1, np.nan, 2))))
    assert job["status"] == "failed" and job["error"].startswith("1 of 3 items failed. Item 1: ")
    last = api.items("/v1/jobs", parent_id=job["id"])[2]
    assert api.result(last["id"]).shape == (16, 16)


@pytest.mark.parametrize("user", ["alice", "bob"])
def test_a_quick_look_does_not_wait_for_a_series(lab, user):
    long = lab.alice.running(lab.alice.submit(series(steps=8, scales=[1] * 200)))["id"]
    api = getattr(lab, user)
    quick = api.ended(api.submit(small_task()))
    items = lab.alice.items("/v1/jobs", parent_id=long, limit=200)
    starts = [datetime.fromisoformat(item["started_at"]) for item in items if item["started_at"]]
    sent, begun = (datetime.fromisoformat(quick[when]) for when in ("created_at", "started_at"))
    assert sum(sent < start < begun for start in starts) <= 2 and len(starts) < 200
