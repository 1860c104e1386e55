import functools
import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import dipserve
from dipserve_models.task import INSTRUMENTS
from tests.client.tasks import failing_task, finish_early, fresh_task, write_task
from tests.support.api import ENDLESS
from tests.support.processes import program, wait_for
from tests.support.service import Deployment


def test_every_way_in_gives_the_same_array(service, client, cli, monkeypatch, request):
    import torch

    threads = service.deployment.environment()["OMP_NUM_THREADS"]
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(int(threads))
    task = fresh_task(steps=6, seed=3)
    path = write_task(task)

    def curl(route, *arguments):
        command = [program("curl"), "-fsS", "--noproxy", "*", service.url + route, *arguments]
        return subprocess.check_output(command)

    files = [f"-Ffiles=@{each}" for each in Path("scan").glob("*.npy")]
    job = json.loads(curl("/v1/jobs", f"-Ftask=@{path}", *files))["id"]
    curl(f"/v1/jobs/{job}?wait=120")
    curl(f"/v1/jobs/{job}/result", "-o", "curl.npy")
    cli("submit", path, "-o", "submit.npy")
    cli("run", path, "-o", "run.npy")
    remote, local = client.submit(task).result(), dipserve.reconstruct(task)

    for image in (remote.image, *(np.load(f"{way}.npy") for way in ("curl", "submit", "run"))):
        assert_array_equal(image, local.image, strict=True)
    assert local.report["inputs"] == remote.report["inputs"] == client.job(job).report["inputs"]
    assert not np.array_equal(dipserve.reconstruct({**task, "seed": 4}).image, local.image)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import dipserve", "numpy pydantic httpx"),
        ("from dipserve.cli import main; main(['--help'], standalone_mode=False)", "numpy httpx"),
        ("import dipserve.commands.remote", "numpy pydantic"),
        ("import dipserve.sending, dipserve.commands.watching", "scipy h5py sqlalchemy"),
    ],
)
def test_starting_loads_nothing_heavy(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    )
    assert not {"torch", *unwanted.split()} & set(loaded.decode().splitlines()[-1].split())


def test_every_command_has_help(cli):
    commands = re.findall(r"^  (\w+) ", cli("--help").stdout.partition("Commands:")[2], re.M)
    assert {"demo", "serve", "submit", "watch"} <= set(commands)
    for command in commands:
        assert f" {command} [OPTIONS]" in cli(command, "--help").stdout


def test_a_script_follows_a_job(cli):
    task = fresh_task()
    label = f"run={task['labels']['run']}"
    job = cli("submit", write_task(task)).stdout.strip()
    cli("download", job, "--wait", "-o", "out/a.tif", "-o", "out/a.mat", "--array", "std")
    assert_array_equal(dipserve.read("out/a.tif"), dipserve.read("out/a.mat#std"))
    assert json.loads(cli("status", job, "--json").stdout)["status"] == "succeeded"
    assert [each["id"] for each in json.loads(cli("jobs", "--label", label, "--json").stdout)] == [
        job
    ]
    assert re.search(rf"{job} +succeeded .* mri .* {label}", cli("jobs").stdout)
    assert "PSNR" in cli("status", job).stdout
    cli("delete", job)
    cli("status", job, code=5)


def test_exit_codes_tell_what_happened(cli, proxy):
    assert "failed" in cli("submit", write_task(failing_task()), "-o", "a.npy", code=1).stderr
    Path("bad.yaml").write_text("instrument: {kind: mir}")
    assert "Did you mean 'mri'" in cli("submit", "bad.yaml", code=2).stderr
    assert "no known format" in cli("inspect", "bad.yaml", code=2).stderr
    proxy.faults["GET /v1/jobs"] = [(401, "Who?")]
    cli("jobs", "--url", proxy.url, code=4)
    job = cli("submit", write_task(fresh_task(ENDLESS))).stdout.strip()
    cli("download", job, "-o", "a.npy", code=7)
    assert "cancelled" in cli("cancel", job).stdout
    cli("download", job, "-o", "a.npy", code=6)
    assert not Path("a.npy").exists()


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_result_that_could_not_be_saved_is_not_computed(cli, client, command):
    task = fresh_task(ENDLESS)
    path = write_task(task)
    assert ".npy" in cli(command, path, "-o", "a.jpg", code=2).stderr
    assert "an input" in cli(command, path, "-o", "scan/kspace.npy", code=2).stderr
    cli(command, path, "-o", "scan/task.json/a.npy", code=1)
    assert not client.jobs(labels=task["labels"])


