"""A task whose measurements are whichever file has just arrived."""

import hashlib
from pathlib import Path
from typing import Any

from dipserve_models.task import INSTRUMENTS, parse_task

from ..errors import public_errors
from ..inputs import find_file, load_task
from .folder import stamp

_NEW_FILE = "{file}"


class Template:
    """The new file replaces the measurements' FILE wherever the task names it. `#ARRAY` stays."""

    def __init__(self, path: Path) -> None:
        with public_errors():
            data, folder = load_task(path)
            instrument = data.get("instrument")
            if isinstance(instrument, dict) and str(instrument.get("kind")) in INSTRUMENTS:
                field = INSTRUMENTS[instrument["kind"]].measurement_field()
                instrument[field] = instrument.get(field) or _NEW_FILE
            self._task = parse_task(data)
            refs = self._task.array_refs()
            example = refs[self._task.instrument.measurement_field()].partition("#")[0]
            self._arrays: dict[str, str] = {}
            self._fixed: dict[str, str] = {}
            self.paths = [path]
            """The task's own files, which are no measurements."""
            for field, ref in refs.items():
                if ref.partition("#")[0] == example:
                    self._arrays[field] = ref.removeprefix(example)
                elif located := find_file(field, ref, folder, uploads=True):
                    file, found = located
                    self._fixed[field] = f"{found.absolute()}{ref.removeprefix(file)}"
                    self.paths.append(found)
        contents = (self._task.model_dump_json(), [stamp(each) for each in self.paths[1:]])
        self.digest = hashlib.sha256(repr(contents).encode()).hexdigest()

    def task_for(self, path: Path, label: str) -> dict[str, Any]:
        refs = self._fixed | {field: f"{path}{array}" for field, array in self._arrays.items()}
        task = self._task.with_array_refs(refs).model_dump(mode="json", exclude_unset=True)
        return {**task, "labels": {"file": label, **self._task.labels}}
