"""An upload keeps the listing of the version that stored it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.formats.test_raw_mri import COIL_IMAGES, LINES, WIDTH, lines_of, scan, to_kspace
from tests.support.api import Api, ok
from tests.support.service import Deployment

__all__ = ["scan"]


def listed_earlier(deployment, upload, **listing):
    database = Path(deployment.settings["data_dir"]) / "dipserve.db"
    with closing(sqlite3.connect(database)) as stored, stored:
        row = [json.dumps([listing]), upload["id"]]
        stored.execute("UPDATE uploads SET arrays = ? WHERE id = ?", row)
    return upload["id"]


def test_what_the_first_release_listed_wrongly_is_listed_again(scan, tmp_path):
    path = scan(lines_of(to_kspace(COIL_IMAGES), range(3, 15)), rows=16, lines=12, height_mm=180)
    then = {"name": "kspace", "shape": [3, 12, WIDTH], "dtype": "complex64", "role": "kspace"}
    with Deployment(tmp_path) as deployment:
        api = Api(deployment.serve(workers=1).url, deployment.create_key("alice"))
        upload = api.upload("scan.h5", path.read_bytes())
        kspace = listed_earlier(deployment, upload, **then, axes={"coil_axis": 0})
        task = {"instrument": {"kind": "mri", "kspace": kspace}, "method": {"kind": "classical"}}
        job = ok(api.post("/v1/jobs", json=task)).json()
        assert api.result(job["id"]).shape == (LINES - 2, WIDTH)

        upload = api.upload("a.csv", (b",0.5" * 19 + b"\n") * 24)
        image = listed_earlier(deployment, upload, name="data", shape=[24, 19], dtype="float64")
        task = {"instrument": {"kind": "camera", "image": image}}
        assert ok(api.post("/v1/jobs/check", json=task)).json()["shape"] == [24, 20]
