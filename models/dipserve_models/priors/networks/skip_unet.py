"""The skip U-Net of Deep Image Prior, as the ASGLD paper uses it."""

import torch
import torch.nn.functional as F
from torch import nn

INPUT_CHANNELS = 32
_WIDTH, _SKIP_WIDTH, _LEVELS = 128, 4, 5
SMALLEST_SIDE = 2 * 2**_LEVELS  # Mirrored padding needs two pixels at the coarsest level.


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect"),
        nn.BatchNorm2d(outputs, track_running_stats=False),
        nn.LeakyReLU(0.2, inplace=True),
    )


class _Level(nn.Module):
    def __init__(self, inputs: int, levels: int) -> None:
        super().__init__()
        self.skip = _block(inputs, _SKIP_WIDTH, 1)
        self.down = nn.Sequential(_block(inputs, _WIDTH, 3, stride=2), _block(_WIDTH, _WIDTH, 3))
        self.deeper = _Level(_WIDTH, levels - 1) if levels > 1 else nn.Identity()
        self.up = nn.Sequential(
            nn.BatchNorm2d(_SKIP_WIDTH + _WIDTH, track_running_stats=False),
            _block(_SKIP_WIDTH + _WIDTH, _WIDTH, 3),
            _block(_WIDTH, _WIDTH, 1),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        coarse = self.deeper(self.down(features))
        enlarged = F.interpolate(coarse, features.shape[2:], mode="bilinear")
        merged: torch.Tensor = self.up(torch.cat([self.skip(features), enlarged], dim=1))
        return merged


def skip_unet(channels: int) -> nn.Module:
    """From (1, 32, H, W) noise to a (1, channels, H, W) image in (0, 1)."""
    return nn.Sequential(
        _Level(INPUT_CHANNELS, _LEVELS), nn.Conv2d(_WIDTH, channels, 1), nn.Sigmoid()
    )
