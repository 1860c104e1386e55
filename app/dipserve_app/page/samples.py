"""A simulated measurement for each instrument, small enough to finish in seconds."""

import io
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from dipserve_models.task.simulate import Acquisition, sample_image, simulate

_FILE_NAME = "sample.npz"
_SIDE = 128
_SMALLER_SIDES = {"speckle_matrix": 64}  # Its matrix grows with the fourth power of the side.


@dataclass(frozen=True)
class Sample:
    task: dict[str, Any]
    """Names its arrays as `sample.npz#ARRAY`."""
    npz: bytes


@cache
def make_sample(kind: str) -> Sample:
    image = sample_image(_SMALLER_SIDES.get(kind, _SIDE))
    task = simulate(image, kind, Acquisition(block=32))
    arrays: dict[str, Any] = {}
    for section in (task, task["instrument"]):
        for name, value in section.items():
            if isinstance(value, np.ndarray):
                arrays[name] = value
                section[name] = f"{_FILE_NAME}#{name}"
    npz = io.BytesIO()
    np.savez(npz, **arrays)
    return Sample({**task, "labels": {"data": "simulated"}}, npz.getvalue())
