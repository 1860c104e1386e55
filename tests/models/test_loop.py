"""What every method promises through the loop."""

import json

import numpy as np
import pytest
import torch

from dipserve_models.loop import Command, Suspended
from dipserve_models.priors import denoiser
from dipserve_models.priors.networks import training
from dipserve_models.state import State
from dipserve_models.task import INSTRUMENTS
from tests.models.helpers import (
    CLASSICAL,
    SHORT,
    Recorder,
    changed,
    relative_error,
    scene,
    simulated,
    solve,
)

DRAFT = {"preset": "draft"}


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_a_draft_beats_the_baseline_and_its_error_bars_mean_something(kind):
    task, recorder = simulated(kind, scene(48, 48)), Recorder()
    result = solve(task, DRAFT, observer=recorder)
    error = np.abs(result.image - task["reference"])
    assert result.report["psnr"] > result.report["baseline_psnr"]
    assert 0.7 < np.mean(error < 1.64 * result.std) < 0.995
    if kind != "speckle_matrix":  # There, dark regions are less certain than edges.
        assert result.std[error > np.quantile(error, 0.9)].mean() > 1.05 * result.std.mean()
    assert 10 <= len(recorder.samples) <= 20
    assert recorder.history[-1].step == recorder.history[-1].total
    assert json.loads(json.dumps(result.report, allow_nan=False))["warnings"] == []


RESUMED = [
    ("compressed_sensing", {"preset": "draft", "steps": 14}, 8),
    ("mri", {"preset": "paper", "steps": 3, "burn_in": 1}, 2),
    ("speckle_aperture", {"steps": 8}, 4),
    (
        "speckle_matrix",
        {"preset": "best", "steps": 5, "networks": 1, "inverse": "newton_schulz"},
        2,
    ),
    ("speckle_matrix", {"preset": "paper", "steps": 200}, 150),
]


@pytest.mark.parametrize(("kind", "method", "stop"), RESUMED)
def test_an_interrupted_run_equals_an_uninterrupted_one(kind, method, stop):
    task, recorder = simulated(kind, scene(21, 24)), Recorder(Command.SUSPEND, stop)
    with pytest.raises(Suspended):
        solve(task, method, observer=recorder)
    state = State.from_bytes(recorder.saved)
    resumed, whole = solve(task, method, resume=state), solve(task, method)
    assert state.step == stop
    assert not np.array_equal(whole.image, whole.baseline)
    np.testing.assert_array_equal(resumed.image, whole.image)
    np.testing.assert_array_equal(resumed.std, whole.std)


@pytest.mark.parametrize("kind", ["camera", "phase_retrieval", "speckle_aperture"])
def test_a_run_can_be_abandoned_before_its_first_step(kind):
    class Impatient(Recorder):
        def heartbeat(self):
            raise KeyboardInterrupt

    observer = Impatient()
    with pytest.raises(KeyboardInterrupt):
        solve(simulated(kind), observer=observer)
    assert observer.history == []


def test_the_seed_changes_the_result_and_the_reference_does_not():
    task = simulated("mri")
    image = solve(task).image
    assert not np.array_equal(solve({**task, "seed": 1}).image, image)
    np.testing.assert_array_equal(solve({**task, "reference": 1 - scene()}).image, image)


@pytest.mark.parametrize("kind", ["camera", "speckle_image"])
@pytest.mark.parametrize("steps", [0, 2])
def test_finishing_early_keeps_the_estimate_so_far(kind, steps):
    task = simulated(kind)
    result = solve(task, observer=Recorder(Command.FINISH, steps))
    report, error = result.report, np.abs(result.image - task["reference"])
    assert 0.7 < report["expected_rmse"] / np.sqrt(np.mean(error**2)) < 3
    assert report["steps"] == steps
    assert report["psnr"] > report["baseline_psnr"] - 1
    assert "Finished early" in report["warnings"][-1]


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_scaled_data_gives_the_scaled_image(kind):
    task = simulated(kind, scene(33, 47))
    field, image = INSTRUMENTS[kind].measurement_field(), solve(task).image
    for scale in (1e-7, 5e12):
        scaled = changed(task, **{field: scale * task["instrument"][field]})
        scaled["noise"] = {name: scale * value for name, value in task.get("noise", {}).items()}
        assert relative_error(solve(scaled).image / scale, image) < 0.01


