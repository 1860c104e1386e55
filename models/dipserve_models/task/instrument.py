"""What every instrument's part of a task provides."""

import importlib
from abc import abstractmethod
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ..grid import Grid
from .arrays import Array, Arrays, Layout
from .section import Section

MIN_SIDE = 16
Side = Annotated[int, Field(ge=MIN_SIDE, le=2**20)]
Axis = Annotated[int, Field(ge=-32, le=31)]


@dataclass(frozen=True)
class Arranged:
    """One measurement with its arrays in the listed layout, and what it will cost."""

    arrays: dict[str, Array]
    grid: Grid
    """The result's."""
    operator_flops: float
    """Arithmetic in one evaluation of the likelihood."""
    working_bytes: int = 0
    """Memory that the likelihood needs beyond copies of its arrays."""


class InstrumentSpec(Section):
    kind: str
    stack_axis: Axis | None = None
    """The measurements hold a series along this axis; results are stacked along axis 0."""

    methods: ClassVar[tuple[str, ...]] = ("asgld", "nonlocal", "classical")
    """The methods that suit this instrument, the default first."""
    scenes: ClassVar[Literal["grey", "colour", "complex"]] = "grey"
    """The most that it can see of an image that is simulated."""
    sample_side: ClassVar[int] = 128
    """Of the page's sample."""
    has_shot_noise: ClassVar[bool] = False
    memory_advice: ClassVar[str] = "Use a smaller image, or a worker with more memory."

    @classmethod
    def physics(cls) -> ModuleType:
        """The module beside the spec's, with `build` and `simulate`. Importing it loads torch."""
        return importlib.import_module(f"{cls.__module__.rpartition('.')[0]}.physics")

    @classmethod
    def layouts(cls) -> dict[str, Layout]:
        """The array fields; the first holds the measurements."""
        return {
            name: mark
            for name, field in cls.model_fields.items()
            for mark in field.metadata
            if isinstance(mark, Layout)
        }

    @classmethod
    def measurement_field(cls) -> str:
        return next(iter(cls.layouts()))

    def named_axes(self) -> list[int]:
        """Axes of the measurements that the task gives a meaning."""
        return [] if self.stack_axis is None else [self.stack_axis]

    def rank(self, name: str) -> int:
        """How many axes one item of an array field has."""
        return self.layouts()[name].rank

    @abstractmethod
    def arrange(self, arrays: Arrays) -> Arranged:
        """Checks the shapes of one item. It may be given placeholders, so it reads no values."""


class SpeckleSpec(InstrumentSpec):
    methods: ClassVar[tuple[str, ...]] = ("bagged_dip", "nonlocal", "classical")
