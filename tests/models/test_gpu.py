"""Needs only `models/` and its dependencies. What can be is also exercised without a GPU."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from dipserve_models import device_faults, hardware
from dipserve_models.loop import Command, Observer, Suspended
from dipserve_models.priors.networks.gated import initial_weights
from dipserve_models.priors.networks.replay import record_cuda_graph, replayed
from dipserve_models.priors.networks.training import Trainer
from dipserve_models.randomness import Dice
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import INSTRUMENTS, TaskError, plan_task, split_task
from tests.models.helpers import CLASSICAL, CPU, changed, problem_of, scene, simulated, solve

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


@pytest.mark.parametrize("is_faithful", [True, False])
def test_the_self_check_sees_every_layer_of_a_new_network(is_faithful):
    dice = Dice(CPU, 0)
    weights = initial_weights(1, torch.zeros(1, 8, 8), 4, dice)
    momentum, start = torch.zeros_like(weights), weights.clone()
    update = Trainer(weights, momentum, 2)._update

    def record(work):
        def without_the_first_layer():
            kept = weights[0].clone(), momentum[0].clone()
            work()
            weights[0], momentum[0] = kept

        return work if is_faithful else without_the_first_layer

    batch = dice.normal(2, 1, 8, 8), dice.normal(2, 1, 8, 8), torch.tensor(0.1)
    assert (replayed(update, batch, (weights, momentum), record) is not update) == is_faithful
    assert torch.equal(weights, start) and not momentum.any()


def test_a_failed_capture_leaves_the_jobs_own_stream_current(monkeypatch):
    own = mock.Mock()
    current = [own]

    @contextlib.contextmanager
    def graph(_, stream=None, **options):
        """Like torch's, which ends the capture before it leaves the stream."""
        current.append(stream)
        yield
        raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    fakes = {"current_stream": lambda: current[-1], "set_stream": current.append, "graph": graph}
    for name, fake in {**fakes, "Stream": mock.Mock, "CUDAGraph": mock.Mock}.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    with pytest.raises(RuntimeError, match="during capture"):
        record_cuda_graph(lambda: None)
    assert current[-1] is own
    own.wait_stream.assert_called_once_with(current[1])


OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040).\nPlease update"
OLD_GPU = "CUDA error: no kernel image is available for execution on the device"


@pytest.mark.parametrize(("cause", "fix"), [(OLD_DRIVER, "Update NVIDIA's"), (OLD_GPU, "cu126")])
def test_a_gpu_that_is_listed_but_unusable_is_explained(cause, fix, monkeypatch, caplog):
    broken = {"cuda:0"}

    def try_libraries(gpu):
        if gpu in broken:
            raise RuntimeError(cause)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(device_faults, "_try_libraries", try_libraries)
    assert hardware.pick_device("auto") == hardware.pick_device("cuda") == torch.device("cuda:1")
    assert cause[:40] in caplog.text and fix in caplog.text
    with pytest.raises(TaskError, match=fix):
        hardware.pick_device("cuda:0")
    broken.add("cuda:1")
    assert hardware.pick_device("auto") == CPU
    with pytest.raises(TaskError, match=fix):
        hardware.pick_device("cuda")


def test_a_device_that_works_passes_its_trial():
    assert device_faults.gpu_fault("cuda:0" if torch.cuda.is_available() else "cpu") is None


@pytest.mark.parametrize(
    ("message", "blamed"),
    [
        ("cuFFT error: CUFFT_INTERNAL_ERROR", "GPU"),
        (
            "cusolver error: CUSOLVER_STATUS_EXECUTION_FAILED, when calling `cusolverDn`",
            "GPU",
        ),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", "GPU"),
        ("cuFFT error: CUFFT_ALLOC_FAILED", "memory"),
        ("linalg.cholesky: The factorization could not be completed", "None"),
    ],
)
def test_every_cuda_librarys_errors_are_the_devices(message, blamed):
    assert blamed in str(device_faults.device_fault(RuntimeError(message)))


class EmulatedTf32(TorchDispatchMode):
    """Convolutions keep 10 bits of their inputs whenever cuDNN would be allowed to."""

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        is_allowed = torch.backends.cudnn.conv.fp32_precision == "tf32"
        if kernel.overloadpacket.__name__ == "convolution" and is_allowed:
            cut = [
                (each.view(torch.int32) + 2**12 & -(2**13)).view(each.dtype) for each in args[:2]
            ]
            args = (*cut, *args[2:])
        return kernel(*args, **(kwargs or {}))


def test_tf32_does_not_reach_the_noise_estimate_of_a_faint_scene():
    faint = 1 + 0.01 * scene() + 1e-3 * np.random.default_rng(0).standard_normal((40, 40))
    task = {"instrument": {"kind": "camera", "image": faint}}
    expected = solve(task, CLASSICAL)
    torch.backends.cudnn.allow_tf32 = True
    with hardware.borrowed_process(), EmulatedTf32():
        found = solve(task, CLASSICAL)
    assert found.report["sigma"] == expected.report["sigma"]
    np.testing.assert_array_equal(found.image, expected.image)
    assert torch.backends.cudnn.allow_tf32  # The caller's own setting is back.


def test_no_complex_eigenproblem_is_left_to_the_gpu():
    class Listener(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.linalg.eigh and args[0].is_complex():
                were_moved.append(getattr(args[0], "is_moved", False))
            result = function(*args, **(kwargs or {}))
            if function is torch.Tensor.cpu:
                result.is_moved = True
            return result

    task, were_moved = changed(simulated("mri", coils=4, ratio=0.6), maps=None), []
    with Listener():
        problem_of(task)
    assert were_moved and all(were_moved)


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
