"""The package as a user installs it, far from the checkout.

Dependencies are borrowed from the running environment, so nothing is downloaded.
"""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from tests.support.processes import program
from tests.support.service import Deployment, Service

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PACKAGES = ["dipserve", "dipserve_app", "dipserve_worker", "dipserve_store", "dipserve_models"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("dipserve-*.whl"))


def git_url(folder):
    program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


def new_environment(folder):
    """The borrowed folder is searched, but not its own .pth files, which name the checkout."""
    venv.create(folder)
    own = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (own / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_service_runs_a_job_beside_a_users_own_modules(source, tmp_path):
    scripts, lab = new_environment(tmp_path / "venv"), tmp_path / "lab"
    python, dipserve = scripts / "python", scripts / "dipserve"
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", source(tmp_path))

    lab.mkdir()
    for name in ("models", "app", "worker", "store", "client"):
        (lab / f"{name}.py").write_text(f"raise SystemExit('The lab has a {name}.py of its own.')")
    for package in PACKAGES:
        place = run(python, "-c", f"import {package}; print({package}.__file__)", cwd=lab)
        assert Path(place.strip()).is_relative_to(tmp_path / "venv")

    settings = {"env": Deployment(lab).environment(), "cwd": lab}
    service = Service([], tmp_path / "log", **settings)
    service.command = [str(dipserve), "serve", "--port", str(service.port)]
    try:
        service.start().wait_ready()
        script = re.search(r'src="([^"]+\.js)"', service.api.get("/").text)[1]
        assert service.api.get(script).is_success and service.api.get("/docs").is_success
        run(dipserve, "simulate", "sample", "--instrument", "mri", "-o", "scan", **settings)
        task = lab / "scan/task.json"
        task.write_text(task.read_text().replace("{", '{"method": {"steps": 10},', 1))
        run(dipserve, "submit", task, "-o", "image.npy", "--url", service.url, **settings)
    finally:
        service.kill()
    image, truth = np.load(lab / "image.npy"), np.load(lab / "scan/reference.npy")
    assert np.corrcoef(image.ravel(), truth.ravel())[0, 1] > 0.5
