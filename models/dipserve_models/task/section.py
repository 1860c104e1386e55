"""The base of every part of a task."""

import difflib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from .errors import TaskError

# Control characters have no place in names, and PostgreSQL cannot store NUL.
PLAIN_TEXT = r"^[^\x00-\x1f]*$"
_SWITCHES = (bool, bool | None)


def suggest(word: object, choices: Iterable[str]) -> str:
    """The nearest valid name, then all of them."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1, cutoff=0.5)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Valid: {', '.join(names)}."


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_misreadings(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key, value in data.items():
                if key not in cls.model_fields:
                    raise TaskError(str(key), f"unknown key. {suggest(key, cls.model_fields)}")
                # pydantic would read YAML's `sigma: yes` as 1.
                if isinstance(value, bool) and cls.model_fields[key].annotation not in _SWITCHES:
                    raise TaskError(key, f"found {str(value).lower()}, but this is not a switch.")
        return data
