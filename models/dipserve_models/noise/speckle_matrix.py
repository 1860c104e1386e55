"""The multi-look speckle likelihood of a dense matrix."""

from dataclasses import dataclass
from functools import cached_property

import torch

from ..heartbeat import beat
from ..operators.orthogonality import common_row_power
from ..randomness import Dice
from .speckle import SpeckleLikelihood, Tensors

_RIDGE = {torch.float32: 2e-5, torch.float64: 1e-13}  # Keeps a rank-deficient B invertible.
_PANEL = 512
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ_TOLERANCE = 2, 1e-2


@dataclass(frozen=True)
class Evidence:
    """`observed` is Gamma distributed about each pixel's power plus `floor`."""

    observed: torch.Tensor
    floor: torch.Tensor
    """What the other pixels and additive noise leak into this one."""


class MatrixLikelihood(SpeckleLikelihood):
    def __init__(
        self, matrix: torch.Tensor, looks: torch.Tensor, sigma: float, inverse: str = "exact"
    ) -> None:
        """`looks` is (L, m). Precision follows the arguments'."""
        parts = 2 if looks.is_complex() else 1
        self.looks, self.step_scale = len(looks) * parts / 2, parts
        self._count, self._variance = len(looks), parts * sigma**2
        if looks.is_complex() and not matrix.is_complex():
            looks = torch.cat([looks.real, looks.imag])
        self._matrix, self._columns = matrix, looks.T.to(matrix.dtype)
        self.rows = len(matrix)
        self._newton_schulz = inverse == "newton_schulz"
        self._row_power = common_row_power(matrix)
        noise_share = self._variance / float(matrix.norm(dim=1).square().mean())
        self.flat_power = max(1 - noise_share, 0.05)
        """Of the flat scene that best explains the looks, which are scaled to make it 1 or less."""

    def back_projected(self) -> torch.Tensor:
        """(looks, n) magnitudes of Aᴴy."""
        power = _square(self._columns.mH @ self._matrix)
        return power.view(-1, self._count, power.shape[1]).sum(0).sqrt()

    def terms(self, power: torch.Tensor, memory: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        flat = power.flatten().to(self._matrix.real.dtype)
        if bool((flat == self.flat_power).all()):
            d, solved = self._flat_solution
        elif self._newton_schulz:
            inverse = self._updated_inverse(self._covariance(flat), memory)
            panels = self._matrix.split(4 * _PANEL, dim=1)
            d = torch.cat([(panel.conj() * (inverse @ panel)).real.sum(0) for panel in panels])
            solved = inverse @ self._columns
        else:
            d, solved = self._exact_solution(flat)
        q = _square(solved.mH @ self._matrix).sum(0) / self._count
        return d.view_as(power).to(power.dtype), q.view_as(power).to(power.dtype)

    def evidence(self, power: torch.Tensor, memory: Tensors) -> Evidence:
        """A Fisher-scaled step: 1/d is a pixel's power plus its floor, and q/d² observes that."""
        d, q = self.terms(power, memory)
        # Pixels that no measurement sees have d = 0.
        least = 1e-4 * (d * power).mean() / (power + power.mean())
        ratio = torch.where(d > least, q / d, 1)
        total = torch.maximum(1 / torch.maximum(d, least), power)
        # The floor follows the overall brightness, so an error in that would come back enlarged.
        brightness = (power * q).sum() / (power * d).sum()
        return Evidence(total * ratio, (total - power) * brightness)

    def against_flat_scene(self, most: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For the B of a flat scene: yᴴB⁻¹y between pairs of `most` looks, each one's |aᴴB⁻¹y|² at
        every pixel, and d. Through a real matrix, a complex look counts as two."""
        d, solved = self._flat_solution
        solved = solved[:, :most]
        return self._columns[:, :most].mH @ solved, _square(solved.mH @ self._matrix), d

    @cached_property
    def _flat_solution(self) -> tuple[torch.Tensor, torch.Tensor]:
        if self._row_power is None:
            return self._exact_solution(torch.full_like(self._matrix[0].real, self.flat_power))
        scale = 1 / (self._row_power * self.flat_power + self._variance)
        lengths = torch.stack([_square(rows).sum(0) for rows in self._matrix.split(_PANEL)])
        return scale * lengths.sum(0), scale * self._columns

    def _exact_solution(self, power: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """d, and B⁻¹y for each look."""
        factor = _cholesky(self._covariance(power))
        panels = self._matrix.split(4 * _PANEL, dim=1)
        d = torch.cat([_square(_whiten(factor, panel)).sum(0) for panel in panels])
        return d, torch.cholesky_solve(self._columns, factor)

    def _covariance(self, power: torch.Tensor) -> torch.Tensor:
        """B is Hermitian, so only the panels on and below its diagonal are multiplied out."""
        matrix, rows = self._matrix, len(self._matrix)
        covariance = matrix.new_empty(rows, rows)
        for start in range(0, rows, _PANEL):
            beat()
            stop = start + _PANEL
            panel = (matrix[start:stop] * power) @ matrix[:stop].mH
            covariance[start:stop, :stop] = panel
            covariance[:start, start:stop] = panel[:, :start].mH
        diagonal = covariance.diagonal()
        diagonal += self._variance + _RIDGE[power.dtype] * (
            diagonal.real + 1e-3 * diagonal.real.mean()
        )
        return covariance

    def _updated_inverse(self, covariance: torch.Tensor, memory: Tensors) -> torch.Tensor:
        """Newton-Schulz from the last inverse, or the exact one if that leaves a residual."""
        if "inverse" in memory:
            inverse = memory["inverse"]
            probe = Dice(inverse.device, seed=0).normal(len(inverse), 8, dtype=inverse.dtype)
            for _ in range(_NEWTON_SCHULZ_STEPS):
                inverse = torch.addmm(inverse, inverse, covariance @ inverse, beta=2, alpha=-1)
                residual = (covariance @ (inverse @ probe) - probe).norm() / probe.norm()
                if residual < _NEWTON_SCHULZ_TOLERANCE:
                    memory["inverse"] = inverse
                    return inverse
                if not residual < _NEWTON_SCHULZ_TOLERANCE**0.5:
                    break
            memory["fallbacks"] = memory.get("fallbacks", torch.tensor(0)) + 1
        memory["inverse"] = torch.cholesky_inverse(_cholesky(covariance)).contiguous()
        return memory["inverse"]


def _cholesky(covariance: torch.Tensor) -> torch.Tensor:
    factor: torch.Tensor
    factor, failed = torch.linalg.cholesky_ex(covariance)
    if failed:  # Rounding has outgrown the ridge.
        covariance.diagonal().mul_(1.001)
        factor = torch.linalg.cholesky(covariance)
    return factor


def _whiten(factor: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """factor⁻¹·columns, by panels, so that nearly all the work is in matrix products."""
    whitened = columns.clone(memory_format=torch.contiguous_format)
    for start in range(0, len(factor), _PANEL // 2):
        beat()
        here = slice(start, start + _PANEL // 2)
        whitened[here].addmm_(factor[here, :start], whitened[:start], alpha=-1)
        whitened[here] = torch.linalg.solve_triangular(
            factor[here, here], whitened[here], upper=False
        )
    return whitened


def _square(values: torch.Tensor) -> torch.Tensor:
    return (values * values.conj()).real
