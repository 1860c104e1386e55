"""Makes measurements of a known image, with a ready task, in plain NumPy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .arrays import Array
from .errors import TaskError
from .instruments.base import MIN_SIDE
from .section import suggest

_MAX_MATRIX_ENTRIES = 2**28


@dataclass(frozen=True)
class Acquisition:
    """Settings of a simulated measurement. Each instrument reads those that it has."""

    ratio: float = field(default=0.25, metadata={"help": "Measurements per pixel."})
    sigma: float | None = field(
        default=None,
        metadata={"help": "Noise, in the image's units. Default: 4% of its peak; 0 for speckle."},
    )
    block: int = field(default=33, metadata={"help": "Block side; 0 for the whole frame."})
    coils: int = field(default=1, metadata={"help": "MRI receive coils."})
    masks: int = field(default=3, metadata={"help": "Diffraction masks."})
    looks: int | None = field(
        default=None, metadata={"help": "Speckle looks. Default: 50 for a matrix, else 4."}
    )
    blur: float = field(default=1.0, metadata={"help": "Width of a camera's blur, in pixels."})
    downsample: int = field(default=1, metadata={"help": "A camera's binning."})
    seed: int = field(default=0, metadata={"help": "Seed of the patterns and the noise."})


Fields = dict[str, Any]
Rng = np.random.Generator


def simulate(image: Array, kind: str, acquisition: Acquisition | None = None) -> dict[str, Any]:
    """A task with NumPy arrays in its array fields, and the image as its `reference`."""
    settings = acquisition or Acquisition()
    if kind not in _MEASURE:
        raise TaskError("instrument", f"found {kind!r}. {suggest(kind, _MEASURE)}")
    _check(settings)
    image = _scene(np.asarray(image), kind, settings)
    sigma = settings.sigma
    if sigma is None:
        sigma = 0.0 if kind.startswith("speckle") else 10 / 255 * float(np.abs(image).max())
    fields = _MEASURE[kind](image, sigma, settings, np.random.default_rng(settings.seed))
    task = {"instrument": {"kind": kind, **fields}, "noise": {"sigma": sigma}, "reference": image}
    if kind == "speckle_image":
        del task["noise"]
    return task


def sample_image(side: int) -> Array:
    """scikit-image's `camera` (CC0, Lav Varshney) in [0, 1]; `side` divides 512."""
    from skimage import data

    factor = 512 // side
    image: Array = data.camera().reshape(side, factor, side, factor).mean(axis=(1, 3)) / 255
    return image


def orthonormal_rows(rows: int, columns: int, rng: Rng) -> Array:
    if rows * columns > _MAX_MATRIX_ENTRIES:
        raise TaskError(
            "image",
            f"this needs a {rows}×{columns} matrix, over the limit of {_MAX_MATRIX_ENTRIES} "
            "entries. Use a smaller image, blocks, or a lower ratio.",
        )
    from scipy import linalg

    gaussian = rng.standard_normal((rows, columns), dtype=np.float32)
    matrix: Array = linalg.qr(gaussian.T, mode="economic", overwrite_a=True)[0].T
    return np.ascontiguousarray(matrix)


def _check(settings: Acquisition) -> None:
    if not 0 < settings.ratio <= 1:
        raise TaskError("ratio", f"found {settings.ratio}, expected above 0 and at most 1.")
    least = {"sigma": 0, "block": 0, "blur": 0, "seed": 0}
    for name, value in vars(settings).items():
        if name != "ratio" and value is not None and not value >= least.get(name, 1):
            raise TaskError(name, f"found {value}, expected {least.get(name, 1)} or more.")


def _scene(image: Array, kind: str, settings: Acquisition) -> Array:
    image = image.squeeze().astype(np.result_type(image.dtype, np.float64))
    colour = image.ndim == 3 and image.shape[-1] == 3
    if (image.ndim != 2 and not colour) or min(image.shape[:2]) < MIN_SIDE:
        raise TaskError(
            "image", f"found shape {image.shape}, expected (H, W) or (H, W, 3), {MIN_SIDE} or more."
        )
    if np.iscomplexobj(image) and kind not in ("mri", "phase_retrieval"):
        image = np.abs(image)
    if kind == "camera":
        height, width = (n - n % settings.downsample for n in image.shape[:2])
        return image[:height, :width]
    return image @ np.array([0.299, 0.587, 0.114]) if colour else image


def _complex_normal(shape: tuple[int, ...], rng: Rng) -> Array:
    """Each real component has variance 1."""
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def _speckle(image: Array, looks: int, rng: Rng) -> Array:
    speckled: Array = image * _complex_normal((looks, *image.shape), rng) / math.sqrt(2)
    return speckled


def _radius(shape: tuple[int, ...]) -> Array:
    """Centred spatial frequency, in cycles per pixel."""
    down, across = (np.fft.fftshift(np.fft.fftfreq(n)) for n in shape)
    radius: Array = np.hypot(down[:, None], across)
    return radius


