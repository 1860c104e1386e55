"""Cartesian MRI with one coil or many."""

import dataclasses

import numpy as np
import torch

from ..likelihoods.gaussian import GaussianLikelihood, Operator
from ..task import Array, Arrays, Task, TaskError
from ..task.instruments.mri import Mri
from .arrays import (
    as_channels,
    as_field,
    calibration_values,
    is_set,
    measured_values,
    on_device,
    root_mean_square,
)
from .coils import coil_mixing, espirit_maps
from .problem import Problem, gaussian_problem

_AXES = (-2, -1)
_PHASE_BANDWIDTH = 0.04  # Cycles per pixel.


class Encoding(Operator):
    """Maps are (sets, coils, H, W). Data and mask are uncentred, so a step needs no shifts."""

    def __init__(self, maps: torch.Tensor, mask: torch.Tensor, real: bool) -> None:
        self._maps, self._conjugates = maps.contiguous(), maps.conj().resolve_conj().contiguous()
        self._mask, self._real = mask.to(torch.complex64), real
        self.inversion_steps = 4 if maps.shape[1] > 1 else 2

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        coils = (self._maps * as_field(image, self._real)[:, None]).sum(0)
        kspace: torch.Tensor = torch.fft.fft2(coils, norm="ortho")
        return kspace * self._mask

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        coils = torch.fft.ifft2(measurements * self._mask, norm="ortho")
        return as_channels((self._conjugates * coils).sum(1), self._real)


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, Mri)
    kspace, mask = _centred_kspace(spec, arrays)
    size = root_mean_square(kspace)
    scan = (
        measured_values("noise_scan", arrays["noise_scan"])[0] if "noise_scan" in arrays else None
    )
    # A stated sigma says that the noise is white already.
    mixing = coil_mixing(kspace / size, mask, scan, whiten=noise.sigma is None)
    mixed = np.tensordot(mixing, kspace / size, 1)
    size, mixed = size * root_mean_square(mixed), mixed / root_mean_square(mixed)
    data = on_device(mixed, device)

    # `factors` turn the solver's image into the user's, pixel by pixel and set by set.
    estimated = "maps" not in arrays and len(kspace) > 1
    if estimated:
        maps = espirit_maps(data, mask)
        factors = _root_sum_of_squares_factors(np.linalg.pinv(mixing), maps.cpu().numpy())
    else:
        given = calibration_values("maps", arrays.get("maps", np.ones(kspace.shape)))
        maps, factors = _evened_maps(np.tensordot(mixing, given, 1), device)
    if estimated or not spec.real:
        # The network sees a nearly real image if the maps carry its slowly varying phase.
        phase = _smooth_phase(data, maps)
        maps = maps * phase[:, None]
        factors = np.abs(factors) if spec.real else factors * phase.cpu().numpy()

    def to_user(image: Array) -> Array:
        sets = factors * (
            image if spec.real else image[: len(factors)] + 1j * image[len(factors) :]
        )
        combined: Array = (
            sets[0] if len(sets) == 1 else np.linalg.norm(sets, axis=0) * np.sign(sets[0])
        )
        return size * combined

    seen = on_device(np.fft.ifftshift(mask), device)
    operator = Encoding(maps, seen, spec.real)
    samples = on_device(np.fft.ifftshift(mixed * _origin_shift(mask.shape), _AXES), device)
    likelihood = GaussianLikelihood(operator, samples, seen.expand_as(samples))
    problem = gaussian_problem(likelihood, operator.adjoint(samples), to_user, noise.sigma, size)
    notes = {**problem.notes, "coils": len(kspace), "sampled_share": float(mask.mean())}
    return dataclasses.replace(problem, notes=notes, free_phase=estimated)


def _evened_maps(maps: Array, device: torch.device) -> tuple[torch.Tensor, Array]:
    """Maps of even strength converge evenly; the factors undo that."""
    strength = np.linalg.norm(maps, axis=0)
    evened = np.maximum(strength, 0.1 * strength.max())
    return on_device(maps / evened, device)[None], ((strength > 0) / evened)[None]


def _root_sum_of_squares_factors(unmixing: Array, maps: Array) -> Array:
    """Gives the brightness of the real coils' root sum of squares, and the phase that their
    principal combination sees."""
    physical = np.einsum("pc,schw->sphw", unmixing, maps, optimize=True)
    flat = physical[0].reshape(len(unmixing), -1)
    principal = np.linalg.eigh(flat @ flat.conj().T).eigenvectors[:, -1]
    seen = np.tensordot(principal.conj(), physical, (0, 1))
    factors: Array = np.linalg.norm(physical, axis=1) * np.exp(1j * np.angle(seen))
    return factors


def _centred_kspace(spec: Mri, arrays: Arrays) -> tuple[Array, Array]:
    """(coils, H, W) k-space by the centred convention, and its (H, W) mask."""
    given = is_set(arrays["mask"]) if "mask" in arrays else True
    kspace, measured = measured_values("kspace", arrays["kspace"], given)
    mask = measured.all(axis=0)
    kspace = mask * kspace.astype(np.complex128)
    if not kspace.any():
        raise TaskError("instrument.kspace", "is zero or NaN wherever it is sampled.")
    if not spec.centered:
        kspace = np.fft.fftshift(kspace, _AXES) / _origin_shift(mask.shape)
        mask = np.fft.fftshift(mask)
    _check_centre(kspace, spec.centered)
    signal = (kspace != 0).any(axis=0)
    if "mask" not in arrays:
        return kspace, signal
    # A mask often runs on over zero padding, which is no measurement.
    return kspace, mask & _span(signal.any(axis=1))[:, None] & _span(signal.any(axis=0))


def _span(marked: Array) -> Array:
    """From the first marked entry to the last; everything if they are few, as for a grating."""
    between: Array = np.maximum.accumulate(marked) & np.maximum.accumulate(marked[::-1])[::-1]
    return between if between.mean() > 0.25 else np.ones_like(marked)


def _origin_shift(shape: tuple[int, ...]) -> Array:
    """The phase that moves the origin of centred k-space's image from its middle to its corner."""
    down, across = ((np.arange(side) - side // 2) * (side // 2) / side for side in shape)
    shift: Array = np.exp(-2j * np.pi * (down[:, None] + across))
    return shift


def _check_centre(kspace: Array, centered: bool) -> None:
    power = (np.abs(kspace / np.abs(kspace).max()) ** 2).sum(axis=0)
    for profile in (power.sum(axis=1), power.sum(axis=0)):
        reach = max(2, len(profile) // 10)
        edge, middle = (
            p[:reach].sum() + p[-reach:].sum() for p in (profile, np.fft.ifftshift(profile))
        )
        if edge > 4 * middle and edge > 0.4 * profile.sum():
            found = "at its edges" if centered else "in its middle"
            raise TaskError(
                "instrument.centered",
                f"is {str(centered).lower()}, but k-space is strongest {found}. "
                f"Set centered to {str(not centered).lower()}; both axes must be laid out alike.",
            )


def _smooth_phase(kspace: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    down, across = (torch.fft.fftfreq(side, device=maps.device) for side in kspace.shape[1:])
    window = torch.exp(-(down[:, None] ** 2 + across**2) / (2 * _PHASE_BANDWIDTH**2))
    blurred = torch.fft.fftshift(
        torch.fft.ifft2(torch.fft.ifftshift(kspace, _AXES) * window), _AXES
    )
    return torch.exp(1j * (maps.conj() * blurred).sum(1).angle())
