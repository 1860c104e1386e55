"""What a watcher has done, kept beside its results so that a restart repeats nothing."""

import contextlib
import os
import uuid
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..result import write_whole
from .folder import Stamp

_FILE = ".dipserve-watch"


class Record(BaseModel):
    """One version of one file."""

    name: str
    stamp: Stamp
    sha256: str
    task: str
    """A digest of the task that it was sent with."""
    job: str
    output: str
    state: Literal["submitted", "saved", "failed"] = "submitted"


class Ledger:
    """A line with the ledger's id, then one for every change to a record."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / _FILE
        if not self._path.exists():
            write_whole(self._path, uuid.uuid4().hex.encode())
        self.id, *lines = self._path.read_bytes().split(b"\n")
        self.by_job: dict[str, Record] = {}
        self.latest: dict[str, Record] = {}
        self._outputs: set[str] = set()
        for line in lines:
            with contextlib.suppress(ValidationError):  # A crash can cut a line short.
                self._remember(Record.model_validate_json(line))

    def write(self, record: Record) -> None:
        with self._path.open("ab") as file:
            file.write(b"\n" + record.model_dump_json().encode())
            file.flush()
            os.fsync(file.fileno())
        self._remember(record)

    def free_output(self, name: str, format: str) -> str:
        """`scan.npz` for `scan.mat`; if that is taken, `scan-2.npz`. No result replaces another."""
        stem = PurePosixPath(name.removesuffix(".gz"))
        stem = stem if stem.suffix[1:].isdecimal() else stem.with_suffix("")
        output, count = f"{stem}.{format}", 1
        while output.lower() in self._outputs or (self._folder / output).exists():
            count += 1
            output = f"{stem}-{count}.{format}"
        return output

    def _remember(self, record: Record) -> None:
        latest = self.latest.get(record.name)
        if latest is None or record.job == latest.job or record.job not in self.by_job:
            self.latest[record.name] = record
        self.by_job[record.job] = record
        self._outputs.add(record.output.lower())
