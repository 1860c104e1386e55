import h5py
import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from dipserve_models.task import TaskError, parse_task
from dipserve_models.task.plan import plan_and_arrange
from dipserve_store.formats import merge_companions
from tests.formats.writers import (
    WRITERS,
    compound,
    letter_f,
    save_dicom,
    save_hdf5,
    save_mat73,
)

rng = np.random.default_rng(0)
FIELD = rng.standard_normal((16, 20)) + 1j * rng.standard_normal((16, 20))
COLOUR = rng.integers(0, 256, (12, 20, 3), np.uint8)
GREY = COLOUR[..., 0].copy()


@pytest.mark.parametrize("shape", [(12, 20), (16, 16)])
@pytest.mark.parametrize("name", WRITERS)
def test_a_letter_f_stands_upright_in_every_format(name, shape, tmp_path, load):
    letter = (200 * letter_f(shape)).astype(np.uint8)
    WRITERS[name](tmp_path / name, letter)
    (read,) = load(tmp_path / name).values()
    assert_array_equal(read, letter)


@pytest.mark.parametrize(
    "name", ["a.npy", "a.npz", "v4.mat", "v7.mat", "v73.mat", "a.h5", "a.tif", "a.nii", "a.csv"]
)
def test_complex_values_are_exact(name, tmp_path, load):
    WRITERS[name](tmp_path / name, FIELD)
    (read,) = load(tmp_path / name).values()
    assert_array_equal(read, FIELD, strict=True)


@pytest.mark.parametrize("part", ["<i2", ">i2", "<f2", ">f2", ">f4", ">f8"])
@pytest.mark.parametrize("names", [("r", "i"), ("real", "imag"), None])
@pytest.mark.parametrize("name", ["a.h5", "a.npy"])
def test_i_and_q_near_30000_keep_size_and_phase(name, names, part, tmp_path, load):
    field = 16 * np.round(1900 * FIELD / abs(FIELD))  # Exact in int16 and in float16.
    pairs = np.stack([field.real, field.imag], -1).astype(part)
    WRITERS[name](tmp_path / name, compound(field, part, names) if names else pairs)
    (read,) = load(tmp_path / name).values()
    task = parse_task({"instrument": {"kind": "mri", "kspace": name}})
    assert_array_equal(plan_and_arrange(task, {"kspace": read})[1].arrays["kspace"][0], field)


def test_a_wide_column_major_matrix_is_copied_whole(tmp_path, load):
    matrix = rng.random((3, 700))
    savemat(tmp_path / "a.mat", {"A": matrix})
    assert_array_equal(load(tmp_path / "a.mat")["A"], matrix)


def test_both_mat_versions_name_structs_and_cells_alike(tmp_path, load):
    volume, mask = np.arange(24, dtype=np.int16).reshape(2, 3, 4), FIELD.real > 0
    variables = {
        "scan": {"raw": {"k": FIELD}, "mask": mask, "note": "text"},
        "coils": [volume, FIELD],
    }
    save_mat73(tmp_path / "new.mat", variables)
    cell = np.empty((1, 2), object)
    cell[0, 0], cell[0, 1] = volume, FIELD
    savemat(tmp_path / "old.mat", {**variables, "coils": cell}, do_compression=True)
    expected = {"scan/raw/k": FIELD, "scan/mask": mask, "coils/1": volume, "coils/2": FIELD}
    for name in ("old.mat", "new.mat"):
        arrays = load(tmp_path / name)
        assert arrays.keys() == expected.keys()
        for key, values in expected.items():
            assert_array_equal(arrays[key], values, strict=True)


def test_a_struct_array_counts_from_one(tmp_path, load):
    frames = np.empty((1, 2), [("k", object)])
    frames["k"][0, 0], frames["k"][0, 1] = FIELD, 2 * FIELD
    savemat(tmp_path / "a.mat", {"frames": frames})
    assert_array_equal(load(tmp_path / "a.mat")["frames/2/k"], 2 * FIELD)


def test_sparse_matrices_are_read_dense(tmp_path, load):
    dense = letter_f((12, 20))
    matrix = sparse.csc_array(dense)
    savemat(tmp_path / "old.mat", {"A": matrix})
    save_mat73(tmp_path / "new.mat", {})
    with h5py.File(tmp_path / "new.mat", "r+") as file:
        group = file.create_group("A")
        group.update(data=matrix.data, ir=np.uint64(matrix.indices), jc=np.uint64(matrix.indptr))
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(12))
    for name in ("old.mat", "new.mat"):
        assert_array_equal(load(tmp_path / name)["A"], dense, strict=True)


def test_hdf5_lists_numbers_and_the_soft_links_to_them(tmp_path, load):
    contents = {"entry/detector/data": GREY, "entry/data": h5py.SoftLink("detector/data")}
    save_hdf5(tmp_path / "a.cxi", title="text", nothing=h5py.Empty("f4"), **contents)
    arrays = load(tmp_path / "a.cxi")
    assert arrays.keys() == contents.keys()
    assert_array_equal(arrays["entry/data"], GREY)


