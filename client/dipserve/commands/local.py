"""The commands that need no service: `run` and `inspect`."""

import contextlib
import gc
import importlib
from pathlib import Path

import click

from ..errors import public_errors
from ..inputs import open_inputs
from ..local import reconstruct_inputs
from ..sources import FileSource
from . import options


@click.command()
@click.argument("task", type=options.FILE)
@options.outputs(required=True)
@options.array
@click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
@options.progress
@options.as_json
def run(
    task: Path,
    outputs: tuple[Path, ...],
    array: str,
    device: str,
    progress: bool | None,
    as_json: bool,
) -> None:
    """Reconstruct TASK, a JSON or YAML file, with no service."""
    with open_inputs(task) as inputs:
        options.check_outputs(outputs, inputs.paths())
        inputs.resolve()  # A bad task is refused before torch loads.
        _load_solvers()
        result = reconstruct_inputs(inputs, device, progress)
    for path in outputs:
        result.save(path, array)
    options.print_warnings(result.report)
    if as_json:
        options.print_json({"outputs": [str(path) for path in outputs], "report": result.report})
    else:
        options.print_saved(outputs, result.report)


def _load_solvers() -> None:
    """The collector would search torch's modules while they load and again at exit, in vain."""
    gc.disable()
    importlib.import_module("dipserve_models.loop")
    gc.freeze()
    gc.enable()


@click.command()
@click.argument("file", type=options.FILE)
@options.as_json
def inspect(file: Path, as_json: bool) -> None:
    """List the arrays in FILE, with their axes as a task counts them."""
    with public_errors(), contextlib.closing(FileSource(file)) as source:
        infos = source.arrays
    if as_json:
        options.print_json({"name": source.name, "arrays": [info.model_dump() for info in infos]})
        return
    rows = [
        (
            info.name,
            info.shape,
            info.dtype,
            ", ".join(f"{field} {axis}" for field, axis in info.axes.items()),
        )
        for info in infos
    ]
    options.print_table([("ARRAY", "SHAPE", "TYPE", ""), *rows])
