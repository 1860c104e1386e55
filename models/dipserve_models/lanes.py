"""Spreads batches of small problems over the cores.

torch factors, gathers and scatters such a batch on one core, so each core is given a share instead.
"""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Chunks = Iterator[tuple[torch.Tensor, ...]]
Outcome = TypeVar("Outcome")


def in_lanes(work: Callable[[Chunks], Outcome], size: int, *batches: torch.Tensor) -> list[Outcome]:
    """`work` on each lane's share of `batches`, in order. A share comes in chunks of `size`, which
    stay in a CPU's cache; a GPU wants few launches, and gets larger ones in one lane."""
    on_gpu, threads = batches[0].is_cuda, torch.get_num_threads()
    size *= 64 if on_gpu else 1
    count = 1 if on_gpu else min(threads, -(-len(batches[0]) // size))
    shares = [
        zip(*(part.split(size) for part in parts), strict=True)
        for parts in zip(*(batch.tensor_split(count) for batch in batches), strict=True)
    ]
    return list((map if count == 1 else _pool(threads).map)(work, shares))


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    """Threads in which torch itself uses one core."""
    pool, everyone = ThreadPoolExecutor(threads, "lane"), threading.Barrier(threads)

    def settle(_: int) -> None:
        torch.get_num_threads()  # A thread's first call takes over the process's count.
        torch.set_num_threads(1)
        everyone.wait()

    list(pool.map(settle, range(threads)))
    torch.set_num_threads(threads)  # The count that threads started later take over.
    return pool
