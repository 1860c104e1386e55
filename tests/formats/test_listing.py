"""Listing a file holds only a few megabytes of it, and still finds the shape that loading gives."""

import json
import struct
import subprocess
import sys
import zlib

import h5py
import hdf5plugin
import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

from dipserve_store.formats import colours, tiff_samples
from tests.formats.writers import dicom_dataset, save_dicom

rng = np.random.default_rng(0)
SIDE = 6000


def palette_picture(indices):
    """All of its colours are grey, but for 0."""
    picture = Image.fromarray(indices)
    picture.putpalette(bytes([255, 0, 0]) + np.arange(1, 256, dtype=np.uint8).repeat(3).tobytes())
    return picture


def write_interlaced(path, rgb):
    starts_and_steps = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2)]
    passes = [rgb[a::c, b::d] for a, b, c, d in [*starts_and_steps, (0, 1, 2, 2), (1, 0, 2, 1)]]
    rows = b"".join(b"\0" + row.tobytes() for each in passes if each.size for row in each)
    header = struct.pack(">2I5B", rgb.shape[1], rgb.shape[0], 8, 2, 0, 0, 1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [(len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_filtered_palette(path, indices):
    """Encoders seldom filter a palette's rows, so this is a filtered grey file, relabelled."""
    data = imagecodecs.png_encode(indices, filter=imagecodecs.PNG.FILTER.PAETH)
    header = data[12:25] + b"\3" + data[26:29]
    palette = b"PLTE" + bytes(palette_picture(indices).getpalette())
    framed = [(len(x) - 4).to_bytes(4) + x + zlib.crc32(x).to_bytes(4) for x in (header, palette)]
    path.write_bytes(data[:8] + b"".join(framed) + data[33:])


def rgb(indices):
    return np.asarray(palette_picture(indices).convert("RGB"))


PICTURES = {
    "palette.png": lambda path, x: palette_picture(x).save(path),
    "4 bits.png": lambda path, x: palette_picture(x).save(path, bits=4),
    "filtered.png": write_filtered_palette,
    "rgb.png": lambda path, x: Image.fromarray(rgb(x)).save(path),
    "interlaced.png": lambda path, x: write_interlaced(path, rgb(x)),
    "palette.bmp": lambda path, x: palette_picture(x).save(path),
    "rgb.bmp": lambda path, x: Image.fromarray(rgb(x)).save(path),
    "palette.tif": lambda path, x: palette_picture(x).save(path),
    "rgb.tif": lambda path, x: tifffile.imwrite(path, rgb(x), byteorder=">"),
    "tiled.tif": lambda path, x: tifffile.imwrite(path, rgb(x), tile=(16, 16), compression="zlib"),
}


@pytest.mark.parametrize("red", [None, (0, 0), (20, 11), (-1, -1)])
@pytest.mark.parametrize("name", PICTURES)
def test_one_coloured_pixel_is_found_in_any_piece(name, red, tmp_path, load, monkeypatch):
    monkeypatch.setattr(colours, "PIECE_BYTES", 200)
    monkeypatch.setattr(tiff_samples, "PIECE_BYTES", 200)
    indices = rng.integers(1, 16, (35, 21), np.uint8)
    if red:
        indices[red] = 0
    PICTURES[name](tmp_path / name, indices)
    assert_array_equal(load(tmp_path / name)["data"], rgb(indices) if red else indices, strict=True)


def test_colour_is_found_past_the_only_page_of_a_large_imagej_stack(tmp_path, load):
    stack = np.zeros((5, 16, 20, 3), np.uint8)
    stack[-1, -1, -1, 2] = 255
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, truncate=True)
    assert_array_equal(load(tmp_path / "a.tif")["data"], stack)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u1", "c8", "c16"])
def test_matlab_4_is_listed_with_its_types(dtype, tmp_path, load):
    arrays = {"first": np.ones((2, 3), dtype), "text": "words", "last": np.eye(4)}
    savemat(tmp_path / "a.mat", arrays, format="4")
    assert_array_equal(load(tmp_path / "a.mat")["first"], arrays["first"], strict=True)


LIST_AND_MEASURE = """
import json, pathlib, re, sys
from dipserve_store.formats import dicom, hdf5, list_arrays, matlab, pictures, tables, tiff

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

found, start = {}, peak()
for path in pathlib.Path(sys.argv[1]).iterdir():
    found[path.name] = list_arrays(path, path.name)[0].shape, (peak() - start) / 1024
print(json.dumps(found))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The peak is read from /proc.")
def test_listing_a_large_file_takes_little_memory(tmp_path):
    """A new process also has to find the HDF5 plug-ins by itself."""
    ones = np.ones((SIDE, SIDE), np.uint8)
    grey_as_rgb = np.ones((SIDE, SIDE, 3), np.uint8)
    palette_picture(ones).save(tmp_path / "palette.png", compress_level=1)
    palette_picture(ones).save(tmp_path / "palette.bmp")
    palette_picture(ones).save(tmp_path / "palette.tif")
    (tmp_path / "rgb.png").write_bytes(imagecodecs.png_encode(grey_as_rgb, 1, filter=8))
    Image.fromarray(grey_as_rgb).save(tmp_path / "rgb.jpg")
    tifffile.imwrite(tmp_path / "rgb.tif", grey_as_rgb)
    savemat(tmp_path / "4.mat", {"x": ones.astype("f4")}, format="4")
    save_dicom(tmp_path / "a.dcm", ones, RescaleSlope=2, RescaleIntercept=0)
    dataset = dicom_dataset(ones.astype("u2"))
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(tmp_path / "deflated.dcm", enforce_file_format=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=ones, **hdf5plugin.Bitshuffle())
    (tmp_path / "a.csv").write_text(("0.1234567890123," * 599 + "7\n") * SIDE)
    found = json.loads(subprocess.check_output([sys.executable, "-c", LIST_AND_MEASURE, tmp_path]))
    for path in tmp_path.iterdir():
        shape, megabytes = found[path.name]
        assert shape == [SIDE, 600 if path.suffix == ".csv" else SIDE], path.name
        assert megabytes < 64, found
        path.unlink()
