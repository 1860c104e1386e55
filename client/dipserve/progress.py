"""Progress bars for terminals and notebooks. They stay out of logs and pipes."""

import sys
from typing import Any, Self

from tqdm import tqdm

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed}{postfix}]"


def is_wanted(progress: bool | None) -> bool:
    if progress is not None:
        return progress
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def new_bar(progress: bool | None, **options: Any) -> "tqdm[Any]":
    # Notebooks redraw a text bar too, and their widget needs a package that many lack.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    return tqdm(disable=not is_wanted(progress), file=stream, dynamic_ncols=True, **options)


class StepBar:
    """A job's steps, with the time left that the solver itself estimates."""

    def __init__(self, progress: bool | None, state: str) -> None:
        self._bar = new_bar(progress, desc=state, total=1, bar_format=_FORMAT, miniters=0)

    def show(
        self, state: str, step: int, total: int, eta_seconds: float | None, misfit: float | None
    ) -> None:
        notes = (
            [f"{tqdm.format_interval(eta_seconds)} left"] if eta_seconds and step < total else []
        )
        notes += [] if misfit is None else [f"misfit {misfit:.2f}"]
        self._bar.total = max(total, step, 1)
        self._bar.set_description_str(state, refresh=False)
        self._bar.set_postfix_str(", ".join(notes), refresh=False)
        self._bar.update(step - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()
