"""Finds the arrays that a task names as `FILE` or `FILE#ARRAY`."""

import difflib
import math
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from dipserve_models.instruments.mri.spec import Mri
from dipserve_models.task import Array, Task, TaskError, field_path, placeholder

from .entries import ArrayInfo

Listing = tuple[str, Sequence[ArrayInfo]]
"""A file's id, which holds no `#`, and its arrays."""
Found = TypeVar("Found")

_MAX_LISTED = 30
_MAX_MARKS = 8


def split_ref(ref: str) -> tuple[str, str]:
    """The file id and the array name of a ref that `resolve_arrays` wrote."""
    file_id, _, array = ref.partition("#")
    return file_id, array


def locate(ref: str, find: Callable[[str], Found | None]) -> tuple[str, Found, str | None] | None:
    """A ref's FILE, what `find` knows of it, and its ARRAY. Either name may itself hold a `#`."""
    parts = ref.split("#", _MAX_MARKS)
    for count in range(len(parts), 0, -1):
        file = "#".join(parts[:count])
        if (found := find(file)) is not None:
            return file, found, "#".join(parts[count:]) or None
    return None


def resolve_arrays(
    task: Task, find: Callable[[str], Listing | None]
) -> tuple[Task, dict[str, Array]]:
    """Rewrites every ref as `file_id#ARRAY`, and gives a placeholder for each array.

    What a raw MRI format says of its layout and other scans fills what the task leaves out.
    """
    chosen: dict[str, tuple[str, ArrayInfo]] = {}
    for field, ref in task.array_refs().items():
        try:
            if (located := locate(ref, find)) is None:
                raise TaskError("", f"found no file or upload for {ref!r}.")
            file, (file_id, infos), name = located
            info = choose_array(file, infos, name, role=field)
        except TaskError as error:
            raise TaskError(field_path(field), error.message) from None
        chosen[field] = file_id, info
        if field == info.role == "kspace" and isinstance(task.instrument, Mri):
            stated = task.instrument.model_fields_set  # Even as null, which declines the file's.
            spec, unused = _with_layout(task.instrument, info)
            task = task.model_copy(update={"instrument": spec})
            prefix = info.name.removesuffix("kspace")
            passed = {*stated, *unused}
            for each in infos:
                if each.role and each.name == prefix + each.role and each.role not in passed:
                    chosen[each.role] = file_id, each
    refs = {field: f"{file_id}#{info.name}" for field, (file_id, info) in chosen.items()}
    arrays = {field: placeholder(info.shape, info.dtype) for field, (_, info) in chosen.items()}
    return task.with_array_refs(refs), arrays


def choose_array(
    file: str, infos: Sequence[ArrayInfo], name: str | None, role: str | None = None
) -> ArrayInfo:
    """The named array; without a name, the only one, or the one that the format gives `role`."""
    if name is None:
        matches = [info for info in infos if len(infos) == 1 or (role and info.role == role)]
        fault = f"{file} holds {len(infos)} arrays. Name one, as {file}#ARRAY."
    else:
        matches = [info for info in infos if info.name == name.removeprefix("/")]
        fault = f"{file} holds no array named {name!r}."
    if len(matches) == 1:
        return matches[0]
    names = [info.name for info in infos]
    if name and (
        nearest := [each for each in names if each.lower().endswith(f"/{name.lower()}")][:1]
        or difflib.get_close_matches(name[:200], names, n=1)
    ):
        fault += f" Did you mean {nearest[0]!r}?"
    raise TaskError("", f"{fault} It holds: {_candidates(infos)}.")


def _candidates(infos: Sequence[ArrayInfo]) -> str:
    """Complex arrays and images come first, since metadata can run to hundreds of entries."""

    def unlikeliness(info: ArrayInfo) -> tuple[bool, bool, bool]:
        axes = sum(length > 1 for length in info.shape)
        return not info.dtype.startswith("complex"), axes < 2, math.prod(info.shape) <= 1

    shown = sorted(infos, key=unlikeliness)[:_MAX_LISTED]
    listed = ", ".join(f"{info.name} {info.shape} {info.dtype}" for info in shown)
    more = len(infos) - len(shown)
    return f"{listed}, and {more} more that `dipserve inspect` lists" if more else listed


def _with_layout(spec: Mri, info: ArrayInfo) -> tuple[Mri, Collection[str]]:
    """The task with the file's axes and fields, and the fields that it has no use for."""
    taken = {axis % len(info.shape) for axis in spec.named_axes()}
    axes = {
        field: axis
        for field, axis in info.axes.items()
        if getattr(spec, field) is None and axis not in taken
    }
    spec = spec.model_copy(update=axes)
    unused = spec.unused_fields(placeholder(info.shape, info.dtype))
    fields = {
        field: value
        for field, value in info.fields.items()
        if getattr(spec, field) is None and field not in unused
    }
    return spec.model_copy(update=fields), unused
