"""Stacks of looks: their footprints, their independence and their motion."""

import numpy as np
import pytest

from tests.models.helpers import (
    CLASSICAL,
    changed,
    scene,
    simulated,
    solve,
)
from tests.models.speckle_scenes import (
    QUICK,
    detected,
    equivalent_looks,
    fields,
    radar,
)

DRAFT = {"preset": "draft"}


@pytest.mark.parametrize("kind", ["speckle_image", "speckle_aperture", "speckle_matrix"])
def test_an_all_zero_region_stays_dark(kind):
    truth = scene()
    truth[:, :14] = 0
    result = solve(simulated(kind, truth, ratio=0.5), DRAFT)
    assert result.image[:, 2:10].mean() < 0.15
    assert result.report["psnr"] > 19


def test_identical_looks_count_once():
    task = simulated("speckle_aperture", looks=1)
    result = solve(changed(task, looks=task["instrument"]["looks"].repeat(5, axis=0)))
    np.testing.assert_array_equal(result.image, solve(task).image)
    assert "identical" in result.report["warnings"][0]


def as_task(kind, stack, **more):
    return radar(stack) if kind == "complex" else detected(np.abs(stack), "amplitude", **more)


@pytest.mark.parametrize("kind", ["complex", "detected"])
@pytest.mark.parametrize("fill", [np.nan, 0])
def test_each_look_has_its_own_footprint(kind, fill):
    looks = fields(np.ones((64, 96)), 4)
    looks[2:, :, :48] = looks[:, :10, 70:] = fill
    looks[:, 40, 20] = np.nan
    result = solve(as_task(kind, looks) | {"reference": np.ones((64, 96))}, QUICK)
    for columns in (np.s_[:42], np.s_[42:48], np.s_[48:54], np.s_[54:]):
        assert np.mean(result.image[10:, columns] ** 2) == pytest.approx(1, rel=0.07)
    for each in (result.image, result.std, result.baseline):
        np.testing.assert_array_equal(each[:10, 70:], fill)
    assert result.report["psnr"] > 10


@pytest.mark.parametrize(
    ("kind", "stated"), [("complex", None), ("detected", None), ("detected", 1)]
)
@pytest.mark.parametrize(("coherence", "independent"), [(0.95, 1.09), (0, 8)])
def test_only_independent_looks_count(kind, stated, coherence, independent):
    flat = np.ones((64, 64))
    looks = fields(coherence * flat, seed=1) + fields((1 - coherence) * flat, 8)
    result = solve(as_task(kind, looks, looks=stated), QUICK)
    assert result.report["looks"] == pytest.approx(independent, rel=0.2)
    assert equivalent_looks(result.image**2) > 100


@pytest.mark.parametrize("kind", ["complex", "detected"])
def test_looks_are_registered_to_the_first(kind):
    power = scene(80, 80) ** 2 + 0.01
    power[40] = 4
    moves = [(0, 0), (5, 0), (-3, 4), (1, -6)]
    looks = fields(power, 4)
    looks = np.stack(
        [x[8 + y : 72 + y, 8 + z : 72 + z] for x, (y, z) in zip(looks, moves, strict=True)]
    )
    result = solve(as_task(kind, looks), QUICK)
    assert result.report["look_shifts"] == [list(each) for each in moves]
    assert np.mean(result.image[32] ** 2) == pytest.approx(4, rel=0.2)


def test_looks_that_show_no_motion_are_not_moved():
    for power in (np.ones((48, 48)), scene(48, 48) ** 2):
        assert not np.any(solve(radar(fields(power, 20)), CLASSICAL).report["look_shifts"])
