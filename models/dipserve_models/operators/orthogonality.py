"""Recognises matrices with orthogonal rows, which need no factorisation."""

import torch

from ..randomness import Dice


def common_row_power(matrix: torch.Tensor) -> float | None:
    """The squared length of the rows if they are orthogonal and equally long, else None."""
    probe = Dice(matrix.device, seed=0).normal(4, len(matrix), dtype=matrix.dtype)
    mapped = probe @ matrix @ matrix.mH
    power = (probe.conj() * mapped).real.sum() / probe.abs().square().sum()
    return float(power) if (mapped / power - probe).abs().max() < 1e-3 else None
