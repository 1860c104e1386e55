"""Refuses speckle data that the stated model cannot explain. None of it needs the truth.

Each test asks for a departure that is both large and far beyond chance.
"""

import numpy as np
import torch
from scipy import ndimage, optimize

from ..noise.speckle_matrix import MatrixLikelihood
from ..noise.speckle_spectrum import levelled, power_spectrum, smoothed_spectrum
from ..task import Array, TaskError

_CHANCE = 5.0  # Standard deviations.
_MOST_LOOKS_COMPARED = 400


def check_sigma(sigma: float, spread: float, count: int) -> None:
    """`spread` is the root mean square of `count` real components, signal and noise together."""
    if sigma > spread * (1.2 + _CHANCE / count**0.5):
        raise TaskError(
            "noise.sigma",
            f"found {sigma:.3g}, but the field's real and imaginary parts spread by only "
            f"{spread:.3g}, with their signal. Give it in the units of the data's amplitude, or "
            "leave it out.",
        )


def doubt_looks(stated: float, variance: float) -> list[str]:
    """A rough scene could explain any `variance`, so this refuses nothing."""
    if variance * stated < 4:
        return []
    return [
        f"The speckle is that of {1 / variance:.2g} looks in each image, not of {stated:g}. Unless "
        "the scene itself is that rough, check quantity, and leave looks out."
    ]


def check_aperture(looks: Array, valid: Array, aperture: Array, outside: float) -> None:
    """The looks' spectrum must be the uncentred aperture's plus white noise, and the noise
    `outside` it must be there in the darkest parts of the picture too."""
    passed = smoothed_spectrum(np.abs(aperture) ** 2)
    departure = min(_departure(power_spectrum(each), passed) for each in (looks, levelled(looks)))
    power, count = (
        ndimage.uniform_filter(each.mean(axis=0), 15) for each in (np.abs(looks) ** 2, valid * 1.0)
    )
    well_seen = count > count.max() / 2
    darkest = np.quantile(power[well_seen] / count[well_seen], 0.1)
    if departure > 0.3 or outside > max(2 * darkest, 0.1):
        raise TaskError(
            "instrument.aperture",
            "is not the shape of the looks' spectrum. It must be centred, with zero frequency in "
            "the middle, and have the looks' axes and band. Or leave it out to have it estimated.",
        )


def check_matrix(likelihood: MatrixLikelihood, shape: tuple[int, int]) -> None:
    """Pairs of looks show how far their covariance is from a flat scene's. If the matrix is
    theirs, that departure is a picture, and shows in their back-projected power."""
    pairs, powers, d = likelihood.against_flat_scene(_MOST_LOOKS_COMPARED)
    count, rows = len(pairs), likelihood.rows
    if count < 8:
        return
    lengths = pairs.diagonal().real.double() + 1e-30
    alike = (rows * pairs.abs().double().square() / lengths[:, None] / lengths).fill_diagonal_(0)
    departure = float(alike.sum()) / (count * (count - 1)) - 1
    seen = d > 1e-6 * d.max()
    # Each look's power over a flat scene's, less 1. Products of different looks hold no speckle.
    views = torch.where(seen, rows * powers / d / lengths[:, None] - 1, 0)
    total = views.sum(0)
    structure = float((total.square() - views.square().sum(0))[seen].mean()) / (count * (count - 1))
    doubt = 3 * float(views.square().mean()) * (2 / rows) ** 0.5 / count
    # An orthogonal projection shows `departure` times its share of the pixels.
    shown = departure * rows / float(seen.sum())
    if departure > max(0.03, 2 * _CHANCE / count) and structure + doubt < 0.5 * shown:
        raise TaskError(
            "instrument.matrix",
            "no scene seen through it explains the looks. It may be another measurement's, have "
            "its rows in another order, or be conjugated; or the looks hold loud additive noise, "
            "which noise.sigma must state.",
        )
    stated, swapped = (_likeness_of_rows(total.view(each)) for each in (shape, shape[::-1]))
    if swapped > 2 * max(stated, 0) + 2 * _CHANCE / len(total) ** 0.5:
        raise TaskError(
            "instrument.shape",
            f"the looks show a picture of {shape[1]}×{shape[0]}, not of {shape[0]}×{shape[1]}. "
            "The sides are swapped, or the matrix's columns are in column-major order.",
        )


def _departure(found: Array, passed: Array) -> float:
    """The mean squared log ratio of a spectrum to the best sum of `passed` and white noise."""
    basis = np.stack([passed.ravel(), np.ones(passed.size)], axis=1)
    expected, slack = basis @ optimize.nnls(basis, found.ravel())[0], 0.1 * found.mean()
    return float(np.mean(np.log((found.ravel() + slack) / (expected + slack)) ** 2))


def _likeness_of_rows(image: torch.Tensor) -> float:
    image = image - image.mean()
    return float((image[1:] * image[:-1]).mean() / (image.square().mean() + 1e-30))
