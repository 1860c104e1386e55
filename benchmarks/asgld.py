"""ASGLD beside the tables of Wang, Li and Ji (CVPR 2022).

python -m benchmarks.asgld set11 --data DATA
"""

from functools import partial

import click

from dipserve_models.task.presets import ASGLD_DESIGNS

from . import protocols
from .harness import benchmark, mean, show
from .paper import run_paper
from .protocols import NOISY, block_cs, clipped_scores, diffraction, grey, images

SET11 = {
    "25-noisy": 29.35, "10-clean": 28.15, "10-noisy": 26.02,
    "40-noisy": 31.11, "25-clean": 33.06, "40-clean": 35.87,
}  # fmt: skip
PHASE_RETRIEVAL = {
    "natural-alpha-27": 34.61, "natural-alpha-9": 40.41, "natural-alpha-81": 28.29,
    "natural-snr-10": 25.30, "natural-snr-15": 30.30, "natural-snr-20": 32.32,
    "unnatural-alpha-27": 37.09, "unnatural-alpha-9": 43.67, "unnatural-alpha-81": 30.01,
    "unnatural-snr-10": 31.53, "unnatural-snr-15": 34.53, "unnatural-snr-20": 37.31,
}  # fmt: skip
FEW = ("Monarch", "house", "barbara")

preset_option = click.option("--preset", type=click.Choice(ASGLD_DESIGNS), default="standard")
kind_option = click.option("--kind", type=click.Choice(["asgld", "nonlocal"]), default="asgld")
ratio_option = click.option("--ratio/--no-ratio", default=True, help="Time the paper's recipe too.")


def cell_option(table):
    return click.option("--cell", type=click.Choice(table), multiple=True, default=list(table))


def cell_mean(bench, cell, pictures, measure, ratio=True, **method):
    rows = [
        bench.scored(f"{cell} {name}", partial(measure, image), image, ratio, **method)
        for name, image in pictures.items()
    ]
    return mean(rows)


def few_images(bench):
    return {name: grey(bench.data / "set11" / f"{name}.tif") for name in FEW}


quarter_noisy = partial(block_cs, ratio=0.25, sigma=NOISY)


@benchmark
@click.option("--preset", type=click.Choice(ASGLD_DESIGNS), multiple=True, default=["standard"])
def monarch(bench, preset):
    """One image, 25% and noisy."""
    picture = {"Monarch": grey(bench.data / "set11" / "Monarch.tif")}
    for name in preset:
        show(name, cell_mean(bench, "25-noisy", picture, quarter_noisy, preset=name))


@benchmark
@preset_option
@kind_option
@ratio_option
@cell_option(SET11)
def set11(bench, cell, **options):
    """Block compressed sensing."""
    for name in cell:
        percent, noise = name.split("-")
        measure = partial(block_cs, ratio=int(percent) / 100, sigma=NOISY * (noise == "noisy"))
        row = cell_mean(bench, name, images(bench.data / "set11"), measure, **options)
        show(name, row, SET11[name])


@benchmark
@preset_option
@kind_option
@ratio_option
@cell_option(PHASE_RETRIEVAL)
def phase_retrieval(bench, cell, **options):
    """Coded diffraction with three masks."""
    for name in cell:
        folder, noise, level = name.split("-")
        measure = partial(diffraction, noise=noise, level=int(level))
        row = cell_mean(bench, name, images(bench.data / "prdeep" / folder), measure, **options)
        show(name, row, PHASE_RETRIEVAL[name])


@benchmark
def bsd68(bench):
    """Thirteen images that were not tuned on, 25% and noisy."""
    row = cell_mean(bench, "25-noisy", protocols.held_out_bsd68(bench.data), quarter_noisy)
    show("25-noisy, 13 images", row, "27.16 for all 68")


@benchmark
@click.option("--paper", is_flag=True, help="Also run the whole paper preset once: hours.")
def mri(bench, paper):
    """One brain image under three masks."""
    for mask in protocols.MRI_MASKS:
        for sigma in (0.0, 0.1):
            task, truth = protocols.single_coil(bench.data, mask, sigma)
            show(f"{mask}, sigma {sigma}", bench.scored(f"{mask} {sigma}", task.copy, truth))
    if paper:
        task, truth = protocols.single_coil(bench.data, "radial", 0.1)

        def measure():
            result = run_paper(task, bench.results / "paper-mri.checkpoint")
            return [clipped_scores(result.image, truth)[0], result.report["seconds"]]

        click.echo(
            "paper, radial, sigma 0.1: {:.2f} dB in {:.0f} s".format(*bench.row("paper", measure))
        )


@benchmark
def ablation(bench):
    """The three kinds of weight noise, at the usual length and at five times that."""
    usual = ASGLD_DESIGNS["standard"].steps
    for steps in (usual, 5 * usual):
        for injection in ("adaptive", "constant", "none"):
            method = {"steps": steps, "injection": injection}
            row = cell_mean(bench, "25-noisy", few_images(bench), quarter_noisy, False, **method)
            show(f"{injection}, {steps} steps", row)


@benchmark
def noise_level(bench):
    """What it costs to leave sigma out, or to state its square 20% wrong."""

    def stated(image, sigma, factor):
        task = block_cs(image, 0.25, sigma)
        return {**task, "noise": {} if factor is None else {"sigma": sigma * factor**0.5}}

    for sigma, factors in {2 / 255: [1, None], NOISY: [1, 0.8, 1.2], 25 / 255: [1, None]}.items():
        for factor in factors:
            label = f"{255 * sigma:.0f}/255, " + (
                "left out" if factor is None else f"σ² × {factor}"
            )
            measure = partial(stated, sigma=sigma, factor=factor)
            show(label, cell_mean(bench, label, few_images(bench), measure, ratio=False))


main = click.Group(commands=[monarch, set11, phase_retrieval, bsd68, mri, ablation, noise_level])

if __name__ == "__main__":
    main()
