"""Reconstructs in this process, with the loop that the workers run."""

from concurrent.futures import ThreadPoolExecutor

from dipserve_models.task import Arrays, Progress, Reconstruction, Task, plan_task
from dipserve_store import formats

from .inputs import Inputs, TaskLike, open_inputs
from .progress import StepBar
from .result import Result
from .sources import sha256


def reconstruct(task: TaskLike, *, device: str = "auto", progress: bool | None = None) -> Result:
    """Runs a task with no service. Its arrays may be NumPy arrays or paths.

    `device` is `auto`, `cpu`, `cuda` or `cuda:N`. `progress` turns the bar on or off; by default
    it shows in terminals and notebooks.
    """
    with open_inputs(task) as inputs:
        return reconstruct_inputs(inputs, device, progress)


def reconstruct_inputs(inputs: Inputs, device: str, progress: bool | None) -> Result:
    sources = list(inputs.sources.values())
    ids = {file: str(index) for index, file in enumerate(inputs.sources)}
    task, placeholders = formats.resolve_arrays(
        inputs.task, lambda file: (ids[file], inputs.sources[file].arrays) if file in ids else None
    )
    task = plan_task(task, placeholders).task  # A bad task is refused before torch loads.
    places = {field: formats.split_ref(ref) for field, ref in task.array_refs().items()}
    with ThreadPoolExecutor(1) as pool:
        hashes = [pool.submit(sha256, source) for source in sources]
        arrays = {field: sources[int(file)].read(name) for field, (file, name) in places.items()}
        found = _run(task, arrays, device, progress)
    used = {field: hashes[int(file)].result() for field, (file, _) in places.items()}
    return Result(found.image, found.std, found.baseline, {**found.report, "inputs": used})


def _run(task: Task, arrays: Arrays, device: str, wanted: bool | None) -> Reconstruction:
    from dipserve_models import loop

    class Watcher(loop.Observer):
        def progress(self, progress: Progress) -> None:
            bar.show(
                "running", progress.step, progress.total, progress.eta_seconds, progress.misfit
            )

    with StepBar(wanted, "starting") as bar:
        return loop.run(task, arrays, device=device, observer=Watcher())
