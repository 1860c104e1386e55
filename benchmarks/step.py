"""Where the time of a `standard` step goes, on one thread.

python -m benchmarks.step
"""

import collections
import re
import time

import click
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dipserve_models.hardware import keep_freed_memory
from dipserve_models.simulation import sample_image, simulate
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import INSTRUMENTS, split_task
from dipserve_models.task.plan import plan_and_arrange

PARTS = {
    "convolutions": "convolution.*",
    "operator": "mm|addmm_|_fft.*",
    "small products and factors": "bmm|baddbmm|linalg_cholesky_ex|linalg_solve_triangular",
    "selecting and moving patches": "topk|amin|gather|scatter.*|index.*|take|clone|cat",
    "elementwise": ".*",
}


class Stopwatch(TorchDispatchMode):
    """Adds up the time inside each of torch's kernels."""

    def __init__(self):
        super().__init__()
        self.seconds = collections.Counter()

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        started = time.perf_counter()
        outcome = kernel(*args, **(kwargs or {}))
        self.seconds[kernel.overloadpacket.__name__] += time.perf_counter() - started
        return outcome

    def by_part(self):
        parts = dict.fromkeys(PARTS, 0.0)
        for kernel, seconds in self.seconds.items():
            parts[next(name for name in PARTS if re.fullmatch(PARTS[name], kernel))] += seconds
        return parts


@click.command()
@click.option("--kind", type=click.Choice(INSTRUMENTS), multiple=True, default=list(INSTRUMENTS))
@torch.no_grad()
def main(kind):
    torch.set_num_threads(1)
    keep_freed_memory()
    for name in kind:
        side = 128 if name == "speckle_matrix" else 256
        task, arrays = split_task(simulate(sample_image(side), name))
        plan, arranged = plan_and_arrange(task, arrays)
        problem = task.instrument.physics().build(plan.task, arranged.arrays, torch.device("cpu"))
        with Stopwatch() as watch:
            step_seconds(plan, problem)
        whole = step_seconds(plan, problem)
        parts = {part: seconds / plan.steps for part, seconds in watch.by_part().items()}
        bare = parts["convolutions"] + parts["operator"]
        listed = ", ".join(f"{part} {1000 * seconds:.1f}" for part, seconds in parts.items())
        click.echo(f"{name} {side}²: {1000 * whole:.1f} ms, {whole / bare:.2f} × bare. {listed}")


def step_seconds(plan, problem):
    solver = build_solver(plan.task, problem)
    started = time.perf_counter()
    tensors = solver.init()
    for step in range(plan.steps):
        solver.step(State(step, tensors, {}))
    return (time.perf_counter() - started) / plan.steps


if __name__ == "__main__":
    main()
