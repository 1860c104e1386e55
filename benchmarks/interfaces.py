"""Every instrument's default job through REST, the command line and Python.

python -m benchmarks.interfaces sizes --data DATA
"""

import itertools
import json
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil

import dipserve
from dipserve_models.task import INSTRUMENTS, split_task
from tests.support.service import DIPSERVE

from .harness import benchmark, connected_service, timed_job
from .protocols import grey, measure

MATRIX_FREE = [kind for kind in INSTRUMENTS if kind != "speckle_matrix"]


def picture(bench, side):
    """Set11 was not tuned on."""
    return np.tile(grey(bench.data / "set11" / "flinstones.tif"), (2, 2))[-side:, -side:]


def command_line(task):
    """Seconds of `dipserve run`, start-up included."""
    parsed, arrays = split_task(task)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "data.npz"), **arrays)
        named = parsed.with_array_refs({name: f"data.npz#{name}" for name in arrays})
        Path(folder, "task.json").write_text(json.dumps(named.model_dump(mode="json")))
        started = time.perf_counter()
        command = [*DIPSERVE, "run", "task.json", "-o", "out.npz"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started


def time_all(bench, kind, side):
    task = measure(picture(bench, side), kind)
    estimate = bench.client.check(task)
    dipserve.reconstruct({**task, "method": {"kind": "classical"}}, progress=False)  # Warms up.
    started = time.perf_counter()
    dipserve.reconstruct(task, progress=False)
    python = time.perf_counter() - started
    return [python, bench.job(task)[1], command_line(task), estimate["seconds"]]


@benchmark
@click.option("--kind", type=click.Choice(INSTRUMENTS), multiple=True, default=list(INSTRUMENTS))
@click.option("--side", type=int, multiple=True, default=[64, 512], help="At most 1024.")
def sizes(bench, kind, side):
    """A dense speckle matrix stops at 128²."""
    for name in kind:
        for pixels in (min(each, 128) if name == "speckle_matrix" else each for each in side):
            row = bench.row(f"{name} {pixels}", partial(time_all, bench, name, pixels))
            click.echo(
                "{:19}{:5}²  Python {:5.1f} s  REST {:5.1f} s  command {:5.1f} s  "
                "(estimated {:.1f} s)".format(name, pixels, *row)
            )


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def on_a_fresh_service(task):
    """Seconds over REST, the worker's and the API's peak megabytes, and the check's estimates."""
    with connected_service() as (service, client):
        estimate = client.check(task)
        seconds = timed_job(client, task)[1]
        api = psutil.Process(service.pid)
        peaks = map(peak_megabytes, [*api.children(), api])
        return [seconds, *peaks, estimate["seconds"], estimate["memory_bytes"] / 2**20]


@benchmark
@click.option("--kind", type=click.Choice(INSTRUMENTS), multiple=True, default=MATRIX_FREE)
@click.option("--side", type=int, multiple=True, default=[1024], help="At most 1024.")
def large(bench, kind, side):
    """REST alone, with peak memory. It needs Linux."""
    for name, pixels in itertools.product(kind, side):
        task = measure(picture(bench, pixels), name)
        row = bench.row(f"{name} {pixels}", partial(on_a_fresh_service, task))
        click.echo(
            "{:19}{:5}²  REST {:5.1f} s  worker {:4.0f} MB  API {:4.0f} MB  "
            "(estimated {:.1f} s, {:.0f} MB)".format(name, pixels, *row)
        )


main = click.Group(commands=[sizes, large])

if __name__ == "__main__":
    main()