def test_a_crash_in_a_solver_leaves_no_traceback(cli, monkeypatch):
    monkeypatch.setattr("dipserve_models.loop.run", lambda *_, **__: 1 / 0)
    said = cli("run", write_task(fresh_task()), "-o", "a.npy", code=1).stderr
    assert said.startswith("Error: ZeroDivisionError")


def test_ctrl_c_leaves_the_job_running_and_says_how_to_return(spawn, cli, client):
    process = spawn("submit", write_task(fresh_task(ENDLESS)), "-o", "my result.npy")
    job = client.job(process.stderr.readline().split()[-1])
    wait_for(lambda: job.progress["step"] > 0, "a step")
    process.send_signal(signal.SIGINT)
    _, said = process.communicate()
    assert (process.returncode, job.status) == (130, "running")
    assert "Traceback" not in said
    cli("finish", job.id)
    cli(*shlex.split(re.search("dipserve (download .*)", said)[1]))
    assert np.load("my result.npy").shape == (16, 16)


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_simulate_writes_a_task_that_can_be_moved(cli, client, kind):
    picture = np.random.default_rng(0).integers(0, 200, (18, 20), np.uint8)
    Image.fromarray(picture).save("picture.png")
    cli("simulate", "picture.png", "--instrument", kind, "-o", "made", "--block", 8)
    Path("made").rename("moved")
    assert client.check("moved/task.json")["shape"] == [18, 20]
    assert_allclose(np.load("moved/reference.npy"), picture / 255)


def test_simulate_replaces_only_what_it_wrote(cli):
    for _ in range(2):
        cli("simulate", "sample", "--instrument", "mri", "-o", "made", "--sigma", 0.5)
    assert json.loads(Path("made/task.json").read_text())["noise"] == {"sigma": 0.5}
    write_task(task := fresh_task(), "real")
    cli("simulate", "sample", "--instrument", "mri", "-o", "real", code=2)
    assert_array_equal(np.load("real/kspace.npy"), task["instrument"]["kspace"])


def test_inspect_lists_arrays_and_keeps_their_names_from_the_terminal(cli):
    np.savez("a.npz", **{"k": np.zeros((3, 4), "c8"), "\x1b[2J\x9bm": np.zeros(5, ">i2")})
    assert cli("inspect", "a.npz").stdout.split() == [
        *("ARRAY", "SHAPE", "TYPE", "k", "(3,", "4)", "complex64", "?[2J?m", "(5,)", "int16")
    ]
    assert json.loads(cli("inspect", "a.npz", "--json").stdout)["arrays"][0]["shape"] == [3, 4]


@pytest.mark.slow
def test_the_demo_improves_the_picture_and_leaves_only_that(tmp_path):
    (tmp_path / "temporary").mkdir()
    environment = {"TMPDIR": str(tmp_path / "temporary")}
    done = Deployment(tmp_path, environment, database_url="not for the demo").run("demo")
    assert done.returncode == 0, done.stderr
    after, before = map(float, re.findall(r"([\d.]+) dB", done.stdout))
    assert after > max(before, 24)
    assert np.ptp(np.asarray(Image.open("dipserve-demo.png"))) == 255
    assert not list(tmp_path.glob("temporary/dipserve*")) and not (tmp_path / "data").exists()


def test_warnings_are_printed_in_every_output_format(cli, client):
    submit = ("submit", write_task(fresh_task(ENDLESS)), "--idempotency-key", "ends early")
    finish_early(client.job(cli(*submit).stdout.strip()))
    for options in ([], ["-o", "a.png"], ["-o", "a.npy", "--json"]):
        assert cli(*submit, *options).stderr.count("Warning: Finished early") == 1
