"""How long each preset runs, and what that costs."""

import math

from .errors import TaskError
from .instruments.base import Arranged
from .methods import AnyMethod, Asgld, BaggedDip
from .schema import Task

_STEPS = {"draft": 100, "standard": 600, "best": 3000, "paper": 10_000}


def fill_method(task: Task, arranged: Arranged) -> AnyMethod:
    method = task.method
    if isinstance(method, Asgld):
        steps = method.steps or max(_STEPS[method.preset], 2 * (method.burn_in or 0))
        burn_in = steps // 2 if method.burn_in is None else method.burn_in
        if burn_in >= steps:
            raise TaskError("method.burn_in", f"found {burn_in}; it must be below steps, {steps}.")
        return method.model_copy(update={"steps": steps, "burn_in": burn_in})
    if isinstance(method, BaggedDip):
        steps = method.steps or _STEPS[method.preset]
        return method.model_copy(update={"steps": steps, "networks": method.networks or 3})
    return method


def estimate_cost(task: Task, arranged: Arranged) -> tuple[float, int]:
    """Seconds on two CPU cores, and the solver's bytes."""
    pixels = math.prod(arranged.shape[:2])
    return 1 + getattr(task.method, "steps", 0) * (
        0.01 + 4e-7 * pixels
    ), 500_000_000 + 1000 * pixels
