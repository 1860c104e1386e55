"""Writes results a slab at a time. Every format but PNG keeps the type and the exact values."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from dipserve_models.task import Array, Reconstruction, TaskError
from dipserve_models.task.section import suggest

from .mat5_writing import write_mat
from .png_writing import write_png
from .preview import is_colour
from .slabs import Streamed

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

_MAT_BYTES = 2**32 - 256  # The format counts an array, with its header, in 32 bits.


def encode_array(array: Array, format: str) -> bytes:
    write_array(out := io.BytesIO(), Streamed.of(array), format)
    return out.getvalue()


def encode_result(reconstruction: Reconstruction, format: str, array: str = "image") -> bytes:
    """`array` picks what one of the `ARRAY_FORMATS` holds."""
    arrays = {name: getattr(reconstruction, name) for name in ("image", "std", "baseline")}
    if array not in arrays:
        raise TaskError("array", f"found {array!r}. {suggest(array, arrays)}")
    if format in ARRAY_FORMATS:
        return encode_array(arrays[array], format)
    streamed = {name: Streamed.of(each) for name, each in arrays.items()}
    write_bundle(out := io.BytesIO(), streamed, reconstruction.report, format)
    return out.getvalue()


def check_fits(array: Streamed, format: str) -> None:
    if format == "mat" and array.nbytes > _MAT_BYTES:
        raise TaskError(
            "format",
            f"found an array of {array.nbytes / 2**30:.1f} GiB, and mat holds less than 4 GiB in "
            "each. Use h5, which MATLAB reads with h5read, or take a series item by item.",
        )


def write_array(out: IO[bytes], array: Streamed, format: str) -> None:
    """`out` is empty, and can seek. The same array always gives the same bytes."""
    match format:
        case "npy":
            out.writelines(array.npy())
        case "png":
            write_png(out, array)
        case "tiff":
            import tifffile

            layout = array.placeholder()
            place = tifffile.imwrite(
                tifffile.FileHandle(out, "wb", name="result.tiff"),
                shape=layout.shape,
                dtype=layout.dtype,
                photometric="rgb" if is_colour(layout) else "minisblack",
                returnoffset=True,
            )
            assert place is not None, "Uncompressed pages lie in one piece."
            out.seek(place[0])
            out.writelines(array.chunks(0))
        case _:
            raise TaskError("format", f"found {format!r}. {suggest(format, ARRAY_FORMATS)}")


def write_bundle(
    out: IO[bytes], arrays: Mapping[str, Streamed], report: Mapping[str, Any], format: str
) -> None:
    """As `write_array`, for the other formats."""
    text = json.dumps(report)
    for array in arrays.values():
        check_fits(array, format)
    match format:
        case "npz":
            with zipfile.ZipFile(out, "w") as archive:
                for name, array in {**arrays, "report": Streamed.of(np.array(text))}.items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as npy:
                        npy.writelines(array.npy())
        case "h5":
            import h5py

            with h5py.File(out, "w") as file:
                file["report"] = text
                for name, array in arrays.items():
                    dataset = file.create_dataset(name, array.shape, array.dtype)
                    for index, slab in array.slabs():
                        dataset[index] = slab
        case "mat":
            write_mat(out, arrays, {"report": text})
        case _:
            raise TaskError("format", f"found {format!r}. {suggest(format, MEDIA_TYPES)}")
