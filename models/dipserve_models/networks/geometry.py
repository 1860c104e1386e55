"""Flips and turns of an image, and windows on it."""

import functools

import torch
import torch.nn.functional as F

TURNS = 8


def turn(image: torch.Tensor, which: int) -> torch.Tensor:
    flipped = _flip(image, which)
    return flipped.mT if which & 4 else flipped


def unturn(image: torch.Tensor, which: int) -> torch.Tensor:
    return _flip(image.mT if which & 4 else image, which)


def _flip(image: torch.Tensor, which: int) -> torch.Tensor:
    axes = [axis for bit, axis in ((1, -1), (2, -2)) if which & bit]
    return image.flip(axes) if axes else image


def local_mean(image: torch.Tensor, side: int, edges: str = "reflect") -> torch.Tensor:
    """The mean over an odd `side`² window."""
    return window_sum(F.pad(image, (side // 2,) * 4, mode=edges), side) / side**2


def window_sum(image: torch.Tensor, side: int) -> torch.Tensor:
    """The sum over every `side`² window that lies inside the image."""
    return image.unfold(-2, side, 1).sum(-1).unfold(-1, side, 1).sum(-1)


@functools.cache
def offsets(height: int, width: int, row_length: int, device: torch.device) -> torch.Tensor:
    """Flat indices of a rectangle's pixels, from its top left one."""
    rows = torch.arange(height, device=device)[:, None] * row_length
    return (rows + torch.arange(width, device=device)).flatten()
