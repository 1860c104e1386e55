import io
import json

import h5py
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import loadmat

from dipserve_models.simulation import sample_image
from dipserve_models.task import Reconstruction
from dipserve_store.formats import encode_array, encode_result, mat5_writing, png_writing, slabs

rng = np.random.default_rng(0)
REPORT = {"misfit": None, "sigma": 1e-7, "warnings": ["σ is a guess"]}
OPEN = {"npz": np.load, "h5": h5py.File, "mat": loadmat}


@pytest.mark.parametrize("format", ["npy", "tiff", "npz", "h5", "mat"])
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(17, 20), (3, 17, 20), (1, 17, 20), (17, 20, 3)])
def test_a_result_is_read_back_exactly(shape, dtype, format, tmp_path, load):
    field = 1e-6 * rng.standard_normal((*shape, 2)) @ [1, 1j]
    image = (field if "complex" in dtype else field.real).astype(dtype)
    result = Reconstruction(image, abs(image), 2 * image, REPORT)
    path = tmp_path / f"result.{format}"
    path.write_bytes(encode_result(result, format, "baseline"))
    if format in OPEN:
        saved = OPEN[format](path)
        for name in ("image", "std", "baseline"):
            assert_array_equal(saved[name][()], getattr(result, name), strict=True)
        assert json.loads(np.asarray(saved["report"]).item()) == REPORT
    else:
        read = np.load if format == "npy" else tifffile.imread
        assert_array_equal(read(path), result.baseline, strict=True)
    ours = load(path)
    assert_array_equal(ours.get("baseline", ours.get("data")), result.baseline, strict=True)


def png(array):
    return np.asarray(Image.open(io.BytesIO(encode_array(array, "png"))))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (100, 60_000), (40, -80)])
def test_an_ordinary_picture_is_shown_whole_in_any_units(scale, offset):
    picture = sample_image(128)
    expected = 255 * (picture - picture.min()) / np.ptp(picture)
    assert abs(png(scale * picture + offset) - expected).max() <= 0.51


def test_complex_values_show_their_magnitude():
    picture = sample_image(32)
    assert_array_equal(png(picture * 1j ** rng.integers(4, size=picture.shape)), png(picture))


def test_bright_targets_do_not_blacken_the_scene():
    scene = sample_image(128)
    scene[::20, ::20] = 1e4
    assert np.median(png(scene)) > 80


def test_a_few_points_on_black_keep_their_brightnesses():
    scene = np.zeros((64, 64))
    scene[3, :3] = 1, 2, 5
    assert list(png(scene)[3, :4]) == [51, 102, 255, 0]


def test_a_stack_is_a_montage_on_one_scale():
    picture = sample_image(32)
    sheet = png(np.stack([picture, picture / 2, picture]))
    assert sheet.shape == (66, 66)
    assert sheet[:32, 34:].mean() == pytest.approx(sheet[34:, :32].mean() / 2, rel=0.05)
    assert png(rng.random((2, 16, 20, 3))).shape == (16, 42, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, -3, 1e30, np.nan, np.inf])
def test_a_flat_result_has_a_preview(value):
    assert np.ptp(png(np.full((16, 16), value))) == 0


@pytest.fixture
def small_slabs(monkeypatch):
    """As if the tests' arrays were large."""

    def of(size):
        for module in (slabs, mat5_writing, png_writing):
            monkeypatch.setattr(module, "SLAB_BYTES", size)

    return of


@pytest.mark.parametrize("slab_bytes", [100, 700, 6000])
@pytest.mark.parametrize("shape", [(37, 50), (5, 17, 21), (4, 17, 19, 3)])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_result_written_in_slabs_is_the_same(shape, dtype, slab_bytes, small_slabs):
    field = rng.standard_normal((*shape, 2)) @ [1, 1j]
    image = (field if "complex" in dtype else field.real).astype(dtype)
    result, whole = Reconstruction(image, abs(image), 2 * image, REPORT), png(image)
    small_slabs(slab_bytes)
    for format, read in OPEN.items():
        saved = read(io.BytesIO(encode_result(result, format)))
        assert_array_equal(saved["image"][()], image, strict=True)
    assert_array_equal(tifffile.imread(io.BytesIO(encode_array(image, "tiff"))), image)
    assert abs(png(image).astype(int) - whole).max() <= 2
