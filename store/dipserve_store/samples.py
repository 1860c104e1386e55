"""Samples are for watching a run, so each is packed into a budget of bytes.

The cosine transforms of its tiles are rounded to one step, the finest that fits, and deflated. So
the error is alike everywhere, and a few bright targets cost the rest little. A large image has its
pixels averaged in blocks first.
"""

import itertools
import json
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dipserve_models.task import Array, Sample

from .formats.slabs import SLAB_BYTES, Streamed

COUNT = 16
"""Of a run, each with two arrays."""

_ARRAYS = ("image", "mean")
_TILE = 8
_LEAST_BITS, _MOST_VALUES = 0.8, 2**19  # Beyond either, pixels are averaged.
_LEAST_BYTES, _MOST_BYTES = 220, 2**19
_PAGE_BYTES, _KEY_BYTES, _OTHER_ROWS_BYTES = 4050, 70, 18_000


@dataclass(frozen=True)
class Packed:
    step: int
    arrays: dict[str, bytes]

    @classmethod
    def of(cls, sample: Sample, *, of_series: bool = False) -> Self:
        size = budget(sample.mean.size, np.iscomplexobj(sample.mean), of_series=of_series)
        return cls(sample.step, {name: pack(getattr(sample, name), size) for name in _ARRAYS})


def budget(values: int, is_complex: bool, *, of_series: bool) -> int:
    """For one array. Complex results are larger, which leaves less for their samples."""
    whole: float = (1.0e6 if is_complex else 1.5e6) * (values / 256**2) ** 0.75
    if of_series:
        results = values * (20 if is_complex else 12)
        whole = min(whole, 0.3 * results, 0.45 * results - _OTHER_ROWS_BYTES)
    size = min(max(round(whole / (2 * COUNT)), _LEAST_BYTES), _MOST_BYTES)
    if of_series and size + _KEY_BYTES < _PAGE_BYTES:  # SQLite does not split such a row.
        return _PAGE_BYTES // math.ceil(_PAGE_BYTES / (size + _KEY_BYTES)) - _KEY_BYTES
    return size


