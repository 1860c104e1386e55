"""Denoising by shrinking the cosine coefficients of groups of look-alike patches.

Unlike `GroupFilter`, it takes loud noise, of any correlation, in one pass.
"""

import functools
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from ..fitted.speckle import SecondRound
from ..geometry import offsets
from ..lanes import Chunks, in_lanes
from .cosine import cosine_waves

_VALUES_AT_ONCE = 2**16
_LEAST_VARIANCE = 0.1  # Of a wave, over that of white noise.
_LOUDEST = 30.0  # One coefficient counts no more than this towards its group's energy.


@dataclass(frozen=True)
class Noisy:
    """A (1, H, W) image under stationary noise of a level that may vary."""

    image: torch.Tensor
    level: torch.Tensor
    correlation: torch.Tensor
    """Between pixels, by their offset from the middle of this square."""

    def binned(self, bins: tuple[int, int]) -> "Noisy":
        """Averaged over about so many pixels down and across."""
        if bins == (1, 1):
            return self
        sides = self.image.shape[1] // bins[0], self.image.shape[2] // bins[1]
        reach = len(self.correlation) // 2
        lags = torch.arange(-reach, reach + 1, device=self.image.device)
        down, across = ((1 - (lags / n - lags[:, None]).abs()).clamp_min(0) / n for n in bins)
        covariance = down @ self.correlation @ across.T
        image, level = (F.adaptive_avg_pool2d(each, sides) for each in (self.image, self.level))
        variance = covariance[reach, reach]
        return Noisy(image, level * variance.sqrt(), covariance / variance)


def shrink_groups(
    noisy: Noisy,
    pilot: torch.Tensor | None,
    guide: torch.Tensor,
    groups: torch.Tensor,
    side: int,
    rule: type[SecondRound],
) -> torch.Tensor:
    """Three images: the sum of the groups' weights, and the weighted sums of their estimates and
    of the shares of their coefficients that they kept. `pilot` is an earlier estimate."""
    device, size = guide.device, groups.shape[1]
    pixels = offsets((side, side), tuple(guide.shape[1:]), device)
    across, waves = _waves((size,), device), _waves((side, side), device)
    around, frequency, radius = _layout(side, device)
    spread = _wave_variances(waves, noisy.correlation, side).sqrt()[:, None]
    analysis, synthesis = (waves / spread).T, waves * spread
    rank = torch.arange(1, size + 1, device=device).log()[:, None] - 2
    place = rule.bias + rule.frequency * frequency + rule.rank * rank
    window = (-rule.window * radius).exp()
    seen = noisy.image if pilot is None else pilot
    middle, contrast = seen.mean(), seen.std()
    image, seen, guide = ((each - middle).flatten() for each in (noisy.image, seen, guide))
    variance = noisy.level.square().expand_as(noisy.image).flatten()

    def shrink(index: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        level = _take(variance, index[..., :: side + 1]).mean((1, 2), keepdim=True).sqrt()
        data = across @ _take(image, index) @ analysis / level
        expected = data if pilot is None else across @ _take(seen, index) @ analysis / level
        mean = expected[:, :1, :1] * level * spread[0] / (side * size**0.5)
        energy = expected.square()
        whole = energy[..., 1:].clamp_max(_LOUDEST).mean((1, 2), keepdim=True).add(0.01).log()
        shared = (
            rule.column * (energy[:, 1:].mean(1, keepdim=True) + rule.shared_floor).log()
            + rule.group * whole
            + rule.brightness * (mean / (contrast + level)).tanh()
            + rule.contrast * (contrast / level + 0.3).log()
        )
        logit = (
            rule.own * (energy + rule.own_floor).log()
            + rule.neighbours * (energy @ around + rule.shared_floor).log()
            + (shared + place)
        )
        logit[:, 0, 0] = torch.inf
        share = logit.sigmoid()
        if pilot is None:
            kept = data * share
        else:
            data = expected.lerp(data, rule.data_share)
            gain = rule.signal * (rule.signal_growth * whole).exp() / side**2
            fitted = _wiener(data[:, 1:], expected[:, 1:], gain)
            say = (rule.wiener + rule.wiener_growth * whole).sigmoid()
            kept = (data * share).lerp(torch.cat([data[:, :1], fitted], 1), say)
        weight = share.square().sum((1, 2), keepdim=True) ** -rule.sparsity
        weight = weight * (side / 10) ** (rule.size + rule.size_growth * whole) * window
        return across.T @ (kept * level) @ synthesis, weight, share.mean((1, 2), keepdim=True)

    def add_up(chunks: Chunks) -> torch.Tensor:
        sums = [torch.zeros_like(image) for _ in range(3)]
        for (corners,) in chunks:
            index = _in_order(corners.long(), pixels, guide.detach())[..., None] + pixels
            patches, weight, share = shrink(index)
            for total, part in zip(sums, (weight, weight * patches, weight * share), strict=True):
                total.scatter_add_(0, index.flatten(), part.expand_as(index).flatten())
        return torch.stack(sums)

    chunk = max(8, _VALUES_AT_ONCE // (size * side**2))
    weights, values, shares = functools.reduce(torch.add, in_lanes(add_up, chunk, groups))
    return torch.stack([weights, values + middle * weights, shares]).view(3, *noisy.image.shape)


def _take(flat: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return flat.index_select(0, index.flatten()).view(index.shape)


def _in_order(corners: torch.Tensor, pixels: torch.Tensor, guide: torch.Tensor) -> torch.Tensor:
    """Sorts each group along its main direction of change, which makes that change smooth."""
    patches = _take(guide, corners[..., None] + pixels)
    patches -= patches.mean(1, keepdim=True)
    gram = patches @ patches.mT
    gram /= gram.amax((1, 2), keepdim=True) + 1e-30
    return corners.gather(1, (gram @ (gram @ gram[..., :1]))[..., 0].argsort(1))


def _wiener(data: torch.Tensor, expected: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    """Mixes a group's rows as would best restore `expected` from unit noise."""
    identity = torch.eye(data.shape[1], device=data.device)
    gram = gain * (expected @ expected.mT)
    gram = gram * (1 + 1e-4 * identity) + identity  # Stays invertible in float32.
    rejection: torch.Tensor = torch.linalg.inv_ex(gram).inverse
    return data - rejection @ data


def _wave_variances(waves: torch.Tensor, correlation: torch.Tensor, side: int) -> torch.Tensor:
    reach = len(correlation) // 2
    padded = F.pad(correlation, [side - 1 - reach] * 4)
    places = offsets((side, side), (2 * side - 1,) * 2, waves.device)
    covariance = _take(padded.flatten(), places[:, None] - places + padded.numel() // 2)
    return ((waves @ covariance) * waves).sum(1).clamp_min(_LEAST_VARIANCE)


_waves = functools.cache(cosine_waves)


@functools.cache
def _layout(side: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The matrix that averages each wave's neighbours; each wave's log frequency; and each pixel's
    squared distance from the middle of its patch."""
    steps = torch.arange(side, dtype=torch.float32, device=device)
    near = ((steps[:, None] - steps).abs() <= 1).float()
    around = torch.kron(near, near).fill_diagonal_(0)
    around[0] = 0
    frequency = ((steps[:, None] ** 2 + steps**2 + 0.25).sqrt() / (0.3 * side)).log()
    away = ((2 * steps + 1) / side - 1).square()
    return around / around.sum(0), frequency.flatten(), (away[:, None] + away).flatten()
