"""Ordinary cameras: blur, binning and missing pixels."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import fft

from ..likelihoods.gaussian import GaussianLikelihood, Operator
from ..task import Array, Arrays, Task, TaskError
from ..task.instruments.camera import Camera
from .arrays import (
    calibration_values,
    fill_gaps,
    is_set,
    measured_values,
    on_device,
    root_mean_square,
)
from .problem import Problem, gaussian_problem


class Blur:
    """Convolution with a scene that is mirrored about its outer edge."""

    def __init__(self, psf: Array, shape: tuple[int, ...], device: torch.device) -> None:
        self._shape = shape
        self._lead = [side - 1 for side in psf.shape]
        sources = []
        for length, side in zip(shape, psf.shape, strict=True):
            before = side - 1 - side // 2
            after = fft.next_fast_len(length + side - 1, real=True) - length - before
            sources.append(np.pad(np.arange(length), (before, after), mode="symmetric"))
        self._rows, self._columns = (torch.from_numpy(each).to(device) for each in sources)
        self._padded = len(self._rows), len(self._columns)
        self._transfer = torch.fft.rfft2(on_device(psf, device), self._padded)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        padded = image.index_select(1, self._rows).index_select(2, self._columns)
        blurred: torch.Tensor = torch.fft.irfft2(
            torch.fft.rfft2(padded) * self._transfer, self._padded
        )
        return blurred.narrow(1, self._lead[0], self._shape[0]).narrow(
            2, self._lead[1], self._shape[1]
        )

    def adjoint(self, image: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfft2(F.pad(image, (self._lead[1], 0, self._lead[0], 0)), self._padded)
        padded = torch.fft.irfft2(spectrum * self._transfer.conj(), self._padded)
        rows = image.new_zeros(len(image), self._shape[0], self._padded[1])
        return torch.zeros_like(image).index_add_(
            2, self._columns, rows.index_add_(1, self._rows, padded)
        )


class CameraOperator(Operator):
    """Bins are `factor` times their mean, which has gain 1."""

    def __init__(self, blur: Blur | None, factor: int, measured: torch.Tensor) -> None:
        self._blur, self._factor, self._measured = blur, factor, measured
        self.inversion_steps = 6 if blur else 0

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        image = self._blur.forward(image) if self._blur else image
        if self._factor > 1:
            image = F.avg_pool2d(image, self._factor, divisor_override=self._factor)
        return image * self._measured

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        image = measurements * self._measured
        if self._factor > 1:
            image = F.interpolate(image[None], scale_factor=self._factor)[0] / self._factor
        return self._blur.adjoint(image) if self._blur else image


def build(task: Task, arrays: Arrays, device: torch.device) -> Problem:
    spec, noise = task.instrument, task.noise
    assert isinstance(spec, Camera)

    def planes(array: Array) -> Array:
        return np.moveaxis(np.atleast_3d(array), 2, 0)

    valid = planes(is_set(arrays["valid"])) if "valid" in arrays else True
    values, measured = measured_values("image", planes(arrays["image"]), valid)
    factor = spec.downsample
    blur = None
    if "psf" in arrays:
        psf = calibration_values("psf", arrays["psf"]).astype(np.float64)
        if abs(psf.sum()) < 0.01 * np.abs(psf).sum():
            raise TaskError("instrument.psf", "sums to about 0, so it cannot be scaled to sum 1.")
        blur = Blur(psf / psf.sum(), (values.shape[1] * factor, values.shape[2] * factor), device)

    # Every stage keeps a constant, so an offset can be taken out before single precision.
    offset = values[measured].mean()
    unit = root_mean_square(values[measured] - offset)
    values = measured * (values - offset) / unit
    seen = on_device(measured, device)
    data = factor * on_device(values, device)
    likelihood = GaussianLikelihood(CameraOperator(blur, factor, seen), data, seen)
    filled = on_device(np.stack(list(map(fill_gaps, values, measured))), device)
    rough = F.interpolate(filled[None], scale_factor=factor, mode="bicubic")[0]

    def to_user(image: Array) -> Array:
        picture: Array = np.moveaxis(offset + unit * image, 0, 2)
        return picture.squeeze()

    return gaussian_problem(likelihood, rough, to_user, noise.sigma, unit / factor)
