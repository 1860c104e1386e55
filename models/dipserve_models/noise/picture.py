"""Finds the noise of a picture in its flattest blocks."""

import numpy as np
from scipy import ndimage

from ..fitted.pictures import Flatness
from ..geometry import side_for
from ..task import Array
from .blocks import Blocks, blanked, repeats
from .correlation import Correlation, fit_shares, white_shares
from .curve import Curve, brightness_ranges, fit_curve
from .model import NoiseModel


def picture_noise(picture: Array, measured: Array, zero: float) -> NoiseModel:
    """`picture` is (channels, *sides), with its gaps filled. `zero` is the file's value 0."""
    picture, channels = picture.astype(np.float32), len(picture)
    usable, blank = np.asarray(measured.all(0)), blanked(picture)
    lit = usable & (picture > picture.min()).any(0)
    if (
        repeats(picture, lit & ~blank) > 0.5 and (blank & lit).sum() > 0.2 * lit.sum()
    ) or not lit.any():
        # A drawing. Few photons leave blanks too, but only in the dark.
        white = Correlation(np.eye(channels), white_shares(np.ones(channels), usable.ndim))
        return NoiseModel([Curve.photon(0.0)] * channels, white)
    if repeats(picture, usable & ~blank) < 0.3:
        usable = usable & ~blank
    small, large = (Blocks(picture, usable, side_for(side, usable.ndim)) for side in (8, 16))
    step = _step(picture[:, usable] if usable.any() else picture)
    parts = [slice(at, at + 1) for at in range(channels)]
    shares = [_shares(small, large, np.eye(channels)[part], part, step) for part in parts]
    correlation = Correlation(np.eye(channels), np.concatenate(shares))
    # Channels that share their noise are treated as one.
    if (mixing := _channel_mixing(large, correlation.is_white)) is not None:
        parts = [slice(None)]
        correlation = Correlation(mixing, _shares(small, large, mixing, parts[0], step))
    shapes = correlation.wave_variances(small.block).reshape(channels, -1)
    return NoiseModel([_curve(small, part, shapes[part], zero) for part in parts], correlation)


