import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import dipserve
from dipserve_store.formats.preview import window

NOT_READ = (".md", ".hdr", ".czi", ".dat", ".lif", ".map", ".nd2", ".zip")
"""Notes, the other halves of BART's pairs, and makers' formats that have no reader."""


def test_every_file_is_read(test_data, load):
    paths = [path for path in test_data.rglob("*.*") if path.suffix not in NOT_READ]
    assert len(paths) > 100
    for path in paths:
        arrays = [dipserve.read(path)] if path.suffix == ".cfl" else load(path).values()
        assert any(np.ptp(np.abs(array * 1.0)) > 0 for array in arrays), path


@pytest.mark.parametrize(
    ("ref", "shape", "dtype"),
    [
        ("mri/espirit_full.cfl", (1, 230, 180, 8), "complex64"),
        ("mri/espirit_full.hdr", (1, 230, 180, 8), "complex64"),
        ("mri/ismrmrd_grappa2_1rep.h5#kspace", (4, 256, 256), "complex64"),
        ("sar/SanAnd_138.h5#/science/LSAR/SLC/swaths/frequencyA/HH", (150, 400), "complex64"),
        ("formats/matlab_v7.3_setup_sc_axial.mat#kcart", (4096, 2), "float64"),
        ("formats/imagej_stack16.tif", (5, 512, 512), "uint16"),
        ("formats/anatomical.nii", (33, 41, 25), "int16"),
    ],
)
def test_shapes(test_data, ref, shape, dtype):
    array = dipserve.read(f"{test_data}/{ref}")
    assert (array.shape, array.dtype) == (shape, dtype)


def test_matlab_wrote_the_same_array_in_both_versions(test_data):
    old, new = (dipserve.read(test_data / f"formats/matlab_v{v}_complex.mat") for v in (7, 7.3))
    assert old.shape == (1, 7) and old.imag.any()
    assert_array_equal(old, new, strict=True)


@pytest.mark.parametrize("name", ["Parrots.tif", "foreman.tif", "lena256.tif"])
def test_palette_tiffs_give_grey_levels(test_data, name):
    with Image.open(test_data / "set11" / name) as picture:
        assert_array_equal(dipserve.read(test_data / "set11" / name), picture.convert("L"))


def test_the_ismrmrd_scan_has_its_142_lines(test_data):
    kspace = dipserve.read(f"{test_data}/mri/ismrmrd_grappa2_1rep.h5#kspace")
    assert kspace.any(axis=(0, 2)).sum() == 142


def test_previews_of_ordinary_pictures_are_not_visibly_clipped(test_data):
    for path in [
        *test_data.glob("set11/*"),
        *test_data.glob("prdeep/*/*"),
        *test_data.glob("bsd68/*"),
    ]:
        picture = dipserve.read(path)
        low, high = window(picture)
        assert np.mean((picture < low - 10) | (picture > high + 10)) < 0.003, path
