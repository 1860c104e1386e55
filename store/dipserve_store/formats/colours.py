"""What all pictures share: colour on the last axis, no opacity, and grey if the channels agree."""

from collections.abc import Iterable

from dipserve_models.task import Array

PIECE_BYTES = 2**22
"""How much of a picture is looked at in one go while it is listed."""
MAX_PIECE_BYTES = 2**26
"""A picture that decodes only in larger pieces is not looked into: its header alone is believed."""


def is_grey(colours: Array) -> bool:
    """Whether the channels on the last axis are all equal."""
    return bool((colours == colours[..., :1]).all())


def all_grey(pieces: Iterable[Array]) -> bool:
    return all(is_grey(piece[..., :3]) for piece in pieces)


def plain(channels: Array, grey: bool) -> Array:
    """Without alpha, and without a colour axis that says nothing."""
    return channels[..., 0] if grey else channels[..., :3]


def rows_per_piece(row_bytes: int) -> int:
    return max(1, PIECE_BYTES // max(row_bytes, 1))
