"""Speckle data is checked against its model, and results carry error bars."""

import numpy as np
import pytest
from skimage import data

from dipserve_models.loop import Command, Observer
from dipserve_models.task import TaskError
from tests.models.helpers import (
    CLASSICAL,
    changed,
    scene,
    simulated,
    solve,
)
from tests.models.speckle_scenes import (
    band,
    detected,
    fields,
    radar,
    speckle,
    through,
)

KINDS = ["speckle_image", "speckle_aperture", "speckle_matrix"]


class Impatient(Observer):
    def command(self):
        return Command.FINISH


@pytest.mark.parametrize("kind", KINDS)
def test_a_sigma_above_the_datas_spread_is_refused(kind):
    with pytest.raises(TaskError, match=r"noise\.sigma"):
        solve(simulated(kind) | {"noise": {"sigma": 12.75}}, CLASSICAL)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sigma", [0.0, 0.1, 5.0])
def test_no_good_job_is_refused_however_noisy_or_flat(kind, sigma):
    star = np.full((24, 24), 1e-3)
    star[5, 7] = 1
    grainy = np.random.default_rng(0).random((24, 32))
    for truth in (scene(32, 24), np.ones((16, 16)), star, grainy):
        for looks in (1, 200):
            task = simulated(kind, truth, sigma=sigma, looks=looks)
            assert np.isfinite(solve(task, CLASSICAL).image).all()


@pytest.mark.parametrize("fault", ["unrelated", "rows", "columns"])
def test_a_wrong_matrix_is_refused(fault):
    task = simulated("speckle_matrix", scene(32, 48), looks=100)
    matrix = task["instrument"]["matrix"]
    wrong = {
        "unrelated": np.random.default_rng(1).standard_normal(matrix.shape),
        "rows": matrix[::-1],
        "columns": matrix.reshape(-1, 32, 48).swapaxes(1, 2).reshape(matrix.shape),
    }
    with pytest.raises(TaskError, match="column-major" if fault == "columns" else "no scene"):
        solve(changed(task, matrix=wrong[fault]), CLASSICAL)


@pytest.mark.parametrize("fault", ["uncentred", "turned", "narrow", "wide", "none in the data"])
def test_a_wrong_aperture_is_refused(fault):
    def box(down, across):
        return np.fft.fftshift(np.outer(band(64, down), band(64, across)))

    true = box(1.1, 1.1) if fault == "none in the data" else box(0.5, 0.85)
    looks = through(np.fft.ifftshift(true), fields(scene(64, 64) ** 2))
    wrong = {"uncentred": np.fft.ifftshift(true), "turned": true.T, "wide": box(1.1, 1.1)}
    with pytest.raises(TaskError, match=r"instrument\.aperture"):
        solve(radar(looks, aperture=wrong.get(fault, box(0.3, 0.5))), CLASSICAL)


def test_looks_that_the_speckle_contradicts_are_reported():
    report = solve(detected(speckle(scene() ** 2), looks=20), CLASSICAL).report
    assert "looks in each image, not of 20" in report["warnings"][0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("how", ["standard", "classical", "paper", "no step"])
def test_error_bars_have_the_size_of_the_error(kind, how):
    task = simulated(kind, data.coins()[:96:2, :96:2] / 255)
    method = {"classical": CLASSICAL, "paper": {"preset": "paper", "steps": 2}}
    observer = Impatient() if how == "no step" else None
    result = solve(task, method.get(how, {"kind": "nonlocal"}), observer=observer)
    error = np.abs(result.image - task["reference"])
    assert 0.8 < np.mean(error < 1.64 * result.std) < 0.98
    assert abs(10 * np.log10(np.mean(result.std**2) / np.mean(error**2))) < 2.5
