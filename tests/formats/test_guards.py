"""A file runs no code, reads no other file, and cannot make its reader hold what it only claims."""

import gzip
import pickle
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.lib import format as npy_format
from scipy import sparse
from scipy.io import savemat

from dipserve_models.task import TaskError
from dipserve_store.formats import read_array
from tests.formats.writers import WRITERS, dicom_dataset, save_dicom, save_hdf5, save_mat73

VALUES = np.random.default_rng(0).integers(1, 256, (40, 48), np.uint8)
HUGE = (60_000, 60_000)


@pytest.mark.parametrize("name", WRITERS)
def test_an_empty_file_is_named_as_empty(name, tmp_path, refusal):
    (tmp_path / name).touch()
    assert "is empty" in refusal(tmp_path / name)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("name", [name for name in WRITERS if name != "IM0001"])
def test_a_truncated_file_is_named_as_truncated(name, share, tmp_path, refusal):
    path = tmp_path / name
    WRITERS[name](path, VALUES)
    data = path.read_bytes()
    # Text that is cut at the end of a line, or in its first line, is a smaller table.
    cut = int(share * len(data)) + (1500 if name.endswith(("csv", "txt")) else 0)
    path.write_bytes(data[:cut])
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True},
        {"metadata": None},
        {"compression": "zlib", "metadata": None},
        {"imagej": True, "truncate": True},
    ],
)
def test_a_truncated_tiff_stack_is_not_a_shorter_one(options, tmp_path, refusal):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([VALUES] * 6), **options)
    data = path.read_bytes()
    for cut in range(200, 6 * VALUES.size, 397):
        path.write_bytes(data[:cut])
        assert "truncated" in refusal(path)


def test_an_unknown_format_lists_the_known_ones(tmp_path, refusal):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(VALUES))
    assert ".npy .npz .mat" in refusal(tmp_path / "a.pkl")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path, refusal, load):
    objects = np.array([Touch(tmp_path / "unpickled")])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", objects=objects, values=VALUES)
    (tmp_path / "plain.npy").write_bytes(pickle.dumps(objects))
    assert "pickled" in refusal(tmp_path / "a.npy")
    assert "damaged" in refusal(tmp_path / "plain.npy")
    assert list(load(tmp_path / "a.npz")) == ["values"]
    with pytest.raises(TaskError):
        read_array(tmp_path / "a.npz", "a.npz", "objects")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("name", ["a.h5", "a.mat"])
@pytest.mark.parametrize("how", ["an external link", "external storage", "a virtual dataset"])
def test_hdf5_leads_to_no_other_file(how, name, tmp_path, refusal):
    other, path = tmp_path / "other.h5", tmp_path / name
    save_hdf5(other, x=VALUES)
    save_mat73(path, {})
    with h5py.File(path, "r+") as file:
        group = file.create_group("deep/down")
        file["alias"] = h5py.SoftLink("/deep/down/x")
        if how == "an external link":
            group["x"] = h5py.ExternalLink(other, "x")
        elif how == "external storage":
            group.create_dataset("x", (16, 16), "u1", external=[(other, 0, 256)])
        else:
            layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
            layout[:] = h5py.VirtualSource(other, "x", VALUES.shape)
            group.create_virtual_dataset("x", layout)
    assert how in refusal(path)
    with pytest.raises(TaskError, match=how):
        read_array(path, name, "alias")


def test_an_ome_tiff_leads_to_no_other_file(tmp_path, load):
    tifffile.imwrite(tmp_path / "other.tif", VALUES)
    description = f"""<?xml version="1.0"?>
    <OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:1">
    <Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8"
      SizeX="48" SizeY="40" SizeC="1" SizeZ="1" SizeT="1"><Channel ID="C" SamplesPerPixel="1"/>
    <TiffData PlaneCount="1"><UUID FileName="{tmp_path}/other.tif">urn:uuid:2</UUID></TiffData>
    </Pixels></Image></OME>"""
    tifffile.imwrite(tmp_path / "a.tif", 0 * VALUES, description=description, metadata=None)
    assert tifffile.imread(tmp_path / "a.tif").any()
    assert not load(tmp_path / "a.tif")["data"].any()


