"""Data folders written by earlier versions must open, whole. Never rewrite one; add another."""

import json
import shutil

import pytest

from tests.support.api import Api
from tests.support.service import Deployment
from tests.support.stored_data import KEPT, digest


@pytest.mark.parametrize("folder", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)
def test_an_earlier_versions_data_opens_and_its_queue_runs(folder, tmp_path):
    contents = json.loads((folder / "contents.json").read_text())
    with Deployment(tmp_path) as deployment:
        shutil.copytree(folder, deployment.settings["data_dir"])
        api = Api(deployment.serve().url, contents["key"])
        for then, now in zip(contents["jobs"], api.items("/v1/jobs"), strict=True):
            for field in ("id", "status", "task", "report", "error", "created_at"):
                assert now[field] == then[field]
        assert {each: digest(api.result(each)) for each in contents["images"]} == contents["images"]
        (labelled,) = api.items("/v1/jobs", label="sample=A7")
        assert len(api.items(f"/v1/jobs/{labelled['id']}/samples")) == 2

        (waiting,) = api.items("/v1/jobs", status="queued")
        deployment.worker()
        assert api.result(waiting["id"]).shape == (16, 16)
