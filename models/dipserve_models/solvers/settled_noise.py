"""A fit's noise: as the instrument found it, as the task states it, or as the fit shows it."""

from dataclasses import dataclass, field
from typing import Any

from ..noise.curve import Curve
from ..noise.model import NoiseModel, stated_curve
from ..noise.residual import Nudged
from ..problem import GaussianProblem
from ..task.schema import Noise
from ..trust.stated_noise import judge_stated_noise


@dataclass(frozen=True)
class SettledNoise:
    model: NoiseModel
    """In the likelihood's units."""
    is_known: bool
    """It does not come from the fit, and so cannot have swallowed the signal."""
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def settle_noise(problem: GaussianProblem, stated: Noise, fit: Nudged, norm: float) -> SettledNoise:
    """The fit's likelihood is the problem's over `norm`."""
    if problem.noise:
        return SettledNoise(problem.noise.rescaled(0, 1 / norm), is_known=True)
    unit, given, estimate = problem.noise_unit * norm, stated_curve(stated), fit.noise_level()
    values, zero = fit.measurements(), stated.offset or 0.0
    if problem.weighed_for:
        times = 1.0 if given else estimate * unit
        used, shown = Curve.photon(times / unit), problem.weighed_for.louder(times)
    elif given:
        used, shown = given.rescaled(-zero / unit, 1 / unit), given
    else:
        counts = fit.photon_curve() if problem.counted else None
        used = counts or Curve.photon(estimate)
        shown = used.rescaled(zero, unit)
    notes = NoiseModel([shown], estimated=given is None).notes(zero + values.real * unit)
    level = float(used.at(values.real).mean()) ** 0.5
    warnings = judge_stated_noise(stated, level, estimate, fit.likelihood.span()) if given else []
    return SettledNoise(NoiseModel([used]), given is not None, notes, warnings)
