"""What each preset means."""

from collections.abc import Sequence
from dataclasses import dataclass

from .errors import TaskError
from .instrument import Arranged, SpeckleSpec
from .methods import AnyMethod, Asgld, BaggedDip, NonLocal
from .schema import Task


@dataclass(frozen=True)
class Design:
    """The size of a fast preset."""

    steps: int
    width: int
    """Channels in a gated network."""
    updates: int
    """Gradient steps in one step of the solver, while the networks learn."""
    crops: int
    """Crops in one gradient step."""
    stride: int
    """Pixels between the patch groups' reference patches."""
    group: int
    """Patches in one group."""
    patches: tuple[int, ...] = (8, 4, 6, 5)
    """Patch sides, used in turn."""
    networks: int = 1
    evaluations: int = 0
    """Of a speckle likelihood."""


ASGLD_DESIGNS = {
    "draft": Design(steps=24, width=16, updates=12, crops=4, stride=6, group=20),
    "standard": Design(steps=48, width=24, updates=20, crops=4, stride=6, group=32),
    "best": Design(steps=144, width=48, updates=24, crops=6, stride=4, group=40),
}
BAGGED_DIP_DESIGNS = {
    "draft": Design(12, 16, 16, 4, 6, 24, networks=2, evaluations=1),
    "standard": Design(24, 16, 24, 4, 5, 40, networks=3, evaluations=2),
    "best": Design(72, 24, 24, 4, 3, 48, networks=6, evaluations=4),
}
# For speckled pictures. The stride is in sixths of a patch.
DESPECKLE_DESIGNS = {
    "draft": Design(12, 16, 12, 4, 6, 16, networks=2),
    "standard": Design(16, 16, 20, 4, 6, 32, networks=3),
    "best": Design(56, 24, 16, 4, 4, 32, networks=6),
}


@dataclass(frozen=True)
class Pass:
    """One pass of plain denoising. Equal passes in a row share their groups."""

    patch: int
    group: int
    stride: int


DENOISING_PASSES = {
    "draft": [Pass(7, 24, 6)] * 2 + [Pass(5, 24, 5)] * 2,
    "standard": [Pass(side, 40, 4 + (side > 5)) for side in (8, 6, 7, 5, 4) for _ in range(2)],
}


def fast_design(task: Task) -> Design:
    if task.instrument.kind in ("speckle_image", "speckle_aperture"):
        return DESPECKLE_DESIGNS[task.method.preset]
    speckle = isinstance(task.instrument, SpeckleSpec)
    return (BAGGED_DIP_DESIGNS if speckle else ASGLD_DESIGNS)[task.method.preset]


def fast_burn_in(steps: int) -> int:
    return steps * 7 // 12


@dataclass(frozen=True)
class PaperRecipe:
    rate: float
    noisy: tuple[int, int]
    """Steps and burn-in."""
    noise_free: tuple[int, int]


_PAPER_RECIPES = {
    "compressed_sensing": PaperRecipe(0.001, (10_000, 2_000), (30_000, 5_000)),
    "mri": PaperRecipe(0.002, (7_000, 1_000), (15_000, 5_000)),
    "phase_retrieval": PaperRecipe(0.01, (10_000, 2_000), (10_000, 2_000)),
}
PAPER_OUTER_STEPS = 100


def paper_recipe(task: Task) -> PaperRecipe:
    """Instruments that the paper does not have get its recipe for compressed sensing."""
    return _PAPER_RECIPES.get(task.instrument.kind, _PAPER_RECIPES["compressed_sensing"])


def paper_projections(shape: Sequence[int]) -> dict[int, int]:
    """Adam steps by patch side, for the patches that fit the image."""
    published = {32: 200, 64: 300, 128: 400}
    return {patch: steps for patch, steps in published.items() if patch <= max(32, min(shape))}


def fill_method(task: Task, arranged: Arranged) -> AnyMethod:
    method = task.method
    if isinstance(method, Asgld):
        if method.preset == "paper":
            recipe = paper_recipe(task)
            levels = task.noise.sigma, task.noise.alpha
            noise_free = 0 in levels and not any(levels)
            usual_steps, usual_burn_in = recipe.noise_free if noise_free else recipe.noisy
        else:
            usual_steps = ASGLD_DESIGNS[method.preset].steps
            usual_burn_in = fast_burn_in(usual_steps)
        steps = method.steps or max(
            usual_steps, (method.burn_in or 0) * usual_steps // usual_burn_in
        )
        burn_in = steps * usual_burn_in // usual_steps if method.burn_in is None else method.burn_in
        if burn_in >= steps:
            raise TaskError("method.burn_in", f"found {burn_in}; it must be below steps, {steps}.")
        return method.model_copy(update={"steps": steps, "burn_in": burn_in})
    if isinstance(method, BaggedDip):
        if method.inverse == "newton_schulz" and task.instrument.kind != "speckle_matrix":
            raise TaskError(
                "method.inverse", f"{task.instrument.kind} has no matrix to invert. Leave it out."
            )
        if method.preset == "paper":
            projections = paper_projections(arranged.grid.sides)
            steps, networks = PAPER_OUTER_STEPS * sum(projections.values()), len(projections)
            if method.networks not in (None, networks):
                raise TaskError("method.networks", f"the paper preset has {networks} at this size.")
        else:
            design = fast_design(task)
            steps, networks = design.steps, method.networks or design.networks
        return method.model_copy(update={"steps": method.steps or steps, "networks": networks})
    if isinstance(method, NonLocal):
        return method.model_copy(update={"steps": method.steps or fast_design(task).steps})
    return method
