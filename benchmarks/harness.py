"""What the quality benchmarks share: a real service, resumable rows, and printed tables."""

import functools
import json
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import numpy as np
import torch

import dipserve
from tests.support.service import running_service

from .paper import paper_seconds
from .protocols import clipped_scores, error_bar_scores


@contextmanager
def connected_service():
    """A new service whose worker has this process's threads, and a client of it."""
    environment = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with (
        running_service(environment=environment) as service,
        dipserve.Client(service.url, api_key="") as client,
    ):
        yield service, client


def timed_job(client, task):
    """The result over HTTP, and the seconds from the first byte sent to the last received."""
    started = time.perf_counter()
    job = client.submit(task, progress=False)
    result = job.result(progress=False)
    seconds = time.perf_counter() - started
    job.delete(uploads=True)  # So that the next job pays for its own upload.
    return result, seconds


class Bench:
    """Finished rows are kept in `results`, so a run carries on where it stopped."""

    def __init__(self, data, results, name, cleanup):
        self.data, self.results, self._cleanup = data, results, cleanup
        results.mkdir(parents=True, exist_ok=True)
        self._log = results / f"{name}-{torch.get_num_threads()}-threads.jsonl"
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        self._rows = dict(map(json.loads, lines))
        self._paper_seconds = {}

    @functools.cached_property
    def client(self):
        return self._cleanup.enter_context(connected_service())[1]

    def row(self, key, measure):
        if key not in self._rows:
            self._rows[key] = measure()
            with self._log.open("a") as log:
                log.write(json.dumps([key, self._rows[key]]) + "\n")
        return self._rows[key]

    def job(self, task):
        return timed_job(self.client, task)

    def scored(self, key, make_task, truth, ratio=False, **method):
        """One job's row. With `ratio`, the published recipe is timed beside it."""

        def measure():
            task = make_task()
            result, seconds = self.job({**task, "method": method})
            psnr, ssim = clipped_scores(result.image, truth)
            row = {
                "psnr": psnr,
                "ssim": ssim,
                "classical": clipped_scores(result.baseline, truth)[0],
                **error_bar_scores(result, truth),
                "seconds": seconds,
            }
            if ratio:
                row["paper_seconds"] = self._paper(task, truth.shape)
            return row

        return self.row(f"{key} {json.dumps(method, sort_keys=True)}", measure)

    def _paper(self, task, shape):
        kind = task["instrument"]["kind"]
        key = kind, shape, task.get("noise", {}).get("sigma") == 0
        if key not in self._paper_seconds:
            self._paper_seconds[key] = paper_seconds(task)
        return self._paper_seconds[key]


def benchmark(function):
    """Makes a click command that is handed a `Bench`."""

    @click.command(function.__name__.replace("_", "-"))
    @click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
    @click.option("--results", type=click.Path(path_type=Path), default="benchmarks/results")
    @functools.wraps(function)
    def command(data, results, **options):
        click.echo(f"{torch.get_num_threads()} thread(s)")
        with ExitStack() as cleanup:
            function(Bench(data.resolve(), results, function.__name__, cleanup), **options)

    return command


def mean(rows):
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def show(label, row, published=None):
    parts = [f"{label:30}", f"{row['psnr']:6.2f} dB / {row['ssim']:.3f}"]
    if published is not None:
        parts.append(f"published {published}")
    parts += [f"classical {row['classical']:5.2f}", f"coverage {row['coverage']:.0%}"]
    parts.append(f"fifths {row['of the smallest fifth']:.0%}, {row['of the largest']:.0%}")
    parts += [f"beyond 4 std {row['beyond 4 std']:.1%}", f"rank {row['rank correlation']:.2f}"]
    parts += [f"rmse right {row['rmse within 1.5 dB']:.0%}", f"{row['seconds']:5.1f} s"]
    if "paper_seconds" in row:
        parts.append(f"paper {row['paper_seconds']:.0f} s")
        parts.append(f"ratio {row['paper_seconds'] / row['seconds']:.0f}")
    click.echo("  ".join(parts))
