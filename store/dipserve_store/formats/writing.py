"""Encodes results. Every format but PNG keeps the type and the exact values."""

import io
import json

import numpy as np

from dipserve_models.task import Array, Reconstruction, TaskError
from dipserve_models.task.section import suggest

from .preview import is_colour, preview

ARRAY_FORMATS = ("npy", "png", "tiff")
"""The formats that hold one array. The others hold all three, and the report as JSON text."""

MEDIA_TYPES = {
    "npy": "application/x-npy",
    "png": "image/png",
    "tiff": "image/tiff",
    "npz": "application/x-npz",
    "h5": "application/x-hdf5",
    "mat": "application/x-matlab-data",
}


def encode_array(array: Array, format: str) -> bytes:
    out = io.BytesIO()
    match format:
        case "npy":
            np.save(out, array, allow_pickle=False)
        case "png":
            from PIL import Image

            Image.fromarray(preview(array)).save(out, "PNG", compress_level=1)
        case "tiff":
            import tifffile

            tifffile.imwrite(out, array, photometric="rgb" if is_colour(array) else "minisblack")
        case _:
            raise TaskError("format", f"found {format!r}. {suggest(format, ARRAY_FORMATS)}")
    return out.getvalue()


def encode_result(reconstruction: Reconstruction, format: str, array: str = "image") -> bytes:
    """`array` picks what one of the `ARRAY_FORMATS` holds."""
    arrays = {name: getattr(reconstruction, name) for name in ("image", "std", "baseline")}
    if array not in arrays:
        raise TaskError("array", f"found {array!r}. {suggest(array, arrays)}")
    if format in ARRAY_FORMATS:
        return encode_array(arrays[array], format)
    contents = {**arrays, "report": json.dumps(reconstruction.report)}
    out = io.BytesIO()
    match format:
        case "npz":
            np.savez(out, allow_pickle=False, **contents)
        case "h5":
            import h5py

            with h5py.File(out, "w") as file:
                file.update(contents)
        case "mat":
            from scipy.io import savemat

            savemat(out, contents)
        case _:
            raise TaskError("format", f"found {format!r}. {suggest(format, MEDIA_TYPES)}")
    return out.getvalue()
