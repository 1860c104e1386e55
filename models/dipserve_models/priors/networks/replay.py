"""Replays a step of many small kernels as one CUDA graph, if that passes a self-check."""

import logging
from collections.abc import Callable, Sequence

import torch

Step = Callable[..., None]
Recorder = Callable[[Callable[[], None]], Callable[[], None]]

_AGREEMENT = 0.05  # Kernels may be chosen differently, and they work in bfloat16.
_CHECKED_STEPS = 3


def record_cuda_graph(work: Callable[[], None]) -> Callable[[], None]:
    own, side = torch.cuda.current_stream(), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    side.wait_stream(own)
    try:
        torch.cuda.set_stream(side)
        for _ in range(3):  # Libraries set themselves up on first use, which must not be recorded.
            work()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            work()
    finally:  # torch stays on the stream of a capture that failed.
        torch.cuda.set_stream(own)
        own.wait_stream(side)
    return graph.replay


def replayed(
    step: Step,
    example: Sequence[torch.Tensor],
    changed: Sequence[torch.Tensor],
    record: Recorder = record_cuda_graph,
) -> Step:
    """A faster `step` for arguments shaped like `example`, or else `step` itself.

    `step` may write only to `changed`, which this function leaves as it found them.
    """
    start = [each.clone() for each in changed]
    slots = [torch.ones_like(each) for each in example]

    def fast(*arguments: torch.Tensor) -> None:
        for slot, argument in zip(slots, arguments, strict=True):
            slot.copy_(argument)
        replay()

    try:
        replay = record(lambda: step(*slots))
        _assign(changed, start)
        if _agrees(fast, step, example, changed):
            return fast
        reason = "it failed its self-check."
    except RuntimeError as error:
        reason = str(error)
    finally:
        _assign(changed, start)
    logging.getLogger(__name__).warning("No CUDA graph is used: %s", reason)
    return step


def _agrees(
    fast: Step, step: Step, example: Sequence[torch.Tensor], changed: Sequence[torch.Tensor]
) -> bool:
    """Over several steps with different arguments, and layer by layer.

    A new network's last layer is zero, so its first step leaves all the others as they are.
    """
    for count in range(_CHECKED_STEPS):
        arguments = [each * (1 - count / (2 * _CHECKED_STEPS)) for each in example]
        before = [each.clone() for each in changed]
        fast(*arguments)
        found = [each.clone() for each in changed]
        _assign(changed, before)
        step(*arguments)
        for one, right, old in zip(found, changed, before, strict=True):
            error, move = ((x - right).reshape(len(x), -1).norm(dim=1) for x in (one, old))
            if not (error <= _AGREEMENT * move).all():
                return False
    return True


def _assign(targets: Sequence[torch.Tensor], values: Sequence[torch.Tensor]) -> None:
    for target, value in zip(targets, values, strict=True):
        target.copy_(value)
