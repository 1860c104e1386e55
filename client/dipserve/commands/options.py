"""The options and output that several commands share."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ..errors import InvalidTask

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
array = click.option(
    "--array",
    type=click.Choice(["image", "std", "baseline"]),
    default="image",
    show_default=True,
    help="What an npy, PNG or TIFF file holds. The other formats hold all three.",
)
progress = click.option(
    "--progress/--no-progress", default=None, help="Show the bar. Default: in a terminal."
)


def outputs(*, required: bool) -> Callable[[Command], Command]:
    return click.option(
        "-o",
        "--output",
        "outputs",
        type=click.Path(dir_okay=False, path_type=Path),
        multiple=True,
        required=required,
        help="Where to save the result: .npy, .npz, .tif, .h5, .mat or .png. May be repeated.",
    )


def check_outputs(paths: Sequence[Path], inputs: Iterable[Path] = ()) -> None:
    """Finds out before the work, not after it, that a result could not be saved."""
    import tempfile

    from ..result import format_of

    taken = list(inputs)
    for path in paths:
        format_of(path)
        if path.exists() and any(path.samefile(each) for each in taken):
            raise InvalidTask(f"{path} is an input of this task. Save the result elsewhere.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def printable(text: object) -> str:
    """Names come from files and other users, and must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in str(text))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def print_warnings(report: dict[str, Any] | None) -> None:
    """On stderr, so that they are seen when a script reads the rest."""
    for warning in (report or {}).get("warnings", []):
        click.echo(f"Warning: {printable(warning)}", err=True)


def print_saved(paths: Sequence[Path], report: dict[str, Any]) -> None:
    click.echo(f"Saved {', '.join(map(str, paths))} ({summary(report)})")


def summary(report: dict[str, Any]) -> str:
    patterns = {
        "seconds": "{:.1f} s",
        "misfit": "misfit {:.2f}",
        "psnr": "PSNR {:.2f} dB",
        "ssim": "SSIM {:.3f}",
    }
    return ", ".join(
        pattern.format(report[key])
        for key, pattern in patterns.items()
        if report.get(key) is not None
    )