@pytest.mark.parametrize(
    "kind", ["compressed_sensing", "mri", "phase_retrieval", "speckle_aperture"]
)
@pytest.mark.parametrize("shape", [(16, 16), (16, 400)])
def test_small_and_narrow_images_work(kind, shape):
    result = solve(simulated(kind, scene(*shape), block=8))
    assert result.image.shape == result.std.shape == shape
    assert result.report["psnr"] > 17


@pytest.mark.parametrize("kind", ["compressed_sensing", "mri", "phase_retrieval", "camera"])
def test_sigma_is_estimated_and_a_wrong_one_is_reported(kind):
    task = simulated(kind, scene(64, 64), sigma=0.05, ratio=0.4)
    report = solve({**task, "noise": {}}, CLASSICAL).report
    assert report["sigma_estimated"]
    assert report["sigma"] == pytest.approx(0.05, rel=0.35)
    for sigma, warning in ((0.005, "does not explain the data"), (0.5, "contradicts sigma")):
        result = solve({**task, "noise": {"sigma": sigma}})
        assert np.isfinite(result.image).all()
        assert (kind == "compressed_sensing" and sigma < 0.05) or warning in result.report[
            "warnings"
        ][0]


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_nan_is_not_measured(kind):
    task, field = simulated(kind), INSTRUMENTS[kind].measurement_field()
    holed = task["instrument"][field].copy()
    holed.flat[[3, 50, 333]] = np.nan
    whole, report = solve(task).report, solve(changed(task, **{field: holed})).report
    assert report["missing_measurements"] == 3
    assert report["psnr"] > whole["psnr"] - 0.7


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_a_flat_scene_comes_out_flat(kind):
    result = solve(simulated(kind, np.full((24, 24), 0.5), sigma=0.0, block=8))
    assert np.abs(result.image - 0.5).mean() < (0.1 if kind.startswith("speckle") else 0.01)


def test_weight_noise_follows_the_injection_rule():
    def injected(injection, sigma=0.04):
        task, recorder = simulated("compressed_sensing", sigma=0.04), Recorder()
        solve(
            {**task, "noise": {"sigma": sigma}},
            {**SHORT, "injection": injection},
            observer=recorder,
        )
        return max(progress.injected_noise for progress in recorder.history)

    assert injected("none") == 0 < injected("constant")
    assert injected("adaptive", sigma=0.001) < 1e-3 * injected("adaptive", sigma=0.08)


@pytest.mark.parametrize("kind", ["compressed_sensing", "mri", "phase_retrieval"])
def test_the_misfit_ends_near_its_target(kind):
    report = solve(simulated(kind, scene(66, 66)), {"preset": "draft"}).report
    assert report["misfit"] == pytest.approx(report["misfit_target"], abs=0.15)


def test_bfloat16_convolutions_give_the_same_quality(monkeypatch):
    task, method = simulated("camera", scene(24, 24)), {"preset": "draft", "steps": 10}
    scores = []
    for dtype in (torch.float32, torch.bfloat16):
        for module in (denoiser, training):
            monkeypatch.setattr(module, "convolution_dtype", lambda _, dtype=dtype: dtype)
        scores.append(solve(task, method).report["psnr"])
    assert 0 < abs(scores[0] - scores[1]) < 0.2


def test_a_series_is_its_items_stacked_on_a_common_scale():
    task = simulated("camera", scene(20, 24))
    frames = np.stack([task["instrument"]["image"], 10 * task["instrument"]["image"]], axis=-1)
    series = {"instrument": changed(task, image=frames, stack_axis=-1)["instrument"]}
    result = solve(series, CLASSICAL)
    assert result.image.shape == (2, 20, 24)
    assert relative_error(result.image[1], 10 * result.image[0]) < 1e-3


def test_the_report_lists_what_ran():
    def stages(kind):
        report = solve(simulated("mri"), {"kind": kind, **SHORT}).report
        assert 0 < sum(each["seconds"] for each in report["stages"]) <= report["seconds"]
        return {each["name"] for each in report["stages"]}

    assert stages("asgld") - stages("nonlocal") == {"networks"}
    assert {"classical", "patch_groups"} < stages("nonlocal")


def test_a_checkpoint_of_another_solver_version_starts_again():
    task, stale = simulated("camera"), State(3, {"mean": torch.ones(1)}, {"seconds": 1.0})
    np.testing.assert_array_equal(solve(task, resume=stale).image, solve(task).image)
