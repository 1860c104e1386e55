"""The package as a user installs it, far from the checkout.

Dependencies are borrowed from the running environment, so nothing is downloaded.
"""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from tests.formats.writers import save_hdf5
from tests.support.api import small_task
from tests.support.lowest import requirements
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


def distributions(wanted):
    """The installed ones that some requirements lead to."""
    found = {}
    for requirement in wanted:
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            each = found[requirement.name] = importlib.metadata.distribution(requirement.name)
            found |= distributions(map(Requirement, each.requires or []))
    return found


@pytest.fixture
def client_only(tmp_path):
    """The scripts of an environment that holds the client, what it declares, and nothing else."""
    venv.create(tmp_path / "venv")
    own = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "venv")}))
    for each in distributions(requirements(ROOT / "client")).values():
        for name in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (own / name).exists():
                (own / name).symlink_to(each.locate_file(name))
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT / "client")
    into = ["--python", tmp_path / "venv/bin/python"]
    run(sys.executable, "-m", "pip", *into, "install", *OFFLINE, *tmp_path.glob("*.whl"))
    files = [Path(top, name) for top, _, names in os.walk(own, followlinks=True) for name in names]
    assert sum(file.stat().st_size for file in files) < 100e6
    return tmp_path / "venv/bin"


USE_THE_CLIENT = """
import dipserve, numpy
result = dipserve.Client().submit("task.json").result()
result.save("python.npz")
for lacking in (lambda: dipserve.read("in/scan.h5"), lambda: dipserve.reconstruct("task.json")):
    try:
        lacking()
    except dipserve.DipserveError as error:
        print(error)
"""


def test_the_client_alone_is_small_and_sends_any_format(client_only, service, tmp_path):
    assert set(requirements(ROOT / "client")) < set(requirements())
    settings = {"env": {"DIPSERVE_URL": service.url}, "cwd": tmp_path}
    dipserve, task = client_only / "dipserve", small_task()
    (tmp_path / "in").mkdir()
    save_hdf5(tmp_path / "in/scan.h5", kspace=task["instrument"]["kspace"])
    instrument = {"kind": "mri", "kspace": "in/scan.h5"}
    task_text = json.dumps({"instrument": instrument, "method": task["method"]})
    (tmp_path / "task.json").write_text(task_text)

    job = run(dipserve, "submit", "task.json", **settings).strip()
    run(dipserve, "download", job, "--wait", "-o", "image.npy", "-o", "image.tif", **settings)
    watching = ["in", "--task", "task.json", "-o", "out", "--once", "--settle", "0"]
    run(dipserve, "watch", *watching, **settings)
    told = run(client_only / "python", "-c", USE_THE_CLIENT, **settings)
    assert told.count("client-only install") == 2
    assert "watch" in (commands := run(dipserve, "--help", **settings)) and "keys" not in commands
    refused = subprocess.run([dipserve, "serve"], capture_output=True, text=True, **settings)
    assert refused.returncode == 1 and "client-only install" in refused.stderr
    assert "scan.h5" in run(dipserve, "uploads", **settings)
    for name in ("out/scan.npz", "python.npz"):
        assert (np.load(tmp_path / name)["image"] == np.load(tmp_path / "image.npy")).all()
