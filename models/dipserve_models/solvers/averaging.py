"""The running mean and variance of a run's samples."""

import torch

Tensors = dict[str, torch.Tensor]


def start_average(image: torch.Tensor) -> Tensors:
    return {"mean": image.clone(), "variance": torch.zeros_like(image)}


def add_sample(tensors: Tensors, sample: torch.Tensor, count: int) -> None:
    """`count` numbers the samples after burn-in from 1. Before that old ones fade, so that a run
    that is finished early still has an estimate."""
    weight = 1 / count if count > 0 else 0.3
    change = sample - tensors["mean"]
    tensors["mean"].add_(change, alpha=weight)
    if count != 1:  # One sample has no spread, so the faded one stands in.
        tensors["variance"].lerp_((1 - weight) * change.square(), weight)
