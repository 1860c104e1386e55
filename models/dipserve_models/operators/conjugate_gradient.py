"""Conjugate gradients that never wait for a GPU."""

from collections.abc import Callable

import torch

Map = Callable[[torch.Tensor], torch.Tensor]


def conjugate_gradient(
    apply: Map, target: torch.Tensor, steps: int, precondition: Map = lambda residual: residual
) -> torch.Tensor:
    """Solves apply(x) = target for each item on the first axis; `apply` is positive definite."""

    def dot(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        products = torch.linalg.vecdot(_real_rows(first), _real_rows(second))
        return products.view(-1, *[1] * (first.ndim - 1))  # type: ignore[no-any-return]

    solution, residual = torch.zeros_like(target), target.clone()
    direction = precondition(residual).clone()
    power = dot(residual, direction)
    converged = torch.finfo(power.dtype).eps * power + 1e-35
    for remaining in reversed(range(steps)):
        if not target.is_cuda and not (power > converged).any():
            break
        mapped = apply(direction)
        length = torch.where(power > converged, power / dot(direction, mapped), 0)
        solution.addcmul_(direction, length)
        if remaining:
            residual.addcmul_(mapped, length, value=-1)
            eased = precondition(residual)
            power, previous = dot(residual, eased), power
            direction = torch.addcmul(eased, direction, power / previous.clamp_min(1e-35))
    return solution


def _real_rows(values: torch.Tensor) -> torch.Tensor:
    return (torch.view_as_real(values) if values.is_complex() else values).flatten(1)
