"""Needs only `models/` and its dependencies. The self-check is also exercised without a GPU."""

import pytest
import torch

from dipserve_models.loop import Command, Observer, Suspended
from dipserve_models.networks.replay import replayed
from dipserve_models.task import INSTRUMENTS
from tests.models.helpers import CPU, scene, simulated, solve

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
