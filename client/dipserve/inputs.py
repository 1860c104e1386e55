"""Takes a task as a user gives it, with arrays and paths, and finds what each field names."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dipserve_models.task import (
    INSTRUMENTS,
    Array,
    Task,
    TaskError,
    field_path,
    parse_task,
    plan_task,
)
from dipserve_store import formats

from .errors import public_errors
from .installation import is_whole
from .sources import FileSource, MemorySource, Source

StrPath = str | os.PathLike[str]
TaskLike = Mapping[str, Any] | StrPath
"""A task as a dict, or the path of a JSON or YAML file."""


@dataclass(frozen=True)
class Inputs:
    task: Task
    sources: dict[str, Source]
    """By the FILE that the task's refs call them. Any other FILE is an upload's id."""

    def paths(self) -> list[Path]:
        return [each.origin for each in self.sources.values() if isinstance(each, FileSource)]

    def resolve(self) -> tuple[Task, dict[str, tuple[Source, str]]]:
        """The task with all defaults, and each field's source and array. No values are read."""
        sources = list(self.sources.values())
        ids = {file: str(index) for index, file in enumerate(self.sources)}
        task, placeholders = formats.resolve_arrays(
            self.task, lambda file: (ids[file], self.sources[file].arrays) if file in ids else None
        )
        task = plan_task(task, placeholders).task
        places = {field: formats.split_ref(ref) for field, ref in task.array_refs().items()}
        return task, {field: (sources[int(id)], array) for field, (id, array) in places.items()}

    def check(self) -> None:
        """Resolves the task, unless only the service can see into its uploads or its formats."""
        refs = self.task.array_refs().values()
        if is_whole() and all(formats.locate(ref, self.sources.get) for ref in refs):
            self.resolve()


def read(ref: StrPath) -> Array:
    """Loads `FILE` or `FILE#ARRAY` as a task would, from any of the supported formats."""
    with public_errors():
        file, path, name = _locate_file(os.fspath(ref), Path())
        with contextlib.closing(FileSource(path)) as source:
            return source.read(formats.choose_array(file, source.arrays, name).name)


def load_task(task: TaskLike) -> tuple[dict[str, Any], Path]:
    """A copy of the task's keys and values, and the folder that its paths start from."""
    if isinstance(task, Mapping):
        data: object = task
        folder = Path()
    elif isinstance(task, str | os.PathLike):
        path = Path(task).expanduser()
        try:
            data, folder = formats.decode_task(path.read_bytes(), path.name), path.parent
        except OSError as error:
            raise TaskError("task", f"cannot read {path}: {error.strerror}.") from None
    else:
        data = task
    if not isinstance(data, Mapping):
        raise TaskError("task", f"found a {type(data).__name__}, expected keys and values.")
    sections = {
        key: dict(each) if isinstance(each, Mapping) else each for key, each in data.items()
    }
    return sections, folder


@contextlib.contextmanager
def open_inputs(task: TaskLike, *, uploads: bool = False) -> Iterator[Inputs]:
    with public_errors(), contextlib.ExitStack() as stack:
        data, folder = load_task(task)
        sources: dict[str, Source] = {}
        for section, field in _array_fields(data):
            value = section[field]
            if isinstance(value, str | os.PathLike):
                section[field] = os.fspath(value)
            elif isinstance(value, bool | int | float):
                continue  # The schema says what is expected.
            else:
                with _blaming(field):
                    section[field] = f"<{field}>"
                    sources[section[field]] = MemorySource(field, value)
        parsed = parse_task(_plain(data))
        for field, ref in parsed.array_refs().items():
            if ref not in sources and (located := find_file(field, ref, folder, uploads=uploads)):
                file, path = located
                if file not in sources:
                    with _blaming(field):
                        sources[file] = stack.enter_context(contextlib.closing(FileSource(path)))
        yield Inputs(parsed, sources)


def open_source(data: object) -> Source:
    if isinstance(data, str | os.PathLike):
        return FileSource(_locate_file(os.fspath(data), Path())[1])
    return MemorySource("array", data)


def find_file(field: str, ref: str, folder: Path, *, uploads: bool) -> tuple[str, Path] | None:
    """A ref's FILE and its path. With `uploads`, None for a bare word that names no file."""
    word = ref.partition("#")[0]
    if uploads and word.isalnum() and not formats.locate(ref, lambda file: _existing(folder, file)):
        return None
    with _blaming(field):
        return _locate_file(ref, folder)[:2]


def _array_fields(data: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    instrument = data.get("instrument")
    if isinstance(instrument, dict) and (spec := INSTRUMENTS.get(str(instrument.get("kind")))):
        yield from (
            (instrument, field) for field in spec.layouts() if instrument.get(field) is not None
        )
    if data.get("reference") is not None:
        yield data, "reference"


def _plain(value: Any) -> Any:
    """NumPy's scalars, and a shape given as an array, become Python's own."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size <= 2):
        return value.tolist()
    return value


def _existing(folder: Path, file: str) -> Path | None:
    path = folder / os.path.expanduser(file)  # noqa: PTH111 (Path's raises on "~$scan.csv".)
    return path if os.path.isfile(path) else None  # noqa: PTH113 (Path's raises on long names.)


def _locate_file(ref: str, folder: Path) -> tuple[str, Path, str | None]:
    if located := formats.locate(ref, lambda file: _existing(folder, file)):
        return located
    raise TaskError("", f"found no file {(folder / ref.partition('#')[0]).absolute()}.")


@contextlib.contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except TaskError as error:
        raise TaskError(field_path(field), error.message) from None
