"""A header can change what the stored numbers mean. Each file here holds a known picture."""

import h5py
import hdf5plugin
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid

from dipserve_models.task import TaskError
from dipserve_store.formats import list_arrays, read_array
from tests.formats.writers import dicom_dataset, save_dicom

rng = np.random.default_rng(0)
PLANES = rng.integers(1, 256, (24, 40, 4), np.uint8)
COLOUR, GREY = PLANES[..., :3].copy(), PLANES[..., 0].copy()
SMOOTH_12_BIT = np.uint16(np.add.outer(70 * np.arange(24), 60 * np.arange(40)))
GEO_KEYS = (34735, "H", 4, (1, 1, 0, 0))


@pytest.fixture
def tiff(tmp_path, load):
    def tiff(values, **options):
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        return load(tmp_path / "a.tif")["data"]

    return tiff


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None, "compression": "zlib", "tile": (16, 16)},
        {"metadata": None, "software": False, "extratags": [GEO_KEYS]},
    ],
)
def test_a_fourth_channel_is_not_taken_for_opacity(options, dtype, tiff):
    planes = PLANES.astype(dtype)
    assert_array_equal(tiff(planes, photometric="rgb", **options), planes, strict=True)


@pytest.mark.parametrize(("dtype", "opaque"), [("u1", 255), ("u2", 65535), ("f4", 1)])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}])
def test_a_plane_that_is_plainly_opacity_is_dropped(options, dtype, opaque, tiff):
    planes = PLANES.astype(dtype)
    planes[..., 3] = opaque
    planes[:4, :, 3], planes[4, :, 3] = 0, opaque / 2
    assert_array_equal(tiff(planes, photometric="rgb", **options), planes[..., :3], strict=True)


@pytest.mark.parametrize("values", [GREY, GREY > 99], ids=["grey", "bilevel"])
def test_a_tiff_whose_zero_is_white_reads_as_it_looks(values, tiff, tmp_path):
    read = tiff(values, photometric="miniswhite", metadata=None, software="scanner")
    with Image.open(tmp_path / "a.tif") as picture:
        assert_array_equal(read, picture)
    assert_array_equal(read, ~values)


def test_masks_from_tifffile_and_imagej_keep_their_values(tiff):
    assert_array_equal(tiff(GREY > 99), GREY > 99)
    mask = np.uint8(255 * (GREY > 99))
    assert_array_equal(tiff(mask, imagej=True, photometric="miniswhite"), mask)


@pytest.mark.parametrize("mode", ["YCbCr", "CMYK"])
@pytest.mark.parametrize("truth", [GREY, COLOUR], ids=["grey", "colour"])
def test_other_colour_spaces_become_rgb(truth, mode, tmp_path, load):
    Image.fromarray(truth).convert("RGB").convert(mode).save(tmp_path / "a.tif")
    assert_allclose(load(tmp_path / "a.tif")["data"].astype(int), truth, atol=3)


def test_ycbcr_follows_its_own_black_and_white(tmp_path, load):
    stored = np.uint8([[[16, 128, 128], [235, 128, 128], [81, 90, 240]]] * 2)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="ycbcr", subsampling=(1, 1))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        video_range = (16, 1, 235, 1, 128, 1, 240, 1, 128, 1, 240, 1)
        file.pages.first.tags["ReferenceBlackWhite"].overwrite(video_range)
    black_white_red = [[0, 0, 0], [255, 255, 255], [255, 0, 0]]
    assert_allclose(load(tmp_path / "a.tif")["data"][0].astype(int), black_white_red, atol=1)


def test_a_jpeg_in_a_tiff_is_converted_once(tiff):
    flat = np.broadcast_to(np.uint8([200, 40, 90]), (32, 32, 3))
    assert_allclose(tiff(flat, compression="jpeg").astype(int), flat, atol=3)


def test_lab_colours_are_refused_by_name(tmp_path, refusal):
    tifffile.imwrite(tmp_path / "a.tif", COLOUR, photometric="cielab")
    assert "L*a*b*" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("dtype", "mark"), [("i2", "-9999"), ("u1", "0"), ("f4", "-3.40282346638528860e+38")]
)
def test_gdals_no_data_is_not_measured(dtype, mark, tiff):
    stored = np.where(GREY > 200, float(mark), GREY).astype(dtype)
    read = tiff(stored, extratags=[(42113, "s", 0, mark)])
    assert_array_equal(read, np.where(GREY > 200, np.nan, GREY))


def test_a_colour_has_no_data_only_where_no_channel_has(tiff):
    stored = COLOUR.copy()
    stored[0], stored[1, :, 2] = 0, 0
    read = tiff(stored, extratags=[(42113, "s", 0, "0")])
    assert np.isnan(read[0]).all()
    assert_array_equal(read[1:], stored[1:])


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ({}, 4095 - SMOOTH_12_BIT),
        ({"RescaleSlope": 2, "RescaleIntercept": -100}, 2.0 * (4095 - SMOOTH_12_BIT) - 100),
    ],
)
def test_monochrome1_reads_as_it_looks(elements, expected, tmp_path, load):
    header = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11}
    save_dicom(tmp_path / "a.dcm", SMOOTH_12_BIT, **header, **elements)
    assert_array_equal(load(tmp_path / "a.dcm")["data"], expected, strict=True)


