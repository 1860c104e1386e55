"""What a camera's detector has done to a picture: its noise, stripes and bad pixels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from ...noise.curve import Curve
from ...noise.defects import outliers, saturated_pixels
from ...noise.model import NoiseModel, stated_curve
from ...noise.picture import picture_noise
from ...noise.stripes import stripes
from ...task import Array
from ...task.schema import Noise
from ...trust.stated_noise import judge_stated_noise
from ..arrays import fill_gaps, root_mean_square


@dataclass(frozen=True)
class Picture:
    values: Array
    """(channels, *sides), without stripes and with its gaps filled."""
    zero: float
    unit: float
    """The file's values are `zero + unit · values`."""
    measured: Array
    saturated: Array
    noise: NoiseModel
    darkness: float
    """The value for no light."""
    notes: dict[str, Any]
    warnings: list[str]

    @property
    def is_counted(self) -> bool:
        return self.noise.is_white and self.noise.is_photon


def read_detector(given: Array, measured: Array, stated: Noise, spot: Array | None) -> Picture:
    """`spot` is the image of a point, if that is known."""
    # Every stage keeps a constant, so an offset can be taken out before single precision.
    zero = float(np.median(given[measured]))
    unit = root_mean_square(given[measured] - zero)
    curve = stated_curve(stated)
    noisy = curve is None or bool(curve.slope or curve.variances.any())
    saturated = saturated_pixels(given, measured) & noisy
    values, dark = (given - zero) / unit, ((stated.offset or 0.0) - zero) / unit
    pattern = np.stack(list(map(stripes, values, measured & ~saturated))) * noisy
    values = np.stack(list(map(fill_gaps, values - pattern * ~saturated, measured)))
    found = picture_noise(values, measured & ~saturated, dark)
    brightest = ndimage.maximum_filter(values, (1, *[3] * (values.ndim - 1)))
    variance = unit**2 * found.variance(brightest)
    stuck = outliers(np.where(measured, given, zero + unit * values), variance, saturated, spot)
    stuck &= measured & (variance > 0) & (noisy and stuck.mean() < 0.02)  # More are the scene's.
    if stuck.any():
        measured, saturated = measured & ~stuck, saturated & ~stuck
        values = np.stack(list(map(fill_gaps, values, measured)))
        found = picture_noise(values, measured & ~saturated, dark)

    noise = found
    if curve is not None:
        curves = [curve.rescaled(-zero / unit, 1 / unit)] * len(found.curves)
        noise = replace(found, curves=curves, estimated=False)
    elif stated.offset is not None:
        noise = replace(found, curves=[_from_offset(each, dark) for each in found.curves])
    if noise.is_white and noise.is_photon:
        dark = min(float(each.signals[0]) for each in noise.curves)

    # Hot pixels have had their say in the unit.
    spread = root_mean_square(values[measured])
    notes = noise.rescaled(zero, unit).notes(given[measured][:: max(1, given.size // 10_000)])
    notes["noise"] |= {
        "outliers": int(stuck.sum()),
        "saturated": int(saturated.sum()),
        "stripes": unit * float(np.sqrt(np.mean(pattern**2))),
    }
    level, estimate = (float(np.sqrt(each.variance(values).mean())) for each in (noise, found))
    span = float(np.ptp(values[measured]))
    warnings = [] if curve is None else judge_stated_noise(stated, level, estimate, span)
    return Picture(
        values / spread,
        zero,
        unit * spread,
        measured,
        saturated,
        noise.rescaled(0, 1 / spread),
        dark / spread,
        notes,
        warnings,
    )


def _from_offset(curve: Curve, offset: float) -> Curve:
    """The same photon noise, counted from a known offset."""
    if not curve.slope:
        return curve
    read = curve.variances[0] + curve.slope * (offset - curve.signals[0])
    return Curve.photon(max(0.0, read) ** 0.5, curve.slope**0.5, offset)
