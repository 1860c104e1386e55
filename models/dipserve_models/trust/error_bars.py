"""Per-pixel error bars under Gaussian noise.

The result stands in for the scene: it is measured again with fresh noise, and reconstructed by a
quick method. Where that goes wrong, so has the result. But the result is smoother than the
scene, so its detail, its residual and its distance from the baseline count too, with exponents
fitted to true errors.
"""

from collections.abc import Sequence

import torch

from ..geometry import local_mean


def error_signs(
    image: torch.Tensor,
    baseline: torch.Tensor,
    miss: torch.Tensor,
    residual: torch.Tensor,
    noise: torch.Tensor,
    unforeseen: float = 0.0,
) -> torch.Tensor:
    """(signs, *image's shape): logarithms of variances.

    `miss` is the error of measuring `image` again, and `residual` is projected back onto it.
    `noise` is a variance, and `unforeseen` what measurements that were held out miss beyond it.
    """
    missed, left = miss.square(), residual.square()
    detail, own = ((each - local_mean(each, 3)).square() for each in (image, baseline))
    change = (image - baseline).square()
    rough = local_mean((image - local_mean(image, 9)).square(), 7)
    signs: list[torch.Tensor | float] = [
        local_mean(missed, 7),
        missed.mean(),
        local_mean(detail, 3),
        local_mean(own, 9),
        rough * noise / (rough + noise + 1e-20),  # What a Wiener filter would lose.
        local_mean(change, 3),
        local_mean(change, 15),
        local_mean(left, 3),
        local_mean(left, 15),
        noise,
        unforeseen,
    ]
    least = 2e-3 * (local_mean(missed, 21) + missed.mean()) + 1e-14
    return torch.stack([(least + each).log() for each in signs])


def with_spread(signs: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
    """For a chain: its samples' variance, nearby and overall, takes the place of the signs that
    come from the baseline and the detail, which overstate its error on a regular scene."""
    least = 1e-3 * signs[1].exp()
    more = [(least + each).log() for each in (local_mean(spread, 5), spread.mean())]
    return torch.cat([signs[:2], signs[7:], torch.stack(more)])


def combined(signs: torch.Tensor, fitted: Sequence[float]) -> torch.Tensor:
    """`fitted` is the logarithm of a factor, then each sign's exponent. Those sum to 1."""
    logarithm: torch.Tensor = torch.tensordot(signs.new_tensor(fitted[1:]), signs, 1)
    return ((fitted[0] + logarithm) / 2).exp()
