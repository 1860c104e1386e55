"""What a reconstruction gives back, while it runs and when it ends."""

from dataclasses import dataclass
from typing import Any

from .arrays import Array


@dataclass(frozen=True)
class Progress:
    step: int
    total: int
    misfit: float | None
    """Residual power over that of the noise alone; None for noise-free data."""
    misfit_target: float | None
    """The misfit that the solver aims for."""
    injected_noise: float
    """The standard deviation of the noise added to the network's weights."""
    eta_seconds: float | None


@dataclass(frozen=True)
class Sample:
    """One of a run's 10 to 20 intermediate views, in the result's units."""

    step: int
    image: Array
    mean: Array
    """The estimate so far."""


@dataclass(frozen=True)
class Reconstruction:
    image: Array
    std: Array
    """A real, per-pixel error bar on `image`."""
    baseline: Array
    report: dict[str, Any]
    """Plain JSON, with no NaN or infinity."""
