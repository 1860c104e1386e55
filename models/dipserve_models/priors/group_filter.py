"""A filter with no weights, in which look-alike patches denoise one another."""

import functools
import math

import torch
import torch.nn.functional as F

from ..geometry import offsets, window_sum
from ..lanes import Chunks, in_lanes

_VALUES_AT_ONCE = 2**18


class GroupFilter:
    """Shrinks each group towards its mean patch, by a Wiener filter fitted to `guide`."""

    def __init__(
        self,
        guide: torch.Tensor,
        groups: torch.Tensor,
        patch: tuple[int, ...],
        level: torch.Tensor | None = None,
        whitening: torch.Tensor | None = None,
    ) -> None:
        """`guide` is in units of the noise, unless `level` gives each pixel's variance, or a patch
        has white noise only once it is multiplied by `whitening`."""
        pixels = offsets((len(guide), *patch), tuple(guide.shape), guide.device)
        self._groups, self._pixels = groups.long(), pixels
        self._chunk = max(16, _VALUES_AT_ONCE // (groups.shape[1] * pixels.numel()))
        self._rejection = guide.new_empty(*groups.shape, groups.shape[1])
        if level is None:
            scales = guide.new_ones(len(groups))
        else:
            middle = sum(
                side // 2 * math.prod(level.shape[axis:]) for axis, side in enumerate(patch, 1)
            )
            scales = (
                level.take(self._groups + middle).mean(1) * (len(pixels) / groups.shape[1]) ** 0.5
            ).rsqrt()
        fit = functools.partial(self._fit, (guide - guide.mean()).flatten(), whitening)
        in_lanes(fit, self._chunk, self._groups, self._rejection, scales)
        corners = guide.new_zeros(guide[0].numel())
        corners.scatter_add_(0, self._groups.flatten(), guide.new_ones(groups.numel()))
        padding = [each for length in reversed(patch) for each in (length - 1, 0)]
        self._coverage = window_sum(F.pad(corners.view(guide.shape[1:]), padding), patch)

    def noise(self, image: torch.Tensor) -> torch.Tensor:
        """What the filter takes out of the image."""
        reject = functools.partial(self._reject, (image - image.mean()).flatten())
        totals = in_lanes(reject, self._chunk, self._groups, self._rejection)
        return functools.reduce(torch.Tensor.add_, totals).view(image.shape) / self._coverage

    def _fit(self, flat: torch.Tensor, whitening: torch.Tensor | None, chunks: Chunks) -> None:
        for groups, rejection, scales in chunks:
            patches = self._patches(flat, groups)[1]
            patches -= patches.mean(1, keepdim=True)
            patches = (patches if whitening is None else patches @ whitening).mul_(
                scales[:, None, None]
            )
            _, size, pixels = patches.shape
            identity = torch.eye(size, device=flat.device)
            gram = torch.baddbmm(identity, patches, patches.mT, alpha=(size * pixels) ** -0.5)
            gram.diagonal(dim1=1, dim2=2).mul_(1 + 1e-4)  # Stays invertible in float32.
            inverse = _positive_inverse(gram)
            torch.sub(inverse, inverse.mean(2, keepdim=True), out=rejection)

    def _reject(self, flat: torch.Tensor, chunks: Chunks) -> torch.Tensor:
        total = torch.zeros_like(flat)
        for groups, rejection in chunks:
            index, patches = self._patches(flat, groups)
            total.scatter_add_(0, index, (rejection @ patches).flatten())
        return total

    def _patches(
        self, flat: torch.Tensor, groups: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Flat pixel indices, and their values as (groups, size, pixels)."""
        index = (groups[..., None] + self._pixels).flatten()
        return index, flat.index_select(0, index).view(*groups.shape, -1)


def _positive_inverse(matrices: torch.Tensor) -> torch.Tensor:
    factor = torch.linalg.cholesky_ex(matrices).L
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    # LAPACK solves small systems over twice as fast from the right.
    half: torch.Tensor = torch.linalg.solve_triangular(factor.mT, identity, upper=True, left=False)
    return half @ half.mT
