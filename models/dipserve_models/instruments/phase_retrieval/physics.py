"""Coded diffraction patterns."""

import numpy as np
import torch

from ...noise.gaussian import GaussianLikelihood
from ...noise.model import stated_curve
from ...operators.fourier import encoding
from ...problem import GaussianProblem, Problem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
)
from ...task import Array, Arrays, Task, TaskError
from ..arrays import (
    CPU,
    calibration_values,
    is_set,
    measure,
    measured_values,
    on_device,
    root_mean_square,
)
from .detector import detector_offset, weighed_intensities
from .phasing import phased, uncentred
from .spec import PhaseRetrieval


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, PhaseRetrieval)
    patterns, squared = arrays["measurements"], spec.quantity == "intensity"
    valid = _unflagged(patterns) & (is_set(arrays["valid"]) if "valid" in arrays else True)
    values, measured = measured_values("measurements", patterns, valid)
    if not squared and noise.alpha and noise.sigma:
        raise TaskError("noise.sigma", "goes with alpha only for intensities. Give those.")
    guessed = squared and noise.offset is None and stated_curve(noise) is None
    offset = detector_offset(values[measured]) if guessed else noise.offset or 0.0
    values = measured * (values - offset)
    amplitudes = np.sqrt(np.maximum(values, 0)) if squared else values
    size = root_mean_square(amplitudes[measured])
    masks = calibration_values("masks", arrays["masks"]).astype(np.complex128)
    gain = float(np.linalg.norm(masks, axis=0).max())
    tensors = (on_device(each, device) for each in (amplitudes / size, measured, masks / gain))
    found = phased(next(tensors), next(tensors), next(tensors), spec.centered, spec.real)

    likelihood: GaussianLikelihood = found.likelihood
    curve, unit = stated_curve(noise), size
    if noise.alpha or (squared and noise.sigma != 0):
        intensities = values / size**2 if squared else (values / size) ** 2
        seen = uncentred(on_device(intensities, device), found.centered)
        known = curve and curve.rescaled(-offset / size**2, size**-2)
        published = task.method.preset == "paper"
        likelihood, curve, level = weighed_intensities(
            found, seen, known, guessed and offset != 0, published
        )
        curve, unit = curve.rescaled(offset, size**2), 1 / level
    else:
        curve = None

    def to_user(image: Array) -> Array:
        scene = size / gain * (image[0] if found.real else image[0] + 1j * image[1])
        return np.asarray(scene * turn)

    # One turn for the whole run, so that neither samples nor error bars flip with a sum near 0.
    total = complex(*found.image.flatten(1).sum(1).tolist())
    turn = total.conjugate() / abs(total) if total else 1 + 0j
    turn = turn.real if found.real else turn
    return GaussianProblem(
        likelihood=likelihood,
        rough=found.image,
        to_user=to_user,
        noise_unit=unit,
        weighed_for=curve,
        coded=True,
        causes=(
            "Are masks the ones that made them, in their order? Are quantity, centered and real "
            "right? A real object needs three masks, and a complex one four."
        ),
        notes={"centered": found.centered, "real": found.real},
        free_phase=not found.real,
    )


def _unflagged(patterns: Array) -> Array:
    """Counting detectors mark gaps and saturation with the largest integer, or gaps with −1."""
    if patterns.dtype.kind not in "iu":
        return np.ones(patterns.shape, bool)
    negative = patterns < 0
    gaps = negative.all(axis=1, keepdims=True) | negative.all(axis=2, keepdims=True)
    usable: Array = (patterns != np.iinfo(patterns.dtype).max) & ~gaps
    return usable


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
