"""Times and runs the published recipes, in this process, with the threads that jobs get."""

import time
from pathlib import Path

import numpy as np
import torch

from dipserve_models.hardware import keep_freed_memory, pick_device
from dipserve_models.loop import Observer, run
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import split_task
from dipserve_models.task.plan import plan_and_arrange
from dipserve_models.task.presets import PAPER_OUTER_STEPS, paper_projections


@torch.no_grad()
def paper_seconds(task, device="cpu", timed_steps=5):
    """How long the `paper` preset would take on this task, from a few of its steps.

    For Bagged-DIP only the projections count, not the likelihood.
    """
    keep_freed_memory()
    parsed, arrays = split_task({**task, "method": {"preset": "paper"}})
    plan, arranged = plan_and_arrange(parsed, arrays)
    problem = parsed.instrument.physics().build(plan.task, arranged.arrays, pick_device(device))
    solver = build_solver(plan.task, problem)
    tensors = solver.init()

    def step_seconds(first):
        times = []
        for step in range(first, first + 2 + timed_steps):
            started = time.perf_counter()
            float(solver.step(State(step, tensors, {})).image.sum())  # Waits for a GPU.
            times.append(time.perf_counter() - started)
        return float(np.median(times[2:]))

    if plan.task.method.kind == "asgld":
        return plan.steps * step_seconds(0)
    lengths = list(paper_projections(plan.shape).values())
    starts = np.cumsum([0, *lengths[:-1]])
    return PAPER_OUTER_STEPS * sum(
        n * step_seconds(int(s)) for n, s in zip(lengths, starts, strict=True)
    )


class _Saving(Observer):
    checkpoint_seconds = 60

    def __init__(self, path):
        self._path = path

    def checkpoint(self, state):
        partial = self._path.with_suffix(".partial")
        partial.write_bytes(state.to_bytes())
        partial.replace(self._path)
        print(f"  the paper preset is at step {state.step}", flush=True)


def run_paper(task, checkpoint: Path):
    """The whole published recipe, carrying on from `checkpoint` if that exists."""
    resume = State.from_bytes(checkpoint.read_bytes()) if checkpoint.exists() else None
    task, arrays = split_task({**task, "method": {"preset": "paper"}})
    return run(task, arrays, observer=_Saving(checkpoint), resume=resume)
