"""Compressive cameras, diffraction and ordinary cameras."""

import numpy as np
import pytest
from scipy.linalg import hadamard

from dipserve_models.task import TaskError
from tests.models.helpers import CLASSICAL, changed, relative_error, scene, simulated, solve

DRAFT = {"preset": "draft"}


@pytest.mark.parametrize("patterns", ["zero-one", "hadamard"])
def test_real_patterns_work_as_well_as_orthonormal_rows(patterns):
    truth, rng = scene(32, 32), np.random.default_rng(0)
    task = simulated("compressed_sensing", truth, block=0, ratio=0.3, sigma=0.0)
    if patterns == "hadamard":
        matrix = hadamard(1024)[:307, rng.permutation(1024)].astype(np.int8)
    else:
        matrix = rng.random((307, 1024)) < 0.5
    own = changed(task, matrix=matrix, measurements=matrix @ truth.ravel())
    assert solve(own, DRAFT).report["psnr"] > solve(task, DRAFT).report["psnr"] - 1


def test_a_matrix_made_for_columns_gives_the_same_upright_image():
    task = simulated("compressed_sensing", scene(30, 41), block=8)
    by_columns = task["instrument"]["matrix"].reshape(-1, 8, 8).swapaxes(1, 2).reshape(-1, 64)
    image = solve(changed(task, matrix=by_columns, order="F"), CLASSICAL).image
    assert relative_error(image, solve(task, CLASSICAL).image) < 0.01


def counted_photons():
    task = simulated("phase_retrieval", 30 * scene(), sigma=0.0, masks=4)
    counts = np.random.default_rng(0).poisson(task["instrument"]["measurements"] ** 2)
    return {
        **changed(task, measurements=counts.astype(np.uint16), quantity="intensity"),
        "noise": {},
    }


@pytest.mark.parametrize("mark", [np.nan, 65535, "valid"])
def test_detector_gaps_are_left_out_of_fit_scale_and_noise(mark):
    task = counted_photons()
    counts, valid = task["instrument"]["measurements"], np.ones((40, 40), bool)
    valid[10:12] = valid[:, 25] = False
    if mark == "valid":
        holed = changed(task, measurements=np.where(valid, counts, 9999), valid=valid)
    else:
        holed = changed(task, measurements=np.where(valid, counts, mark))
    report = solve(holed).report
    assert report["alpha"] == pytest.approx(1, rel=0.15)
    assert report["psnr"] > solve(task).report["psnr"] - 1


def test_gaussian_noise_on_intensities_is_recognised():
    task = simulated("phase_retrieval", sigma=0.0)
    clean = task["instrument"]["measurements"] ** 2
    noisy = clean + 0.05 * np.random.default_rng(0).standard_normal(clean.shape)
    report = solve({**changed(task, measurements=noisy, quantity="intensity"), "noise": {}}).report
    assert report["sigma"] == pytest.approx(0.05, rel=0.3)
    assert report["psnr"] > 30


def test_a_complex_object_is_scored_up_to_its_global_phase():
    truth = (0.3 + scene()) * np.exp(1j * (2 + 2 * scene().T))
    result = solve(simulated("phase_retrieval", truth, masks=4, sigma=0.01))
    assert relative_error(result.image, truth) > 0.5
    assert result.report["psnr"] > 35


def test_colour_is_inpainted_and_an_offset_changes_nothing():
    truth = np.dstack([scene(), scene() ** 2, 1 - scene()])
    valid = np.random.default_rng(0).random((40, 40)) < 0.6
    task = simulated("camera", truth, blur=0, sigma=0.01)
    task = changed(
        task, image=np.where(valid[..., None], task["instrument"]["image"], 9), valid=valid
    )
    result = solve(task, DRAFT)
    assert result.report["psnr"] > 26
    lifted = solve(changed(task, image=task["instrument"]["image"] + 1e7), DRAFT)
    assert relative_error(lifted.image - 1e7, result.image) < 0.01


def test_super_resolution_enlarges_the_picture():
    task = simulated("camera", blur=0, downsample=2, sigma=0.002)
    repeated = task["instrument"]["image"].repeat(2, 0).repeat(2, 1)
    image = solve(task, DRAFT).image
    assert relative_error(image, scene()) < 0.85 * relative_error(repeated, scene())


@pytest.mark.parametrize(
    ("kind", "field", "value", "message"),
    [
        ("camera", "image", np.nan, "no finite value"),
        ("camera", "psf", 0.0, "zero everywhere"),
        ("compressed_sensing", "matrix", np.inf, "NaN or infinity"),
        ("mri", "mask", 0, "marked as measured"),
    ],
)
def test_useless_data_is_named(kind, field, value, message):
    task = simulated(kind)
    with pytest.raises(TaskError, match=message):
        solve(changed(task, **{field: np.full(task["instrument"][field].shape, value)}))
