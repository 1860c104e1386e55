"""Bagged-DIP beside the table of Chen, Hou, Metzler, Maleki and Jalali (ICML 2024), and MuLoG.

python -m benchmarks.speckle table --data DATA
"""

import functools
import time

import click
import numpy as np
import torch
from scipy import special
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr

from dipserve_models.simulation import orthonormal_rows
from dipserve_models.solvers import build_solver
from dipserve_models.state import State
from dipserve_models.task import plan_task, split_task
from dipserve_models.task.plan import plan_and_arrange
from dipserve_models.task.presets import BAGGED_DIP_DESIGNS, paper_projections

from .harness import benchmark, mean, show
from .protocols import clipped_scores, held_out_bsd68, images, measure, speckle_crops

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


def detected_task(image, looks):
    """One amplitude image, with its number of looks left out."""
    speckle = np.random.default_rng(looks).gamma(looks, 1 / looks, image.shape)
    fields = {"images": image * np.sqrt(speckle), "quantity": "amplitude"}
    return {"instrument": {"kind": "speckle_image", **fields}}


def mulog(amplitude, looks):
    """Six rounds of ADMM on the log intensity, with BM3D (Deledalle and others, 2017)."""
    import bm3d

    data = np.log(np.maximum(amplitude**2, 1e-7))
    variance = special.polygamma(1, looks)
    penalty, fitted, dual = (1 + 2 / looks) / variance, data - special.digamma(looks), 0
    fitted += np.log(looks)
    low, high = np.quantile(fitted, [0.003, 0.997])
    for level in [variance**0.5] + 5 * [penalty**-0.5]:
        scaled = (fitted - dual - low) / (high - low)
        smooth = low + (high - low) * bm3d.bm3d(scaled, level / (high - low))
        dual += smooth - fitted
        for _ in range(10):
            ratio = looks * np.exp(data - fitted)
            fitted -= (penalty * (fitted - smooth - dual) + looks - ratio) / (penalty + ratio)
    return np.exp(smooth / 2)


@benchmark
@click.option("--image", multiple=True, help="Names in Set12. Default: all.")
def set12(bench, image):
    """Amplitudes of 1 and 4 looks. MuLoG is told the looks."""

    def compare(truth, looks):
        task = detected_task(truth, looks)
        result, seconds = bench.job(task)
        started = time.perf_counter()
        peer = mulog(task["instrument"]["images"], looks)
        return {
            "psnr": clipped_scores(result.image, truth)[0],
            "seconds": seconds,
            "peer_seconds": time.perf_counter() - started,
            "peer": clipped_scores(peer, truth)[0],
        }

    chosen = {n: x for n, x in images(bench.data / "set12").items() if n in image or not image}
    line = "{} look(s): {psnr:.2f} dB in {seconds:.1f} s; MuLoG {peer:.2f} in {peer_seconds:.1f} s"
    for looks in (1, 4):
        rows = [
            bench.row(f"{looks} {n}", functools.partial(compare, x, looks))
            for n, x in chosen.items()
        ]
        click.echo(line.format(looks, **mean(rows)))


@benchmark
def phantoms(bench):
    """One look of a flat scene, and of a line one pixel wide and 10 dB over it."""

    def despeckled(power):
        return bench.job(detected_task(np.sqrt(power), 1))[0].image ** 2

    flat, line = despeckled(np.ones((128, 128))), np.eye(128, dtype=bool)
    click.echo(f"Flat: {flat.mean() ** 2 / flat.var():.0f} equivalent looks")
    click.echo(f"Line: {10 * np.log10(despeckled(1 + 9 * line)[line].mean()):.1f} dB")


def crop_tasks(pictures, kind):
    """(task, truth) for a random crop of each picture, with varied looks and ratios."""
    rng = np.random.default_rng(0)
    side, looks = (56, [25, 50, 100]) if kind == "speckle_matrix" else (96, [1, 4, 12])
    for index, picture in enumerate(pictures):
        top, left = (rng.integers(length - side) for length in picture.shape)
        truth = picture[top : top + side, left : left + side]
        ratio = rng.choice([0.125, 0.25, 0.5])
        yield measure(truth, kind, looks=looks[index % 3], ratio=ratio, seed=index), truth


def tuning_tasks(data):
    """(task, truth) for small jobs of each speckle instrument, from the tuning images."""
    pictures = list(images(data / "bsd68").values())[:16]
    yield from crop_tasks(pictures, "speckle_image")
    yield from crop_tasks(pictures[::3], "speckle_aperture")
    yield from crop_tasks(pictures[1::2], "speckle_matrix")


@benchmark
def error_bars(bench):
    """On crops of BSD68 images that were not used for tuning."""

    def judge(task, truth):
        result = bench.job(task)[0]
        error, std = np.abs(result.image - truth).ravel(), result.std.ravel()
        covered = (error <= 1.64 * std)[np.argsort(std)]
        return {
            "coverage": covered.mean(),
            "in the lowest fifth": covered[: len(std) // 5].mean(),
            "in the highest": covered[-len(std) // 5 :].mean(),
            "beyond 4 std": np.mean(error > 4 * std),
            "rank correlation": spearmanr(error, std).statistic,
            "jobs within 1.5 dB": float(abs(10 * np.log10((std @ std) / (error @ error))) < 1.5),
        }

    for kind in ("speckle_image", "speckle_aperture", "speckle_matrix"):
        jobs = enumerate(crop_tasks(held_out_bsd68(bench.data).values(), kind))
        row = mean([bench.row(f"{kind} {n}", functools.partial(judge, *job)) for n, job in jobs])
        click.echo(f"{kind}: " + ", ".join(f"{name} {value:.3f}" for name, value in row.items()))


main = click.Group(commands=[table, bags, inverse, aperture, set12, phantoms, error_bars])

if __name__ == "__main__":
    main()
