"""Finds the patches of an image that look alike."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F

from ..geometry import offsets, side_for, window_sum
from ..lanes import Chunks, in_lanes
from ..randomness import Dice

_TILE = 4  # This many reference patches along each axis share a search window, and so a product.
_SEARCHED = 23  # The side of the square of places around a reference that is searched.
_BRIGHTNESS_IGNORED = 0.5775  # Of the squared distance between two patches' means.
_HEAT = 8


def group_patches(
    guide: torch.Tensor, patch: tuple[int, ...], stride: int, size: int, dice: Dice
) -> torch.Tensor:
    """For each patch on a randomly shifted grid, the `size` most alike nearby, itself included.

    Returns (groups, size) flat indices of the patches' first pixels.
    """
    sides, reach = tuple(guide.shape[1:]), side_for(_SEARCHED, len(patch)) // 2
    grids, windows = zip(
        *(
            _search_windows(side - length + 1, min(stride, length), reach, dice)
            for side, length in zip(sides, patch, strict=True)
        ),
        strict=True,
    )
    span = [window.shape[1] for window in windows]
    # Each tile has a window of places, and references inside it.
    corners, references = _flat_indices(windows, sides), _flat_indices(grids, span)
    seen = tuple(places + length - 1 for places, length in zip(span, patch, strict=True))
    pixels = offsets(seen, sides, guide.device)
    guide = guide - guide.mean()
    brightness = window_sum(guide.sum(0), patch).square() / (len(guide) * math.prod(patch))
    power = window_sum(guide.square().sum(0), patch) - _BRIGHTNESS_IGNORED * brightness
    power = F.pad(power, [each for length in reversed(patch) for each in (0, length - 1)]).flatten()
    flat = guide.flatten(1)

    def nearest(corner: torch.Tensor, reference: torch.Tensor) -> torch.Tensor:
        candidates = flat[:, corner[:, :1] + pixels].unflatten(2, seen)
        for axis, places in enumerate(span, 2):
            candidates = candidates.unfold(axis, places, 1)
        candidates = candidates.transpose(0, 1).reshape(len(corner), -1, math.prod(span))
        wanted = candidates.gather(2, reference[:, None].expand(-1, candidates.shape[1], -1))
        wanted -= _BRIGHTNESS_IGNORED * wanted.mean(1, keepdim=True)
        distance = torch.baddbmm(power.take(corner)[:, None], wanted.mT, candidates, alpha=-2)
        distance.scatter_(2, reference[..., None], -torch.inf)
        nearby = _smallest(distance, min(size, math.prod(span)))
        return corner.gather(1, nearby.flatten(1)).view(-1, nearby.shape[2]).int()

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


def _flat_indices(by_axis: Sequence[torch.Tensor], sides: Sequence[int]) -> torch.Tensor:
    """Joins each axis's (tiles, places) into those of the whole, both numbered in C order."""
    index = by_axis[0]
    for places, side in zip(by_axis[1:], sides[1:], strict=True):
        index = (index[:, None, :, None] * side + places[:, None]).flatten(2).flatten(0, 1)
    return index


def _search_windows(
    positions: int, stride: int, reach: int, dice: Dice
) -> tuple[torch.Tensor, torch.Tensor]:
    """Along one axis: each tile's references, counted within its window, and that window."""
    first = -dice.pick(stride)
    tiles = -((first - positions + 1 - stride) // (stride * _TILE))
    grid = first + stride * torch.arange(tiles * _TILE, device=dice.device)
    references = grid.clamp(0, positions - 1).view(tiles, _TILE)
    span = min(positions, (_TILE - 1) * stride + 2 * reach + 1)
    start = (references[:, :1] - reach).clamp(0, positions - span)
    return references - start, start + torch.arange(span, device=dice.device)
