"""Keeps a small data folder that this version wrote, for all later versions to open.

python -m tests.support.stored_data
"""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from dipserve_models import __version__

from .api import ENDLESS, Api, ok, small_task
from .service import scratch_deployment

KEPT = Path(__file__).parents[1] / "service" / "stored"


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def keep(folder):
    series, hopeless = small_task(), small_task()
    kspace = series["instrument"]["kspace"]
    series["instrument"] |= {"kspace": np.stack([kspace, 2 * kspace]), "stack_axis": 0}
    hopeless["instrument"]["kspace"] = np.full_like(kspace, np.nan)
    with scratch_deployment("embedded") as (deployment, _):
        with mock.patch("secrets.token_urlsafe", return_value="not-a-secret"):
            key = deployment.create_key("scanner")
        service, worker = deployment.serve(), deployment.worker()
        api = Api(service.url, key)
        good = [api.submit(small_task(steps=2, labels={"sample": "A7"})), api.submit(series)]
        images = {job_id: digest(api.result(job_id)) for job_id in good}
        api.ended(api.submit(hopeless))
        ok(api.post(f"/v1/jobs/{api.submit(small_task(ENDLESS))}/cancel"))
        worker.stop()
        api.submit(small_task(steps=2))
        contents = {"key": key, "jobs": api.items("/v1/jobs"), "images": images}
        service.stop()
        data = deployment.settings["data_dir"]
        shutil.copytree(data / "uploads", folder / "uploads", ignore=lambda *_: ["incoming"])
        with closing(sqlite3.connect(data / "dipserve.db", isolation_level=None)) as database:
            database.execute("DELETE FROM workers")  # They name this machine.
            database.execute("VACUUM INTO ?", [str(folder / "dipserve.db")])
    (folder / "contents.json").write_text(json.dumps(contents, indent=1) + "\n")


if __name__ == "__main__":
    keep(KEPT / __version__)