def pack(array: Array, size: int) -> bytes:
    parts = 1 + np.iscomplexobj(array)
    most_values = min(8 * size / _LEAST_BITS, _MOST_VALUES) / parts
    for block in itertools.count(1):
        # No axis is left shorter than a tile, which also keeps colours apart.
        blocks = [max(min(block, side // _TILE), 1) for side in array.shape]
        if math.prod(_reduced(array.shape, blocks)) <= most_values or block > max(blocks):
            break
    small = _averaged(array, blocks)
    planes = np.stack([small.real, small.imag][:parts])
    centres = planes.reshape(parts, -1).mean(1)
    planes -= centres.reshape(-1, *[1] * array.ndim)
    scale = float(np.abs(planes).max()) or 1.0
    spectra = np.stack([_spectra((plane / scale).astype(np.float32)) for plane in planes])
    step = _step_for(spectra.ravel()[:: spectra.size // 2000 | 1], 8 * size / spectra.size)
    while True:
        levels = np.rint(spectra / step).astype(np.int32)
        facts = [array.dtype.name, array.shape, blocks, step * scale, centres.tolist()]
        packed = json.dumps(facts).encode() + b"\n" + _deflated(levels)
        if len(packed) <= size or not levels.any():
            return packed
        # At high rates, doubling the step saves a bit a value; at low rates, a share.
        step *= 1.1 * max(2 ** (8 * (len(packed) - size) / spectra.size), len(packed) / size)


def unpack(packed: bytes) -> Streamed:
    """In the shape and type that it had."""
    header, _, body = packed.partition(b"\n")
    dtype, shape, blocks, step, centres = json.loads(header)
    small = np.empty(_reduced(shape, blocks), dtype)
    count = math.prod(math.prod(_tiling(side)) for side in small.shape)
    spectra = _inflated(body, len(centres) * count).reshape(-1, count)
    for part, levels, centre in zip(("real", "imag"), spectra, centres, strict=False):
        getattr(small, part)[...] = _image(levels * step, small.shape) + centre
    first, *others = (np.arange(side) // block for side, block in zip(shape, blocks, strict=True))
    row_bytes = small.itemsize * math.prod(shape[1:])
    at_once = max(SLAB_BYTES // row_bytes, 1)

    def chunks(start: int) -> Iterator[bytes]:
        for row in range(start // row_bytes, len(first), at_once):
            slab = small[np.ix_(first[row : row + at_once], *others)]
            yield slab.tobytes()[max(start - row * row_bytes, 0) :]

    return Streamed(tuple(shape), small.dtype, chunks)


def _reduced(shape: tuple[int, ...], blocks: list[int]) -> list[int]:
    return [-(-side // block) for side, block in zip(shape, blocks, strict=True)]


def _averaged(array: Array, blocks: list[int]) -> Array:
    wide = np.result_type(array, np.float64)
    for axis, block in enumerate(blocks):
        if block > 1:
            starts = np.arange(0, array.shape[axis], block)
            counts = np.diff(starts, append=array.shape[axis])
            array = np.add.reduceat(array, starts, axis, dtype=wide)
            array /= counts.reshape(-1, *[1] * (array.ndim - 1 - axis))
    return np.where(np.isfinite(array), array, 0).astype(wide, copy=False)


def _step_for(coefficients: Array, bits: float) -> float:
    """The step at which such coefficients take about so many bits each."""
    exponents = np.arange(-20.0, 4)
    costs = np.log2(1 + (4 * coefficients / 2 ** exponents[:, None]) ** 2).mean(1) / 2
    return float(2 ** np.interp(-0.92 * bits, -costs, exponents))


def _cosines(side: int) -> Array:
    """The orthonormal transform along an axis. Stored samples depend on it and on `_TILE`."""
    count = min(side, _TILE)
    basis: Array = np.cos(np.pi / count * np.outer(np.arange(count), np.arange(count) + 0.5))
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return basis.astype(np.float32)


def _spectra(image: Array) -> Array:
    """Each frequency of all tiles lies together, since those are alike in size."""
    for side in reversed(image.shape):  # Each round takes the last axis, and puts it first.
        basis = _cosines(side)
        padded = np.pad(image, [(0, 0)] * (image.ndim - 1) + [(0, -side % len(basis))], "edge")
        image = np.moveaxis((padded.reshape(-1, len(basis)) @ basis.T).reshape(padded.shape), -1, 0)
    tiled = image.reshape([n for side in image.shape for n in _tiling(side)])
    return tiled.transpose(_frequencies_first(image.ndim)).ravel()


def _image(spectra: Array, shape: tuple[int, ...]) -> Array:
    order, tilings = _frequencies_first(len(shape)), [_tiling(side) for side in shape]
    tiled = spectra.reshape(np.ravel(tilings)[order]).transpose(np.argsort(order))
    image = tiled.reshape([math.prod(each) for each in tilings])
    for side in reversed(shape):
        basis = _cosines(side)
        padded = (image.reshape(-1, len(basis)) @ basis).reshape(image.shape)
        image = np.moveaxis(padded[..., :side], -1, 0)
    return image


def _tiling(side: int) -> tuple[int, int]:
    return -(-side // _TILE), min(side, _TILE)


def _frequencies_first(axes: int) -> list[int]:
    return [*range(1, 2 * axes, 2), *range(0, 2 * axes, 2)]


def _deflated(levels: Array) -> bytes:
    unsigned = (levels << 1) ^ (levels >> 31)  # 0, −1, 1, … become 0, 1, 2, …
    width = -(-int(unsigned.max()).bit_length() // 8)
    # The high bytes, nearly all zero, lie together.
    planes = b"".join((unsigned >> 8 * place).astype(np.uint8).tobytes() for place in range(width))
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return deflater.compress(planes) + deflater.flush()


def _inflated(data: bytes, count: int) -> Array:
    unsigned = np.zeros(count, np.int32)
    planes = np.frombuffer(zlib.decompress(data), np.uint8).reshape(-1, count)
    for place, plane in enumerate(planes):
        unsigned |= plane.astype(np.int32) << 8 * place
    return (unsigned >> 1) ^ -(unsigned & 1)
