"""A finished reconstruction, and saving it."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

from dipserve_models.task import Reconstruction
from dipserve_store import formats

from .errors import InvalidTask, public_errors
from .inputs import StrPath

_OTHER_SUFFIXES = {"tif": "tiff", "hdf5": "h5"}


@dataclass(frozen=True, repr=False, eq=False)
class Result(Reconstruction):
    """Has `image`, `std`, `baseline` and `report`. In a notebook it shows as a picture."""

    def save(self, path: StrPath, array: str = "image") -> None:
        """The suffix picks the format. `array` picks what an npy, PNG or TIFF file holds."""
        with public_errors():
            write_whole(Path(path), formats.encode_result(self, format_of(Path(path)), array))

    def __repr__(self) -> str:
        return f"<Result: {' × '.join(map(str, self.image.shape))} {self.image.dtype}>"

    def _repr_png_(self) -> bytes:
        return formats.encode_array(self.image, "png")


def format_of(path: Path) -> str:
    suffix = path.suffix.lower().removeprefix(".")
    if (format := _OTHER_SUFFIXES.get(suffix, suffix)) not in formats.MEDIA_TYPES:
        valid = ", ".join(f".{each}" for each in (*formats.MEDIA_TYPES, *_OTHER_SUFFIXES))
        raise InvalidTask(f"{path} names no format. End it in one of: {valid}.")
    return format


def write_whole(path: Path, data: bytes) -> None:
    """Whatever interrupts this, `path` holds its old contents or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
