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
    basis = _basis(image.device)
    blocks = F.conv2d(F.pad(image[:, None], padding, mode="reflect"), basis, stride=4)
    # Channels share their edges, so they shrink together.
    power = blocks.square().mean(0) if len(image) > 1 else blocks[0].square()
    rejected = blocks * (threshold**2 / 4) / power.add_(threshold**2)
    noise = F.conv_transpose2d(rejected, basis, stride=4)
    return image - noise[:, 0, top : top + height, left : left + width]


@functools.cache
def _basis(device: torch.device) -> torch.Tensor:
    """All but the constant, which is never shrunk."""
    steps = torch.arange(8.0, device=device)
    waves = F.normalize(torch.cos(torch.pi / 8 * steps[:, None] * (steps + 0.5)))
    return torch.kron(waves, waves)[1:].view(63, 1, 8, 8)
