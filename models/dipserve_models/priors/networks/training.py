"""Teaches the gated networks to denoise crops of the current estimate."""

import functools

import torch
import torch.nn.functional as F

from ...geometry import offsets, side_for, turn, turn_count
from ...hardware import convolution_dtype
from ...randomness import Dice
from .gated import predict_noise
from .replay import Step, replayed

_CROP = 24
_MOMENTUM = 0.85
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Muon's coefficients (Jordan and others, 2024).


class Trainer:
    """Stochastic gradient steps with orthogonalised momentum, which here learn several times
    faster than Adam's. `weights` and `momentum` are updated in place."""

    def __init__(self, weights: torch.Tensor, momentum: torch.Tensor, crops: int) -> None:
        self._weights, self._momentum, self._crops = weights, momentum, crops
        self._dtype = convolution_dtype(weights.device)
        self._replay: Step | None = None

    def train(self, image: torch.Tensor, rate: float, updates: int, dice: Dice) -> None:
        """`image` is in units of the noise to remove."""
        members = self._weights.shape[1]
        clean = _random_crops(image, (updates, self._crops, members), dice).flatten(2, 3)
        noise = dice.normal(*clean.shape)
        rates = torch.full((updates,), rate, device=image.device)
        for batch in zip(clean + noise, noise, rates, strict=True):
            if image.is_cuda and self._replay is None:
                self._replay = replayed(self._update, batch, (self._weights, self._momentum))
            (self._replay or self._update)(*batch)

    def _update(self, noisy: torch.Tensor, noise: torch.Tensor, rate: torch.Tensor) -> None:
        weights = self._weights.detach().requires_grad_()
        with torch.enable_grad():
            predicted = predict_noise(weights, noisy, self._dtype)
            loss = F.mse_loss(predicted, noise, reduction="sum") / 2
        (gradient,) = torch.autograd.grad(loss, weights)
        self._momentum.lerp_(gradient, 1 - _MOMENTUM)
        direction = _orthogonalise(gradient.lerp_(self._momentum, _MOMENTUM).flatten(0, 1))
        self._weights.addcmul_(direction.view_as(weights), rate, value=-1)


def _orthogonalise(matrices: torch.Tensor) -> torch.Tensor:
    """Brings all singular values near 1, by Newton-Schulz iteration."""
    linear, cubic, quintic = _QUINTIC
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(4):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=linear)
    return matrices


def _random_crops(image: torch.Tensor, batch: tuple[int, ...], dice: Dice) -> torch.Tensor:
    """(*batch, channels, *sides of a crop), each flipped and turned at random."""
    sides = tuple(image.shape[1:])
    side = min(side_for(_CROP, len(sides)), *sides)
    corner = torch.zeros(batch, dtype=torch.long, device=image.device)
    for length in sides:
        # Overshooting gives the edges their share of the crops.
        start = (dice.integers(length - side // 2, *batch) - side // 4).clamp(0, length - side)
        corner = corner * length + start
    grids = _turned_grids(side, sides, image.device)
    index = corner[..., None] + grids[dice.integers(len(grids), *batch)]
    return torch.unflatten(image.flatten(1)[:, index].movedim(0, -2), -1, [side] * len(sides))


@functools.cache
def _turned_grids(side: int, sides: tuple[int, ...], device: torch.device) -> torch.Tensor:
    axes = len(sides)
    grid = offsets((side,) * axes, sides, device).view([side] * axes)
    return torch.stack([turn(grid, which, axes).flatten() for which in range(turn_count(axes))])
