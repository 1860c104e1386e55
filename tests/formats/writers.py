"""Writes an array in each format, as the program that owns the format would."""

import h5py
import nibabel
import numpy as np
import pydicom
import tifffile
from PIL import Image
from scipy.io import savemat

_MATLAB_CLASSES = {"float64": "double", "float32": "single", "bool": "logical"}


def letter_f(shape):
    """No flip or transposition leaves it unchanged."""
    letter = np.zeros(shape)
    letter[2:-2, 3] = letter[2, 3:-3] = letter[5, 3:-6] = 1
    return letter


def compound(values, part, names=("real", "imag")):
    parts = np.empty(values.shape, [(name, part) for name in names])
    parts[names[0]], parts[names[1]] = values.real, values.imag
    return parts


def put_matlab(group, name, value):
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, each in value.items():
            put_matlab(node, field, each)
    elif isinstance(value, list):
        store = group.file.require_group("#refs#")
        refs = [[put_matlab(store, str(len(store)), each).ref] for each in value]
        node, kind = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype), "cell"
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=np.uint16([list(value.encode())]).T), "char"
    else:
        kind = _MATLAB_CLASSES.get(value.real.dtype.name, value.dtype.name)
        stored = compound(value, value.real.dtype) if np.iscomplexobj(value) else value
        node = group.create_dataset(
            name, data=(stored.view("u1") if kind == "logical" else stored).T
        )
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save_mat73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put_matlab(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def dicom_dataset(values, **elements):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.MRImageStorage, "1.2.3"
    dataset.set_pixel_data(values, "MONOCHROME2", 8 * values.itemsize)
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def save_dicom(path, values, **elements):
    dicom_dataset(values, **elements).save_as(path, enforce_file_format=True)


def save_nifti(path, values):
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), path)


def save_picture(path, values):
    Image.fromarray(values).save(path)


WRITERS = {
    "a.npy": np.save,
    "a.npz": lambda path, x: np.savez(path, x=x),
    "packed.npz": lambda path, x: np.savez_compressed(path, x=x),
    "v4.mat": lambda path, x: savemat(path, {"x": x}, format="4"),
    "v6.mat": lambda path, x: savemat(path, {"x": x}),
    "v7.mat": lambda path, x: savemat(path, {"x": x}, do_compression=True),
    "v73.mat": lambda path, x: save_mat73(path, {"x": x}),
    "a.h5": lambda path, x: save_hdf5(path, x=x),
    "a.tif": tifffile.imwrite,
    "lzw.TIFF": lambda path, x: tifffile.imwrite(path, x, compression="lzw"),
    "a.png": save_picture,
    "a.bmp": save_picture,
    "a.nii": save_nifti,
    "a.nii.gz": save_nifti,
    "a.dcm": save_dicom,
    "IM0001": save_dicom,
    "a.csv": lambda path, x: np.savetxt(path, x, delimiter=","),
    "a.txt": np.savetxt,
}
