"""Convolution with a point spread function."""

import torch

from .base import Operator, Shape


class Blur(Operator):
    """Circular, with `psf` centred at index size // 2. Crop the result to hide the wrapped part."""

    inversion_steps = 6

    def __init__(self, psf: torch.Tensor, shape: Shape) -> None:
        super().__init__(shape, shape)
        self._sides, self._axes = shape[1:], tuple(range(-psf.ndim, 0))
        for axis, side in enumerate(self._sides):
            length = psf.shape[axis]
            wrapped = psf.new_zeros(*psf.shape[:axis], side, *psf.shape[axis + 1 :])
            places = (torch.arange(length, device=psf.device) - length // 2) % side
            psf = wrapped.index_add_(axis, places, psf)
        self._transfer: torch.Tensor = torch.fft.rfftn(psf)
        self._conjugate = self._transfer.conj().resolve_conj()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self._filtered(image, self._transfer)

    def adjoint(self, measurements: torch.Tensor) -> torch.Tensor:
        return self._filtered(measurements, self._conjugate)

    def _filtered(self, image: torch.Tensor, transfer: torch.Tensor) -> torch.Tensor:
        spectrum = torch.fft.rfftn(image, dim=self._axes) * transfer
        filtered: torch.Tensor = torch.fft.irfftn(spectrum, self._sides, self._axes)
        return filtered
