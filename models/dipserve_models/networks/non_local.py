"""A layer with no weights, in which look-alike patches denoise one another."""

import functools
from collections.abc import Iterator

import torch
import torch.nn.functional as F

from ..randomness import Dice

_TILE = 4  # This many squared reference patches share a search window, and so a matrix product.
_REACH = 11
_BRIGHTNESS_IGNORED = 0.35


def group_patches(
    guide: torch.Tensor, patch: int, stride: int, size: int, dice: Dice
) -> torch.Tensor:
    """For each patch on a randomly shifted grid, the `size` most alike nearby, itself included.

    Returns (groups, size) flat indices of the patches' top left pixels.
    """
    _, height, width = guide.shape
    stride = min(stride, patch)
    rows, row_window = _search_windows(height - patch + 1, stride, dice)
    columns, column_window = _search_windows(width - patch + 1, stride, dice)
    span = row_window.shape[1], column_window.shape[1]
    # Tiles are numbered row by row; each has a window of pixels, and references inside it.
    corners = (
        (row_window[:, None, :, None] * width + column_window[:, None]).flatten(2).flatten(0, 1)
    )
    references = (rows[:, None, :, None] * span[1] + columns[:, None]).flatten(2).flatten(0, 1)
    pixels = _offsets(span[0] + patch - 1, span[1] + patch - 1, width, guide.device)
    flat = (guide - guide.mean()).flatten(1)

    groups = []
    for corner, reference in _chunks(32, corners, references):
        windows = flat[:, corner[:, :1] + pixels].unflatten(2, (span[0] + patch - 1, -1))
        candidates = windows.unfold(2, span[0], 1).unfold(3, span[1], 1).transpose(0, 1)
        candidates = candidates.reshape(len(corner), -1, span[0] * span[1])
        candidates = candidates - _BRIGHTNESS_IGNORED * candidates.mean(1, keepdim=True)
        wanted = candidates.gather(2, reference[:, None].expand(-1, candidates.shape[1], -1))
        power = candidates.square().sum(1, keepdim=True)
        distance = torch.baddbmm(power, wanted.mT, candidates, alpha=-2)
        distance.scatter_(2, reference[..., None], -torch.inf)
        nearest = distance.topk(size, largest=False, sorted=False).indices
        groups.append(corner.gather(1, nearest.flatten(1)).view(-1, size))
    return torch.cat(groups).int()


def _search_windows(positions: int, stride: int, dice: Dice) -> tuple[torch.Tensor, torch.Tensor]:
    """Along one axis: each tile's references, counted within its window, and that window."""
    first = -dice.pick(stride)
    tiles = -((first - positions + 1 - stride) // (stride * _TILE))
    grid = first + stride * torch.arange(tiles * _TILE, device=dice.device)
    references = grid.clamp(0, positions - 1).view(tiles, _TILE)
    span = min(positions, (_TILE - 1) * stride + 2 * _REACH + 1)
    start = (references[:, :1] - _REACH).clamp(0, positions - span)
    return references - start, start + torch.arange(span, device=dice.device)


class GroupFilter:
    """Shrinks each group towards its mean patch, by a Wiener filter fitted to `guide`."""

    def __init__(self, guide: torch.Tensor, groups: torch.Tensor, patch: int) -> None:
        """`guide` is in units of the noise."""
        channels, height, width = guide.shape
        planes = height * width * torch.arange(channels, device=guide.device)
        pixels = planes[:, None] + _offsets(patch, patch, width, guide.device)
        self._groups, self._pixels = groups, pixels.flatten().int()
        size = groups.shape[1]
        scale = (size * pixels.numel()) ** -0.5
        identity = torch.eye(size, device=guide.device)
        self._rejection = guide.new_empty(len(groups), size, size)
        for _, patches, rejection in self._patches(guide):
            patches -= patches.mean(1, keepdim=True)
            gram = torch.baddbmm(identity, patches, patches.mT, alpha=scale)
            gram.diagonal(dim1=1, dim2=2).mul_(1 + 1e-4)  # Stays invertible in float32.
            inverse = _positive_inverse(gram)
            torch.sub(inverse, inverse.mean(2, keepdim=True), out=rejection)
        corners = guide.new_zeros(height * width)
        corners.index_add_(0, groups.flatten(), guide.new_ones(groups.numel()))
        padded = F.pad(corners.view(height, width), (patch - 1, 0, patch - 1, 0))
        self._coverage = padded.unfold(0, patch, 1).sum(-1).unfold(1, patch, 1).sum(-1)

    def noise(self, image: torch.Tensor) -> torch.Tensor:
        """What the filter takes out of the image."""
        total = image.new_zeros(image.numel())
        for index, patches, rejection in self._patches(image):
            total.index_add_(0, index, (rejection @ patches).flatten())
        return total.view(image.shape) / self._coverage

    def _patches(self, image: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
        """By chunk: flat pixel indices, their values as (groups, size, pixels), and filters."""
        flat = (image - image.mean()).flatten()
        for groups, rejection in _chunks(256, self._groups, self._rejection):
            index = (groups[..., None] + self._pixels).flatten()
            yield index, flat.index_select(0, index).view(*groups.shape, -1), rejection


def _positive_inverse(matrices: torch.Tensor) -> torch.Tensor:
    factor = torch.linalg.cholesky_ex(matrices).L
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    half: torch.Tensor = torch.linalg.solve_triangular(factor, identity, upper=False)
    return half.mT @ half


@functools.cache
def _offsets(height: int, width: int, row_length: int, device: torch.device) -> torch.Tensor:
    rows = torch.arange(height, device=device)[:, None] * row_length
    return (rows + torch.arange(width, device=device)).flatten()


def _chunks(
    size: int, first: torch.Tensor, second: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """A CPU wants pieces that stay in its cache; a GPU wants few launches."""
    size *= 64 if first.is_cuda else 1
    return zip(first.split(size), second.split(size), strict=True)
