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
from .centre import centre_of, coarse_images, narrowest
from .coils import coil_compression, coil_whitening
from .kspace import (
    AXES,
    along_acquired_lines,
    centred_kspace,
    check_centre_is_sampled,
    origin_shift,
)
from .sensitivities import estimated_maps, evened_maps, map_sources
from .spec import Mri

_PHASE_BANDWIDTH = 0.04  # Cycles per pixel.


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, Mri)
    stated = arrays.get("mask")
    if stated is not None and spec.line_axis is None:
        stated = along_acquired_lines(stated, arrays["kspace"])
    kspace, mask = centred_kspace("kspace", arrays["kspace"], stated, spec.centered)
    check_centre_is_sampled(mask)
    size = root_mean_square(kspace)
    scan = (
        measured_values("noise_scan", arrays["noise_scan"])[0] if "noise_scan" in arrays else None
    )
    # A stated sigma says that the noise is white already.
    whitening = coil_whitening(kspace / size, mask, scan, whiten=noise.sigma is None)
    estimated = "maps" not in arrays and len(kspace) > 1
    if estimated:
        centres = {
            name: centre_of(*centred_kspace(name, arrays[name], kept, spec.centered))
            for name, kept in (("phase_reference", stated), ("calibration", None))
            if name in arrays
        } | {"kspace": centre_of(kspace, mask)}
        sources = map_sources(centres["kspace"], centres.get("calibration"))
        pictures = coarse_images(sources[0], mask.shape)
    else:
        pictures = calibration_values("maps", arrays.get("maps", np.ones(kspace.shape)))
    pictures = np.tensordot(whitening, pictures, 1)
    compression = coil_compression(pictures)
    mixed = np.tensordot(compression @ whitening, kspace / size, 1)
    size, mixed = size * root_mean_square(mixed), mixed / root_mean_square(mixed)
    seen = on_device(np.fft.ifftshift(mask), device)
    samples = on_device(np.fft.ifftshift(mixed * origin_shift(mask.shape), AXES), device)
    with_centre = samples

    # `factors` turn the solver's image into the user's, pixel by pixel and set by set.
    if estimated:
        anchor = next(iter(centres.values()))
        maps, factors = estimated_maps(sources, anchor, whitening, compression, mask.shape, device)
        if narrowest(centres["kspace"]) < narrowest(sources[0]):
            with_centre = _filled(samples, seen, maps)
    else:
        maps, factors = evened_maps(np.tensordot(compression, pictures, 1), device)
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
        return size * combined[spec.kept_part(mask.shape)]

    operator = encoding(maps, seen, spec.real)
    likelihood = GaussianLikelihood(operator, samples, seen.expand_as(samples))
    return GaussianProblem(
        likelihood=likelihood,
        rough=operator.adjoint(samples),
        to_user=to_user,
        noise_unit=size,
        notes={"coils": len(kspace), "sampled_share": float(mask.mean())},
        causes="Are maps, mask, coil_axis and real right? Is this Cartesian k-space?",
        free_phase=estimated,
    )


def _filled(samples: torch.Tensor, seen: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """The samples with their gaps filled by least squares. They show the image's phase, where a
    scan without a centre is aliased and the reference scan has a phase of its own."""
    image = encoding(maps, seen, real=False).invert(samples, boost=100)
    return encoding(maps, torch.ones_like(seen), real=False).forward(image)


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
