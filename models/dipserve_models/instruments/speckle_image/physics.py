"""Detected speckle images: amplitude, intensity or decibels."""

import numpy as np
import torch

from ...noise.speckle import DetectedLikelihood
from ...noise.speckle_statistics import speckle_contrast
from ...problem import Problem, SpeckleProblem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
    speckled,
)
from ...task import Array, Arrays, Task, TaskError
from ..arrays import on_device
from ..looks import distinct_looks, mean_intensity, speckle_notes
from .spec import SpeckleImage

_NEPERS_PER_DB = np.log(10) / 10
_WIDEST_SPECKLE_DB = 11.0  # One complex look spreads by 5.6 dB, and one real look by 9.6.
_DISPLAY_SPREAD = 0.05


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec = task.instrument
    assert isinstance(spec, SpeckleImage)
    given = arrays["images"]
    values, measured, warnings = distinct_looks("images", given)
    exponent = {"amplitude": 2.0, "intensity": 1.0, "db": _NEPERS_PER_DB}[spec.quantity]
    if spec.quantity == "db":
        peak = values[measured].max()
        # On a scale this gentle, the contrast is that of the decibels themselves.
        gentle = np.exp(
            (values[0] - peak) / 1000, where=measured[0], out=np.full(given.shape[1:], np.nan)
        )
        spread = 1000 * np.median(speckle_contrast(gentle)[0]) ** 0.5
        if spec.looks is None and spread > _WIDEST_SPECKLE_DB:
            exponent = _DISPLAY_SPREAD / spread
            warnings.append(
                "The values vary too much to be decibels of speckle, so they were taken for a "
                "logarithmic display scale, and averaged on that scale."
            )
        intensities = np.exp(exponent * np.minimum(values - peak, 0)) * measured
    elif values.min() < 0:
        raise TaskError(
            "instrument.images",
            f"found negative values, down to {values.min():.3g}, which no {spec.quantity} has. If "
            "they are decibels, set quantity to db; if a background was subtracted, add it back.",
        )
    else:
        peak = values.max()
        intensities = (values / peak) ** exponent
    intensity, seen, empty = mean_intensity(intensities, measured)
    variance, independence = speckle_contrast(np.where(seen, intensity, np.nan))
    if spec.looks is None:
        looks = float(1 / np.median(variance[seen]))
        weight = seen / (variance * looks)
    else:
        looks, weight = spec.looks * len(values), seen * 1.0
    mean = intensity.mean()
    tensor = on_device(intensity / mean, device)[None]
    likelihood = DetectedLikelihood(tensor, on_device(weight, device)[None], looks, independence)

    def to_user(image: Array) -> Array:
        power = mean * image[0] ** 2
        if spec.quantity == "db":
            return np.asarray(peak + np.log(np.maximum(power, 1e-30)) / exponent)
        return np.asarray(peak * power ** (1 / exponent) * ~empty)

    notes = {
        **speckle_notes(likelihood, None, estimated=False),
        "looks_estimated": spec.looks is None,
    }
    return SpeckleProblem(
        rough=tensor.sqrt(),
        to_user=to_user,
        notes=notes,
        warnings=warnings,
        likelihood=likelihood,
        imaged=True,
    )


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    return {"images": np.abs(speckled(image, settings.looks or 4, rng)), "quantity": "amplitude"}
