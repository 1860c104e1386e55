"""Real and simulated camera noise, with no `noise` in the task, beside the `bm3d` package.

python -m benchmarks.noise photographs --data DATA
"""

import time

import click
import numpy as np
from PIL import Image
from scipy import ndimage, signal

from .harness import Bench, benchmark, mean
from .protocols import error_bar_scores, grey, held_out_bsd68, images

MIDDLE, AROUND_IT, INSIDE = np.s_[128:384, 128:384], np.s_[120:392, 120:392], np.s_[8:-8, 8:-8]


def method_options(command):
    command = click.option("--kind", default="asgld")(command)
    command = click.option("--preset", default="standard")(command)
    return click.option("--only", type=click.Choice(["ours", "peer"]))(command)


def psnr(image, truth, peak=1.0):
    return float(10 * np.log10(peak**2 / np.mean((np.clip(image, 0, peak) - truth) ** 2)))


def best_of(score, start, factor):
    """The best score along start · factorⁿ, which has one peak."""
    found = {0: score(start)}
    for direction in (1, -1):
        best = max(found, key=found.get)
        while best + direction not in found:
            found[best + direction] = score(start * factor ** (best + direction))
            best = max(found, key=found.get)
    return max(found.values())


def denoised_by_peer(picture, level):
    import bm3d

    return (bm3d.bm3d_rgb if picture.ndim == 3 else bm3d.bm3d)(picture, level)


class Table:
    """The peer's rows have a log of their own, since they outlast changes to dipserve."""

    def __init__(self, bench, kind, preset, only):
        self._bench, self._method, self._only = bench, {"kind": kind, "preset": preset}, only
        self._peers, self._rows = Bench(bench.data, bench.results, "noise-peers", None), []

    def add(self, key, truth, peer, peak=1.0, part=..., **instrument):
        def ours():
            task = {"instrument": {"kind": "camera", **instrument}, "method": self._method}
            result, seconds = self._bench.job(task)
            return {
                "dB": psnr(result.image[part], truth[part], peak),
                "whole": psnr(result.image, truth, peak),
                "mean": float(result.image.mean() / truth.mean()),
                **error_bar_scores(result, truth),
                "seconds": seconds,
            }

        row = {}
        if self._only != "peer":
            row |= self._bench.row(f"{key} {self._method}", ours)
        if peer and self._only != "ours":
            row |= self._peers.row(key, peer)
        self._rows.append(row)

    def show(self, label):
        row, rows, self._rows = mean(self._rows), self._rows, []
        if "peer" in row and "dB" in row:
            row["worst against peer"] = min(each["dB"] - each["peer"] for each in rows)
        click.echo(f"{label}: " + ", ".join(f"{key} {value:.3f}" for key, value in row.items()))


@benchmark
@method_options
@click.option("--folder", multiple=True, default=["confocal", "polyu", "cc"])
def photographs(bench, folder, **options):
    """Against the mean of many exposures. The peer has its best level.

    It takes minutes on a whole colour picture, so on PolyU both are scored on the middle 256².
    """
    table = Table(bench, **options)
    for name in folder:
        for path in sorted((bench.data / "noise" / name).glob("*_real.*")):
            picture = np.asarray(Image.open(path))
            truth = np.asarray(Image.open(str(path).replace("_real.", "_mean."))) * 1.0
            seen, scored = (AROUND_IT, INSIDE) if name == "polyu" else (..., ...)

            def peer(picture=picture[seen] / 255, truth=truth[seen] / 255, scored=scored):
                def score(level):
                    return psnr(denoised_by_peer(picture, level)[scored], truth[scored])

                start = (picture - truth).std() * (4 if picture.ndim == 3 else 2)
                return {"peer": best_of(score, start, 1.5 if picture.ndim == 3 else 1.25)}

            part = MIDDLE if name == "polyu" else ...
            table.add(path.stem, truth, peer if name != "cc" else None, 255, part, image=picture)
        table.show(name)


