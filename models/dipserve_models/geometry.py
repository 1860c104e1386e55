"""Flips, windows and cells of images with any number of spatial axes, which come last."""

import functools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F


def turn_count(axes: int) -> int:
    """Each axis may be flipped, and the last two swapped."""
    return 2 << axes


def turn(image: torch.Tensor, which: int, axes: int) -> torch.Tensor:
    flipped = _flip(image, which, axes)
    return flipped.mT if which >> axes else flipped


def unturn(image: torch.Tensor, which: int, axes: int) -> torch.Tensor:
    return _flip(image.mT if which >> axes else image, which, axes)


def _flip(image: torch.Tensor, which: int, axes: int) -> torch.Tensor:
    flipped = [-1 - axis for axis in range(axes) if which >> axis & 1]
    return image.flip(flipped) if flipped else image


def local_mean(image: torch.Tensor, side: int, edges: str = "reflect") -> torch.Tensor:
    """The mean of a (channels, *sides) image over a window of an odd `side`."""
    reaches = [min(side // 2, length - 1) for length in image.shape[1:]]
    padded = F.pad(image, [each for reach in reversed(reaches) for each in (reach, reach)], edges)
    window = [2 * reach + 1 for reach in reaches]
    return window_sum(padded, window) / math.prod(window)


def window_sum(image: torch.Tensor, window: Sequence[int]) -> torch.Tensor:
    """The sum over every window that lies inside the image."""
    for axis, side in enumerate(window, image.ndim - len(window)):
        image = image.unfold(axis, side, 1).sum(-1)
    return image


@functools.cache
def offsets(window: tuple[int, ...], sides: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Flat indices of a window's pixels from its first one, in an image of `sides`."""
    index = torch.zeros(1, dtype=torch.long, device=device)
    for length, side in zip(window, sides, strict=True):
        index = (index[:, None] * side + torch.arange(length, device=device)).flatten()
    return index


def into_cells(image: torch.Tensor, cell: Sequence[int]) -> torch.Tensor:
    """(channels, *counts, pixels of a cell)."""
    for axis, side in enumerate(cell, 1):
        image = image.unfold(axis, side, side)
    return image.flatten(-len(cell))


def from_cells(cells: torch.Tensor, cell: Sequence[int]) -> torch.Tensor:
    """The inverse of `into_cells`."""
    axes = len(cell)
    order = [each for axis in range(1, axes + 1) for each in (axis, axis + axes)]
    sides = (count * side for count, side in zip(cells.shape[1:-1], cell, strict=True))
    return torch.unflatten(cells, -1, cell).permute(0, *order).reshape(len(cells), *sides)


def side_for(side: int, axes: int) -> int:
    """The side of a cube of `axes` axes that holds about as many pixels as a square of `side`."""
    return max(2, round(math.pow(side, 2 / axes)))


def convolve(
    values: torch.Tensor,
    kernels: torch.Tensor,
    bias: torch.Tensor | None = None,
    padding: int = 0,
    groups: int = 1,
) -> torch.Tensor:
    """`conv1d`, `conv2d` or `conv3d`, as the arguments have axes."""
    ones, zeros = [1] * (values.ndim - 2), [0] * (values.ndim - 2)
    return torch.convolution(
        values, kernels, bias, ones, [padding] * len(ones), ones, False, zeros, groups
    )


def channels_last(values: torch.Tensor) -> torch.Tensor:
    """A (batch, channels, *sides) tensor in the memory order that convolves fastest."""
    return values.movedim(1, -1).contiguous().movedim(-1, 1)