def _step(values: Array) -> float:
    """The least difference between two values."""
    gaps = np.diff(np.unique(values.ravel()[:: max(1, values.size // 20_000)]))
    return float(np.median(gaps)) if len(gaps) else 0.0


def _channel_mixing(blocks: Blocks, white: bool) -> Array | None:
    """The principal components of the noise, if its channels are correlated."""
    if len(blocks.waves) == 1:
        return None
    activity = sum(busy for _, busy in blocks.activities((blocks.waves**2).mean(0)))
    flat = blocks.waves[:, activity <= np.quantile(activity, 0.15)]
    fine = flat[..., blocks.frequency > 0.2].reshape(len(flat), -1).astype(np.float64)
    covariance = fine @ fine.T
    mixing: Array = np.linalg.eigh(covariance).eigenvectors.T[::-1].copy()
    if _falls(blocks, np.mean(np.tensordot(mixing[-1], flat, 1) ** 2, 0)[None]):
        return mixing
    fine = (
        flat[..., blocks.frequency > (0.4 if white else 0.2)]
        .reshape(len(flat), -1)
        .astype(np.float64)
    )
    covariance = fine @ fine.T
    sizes = np.sqrt(np.diag(covariance)) + 1e-30
    correlations = np.tril(covariance / sizes / sizes[:, None], -1)
    return mixing if np.abs(correlations).max() > Flatness.shared else None


def _falls(blocks: Blocks, spectra: Array) -> bool:
    """Whether (ranges, waves) of the faintest colour are too steep for white noise."""
    middle, high = spectra @ blocks.band(0.1, 0.25), spectra @ blocks.band(0.45)
    return bool((middle > Flatness.colour_fall * high + 1e-6 * spectra.max()).all())


class _Spectra:
    """The noise in each range of brightness, as its flattest blocks show it."""

    def __init__(self, blocks: Blocks, mixing: Array, channels: slice, step: float) -> None:
        """`step` is that of the picture's values."""
        power = np.tensordot(mixing.astype(np.float32), blocks.waves, 1) ** 2
        activities, spectra = blocks.activities(power.mean(0)), []
        least = round(70 * blocks.overlap)
        signals = blocks.brightness[channels].mean(0)
        ranges = brightness_ranges(signals, least, most=6)
        for members in ranges:
            count, means = max(1, len(members) // 8), np.zeros((2, len(power), power.shape[2]))
            for half, activity in activities:
                order = members[np.argsort(activity[members])]
                for mean, chosen in zip(means, (order[:count], order[: 3 * count]), strict=True):
                    mean += power[:, chosen].mean(1) * half
            spectra.append(means + 1e-7 * means.mean() + 1e-30)
        self.flattest, wider = np.stack(spectra, 1)
        """(ranges, components, waves)."""
        middle, high = blocks.band(0.1, 0.25), blocks.band(0.45)
        self.level = self.flattest.mean(1) @ middle
        self.growth = 1.5 * (wider.mean(1) @ middle) / self.level - 0.5
        """Of that level, from the flattest blocks to the next flattest."""
        falls = self.level / (self.flattest.mean(1) @ high + 1e-30)
        self.whitest = self.flattest[falls.argmin()] @ high + 1e-30
        # Where noise is lost in rounding, its spectrum says nothing. Single photons are not lost.
        dark = np.array([signals[each].mean() for each in ranges]) < signals.min() + step
        self.fall = float(falls[dark | (self.level >= min(step**2 / 2, self.level.max()))].min())


def _shares(small: Blocks, blocks: Blocks, mixing: Array, channels: slice, step: float) -> Array:
    """The spatial correlation of these components' noise.

    A scene's own texture is also strongest at low frequencies. But it differs from one range of
    brightness to the next, and it grows from the flattest blocks to the next flattest.
    """
    near, far = (_Spectra(each, mixing, channels, step) for each in (small, blocks))
    flattest, growth, level = far.flattest, far.growth, far.level
    fall, steady = min(far.fall, 1.15 * near.fall), np.median(growth) < Flatness.growth
    certain = far.fall > Flatness.certain_fall or (
        len(mixing) > 1 and _falls(blocks, flattest[:, -1])
    )
    likely = (fall > Flatness.least_fall and (steady or certain)) or (len(mixing) > 1 and certain)
    if not likely or blocks.waves.shape[1] < 12 * blocks.overlap:
        return white_shares(far.whitest / far.whitest.mean(), len(blocks.block))
    low, middle = blocks.band(0, 0.1), blocks.band(0.1, 0.25)
    shapes = flattest / level[:, None, None]
    weights = np.maximum(growth, 1.1) ** -4 / (shapes @ low).T ** 2
    shape = np.einsum("cr,rcw->cw", weights / weights.sum(1, keepdims=True), shapes)
    # Noise levels off towards low frequencies, where a scene's brightness goes on rising.
    steepness = max(1.0, float(shape[0] @ middle / (shape[0] @ blocks.band(0.25, 0.4))))
    shape[0] = np.minimum(shape[0], Flatness.levelling * steepness**0.5 * (shape[0] @ middle))
    shape[:, 0] = shape[:, 1]
    shares = []
    for each in shape.reshape(-1, *blocks.block):
        errors = np.exp(ndimage.gaussian_filter(np.log(each + 1e-3 * each.mean()), 1.0))
        errors.flat[0] = np.inf  # A block's mean shows no noise.
        shares.append(fit_shares(each, errors))
    found: Array = np.stack(shares) * len(shares) / np.sum(shares)
    return found


def _curve(blocks: Blocks, channels: slice, shape: Array, zero: float) -> Curve:
    """`shape` is the wave variances of these channels' components under noise of variance 1."""
    power, signals = (blocks.waves[channels] ** 2).mean(0), blocks.brightness[channels].mean(0)
    activities, expected = blocks.activities(power), shape.mean(0)
    clear = expected * blocks.frequency**3  # Scenes are strongest at low frequencies.
    weights = np.minimum(clear / np.quantile(clear, 0.7), 1) ** 2 / expected
    middle = np.average(blocks.frequency, weights=weights * expected)
    bands = [(0.6 * middle, 0.85 * middle), (1.4 * middle, 1.0), (0.0, 0.1)]
    edge_doubt = Flatness.edge_doubt if middle < 0.4 else Flatness.white_edge_doubt
    others, rows = np.stack([blocks.band(*each) for each in bands]), []
    for members in brightness_ranges(signals, round(24 * blocks.overlap)):
        total, count, signal = np.zeros_like(expected), np.zeros_like(expected), 0.0
        for half, activity in activities:
            busy = activity[members]
            flat = members[busy <= Flatness.tolerance * np.quantile(busy, 0.1)]
            total, count = total + power[flat].sum(0) * half, count + len(flat) * half
            signal += signals[flat].mean() / 2
        samples = weights @ (count * expected)
        variance = weights @ total / samples
        # Texture shows beside the frequencies that were measured, and an edge far below them.
        seen = others @ (total / np.maximum(count, 1)) / (variance * others @ expected + 1e-30)
        texture = Flatness.doubt * max(0, seen[:2].max() - 1.15)
        texture = min(30, texture + edge_doubt * max(0, seen[2] - 2) ** 0.5)
        rows.append((signal, variance, np.sqrt(2 * blocks.overlap / samples + 0.03**2), texture))
    levels, variances, errors, doubts = np.array(sorted(rows)).T
    return fit_curve(levels, variances, errors, doubts, zero)
