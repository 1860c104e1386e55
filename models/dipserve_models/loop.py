"""The one loop that drives any solver, for the worker, the command line and Python alike."""

import dataclasses
import enum
import time

import torch

from .hardware import keep_freed_memory, pick_device
from .heartbeat import listening
from .report import conclude, finite_or_none
from .solvers import build_solver
from .stages import stage, timing_stages
from .state import State
from .task import (
    Arrays,
    Plan,
    Progress,
    Reconstruction,
    Sample,
    Task,
    join_series,
    series_item,
)
from .task.instrument import Arranged
from .task.plan import plan_and_arrange

_SAMPLES = 16
_PROGRESS_SECONDS = 0.25
_STATE_VERSION = 3  # Raise it with any change to what a solver keeps or how it goes on from there.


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

    def heartbeat(self) -> None:
        """Called often during set-up and long steps."""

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
    """Reconstructs a task. `arrays` has one entry for each of `task.array_refs()`.

    A `resume` that another version of the solvers wrote is ignored, and the run starts again.
    """
    plan, arranged = plan_and_arrange(task, arrays)
    observer = observer or Observer()
    keep_freed_memory()
    if plan.items is None:
        if resume and resume.values.get("version") != _STATE_VERSION:
            resume = None
        chosen = pick_device(device)
        stages = dict(resume.values["stages"] if resume else {})
        with (
            torch.cuda.device(chosen if chosen.type == "cuda" else -1),
            listening(observer.heartbeat),
            timing_stages(stages),
        ):
            return _run_item(plan, arranged, arrays, chosen, observer, resume, stages)
    assert resume is None, "A series is resumed item by item."
    results = []
    for index in range(plan.items):
        item_task, item_arrays = series_item(plan.task, arrays, index)
        watcher = _ItemObserver(observer, index, plan.items)
        results.append(run(item_task, item_arrays, device=device, observer=watcher))
    return join_series(results)


@torch.no_grad()
def _run_item(
    plan: Plan,
    arranged: Arranged,
    arrays: Arrays,
    device: torch.device,
    observer: Observer,
    resume: State | None,
    stages: dict[str, float],
) -> Reconstruction:
    started = saved = shown = time.monotonic()
    with stage("set_up"):
        # The reference stops here: it is not among the arranged arrays.
        problem = plan.task.instrument.physics().build(plan.task, arranged.arrays, device)
    solver = build_solver(plan.task, problem)
    state = resume.to(device) if resume else State(0, solver.init(), {"seconds": 0.0})
    first_step, stepping_since = state.step, time.monotonic()

    def timed(state: State) -> State:
        seconds = state.values["seconds"] + time.monotonic() - started
        values = {"seconds": seconds, "stages": dict(stages), "version": _STATE_VERSION}
        return dataclasses.replace(state, values=values)

    while state.step < plan.steps:
        command, interval = observer.command(), observer.checkpoint_seconds
        if command is Command.FINISH:
            break
        if command is Command.SUSPEND or (interval and time.monotonic() - saved >= interval):
            observer.checkpoint(timed(state))
            saved = time.monotonic()
        if command is Command.SUSPEND:
            raise Suspended

        draw = solver.step(state)
        state = dataclasses.replace(state, step=state.step + 1)
        step, now = state.step, time.monotonic()
        sampled = step * _SAMPLES // plan.steps > (step - 1) * _SAMPLES // plan.steps
        if sampled:
            views = (problem.result(each, step) for each in (draw.image, solver.mean(state)))
            observer.sample(Sample(step, *views))
        if sampled or now - shown >= _PROGRESS_SECONDS:
            eta = (now - stepping_since) / (step - first_step) * (plan.steps - step)
            misfit, noise = finite_or_none(draw.misfit), finite_or_none(draw.injected_noise) or 0.0
            target = None if misfit is None else solver.misfit_target
            observer.progress(Progress(step, plan.steps, misfit, target, noise, eta))
            shown = now
    with stage("error_bars"):
        estimate = solver.estimate(state)
    return conclude(plan, arranged.grid, arrays, problem, solver, estimate, timed(state))


class _ItemObserver(Observer):
    """Shows one item of a series as part of the whole."""

    def __init__(self, whole: Observer, index: int, items: int) -> None:
        self._whole, self._index, self._items = whole, index, items
        self._started = time.monotonic()

    def command(self) -> Command:
        return self._whole.command()

    def heartbeat(self) -> None:
        self._whole.heartbeat()

    def progress(self, progress: Progress) -> None:
        left = progress.eta_seconds or 0.0
        each = time.monotonic() - self._started + left
        self._whole.progress(
            dataclasses.replace(
                progress,
                step=self._index * progress.total + progress.step,
                total=self._items * progress.total,
                eta_seconds=left + each * (self._items - self._index - 1),
            )
        )
