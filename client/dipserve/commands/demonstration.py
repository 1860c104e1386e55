"""`dipserve demo`: the whole service at work on one picture."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dipserve_models.simulation import Acquisition, sample_image, simulate
from dipserve_models.task import Array

from ..client import Client
from ..errors import Unavailable
from ..job import UNFINISHED, Job
from ..progress import is_wanted
from . import options

SIDE, RATIO, METHOD = 256, 0.25, {"preset": "standard"}
"""The demo's job, which must take well under a minute on two slow cores."""

_START_SECONDS = 120
_ZOOM, _MARGIN, _CAPTION = 2, 12, 36


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="dipserve-demo.png",
    show_default=True,
    help="The before and after picture, a PNG.",
)
def demo(output: Path) -> None:
    """Start a service, send it a sample measurement over HTTP, and picture the result."""
    options.check_outputs([output := output.with_suffix(".png")])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo("Starting a service in a temporary folder...")
    with _service() as url, Client(url, api_key="", retry_seconds=30) as client:
        truth = sample_image(SIDE)
        task = simulate(truth, "compressed_sensing", Acquisition(ratio=RATIO))
        click.echo(f"Sending {RATIO:.0%} noisy measurements of a {SIDE}x{SIDE} picture to {url}")
        job = client.submit({**task, "method": METHOD})
        if not is_wanted(None):
            _print_progress(job)
        result = job.result()
    before, after = (_psnr(each, truth) for each in (result.baseline, result.image))
    panels = {
        f"Before: classical estimate, {before:.1f} dB": result.baseline,
        f"After: ASGLD, {after:.1f} dB": result.image,
        "The true picture": truth,
    }
    _side_by_side(panels).save(output, "PNG")
    click.echo(f"PSNR {after:.2f} dB in {result.report['seconds']:.1f} s (before: {before:.2f} dB)")
    click.echo(f"Saved {output}. For a service of your own, run `dipserve serve`.")


@contextlib.contextmanager
def _service() -> Iterator[str]:
    """The address of a real service that shares no setting with any other."""
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("DIPSERVE_")}
    with tempfile.TemporaryDirectory(prefix="dipserve-demo-") as folder:
        log = Path(folder, "log")
        serve = ["serve", "--port", "0", "--workers", "1", "--data-dir", folder]
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "dipserve", *serve],
                stdout=output,
                stderr=output,
                env=environment,
            )
        try:
            yield _address(process, log)
        finally:
            process.terminate()
            process.wait()


def _address(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while not (found := re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text(errors="replace"))):
        if process.poll() is not None or time.monotonic() > deadline:
            raise Unavailable(f"The service did not start:\n{log.read_text(errors='replace')}")
        time.sleep(0.05)
    return found[1]


def _print_progress(job: Job) -> None:
    """A line now and then, where the output is a log and a bar would clutter it."""
    shown = None
    while (status := job.status) in UNFINISHED:
        progress = job.document["progress"]
        if shown != (shown := (status, 5 * progress["step"] // progress["total"])):
            click.echo(f"  {status}: step {progress['step']} of {progress['total']}")
        time.sleep(0.3)


def _psnr(image: Array, truth: Array) -> float:
    return float(10 * np.log10(truth.max() ** 2 / np.mean((image - truth) ** 2)))


def _side_by_side(panels: dict[str, Array]) -> Image.Image:
    side = SIDE * _ZOOM
    size = (len(panels) * (side + _MARGIN) + _MARGIN, side + _CAPTION + _MARGIN)
    sheet = Image.new("L", size, "white")
    for index, (caption, values) in enumerate(panels.items()):
        left = _MARGIN + index * (side + _MARGIN)
        picture = Image.fromarray(np.rint(255 * values.clip(0, 1)).astype(np.uint8))
        sheet.paste(picture.resize((side, side), Image.Resampling.NEAREST), (left, _CAPTION))
        ImageDraw.Draw(sheet).text((left, 7), caption, "black", ImageFont.load_default(20))
    return sheet
