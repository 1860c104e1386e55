"""`dipserve simulate`."""

import dataclasses
import json
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

from dipserve_models import simulation
from dipserve_models.task import INSTRUMENTS, Array
from dipserve_store import formats

from ..errors import InvalidTask, public_errors
from ..inputs import read
from ..result import write_whole
from . import options

_SAMPLE, _SAMPLE_SIDE = "sample", 128
_TASK_FILE = "task.json"
_RECORD = ".simulated"


def _acquisition_options(command: click.Command) -> click.Command:
    for field in dataclasses.fields(simulation.Acquisition):
        command.params.append(
            click.Option(
                [f"--{field.name}"],
                type=(*get_args(field.type), field.type)[0],
                default=field.default,
                show_default=True,
                help=field.metadata["help"],
            )
        )
    return command


@_acquisition_options
@click.command()
@click.argument("image")
@click.option("--instrument", type=click.Choice(list(INSTRUMENTS)), required=True)
@click.option("-o", "--output", "folder", type=options.FOLDER, required=True, help="A folder.")
@options.as_json
def simulate(image: str, instrument: str, folder: Path, as_json: bool, **settings: Any) -> None:
    """Write simulated measurements of IMAGE, and a task.json that reconstructs them.

    IMAGE is FILE or FILE#ARRAY, or the word `sample` for a built-in picture.
    Integer pictures are scaled to [0, 1].
    """
    with public_errors():
        task = simulation.simulate(_scene(image), instrument, simulation.Acquisition(**settings))
    files = {}
    for section in (task["instrument"], task):
        for field, value in section.items():
            if isinstance(value, np.ndarray):
                section[field] = f"{field}.npy"
                files[folder / section[field]] = formats.encode_array(value, "npy")
    files[folder / _TASK_FILE] = (json.dumps(task, indent=2) + "\n").encode()
    _write(files, folder / _RECORD)
    if as_json:
        options.print_json({"task": str(folder / _TASK_FILE), "files": list(map(str, files))})
    else:
        click.echo(f"Wrote {', '.join(path.name for path in files)} in {folder}")


def _scene(image: str) -> Array:
    if image == _SAMPLE and not Path(image).is_file():
        return simulation.sample_image(_SAMPLE_SIDE)
    values = read(image)
    if values.dtype.kind not in "iu":
        return values
    # Only a picture's own types have a white level; NumPy's default integers have none.
    white = np.iinfo(values.dtype).max if values.itemsize <= 2 else max(1, np.abs(values).max())
    scaled: Array = values / white
    return scaled


def _write(files: dict[Path, bytes], record: Path) -> None:
    """A real `kspace.npy` must outlive a mistyped folder; an earlier simulation need not."""
    simulated = set(record.read_text().split()) if record.exists() else set()
    for path in files:
        if path.exists() and path.name not in simulated:
            raise InvalidTask(f"{path} exists and was not simulated. Choose another folder.")
    write_whole(record, "\n".join(sorted(simulated | {path.name for path in files})).encode())
    for path, data in files.items():
        write_whole(path, data)
