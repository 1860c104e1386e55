"""A small disk of its own, which can really be filled."""

import subprocess
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def small_disk(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if (mounting := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"Cannot mount a small disk: {mounting.stderr.strip()}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    """Another program has taken the disk's last byte. Call what this gives to take it again."""
    with (path := folder / "filler").open("wb", buffering=0) as filler:

        def fill():
            with suppress(OSError):
                while filler.write(bytes(2**20)):
                    pass

        fill()
        try:
            yield fill
        finally:
            path.unlink()
