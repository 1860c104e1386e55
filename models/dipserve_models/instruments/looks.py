"""What the speckle instruments share: their stacks of looks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from ..noise.speckle import PictureLikelihood
from ..noise.speckle_statistics import apparent_variance
from ..problem import SpeckleProblem
from ..task import Array, TaskError
from .arrays import fill_gaps, measured_values, on_device

_WIDEST_GAP = 4  # Wider gaps are not filled.
_POINT_TARGET = 16.0  # Intensity over that of the surroundings.
_TARGET_REACH = 7
_MOST_PAIRS = 28
_DEEPEST_NULL = 1e-4


def distinct_looks(name: str, given: Array) -> tuple[Array, Array, list[str]]:
    """A repeated look is no new evidence, and counting it would pass speckle off as detail."""
    looks, measured = measured_values(name, given)
    if not looks.any():
        raise TaskError(f"instrument.{name}", "is zero everywhere.")
    first: dict[bytes, int] = {}
    for index, look in enumerate(looks):
        if look.any():
            first.setdefault(look.tobytes(), index)
    kept = list(first.values())
    if len(kept) == len(looks):
        return looks, measured, []
    warning = f"Only {len(kept)} of the {len(looks)} looks count; the rest are identical or empty."
    return looks[kept], measured[kept], [warning]


def footprints(looks: Array, measured: Array) -> Array:
    """Each look's valid pixels. Regions of zeros, such as the margin of a swath, are not."""
    valid = measured.copy()
    for look, known in zip(looks, valid, strict=True):
        zero = (look == 0) & known
        if zero.any():
            filled = _regions(zero, 3)
            # Where dark values are clipped to zero, small patches of them come by chance.
            known &= ~(_regions(zero, 9) if (zero & ~filled).mean() > 0.01 else filled)
    return valid


@dataclass(frozen=True)
class Coverage:
    """Where a stack of registered looks saw the scene."""

    valid: Array
    zero_filled: Array
    """Regions that no look saw, and that the data marks with zeros."""
    no_data: Array | None
    """The other regions that no look saw."""

    @classmethod
    def of(cls, valid: Array, measured: Array) -> "Coverage":
        unseen = np.asarray(~valid.any(axis=0))
        zero_filled = unseen & measured.any(axis=0)
        no_data = _regions(unseen, _WIDEST_GAP + 1) & ~zero_filled
        return cls(valid, zero_filled, no_data if no_data.any() else None)

    @property
    def counts(self) -> Array:
        return np.asarray(self.valid.sum(axis=0))

    def average(self, intensities: Array) -> Array:
        """The multilook average, with its gaps filled."""
        total = intensities.sum(axis=0, where=self.valid)
        return fill_gaps(total / np.maximum(self.counts, 1), self.counts > 0)

    def between_looks(self, intensities: Array) -> float:
        """The apparent variance from look to look, which is the speckle's own only if they are
        independent."""
        if (self.counts < 2).all():
            return 0.0
        looks = np.where(self.valid, intensities, np.nan)
        pairs = np.transpose(np.triu_indices(len(looks), 1))
        pairs = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS]
        first, second = looks[pairs.T, :: 1 + looks[0].size // 2**17]
        # A change of gain between dates is no speckle.
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.ma.masked_invalid(np.log(first / second))
        gains = np.exp(ratios.mean(axis=(1, 2), keepdims=True).filled(0))
        return apparent_variance(first, second * gains)

    def independent_looks(self, correlation: float) -> Array:
        """At each pixel, if every two looks' intensities have this correlation."""
        if correlation < 6 / np.sqrt(self.valid[0].size) + 0.05:
            correlation = 0.0
        return np.asarray(self.counts / (1 + (self.counts - 1).clip(0) * correlation))


@dataclass(frozen=True, kw_only=True)
class Multilook:
    """A picture to despeckle. See `PictureLikelihood`."""

    coverage: Coverage
    measured: Array
    """The average intensity, as the instrument saw it."""
    intensity: Array
    looks: Array
    """At each pixel."""
    correlation: Array
    floor: float
    blur: Array | None = None
    wraps: bool = False
    step_scale: float = 1.0

    def problem(
        self,
        restore: Callable[[Array], Array],
        notes: dict[str, Any],
        warnings: list[str],
        device: torch.device,
    ) -> SpeckleProblem:
        """`restore` turns intensities into the result's quantity."""
        targets = _point_targets(self.measured) & (self.looks > 0)
        speckled = (self.looks > 0) & ~targets
        intensity = fill_gaps(self.intensity, speckled)
        mean, looks = intensity.mean(), float(np.median(self.looks[speckled]))
        # A rounded value of zero stands for a small one, whose logarithm is of some use.
        least = 0.3 * intensity[intensity > 0].min()
        nearby = ndimage.gaussian_filter(intensity, 1.0)
        intensity = np.maximum(np.maximum(intensity, _DEEPEST_NULL * nearby), least) / mean
        likelihood = PictureLikelihood(
            intensity=on_device(intensity.clip(1e-18), device)[None],
            looks=looks,
            weight=on_device(self.looks / looks * speckled, device)[None],
            correlation=on_device(self.correlation, device),
            floor=float(self.floor / mean),
            blur=None if self.blur is None else on_device(self.blur, device),
            wraps=self.wraps,
            step_scale=self.step_scale,
        )
        blank = self.coverage.zero_filled
        return SpeckleProblem(
            rough=on_device(np.sqrt(self.measured / mean), device)[None],
            to_user=lambda image: np.where(blank, 0, restore(mean * image[0].clip(0) ** 2)),
            notes=notes | {"looks": looks, "speckle_grain_pixels": likelihood.grain},
            warnings=warnings,
            likelihood=likelihood,
            targets=on_device(targets, device)[None],
            no_data=self.coverage.no_data,
        )


def _point_targets(intensity: Array) -> Array:
    """Pixels far brighter than their surroundings, and than any line or edge through them."""
    reach = _TARGET_REACH
    typical = ndimage.uniform_filter(intensity**0.25, 2 * reach + 1) ** 4
    candidates = np.argwhere(intensity > _POINT_TARGET * typical)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(intensity, reach, "reflect"), (2 * reach + 1,) * 2
    )
    targets = np.zeros(intensity.shape, bool)
    for rows, columns in (
        each.T for each in np.array_split(candidates, 1 + len(candidates) // 4096)
    ):
        if len(rows):
            near = windows[rows, columns]
            lines = (
                near[:, reach],
                near[:, :, reach],
                *(each.diagonal(axis1=1, axis2=2) for each in (near, near[:, ::-1])),
            )
            around = np.maximum(
                np.median(lines, axis=2).max(axis=0), np.quantile(near, 0.75, axis=(1, 2))
            )
            targets[rows, columns] = intensity[rows, columns] > _POINT_TARGET * around
    return targets


def _regions(marked: Array, side: int) -> Array:
    """The marked pixels that lie in a marked square, which may reach over the picture's edge."""
    inner = ndimage.minimum_filter(marked, side, mode="nearest")
    return np.asarray(ndimage.maximum_filter(inner, side, mode="nearest"))
