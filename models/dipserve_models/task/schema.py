"""The task: what was measured, how noisy it is, and how to reconstruct it."""

import functools
import operator
import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from .arrays import Array, ArrayRef
from .errors import TaskError
from .instrument import InstrumentSpec
from .methods import AnyMethod
from .registry import INSTRUMENTS
from .section import PLAIN_TEXT, Section, suggest

if TYPE_CHECKING:
    AnyInstrument = InstrumentSpec
else:
    AnyInstrument = functools.reduce(operator.or_, INSTRUMENTS.values())

LabelName = Annotated[str, Field(min_length=1, max_length=100, pattern=PLAIN_TEXT)]
LabelValue = Annotated[str, Field(max_length=1000, pattern=PLAIN_TEXT, coerce_numbers_to_str=True)]


class Noise(Section):
    """The noise on the measurements. Left out, it is estimated."""

    sigma: Annotated[float, Field(ge=0)] | None = None
    """The standard deviation of each real component, in the data's units; 0 is noise-free."""
    alpha: Annotated[float, Field(ge=0)] | None = None
    """Photon noise: a signal s has variance sigma² + alpha²·(s − offset). Stating one of `sigma`
    and `alpha` sets the other to 0."""
    offset: float | None = None
    """The value that the detector gives for no light."""


class Task(Section):
    instrument: Annotated[AnyInstrument, Field(discriminator="kind")]
    """What was measured, and how."""
    noise: Noise = Noise()
    """Left out, the level is estimated."""
    method: Annotated[AnyMethod, Field(discriminator="kind", default=None)]
    """Left out, `bagged_dip` for speckle and `asgld` for the rest."""
    reference: ArrayRef | None = None
    """A true image in the result's units. It feeds the report's PSNR and SSIM, and nothing else."""
    seed: Annotated[int, Field(ge=0, le=2**63 - 1)] = 0
    """The same task and seed give the same image."""
    priority: Annotated[int, Field(ge=-(2**31), le=2**31 - 1)] = 0
    """Higher runs first among your own jobs."""
    labels: Annotated[dict[LabelName, LabelValue], Field(max_length=50, default={})]
    """Your own names and values, to find the job by."""

    @model_validator(mode="before")
    @classmethod
    def _default_method(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if value is not None}
        instrument, method = data.get("instrument"), data.get("method", {})
        if isinstance(instrument, dict) and isinstance(method, dict):
            spec = INSTRUMENTS.get(str(instrument.get("kind")))
            data["method"] = {"kind": spec.methods[0] if spec else "classical", **method}
        return data

    @model_validator(mode="after")
    def _suits_instrument(self) -> Self:
        instrument = self.instrument
        if self.method.kind not in instrument.methods:
            raise TaskError(
                "method.kind",
                f"{self.method.kind} does not suit {instrument.kind}. "
                f"Valid: {', '.join(instrument.methods)}.",
            )
        for name in ("alpha", "offset"):
            if getattr(self.noise, name) is not None and not instrument.has_shot_noise:
                raise TaskError(f"noise.{name}", f"{instrument.kind} has no shot noise. Use sigma.")
        return self

    def array_refs(self) -> dict[str, str]:
        """Each array that the task names, as `FILE` or `FILE#ARRAY`, by field name."""
        refs = {name: getattr(self.instrument, name) for name in self.instrument.layouts()}
        refs["reference"] = self.reference
        return {name: ref for name, ref in refs.items() if ref is not None}

    def with_array_refs(self, refs: Mapping[str, str]) -> Self:
        own = {name: ref for name, ref in refs.items() if name != "reference"}
        return self.model_copy(
            update={
                "instrument": self.instrument.model_copy(update=own),
                "reference": refs.get("reference", self.reference),
            }
        )


def field_path(array_name: str) -> str:
    """Where an entry of `Task.array_refs` stands in the task."""
    return array_name if array_name == "reference" else f"instrument.{array_name}"


def parse_task(data: object) -> Task:
    """Validates decoded JSON or YAML. Raises `TaskError` for the first fault."""
    try:
        return Task.model_validate(data)
    except ValidationError as error:
        raise _explain(error.errors(include_url=False)[0]) from None


def split_task(task: Mapping[str, Any]) -> tuple[Task, dict[str, Array]]:
    """A task that holds NumPy arrays, as the two arguments of `loop.run`."""
    fields = {**task["instrument"], "reference": task.get("reference")}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    named = {name: name if name in arrays else value for name, value in fields.items()}
    reference = named.pop("reference")
    return parse_task({**task, "instrument": named, "reference": reference}), arrays


def _explain(error: ErrorDetails) -> TaskError:
    path = [str(part) for part in error["loc"]]
    if path[:1] in (["instrument"], ["method"]):
        del path[1:2]  # pydantic puts the union's tag here.
    context = error.get("ctx", {})
    if isinstance(cause := context.get("error"), TaskError):
        return TaskError(".".join([*path, cause.field]), cause.message)
    field = ".".join(path) or "task"
    match error["type"]:
        case "missing":
            return TaskError(field, "is required.")
        case "union_tag_not_found":
            return TaskError(f"{field}.kind", f"is required. Valid: {', '.join(INSTRUMENTS)}.")
        case "union_tag_invalid":
            kinds = context["expected_tags"].replace("'", "").split(", ")
            tag = context["tag"]
            return TaskError(f"{field}.kind", f"found {reprlib.repr(tag)}. {suggest(tag, kinds)}")
        case "model_type" | "model_attributes_type":
            expected = "Input should be an object of keys and values"
        case "string_pattern_mismatch":
            expected = "Text may hold no control characters"
        case _:
            expected = error["msg"]
    return TaskError(field, f"found {reprlib.repr(error['input'])}. {expected}.")
