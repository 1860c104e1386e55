"""Fourier encoding of a field behind coil maps or diffraction masks."""

import torch

from .base import Operator, Shape
from .sampling import Multiply


class Fourier(Operator):
    """The orthonormal, uncentred transform over all axes but the first."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape)
        self._axes = tuple(range(1, len(shape)))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        spectrum: torch.Tensor = torch.fft.fftn(image, dim=self._axes, norm="ortho")
        return spectrum

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        field: torch.Tensor = torch.fft.ifftn(measurements, dim=self._axes, norm="ortho")
        return field


class Coils(Operator):
    """`maps` is (sets, coils, *sides). The image has a channel for each set or, unless it is real,
    two, with the imaginary parts last."""

    def __init__(self, maps: torch.Tensor, real: bool) -> None:
        sets, coils, *sides = maps.shape
        super().__init__((sets if real else 2 * sets, *sides), (coils, *sides))
        self._maps, self._conjugates = maps.contiguous(), maps.conj().resolve_conj().contiguous()
        self._real, self.inversion_steps = real, 4 if coils > 1 else 2

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        field = image if self._real else torch.complex(*image.chunk(2))
        views = self._maps * field[:, None]
        return views[0] if len(views) == 1 else views.sum(0)

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        field = (self._conjugates * measurements).sum(1)
        return field.real if self._real else torch.cat([field.real, field.imag])


def encoding(maps: torch.Tensor, mask: torch.Tensor | None, real: bool) -> Operator:
    """Each coil's spectrum, where `mask` has it. Both are uncentred, so a step needs no shifts."""
    coils = Coils(maps, real)
    spectra = Fourier(coils.output_shape) @ coils
    return spectra if mask is None else Multiply(mask.to(maps.dtype), coils.output_shape) @ spectra
