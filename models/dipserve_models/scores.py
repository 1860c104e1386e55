"""Compares a result with a true image, for the report and the benchmarks."""

import math

import numpy as np

from .task import Array


def score(
    image: Array, reference: Array, free_phase: bool = False, peak: float | None = None
) -> tuple[float, float]:
    """PSNR and SSIM. The peak is the reference's largest magnitude, unless given.

    A complex image is compared with a reference that has no phase by its magnitude. With
    `free_phase`, it is first turned to the reference's global phase.
    """
    from skimage.metrics import structural_similarity

    image, reference = (
        each.astype(np.result_type(each, np.float64)) for each in (image, reference)
    )
    known = np.isfinite(reference)
    reference, image = np.where(known, reference, 0), np.where(known, image, 0)
    peak = peak or float(np.abs(reference).max())
    if not peak:
        return math.nan, math.nan
    image, reference = image / peak, reference / peak
    if np.iscomplexobj(image) and np.isrealobj(reference) and reference.min() >= 0:
        image = np.abs(image)
    elif np.iscomplexobj(image) and free_phase:
        image = image * np.exp(1j * np.angle(np.vdot(image, reference)))
    error = float(np.mean(np.abs(image - reference)[known] ** 2))
    if np.iscomplexobj(image) or np.iscomplexobj(reference):
        image, reference = np.abs(image), np.abs(reference)
    colour_axis = 2 if image.ndim == 3 else None
    ssim = structural_similarity(image, reference, data_range=1.0, channel_axis=colour_axis)
    return -10 * math.log10(max(error, 1e-30)), float(ssim)
