"""Refits the constants in `dipserve_models/fitted` to the tuning images, and rewrites them there.

python -m benchmarks.refit --data DATA              # All of them: hours.
python -m benchmarks.refit ErrorBars --data DATA    # One class.
"""

import ast
import inspect
import itertools
from pathlib import Path
from unittest import mock

import click
import numpy as np
import torch

from dipserve_models.fitted import chain, pictures, speckle
from dipserve_models.fitted.error_bars import ErrorBars
from dipserve_models.loop import run
from dipserve_models.task import TaskError, split_task
from dipserve_models.trust import error_bars

from . import tuning
from .speckle import tuning_tasks

STANDARD = {"preset": "standard"}
PICTURES = (tuning.white, tuning.photons, tuning.photographs, tuning.correlated)
SPECKLE = (
    *(speckle.FirstRound, speckle.SecondRound, speckle.ThirdRound, speckle.LastRound),
    *(speckle.Pictures, speckle.Matrices),
)
SEARCHED = {
    **dict.fromkeys([chain.Sparse], ([tuning.measured], {"kind": "classical"})),
    **dict.fromkeys([chain.Weighing, chain.Levels, chain.Branches], ([tuning.measured], STANDARD)),
    **dict.fromkeys([pictures.Flatness, pictures.Pilot, pictures.Scales], (PICTURES, STANDARD)),
    **dict.fromkeys(SPECKLE, ([tuning_tasks], STANDARD)),
    pictures.Photographs: (PICTURES[2:], STANDARD),
    pictures.Stripes: ([tuning.striped], {"kind": "classical"}),
    **{each: (PICTURES[:2], {"preset": preset}) for preset, each in pictures.PASSES.items()},
}


def solve(task, method):
    return run(*split_task({**task, "method": method}), device="cpu")


def mean_error(jobs, method):
    """In dB. A job that is turned away spoils the lot."""
    try:
        results = [(solve(task, method).image, truth) for task, truth in jobs]
    except TaskError:
        return np.inf
    return np.mean(
        [10 * np.log10(np.mean((as_seen(image) - truth) ** 2)) for image, truth in results]
    )


def as_seen(image):
    return np.abs(image) if np.iscomplexobj(image) else image


def search(constants, jobs, method, rounds):
    """Moves one number at a time for as long as that gains, by less in each round."""
    names = [name for name, value in vars(constants).items() if isinstance(value, float | tuple)]
    best = mean_error(jobs, method)
    for size, name in itertools.product(0.2 / 2 ** np.arange(rounds), names):
        for index, sign in itertools.product(range(np.size(getattr(constants, name))), (1, -1)):
            while True:
                kept = getattr(constants, name)
                values = np.atleast_1d(kept).tolist()
                values[index] = round(
                    values[index] + sign * size * max(abs(values[index]), 0.02), 4
                )
                setattr(constants, name, tuple(values) if isinstance(kept, tuple) else values[0])
                if not (error := mean_error(jobs, method)) < best - 0.002:
                    setattr(constants, name, kept)
                    break
                best = error
        click.echo(f"{constants.__name__}.{name} = {getattr(constants, name)}: {best:.3f} dB")


def signs_and_errors(task, truth, method):
    """At some pixels of a job: the logarithms of its signs of error, and its true error."""
    with mock.patch.object(error_bars, "combined", wraps=error_bars.combined) as spy:
        result = solve(task, method)
    signs, fitted = spy.call_args.args
    channels = np.atleast_3d(truth).shape[2]
    if len(signs[0]) != channels:
        return None  # A complex image's error bar joins those of its parts.
    own = np.moveaxis(error_bars.combined(signs, fitted).numpy(), 0, -1)
    margins = [
        (whole - side) // 2 for whole, side in zip(own.shape[:2], truth.shape[:2], strict=True)
    ]
    window = tuple(slice(at, at + side) for at, side in zip(margins, truth.shape[:2], strict=True))
    unit = np.median(np.atleast_3d(result.std) / own[window])
    errors = torch.tensor(np.atleast_3d(result.image - truth).ravel() / unit, dtype=torch.float32)
    some = torch.randperm(len(errors), generator=torch.Generator().manual_seed(0))[:4000]
    return fitted, signs.movedim(1, -1)[:, *window].flatten(1)[:, some], errors[some]


