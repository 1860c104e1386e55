"""Child processes that tests start, disturb and always clean up."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def port_answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what, timeout=120, every=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(every)
    return value


def missing(reason):
    """Skips the test, except where DIPSERVE_TEST_NO_SKIPS is set, as it is in CI."""
    (pytest.fail if os.environ.get("DIPSERVE_TEST_NO_SKIPS") else pytest.skip)(reason)


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(name, path=path) or missing(f"{name} is not installed.")


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(part) for part in command], Path(log), options
        self.popen = None

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        return self

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what):
        def holds():
            assert self.running, f"{self.command} exited:\n{self.output()[-4000:]}"
            return condition()

        wait_for(holds, what)
        return self

    def send(self, number):
        self.popen.send_signal(number)

    def stop(self, number=signal.SIGTERM):
        """Signals the first process alone, and gives its exit code."""
        self.send(number)
        return self.popen.wait(120)

    def kill(self):
        """The whole group, at once."""
        if self.popen is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
