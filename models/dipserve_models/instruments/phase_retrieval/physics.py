"""Coded diffraction patterns."""

import dataclasses

import numpy as np
import torch

from ...heartbeat import beat
from ...noise.amplitude import AmplitudeLikelihood
from ...operators.fourier import encoding
from ...problem import GaussianProblem, Problem
from ...randomness import Dice
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
)
from ...task import Array, Arrays, Task
from ..arrays import (
    CPU,
    calibration_values,
    is_set,
    measure,
    measured_values,
    on_device,
    root_mean_square,
)
from .spec import PhaseRetrieval


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, PhaseRetrieval)
    patterns = arrays["measurements"]
    valid = _unflagged(patterns) & (is_set(arrays["valid"]) if "valid" in arrays else True)
    values, measured = measured_values("measurements", patterns, valid)
    if spec.centered:
        values, measured = (np.fft.ifftshift(each, (1, 2)) for each in (values, measured))
    squared = spec.quantity == "intensity"
    amplitudes = np.sqrt(np.maximum(values, 0)) if squared else values
    size = root_mean_square(amplitudes[measured])
    masks = calibration_values("masks", arrays["masks"]).astype(np.complex128)
    gain = float(np.linalg.norm(masks, axis=0).max())
    lighting = on_device(masks / gain, device)
    operator = encoding(lighting[None], None, spec.real)
    data, seen = on_device(amplitudes / size, device), on_device(measured, device)
    likelihood = AmplitudeLikelihood(operator, data, seen, seen.float())
    rough = _first_guess(likelihood, lighting.abs().square().sum(0))

    # Shot noise on intensities is as good as Gaussian on amplitudes, with σ = alpha / 2.
    level, name, unit = noise.sigma, "sigma", size
    if noise.alpha is not None:
        name, unit = "alpha", 2 * size
    elif squared and level != 0:
        intensities = on_device(values / size**2, device)
        predicted = operator.forward(rough).abs().square()
        if level is None and _looks_like_shot_noise(data[seen], predicted[seen].sqrt()):
            name, unit = "alpha", 2 * size
        else:
            spread = level / size**2 if level else float((intensities - predicted)[seen].std())
            likelihood, slope = _weigh_intensities(likelihood, spread)
            unit = slope * size**2

    def to_user(image: Array) -> Array:
        scene = size / gain * (image[0] if spec.real else image[0] + 1j * image[1])
        total = scene.sum()
        turned: Array = scene * (np.conj(total) / abs(total) if total else 1)
        return turned

    return GaussianProblem(
        likelihood=likelihood,
        rough=rough,
        to_user=to_user,
        noise_unit=unit,
        noise_name=name,
        free_phase=not spec.real,
    )


def _unflagged(patterns: Array) -> Array:
    """Counting detectors mark gaps and saturation with the largest integer, or gaps with −1."""
    if patterns.dtype.kind not in "iu":
        return np.ones(patterns.shape, bool)
    negative = patterns < 0
    gaps = negative.all(axis=1, keepdims=True) | negative.all(axis=2, keepdims=True)
    usable: Array = (patterns != np.iinfo(patterns.dtype).max) & ~gaps
    return usable


def _looks_like_shot_noise(amplitudes: torch.Tensor, predicted: torch.Tensor) -> bool:
    """Additive noise on intensities disturbs dim amplitudes more than bright ones."""
    dim, _, bright = (amplitudes - predicted).square()[predicted.argsort()].tensor_split(3)
    return bool(dim.mean() < 1.7 * bright.mean())


def _weigh_intensities(
    likelihood: AmplitudeLikelihood, sigma: float
) -> tuple[AmplitudeLikelihood, float]:
    """Gaussian noise on an intensity is σ / slope on its amplitude. Returns the weighted
    likelihood, and the slope that has weight 1."""
    slope = 2 * (likelihood.data.square() + sigma / 2).sqrt()
    # Above this, weights would slow every step down for the sake of a few bright pixels.
    steepest = 1.5 * float(slope[likelihood.measured].median()) or 1.0
    weight = likelihood.weight * (slope / steepest).clamp_max(1)
    return dataclasses.replace(likelihood, data=weight * likelihood.data, weight=weight), steepest


def _first_guess(likelihood: AmplitudeLikelihood, exposure: torch.Tensor) -> torch.Tensor:
    """Relaxed averaged alternating reflections from a flat object, then error reduction."""
    data, measured = likelihood.data, likelihood.measured
    operator, exposure = likelihood.operator, exposure.clamp_min(1e-3)

    def with_measured_amplitude(field: torch.Tensor) -> torch.Tensor:
        inverse = (field.real.square() + field.imag.square() + 1e-20).rsqrt()
        return field * torch.where(measured, data * inverse, 1)

    image = 1 + 0.1 * Dice(data.device, seed=0).normal(*operator.input_shape)
    field = operator.forward(image)
    # Few patterns leave many false minima, which take longer to escape.
    steps = 40 if len(image) == 1 and len(data) > 2 else 300
    for _ in range(steps):
        beat()
        fitted = with_measured_amplitude(field)
        image = operator.adjoint(2 * fitted - field) / exposure
        field = 0.9 * (field + operator.forward(image)) - 0.8 * fitted
    for _ in range(10):
        image = operator.adjoint(with_measured_amplitude(field)) / exposure
        field = operator.forward(image)
    return image


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    signs = rng.choice([-1.0, 1.0], (2, settings.masks, *image.shape))
    masks, real = (signs[0] + 1j * signs[1]).astype(np.complex64), np.isrealobj(image)
    amplitude = np.abs(measure(encoding(on_device(masks, CPU)[None], None, real), image[None]))
    return {
        "measurements": np.maximum(amplitude + sigma * rng.standard_normal(amplitude.shape), 0),
        "masks": masks,
        "quantity": "amplitude",
        "real": real,
    }
