import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from dipserve.watching.folder import Folder
from tests.client.tasks import failing_task, finish_early, fresh_task, write_task
from tests.support.api import ENDLESS, npy

WATCH = ("watch", "in", "--task", "in/task.json", "-o", "in/out", "--json")


@pytest.fixture
def task():
    """Its task file and its mask lie in the watched folder, as does the folder of results."""
    task = fresh_task()
    del task["reference"]
    write_task({**task, "instrument": {**task["instrument"], "kspace": "{file}"}}, "in")
    return task


@pytest.fixture
def watch_once(cli):
    def watch_once(*arguments, code=0):
        output = cli(*WATCH, "--once", "--settle", 0, *arguments, code=code).stdout
        return sorted(
            (each["event"], each["file"]) for each in map(json.loads, output.splitlines())
        )

    return watch_once


def test_files_are_taken_when_whole_and_once_across_a_kill(task, spawn, client, watch_once):
    kspace = task["instrument"]["kspace"]
    watcher = spawn(*WATCH, "--settle", "0.1")
    Path("in/a.npy").write_bytes(npy(kspace)[:500])
    assert "truncated" in watcher.stdout.readline()
    Path("in/a.npy").write_bytes(npy(kspace))
    assert "submitted" in watcher.stdout.readline()
    watcher.kill()

    watcher = spawn(*WATCH, "--settle", "0.1")
    Path("in/day 2").mkdir()
    np.save("in/day 2/b.npy", 2 * kspace)
    while "b.npz" not in watcher.stdout.readline():
        assert watcher.poll() is None
    watcher.send_signal(signal.SIGTERM)
    assert "Traceback" not in watcher.communicate()[1]

    assert watch_once() == []
    jobs = client.jobs(labels=task["labels"])
    assert [job.task["labels"]["file"] for job in jobs] == ["day 2/b.npy", "a.npy"]
    for job, output in zip(jobs, ["day 2/b.npz", "a.npz"], strict=True):
        assert_array_equal(np.load(f"in/out/{output}")["image"], job.result().image)


def test_a_crash_before_the_record_was_written_makes_no_second_job(task, watch_once, client):
    np.save("in/a.npy", task["instrument"]["kspace"])
    watch_once()
    ledger = Path("in/out/.dipserve-watch")
    ledger.write_bytes(ledger.read_bytes()[:60])
    Path("in/out/a.npz").unlink()
    assert watch_once() == [("saved", "a.npy"), ("submitted", "a.npy")]
    assert len(client.jobs(labels=task["labels"])) == 1


def test_warnings_are_told_though_a_picture_holds_no_report(task, spawn, client):
    instrument = {**task["instrument"], "kspace": "{file}"}
    write_task({**task, "instrument": instrument, "method": {"steps": ENDLESS}}, "in")
    np.save("in/a.npy", task["instrument"]["kspace"])
    watcher = spawn(*WATCH, "--settle", "0", "--once", "--format", "png")
    finish_early(client.job(json.loads(watcher.stdout.readline())["detail"]))
    events = [json.loads(line) for line in watcher.stdout]
    assert any(each["event"] == "warning" and "early" in each["detail"] for each in events)


def test_no_result_replaces_another(task, watch_once):
    kspace = task["instrument"]["kspace"]
    np.save("in/a.npy", kspace)
    savemat("in/a.mat", {"k": kspace})
    watch_once()
    os.utime("in/a.npy", (1, 1))
    assert watch_once() == []
    np.save("in/a.npy", 2 * kspace)
    watch_once()
    assert {path.name for path in Path("in/out").glob("a*")} == {"a.npz", "a-2.npz", "a-3.npz"}


def test_bad_files_hold_up_no_other(task, watch_once):
    np.save("in/nan.npy", failing_task()["instrument"]["kspace"])
    Path("in/notes.docx").write_text("notes")
    Path("in/next.npy.part").write_text("half")
    Path("in/k.cfl").write_bytes(task["instrument"]["kspace"].tobytes(order="F"))
    Path("in/k.hdr").write_text("16 16")
    events = watch_once("--format", "png", code=1)
    assert [each for each in events if each[0] != "submitted"] == [
        ("failed", "nan.npy"),
        ("saved", "k.cfl"),
        ("skipped", "notes.docx"),
    ]
    assert Path("in/out/k.png").exists()
    assert watch_once("--pattern", "*.NPY") == []


def test_a_file_that_a_proxy_refuses_holds_up_no_other(task, watch_once, proxy):
    for scale, name in enumerate("ab", 1):
        np.save(f"in/{name}.npy", scale * task["instrument"]["kspace"])
    proxy.faults["POST /v1/uploads"] = [(413, "Too large")]
    events = watch_once("--url", proxy.url, code=1)
    assert events == [("saved", "b.npy"), ("skipped", "a.npy"), ("submitted", "b.npy")]


def test_the_new_file_stands_for_the_example_in_every_field(task, watch_once, client):
    arrays = task["instrument"]
    instrument = {**arrays, "kspace": "example.mat#k", "mask": "example.mat#m"}
    write_task({**task, "instrument": instrument}, "in")
    savemat("in/a.mat", {"k": arrays["kspace"], "m": arrays["mask"]})
    watch_once("--pattern", "*.mat")
    assert_array_equal(np.load("in/out/a.npz")["image"], client.submit(task).result().image)


def test_a_file_must_rest(tmp_path):
    Path("a.csv").write_text("1,2\n")
    folder = Folder(tmp_path, "*", settle=1000, ignored=[])
    assert list(folder.scan()) == ["a.csv"] and folder.complete(["a.csv"]) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells how a file is open.")
def test_a_file_that_is_still_open_for_writing_waits(tmp_path):
    folder = Folder(tmp_path, "*", settle=0, ignored=[])
    with Path("a.csv").open("w") as file:
        print("1,2", file=file, flush=True)
        assert folder.complete(folder.scan()) == []
    assert folder.complete(folder.scan()) == ["a.csv"]
