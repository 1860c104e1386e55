import numpy as np
import pytest

from dipserve_models.instruments.mri.physics import coil_maps
from dipserve_models.task import TaskError
from tests.models.helpers import (
    CLASSICAL,
    SHORT,
    centred_fft,
    changed,
    complex_normal,
    problem_of,
    relative_error,
    scene,
    simulated,
    solve,
)


def mri(kspace, reference=None, **fields):
    return {"instrument": {"kind": "mri", "kspace": kspace, **fields}, "reference": reference}


def head(height=48, width=48, reach=0.9):
    down, across = np.meshgrid(*(np.linspace(-1, 1, n) for n in (height, width)), indexing="ij")
    return (0.3 + scene(height, width)) * (np.hypot(down, across) < reach)


def lines(height, step=2, centre=20):
    mask = np.zeros((height, 1), bool)
    mask[::step] = mask[(height - centre) // 2 : (height + centre) // 2] = True
    return mask


@pytest.mark.parametrize("shape", [(31, 33), (30, 34)])
def test_an_off_centre_point_keeps_its_place_and_phase(shape):
    point = np.zeros(shape, complex)
    point[5, 22] = np.exp(0.7j)
    image = solve(mri(centred_fft(point))).image
    assert np.unravel_index(np.abs(image).argmax(), shape) == (5, 22)
    assert np.abs(image - point).max() < 0.02


@pytest.mark.parametrize("centered", [True, False])
def test_the_wrong_centring_is_named(centered):
    kspace = simulated("mri")["instrument"]["kspace"]
    with pytest.raises(TaskError, match="centered"):
        solve(mri(np.fft.ifftshift(kspace) if centered else kspace, centered=centered))


def test_one_coil_and_four_give_the_same_brightness():
    truth = head()
    one = solve(mri(centred_fft(truth)), CLASSICAL).image
    four = solve(mri(centred_fft(truth * coil_maps(truth.shape, 4)), coil_axis=0), CLASSICAL).image
    assert np.abs(four).sum() == pytest.approx(np.abs(one).sum(), rel=0.02)
    assert relative_error(np.abs(four), truth) < 0.03


@pytest.mark.parametrize("given", ["nothing", "maps", "noise_scan"])
def test_correlated_coils_do_as_well_as_whitened_ones(given):
    truth, rng = head(128, 128), np.random.default_rng(0)
    colouring = 0.01 * np.diag([1, 1, 1, 10]) @ np.linalg.cholesky(0.5 + 0.5 * np.eye(4))
    maps = coil_maps(truth.shape, 4)
    noise = np.tensordot(colouring, complex_normal(rng, 4, 128, 128), 1)
    kspace = lines(128) * (centred_fft(truth * maps) + noise)

    def error(mixing):
        """Without maps, the image has the brightness of the coils as sent, which is undone."""
        seen = np.tensordot(mixing, maps, 1)
        scan = complex_normal(rng, 500, 4) @ (mixing @ colouring).T
        fields = {"nothing": {}, "maps": {"maps": seen}, "noise_scan": {"noise_scan": scan}}[given]
        image = solve(mri(np.tensordot(mixing, kspace, 1), coil_axis=0, **fields)).image
        strength = 1 if given == "maps" else np.linalg.norm(seen, axis=0)
        return relative_error(np.abs(image) / strength, truth)

    assert 20 * np.log10(error(np.eye(4)) / error(np.linalg.inv(colouring))) < 0.5


def test_many_coils_are_compressed_without_loss():
    truth = head()
    kspace = lines(48) * centred_fft(truth * coil_maps(truth.shape, 20))
    assert solve(mri(np.moveaxis(kspace, 0, -1), truth, coil_axis=-1)).report["psnr"] > 32


def test_coils_without_a_calibration_region_are_refused():
    kspace = lines(48, centre=0) * centred_fft(head() * coil_maps((48, 48), 4))
    with pytest.raises(TaskError, match="Give maps"):
        solve(mri(kspace, coil_axis=0))


@pytest.mark.parametrize("real", [False, True])
def test_maps_come_from_a_reference_scan_with_another_contrast_and_phase(real):
    truth, maps = head(), coil_maps((48, 48), 8)
    other = 1e3 * (truth > 0) * (1.5 - truth) * np.exp(2j * np.linspace(-1, 1, 48))
    reference = lines(48, step=48, centre=24) * centred_fft(other * maps)
    kspace = lines(48, centre=0) * centred_fft(truth * maps)
    image = solve(mri(kspace, coil_axis=0, calibration=reference, real=real)).image
    assert relative_error(np.abs(image), truth) < 0.03


def test_a_third_axis_must_be_explained():
    with pytest.raises(TaskError, match=r"coil_axis.*stack_axis"):
        solve(mri(np.ones((4, 20, 20), complex)))


def test_a_head_larger_than_the_field_of_view_folds_as_in_the_full_scan():
    coils = head(80, 48, reach=0.95) * coil_maps((80, 48), 8)
    folded = coils[:, 8:72].copy()
    folded[:, :8] += coils[:, 72:]
    folded[:, -8:] += coils[:, :8]
    kspace = lines(64, centre=24) * centred_fft(folded)
    image = solve(mri(kspace, coil_axis=0)).image
    assert relative_error(np.abs(image), np.linalg.norm(folded, axis=0)) < 0.06


def test_a_head_that_fits_gets_one_set_of_maps():
    kspace = lines(96) * centred_fft(head(96, 96) * coil_maps((96, 96), 4))
    assert len(problem_of(mri(kspace, coil_axis=0)).rough) == 2  # Real and imaginary parts.


def test_zero_padding_is_no_measurement_even_under_a_mask():
    truth, rng = head(), np.random.default_rng(0)
    kspace = centred_fft(truth * coil_maps(truth.shape, 4)) + 0.03 * complex_normal(rng, 4, 48, 48)
    kspace[..., :8] = kspace[..., -8:] = 0
    task = mri(kspace, truth, coil_axis=0)
    plain, masked = solve(task), solve(changed(task, mask=np.ones(48)))
    np.testing.assert_array_equal(masked.image, plain.image)
    assert plain.report["sigma"] == pytest.approx(0.03, rel=0.3)
    assert plain.report["psnr"] > 28


def test_integer_parts_near_the_limit_keep_their_phase():
    truth = head(32, 32) * np.exp(1j)
    kspace = centred_fft(truth)
    scale = 30_000 / np.abs(kspace).max()
    parts = np.rint(scale * np.stack([kspace.real, kspace.imag], axis=-1)).astype(">i2")
    image = solve({**mri(parts), "noise": {"sigma": 0}}, SHORT).image
    assert relative_error(image, scale * truth) < 0.01
