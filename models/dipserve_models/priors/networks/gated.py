"""Small gated convolutional networks that predict the noise in an image."""

import itertools

import torch

from ...geometry import channels_last, convolve, local_mean, side_for
from ...randomness import Dice

_INPUT_GAIN = 0.2
_BRIGHTNESS_GAIN = 0.2
_LARGEST_NOISE = 5.0
_TILE, _OVERLAP = 272, 7  # The overlap is how far a network sees, so tiles leave no seam.


def initial_weights(members: int, image: torch.Tensor, width: int, dice: Dice) -> torch.Tensor:
    """(layers, members, width, fan-in + 1): every layer is a matrix, with its bias last.

    One tensor lets the optimiser update all layers of all members in a few batched products.
    """
    taps = 3 ** (image.ndim - 1)
    first, hidden = taps * len(image), taps * width
    weights = torch.zeros(4, members, width, max(first, hidden) + 1, device=dice.device)
    kernels = dice.normal(members, width, first) / (3 * first) ** 0.5
    weights[0, ..., :first] = kernels - kernels.mean(2, keepdim=True)
    weights[1:3, ..., :hidden] = dice.normal(2, members, width, hidden) / (3 * hidden) ** 0.5
    return weights


def predict_noise(
    weights: torch.Tensor, noisy: torch.Tensor, dtype: torch.dtype = torch.float32
) -> torch.Tensor:
    """`noisy` is (batch, members · channels, *sides), in units of the noise, as is the result."""
    members = weights.shape[1]
    channels, axes = noisy.shape[1] // members, noisy.ndim - 2
    first, second, gate, last = weights.to(dtype)

    def layered(values: torch.Tensor, layer: torch.Tensor) -> torch.Tensor:
        fan_in = values.shape[1] // members
        kernel = layer[..., : 3**axes * fan_in].reshape(-1, *[3] * axes, fan_in)
        bias = layer[..., -1].flatten()
        return convolve(values, kernel.movedim(-1, 1), bias, padding=1, groups=members)

    # Brightness is compressed, so that at low noise it neither swamps the detail nor takes
    # bfloat16's few bits.
    brightness = local_mean(noisy.flatten(0, 1), 7).view_as(noisy)
    shown = _INPUT_GAIN * (noisy - brightness) + torch.asinh(_BRIGHTNESS_GAIN * brightness)
    features = channels_last(layered(channels_last(shown.to(dtype)), first))
    context = features + layered(features, second).relu_()
    noise = layered(features * layered(context, gate).sigmoid_(), last[:, :channels])
    return noise.float().clamp(-_LARGEST_NOISE, _LARGEST_NOISE)


def predict_noise_in_tiles(
    weights: torch.Tensor, noisy: torch.Tensor, dtype: torch.dtype
) -> torch.Tensor:
    """As `predict_noise`, in memory that does not grow with the scene."""
    sides = noisy.shape[2:]
    tile = side_for(_TILE * (4 if noisy.is_cuda else 1), len(sides))
    noise = torch.empty_like(noisy)
    for corner in itertools.product(*(range(0, side, tile) for side in sides)):
        piece = (slice(max(0, at - _OVERLAP), at + tile + _OVERLAP) for at in corner)
        inner = (slice(min(at, _OVERLAP), min(at, _OVERLAP) + tile) for at in corner)
        place = (slice(at, at + tile) for at in corner)
        noise[:, :, *place] = predict_noise(weights, noisy[:, :, *piece], dtype)[:, :, *inner]
    return noise
