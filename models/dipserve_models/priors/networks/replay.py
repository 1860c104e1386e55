"""Replays a step of many small kernels as one CUDA graph, if that passes a self-check."""

import logging
from collections.abc import Callable, Sequence

import torch

Step = Callable[..., None]
Recorder = Callable[[Callable[[], None]], Callable[[], None]]

_AGREEMENT = 0.05  # Kernels may be chosen differently, and they work in bfloat16.


def record_cuda_graph(work: Callable[[], None]) -> Callable[[], None]:
    # Libraries set themselves up on first use, which must not be recorded.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        work()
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
    before = [each.clone() for each in changed]
    slots = [torch.ones_like(each) for each in example]

    def restore() -> list[torch.Tensor]:
        moves = [each - kept for each, kept in zip(changed, before, strict=True)]
        for each, kept in zip(changed, before, strict=True):
            each.copy_(kept)
        return moves

    def fast(*arguments: torch.Tensor) -> None:
        for slot, argument in zip(slots, arguments, strict=True):
            slot.copy_(argument)
        replay()

    step(*example)
    expected = restore()
    try:
        replay = record(lambda: step(*slots))
        restore()
        fast(*example)
    except RuntimeError as error:
        restore()
        logging.getLogger(__name__).warning("No CUDA graph is used: %s", error)
        return step
    pairs = zip(restore(), expected, strict=True)
    if all((found - right).norm() <= _AGREEMENT * right.norm() for found, right in pairs):
        return fast
    logging.getLogger(__name__).warning("No CUDA graph is used: it failed its self-check.")
    return step
