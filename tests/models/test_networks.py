"""The fast layers agree with plain ways of computing the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import fft

from dipserve_models.lanes import in_lanes
from dipserve_models.priors.cosine import cosine_denoise
from dipserve_models.priors.group_filter import GroupFilter
from dipserve_models.priors.grouping import group_patches
from dipserve_models.priors.networks.gated import (
    initial_weights,
    predict_noise,
    predict_noise_in_tiles,
)
from dipserve_models.priors.networks.training import Trainer
from dipserve_models.randomness import Dice
from tests.models.helpers import CPU


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_tiles_leave_no_seam():
    torch.manual_seed(0)
    weights, image = 0.1 * torch.randn(4, 2, 8, 73), torch.randn(1, 2, 300, 280)
    tiled = predict_noise_in_tiles(weights, image, torch.float32)
    torch.testing.assert_close(tiled, predict_noise(weights, image), atol=1e-4, rtol=0)


def test_cosine_shrinkage_is_the_mean_over_four_grids_of_blocks():
    image = Dice(CPU, 0).normal(1, 29, 34)
    expected = np.zeros((29, 34))
    for top in range(0, 22, 4):
        for left in range(0, 27, 4):
            waves = fft.dctn(image[0, top : top + 8, left : left + 8].numpy(), norm="ortho")
            waves.flat[1:] *= waves.flat[1:] ** 2 / (waves.flat[1:] ** 2 + 0.7**2)
            expected[top : top + 8, left : left + 8] += fft.idctn(waves, norm="ortho") / 4
    found = cosine_denoise(image, 0.7, step=0)[0]
    np.testing.assert_allclose(found[4:24, 4:28], expected[4:24, 4:28], atol=1e-5)


def test_a_group_holds_the_nearest_patches():
    guide = Dice(CPU, 0).normal(2, 31, 33)  # One search window covers all of it.
    patches = guide.unfold(1, 6, 1).unfold(2, 6, 1).permute(1, 2, 0, 3, 4).flatten(2).flatten(0, 1)
    patches = patches - 0.35 * patches.mean(1, keepdim=True)
    corners = (33 * torch.arange(26)[:, None] + torch.arange(28)).flatten()
    nearest = corners[torch.cdist(patches, patches).topk(12, largest=False).indices]
    possible = set(map(frozenset, nearest.tolist()))
    groups = group_patches(guide, (6, 6), 4, 12, Dice(CPU, 1)).tolist()
    assert np.mean([frozenset(group) in possible for group in groups]) > 0.95


def test_the_non_local_layer_gives_the_same_on_any_number_of_cores(set_threads):
    image, found = Dice(CPU, 0).normal(1, 150, 170), []
    for threads in (1, 3):
        set_threads(threads)
        groups = group_patches(image, (5, 5), 5, 20, Dice(CPU, 1))
        found.append(GroupFilter(image, groups, (5, 5)).noise(image))
    torch.testing.assert_close(*found)


def test_lanes_use_one_core_each_and_leave_other_threads_theirs(set_threads):
    set_threads(4)
    assert in_lanes(lambda _: torch.get_num_threads(), 2, torch.arange(5)) == [1, 1, 1]
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 4


def test_every_prior_denoises_a_volume():
    places = torch.stack(
        torch.meshgrid(*[torch.linspace(-1, 1, n) for n in (18, 22, 20)], indexing="ij")
    )
    ball = (places.norm(dim=0) < 0.7).float()[None]
    noisy = ball + 0.2 * Dice(CPU, 0).normal(*ball.shape)
    smooth = sum(cosine_denoise(noisy, 0.5, step) for step in range(8)) / 8
    groups = group_patches(smooth, (4, 4, 4), 3, 16, Dice(CPU, 1))
    grouped = noisy - GroupFilter(smooth / 0.2, groups, (4, 4, 4)).noise(noisy)
    weights = initial_weights(1, ball, 8, Dice(CPU, 2))
    Trainer(weights, torch.zeros_like(weights), 2).train(smooth / 0.2, 0.05, 60, Dice(CPU, 3))
    learned = noisy - 0.2 * predict_noise_in_tiles(weights, noisy[None] / 0.2, torch.float32)[0]
    for found in (smooth, grouped, learned):
        assert (found - ball).square().mean().sqrt() < 0.13
