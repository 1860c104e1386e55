"""A simulated measurement for each instrument, small enough to finish in seconds."""

import json
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Sample:
    task: dict[str, Any]
    """Names its arrays as `sample.npz#ARRAY`."""
    npz: bytes


def make_sample(kind: str) -> Sample:
    with _one_at_a_time:
        return _simulated_elsewhere(kind)


@cache
def _simulated_elsewhere(kind: str) -> Sample:
    """A simulation loads torch, which the API's process must not."""
    command = [sys.executable, "-P", "-m", "dipserve_app.page.simulator", kind]
    task, _, npz = subprocess.check_output(command, timeout=120).partition(b"\n")
    return Sample(json.loads(task), npz)
