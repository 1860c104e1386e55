"""Each instrument turns a task's arrays into a problem."""

import torch

from ..task import Arrays, Task
from ..task.plan import arrange
from . import (
    camera,
    compressed_sensing,
    mri,
    phase_retrieval,
    speckle_aperture,
    speckle_image,
    speckle_matrix,
)
from .problem import Problem

_BUILDERS = {
    "compressed_sensing": compressed_sensing.build,
    "mri": mri.build,
    "phase_retrieval": phase_retrieval.build,
    "camera": camera.build,
    "speckle_matrix": speckle_matrix.build,
    "speckle_aperture": speckle_aperture.build,
    "speckle_image": speckle_image.build,
}


def build_problem(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    """The reference stops here: `arrange` leaves it out."""
    return _BUILDERS[task.instrument.kind](task, arrange(task, arrays).arrays, device)