def _compressed_sensing(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    height, width = (settings.block,) * 2 if settings.block else image.shape
    padded = np.pad(image, [(0, -image.shape[0] % height), (0, -image.shape[1] % width)])
    grid = padded.reshape(-1, height, padded.shape[1] // width, width)
    blocks = grid.swapaxes(1, 2).reshape(-1, height * width)
    matrix = orthonormal_rows(max(1, round(settings.ratio * height * width)), height * width, rng)
    clean = blocks.astype(np.float32) @ matrix.T
    measurements = clean + sigma * rng.standard_normal(clean.shape)
    fields = {"measurements": measurements, "matrix": matrix, "shape": list(image.shape)}
    if settings.block:
        return {**fields, "block": settings.block}
    return {**fields, "measurements": measurements[0]}


def coil_maps(shape: tuple[int, ...], coils: int) -> Array:
    """Loops on a ring around the image, with root sum of squares 1."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    centres = 1.5 * np.exp(2j * np.pi * np.arange(coils) / coils)[:, None, None]
    maps = 1 / (across + 1j * down - centres)
    normalised: Array = maps / np.linalg.norm(maps, axis=0)
    return normalised


def _mri(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    radius = _radius(image.shape)
    # Variable density, with a fully sampled centre from which coil maps can be calibrated.
    rank = rng.random(image.shape) * (0.02 + radius) ** 1.5
    half = min(12, min(image.shape) // 6)
    rank[tuple(slice(n // 2 - half, n // 2 + half) for n in image.shape)] = 0
    mask = rank <= np.quantile(rank, settings.ratio)
    seen = image * coil_maps(image.shape, settings.coils) if settings.coils > 1 else image
    axes = (-2, -1)
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(seen, axes), norm="ortho"), axes)
    kspace = mask * (kspace + sigma * _complex_normal(kspace.shape, rng))
    layout = {"coil_axis": 0} if settings.coils > 1 else {"real": np.isrealobj(image)}
    return {"kspace": kspace.astype(np.complex64), "mask": mask, **layout}


def _phase_retrieval(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    signs = rng.choice([-1.0, 1.0], (2, settings.masks, *image.shape))
    masks = (signs[0] + 1j * signs[1]).astype(np.complex64)
    amplitude = np.abs(np.fft.fft2(masks * image, norm="ortho"))
    return {
        "measurements": np.maximum(amplitude + sigma * rng.standard_normal(amplitude.shape), 0),
        "masks": masks,
        "quantity": "amplitude",
        "real": np.isrealobj(image),
    }


def _camera(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    from scipy import ndimage

    fields: Fields = {"downsample": settings.downsample}
    if settings.blur:
        reach = min(math.ceil(3 * settings.blur), (min(image.shape[:2]) - 1) // 2)
        profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / settings.blur) ** 2)
        psf = fields["psf"] = np.outer(profile, profile) / profile.sum() ** 2
        image = ndimage.convolve(image, psf.reshape(psf.shape + (1,) * (image.ndim - 2)))
    k = settings.downsample
    binned = image.reshape(len(image) // k, k, -1, k, *image.shape[2:]).mean(axis=(1, 3))
    return {"image": binned + sigma * rng.standard_normal(binned.shape), **fields}


def _speckle_matrix(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    matrix = orthonormal_rows(max(1, round(settings.ratio * image.size)), image.size, rng)
    scenes = _speckle(image, settings.looks or 50, rng).reshape(-1, image.size)
    parts = [part.astype(np.float32) @ matrix.T for part in (scenes.real, scenes.imag)]
    looks = parts[0] + 1j * parts[1] + sigma * _complex_normal(parts[0].shape, rng)
    return {"looks": looks.astype(np.complex64), "matrix": matrix, "shape": list(image.shape)}


def _speckle_aperture(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    aperture = (_radius(image.shape) <= 0.4).astype(np.float32)
    spectra = np.fft.fft2(_speckle(image, settings.looks or 4, rng))
    looks = np.fft.ifft2(np.fft.ifftshift(aperture) * spectra)
    looks += sigma * _complex_normal(looks.shape, rng)
    return {"looks": looks.astype(np.complex64), "aperture": aperture}


def _speckle_image(image: Array, sigma: float, settings: Acquisition, rng: Rng) -> Fields:
    return {"images": np.abs(_speckle(image, settings.looks or 4, rng)), "quantity": "amplitude"}


_MEASURE: dict[str, Callable[[Array, float, Acquisition, Rng], Fields]] = {
    "compressed_sensing": _compressed_sensing,
    "mri": _mri,
    "phase_retrieval": _phase_retrieval,
    "camera": _camera,
    "speckle_matrix": _speckle_matrix,
    "speckle_aperture": _speckle_aperture,
    "speckle_image": _speckle_image,
}
