"""Prepares multi-coil k-space: noise whitening, coil compression and ESPIRiT maps."""

import numpy as np
import torch
from scipy import ndimage

from ...hardware import eigh
from ...task import Array
from ..arrays import on_device
from .centre import coarse_images

_FEWEST_COILS = 12
_KEPT_POWER, _EXCEPTED_PIXELS = 0.99, 0.02
_KERNEL = 6
_FOLDED, _UNFOLDED = 0.95, 0.7  # Second eigenvalues.
_FAINTEST_FOLD = 0.005  # Of the image's mean power.


def coil_whitening(kspace: Array, mask: Array, noise_scan: Array | None, whiten: bool) -> Array:
    """A (coils, coils) matrix that makes the noise white and keeps its mean variance."""
    if noise_scan is not None:
        return _whitening(noise_scan, least=1e-4)
    if whiten:
        # Detail that is left in it looks like strongly correlated noise, so trust it less.
        return _whitening(_edge_noise(kspace, mask), least=0.15)
    return np.eye(len(kspace), dtype=np.complex128)


def coil_compression(pictures: Array) -> Array:
    """Orthonormal (virtual coils, coils), from a picture of what each whitened coil sees. Small
    coils overlap little, and need more virtual ones than large coils do."""
    if len(pictures) <= _FEWEST_COILS:
        return np.eye(len(pictures))
    flat = pictures.reshape(len(pictures), -1) / np.abs(pictures).max()
    directions = np.linalg.eigh(flat @ flat.conj().T).eigenvectors[:, ::-1].conj().T
    each = np.abs(directions @ flat) ** 2
    noise = np.median(each[-1]) / np.log(2)  # The weakest direction shows it.
    power = np.cumsum(each - noise, axis=0)
    inside = power[:, power[-1] >= 0.1 * power[-1].mean()]
    too_few = np.mean(inside < _KEPT_POWER * inside[-1], axis=1) > _EXCEPTED_PIXELS
    compression: Array = directions[: max(_FEWEST_COILS, too_few.sum() + 1)]
    return compression


def _edge_noise(kspace: Array, mask: Array) -> Array:
    """(coils, samples) from the edge of k-space, at the places where the image has least detail."""
    down, across = (np.linspace(-1, 1, side) for side in mask.shape)
    radius = np.hypot(down[:, None], across)
    detail = np.fft.ifft2(kspace * (radius >= np.quantile(radius[mask], 0.7)))
    power = np.abs(detail) ** 2
    relative = power / (np.median(power, axis=(1, 2), keepdims=True) + 1e-30)
    busy = ndimage.gaussian_filter(relative.sum(axis=0), 3, mode="wrap")
    return detail[:, busy <= np.quantile(busy, 0.35)]


def _whitening(noise: Array, least: float) -> Array:
    """`least` bounds the eigenvalues of the noise's correlation matrix."""
    if not noise.any():
        return np.eye(len(noise), dtype=np.complex128)
    noise = noise / np.abs(noise).max()
    sizes = np.linalg.norm(noise, axis=1)
    # A dead coil has no noise, and must not be raised without bound.
    sizes = np.maximum(sizes, 1e-2 * sizes.max())
    noise = noise / sizes[:, None]
    variances, directions = np.linalg.eigh(noise @ noise.conj().T)
    decorrelating = (directions * np.maximum(variances, least) ** -0.5) @ directions.conj().T
    whitening: Array = decorrelating * np.sqrt(np.mean(sizes**2)) / sizes
    return whitening


def espirit_maps(centres: list[torch.Tensor], shape: tuple[int, ...]) -> torch.Tensor:
    """(sets, coils, H, W) unit vectors, by Uecker and others (2014). A second set appears where
    the object is larger than the field of view and folds over. `centres` are of scans through
    the same coils, the largest first."""
    calibration = centres[0]
    coils, height, width = calibration.shape
    side = min(_KERNEL, (min(height, width) + 2) // 3)
    windows = [each.unfold(1, side, 1).unfold(2, side, 1) for each in centres]
    rows = torch.cat([each.permute(1, 2, 0, 3, 4).flatten(2).flatten(0, 1) for each in windows])
    _, strengths, kernels = torch.linalg.svd(rows, full_matrices=False)
    # The weaker singular values are noise, and show its level.
    floor = torch.maximum(0.01 * strengths[0], 2 * strengths[int(0.7 * len(strengths))])
    kernels = kernels[strengths >= floor.clamp_max(0.1 * strengths[0])].view(-1, coils, side, side)

    # Each pixel's coils×coils operator is a short Fourier series, with these coefficients.
    lags = 2 * side - 1
    spectra = torch.fft.fft2(kernels, (lags, lags))
    series = torch.fft.ifft2(torch.einsum("kcuv,kduv->cduv", spectra, spectra.conj())) / side**2
    down, across = (_waves(length, lags, calibration.device) for length in shape)
    by_column = torch.einsum("cduv,xv->uxcd", series, across)
    solved = [eigh(torch.tensordot(each, by_column, 1)) for each in down.split(16)]
    second_value = torch.cat([values[..., -2] for values, _ in solved])
    maps = torch.cat([vectors[..., [-1, -2]] for _, vectors in solved]).permute(3, 2, 0, 1)
    # Coils on opposite sides also meet across the image's edges, but in empty space.
    coarse = on_device(coarse_images(calibration.cpu().numpy(), shape), maps.device)
    power = (maps.conj() * coarse).sum(1).abs().square()
    folded = (second_value > _FOLDED) & (power[1] > _FAINTEST_FOLD * power[0].mean())
    if folded.float().mean() < 0.005:
        return maps[:1]
    maps[1] *= ((second_value - _UNFOLDED) / (_FOLDED - _UNFOLDED)).clamp(0, 1)
    return maps


def _waves(length: int, lags: int, device: torch.device) -> torch.Tensor:
    position = (torch.arange(length, device=device) - length // 2) / length
    return torch.exp(
        2j * torch.pi * position[:, None] * torch.fft.fftfreq(lags, 1 / lags, device=device)
    )
