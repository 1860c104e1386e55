"""Keeps a small data folder that this version wrote, for all later versions to open.

python -m tests.support.stored_data NAME
"""

import hashlib
import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from dipserve_models.simulation import sample_image, simulate

from .api import ENDLESS, Api, npy, ok, small_task
from .processes import wait_for
from .service import scratch_deployment

KEPT = Path(__file__).parents[1] / "service" / "stored"


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def download(api, url):
    return np.load(io.BytesIO(ok(api.get(url)).content))


def _array_urls(api, job_id):
    path = f"/v1/jobs/{job_id}"
    yield from (f"{path}/result?array={name}" for name in ("image", "std", "baseline"))
    for sample in api.items(f"{path}/samples"):
        yield from (f"{path}/samples/{sample['step']}?array={name}" for name in ("image", "mean"))


def _ended_jobs(api):
    """Runs a job to each kind of end, and gives those that succeeded."""
    series, hopeless = small_task(), small_task()
    kspace = series["instrument"]["kspace"]
    series["instrument"] |= {"kspace": np.stack([kspace, 2 * kspace]), "stack_axis": 0}
    hopeless["instrument"]["kspace"] = np.full_like(kspace, np.nan)
    good = [api.submit(small_task(steps=16, labels={"sample": "A7"})), api.submit(series)]
    for job_id in (*good, api.submit(hopeless)):
        api.ended(job_id)
    ok(api.post(f"/v1/jobs/{api.submit(small_task(ENDLESS))}/cancel"))
    return good, series


def keep(folder):
    with scratch_deployment("embedded", checkpoint_seconds=0.2) as (deployment, _):
        keys = {}
        for name in ("scanner", "revoked"):
            with mock.patch("secrets.token_urlsafe", return_value=f"not-a-secret-{name}"):
                keys[name] = deployment.create_key(name)
        deployment.run("keys", "revoke", "revoked")
        service, worker = deployment.serve(), deployment.worker()
        api = Api(service.url, keys["scanner"])
        good, series = _ended_jobs(api)
        urls = [url for job_id in good for url in _array_urls(api, job_id)]

        def half_run(task):
            job_id = api.submit(task)
            wait_for(lambda: deployment.stored(job_id).checkpoint_step > 4, "a checkpoint")

        half_run(small_task(steps=48))
        worker.stop()  # That job is handed back, and the next one's worker is killed.
        worker = deployment.worker()
        speckle = simulate(sample_image(16), "speckle_image")
        half_run(speckle | {"method": {"steps": 48}, "priority": 1})
        worker.kill()
        api.submit(series)
        calibration = api.upload("truth.npy", npy(small_task()["reference"]))
        api.submit(small_task(steps=2, reference=calibration["id"]))
        api.upload("unused.npy", npy(np.ones((16, 16), np.uint8)))
        contents = {
            "key": keys["scanner"],
            "revoked_key": keys["revoked"],
            "jobs": api.items("/v1/jobs"),
            "uploads": api.items("/v1/uploads"),
            "arrays": {url: digest(download(api, url)) for url in urls},
        }
        service.kill()
        data = deployment.settings["data_dir"]
        shutil.copytree(data / "uploads", folder / "uploads", ignore=lambda *_: ["incoming"])
        with closing(sqlite3.connect(data / "dipserve.db", isolation_level=None)) as database:
            database.execute("DELETE FROM workers")  # They name this machine.
            database.execute("VACUUM INTO ?", [str(folder / "dipserve.db")])
    (folder / "contents.json").write_text(json.dumps(contents, indent=1) + "\n")


if __name__ == "__main__":
    keep(KEPT / sys.argv[1])
