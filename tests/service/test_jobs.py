"""Steering, listing and deleting jobs over HTTP."""

import hashlib
import io
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import tifffile
from prometheus_client.parser import text_string_to_metric_families
from scipy.io import loadmat
from sqlalchemy import func, select

from dipserve_store import tables
from tests.support.api import ENDLESS, Api, npy, ok, parts, small_task


def occupy_workers(api):
    return [api.running(api.submit(small_task(ENDLESS)))["id"] for _ in range(2)]


def test_cancel_shows_at_once_and_frees_the_worker_for_the_most_urgent_job(api):
    first, _ = occupy_workers(api)
    queued = [api.submit(small_task(priority=priority)) for priority in (0, 5, -1, 5)]
    assert api.job(queued[0], wait=0.2)["status"] == "queued"
    assert api.post(f"/v1/jobs/{queued[0]}/finish").status_code == 409

    assert ok(api.post(f"/v1/jobs/{first}/cancel")).json()["status"] == "cancelled"
    starts = [api.ended(job_id)["started_at"] for job_id in queued]
    assert list(np.argsort(starts)) == [1, 3, 0, 2]
    assert api.get(f"/v1/jobs/{first}/result").status_code == 409
    assert api.post(f"/v1/jobs/{first}/cancel").status_code == 200
    assert api.post(f"/v1/jobs/{queued[0]}/cancel").status_code == 409


def test_finish_keeps_the_estimate_so_far(api):
    job_id = api.running(api.submit(small_task(ENDLESS)))["id"]
    ok(api.post(f"/v1/jobs/{job_id}/finish"))
    assert np.isfinite(api.result(job_id)).all()
    assert api.job(job_id)["progress"]["step"] < ENDLESS


def test_an_idempotency_key_gives_one_job_however_often_it_is_sent(lab, api):
    headers = {"Idempotency-Key": secrets.token_hex()}
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: api.submit(small_task(), headers=headers), range(4)))
    assert len(ids) == 1
    assert lab.bob.submit(small_task(), headers=headers) not in ids
    for other in (small_task(seed=1), small_task(side=32)):
        refused = api.post("/v1/jobs", files=parts(other), headers=headers)
        assert (refused.status_code, refused.json()["field"]) == (422, "Idempotency-Key")


def test_a_file_sent_by_racing_submits_goes_with_their_one_job(lab, api):
    task, headers = small_task(), {"Idempotency-Key": secrets.token_hex()}
    task["instrument"]["kspace"] = kspace = task["instrument"]["kspace"] * 5.4321
    stored = lab.deployment.folder / "data/uploads" / hashlib.sha256(npy(kspace)).hexdigest()
    with ThreadPoolExecutor(8) as pool:
        (job_id,) = set(pool.map(lambda _: api.submit(task, headers=headers), range(8)))
    assert api.result(job_id).shape == (16, 16) and stored.exists()
    ok(api.delete(f"/v1/jobs/{job_id}"))
    assert not stored.exists()
    assert api.submit(task, headers=headers) != job_id


def test_uploads_tell_what_uses_them_and_the_unused_can_be_cleared(lab):
    key = lab.deployment.create_key("tidy")
    api = Api(lab.service.url, key)
    used, unused = (api.upload(name, npy(small_task()["reference"])) for name in ("a.npy", "b.npy"))
    ids = [api.submit(small_task(reference=used["id"])) for _ in range(2)]
    now = ok(api.get(f"/v1/uploads/{used['id']}")).json()
    assert (now["jobs"], now["job_count"], now["attached"]) == (ids[::-1], 2, False)
    assert api.items("/v1/uploads", unused=True) == [unused] and unused["jobs"] == []

    command = ["uploads", "--unused", "--delete"]
    assert "b.npy" in lab.deployment.run(*command, url=lab.service.url, api_key=key).stdout
    assert {each["name"] for each in api.items("/v1/uploads")} == {
        "kspace.npy",
        "mask.npy",
        "a.npy",
    }


def test_events_tell_the_whole_story_and_resume(api):
    job_id = api.submit(small_task(steps=32))
    live = list(api.events(job_id))
    statuses = [data["status"] for _, kind, data in live if kind == "status"]
    assert statuses == ["queued", "running", "succeeded"] and live[-1][1] == "status"
    sampled = [data for _, kind, data in live if kind == "sample"]
    assert sampled == api.items(f"/v1/jobs/{job_id}/samples") != []
    assert list(api.events(job_id, headers={"Last-Event-ID": str(live[4][0])})) == live[5:]
    seen_all = api.get(f"/v1/jobs/{job_id}/events", headers={"Last-Event-ID": str(live[-1][0])})
    assert seen_all.status_code == 204


