"""What Windows does differently, emulated."""

import errno
import fcntl
import os
import sys
import types
from pathlib import Path

import click.core
import numpy as np
import pytest

from dipserve import cli as command_line
from dipserve_store import files
from tests.client.tasks import fresh_task, write_task


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    def fsync(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")

    monkeypatch.setattr(os, "fsync", fsync)
    for module in (click.core, command_line, files):  # pathlib has to know the truth.
        monkeypatch.setattr(module, "os", types.SimpleNamespace(**vars(os) | {"name": "nt"}))


def test_a_pattern_stays_a_pattern_and_results_are_saved(service, monkeypatch, tmp_path):
    task = fresh_task()
    write_task({**task, "instrument": {**task["instrument"], "kspace": "{file}"}})
    Path("in").mkdir()
    for name in ("in/scan.npy", "beside the command.npy"):
        np.save(name, task["instrument"]["kspace"])
    words = f"in --task ~/scan/task.json -o out --pattern *.npy --once --url {service.url}"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["dipserve", "watch", *words.split(), "--settle", "0"])
    with pytest.raises(SystemExit) as ended:
        command_line.main()
    assert ended.value.code == 0 and Path("out/scan.npz").exists()


def test_the_store_syncs_only_what_windows_can(tmp_path):
    (tmp_path / "file").write_text("kept")
    for path in (tmp_path / "file", tmp_path):
        files.sync(path)
    with (tmp_path / "file").open("rb") as file, pytest.raises(OSError):
        os.fsync(file.fileno())
