"""The solver's coil maps, and the factors that turn its image into the user's."""

import numpy as np
import torch

from ...task import Array, TaskError
from ..arrays import on_device, root_mean_square
from .centre import LEAST_SIDE, coarse_images, narrowest
from .coils import espirit_maps

_FAINT = 0.05  # Of a coarse image's root mean square.


def evened_maps(maps: Array, device: torch.device) -> tuple[torch.Tensor, Array]:
    """Maps of even strength converge evenly; the factors undo that."""
    strength = np.linalg.norm(maps, axis=0)
    evened = np.maximum(strength, 0.1 * strength.max())
    return on_device(maps / evened, device)[None], ((strength > 0) / evened)[None]


def map_sources(own: Array, calibration: Array | None) -> list[Array]:
    """The centres of k-space that give the maps, the main one first."""
    main = own if calibration is None else max(calibration, own, key=narrowest)
    if narrowest(main) < LEAST_SIDE:
        raise TaskError(
            "instrument.maps",
            "coil maps cannot be estimated: the fully sampled centre of k-space is "
            f"{main.shape[1]}×{main.shape[2]}, and {LEAST_SIDE}×{LEAST_SIDE} is needed. "
            "Give maps or a calibration scan, or scan with a calibration region.",
        )
    if main is own or narrowest(own) < LEAST_SIDE:
        return [main]
    # The scan may show tissue where the reference is dark. A faint echo adds little of its noise.
    return [main, own * min(1, root_mean_square(main) / root_mean_square(own))]


def estimated_maps(
    sources: list[Array],
    anchor: Array,
    whitening: Array,
    compression: Array,
    shape: tuple[int, ...],
    device: torch.device,
) -> tuple[torch.Tensor, Array]:
    """The maps of the virtual coils. The factors give the brightness of the real coils' root sum
    of squares, and the phase that the centre `anchor` fixes."""
    size, mixing = root_mean_square(sources[0]), compression @ whitening
    centres = [np.tensordot(mixing, each / size, 1) for each in sources]
    maps = espirit_maps([on_device(each, device) for each in centres], shape)
    virtual, unmixing = maps.cpu().numpy(), np.linalg.solve(whitening, compression.conj().T)
    physical = np.einsum("pc,schw->sphw", unmixing, virtual, optimize=True)
    if len(compression) < len(whitening):
        left_out = sources[0] / size - np.tensordot(unmixing, centres[0], 1)
        physical += _maps_left_out(left_out, centres[0], virtual)
    seen = (_combination(anchor, shape).conj() * physical).sum(axis=1)
    return maps, np.linalg.norm(physical, axis=1) * np.exp(1j * np.angle(seen))


def _maps_left_out(left_out: Array, kept: Array, maps: Array) -> Array:
    """What compression took from each real coil's map: the ratio of its picture to the image."""
    sets = (maps.conj() * coarse_images(kept, maps.shape[2:])).sum(axis=1)
    power = (np.abs(sets) ** 2).sum(axis=0)
    inverse = sets.conj() / (power + _FAINT**2 * power.mean())
    ratios: Array = coarse_images(left_out, maps.shape[2:]) * inverse[:, None]
    return ratios


def _combination(anchor: Array, shape: tuple[int, ...]) -> Array:
    """(coils, H, W) weights with the phase of the coils' principal combination. They lie along
    each pixel's own coil vector, so that errors in the maps do not reach the phase."""
    images = coarse_images(anchor / root_mean_square(anchor), shape)
    flat = images.reshape(len(images), -1)
    principal = np.linalg.eigh(flat @ flat.conj().T).eigenvectors[:, -1]
    principal = principal * np.sign(principal[np.abs(principal).argmax()]).conj()
    turned = images * np.sign(np.tensordot(principal.conj(), images, 1)).conj()
    strength = root_mean_square(np.linalg.norm(images, axis=0))
    weights: Array = turned + _FAINT * strength * principal[:, None, None]
    return weights
