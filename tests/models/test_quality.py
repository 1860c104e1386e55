"""Quality floors: seeded scores, each about 0.3 dB under what its method reaches."""

import numpy as np
import pytest
from skimage import data

from dipserve_models.task import INSTRUMENTS
from tests.models.helpers import CLASSICAL, scene, simulated, solve

METHODS = {
    "classical": CLASSICAL,
    "draft": {"preset": "draft"},
    "standard": {},
    "nonlocal": {"kind": "nonlocal"},
}
FLOORS = {  # In the order of METHODS.
    "compressed_sensing": (22.85, 23.75, 23.95, 23.55),
    "mri": (26.1, 27.65, 27.8, 27.5),
    "phase_retrieval": (33.9, 35.5, 35.5, 35.2),
    "camera": (24.45, 25.2, 25.2, 25.2),
    "speckle_matrix": (12.0, 20.55, 23.25, 23.15),
    "speckle_aperture": (16.6, 22.1, 21.95, 21.95),
    "speckle_image": (17.55, 25.55, 25.6, 25.5),
}
# The first steps of the published recipes: 16 of ASGLD, or one outer step of Bagged-DIP.
# Rounding moves ASGLD's by up to 0.5 dB, so their floors leave more room.
PAPER_FLOORS = {
    "compressed_sensing": 15.7,
    "mri": 14.7,
    "phase_retrieval": 9.9,
    "camera": 15.6,
    "speckle_matrix": 12.45,
    "speckle_aperture": 19.4,
    "speckle_image": 22.8,
}


@pytest.mark.parametrize("kind", INSTRUMENTS)
@pytest.mark.parametrize("method", METHODS)
def test_a_fast_method_keeps_its_quality(kind, method):
    side = 40 if kind == "speckle_matrix" else 64
    task = simulated(kind, scene(side, side), block=16)
    assert solve(task, METHODS[method]).report["psnr"] > FLOORS[kind][list(METHODS).index(method)]


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_a_published_recipe_keeps_its_quality(kind):
    length = {"steps": 200} if kind.startswith("speckle") else {"steps": 16, "burn_in": 12}
    task = simulated(kind, scene(32, 32), block=16)
    assert solve(task, {"preset": "paper", **length}).report["psnr"] > PAPER_FLOORS[kind]


@pytest.mark.parametrize("method", [{"preset": "draft"}, {"preset": "paper", "steps": 2}])
def test_weight_noise_reaches_the_image(method):
    """It moves the score too little for a floor to notice."""
    task = simulated("compressed_sensing", scene(32, 32), block=16)
    plain, shaken = (solve(task, {**method, "injection": each}) for each in ("none", "constant"))
    assert not np.array_equal(plain.image, shaken.image)


def test_large_groups_gain_on_a_repeating_texture():
    """A small scene has few look-alike patches, and would not notice groups that are too small."""
    bricks = data.brick()[:192:2, :192:2] / 255
    task = simulated("compressed_sensing", bricks, block=32)
    assert solve(task, {"kind": "nonlocal"}).report["psnr"] > 31.6
