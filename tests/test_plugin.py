"""An instrument from another package, which only its entry point makes known."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.service import Deployment

OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]


def test_the_api_the_form_and_the_command_line_pick_it_up(tmp_path):
    site, package = tmp_path / "site", Path(__file__).parent / "plugin"
    install = [sys.executable, "-m", "pip", "install", *OFFLINE, "--target", site, package]
    subprocess.run(install, check=True, capture_output=True)
    search = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    with Deployment(tmp_path, environment={"PYTHONPATH": search}) as deployment:
        service = deployment.serve(workers=1)
        form = service.api.get("/page/schema").json()
        assert "rows_per_line" in form["task"]["$defs"]["LineScanner"]["properties"]
        assert form["methods"]["line_scanner"][0] == "asgld"

        deployment.run("simulate", "sample", "--instrument", "line_scanner", "-o", "scan")
        task = tmp_path / "scan/task.json"
        task.write_text(json.dumps({**json.loads(task.read_text()), "method": {"steps": 4}}))
        done = deployment.run("submit", task, "-o", "image.npy", "--url", service.url)
        assert done.returncode == 0, done.stderr
    error = np.load(tmp_path / "image.npy") - np.load(tmp_path / "scan/reference.npy")
    assert np.sqrt(np.mean(error**2)) < 0.045
