"""A first object from its amplitudes alone, and the layout and kind of object that explain them."""

from dataclasses import dataclass

import torch

from ...geometry import local_mean
from ...heartbeat import beat
from ...noise.amplitude import AmplitudeLikelihood
from ...operators.fourier import encoding
from ...randomness import Dice

_POOR = 0.75  # The share of the amplitudes' variation that a wrong model leaves.
_SMOOTHER_THAN_NOISE = 1.5


@dataclass(frozen=True)
class Phased:
    likelihood: AmplitudeLikelihood
    image: torch.Tensor
    centered: bool

    @property
    def real(self) -> bool:
        return len(self.image) == 1

    def unexplained(self) -> float:
        """The share of the amplitudes' variation, with the object's freedom counted against it."""
        likelihood = self.likelihood
        spare = max(1 - self.image.numel() / float(likelihood.measured.sum()), 1e-2)
        power = float(likelihood.power(likelihood.residual(self.image)))
        return power / spare**2 / max(likelihood.variation(), 1e-30)


def phased(
    amplitudes: torch.Tensor,
    measured: torch.Tensor,
    masks: torch.Tensor,
    centered: bool | None,
    real: bool | None,
) -> Phased:
    """What is None is tried both ways, the likelier first, and the other if that falls short."""
    exposure = masks.abs().square().sum(0).clamp_min(1e-3)
    # A complex object has twice the unknowns, which two patterns cannot tell from noise.
    real = True if real is None and len(masks) < 3 else real

    def laid_out(centered: bool) -> tuple[torch.Tensor, torch.Tensor]:
        return uncentred(amplitudes, centered), uncentred(measured, centered)

    def attempt(centered: bool, real: bool) -> Phased:
        data, seen = laid_out(centered)
        likelihood = AmplitudeLikelihood(encoding(masks[None], None, real), data, seen)
        return Phased(likelihood, _first_guess(likelihood, exposure), centered)

    layouts = [False, True] if centered is None else [centered]
    layouts.sort(key=lambda each: -_likeness_to_empty_masks(*laid_out(each), masks))
    tried = []
    for layout in layouts:
        found = attempt(layout, real is not False)
        if real is None and (found.unexplained() > _POOR or _lacks_a_phase(found, masks)):
            other = attempt(layout, real=False)
            if _has_a_phase(other.image) or other.unexplained() < 0.5 * found.unexplained():
                found = other
        if found.unexplained() < _POOR:
            return found
        tried.append(found)
    return min(tried, key=lambda each: each.unexplained() * (1 if each is tried[0] else 1.2))


def uncentred(patterns: torch.Tensor, centered: bool) -> torch.Tensor:
    shifted: torch.Tensor = torch.fft.ifftshift(patterns, (1, 2)) if centered else patterns
    return shifted


def _likeness_to_empty_masks(data: torch.Tensor, seen: torch.Tensor, masks: torch.Tensor) -> float:
    """An object with a mean leaves the masks' own patterns in the data."""
    empty = torch.fft.fft2(masks).abs()[seen]
    return float(((empty - empty.mean()) * data[seen]).mean() / (empty.std() + 1e-30))


def _lacks_a_phase(found: Phased, masks: torch.Tensor) -> bool:
    """Noise pulls a real object's imaginary part every way. A phase pulls neighbours alike."""
    whole = AmplitudeLikelihood(
        encoding(masks[None], None, False), found.likelihood.data, found.likelihood.measured
    )
    pull, power = whole.correction(torch.cat([found.image, torch.zeros_like(found.image)]), 1.0)
    return (power > 1e-5 and _is_smooth(pull[1:])) or (
        found.unexplained() > 0.3 and not _is_smooth(found.image)
    )


def _has_a_phase(image: torch.Tensor) -> bool:
    """Whether a complex object, turned to be as real as it can, has more than noise left over."""
    turn = torch.complex(*local_mean(image, 5)).square().sum().sgn().sqrt().conj()
    return _is_smooth((torch.complex(*image) * turn).imag[None])


def _is_smooth(image: torch.Tensor) -> bool:
    chance = 1 + 15 / image.numel() ** 0.5
    return bool(
        25 * local_mean(image, 5, "circular").square().mean()
        > max(_SMOOTHER_THAN_NOISE, chance) * image.square().mean()
    )


def _first_guess(likelihood: AmplitudeLikelihood, exposure: torch.Tensor) -> torch.Tensor:
    """Relaxed averaged alternating reflections from a flat object, then error reduction."""
    operator, data, measured = likelihood.operator, likelihood.data, likelihood.measured

    def with_measured_amplitude(field: torch.Tensor) -> torch.Tensor:
        inverse = (field.real.square() + field.imag.square() + 1e-20).rsqrt()
        return field * torch.where(measured, data * inverse, 1)

    image = 1 + 0.1 * Dice(data.device, seed=0).normal(*operator.input_shape)
    field = operator.forward(image)
    # Few patterns leave many false minima, which take longer to escape.
    steps = 40 if len(image) == 1 and len(data) > 2 else 300
    for _ in range(steps):
        beat()
        fitted = with_measured_amplitude(field)
        image = operator.adjoint(2 * fitted - field) / exposure
        field = 0.9 * (field + operator.forward(image)) - 0.8 * fitted
    for _ in range(10):
        image = operator.adjoint(with_measured_amplitude(field)) / exposure
        field = operator.forward(image)
    return image
