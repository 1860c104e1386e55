"""Makes measurements of a known image, with a ready task. Only `simulate` loads torch."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .task import INSTRUMENTS, Array, TaskError
from .task.instrument import MIN_SIDE, SpeckleSpec
from .task.section import suggest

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
"""An instrument's fields; and `reference`, if only a part of the image was measured."""
Rng = np.random.Generator


def simulate(image: Array, kind: str, acquisition: Acquisition | None = None) -> dict[str, Any]:
    """A task with NumPy arrays in its array fields, and the image as its `reference`."""
    settings = acquisition or Acquisition()
    if kind not in INSTRUMENTS:
        raise TaskError("instrument", f"found {kind!r}. {suggest(kind, INSTRUMENTS)}")
    _check(settings)
    spec, sigma = INSTRUMENTS[kind], settings.sigma
    image = _scene(np.asarray(image), spec.scenes)
    if sigma is None:
        sigma = 0.0 if issubclass(spec, SpeckleSpec) else 10 / 255 * float(np.abs(image).max())
    fields = spec.physics().simulate(image, sigma, settings, np.random.default_rng(settings.seed))
    reference = fields.pop("reference", image)
    return {
        "instrument": {"kind": kind, **fields},
        "noise": {"sigma": sigma},
        "reference": reference,
    }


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


def _scene(image: Array, scenes: str) -> Array:
    image = image.squeeze().astype(np.result_type(image.dtype, np.float64))
    colour = image.ndim == 3 and image.shape[-1] == 3
    if (image.ndim != 2 and not colour) or min(image.shape[:2]) < MIN_SIDE:
        raise TaskError(
            "image", f"found shape {image.shape}, expected (H, W) or (H, W, 3), {MIN_SIDE} or more."
        )
    if np.iscomplexobj(image) and scenes != "complex":
        image = np.abs(image)
    return image @ np.array([0.299, 0.587, 0.114]) if colour and scenes != "colour" else image


def complex_normal(shape: tuple[int, ...], rng: Rng) -> Array:
    """Each real component has variance 1."""
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def speckled(image: Array, looks: int, rng: Rng) -> Array:
    fields: Array = image * complex_normal((looks, *image.shape), rng) / math.sqrt(2)
    return fields


def frequency_radius(shape: tuple[int, ...]) -> Array:
    """Centred spatial frequency, in cycles per pixel."""
    down, across = (np.fft.fftshift(np.fft.fftfreq(n)) for n in shape)
    radius: Array = np.hypot(down[:, None], across)
    return radius
