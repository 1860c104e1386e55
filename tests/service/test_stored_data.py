"""Data folders written by earlier versions must open, whole. Never rewrite one; add another."""

import json
import shutil

import numpy as np
import pytest

from dipserve_models.simulation import sample_image
from tests.support.api import Api, ok
from tests.support.processes import wait_for
from tests.support.service import Deployment
from tests.support.stored_data import KEPT, digest, download


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path, lease_seconds=2) as deployment:
        yield deployment


def opened(deployment, name):
    contents = json.loads((KEPT / name / "contents.json").read_text())
    shutil.copytree(KEPT / name, deployment.settings["data_dir"])
    api = Api(deployment.serve().url, contents["key"])
    for then, now in zip(contents["jobs"], api.items("/v1/jobs"), strict=True):
        for field in ("id", "task", "report", "error", "created_at", "finished_at"):
            assert now[field] == then[field]
        assert now["status"] == then["status"] or then["status"] == "running"
    return api, contents


def test_a_folder_with_ended_and_queued_jobs_opens_and_its_queue_runs(deployment):
    api, contents = opened(deployment, "0.1.0")
    assert {each: digest(api.result(each)) for each in contents["images"]} == contents["images"]
    (labelled,) = api.items("/v1/jobs", label="sample=A7")
    assert len(api.items(f"/v1/jobs/{labelled['id']}/samples")) == 2

    (waiting,) = api.items("/v1/jobs", status="queued")
    deployment.worker()
    assert api.result(waiting["id"]).shape == (16, 16)


def test_a_folder_with_half_run_jobs_opens_whole_and_they_finish(deployment):
    api, contents = opened(deployment, "0.1.0-half-run")
    assert {url: digest(download(api, url)) for url in contents["arrays"]} == contents["arrays"]
    for then, now in zip(contents["uploads"], api.items("/v1/uploads"), strict=True):
        assert all(now[field] == then[field] for field in ("id", "name", "sha256", "size"))
        assert now["job_count"] == (then["name"] != "unused.npy")
    assert Api(api.base_url, contents["revoked_key"]).get("/v1/jobs").status_code == 401

    unfinished = [job for job in contents["jobs"] if job["finished_at"] is None]
    half_run = [job["id"] for job in unfinished if deployment.stored(job["id"]).checkpoint_step]
    assert len(half_run) == 2
    deployment.worker()
    images = {job["id"]: api.result(job["id"]) for job in unfinished}
    for job_id in half_run:
        report = api.job(job_id)["report"]
        assert np.corrcoef(abs(images[job_id]).ravel(), sample_image(16).ravel())[0, 1] > 0.7
        assert report["psnr"] > report["baseline_psnr"] - 1
        steps = [point["step"] for point in api.items(f"/v1/jobs/{job_id}/progress")]
        assert steps == sorted(set(steps)) and len(api.items(f"/v1/jobs/{job_id}/samples")) == 16

    for job in contents["jobs"]:
        ok(api.delete(f"/v1/jobs/{job['id']}"))
    wait_for(lambda: deployment.database.file.stat().st_size < 250_000, "the space", timeout=20)
    assert {each["name"] for each in api.items("/v1/uploads")} == {"truth.npy", "unused.npy"}
