"""A picture at one scale, seen so that its noise has the same strength everywhere."""

import numpy as np
import torch
import torch.nn.functional as F

from ..fitted.pictures import Photographs, Pilot, Scales
from ..geometry import local_mean
from ..noise.correlation import Correlation
from ..noise.curve import Stabiliser
from ..noise.model import NoiseModel
from ..operators.sampling import Bin
from ..priors.cosine import SHIFTS, cosine_block, cosine_denoise, cosine_waves
from ..task import Array


class Scale:
    """`picture` is the measured one, binned by means of `binning` pixels a side."""

    def __init__(self, picture: torch.Tensor, noise: NoiseModel, binning: int = 1) -> None:
        assert noise.correlation
        self.picture, self.noise, self.binning = picture, noise, binning
        self._correlation: Correlation = noise.correlation
        self._shared = len(noise.curves) < len(picture)
        if self._shared and not noise.is_white:
            self._correlation = _with_hidden_noise(noise.correlation)
        values = picture.mean(0, keepdim=True) if self._shared else picture
        axes = picture.ndim - 1
        self._stabilisers = [
            Stabiliser(curve, each, Pilot.least_photons * curve.slope**2 / binning**axes + 1e-10)
            for curve, each in zip(noise.curves, values, strict=True)
        ]
        variances = self._wave_variances((1,) * axes)[:, 0]
        self.variances = np.maximum(variances, 1e-3 * variances.max())
        """Of the components, over the curves'."""
        mixing = self._correlation.mixing
        if noise.is_white and not self._shared and len(picture) > 1:
            mixing = self._scene_components()
        self._into = picture.new_tensor(mixing / np.sqrt(self.variances)[:, None])
        self._back = picture.new_tensor(mixing.T * np.sqrt(self.variances))

    def around(self, image: torch.Tensor) -> "View":
        brightness = image.mean(0, keepdim=True) if self._shared else image
        pairs = [each(values) for each, values in zip(self._stabilisers, brightness, strict=True)]
        mapped, sigma = (torch.stack(each) for each in zip(*pairs, strict=True))
        stable = mapped + (image - brightness) / sigma if self._shared else mapped
        return View(torch.tensordot(self._into, stable, 1), sigma, self._into, self._back)

    def pilot(self) -> torch.Tensor:
        """The estimate of cosine shrinkage."""
        smooth = local_mean(self.picture, 3 if self.noise.is_plain else 5)
        view, block = self.around(smooth), cosine_block(self.picture.ndim - 1)
        noisy = view.image + view.of(self.picture - smooth)
        thresholds = Pilot.threshold * self.picture.new_tensor(self._colours(block)).sqrt()
        total = sum(cosine_denoise(noisy, thresholds, step) for step in range(0, SHIFTS, 2))
        return self.picture - view.back(noisy - total / (SHIFTS // 2))

    def whitening(self, patch: tuple[int, ...], component: int) -> torch.Tensor | None:
        """A matrix that evens out the noise of a patch's pixels."""
        if self.noise.is_white:
            return None
        colour = self.picture.new_tensor(self._colours(patch)[component])
        return cosine_waves(patch, self.picture.device).T * colour.rsqrt()

    @property
    def strength(self) -> float:
        """The logarithm of how much harder this noise is filtered than white noise is."""
        if not self.noise.is_white:
            return Scales.fine_level if self.binning == 1 else Scales.coarse_level
        return Scales.photon_level if self.noise.curves[0].slope else 0.0

    def is_mostly_coarser(self, component: int) -> bool:
        """Whether a colour's noise is so smooth that patches of this scale would add nothing."""
        pixel = (1,) * (self.picture.ndim - 1)
        coarse = self._correlation.wave_variances(pixel, 2 * self.binning)[component].item()
        return component > 0 and bool(coarse > Scales.left_to_coarser * self.variances[component])

    def coarser(self) -> "Scale | None":
        """The next scale, if the noise there is more than the patches here can see."""
        if min(self.picture.shape[1:]) < 48 or self.binning == (8 if self.noise.is_white else 4):
            return None
        coarse = Scale(halved(self.picture), self.noise, 2 * self.binning)
        if not self.noise.is_plain:
            return coarse
        contrast = coarse.around(local_mean(coarse.picture, 5)).image[0].std()
        return coarse if contrast < Scales.least_contrast else None

    def _colours(self, block: tuple[int, ...]) -> Array:
        """(components, waves): the variances by which a block's waves are judged."""
        colours = self._wave_variances(block) / self.variances[:, None]
        return np.asarray(colours if self.noise.is_white else colours + Scales.least_power)

    def _wave_variances(self, block: tuple[int, ...]) -> Array:
        return self._correlation.wave_variances(block, self.binning).reshape(len(self.picture), -1)

    def _scene_components(self) -> Array:
        """Any turn of the channels keeps such noise white."""
        smooth = local_mean(self.picture, 3)
        stable = torch.stack(
            [each(values)[0] for each, values in zip(self._stabilisers, smooth, strict=True)]
        )
        detail = (stable - local_mean(stable, 7)).flatten(1).double()
        return np.linalg.eigh((detail @ detail.T).cpu().numpy()).eigenvectors.T[::-1].copy()


class View:
    """An image's components in units of their noise, and the linear map that holds near it."""

    def __init__(
        self, image: torch.Tensor, sigma: torch.Tensor, into: torch.Tensor, back: torch.Tensor
    ) -> None:
        self.image, self.sigma, self._into, self._back = image, sigma, into, back

    def of(self, change: torch.Tensor) -> torch.Tensor:
        viewed: torch.Tensor = torch.tensordot(self._into, change / self.sigma, 1)
        return viewed

    def back(self, change: torch.Tensor) -> torch.Tensor:
        unmixed: torch.Tensor = torch.tensordot(self._back, change, 1)
        return self.sigma * unmixed


def _with_hidden_noise(correlation: Correlation) -> Correlation:
    """A camera smooths flat regions most, so they understate its blotches of colour, and the fine
    grain along its edges."""
    shares, axes = correlation.shares.copy(), correlation.shares.ndim - 1
    fine = [each[(6,) * axes] for each in correlation.wave_variances((8,) * axes)]
    if max(fine[1:]) > Photographs.smoothed_colour * fine[0]:
        return correlation  # No camera has smoothed this.
    for colour in shares[1:]:
        colour[(-2,) * axes] += Photographs.blotches * correlation.variances[0]
    shares[(0,) * shares.ndim] += Photographs.grain * correlation.variances[0]
    return Correlation(correlation.mixing, shares)


def halved(image: torch.Tensor) -> torch.Tensor:
    """The means of two pixels a side."""
    sides = image.shape[1:]
    even = F.pad(image, [each for side in reversed(sides) for each in (0, side % 2)], "replicate")
    bins = Bin(even.shape, (2,) * len(sides))
    return bins.forward(even) / bins.gain
