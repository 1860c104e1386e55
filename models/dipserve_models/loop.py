"""The one loop that drives any solver, for the worker, the command line and Python alike."""

import enum
import time

import numpy as np

from .state import State
from .task import Arrays, Progress, Reconstruction, Sample, Task, plan_task


class Command(enum.Enum):
    CONTINUE = enum.auto()
    FINISH = enum.auto()
    """Stop now, and return the estimate so far."""
    SUSPEND = enum.auto()
    """Hand over a checkpoint, then raise `Suspended`."""


class Suspended(Exception):
    """The run stopped on request, after its last checkpoint."""


class Observer:
    """Watches and steers a run. To abandon the run, raise from any method."""

    checkpoint_seconds: float | None = None
    """How often `checkpoint` is called; None for never."""

    def command(self) -> Command:
        """Asked before every step, so it must take microseconds."""
        return Command.CONTINUE

    def progress(self, progress: Progress) -> None:
        """Called up to four times a second, with every sample, and after the last step."""

    def sample(self, sample: Sample) -> None:
        """Called at 16 evenly spaced steps, or at every step of a shorter run."""

    def checkpoint(self, state: State) -> None:
        """`state` is valid until this call returns; `state.to_bytes()` copies it."""


def run(
    task: Task,
    arrays: Arrays,
    *,
    device: str = "auto",
    observer: Observer | None = None,
    resume: State | None = None,
) -> Reconstruction:
    """Reconstructs a task. `arrays` has one entry for each of `task.array_refs()`."""
    # TEMPORARY stand-in with the final contract, until the solvers land.
    import torch

    observer = observer or Observer()
    plan = plan_task(task, arrays)
    image = np.random.default_rng(task.seed).random(plan.shape, dtype=np.float32)
    saved = time.monotonic()
    for step in range(resume.step + 1 if resume else 1, plan.steps + 1):
        command = observer.command()
        every = observer.checkpoint_seconds
        if command is Command.SUSPEND or (every and time.monotonic() - saved > every):
            observer.checkpoint(State(step - 1, {"x": torch.zeros(3)}, {}))
            saved = time.monotonic()
        if command is Command.SUSPEND:
            raise Suspended
        if command is Command.FINISH:
            break
        time.sleep(0.01)
        sampled = step * 16 // plan.steps > (step - 1) * 16 // plan.steps
        if sampled:
            observer.sample(Sample(step, image**step, image**step))
        if sampled or step % 25 == 0:
            observer.progress(Progress(step, plan.steps, 1 + 1 / step, 1, 0, 1))
    return Reconstruction(image, image, image, {"warnings": [], "seconds": 1.0})
