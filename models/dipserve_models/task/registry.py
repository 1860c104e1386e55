"""Finds the instruments: the folders of `instruments`, and those that other packages declare."""

import importlib
import pkgutil
from importlib.metadata import entry_points
from typing import get_args

from .. import instruments
from .instrument import InstrumentSpec

ENTRY_POINTS = "dipserve.instruments"


def _find_instruments() -> dict[str, type[InstrumentSpec]]:
    folders = [each.name for each in pkgutil.iter_modules(instruments.__path__) if each.ispkg]
    packages = [f"{instruments.__name__}.{folder}" for folder in folders]
    found: dict[str, type[InstrumentSpec]] = {}
    for package in packages + sorted({each.module for each in entry_points(group=ENTRY_POINTS)}):
        module = importlib.import_module(f"{package}.spec")
        for spec in vars(module).values():
            own = isinstance(spec, type) and spec.__module__ == module.__name__
            if own and issubclass(spec, InstrumentSpec):
                (kind,) = get_args(spec.model_fields["kind"].annotation)
                if found.setdefault(kind, spec) is not spec:
                    raise ImportError(f"{package} declares the instrument {kind!r}, which exists.")
    return found


INSTRUMENTS = _find_instruments()