@benchmark
@method_options
@click.option("--level", type=int, multiple=True, default=[15, 25, 50])
def white(bench, level, **options):
    """Set12. The peer is told the level."""
    table = Table(bench, **options)
    for sigma in level:
        for name, truth in images(bench.data / "set12").items():
            picture = truth + sigma / 255 * np.random.default_rng(0).standard_normal(truth.shape)

            def peer(picture=picture, truth=truth, sigma=sigma):
                started = time.perf_counter()
                score = psnr(denoised_by_peer(picture, sigma / 255), truth)
                return {"peer": score, "peer's seconds": time.perf_counter() - started}

            table.add(f"{name} {sigma}", truth, peer, image=picture)
        table.show(f"noise of {sigma}")


def few_crops(data):
    return {name: grey(data / "set12" / f"{name}.png") for name in ("01", "02", "05")}


def from_anscombe(values):
    """The closed-form unbiased inverse of Mäkitalo and Foi (2011)."""
    v, root = np.maximum(values, 2 * 0.375**0.5), 1.5**0.5
    return v**2 / 4 + root / (4 * v) - 11 / (8 * v**2) + 5 * root / (8 * v**3) - 1 / 8


@benchmark
@method_options
def photons(bench, **options):
    """Three of Set12 as counts. The peer has the Anscombe transform, and its best level."""
    table = Table(bench, **options)
    for peak in (0.3, 2, 30):
        for name, scene in few_crops(bench.data).items():
            truth = peak * scene / scene.max()
            counts = np.random.default_rng(0).poisson(truth)

            def peer(counts=counts, truth=truth, peak=peak):
                stable = 2 * np.sqrt(counts + 0.375)

                def score(level):
                    found = denoised_by_peer(stable / stable.max(), level / stable.max())
                    return psnr(from_anscombe(found * stable.max()), truth, peak)

                return {"peer": best_of(score, 1.0 if peak > 1 else 0.64, 1.25)}

            table.add(f"{name} peak {peak}", truth, peer, peak, image=counts)
        table.show(f"peak of {peak}")


def richardson_lucy(counts, psf, truth, peak):
    """Its best score over 200 steps, with the scene beyond the edges unknown."""
    reach, flipped = len(psf) // 2, psf[::-1, ::-1]
    exposure = np.maximum(signal.fftconvolve(np.ones(counts.shape), flipped), 1e-3)
    image, scores = np.full(exposure.shape, counts.mean()), []
    for _ in range(200):
        ratio = counts / np.maximum(signal.fftconvolve(image, psf, "valid"), 1e-9)
        image *= signal.fftconvolve(ratio, flipped) / exposure
        scores.append(psnr(image[reach:-reach, reach:-reach], truth, peak))
    return {"peer": max(scores)}


@benchmark
@method_options
def deblurring(bench, **options):
    """Counts behind a Gaussian blur of 1.6 pixels, beside Richardson-Lucy stopped at its best."""
    table, psf = Table(bench, **options), ndimage.gaussian_filter(np.pad([[1.0]], 7), 1.6)
    for peak in (30, 300):
        for name, scene in few_crops(bench.data).items():
            counts = np.random.default_rng(0).poisson(signal.convolve(peak * scene, psf, "valid"))
            truth = peak * scene[7:-7, 7:-7]

            def peer(counts=counts, truth=truth, peak=peak):
                return richardson_lucy(counts, psf, truth, peak)

            table.add(f"{name} blurred, peak {peak}", truth, peer, peak, image=counts, psf=psf)
        table.show(f"peak of {peak}")


@benchmark
def stripes(bench):
    """Row and column stripes as strong as the noise: how much of them is left in the result."""
    left, rng = [], np.random.default_rng(0)
    for truth in list(held_out_bsd68(bench.data).values())[:6]:
        noise, rows, columns = (
            0.05 * rng.standard_normal(shape)
            for shape in (truth.shape, (len(truth), 1), truth.shape[1:])
        )
        plain, striped = (
            bench.job({"instrument": {"kind": "camera", "image": each}})[0].image
            for each in (truth + noise, truth + noise + rows + columns)
        )
        change = striped - plain
        left.append(np.hypot(change.mean(0).std(), change.mean(1).std()) / (0.05 * 2**0.5))
    click.echo(f"left: {np.mean(left):.1%} on average, {max(left):.1%} at most")


main = click.Group(commands=[photographs, white, photons, deblurring, stripes])

if __name__ == "__main__":
    main()
