"""ASGLD's rule for the noise on the weights."""

import torch

_CONSTANT = 0.05


def injected_noise(
    injection: str, misfit: torch.Tensor | None, target: float, ceiling: float, steepness: float
) -> torch.Tensor | float:
    """In units of the learning rate: negligible while the fit is poor, and `ceiling` once the
    misfit has fallen to `target`. Noise-free data has no misfit to adapt to."""
    if injection == "none":
        return 0.0
    if injection == "constant" or misfit is None:
        return _CONSTANT
    return ceiling * (steepness * (target / misfit.clamp_min(1e-12) - 1)).clamp_max(0).exp()
