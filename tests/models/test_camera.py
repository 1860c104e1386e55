"""Pictures and blurs as labs really have them give what clean ones give."""

import numpy as np
import pytest
from scipy import ndimage, signal

from dipserve_models.instruments.camera.psf import clean_psf
from dipserve_models.simulation import sample_image
from dipserve_models.task import TaskError
from tests.models.helpers import CLASSICAL, QUICK, camera, psnr, scene, solve

WIDE = sample_image(128)[14:114, 20:120]
TRUTH = WIDE[10:-10, 10:-10]


def gaussian(side, width, shift=(0, 0)):
    return ndimage.gaussian_filter(np.roll(np.pad([[1.0]], side // 2), shift, (0, 1)), width)


def shake():
    """A lopsided streak, as from a shaking hand."""
    path = np.zeros((21, 21))
    steps = np.linspace(0, 1, 200)
    np.add.at(path, ((4 + 12 * steps**2).astype(int), (3 + 14 * steps).astype(int)), 1 + steps)
    return ndimage.gaussian_filter(path, 0.5) / path.sum()


def noisy(picture, sigma=0.01):
    return picture + sigma * np.random.default_rng(0).standard_normal(picture.shape)


def blurred(psf):
    """The scene goes on beyond the picture."""
    return noisy(signal.convolve(WIDE, np.pad(psf, (21 - len(psf)) // 2), "valid"))


@pytest.mark.parametrize(
    ("psf", "floor"),
    [(shake(), 23.6), (gaussian(15, 1.2, (3, -2)), 26.35)],
    ids=["shake", "off centre"],
)
@pytest.mark.parametrize("method", [CLASSICAL, QUICK])
def test_a_lopsided_blur_of_a_scene_that_goes_on_is_undone(psf, floor, method):
    image = solve(camera(blurred(psf), psf=psf), method).image
    assert psnr(image, TRUTH) > floor - (method is CLASSICAL)


def with_background(psf):
    counts = 3000 * np.pad(psf, 9) / psf.max()
    return np.rint(noisy(counts + 100, 3)).astype(np.uint16)


SAVED = {
    "with a camera's offset and noise": with_background,
    "with an offset alone": lambda psf: np.pad(psf, 9) + 0.01,
    "in the corner": lambda psf: np.fft.ifftshift(np.pad(psf, [(33, 32), (33, 32)])),
    "in the corner, with an offset": lambda psf: np.fft.ifftshift(with_background(psf)),
    "larger than the picture": lambda psf: np.pad(psf, 60),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_measured_psf_gives_what_the_clean_one_gives(saved):
    psf = gaussian(15, 1.5)
    clean, found = (
        solve(camera(blurred(psf), psf=each), CLASSICAL) for each in (psf, SAVED[saved](psf))
    )
    assert psnr(found.image, TRUTH) > psnr(clean.image, TRUTH) - 0.1


CLEAN = {
    "box": np.ones((9, 9)),
    "disc": (np.hypot(*np.mgrid[-7:8, -7:8]) < 7.2) * 1.0,
    "cut short": np.exp(-(np.hypot(*np.mgrid[-4:5, -4:5]) ** 2) / 18),
    "with wide wings": 1 / (1 + np.hypot(*np.mgrid[-15:16, -15:16]) ** 2),
    "one-sided": np.outer(*[0.5 ** np.arange(9)] * 2),
    "a line": np.ones((1, 31)),
    "a shake": shake(),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_psf_is_left_as_it_is(name):
    np.testing.assert_allclose(clean_psf(CLEAN[name]), CLEAN[name] / CLEAN[name].sum(), atol=1e-7)


def test_a_psf_that_the_picture_contradicts_fails():
    with pytest.raises(TaskError, match=r"cannot explain.*psf"):
        solve(camera(noisy(TRUTH, 0.002), psf=gaussian(31, 4.0)))


@pytest.mark.parametrize("psf", [gaussian(9, 1.2), None], ids=["blurred", "sharp"])
def test_hot_and_dead_pixels_are_left_out_and_counted_while_stars_stay(psf):
    stars = np.zeros(TRUTH.shape)
    stars[[9, 40, 70], [60, 8, 45]] = 4
    light = signal.convolve(
        np.pad(TRUTH + stars, 4, "symmetric"), gaussian(9, 0.01) if psf is None else psf, "valid"
    )
    picture = np.rint(200 + 700 * noisy(light))
    fields = {} if psf is None else {"psf": psf}
    faulty = picture.copy()
    faulty[[3, 20, 20, 55, 79], [30, 70, 71, 20, 5]], faulty[12, 70] = 4095, 0
    clean, found = (solve(camera(each, **fields), QUICK) for each in (picture, faulty))
    assert (clean.report["noise"]["outliers"], found.report["noise"]["outliers"]) == (0, 6)
    assert psnr(found.image / 700, clean.image / 700) > 42
    assert found.image[stars > 0].min() > 0.9 * picture[stars > 0].min()


def test_saturation_is_counted_and_does_not_spoil_the_rest():
    psf, ceiling = gaussian(9, 1.2), 0.7
    picture = blurred(psf)
    dim = ndimage.maximum_filter(TRUTH, 3) < 0.65
    whole, clipped = (
        solve(camera(each, psf=psf), QUICK) for each in (picture, picture.clip(max=ceiling))
    )
    assert clipped.report["noise"]["saturated"] == np.sum(picture >= ceiling) > 900
    assert clipped.report["sigma"] == pytest.approx(0.01, rel=0.1)
    assert psnr(clipped.image[dim], TRUTH[dim]) > psnr(whole.image[dim], TRUTH[dim]) - 0.5


def test_a_drawing_with_no_noise_stays_as_it_is():
    drawing = np.round(4 * ndimage.gaussian_filter(scene(64, 64), 2)) * 60
    np.testing.assert_allclose(solve(camera(drawing), QUICK).image, drawing, atol=0.5)


def test_an_offset_above_the_picture_is_refused():
    with pytest.raises(TaskError, match=r"noise.offset.*darker than no light"):
        solve({**camera(noisy(TRUTH)), "noise": {"alpha": 0.1, "offset": 5}})


@pytest.mark.parametrize("nonnegative", [True, False])
def test_a_result_is_nonnegative_as_stated(nonnegative):
    picture = noisy(np.maximum(TRUTH - 0.4, 0), 0.1)
    image = solve(camera(picture, nonnegative=nonnegative), QUICK).image
    assert (image.min() > -1e-6) == nonnegative
