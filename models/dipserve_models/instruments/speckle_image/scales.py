"""Turns detected values into intensities of order 1, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...noise.speckle_statistics import speckle_contrast
from ...task import Array, TaskError

_NEPERS_PER_DB = np.log(10) / 10
_WIDEST_SPECKLE_DB = 11.0  # One complex look spreads by 5.6 dB, and one real look by 9.6.
_WIDEST_SCENE_DB = 80.0
_DISPLAY_RANGE = 0.25  # In nepers: so narrow that averaging intensities averages the grey values.
_DARKEST = 1e-20


@dataclass(frozen=True)
class Scale:
    intensities: Array
    unit: float | None
    """The amplitude that has intensity 1. A display scale has none."""
    restore: Callable[[Array], Array]
    subtracted: bool = False
    """The noise's mean had been taken off. `intensities` has it back."""


def to_intensities(values: Array, valid: Array, quantity: str) -> Scale:
    peak = float(values[valid].max())
    if quantity in ("db", "display"):
        span = float(np.ptp(values[valid])) or 1.0
        display = quantity == "display" or not _are_decibels(values[0], valid[0], peak, span)
        slope = _DISPLAY_RANGE / span if display else _NEPERS_PER_DB
        return Scale(
            np.exp(slope * np.where(valid, values - peak, 0)).clip(_DARKEST) * valid,
            None if display else 10 ** (peak / 20),
            lambda power: peak + np.log(power.clip(_DARKEST)) / slope,
        )
    lowest = min(0.0, float(values[valid].min()))
    if lowest and (quantity == "amplitude" or not _had_noise_subtracted(values, valid)):
        raise TaskError(
            "instrument.images",
            f"found negative values, down to {lowest:.3g}, which no {quantity} has"
            + ("" if quantity == "amplitude" else ", and which subtracted noise does not explain")
            + ". If they are decibels, set quantity to db; if they mark gaps, make them NaN.",
        )
    if quantity == "amplitude":
        return Scale((values / peak) ** 2, peak, lambda power: peak * np.sqrt(power))
    span = peak - 1.01 * lowest
    return Scale(
        (values - 1.01 * lowest) / span * valid,
        span**0.5,
        lambda power: span * power + 1.01 * lowest,
        subtracted=bool(lowest),
    )


def _are_decibels(values: Array, valid: Array, peak: float, span: float) -> bool:
    """A viewer's grey values vary more than decibels can: from pixel to pixel, or, if they were
    averaged, over the scene."""
    # On a scale this gentle, the contrast is that of the values themselves.
    gentle = np.where(valid, np.exp((values * valid - peak).clip(max=0) / (10 * span)), np.nan)
    spread = 10 * span * np.median(speckle_contrast(gentle)[0]) ** 0.5
    inner = ndimage.minimum_filter(valid, 3)
    scene = ndimage.median_filter(values, 3)[inner if inner.any() else valid]
    if spread > _WIDEST_SPECKLE_DB or np.ptp(np.quantile(scene, [0.001, 0.999])) > _WIDEST_SCENE_DB:
        return False
    # Decibels that spread like those of two looks or fewer have a long tail downwards.
    whole = (values == values.round()).all()
    return not (whole and spread > 3.4 and _skew(values[None], valid[None]) > -0.3)


def _had_noise_subtracted(values: Array, valid: Array) -> bool:
    """Intensities have their long tail upwards. Decibels and fill values have it downwards."""
    known = values[valid] / np.abs(values[valid]).max()
    lowest_share = np.mean(known == known.min())
    return bool(
        _skew(values, valid) > -0.3 and known.mean() > -0.5 * known.std() and lowest_share < 0.01
    )


def _skew(values: Array, valid: Array) -> float:
    """Of the fine detail in a stack."""
    filled = np.where(valid, values, np.median(values[valid]))
    detail = (filled - ndimage.uniform_filter(filled, (1, 5, 5)))[valid]
    return float(np.mean((detail / (detail.std() or 1)) ** 3))
