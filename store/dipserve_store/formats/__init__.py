"""Reads the files that instruments write, and writes results. Every fault is a `TaskError`."""

from .bart import merge_companions
from .entries import ArrayInfo
from .reading import is_outdated, list_arrays, read_array
from .refs import choose_array, locate, resolve_arrays, split_ref
from .task_files import decode_task
from .writing import ARRAY_FORMATS, MEDIA_TYPES, encode_array, encode_result

__all__ = [
    "ARRAY_FORMATS",
    "MEDIA_TYPES",
    "ArrayInfo",
    "choose_array",
    "decode_task",
    "encode_array",
    "encode_result",
    "is_outdated",
    "list_arrays",
    "locate",
    "merge_companions",
    "read_array",
    "resolve_arrays",
    "split_ref",
]
