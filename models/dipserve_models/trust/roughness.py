"""Judges a matrix by how smooth an image its measurements allow.

A wide matrix turns any data into an image, with no residual. But only the right one, with its rows
and columns in the right order, turns them into a smooth image.
"""

import torch

from ..geometry import local_mean
from ..heartbeat import beat
from ..operators.base import Operator
from ..randomness import Dice

_WINDOWS = (9, 9, 9, 5, 5, 5, 3, 3, 3, 3)
_LEAST_ROWS = 8


def smoothest(camera: Operator, data: torch.Tensor) -> torch.Tensor:
    """A smooth image that has these measurements."""
    image = previous = camera.invert(data, 1.0)
    for side in _WINDOWS:
        beat()
        smooth = local_mean(image + 0.7 * (image - previous), side)
        previous, image = image, smooth + camera.invert(data - camera.forward(smooth), 1.0)
    return image


def roughness(image: torch.Tensor) -> float:
    return sum(float(image.diff(dim=axis).square().sum()) for axis in range(1, image.ndim))


def is_as_good_as_shuffled(
    camera: Operator, data: torch.Tensor, measured: torch.Tensor, own: torch.Tensor, sigma: float
) -> bool:
    """Whether (blocks, m) data, whose smoothest image is `own`, would do as well shuffled, although
    it varies by more than a noise of `sigma`."""
    # A row that stands out for a flat scene, as Hadamard's first, says nothing of the others.
    response = camera.forward(data.new_ones(camera.input_shape)).sum(0) / measured.sum(0).clamp_min(
        1
    )
    apart = (response - response.median()).abs()
    ordinary = apart <= 10 * apart.median() + 1e-3 * response.abs().max()
    rows = (ordinary & (measured.float().mean(0) > 0.5)).nonzero()[:, 0]
    if len(rows) < _LEAST_ROWS:
        return False
    sizes = measured[:, rows].sum(1, keepdim=True).clamp_min(1)
    values = torch.where(measured[:, rows], data[:, rows], data[:, rows].sum(1, True) / sizes)
    if values.var(1).mean() <= 2 * sigma**2 + 1e-9 * data.square().mean():
        return False
    shuffled = data.clone()
    shuffled[:, rows] = values[:, Dice(data.device, seed=0).uniform(len(rows)).argsort()]
    chance = min(0.9, max(0.5, 1 - 2.5 / len(rows) ** 0.5))
    return roughness(own) > chance * roughness(smoothest(camera, shuffled * measured))
