"""The multi-look speckle likelihood of a Fourier aperture, with no matrix."""

import torch

from ..geometry import local_mean
from ..heartbeat import beat
from ..operators.conjugate_gradient import conjugate_gradient
from ..randomness import Dice
from .speckle import Evidence, SpeckleLikelihood, Tensors

_VALUES_AT_ONCE = 2**19
_LEAST_SHARE = 0.15


class ApertureLikelihood(SpeckleLikelihood):
    """Works on spectra with the aperture divided out, where B is a band-limited multiplication."""

    step_scale = 2.0

    def __init__(
        self,
        looks: torch.Tensor,
        aperture: torch.Tensor,
        sigma: float,
        lattice: int = 4,
        solver_steps: int = 20,
    ) -> None:
        """`aperture` is uncentred, and the scene's mean power is about 1."""
        self._lattice, self._solver_steps = lattice, solver_steps
        gain = aperture.abs().square()
        self._band = (gain > 0).to(gain.dtype)
        self._noise = torch.where(gain > 0, 2 * sigma**2 / gain, 0)
        spectra = torch.fft.fft2(looks, norm="ortho")
        self._spectra = torch.where(gain > 0, spectra / aperture, 0)
        passed = self._band / (1 + self._noise)
        self._typical_noise = float(self._noise[gain > 0].median())
        self.looks, self.noise_power = len(looks), 2 * sigma**2
        self.independence = float(passed.mean() ** 2 / passed.square().mean())

    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        count = max(1, _VALUES_AT_ONCE // power.numel())
        q = sum(
            self._solve(each, power).abs().square().sum(0) for each in self._spectra.split(count)
        )
        # Each probe lights a sparse lattice of pixels, too far apart to disturb one another much.
        down, across = (
            torch.arange(n, device=power.device) % self._lattice for n in power.shape[1:]
        )
        colours = down[:, None] * self._lattice + across
        angles = 2 * torch.pi * Dice(power.device, seed=0).uniform(*colours.shape)
        phases = torch.exp(1j * angles).to(self._spectra.dtype)
        d = torch.zeros_like(power)
        for batch in torch.arange(self._lattice**2, device=power.device).split(count):
            probes = phases * (colours == batch[:, None, None])
            solved = self._solve(self._band * torch.fft.fft2(probes, norm="ortho"), power)
            d += (probes.conj() * solved).real.sum(0)
        return d.clamp_min(0), (q / self.looks) + torch.zeros_like(power)

    def evidence(self, power: torch.Tensor, memory: Tensors) -> Evidence:
        """Probes and a few solver steps cannot resolve black beside white, so the step starts
        from an image whose darkest parts are lifted."""
        lifted = _LEAST_SHARE * (local_mean(power, 15, "circular") + 0.1 * power.median())
        return super().evidence(torch.maximum(power, lifted), memory)

    def _solve(self, spectra: torch.Tensor, power: torch.Tensor) -> torch.Tensor:
        """AᴴB⁻¹ of each spectrum."""

        def multiply(values: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
            product: torch.Tensor = self._band * torch.fft.fft2(by * torch.fft.ifft2(values))
            return product

        beat()
        ease = 1 / (power + self._typical_noise)
        solved = conjugate_gradient(
            lambda values: multiply(values, power) + self._noise * values,
            spectra,
            self._solver_steps,
            precondition=lambda values: multiply(values, ease),
        )
        image: torch.Tensor = torch.fft.ifft2(solved, norm="ortho")
        return image