def test_listing_pages_and_filters(api):
    batch = secrets.token_hex(4) + "=<b>&é"
    ids = [api.submit(small_task(labels={"batch": batch, "odd": n % 2})) for n in range(5)]
    for job_id in ids:
        api.ended(job_id)

    def listed(**filters):
        found, params = [], {"limit": 2, **filters}
        while True:
            page = ok(api.get("/v1/jobs", params=params)).json()
            found += [job["id"] for job in page["items"]]
            if page["next_cursor"] is None:
                return found
            params["cursor"] = page["next_cursor"]

    assert listed(label=f"batch={batch}") == ids[::-1]
    assert listed(label=[f"batch={batch}", "odd=1"]) == [ids[3], ids[1]]
    assert listed(label=f"batch={batch}", status="queued") == []
    assert listed(label=f"batch={batch}", status="succeeded") == ids[::-1]
    assert listed(status=["failed", "succeeded"])[:5] == listed()[:5] == ids[::-1]


def test_check_estimates_and_stores_nothing(api):
    before = api.items("/v1/jobs", limit=1), api.items("/v1/uploads", limit=1)
    check = ok(api.post("/v1/jobs/check", files=parts(small_task(steps=40, side=32)))).json()
    assert check["shape"] == [32, 32] and check["seconds"] > 0 and check["memory_bytes"] > 0
    assert check["task"]["method"]["burn_in"] is not None
    assert check["task"]["instrument"]["kspace"].startswith("kspace.npy#")
    assert (api.items("/v1/jobs", limit=1), api.items("/v1/uploads", limit=1)) == before


def test_every_format_gives_the_complex_result_back(api):
    task = small_task()
    task["instrument"]["real"] = False
    job_id = api.submit(task)
    arrays = {name: api.result(job_id, array=name) for name in ("image", "std", "baseline")}
    assert np.iscomplexobj(arrays["image"])

    def download(format):
        return io.BytesIO(ok(api.get(f"/v1/jobs/{job_id}/result?format={format}")).content)

    assert np.array_equal(tifffile.imread(download("tiff")), arrays["image"])
    assert download("png").read(4) == b"\x89PNG"
    for bundle in (np.load(download("npz")), h5py.File(download("h5")), loadmat(download("mat"))):
        assert all(np.array_equal(bundle[name], arrays[name]) for name in arrays)
    assert json.loads(np.load(download("npz"))["report"].item()) == api.job(job_id)["report"]


def test_deleting_removes_what_a_job_stored_and_nothing_that_others_use(lab, api):
    task = small_task(ENDLESS)
    task["instrument"]["kspace"] = kspace = task["instrument"]["kspace"] * 1.2345
    stored = lab.deployment.folder / "data/uploads" / hashlib.sha256(npy(kspace)).hexdigest()
    calibration = api.upload("truth.npy", npy(task["reference"]))["id"]
    first = api.running(api.submit(task | {"reference": calibration}))
    assert api.delete(f"/v1/uploads/{calibration}").status_code == 409
    again = ok(api.post("/v1/jobs", json=first["task"] | {"method": {"kind": "classical"}})).json()

    assert api.delete(f"/v1/jobs/{first['id']}").status_code == 204
    assert api.get(f"/v1/jobs/{first['id']}").status_code == 404
    assert api.result(again["id"]).shape == (16, 16) and stored.exists()
    ok(api.delete(f"/v1/jobs/{again['id']}"))
    assert not stored.exists()
    with lab.deployment.database.read() as tx:
        for table in (tables.artifacts, tables.events, tables.job_uploads):
            left = select(func.count()).where(table.c.job_id.in_([first["id"], again["id"]]))
            assert tx.scalar(left) == 0
    assert api.delete(f"/v1/uploads/{calibration}").status_code == 204


def test_two_uploads_of_one_content_are_deleted_apart(api):
    content = npy(np.random.default_rng(1).random((16, 16)))
    first, second = (api.upload(name, content) for name in ("a.npy", "b.npy"))
    assert api.items("/v1/uploads", sha256=first["sha256"], name="b.npy") == [second]
    ok(api.delete(f"/v1/uploads/{first['id']}"))
    assert api.result(api.submit(small_task(reference=second["id"]))).shape == (16, 16)


def test_a_bart_pair_becomes_one_upload(api):
    pair = {"scan.cfl": np.ones(16 * 20, np.complex64).tobytes(), "scan.hdr": b"#\n16 20 1 1\n"}
    files = [("files", each) for each in pair.items()]
    (array,) = ok(api.post("/v1/uploads?name=scan.cfl", files=files)).json()["arrays"]
    assert (array["shape"], array["dtype"]) == ([16, 20], "complex64")


def test_metrics_count_jobs_and_outlive_them(api):
    def scrape():
        families = text_string_to_metric_families(ok(api.get("/metrics")).text)
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    before = scrape()
    done = api.ended(api.submit(small_task()))
    ok(api.delete(f"/v1/jobs/{done['id']}"))
    occupy_workers(api)
    api.submit(small_task())
    after = scrape()
    gauges = ("dipserve_queue_depth", "dipserve_running_jobs", "dipserve_live_workers")
    assert [after[name,] for name in gauges] == [1, 2, 2]
    for key in [
        ("dipserve_jobs_ended_total", "succeeded"),
        ("dipserve_job_wait_seconds_count",),
        ("dipserve_job_duration_seconds_bucket", "+Inf"),
    ]:
        assert after[key] - before[key] == pytest.approx(1)
