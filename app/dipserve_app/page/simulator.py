"""Writes an instrument's sample to stdout: a line with the task, then its arrays as an `.npz`."""

import io
import json
import sys
from typing import Any

import numpy as np

from dipserve_models.simulation import Acquisition, sample_image, simulate
from dipserve_models.task import INSTRUMENTS


def sample_bytes(kind: str) -> bytes:
    task = simulate(sample_image(INSTRUMENTS[kind].sample_side), kind, Acquisition(block=32))
    arrays: dict[str, Any] = {}
    for section in (task, task["instrument"]):
        for name, value in section.items():
            if isinstance(value, np.ndarray):
                arrays[name] = value
                section[name] = f"sample.npz#{name}"
    npz = io.BytesIO()
    np.savez(npz, **arrays)
    return json.dumps({**task, "labels": {"data": "simulated"}}).encode() + b"\n" + npz.getvalue()


if __name__ == "__main__":
    sys.stdout.buffer.write(sample_bytes(sys.argv[1]))
