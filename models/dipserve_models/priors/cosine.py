"""Denoising by shrinking the cosine coefficients of overlapping blocks: 8×8, or 4×4×4."""

import functools

import torch
import torch.nn.functional as F

from ..geometry import channels_last, convolve, from_cells, into_cells, side_for

SHIFTS = 16


def cosine_denoise(image: torch.Tensor, threshold: float | torch.Tensor, step: int) -> torch.Tensor:
    """The blocks' grid moves with `step`, and has been everywhere after `SHIFTS` steps.

    With a `threshold` for each channel and wave, each channel shrinks by itself.
    """
    sides = image.shape[1:]
    half = cosine_block(len(sides))[0] // 2
    shifts = [(step // half**axis + step * (axis > 0)) % half for axis in range(len(sides))]
    padding = [
        each
        for shift, side in zip(shifts, reversed(sides), strict=True)
        for each in (half + shift, 2 * half - shift + -side % half)
    ]
    cell = (half,) * len(sides)
    analysis, synthesis = _kernels(cell, image.device)
    cells = into_cells(F.pad(image, padding, mode="reflect"), cell).movedim(-1, 1)
    blocks = convolve(cells, analysis)
    if isinstance(threshold, torch.Tensor):
        power = (blocks / threshold.view(*threshold.shape, *[1] * len(sides))).square_()
        threshold = 1.0
    else:  # Channels share their edges, so they shrink together.
        power = blocks.square().mean(0, keepdim=True) if len(image) > 1 else blocks.square()
    cells = convolve(blocks.div_(power.add_(threshold**2)), synthesis)
    inside = (slice(at, at + side) for at, side in zip(reversed(shifts), sides, strict=True))
    noise = from_cells(cells.movedim(1, -1), cell)[:, *inside]
    return image.sub(noise, alpha=threshold**2 / 2 ** len(sides))


def cosine_block(axes: int) -> tuple[int, ...]:
    return (side_for(8, axes),) * axes


def cosine_waves(sides: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """The orthonormal cosine basis of a block, as (waves, pixels), the constant first."""
    steps = (torch.arange(side, dtype=torch.float32, device=device) for side in sides)
    waves = (torch.cos(torch.pi / len(each) * each[:, None] * (each + 0.5)) for each in steps)
    return functools.reduce(torch.kron, map(F.normalize, waves))


@functools.cache
def _kernels(cell: tuple[int, ...], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """All waves but the constant, which is never shrunk, and their transpose.

    They work on cells of half a block, since a transposed convolution with a stride is many times
    slower.
    """
    block = tuple(2 * side for side in cell)
    basis = cosine_waves(block, device).view(-1, *block)
    basis[0] = 0
    analysis = into_cells(basis, cell).movedim(-1, 1)
    synthesis = analysis.flip(tuple(range(2, analysis.ndim))).transpose(0, 1)
    return channels_last(analysis), channels_last(synthesis)
