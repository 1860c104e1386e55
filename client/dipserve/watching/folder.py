"""Finds the files in a folder that are completely written. It polls, as network shares need."""

import contextlib
import fnmatch
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

Stamp = tuple[int, ...]
"""Sizes and times, which change when a file does."""

_NEVER = (".*", "~*", "*~", "*.tmp", "*.part", "*.partial", "*.crdownload", "*.hdr", "thumbs.db")


class Folder:
    def __init__(self, root: Path, pattern: str, settle: float, ignored: Collection[Path]) -> None:
        self.root, self._pattern, self._settle = root.resolve(), pattern.lower(), settle
        self._ignored = {path.resolve() for path in ignored}
        self._seen: dict[str, tuple[Stamp, float]] = {}

    def scan(self) -> dict[str, Stamp]:
        """Every file by its path within the folder, oldest first."""
        now, found = time.monotonic(), {}
        for path in self._files():
            with contextlib.suppress(OSError):  # It has just been moved, or its .hdr is to come.
                found[path.relative_to(self.root).as_posix()] = stamp(path)
        self._seen = {
            name: self._seen[name] if self._seen.get(name, [None])[0] == each else (each, now)
            for name, each in found.items()
        }
        return dict(sorted(found.items(), key=lambda item: item[1]))

    def complete(self, names: Collection[str]) -> list[str]:
        """Those that have rested for a while, and that no program here has open for writing."""
        now = time.monotonic()
        rested = [name for name in names if now - self._seen[name][1] >= self._settle]
        writing = _open_for_writing() if rested else set()
        return [name for name in rested if str(self.root / name) not in writing]

    def _files(self) -> Iterator[Path]:
        for parent, folders, files in os.walk(self.root):
            folders[:] = [each for each in folders if self._wanted(Path(parent, each))]
            for path in (Path(parent, each) for each in files):
                matches = fnmatch.fnmatch(path.name.lower(), self._pattern)
                if matches and self._wanted(path) and path.is_file():
                    yield path

    def _wanted(self, path: Path) -> bool:
        name = path.name.lower()
        return path not in self._ignored and not any(fnmatch.fnmatch(name, each) for each in _NEVER)


def stamp(path: Path) -> Stamp:
    parts = [path, path.with_suffix(".hdr")] if path.suffix == ".cfl" else [path]
    return tuple(n for each in map(Path.stat, parts) for n in (each.st_mtime_ns, each.st_size))


def _open_for_writing() -> set[str]:
    """Only Linux tells how a file is open."""
    if not psutil.LINUX:
        return set()
    return {
        file.path
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if file.mode != "r"
    }
