"""Small gated convolutional networks that predict the noise in an image."""

import itertools

import torch
import torch.nn.functional as F

from ..randomness import Dice
from .geometry import local_mean

_INPUT_GAIN = 0.2
_BRIGHTNESS_GAIN = 0.2
_LARGEST_NOISE = 5.0
_TILE, _OVERLAP = 272, 7  # The overlap is how far a network sees, so tiles leave no seam.


def initial_weights(members: int, channels: int, width: int, dice: Dice) -> torch.Tensor:
    """(layers, members, width, fan-in + 1): every layer is a matrix, with its bias last.

    One tensor lets the optimiser update all layers of all members in a few batched products.
    """
    first, hidden = 9 * channels, 9 * width
    weights = torch.zeros(4, members, width, max(first, hidden) + 1, device=dice.device)
    kernels = dice.normal(members, width, first) / (3 * first) ** 0.5
    weights[0, ..., :first] = kernels - kernels.mean(2, keepdim=True)
    weights[1:3, ..., :hidden] = dice.normal(2, members, width, hidden) / (3 * hidden) ** 0.5
    return weights


def predict_noise(
    weights: torch.Tensor, noisy: torch.Tensor, dtype: torch.dtype = torch.float32
) -> torch.Tensor:
    """`noisy` is (batch, members · channels, H, W), in units of the noise, as is the result."""
    members = weights.shape[1]
    channels = noisy.shape[1] // members
    first, second, gate, last = weights.to(dtype)

    def convolve(values: torch.Tensor, layer: torch.Tensor) -> torch.Tensor:
        fan_in = values.shape[1] // members
        kernel = layer[..., : 9 * fan_in].reshape(-1, 3, 3, fan_in)
        bias = layer[..., -1].flatten()
        return F.conv2d(values, kernel.permute(0, 3, 1, 2), bias, padding=1, groups=members)

    # Brightness is compressed, so that at low noise it neither swamps the detail nor takes
    # bfloat16's few bits.
    brightness = local_mean(noisy, 7)
    shown = _INPUT_GAIN * (noisy - brightness) + torch.asinh(_BRIGHTNESS_GAIN * brightness)
    shown = shown.to(dtype, memory_format=torch.channels_last)
    features = convolve(shown, first).contiguous(memory_format=torch.channels_last)
    context = features + convolve(features, second).relu_()
    noise = convolve(features * convolve(context, gate).sigmoid_(), last[:, :channels])
    return noise.float().clamp(-_LARGEST_NOISE, _LARGEST_NOISE)


def predict_noise_in_tiles(
    weights: torch.Tensor, noisy: torch.Tensor, dtype: torch.dtype
) -> torch.Tensor:
    """As `predict_noise`, in memory that does not grow with the scene."""
    tile = _TILE * (4 if noisy.is_cuda else 1)
    noise = torch.empty_like(noisy)
    for top, left in itertools.product(*(range(0, side, tile) for side in noisy.shape[2:])):
        above, before = min(top, _OVERLAP), min(left, _OVERLAP)
        end = tile + _OVERLAP
        piece = noisy[..., top - above : top + end, left - before : left + end]
        inner = predict_noise(weights, piece, dtype)[..., above:, before:]
        noise[..., top : top + tile, left : left + tile] = inner[..., :tile, :tile]
    return noise
