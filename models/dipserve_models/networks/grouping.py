"""Finds the patches of an image that look alike."""

import torch
import torch.nn.functional as F

from ..lanes import Chunks, in_lanes
from ..randomness import Dice
from .geometry import offsets, window_sum

_TILE = 4  # This many squared reference patches share a search window, and so a matrix product.
_REACH = 11
_BRIGHTNESS_IGNORED = 0.5775  # Of the squared distance between two patches' means.
_HEAT = 8


def group_patches(
    guide: torch.Tensor, patch: int, stride: int, size: int, dice: Dice
) -> torch.Tensor:
    """For each patch on a randomly shifted grid, the `size` most alike nearby, itself included.

    Returns (groups, size) flat indices of the patches' top left pixels.
    """
    channels, height, width = guide.shape
    stride = min(stride, patch)
    rows, row_window = _search_windows(height - patch + 1, stride, dice)
    columns, column_window = _search_windows(width - patch + 1, stride, dice)
    span = row_window.shape[1], column_window.shape[1]
    # Tiles are numbered row by row; each has a window of pixels, and references inside it.
    corners = (
        (row_window[:, None, :, None] * width + column_window[:, None]).flatten(2).flatten(0, 1)
    )
    references = (rows[:, None, :, None] * span[1] + columns[:, None]).flatten(2).flatten(0, 1)
    pixels = offsets(span[0] + patch - 1, span[1] + patch - 1, width, guide.device)
    guide = guide - guide.mean()
    brightness = window_sum(guide.sum(0), patch).square() / (channels * patch**2)
    power = window_sum(guide.square().sum(0), patch) - _BRIGHTNESS_IGNORED * brightness
    flat, power = guide.flatten(1), F.pad(power, (0, patch - 1)).flatten()

    def nearest(corner: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
        windows = flat[:, corner[:, :1] + pixels].unflatten(2, (span[0] + patch - 1, -1))
        candidates = windows.unfold(2, span[0], 1).unfold(3, span[1], 1).transpose(0, 1)
        candidates = candidates.reshape(len(corner), -1, span[0] * span[1])
        wanted = candidates.gather(2, reference[:, None].expand(-1, candidates.shape[1], -1))
        wanted -= _BRIGHTNESS_IGNORED * wanted.mean(1, keepdim=True)
        distance = torch.baddbmm(power.take(corner)[:, None], wanted.mT, candidates, alpha=-2)
        distance.scatter_(2, reference[..., None], -torch.inf)
        return corner.gather(1, _smallest(distance, size).flatten(1)).view(-1, size).int()

    def search(chunks: Chunks) -> torch.Tensor:
        return torch.cat([nearest(*chunk) for chunk in chunks])

    return torch.cat(in_lanes(search, 32, corners, references))


def _smallest(values: torch.Tensor, count: int) -> torch.Tensor:
    """The indices that `topk` gives, in under half its time: values race in heats, and only the
    heats with the best winners can hold any of the smallest."""
    heats, spare = divmod(values.shape[2], _HEAT)
    if heats < 2 * count:
        return values.topk(count, largest=False, sorted=False).indices
    winners = values[..., spare:].unflatten(2, (_HEAT, heats)).amin(2)
    best = winners.topk(count, largest=False, sorted=False).indices
    lanes = torch.arange(spare, values.shape[2], heats, device=values.device)
    unraced = torch.arange(spare, device=values.device).expand(*best.shape[:2], -1)
    finalists = torch.cat([(lanes[:, None] + best[:, :, None]).flatten(2), unraced], 2)
    chosen = values.gather(2, finalists).topk(count, largest=False, sorted=False).indices
    return finalists.gather(2, chosen)


def _search_windows(positions: int, stride: int, dice: Dice) -> tuple[torch.Tensor, torch.Tensor]:
    """Along one axis: each tile's references, counted within its window, and that window."""
    first = -dice.pick(stride)
    tiles = -((first - positions + 1 - stride) // (stride * _TILE))
    grid = first + stride * torch.arange(tiles * _TILE, device=dice.device)
    references = grid.clamp(0, positions - 1).view(tiles, _TILE)
    span = min(positions, (_TILE - 1) * stride + 2 * _REACH + 1)
    start = (references[:, :1] - _REACH).clamp(0, positions - span)
    return references - start, start + torch.arange(span, device=dice.device)