def fit_exponents(signs, errors, share):
    """Regression of the errors' quantile `share`, with each job's whole error right too. `signs` is
    (jobs, signs, pixels)."""
    free = torch.zeros(signs.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([free], max_iter=200, line_search_fn="strong_wolfe")

    def constants():
        return torch.cat([free[:2], 1 - free[1:].sum()[None], free[2:]])

    def logarithms():
        return free[0] + torch.einsum("s,jsp->jp", constants()[1:], signs)

    def loss():
        optimiser.zero_grad()
        logs = logarithms()
        beyond = (errors.abs() / 1.64 + 1e-9).log() - logs / 2
        whole = logs.exp().mean(1).log() - errors.square().mean(1).log()
        total = (
            10 * torch.maximum(share * beyond, (share - 1) * beyond).mean()
            + 0.5 * (whole.square() + 0.02).sqrt().mean()
        )
        total = total + 0.02 * constants()[1:].square().sum()  # Keeps it tame on unseen data.
        total.backward()
        return total

    optimiser.step(loss)
    with torch.no_grad():
        std = (logarithms() / 2).exp()
        covered = (errors.abs() < 1.64 * std).float().mean(1)
        misses = 10 * (std.square().mean(1) / errors.square().mean(1)).log10()
        click.echo(
            f"  {len(signs)} jobs: coverage {covered.quantile(0.1):.0%} to "
            f"{covered.quantile(0.9):.0%}, "
            f"{(errors.abs() > 4 * std).float().mean():.2%} beyond 4 std, "
            f"{(misses.abs() < 1.5).float().mean():.0%} within 1.5 dB"
        )
        return tuple(round(each, 3) for each in constants().tolist())


def fit_error_bars(data):
    names = {id(value): name for name, value in vars(ErrorBars).items() if isinstance(value, tuple)}
    rows = {name: [] for name in names.values()}
    for source in (tuning.measured, *PICTURES):
        for (task, truth), kind in itertools.product(source(data), ("classical", "nonlocal")):
            if kind == "classical" and source in (tuning.photographs, tuning.correlated):
                continue  # They share their constants.
            if found := signs_and_errors(task, truth, {"kind": kind}):
                rows[names[id(found[0])]].append(found[1:])
    for name, found in rows.items():
        click.echo(f"ErrorBars.{name}")
        # A chain does better on a whole image than on these crops, where few patches look alike.
        share = 0.84 if name == "chain" else 0.9
        setattr(ErrorBars, name, fit_exponents(*map(torch.stack, zip(*found, strict=True)), share))


def rewrite(constants):
    path = Path(inspect.getfile(constants))
    lines = path.read_bytes().splitlines(keepends=True)
    (body,) = (
        each.body
        for each in ast.parse(path.read_bytes()).body
        if getattr(each, "name", "") == constants.__name__
    )
    for line in reversed([each for each in body if isinstance(each, ast.Assign)]):
        old, new = line.value, repr(getattr(constants, line.targets[0].id)).encode()
        before, after = (
            lines[old.lineno - 1][: old.col_offset],
            lines[old.end_lineno - 1][old.end_col_offset :],
        )
        lines[old.lineno - 1 : old.end_lineno] = [before + new + after]
    path.write_bytes(b"".join(lines))


CLASSES = {each.__name__: each for each in (*SEARCHED, ErrorBars)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(CLASSES))
@click.option("--data", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--rounds", default=2, help="Of the search.")
@click.option("--jobs", "most", type=int, help="Search on only so many jobs of each kind.")
def main(names, data, rounds, most):
    for constants in map(CLASSES.get, names or CLASSES):
        if constants is ErrorBars:
            fit_error_bars(data)
        else:
            sources, method = SEARCHED[constants]
            jobs = [job for source in sources for job in itertools.islice(source(data), most)]
            search(constants, jobs, method, rounds)
        rewrite(constants)


if __name__ == "__main__":
    main()
