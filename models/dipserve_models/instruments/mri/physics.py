"""Cartesian MRI with one coil or many."""

import numpy as np
import torch

from ...noise.gaussian import GaussianLikelihood
from ...operators.fourier import encoding
from ...problem import GaussianProblem, Problem
from ...simulation import (
    Acquisition,
    Fields,
    Rng,
    complex_normal,
    frequency_radius,
)
from ...task import Array, Arrays, Task
from ..arrays import (
    CPU,
    calibration_values,
    measure,
    measured_values,
    on_device,
    root_mean_square,
)
from .coils import calibration_region, coil_mixing, espirit_maps
from .kspace import AXES, centred_kspace, origin_shift
from .spec import Mri

_PHASE_BANDWIDTH = 0.04  # Cycles per pixel.


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, Mri)
    kspace, mask = centred_kspace("kspace", arrays["kspace"], arrays.get("mask"), spec.centered)
    size = root_mean_square(kspace)
    scan = (
        measured_values("noise_scan", arrays["noise_scan"])[0] if "noise_scan" in arrays else None
    )
    # A stated sigma says that the noise is white already.
    mixing = coil_mixing(kspace / size, mask, scan, whiten=noise.sigma is None)
    mixed = np.tensordot(mixing, kspace / size, 1)
    size, mixed = size * root_mean_square(mixed), mixed / root_mean_square(mixed)
    seen = on_device(np.fft.ifftshift(mask), device)
    samples = on_device(np.fft.ifftshift(mixed * origin_shift(mask.shape), AXES), device)
    with_centre = samples

    # `factors` turn the solver's image into the user's, pixel by pixel and set by set.
    estimated = "maps" not in arrays and len(kspace) > 1
    if estimated:
        reference = _better_calibration(spec, arrays, mask)
        if reference is None:
            maps = espirit_maps(on_device(mixed, device), mask)
        else:
            lines, kept = reference
            maps = espirit_maps(on_device(np.tensordot(mixing, lines, 1), device), kept)
            with_centre = _filled(samples, seen, maps)
        factors = _root_sum_of_squares_factors(np.linalg.pinv(mixing), maps.cpu().numpy())
    else:
        given = calibration_values("maps", arrays.get("maps", np.ones(kspace.shape)))
        maps, factors = _evened_maps(np.tensordot(mixing, given, 1), device)
    if estimated or not spec.real:
        # The network sees a nearly real image if the maps carry its slowly varying phase.
        phase = _smooth_phase(with_centre, maps)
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

    operator = encoding(maps, seen, spec.real)
    likelihood = GaussianLikelihood(operator, samples, seen.expand_as(samples))
    return GaussianProblem(
        likelihood=likelihood,
        rough=operator.adjoint(samples),
        to_user=to_user,
        noise_unit=size,
        notes={"coils": len(kspace), "sampled_share": float(mask.mean())},
        free_phase=estimated,
    )


def _better_calibration(spec: Mri, arrays: Arrays, mask: Array) -> tuple[Array, Array] | None:
    """The reference scan and its mask, if its fully sampled centre is larger than the scan's."""
    if "calibration" not in arrays:
        return None
    reference, kept = centred_kspace("calibration", arrays["calibration"], None, spec.centered)
    own, other = (min(each[calibration_region(each)].shape) for each in (mask, kept))
    return (reference / root_mean_square(reference), kept) if other > own else None


def _filled(samples: torch.Tensor, seen: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """The samples with their gaps filled by least squares. They show the image's phase, where a
    scan without a centre is aliased and the reference scan has a phase of its own."""
    image = encoding(maps, seen, real=False).invert(samples, boost=100)
    return encoding(maps, torch.ones_like(seen), real=False).forward(image)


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


def _smooth_phase(samples: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    down, across = (torch.fft.fftfreq(side, device=maps.device) for side in samples.shape[1:])
    window = torch.exp(-(down[:, None] ** 2 + across**2) / (2 * _PHASE_BANDWIDTH**2))
    blurred = torch.fft.ifft2(samples * window)
    return torch.exp(1j * (maps.conj() * blurred).sum(1).angle())


def coil_maps(shape: tuple[int, ...], coils: int) -> Array:
    """Loops on a ring around the image, with root sum of squares 1."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    centres = 1.5 * np.exp(2j * np.pi * np.arange(coils) / coils)[:, None, None]
    maps = 1 / (across + 1j * down - centres)
    normalised: Array = maps / np.linalg.norm(maps, axis=0)
    return normalised


def simulate(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    # Variable density, with a fully sampled centre from which coil maps can be calibrated.
    rank = rng.random(image.shape) * (0.02 + frequency_radius(image.shape)) ** 1.5
    half = min(12, min(image.shape) // 6)
    rank[tuple(slice(n // 2 - half, n // 2 + half) for n in image.shape)] = 0
    mask = rank <= np.quantile(rank, settings.ratio)
    maps = coil_maps(image.shape, settings.coils) if settings.coils > 1 else np.ones(image.shape)
    maps = maps.reshape(1, -1, *image.shape).astype(np.complex64)
    spectra = measure(encoding(on_device(maps, CPU), None, np.isrealobj(image)), image[None])
    kspace = np.fft.fftshift(spectra.squeeze(), AXES) / origin_shift(image.shape)
    kspace = mask * (kspace + sigma * complex_normal(kspace.shape, rng))
    layout = {"coil_axis": 0} if settings.coils > 1 else {"real": np.isrealobj(image)}
    return {"kspace": kspace.astype(np.complex64), "mask": mask, **layout}
