"""The main job through real parts, on both stacks."""

import io
import json
import sys

import numpy as np
import psutil

from dipserve.supervisor import plan_devices
from tests.support.api import ENDLESS, npy, ok, small_task
from tests.support.processes import wait_for
from tests.support.service import Deployment


def test_upload_watch_and_download(deployment):
    for name in ("models", "app", "worker"):
        (deployment.folder / f"{name}.py").write_text("raise SystemExit('a user’s own module')")
    service = deployment.serve(workers=1).wait_ready()
    api, task = service.api, small_task(steps=192, side=32)
    uploads = {
        field: api.upload(f"{field}.npy", npy(value))
        for field, value in task["instrument"].items()
        if isinstance(value, np.ndarray)
    }
    task["instrument"] |= {field: upload["id"] for field, upload in uploads.items()}
    del task["reference"]

    accepted = api.post("/v1/jobs", json=task)
    assert accepted.status_code == 202
    path, job_id = accepted.headers["Location"], accepted.json()["id"]
    first = wait_for(lambda: api.items(f"{path}/samples"), "a sample", every=0.02)[0]
    early = api.get(f"{path}/result")
    job = api.job(job_id)
    assert (job["status"], early.status_code) == ("running", 409)
    assert 0 < job["progress"]["step"] < job["progress"]["total"] == 192
    sample = ok(api.get(f"{path}/samples/{first['step']}", params={"array": "mean"}))
    assert np.load(io.BytesIO(sample.content)).shape == (32, 32)

    image = api.result(job_id)
    assert image.shape == (32, 32) and np.isfinite(image).all()
    assert 10 <= len(api.items(f"{path}/samples")) <= 20
    steps = [point["step"] for point in api.items(f"{path}/progress")]
    assert steps == sorted(set(steps)) and steps[-1] == 192
    assert api.job(job_id)["report"]["inputs"] == {k: v["sha256"] for k, v in uploads.items()}

    if sys.platform == "linux":
        assert not any("torch" in each.path for each in psutil.Process(service.pid).memory_maps())
    logged = [json.loads(line) for line in service.output().splitlines() if line.startswith("{")]
    about_job = [entry["event"] for entry in logged if entry.get("job_id") == job_id]
    assert {"job queued", "job started"} <= set(about_job)

    endless = api.submit(small_task(ENDLESS))
    api.running(endless)
    (worker,) = psutil.Process(service.pid).children()
    assert service.stop() == 0
    assert not worker.is_running()
    deployment.serve().api.until(endless, lambda job: job["status"] == "queued", "the hand-back")


def test_serve_hands_its_devices_to_its_workers(tmp_path):
    assert plan_devices(3, ["cuda:1", "cpu"]) == ["cuda:1", "cpu", "cuda:1"]
    with Deployment(tmp_path) as deployment:
        assert "cuda:N" in deployment.run("serve", "--device", "gpu").stderr
        service = psutil.Process(deployment.serve("--device", "cpu", workers=1).pid)
        wait_for(lambda: any("cpu" in each.cmdline() for each in service.children()), "the worker")