def test_a_bart_pair_is_column_major(tmp_path, load, refusal):
    files = {name: tmp_path / name for name in ("k.cfl", "k.hdr")}
    values = np.stack([FIELD, 2 * FIELD], -1)[None].astype(np.complex64)
    files["k.cfl"].write_bytes(values.tobytes(order="F"))
    files["k.hdr"].write_bytes(b"# Dimensions\r\n1 16 20 2 1 1 1 \r\n# Command\r\nfft 3 a b\r\n")
    merged = merge_companions(files, tmp_path)
    assert list(merged) == ["k.cfl"]
    assert_array_equal(load(merged["k.cfl"], "k.cfl")["data"], values, strict=True)
    assert ".hdr in the same request" in refusal(files["k.cfl"])
    files["k.hdr"].write_text("# Dimensions\n100000 100000 100000\n")
    with pytest.raises(TaskError, match=r"k\.cfl is truncated"):
        merge_companions(files, tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("truth", [GREY, COLOUR], ids=["grey", "colour"])
def test_palette_and_alpha_pictures_give_their_true_values(truth, mode, name, tmp_path, load):
    colours = np.broadcast_to(np.atleast_3d(truth), COLOUR.shape)
    if mode == "P":
        picture = Image.fromarray(np.arange(240, dtype=np.uint8).reshape(12, 20))
        picture.putpalette(colours.tobytes())
    else:
        picture = Image.fromarray(np.dstack([colours, 255 - GREY])[..., : len(mode)].copy())
    picture.save(tmp_path / name)
    assert_array_equal(load(tmp_path / name)["data"], truth, strict=True)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_grey_with_alpha_is_grey(name, tmp_path, load):
    Image.fromarray(np.dstack([GREY, 255 - GREY])).save(tmp_path / name)
    assert_array_equal(load(tmp_path / name)["data"], GREY, strict=True)


@pytest.mark.parametrize("truth", [GREY, COLOUR], ids=["grey", "colour"])
def test_16_bit_pictures_keep_a_large_offset(truth, tmp_path, load):
    values = truth.astype(np.uint16) + 60_000
    tifffile.imwrite(tmp_path / "a.tif", values, byteorder=">")
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    for name in ("a.tif", "a.png"):
        assert_array_equal(load(tmp_path / name)["data"], values, strict=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("frames", [2, 3, 4, 5])
@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True, "photometric": 1}])
def test_a_tiff_stack_is_never_taken_for_colour(frames, options, tmp_path, load):
    stack = rng.random((frames, 16, 20), np.float32)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    assert_array_equal(load(tmp_path / "a.tif")["data"], stack, strict=True)


def test_tiff_frames_appended_one_by_one_are_one_stack(tmp_path, load):
    stack = rng.random((5, 16, 20), np.float32)
    for frame in stack:
        tifffile.imwrite(tmp_path / "a.tif", frame, append=True)
    assert_array_equal(load(tmp_path / "a.tif")["data"], stack, strict=True)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}])
def test_a_hyperstack_keeps_its_axes(options, tmp_path, load):
    stack = rng.random((5, 2, 16, 20), np.float32)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TCYX"}, **options)
    assert_array_equal(load(tmp_path / "a.tif")["data"], stack)


def test_a_one_bit_png_is_a_mask(tmp_path, load):
    Image.fromarray(GREY > 99).save(tmp_path / "a.png")
    assert_array_equal(load(tmp_path / "a.png")["data"] != 0, GREY > 99)


def test_planar_colour_comes_last(tmp_path, load):
    planes = np.moveaxis(COLOUR, -1, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", metadata=None)
    assert_array_equal(load(tmp_path / "a.tif")["data"], COLOUR)


def test_a_photograph_is_turned_as_its_camera_says(tmp_path, load):
    exif = Image.Exif()
    exif[0x0112] = 6
    letter = (200 * letter_f((12, 20))).astype(np.uint8)
    Image.fromarray(letter).save(tmp_path / "a.jpg", quality=100, exif=exif)
    assert_array_equal(load(tmp_path / "a.jpg")["data"] > 100, np.rot90(letter, -1) > 0)


def test_medical_images_are_scaled_as_their_headers_say(tmp_path, load):
    stored = GREY.astype(np.int16)
    save_dicom(tmp_path / "a.dcm", stored, RescaleSlope=2.5, RescaleIntercept=-1000)
    image = nibabel.Nifti2Image(stored, np.eye(4))
    image.header.set_slope_inter(2.5, -1000)
    nibabel.save(image, tmp_path / "a.nii")
    for name in ("a.dcm", "a.nii"):
        assert_array_equal(load(tmp_path / name)["data"], 2.5 * stored - 1000)


def test_each_frame_of_an_enhanced_dicom_has_its_own_scale(tmp_path, load):
    groups = [pydicom.Dataset(), pydicom.Dataset()]
    for slope, group in enumerate(groups, 2):
        scaling = pydicom.Dataset()
        scaling.RescaleSlope, scaling.RescaleIntercept = slope, 0
        group.PixelValueTransformationSequence = [scaling]
    save_dicom(tmp_path / "a.dcm", np.stack([GREY, GREY]), PerFrameFunctionalGroupsSequence=groups)
    assert_array_equal(load(tmp_path / "a.dcm")["data"], [2.0 * GREY, 3.0 * GREY])
