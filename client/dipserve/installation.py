"""Tells the client-only install from the whole one."""

import importlib.util

ONLY_CLIENT = (
    "This is the client-only install. For everything, run `pip uninstall dipserve-client`, "
    "then `pip install .` in dipserve's folder."
)


def is_whole() -> bool:
    return importlib.util.find_spec("dipserve_worker") is not None
