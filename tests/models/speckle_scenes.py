"""Speckled scenes, made without the instruments' own simulations."""

import numpy as np

from tests.models.helpers import complex_normal

QUICK = {"kind": "nonlocal", "preset": "draft", "steps": 6}


def fields(power, looks=1, seed=0):
    return np.sqrt(power / 2) * complex_normal(np.random.default_rng(seed), looks, *power.shape)


def speckle(power, looks=1, seed=0):
    return power * np.random.default_rng(seed).gamma(looks, 1 / looks, power.shape)


def band(side, width, taper=1.0):
    """One axis of an uncentred aperture: a generalised Hamming window, of mean square 1."""
    frequency = np.fft.fftfreq(side)
    gain = (taper + (1 - taper) * np.cos(2 * np.pi * frequency / width)) * (
        np.abs(frequency) < width / 2
    )
    return gain / np.sqrt(np.mean(gain**2))


def through(aperture, looks):
    return np.fft.ifft2(aperture * np.fft.fft2(looks))


def radar(looks, **more):
    return {"instrument": {"kind": "speckle_aperture", "looks": looks, **more}}


def detected(images, quantity="intensity", **more):
    return {"instrument": {"kind": "speckle_image", "images": images, "quantity": quantity, **more}}


def equivalent_looks(intensity):
    return intensity.mean() ** 2 / intensity.var()
