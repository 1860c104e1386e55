"""Needs only `models/` and its dependencies. What can be is also exercised without a GPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dipserve_models.loop import Command, Observer, Suspended
from dipserve_models.priors.networks.replay import replayed
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import INSTRUMENTS, plan_task, split_task
from tests.models.helpers import CPU, problem_of, scene, simulated, solve

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")


def refuses(work):
    work()
    raise RuntimeError("cannot record")


@pytest.mark.parametrize(
    ("record", "is_used"),
    [(lambda work: work() or work, True), (lambda work: lambda: None, False), (refuses, False)],
)
def test_a_recording_is_used_only_if_it_passes_the_self_check(record, is_used):
    total = torch.ones(3)

    def step(amount):
        total.add_(amount)

    chosen = replayed(step, [torch.full((3,), 5.0)], [total], record)
    assert (chosen is not step) == is_used
    chosen(torch.arange(3.0))
    assert total.tolist() == [1, 2, 3]


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_every_tensor_is_made_on_the_jobs_device(kind):
    task = simulated(kind, scene(24, 24), coils=2, block=8)
    with torch.device("meta"):  # One made on the default device would hold no values.
        report = solve(task, {"preset": "draft", "steps": 10}).report
    assert report["psnr"] > 15


@pytest.mark.parametrize("kind", ["compressed_sensing", "speckle_image"])
def test_no_step_reads_a_number_back_from_the_device(kind):
    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
            kernels.add(kernel.overloadpacket.__name__)
            return kernel(*args, **(kwargs or {}))

    task = simulated(kind, scene(24, 24)) | {"method": {"preset": "draft", "steps": 10}}
    solver = build_solver(plan_task(*split_task(task)).task, problem_of(task))
    tensors, kernels = solver.init(), set()
    with torch.no_grad(), Listener():
        for step in range(10):
            solver.step(State(step, tensors, {}))
    assert "convolution_backward" in kernels
    assert not kernels & {"_local_scalar_dense", "nonzero", "equal", "_linalg_check_errors"}


@needs_gpu
@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_the_gpu_agrees_with_the_cpu(kind, caplog):
    task = simulated(kind, scene(96, 96))
    cpu, gpu = (solve(task, {}, device).report["psnr"] for device in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, abs=0.2)
    assert "No CUDA graph" not in caplog.text


@needs_gpu
@pytest.mark.parametrize("kind", ["compressed_sensing", "speckle_aperture"])
def test_a_gpu_run_resumes(kind):
    class Stopper(Observer):
        asked = 0

        def command(self):
            self.asked += 1
            return Command.SUSPEND if self.asked > 14 else Command.CONTINUE

        def checkpoint(self, state):
            self.state = state.to(CPU)

    task, stopper = simulated(kind, scene(96, 96)), Stopper()
    with pytest.raises(Suspended):
        solve(task, {}, "cuda", observer=stopper)
    resumed, whole = solve(task, {}, "cuda", resume=stopper.state), solve(task, {}, "cuda")
    assert resumed.report["psnr"] == pytest.approx(whole.report["psnr"], abs=0.05)
