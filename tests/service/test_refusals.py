"""Bad input gets a problem document that names the cause, and harms nothing."""

import io
import json
import resource
import socket
import sys

import h5py
import numpy as np
import psutil
import pytest

from tests.support.api import npy, ok, parts, small_task
from tests.support.processes import wait_for
from tests.support.service import Deployment, running_service

KSPACE = npy(small_task()["instrument"]["kspace"])


def refusal(response, status):
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def mri(**fields):
    return json.dumps({"instrument": {"kind": "mri", "kspace": "k.npy", **fields}})


@pytest.mark.parametrize(
    ("task", "files", "words"),
    [
        ('{"instrument": ', {}, ["JSON", "line 1"]),
        ("[]", {}, ["task", "object"]),
        (mri(maks="k.npy"), {"k.npy": KSPACE}, ["instrument.maks", "'mask'"]),
        (mri(**{"\ud800": 1}), {"k.npy": KSPACE}, ["instrument"]),
        (mri(), {}, ["instrument.kspace", "k.npy"]),
        (mri(kspace="k.npy#other"), {"k.npy": KSPACE}, ["instrument.kspace", "other"]),
        (mri(mask="m.npy"), {"k.npy": KSPACE, "m.npy": npy(np.ones((17, 16)))}, ["(17, 16)"]),
        (mri(), {"k.npy": b""}, ["k.npy", "empty"]),
        (mri(), {"k.npy": KSPACE[:-100]}, ["k.npy", "trunc"]),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(api, task, files, words):
    form = [("task", (None, task)), *[("files", each) for each in files.items()]]
    detail = refusal(api.post("/v1/jobs", files=form), 422)
    assert all(word in detail for word in words), detail


def test_a_path_in_a_task_reads_no_file(api, tmp_path):
    (path := tmp_path / "k.npy").write_bytes(KSPACE)
    for ref in (str(path), path.as_uri()):
        assert "no file or upload" in refusal(api.post("/v1/jobs", content=mri(kspace=ref)), 422)


def test_an_upload_runs_no_code_and_reads_no_other_file(api, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    with h5py.File(private := tmp_path / "private.h5", "w") as file:
        file["x"] = np.ones((16, 16))
    layout = h5py.VirtualLayout((16, 16), float)
    layout[:] = h5py.VirtualSource(private, "x", (16, 16))
    with h5py.File(pointers := io.BytesIO(), "w") as file:
        file["link"] = h5py.ExternalLink(private, "x")
        file.create_dataset("external", (16, 16), "u1", external=[(private, 0, 256)])
        file.create_virtual_dataset("virtual", layout)
    for name, content in {"a.h5": pointers.getvalue(), "a.npy": npy(np.array([Touch()]))}.items():
        assert name in refusal(api.post(f"/v1/uploads?name={name}", content=content), 422)
    assert not (tmp_path / "unpickled").exists()


def test_a_wrong_setting_is_named_without_its_password(tmp_path):
    refused = Deployment(tmp_path, broker_url="reddis://:secret@127.0.0.1").run("migrate")
    assert refused.returncode == 1 and refused.stderr.startswith("Error: DIPSERVE_BROKER_URL")
    assert "secret" not in refused.stderr


def test_a_files_name_is_never_a_path(lab, api):
    assert api.upload("../../escaped.npy", KSPACE)["name"] == "../../escaped.npy"
    assert not list(lab.deployment.folder.rglob("escaped.npy"))
    refusal(api.post("/v1/uploads", params={"name": "a\0.npy"}, content=KSPACE), 422)


def test_malformed_requests_get_problem_documents(api):
    assert "limit" in refusal(api.get("/v1/jobs?limit=0"), 422)
    assert "name" in refusal(api.post("/v1/uploads", content=KSPACE), 422)
    assert "'files'" in refusal(api.post("/v1/jobs", files={"file": ("k.npy", KSPACE)}), 422)
    twice = [("task", (None, mri())), *[("files", ("k.npy", KSPACE))] * 2]
    assert "two files" in refusal(api.post("/v1/jobs", files=twice), 422)
    refusal(api.post("/v1/jobs", content=b" " * 2**21), 413)
    refusal(api.get("/v1/jobs/%00"), 404)
    refusal(api.get("/v1/nothing"), 404)


def test_data_with_no_finite_value_fails_its_job_and_the_next_runs(api):
    task = small_task(steps=4)
    task["instrument"]["kspace"] = np.full((16, 16), np.nan, complex)
    job = api.ended(api.submit(task))
    assert job["status"] == "failed" and job["error"].startswith("instrument.kspace: ")
    assert job["error"] in refusal(api.get(f"/v1/jobs/{job['id']}/result"), 409)
    assert api.result(api.submit(small_task())).shape == (16, 16)


@pytest.fixture(scope="module")
def strict():
    limits = {
        "max_upload_bytes": "1MB",
        "max_pixels": 64 * 64,
        "max_steps": 100,
        "max_series_items": 2,
        "max_queued_jobs": 2,
    }
    with running_service(workers=0, **limits) as service:
        yield service


def stored_files(service):
    return set((service.deployment.folder / "data/uploads").rglob("*"))


def test_each_limit_names_its_setting_and_stores_nothing(strict):
    api, before = strict.api, stored_files(strict)
    long_series = {"kind": "mri", "kspace": np.ones((3, 16, 16), complex), "stack_axis": 0}
    for setting, task in {
        "MAX_PIXELS": small_task(side=128),
        "MAX_STEPS": small_task(steps=101),
        "MAX_SERIES_ITEMS": {"instrument": long_series, "method": {"steps": 9}},
    }.items():
        assert setting in refusal(api.post("/v1/jobs", files=parts(task)), 422)
    for body in (bytes(10**6 + 1), iter([bytes(10**5)] * 11)):
        refused = api.post("/v1/uploads?name=a.npy", content=body)
        assert "MAX_UPLOAD_BYTES" in refusal(refused, 413)
    assert stored_files(strict) == before


def test_the_queue_of_a_key_is_bounded(strict):
    api, headers = strict.api, {"Idempotency-Key": "retry"}
    first, _ = api.submit(small_task(), headers=headers), api.submit(small_task())
    assert "MAX_QUEUED_JOBS" in refusal(api.post("/v1/jobs", files=parts(small_task())), 429)
    assert api.submit(small_task(), headers=headers) == first
    for job in api.items("/v1/jobs"):
        ok(api.delete(f"/v1/jobs/{job['id']}"))


def test_an_upload_that_is_cut_off_leaves_nothing(strict):
    before = stored_files(strict)
    with socket.create_connection(("127.0.0.1", strict.port)) as connection:
        head = "POST /v1/uploads?name=k.npy HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000"
        connection.sendall(f"{head}\r\n\r\n".encode() + KSPACE)
        wait_for(lambda: stored_files(strict) != before, "the upload to begin")
    wait_for(lambda: stored_files(strict) == before, "the clean-up")


@pytest.mark.skipif(sys.platform != "linux", reason="Needs prlimit.")
def test_a_small_file_that_declares_a_huge_array_is_refused_under_a_memory_cap(strict):
    def hdf5(side):
        with h5py.File(buffer := io.BytesIO(), "w") as file:
            file.create_dataset("k", (side, side), "f4", chunks=(16, 16), compression="gzip")
        return buffer.getvalue()

    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(huge_npy := io.BytesIO(), header)
    strict.api.upload("loads-the-library.h5", hdf5(16))
    process = psutil.Process(strict.pid)
    cap = process.memory_info().vms + 2**29
    process.rlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
    for name, content in {"k.h5": hdf5(10**6), "k.npy": huge_npy.getvalue()}.items():
        assert name in refusal(strict.api.post(f"/v1/uploads?name={name}", content=content), 422)


def test_a_job_that_no_worker_fits_is_refused_with_advice():
    with running_service(workers=0, worker_memory_bytes="1MB") as service:
        detail = refusal(service.api.post("/v1/jobs", files=parts(small_task(steps=9))), 422)
    assert "largest worker" in detail and "Use a" in detail


def test_a_nearly_full_disk_takes_no_upload():
    with running_service(workers=0, min_free_bytes="1EB") as service:
        refused = service.api.post("/v1/jobs", files=parts(small_task()))
        assert "disk is full" in refusal(refused, 507)
        assert service.api.items("/v1/jobs") == []


@pytest.mark.skipif(sys.platform != "linux", reason="Needs prlimit.")
def test_a_write_that_finds_no_space_damages_nothing(strict):
    api, process = strict.api, psutil.Process(strict.pid)
    kept, before = api.upload("kept.npy", KSPACE), stored_files(strict)
    large = npy(np.ones((300, 300)))
    process.rlimit(resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))
    assert "disk is full" in refusal(api.post("/v1/uploads?name=a.npy", content=large), 507)
    assert stored_files(strict) == before and api.items("/v1/uploads")[0] == kept
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert api.upload("a.npy", large)["size"] == len(large)
