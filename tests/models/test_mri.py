import numpy as np
import pytest

import dipserve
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


def small_coils(count, side=48):
    """Two rings of coils that each see little of the head, with a root sum of squares of 1."""
    down, across = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    turns = np.exp(2j * np.pi * np.arange(count) / count)
    places = (turns * np.resize([1, 0.55], count))[:, None, None]
    maps = turns[:, None, None] / (1 + np.abs(across + 1j * down - places) ** 2 / 0.1) ** 1.5
    return maps / np.linalg.norm(maps, axis=0)


@pytest.mark.parametrize("coils", ["small", "correlated", "one distrusted"])
def test_compression_keeps_the_brightness_everywhere(coils):
    truth, rng = head(), np.random.default_rng(0)
    maps = small_coils(32) if coils != "correlated" else coil_maps(truth.shape, 32)
    correlation = 0.9 * (coils == "correlated")
    colouring = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(*[range(32)] * 2)))
    kspace = centred_fft(truth * maps) + np.tensordot(
        0.001 * colouring, complex_normal(rng, 32, 48, 48), 1
    )
    scan = colouring @ complex_normal(rng, 32, 2000)
    scan[1] *= 50 if coils == "one distrusted" else 1
    image = np.abs(solve(mri(kspace, coil_axis=0, noise_scan=scan), CLASSICAL).image)
    inside = head(reach=0.8) > 0
    assert np.quantile(np.abs(image[inside] / truth[inside] - 1), 0.99) < 0.035


def test_sixteen_real_coils_have_their_root_sum_of_squares(test_data):
    kspace = dipserve.read(test_data / "mri" / "sixteen_coils.mat")[:, :, 0]
    truth = np.linalg.norm(
        np.fft.fftshift(np.fft.ifft2(kspace, axes=(0, 1), norm="ortho"), (0, 1)), axis=2
    )
    image = np.abs(solve(mri(kspace, coil_axis=-1), CLASSICAL).image)
    inside = truth > 0.1 * truth.max()
    assert np.quantile(np.abs(image[inside] / truth[inside] - 1), 0.98) < 0.06


def echoes(count=3, noise=0.004):
    """Images that decay and dephase, and their k-space through a ring of coils."""
    down, across = np.meshgrid(*[np.linspace(-1, 1, 48)] * 2, indexing="ij")
    step = np.exp(-0.4 * (1 + across) + 1j * (0.5 + across + down**2))
    images = np.stack([head() * step**n for n in range(count)])
    kspace = centred_fft(images[:, None] * small_coils(8))
    return images, kspace + noise * complex_normal(np.random.default_rng(0), *kspace.shape)


@pytest.mark.parametrize("layout", ["coils first", "parts last", "uncentred"])
def test_the_phase_between_echoes_is_kept(layout):
    images, kspace = echoes()
    fields = {"stack_axis": 0, "coil_axis": 1}
    if layout == "parts last":
        kspace = np.stack([kspace.real, kspace.imag], axis=-1)
    if layout == "uncentred":
        kspace = np.fft.fft2(
            np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace, (2, 3))), (2, 3))
        )
    found = solve(mri(kspace, centered=layout != "uncentred", **fields), CLASSICAL).image
    errors = np.angle(found[1:] * found[0].conj() * (images[1:] * images[0].conj()).conj())
    assert np.sqrt(np.mean(errors[:, head(reach=0.8) > 0] ** 2, axis=1)).max() < 0.02


def test_items_through_other_coils_stay_independent():
    first = echoes(1)[1][0]
    other = centred_fft(head() * coil_maps((48, 48), 8))
    series = solve(mri(np.stack([first, other]), stack_axis=0, coil_axis=1), CLASSICAL).image
    np.testing.assert_array_equal(series[1], solve(mri(other, coil_axis=0), CLASSICAL).image)


def test_a_small_calibration_scan_still_fixes_the_phase():
    images, kspace = echoes(2)
    small = lines(48, step=48, centre=10) * kspace[0]
    first, second = (solve(mri(k, coil_axis=0, calibration=small), CLASSICAL).image for k in kspace)
    errors = np.angle(second * first.conj() * (images[1] * images[0].conj()).conj())
    assert np.sqrt(np.mean(errors[head(reach=0.8) > 0] ** 2)) < 0.02


@pytest.mark.parametrize(
    ("field", "coils", "beside"),
    [
        ("calibration", 4, "maps"),
        ("calibration", 1, None),
        ("noise_scan", 1, None),
        ("phase_reference", 4, "real"),
        ("line_axis", 4, None),
    ],
)
def test_a_field_without_effect_is_refused(field, coils, beside):
    kspace = centred_fft(head() * coil_maps((48, 48), coils))
    values = {"real": True, "line_axis": 1}
    fields = {name: values.get(name, kspace) for name in (field, beside) if name}
    with pytest.raises(TaskError, match=f"{field}.*has no effect"):
        solve(mri(kspace, coil_axis=0, **fields))


@pytest.mark.parametrize("mask", [lines(48)[:, 0], np.ones(48)], ids=["of its rows", "of all"])
def test_a_mask_leaves_an_undersampled_square_scan_as_it_is(mask):
    task = mri(lines(48) * centred_fft(head() * coil_maps((48, 48), 4)), coil_axis=0)
    plain, masked = solve(task, CLASSICAL), solve(changed(task, mask=mask), CLASSICAL)
    np.testing.assert_array_equal(masked.image, plain.image)


def test_a_scan_that_stopped_before_its_centre_is_refused():
    with pytest.raises(TaskError, match="no sample within 4 steps of its centre"):
        solve(mri(centred_fft(head()) * (np.arange(48) < 18)[:, None]))


def test_a_crop_larger_than_the_image_is_refused():
    with pytest.raises(TaskError, match="crop"):
        solve(mri(centred_fft(head()), crop=[48, 50]))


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
