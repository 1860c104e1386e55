"""The time and memory that a task will take."""

import math

from .instrument import Arranged
from .presets import DESPECKLE_DESIGNS, fast_design
from .schema import Task

_FLOPS_PER_SECOND = 2.4e11
_IDLE_WORKER_BYTES = 600_000_000


def estimate_cost(task: Task, arranged: Arranged) -> tuple[float, int]:
    """Seconds on two CPU cores, and the solver's bytes, for a task whose method is filled in."""
    method, values = task.method, math.prod(arranged.grid.shape)
    pixels, operator = arranged.grid.pixels, arranged.operator_flops / _FLOPS_PER_SECOND
    speckle = "bagged_dip" in task.instrument.methods
    seconds = 0.1 + (1e-6 * pixels if speckle else 100 * (5e-4 + 2.5e-8 * values + operator))
    steps = getattr(method, "steps", 0)
    if method.kind == "classical":
        return seconds, _IDLE_WORKER_BYTES + 600 * values
    if method.preset == "paper" and speckle:
        seconds += steps * (4e-6 * pixels + 2 * operator / 900)
        return seconds, _IDLE_WORKER_BYTES + 25_000 * pixels + 4 * arranged.working_bytes
    if method.preset == "paper":
        return seconds + steps * (0.02 + 9e-6 * pixels), _IDLE_WORKER_BYTES + 15_000 * pixels

    design = fast_design(task)
    networks = getattr(method, "networks", method.kind == "asgld")
    grouping = design.group**2 / design.stride**2
    learning = 0.11 * design.updates * networks * (1.5e-3 + 1.5e-6 * design.crops * design.width**2)
    denoising = (1e-8 * grouping + 1e-10 * networks * design.width**2) * (pixels + values) / 2
    if design in DESPECKLE_DESIGNS.values():  # Its groups are denser, and it runs several filters.
        denoising += 1.7e-6 * pixels * design.group / 32 * (6 / design.stride) ** 2
    seconds += steps * (learning + denoising) + operator * (design.evaluations or steps)
    return seconds, _IDLE_WORKER_BYTES + round(
        15 * grouping * pixels + (600 + 40 * networks) * values
    )
