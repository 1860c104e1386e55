"""Compressive coherent looks."""

import numpy as np
import pytest
import torch

from dipserve_models.noise import speckle_matrix
from dipserve_models.noise.speckle_matrix import MatrixLikelihood
from tests.models.helpers import (
    changed,
    relative_error,
    scene,
    simulated,
    solve,
)

REAL, COMPLEX = torch.float64, torch.complex128


def gradient(likelihood, power, memory=None):
    d, q = likelihood.terms(power, {} if memory is None else memory)
    return d - q


@pytest.mark.parametrize(
    ("of_matrix", "of_looks"), [(REAL, REAL), (REAL, COMPLEX), (COMPLEX, COMPLEX)]
)
@pytest.mark.parametrize("inverse", ["exact", "newton_schulz"])
def test_the_gradient_agrees_with_autograd(of_matrix, of_looks, inverse, monkeypatch):
    monkeypatch.setattr(speckle_matrix, "_PANEL", 8)
    torch.manual_seed(0)
    matrix, looks = torch.randn(19, 50, dtype=of_matrix), torch.randn(5, 19, dtype=of_looks)
    power = (0.1 + torch.rand(50, dtype=REAL)).requires_grad_()
    variance = 0.3**2 * (2 if looks.is_complex() else 1)
    covariance = ((matrix * power) @ matrix.mH + variance * torch.eye(19, dtype=REAL)).to(of_looks)
    fit = (looks.T.conj() * torch.linalg.solve(covariance, looks.T)).sum().real / 5
    (expected,) = torch.autograd.grad(torch.linalg.slogdet(covariance)[1] + fit, power)
    found = gradient(MatrixLikelihood(matrix, looks, 0.3, inverse), power.detach())
    torch.testing.assert_close(found, expected, rtol=1e-8, atol=1e-10)


def test_newton_schulz_follows_small_steps_and_falls_back_on_large_ones():
    torch.manual_seed(0)
    arguments = torch.randn(20, 50, dtype=REAL), torch.randn(5, 20, dtype=REAL), 0.0
    exact, warm = MatrixLikelihood(*arguments), MatrixLikelihood(*arguments, "newton_schulz")
    power, memory = 0.5 + torch.rand(50, dtype=REAL), {}
    for factor, fallbacks in ((1, 0), (1.02, 0), (5, 1)):
        found = gradient(warm, factor * power, memory)
        assert relative_error(found, gradient(exact, factor * power)) < 1e-3
        assert memory.get("fallbacks", 0) == fallbacks


def test_repeated_rows_add_nothing_and_break_nothing():
    task = simulated("speckle_matrix", scene(24, 24))
    looks, matrix = task["instrument"]["looks"], task["instrument"]["matrix"]
    doubled = changed(task, looks=np.hstack([looks, looks]), matrix=np.vstack([matrix, matrix]))
    method = {"networks": 1, "steps": 9}
    assert solve(doubled, method).report["psnr"] == pytest.approx(
        solve(task, method).report["psnr"], abs=0.3
    )