def test_a_rescale_in_the_shared_groups_is_applied(tmp_path, load):
    group, scaling = pydicom.Dataset(), pydicom.Dataset()
    scaling.RescaleSlope, scaling.RescaleIntercept = 2.5, -7
    group.PixelValueTransformationSequence = [scaling]
    frames = np.stack([GREY, GREY // 2])
    save_dicom(tmp_path / "a.dcm", frames, SharedFunctionalGroupsSequence=[group])
    assert_array_equal(load(tmp_path / "a.dcm")["data"], 2.5 * frames - 7)


@pytest.mark.parametrize(
    ("syntax", "encode", "error"),
    [
        (uid.JPEGExtended12Bit, lambda x: imagecodecs.jpeg8_encode(x, 100, bitspersample=12), 3),
        (
            uid.JPEGLosslessSV1,
            lambda x: imagecodecs.jpeg8_encode(x, lossless=True, bitspersample=12),
            0,
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
    ],
)
def test_jpeg_of_12_bits_is_read_alone_and_in_dicom(syntax, encode, error, tmp_path, load, refusal):
    packed = bytes(encode(SMOOTH_12_BIT))
    dataset = dicom_dataset(SMOOTH_12_BIT, BitsStored=12, HighBit=11)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = pydicom.encaps.encapsulate([packed])
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert_allclose(load(tmp_path / "a.dcm")["data"].astype(int), SMOOTH_12_BIT, atol=error)
    if syntax != uid.JPEGLSLossless:
        (tmp_path / "a.jpg").write_bytes(packed)
        assert_allclose(load(tmp_path / "a.jpg")["data"].astype(int), SMOOTH_12_BIT, atol=error)
        (tmp_path / "a.jpg").write_bytes(packed[:-40])
        assert "truncated" in refusal(tmp_path / "a.jpg")


def test_an_animation_is_not_taken_for_its_first_frame(tmp_path, refusal):
    first, second = Image.fromarray(GREY), Image.fromarray(~GREY)
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    assert "animation" in refusal(tmp_path / "a.png")


@pytest.mark.parametrize("packing", [hdf5plugin.Bitshuffle(), hdf5plugin.Blosc(), hdf5plugin.LZ4()])
def test_a_detectors_compression_is_read(packing, tmp_path, load):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("frames", data=SMOOTH_12_BIT, **packing)
    assert_array_equal(load(tmp_path / "a.h5")["frames"], SMOOTH_12_BIT, strict=True)


def test_an_unknown_compression_costs_only_its_own_array(tmp_path, refusal):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (4, 4), "f4", compression=400, allow_unknown_filter=True)
    assert "filter 400" in refusal(path)
    with h5py.File(path, "r+") as file:
        file["y"] = GREY
    assert [each.name for each in list_arrays(path, path.name)] == ["x", "y"]
    assert_array_equal(read_array(path, path.name, "y"), GREY)
    with pytest.raises(TaskError, match="filter 400"):
        read_array(path, path.name, "x")


def write_virtual(path, rows, sources):
    with h5py.File(path, "w") as file:
        file.create_dataset("top", data=GREY[:10], **hdf5plugin.Bitshuffle())
        file["bottom"] = GREY[14:]
        layout = h5py.VirtualLayout((rows, 40), GREY.dtype)
        for place, source in zip([slice(10), slice(-10, None)], sources, strict=True):
            layout[place] = h5py.VirtualSource(".", source, (10, 40))
        file.create_virtual_dataset("whole", layout)


def test_a_virtual_dataset_within_the_file_is_read(tmp_path, load):
    write_virtual(tmp_path / "a.h5", 20, ["top", "/bottom"])
    joined = np.vstack([GREY[:10], GREY[14:]])
    assert_array_equal(load(tmp_path / "a.h5")["whole"], joined, strict=True)


def test_gaps_between_modules_and_fill_values_are_not_measured(tmp_path, load):
    write_virtual(tmp_path / "a.h5", 24, ["top", "bottom"])
    expected = GREY.astype(float)
    expected[10:14] = np.nan
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["filled"] = np.nan_to_num(expected, nan=-9999).astype("i2")
        file["filled"].attrs["_FillValue"] = np.int16([-9999])
    arrays = load(tmp_path / "a.h5")
    assert_array_equal(arrays["whole"], expected)
    assert_array_equal(arrays["filled"], expected)


@pytest.mark.parametrize(("part", "cause"), [("lost", "not all of its parts"), ("whole", "circle")])
def test_a_virtual_dataset_without_its_parts_is_not_read_as_zeros(part, cause, tmp_path):
    write_virtual(tmp_path / "a.h5", 20, ["top", part])
    with pytest.raises(TaskError, match=cause):
        read_array(tmp_path / "a.h5", "a.h5", "whole")
