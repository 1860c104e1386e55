"""What the frames and echoes of one slice share: their coils, and the lines of a short frame."""

import numpy as np

from dipserve_models.task import Array

_WIDEST_UNFOLDED_GAP = 4  # Lines in a row that the coils can stand in for.
_SHORT = 0.9  # Of the usual number of lines.
_CENTRE_REACH = 12  # Lines on each side that coil maps are estimated from.


def with_short_frames_filled(kspace: Array, items: Array) -> Array:
    """A frame that a short heartbeat or a stopped scan left incomplete takes the runs of lines
    that it lacks from the nearest whole frame. Changes `kspace`, (items, coils, lines, readout)."""
    sampled = _sampled_lines(kspace)
    counts = sampled.sum(axis=1)
    for frames in _groups(items[["slice", "contrast", "set"]]):
        short = counts[frames] < _SHORT * np.quantile(counts[frames], 0.5, method="higher")
        whole = frames[~short]
        for frame in frames[short]:
            phase, repetition = (
                np.abs(items[name][whole] - items[name][frame]) for name in ("phase", "repetition")
            )
            donor = whole[np.lexsort((repetition, phase))[0]]
            first, last = np.flatnonzero(sampled[donor])[[0, -1]]
            widest = max(_WIDEST_UNFOLDED_GAP, _gaps(sampled[donor, first : last + 1]).max())
            lacking = first + np.flatnonzero(_gaps(sampled[frame, first : last + 1]) > widest)
            kspace[frame][:, lacking] = kspace[donor][:, lacking]
    return kspace


def shared_references(kspace: Array, items: Array) -> Array:
    """Replaces each item of `kspace` by the one k-space that gives its slice's coil maps."""
    for members in _groups(items["slice"]):
        kspace[members] = _reference(kspace[members], items[members])
    return kspace


def _reference(kspace: Array, items: Array) -> Array:
    """The fewest items that fill the centre as well as all do, since motion and contrast set
    items at odds: the strongest one, else the mean of one echo's frames, else the mean of all."""
    sampled = _sampled_lines(kspace)
    power = np.array([np.linalg.norm(each.astype(complex)) for each in kspace])
    best = _centre_width(sampled)
    everything = np.arange(len(items))
    for choices in (list(everything[:, None]), _groups(items[["contrast", "set"]]), [everything]):
        if fit := [each for each in choices if _centre_width(sampled[each]) == best]:
            break
    chosen = kspace[max(fit, key=lambda each: power[each].mean())]
    mean: Array = chosen.sum(axis=0) / np.maximum(chosen.any(axis=1).sum(axis=0), 1)
    return mean


def _sampled_lines(kspace: Array) -> Array:
    return np.asarray(kspace.any(axis=(1, 3)))


def _centre_width(sampled: Array) -> int:
    """Lines in a row about the centre that these (items, lines) sample between them."""
    filled, middle = sampled.max(axis=0), sampled.shape[1] // 2
    sides = filled[middle:], filled[:middle][::-1]
    return sum(int(np.cumprod(side[:_CENTRE_REACH]).sum()) for side in sides)


def _gaps(sampled: Array) -> Array:
    """For each line, the length of the unsampled run that it lies in."""
    run = np.cumsum(sampled)
    gaps: Array = np.where(sampled, 0, np.bincount(run, ~sampled)[run])
    return gaps


def _groups(keys: Array) -> list[Array]:
    return [np.flatnonzero(keys == key) for key in np.unique(keys)]
