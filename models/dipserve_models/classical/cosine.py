"""Denoising by shrinking the cosine coefficients of overlapping 8×8 blocks."""

import functools

import torch
import torch.nn.functional as F

SHIFTS = 16


def cosine_denoise(image: torch.Tensor, threshold: float, step: int) -> torch.Tensor:
    """The blocks' grid moves with `step`, and has been everywhere after `SHIFTS` steps."""
    _, height, width = image.shape
    left, top = 4 + step % 4, 4 + (step // 4 + step) % 4
    padding = (left, 12 - left + -width % 4, top, 12 - top + -height % 4)
    analysis, synthesis = _kernels(image.device)
    cells = F.pixel_unshuffle(F.pad(image[:, None], padding, mode="reflect"), 4)
    blocks = F.conv2d(cells.contiguous(memory_format=torch.channels_last), analysis)
    # Channels share their edges, so they shrink together.
    power = blocks.square().mean(0, keepdim=True) if len(image) > 1 else blocks.square()
    noise = F.pixel_shuffle(F.conv2d(blocks.div_(power.add_(threshold**2)), synthesis), 4)
    inside = noise[:, 0, top - 4 : top - 4 + height, left - 4 : left - 4 + width]
    return image.sub(inside, alpha=threshold**2 / 4)


@functools.cache
def _kernels(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """All waves but the constant, which is never shrunk, and their transpose.

    They work on 4×4 cells, since a transposed convolution with a stride is many times slower.
    """
    steps = torch.arange(8.0, device=device)
    waves = F.normalize(torch.cos(torch.pi / 8 * steps[:, None] * (steps + 0.5)))
    basis = torch.kron(waves, waves).view(64, 1, 8, 8)
    basis[0] = 0
    analysis = F.pixel_unshuffle(basis, 4)
    synthesis = analysis.flip(2, 3).transpose(0, 1)
    return (
        analysis.contiguous(memory_format=torch.channels_last),
        synthesis.contiguous(memory_format=torch.channels_last),
    )
