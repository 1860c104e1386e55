"""What the task leaves out is found from the data, and data that its model cannot explain fails."""

import numpy as np
import pytest

from dipserve_models.task import TaskError
from tests.models.helpers import (
    CLASSICAL,
    changed,
    complex_normal,
    problem_of,
    scene,
    simulated,
    solve,
)


def blind(task, **fields):
    return {**changed(task, **fields), "noise": {}}


@pytest.mark.parametrize("centered", [True, False])
@pytest.mark.parametrize("phase", ["none", "gentle", "rough"])
def test_a_diffraction_patterns_layout_and_phase_are_found(centered, phase):
    angles = {"none": None, "gentle": 0.5 * scene().T, "rough": 9 * scene().T}[phase]
    truth = scene() if angles is None else (0.3 + scene()) * np.exp(1j * angles)
    task = simulated("phase_retrieval", truth, masks=4, sigma=0.02)
    patterns = task["instrument"]["measurements"]
    patterns = np.fft.fftshift(patterns, (1, 2)) if centered else patterns
    found = solve(blind(task, measurements=patterns, real=None), CLASSICAL).report
    assert (found["centered"], found["real"]) == (centered, angles is None)
    assert found["psnr"] > solve(task, CLASSICAL).report["psnr"] - 0.5


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("block", "shape"), [(16, (48, 48)), (0, (24, 36))])
def test_the_order_of_pixels_is_found(order, block, shape):
    task = simulated("compressed_sensing", scene(*shape), block=block)
    matrix = task["instrument"]["matrix"]
    if order == "F":
        matrix = matrix.reshape(-1, *((block, block) if block else shape)).mT.reshape(matrix.shape)
    found = solve(changed(task, matrix=matrix), CLASSICAL).report
    assert found["order"] == order
    assert found["psnr"] > solve(changed(task, order="C"), CLASSICAL).report["psnr"] - 0.1


@pytest.mark.parametrize(
    ("kind", "field", "settings"),
    [
        ("compressed_sensing", "matrix", {"block": 16}),
        ("compressed_sensing", "matrix", {"block": 0}),
        ("phase_retrieval", "masks", {}),
    ],
)
@pytest.mark.parametrize("noise", [{}, {"sigma": 0.01}, {"sigma": 0}])
def test_an_unrelated_code_fails_with_its_likely_causes(kind, field, settings, noise):
    task, other = (simulated(kind, sigma=0.01, seed=seed, **settings) for seed in (0, 1))
    with pytest.raises(TaskError, match=f"cannot explain.*{field}"):
        solve({**changed(task, **{field: other["instrument"][field]}), "noise": noise})


def test_unrelated_coil_maps_fail():
    task = simulated("mri", coils=4, ratio=0.6, sigma=0.01)
    with pytest.raises(TaskError, match=r"cannot explain.*maps"):
        solve(blind(task, maps=complex_normal(np.random.default_rng(0), 4, 40, 40)))


@pytest.mark.parametrize("kind", ["compressed_sensing", "mri", "phase_retrieval", "camera"])
def test_loud_noise_is_no_reason_to_fail_but_an_impossible_sigma_is(kind):
    task = simulated(kind, scene(48, 48), sigma=0.25, block=16)
    for each in (task, blind(task)):
        assert solve(each, CLASSICAL).report["psnr"] > 14
    with pytest.raises(TaskError, match=r"noise.sigma.*whole spread"):
        solve({**simulated(kind), "noise": {"sigma": 127.5}})


def test_an_object_that_sums_to_nothing_has_ordinary_error_bars():
    truth = scene() - scene().mean()
    result = solve(simulated("phase_retrieval", truth, masks=4, sigma=0.02))
    error = min(np.std(result.image - sign * truth) for sign in (1, -1))
    assert result.report["expected_rmse"] == pytest.approx(error, rel=0.6)


@pytest.mark.parametrize("value", [np.nan, 5e24])
def test_a_divergence_is_no_result(value):
    problem = problem_of(simulated("camera"))
    with pytest.raises(TaskError, match="diverged by step 3"):
        problem.result(problem.rough + value, 3)
