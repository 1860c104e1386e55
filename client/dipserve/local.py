"""Reconstructs in this process, with the loop that the workers run."""

import os
from concurrent.futures import ThreadPoolExecutor

from dipserve_models.task import Arrays, Progress, Reconstruction, Task

from .errors import DipserveError
from .inputs import Inputs, TaskLike, open_inputs
from .installation import ONLY_CLIENT, is_whole
from .progress import StepBar
from .result import Result
from .sources import sha256


def reconstruct(task: TaskLike, *, device: str = "auto", progress: bool | None = None) -> Result:
    """Runs a task with no service. Its arrays may be NumPy arrays or paths.

    `device` is `auto`, `cpu`, `cuda` or `cuda:N`. `progress` turns the bar on or off; by default
    it shows in terminals and notebooks.
    """
    if not is_whole():
        raise DipserveError(f"Send the task to a service, with dipserve.Client. {ONLY_CLIENT}")
    with open_inputs(task) as inputs:
        return reconstruct_inputs(inputs, device, progress)


def reconstruct_inputs(inputs: Inputs, device: str, progress: bool | None) -> Result:
    task, places = inputs.resolve()  # A bad task is refused before torch loads.
    with ThreadPoolExecutor(1) as pool:
        hashes = {source: pool.submit(sha256, source) for source in inputs.sources.values()}
        arrays = {field: source.read(array) for field, (source, array) in places.items()}
        found = _run(task, arrays, device, progress)
    used = {field: hashes[source].result() for field, (source, _) in places.items()}
    return Result(found.image, found.std, found.baseline, {**found.report, "inputs": used})


def _run(task: Task, arrays: Arrays, device: str, wanted: bool | None) -> Reconstruction:
    from dipserve_models import hardware, loop

    class Watcher(loop.Observer):
        def progress(self, progress: Progress) -> None:
            bar.show(
                "running", progress.step, progress.total, progress.eta_seconds, progress.misfit
            )

    with hardware.borrowed_process(), StepBar(wanted, "starting") as bar:
        # As many threads as a lone worker takes, since a result's last bits depend on the count.
        if not os.environ.get("OMP_NUM_THREADS"):
            hardware.set_threads(hardware.usable_cores())
        return loop.run(task, arrays, device=device, observer=Watcher())