@pytest.mark.parametrize("attribute", ["SizeT", "PlaneCount"])
def test_planes_that_an_ome_tiff_only_declares_are_left_out(attribute, tmp_path, load):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VALUES, ome=True)
    honest = tifffile.tiffcomment(path)
    assert f'{attribute}="1"' in honest
    tifffile.tiffcomment(path, honest.replace(f'{attribute}="1"', f'{attribute}="{10**15}"'))
    assert load(path)["data"].shape == VALUES.shape


def test_a_nifti_header_leads_to_no_other_file(tmp_path, refusal):
    nibabel.save(nibabel.Nifti1Pair(VALUES, np.eye(4)), tmp_path / "a.img")
    (tmp_path / "a.hdr").rename(tmp_path / "a.nii")
    assert "another file" in refusal(tmp_path / "a.nii")


def test_a_deflated_dicom_is_measured_before_it_is_inflated(tmp_path, refusal, load):
    dataset = dicom_dataset(VALUES, EncapsulatedDocument=bytes(2**21))
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert "The limit is" in refusal(tmp_path / "a.dcm", max_bytes=2**20)
    assert (load(tmp_path / "a.dcm")["data"] == VALUES).all()


def write_boasting_files(folder):
    """Files of a few kilobytes that each declare gigabytes."""

    def patch(name, old, new):
        data = (folder / name).read_bytes()
        assert old in data
        (folder / name).write_bytes(data.replace(old, new))

    with (folder / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": HUGE}
        npy_format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(folder / "a.npz", "w") as archive:
        archive.write(folder / "a.npy", "x.npy")

    for name, shape, chunks in [
        ("a.h5", HUGE, True),
        ("b.mat", HUGE, True),
        ("chunk.h5", (4, 4), HUGE),
    ]:
        save_mat73(folder / name, {})
        with h5py.File(folder / name, "r+") as file:
            file.create_dataset("x", shape, "u1", chunks=chunks, maxshape=(None, None))

    small, cell = struct.pack("<2i", *VALUES.shape), np.full(VALUES.shape, 0.0, object)
    for name, value in {"plain": VALUES, "struct": {"x": VALUES}, "cell": {"x": cell}}.items():
        savemat(folder / f"{name}.mat", {"x": value})
        patch(f"{name}.mat", small, struct.pack("<2i", *HUGE))
    savemat(folder / "sparse.mat", {"x": sparse.csc_array((2**30, 4))})

    WRITERS["a.tif"](folder / "a.tif", VALUES)
    with tifffile.TiffFile(folder / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(HUGE[0])
        file.pages.first.tags["ImageDescription"].overwrite("")

    for name, description in {
        "imagej.tif": "ImageJ=1.54\nimages=900000000\nframes=900000000\n",
        "shaped.tif": '{"shape": [900000000, 40, 48]}',
    }.items():
        tifffile.imwrite(folder / name, VALUES, description=description, metadata=None)

    WRITERS["a.png"](folder / "a.png", VALUES)
    header = (folder / "a.png").read_bytes()[12:33]
    boast = b"IHDR" + struct.pack(">2I", *HUGE) + header[12:17]
    patch("a.png", header, boast + struct.pack(">I", zlib.crc32(boast)))
    WRITERS["a.bmp"](folder / "a.bmp", VALUES)
    patch("a.bmp", struct.pack("<2i", *VALUES.shape[::-1]), struct.pack("<2i", *HUGE))

    header = nibabel.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (folder / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    save_dicom(folder / "a.dcm", VALUES, Rows=HUGE[0], Columns=HUGE[1])


LIST_UNDER_A_CAP = """
import pathlib, resource, sys, time
from dipserve_models.task import TaskError
from dipserve_store.formats import dicom, list_arrays, mat73, matlab, nifti, tiff

pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, [pages * resource.getpagesize() + 2**27] * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    start = time.process_time()
    try:
        list_arrays(path, path.name, 2**30)
    except TaskError as error:
        print(time.process_time() - start, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The memory cap needs Linux.")
def test_a_small_file_that_declares_a_huge_array_is_refused_at_once(tmp_path):
    write_boasting_files(tmp_path)
    command = [sys.executable, "-c", LIST_UNDER_A_CAP, tmp_path]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert {line.split()[1] for line in lines} == {path.name for path in tmp_path.iterdir()}
    for line in lines:
        assert float(line.split()[0]) < 1, line
        assert "declares" in line and "fits in memory" not in line
