"""Per-pixel error bars under Gaussian noise.

The coefficients are maximum-likelihood fits to the true errors on crops of the tuning images.
"""

import torch

from ..geometry import local_mean
from ..solvers.sparse_fit import SparseFit


def sampled_error_bar(fit: SparseFit, variance: torch.Tensor, widening: float) -> torch.Tensor:
    """The samples show where the image is unsure; `widening` corrects by how much they understate
    it. The rest is error that all samples share."""
    shared = (0.1 * fit.sigma) ** 2 + (0.013 * fit.contrast * (1 - fit.coverage)) ** 2
    return (widening**2 * local_mean(variance, 5) + shared).sqrt()


def classical_error_bar(fit: SparseFit) -> torch.Tensor:
    """Without samples, error is taken to follow the image's fine detail."""
    detail = local_mean((fit.image - local_mean(fit.image, 3)).square(), 5).sqrt()
    level = (0.8 * fit.sigma) ** 2 + (0.18 * fit.contrast * (1 - fit.coverage) ** 2) ** 2
    return torch.sqrt(level**0.5 * detail + (0.1 * fit.sigma) ** 2)
