"""Bagged-DIP beside the table of Chen, Hou, Metzler, Maleki and Jalali (ICML 2024).

python -m benchmarks.speckle table --data DATA
"""

import functools
import time

import click
import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from dipserve_models.simulation import orthonormal_rows
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import plan_task, split_task
from dipserve_models.task.plan import plan_and_arrange
from dipserve_models.task.presets import BAGGED_DIP_DESIGNS, paper_projections

from .harness import benchmark, mean, show
from .protocols import clipped_scores, measure, speckle_crops

PUBLISHED = {
    "12.5-25": "19.24 / 0.406", "12.5-50": "20.83 / 0.538", "12.5-100": "21.78 / 0.612",
    "25-25": "22.86 / 0.549", "25-50": "24.95 / 0.672", "25-100": "26.24 / 0.745",
    "50-25": "27.21 / 0.740", "50-50": "28.78 / 0.818", "50-100": "29.78 / 0.856",
}  # fmt: skip


@functools.lru_cache(maxsize=1)
def matrix(rows, columns):
    return orthonormal_rows(rows, columns, np.random.default_rng(0))


def matrix_task(image, percent, looks):
    """A real matrix with orthonormal rows, and complex speckle."""
    rows = matrix(round(image.size * percent / 100), image.size)
    speckle = np.random.default_rng(looks).standard_normal((2, looks, image.size)) / np.sqrt(2)
    parts = (speckle * image.ravel()).astype(np.float32) @ rows.T
    fields = {"looks": parts[0] + 1j * parts[1], "matrix": rows, "shape": list(image.shape)}
    return {"instrument": {"kind": "speckle_matrix", **fields}, "noise": {"sigma": 0}}


def cell_mean(bench, cell, count=8, **method):
    percent, looks = cell.split("-")
    return mean(
        [
            bench.scored(
                f"{cell} {name}",
                functools.partial(matrix_task, image, float(percent), int(looks)),
                image,
                ratio=True,
                **method,
            )
            for name, image in list(speckle_crops(bench.data).items())[:count]
        ]
    )


@benchmark
@click.option("--preset", type=click.Choice(BAGGED_DIP_DESIGNS), default="standard")
@click.option("--cell", type=click.Choice(PUBLISHED), multiple=True, default=list(PUBLISHED))
def table(bench, preset, cell):
    """Cells are named by per cent measured, then looks."""
    psnr = []
    for name in cell:
        row = cell_mean(bench, name, preset=preset)
        show(name, row, PUBLISHED[name])
        psnr.append(row["psnr"])
    if list(cell) == list(PUBLISHED):
        by_rows, by_looks = (np.diff(np.reshape(psnr, (3, 3)), axis=axis).mean() for axis in (0, 1))
        click.echo(f"Doubling m: {by_rows:.2f} dB (published 3.99); L: {by_looks:.2f} dB (1.42)")


@benchmark
def bags(bench):
    """Bags of 1, 3 and 6 networks, on four images at 12.5% and 50 looks."""
    for networks in (1, 3, 6):
        show(f"{networks} network(s)", cell_mean(bench, "12.5-50", count=4, networks=networks))


@benchmark
@torch.no_grad()
def inverse(bench):
    """Newton-Schulz against the exact inverse, over 20 of the paper's steps at 32²."""
    truth = speckle_crops(bench.data)["barbara"][48:80, 48:80]
    steps = 20 * sum(paper_projections(truth.shape).values())

    def solve(kind):
        method = {"preset": "paper", "inverse": kind, "steps": steps}
        task, arrays = split_task({**matrix_task(truth, 50, 50), "method": method})
        task = plan_task(task, arrays).task
        problem = task.instrument.physics().build(
            task, plan_and_arrange(task, arrays)[1].arrays, torch.device("cpu")
        )
        terms, spent = problem.likelihood.terms, []

        def timed_terms(*arguments):
            started = time.perf_counter()
            result = terms(*arguments)
            spent.append(time.perf_counter() - started)
            return result

        problem.likelihood.terms = timed_terms
        solver = build_solver(task, problem)
        tensors = solver.init()
        for step in range(steps):
            image = solver.step(State(step, tensors, {})).image
        psnr = clipped_scores(problem.result(image, steps), truth)[0]
        return [psnr, 1000 * float(np.mean(spent)), int(tensors.get("fallbacks", 0))]

    for kind in ("exact", "newton_schulz"):
        row = bench.row(kind, functools.partial(solve, kind))
        click.echo("{:14} {:.3f} dB, {:.0f} ms a gradient, {} fallbacks".format(kind, *row))


def best_smoothing(amplitude, truth):
    """The best Gaussian smoothing of amplitude or intensity, chosen with the truth."""
    return max(
        clipped_scores(gaussian_filter(amplitude**power, width) ** (1 / power), truth)[0]
        for power in (1, 2)
        for width in np.arange(0.5, 4.1, 0.1)
    )


@benchmark
def aperture(bench):
    """A circular aperture of radius 0.4 cycles per pixel."""

    def compare(image, looks):
        result, seconds = bench.job(measure(image, "speckle_aperture", looks=looks))
        psnr = clipped_scores(result.image, image)[0]
        return {
            "psnr": psnr,
            "smoothed": best_smoothing(result.baseline, image),
            "seconds": seconds,
        }

    for looks in (1, 4):
        crops = speckle_crops(bench.data).items()
        row = mean(
            [bench.row(f"{looks} {n}", functools.partial(compare, x, looks)) for n, x in crops]
        )
        click.echo(
            "{} look(s): {psnr:.2f} dB, best smoothing {smoothed:.2f}, {seconds:.1f} s".format(
                looks, **row
            )
        )


main = click.Group(commands=[table, bags, inverse, aperture])

if __name__ == "__main__":
    main()
