"""Prepares multi-coil k-space: noise whitening, coil compression and ESPIRiT maps."""

import numpy as np
import torch
from scipy import ndimage

from ...task import Array, TaskError

_MOST_COILS = 12
_CALIBRATION_SIDE, _LEAST_CALIBRATION_SIDE = 24, 8
_KERNEL = 6
_FOLDED, _UNFOLDED = 0.95, 0.7  # Second eigenvalues.
_FAINTEST_FOLD = 0.005  # Of the image's mean power.


def coil_mixing(kspace: Array, mask: Array, noise_scan: Array | None, whiten: bool) -> Array:
    """A (virtual coils, coils) matrix that makes the noise white and keeps its mean variance."""
    coils = len(kspace)
    mixing = np.eye(coils, dtype=np.complex128)
    if noise_scan is not None:
        mixing = _whitening(noise_scan, least=1e-4)
    elif whiten:
        # Detail that is left in it looks like strongly correlated noise, so trust it less.
        mixing = _whitening(_edge_noise(kspace, mask), least=0.15)
    if coils > _MOST_COILS:
        samples = mixing @ kspace[:, mask]
        _, directions = np.linalg.eigh(samples @ samples.conj().T)
        mixing = directions[:, : -_MOST_COILS - 1 : -1].conj().T @ mixing
    return mixing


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


def calibration_region(mask: Array) -> tuple[slice, slice]:
    """The fully sampled rectangle around the centre of k-space."""
    bounds = [[side // 2, side // 2 + 1] for side in mask.shape]

    def region() -> tuple[slice, slice]:
        return slice(*bounds[0]), slice(*bounds[1])

    for _ in range(_CALIBRATION_SIDE):
        for axis, end, step in ((0, 0, -1), (1, 0, -1), (0, 1, 1), (1, 1, 1)):
            bounds[axis][end] += step
            low, high = bounds[axis]
            fits = low >= 0 and high <= mask.shape[axis] and high - low <= _CALIBRATION_SIDE
            if not (fits and mask[region()].all()):
                bounds[axis][end] -= step
    return region()


def espirit_maps(kspace: torch.Tensor, mask: Array) -> torch.Tensor:
    """(sets, coils, H, W) unit vectors, by Uecker and others (2014). A second set appears where
    the object is larger than the field of view and folds over."""
    calibration = kspace[(slice(None), *calibration_region(mask))]
    coils, height, width = calibration.shape
    if min(height, width) < _LEAST_CALIBRATION_SIDE:
        raise TaskError(
            "instrument.maps",
            f"coil maps cannot be estimated: the fully sampled centre of k-space is {height}×"
            f"{width}, and {_LEAST_CALIBRATION_SIDE}×{_LEAST_CALIBRATION_SIDE} is needed. "
            "Give maps or a calibration scan, or scan with a calibration region.",
        )
    side = min(_KERNEL, (min(height, width) + 2) // 3)
    windows = calibration.unfold(1, side, 1).unfold(2, side, 1).permute(1, 2, 0, 3, 4)
    _, strengths, kernels = torch.linalg.svd(windows.flatten(2).flatten(0, 1), full_matrices=False)
    # The weaker singular values are noise, and show its level.
    floor = torch.maximum(0.01 * strengths[0], 2 * strengths[int(0.7 * len(strengths))])
    kernels = kernels[strengths >= floor.clamp_max(0.1 * strengths[0])].view(-1, coils, side, side)

    # Each pixel's coils×coils operator is a short Fourier series, with these coefficients.
    lags = 2 * side - 1
    spectra = torch.fft.fft2(kernels, (lags, lags))
    series = torch.fft.ifft2(torch.einsum("kcuv,kduv->cduv", spectra, spectra.conj())) / side**2
    down, across = (_waves(length, lags, kspace.device) for length in kspace.shape[1:])
    by_column = torch.einsum("cduv,xv->uxcd", series, across)
    solved = [torch.linalg.eigh(torch.tensordot(rows, by_column, 1)) for rows in down.split(16)]
    second_value = torch.cat([each.eigenvalues[..., -2] for each in solved])
    maps = torch.cat([each.eigenvectors[..., [-1, -2]] for each in solved]).permute(3, 2, 0, 1)
    # Coils on opposite sides also meet across the image's edges, but in empty space.
    power = _power_by_set(calibration, maps)
    folded = (second_value > _FOLDED) & (power[1] > _FAINTEST_FOLD * power[0].mean())
    if folded.float().mean() < 0.005:
        return maps[:1]
    maps[1] *= ((second_value - _UNFOLDED) / (_FOLDED - _UNFOLDED)).clamp(0, 1)
    return maps


def _power_by_set(calibration: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """A coarse picture of what each set of maps sees."""
    down, across = (
        torch.hann_window(side + 2, False, device=maps.device)[1:-1]
        for side in calibration.shape[1:]
    )
    coils = torch.fft.ifft2(calibration * down[:, None] * across, maps.shape[2:])
    power: torch.Tensor = (maps.conj() * torch.fft.fftshift(coils, (1, 2))).sum(1).abs().square()
    return power


def _waves(length: int, lags: int, device: torch.device) -> torch.Tensor:
    position = (torch.arange(length, device=device) - length // 2) / length
    return torch.exp(
        2j * torch.pi * position[:, None] * torch.fft.fftfreq(lags, 1 / lags, device=device)
    )
