"""Small scenes, and a way to run a task that holds its arrays."""

import functools

import numpy as np
import torch

from dipserve_models.loop import Command, Observer, run
from dipserve_models.simulation import Acquisition, sample_image, simulate
from dipserve_models.task import split_task
from dipserve_models.task.plan import plan_and_arrange

CPU = torch.device("cpu")
CLASSICAL, SHORT = {"kind": "classical"}, {"preset": "draft", "steps": 6}
QUICK = {"kind": "nonlocal", "preset": "draft"}


@functools.cache
def _picture():
    return sample_image(128)


def scene(height=40, width=40):
    return np.tile(_picture()[16:, 32:], (2, 5))[:height, :width].copy()


def simulated(kind, image=None, **settings):
    return simulate(scene() if image is None else image, kind, Acquisition(**settings))


def camera(picture, **fields):
    return {"instrument": {"kind": "camera", "image": picture, **fields}}


def psnr(image, truth):
    """With a peak of 1."""
    return -10 * np.log10(np.mean(np.abs(image - truth) ** 2))


def changed(task, **fields):
    """A copy with other instrument fields; None removes one."""
    merged = {**task["instrument"], **fields}
    return {**task, "instrument": {k: v for k, v in merged.items() if v is not None}}


def solve(task, method=SHORT, device="cpu", **options):
    return run(*split_task({**task, "method": method}), device=device, **options)


def problem_of(task):
    plan, arranged = plan_and_arrange(*split_task(task))
    return plan.task.instrument.physics().build(plan.task, arranged.arrays, CPU)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def complex_normal(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def centred_fft(image):
    axes = (-2, -1)
    return np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(image, axes), norm="ortho"), axes)


class Recorder(Observer):
    def __init__(self, command=Command.CONTINUE, after=0):
        self._command, self._after = command, after
        self.history, self.samples = [], []

    def command(self):
        self._after -= 1
        return self._command if self._after < 0 else Command.CONTINUE

    def progress(self, progress):
        self.history.append(progress)

    def sample(self, sample):
        self.samples.append(sample)

    def checkpoint(self, state):
        self.saved = state.to_bytes()
