"""Small jobs made from the tuning images, each with its truth. No other image is fitted to."""

import io
import itertools

import numpy as np
from PIL import Image
from scipy import ndimage, signal

import dipserve

from .protocols import diffraction, images, measure

SIDE = 96


def crops(data, count, rng, side=SIDE):
    """From the first 16 of BSD68. Every third is enlarged first, as a softer lens would show it."""
    pictures = list(images(data / "bsd68").values())[:16]
    for number, picture in zip(range(count), itertools.cycle(pictures)):
        if number % 3 == 2:
            picture = ndimage.zoom(picture, 1.6)
        top, left = (rng.integers(length - side) for length in picture.shape)
        yield np.clip(picture[top : top + side, left : left + side], 0, 1)


def camera(picture, **fields):
    return {"instrument": {"kind": "camera", "image": picture, **fields}}


def measured(data, count=64):
    """Every instrument that needs steps towards its data, at many levels of noise."""
    rng = np.random.default_rng(0)

    def level(*choices):
        return float(rng.choice(choices)) / 255

    def blocks(image):
        ratio, sigma = rng.choice([0.1, 0.25, 0.4]), level(0, 4, 10, 20)
        return measure(image, "compressed_sensing", ratio=ratio, sigma=sigma, block=32)

    def scan(image):
        ratio, coils = rng.choice([0.15, 0.3]), int(rng.choice([1, 1, 4]))
        return measure(image, "mri", ratio=ratio, sigma=level(0, 4, 10, 25), coils=coils)

    def pattern(image):
        return diffraction(
            image, *[("alpha", 9), ("alpha", 27), ("alpha", 81), ("snr", 15)][rng.integers(4)]
        )

    def blurred(image):
        blur, factor = [(1.0, 1), (1.6, 1), (0.8, 2)][rng.integers(3)]
        return measure(image, "camera", blur=blur, downsample=factor, sigma=level(1, 2.5, 8))

    def counted(image):
        psf, peak = ndimage.gaussian_filter(np.pad([[1.0]], 5), 1.4), rng.choice([20, 200])
        light = signal.convolve(np.pad(image, 5, "symmetric"), psf, "valid")
        return camera(rng.poisson(peak * light.clip(0)) / peak, psf=psf)

    def shaken(image):
        psf = dipserve.read(f"{data}/psf/Levin09.mat#kernels/{rng.integers(1, 9)}")
        light = signal.convolve(np.pad(image, len(psf) // 2, "edge"), psf, "valid")
        return camera(light + level(2.5, 8) * rng.standard_normal(light.shape), psf=psf)

    def holed(image):
        task = measure(image, "camera", blur=0, sigma=level(2, 8))
        return camera(task["instrument"]["image"], valid=rng.random(image.shape) < 0.5)

    makers = itertools.cycle(
        [blocks, scan, pattern, blurred, blocks, pattern, counted, holed, scan, shaken]
    )
    for image, make in zip(crops(data, count, rng), makers, strict=False):
        yield make(image), image


def white(data, count=24):
    rng = np.random.default_rng(1)
    for image, sigma in zip(crops(data, count, rng, 128), itertools.cycle([8, 15, 25, 50])):
        yield camera(image + sigma / 255 * rng.standard_normal(image.shape)), image


def striped(data, count=8):
    rng = np.random.default_rng(4)
    for task, truth in white(data, count):
        noise = task["instrument"]["image"] - truth
        yield camera(truth + noise + noise.std() * rng.standard_normal(truth.shape[1])), truth


def real_pairs(folder, *parts):
    for path in sorted(folder.glob("*_real.*")):
        pair = (path, str(path).replace("_real.", "_mean."))
        picture, truth = (np.asarray(Image.open(each)) for each in pair)
        yield from ((camera(picture[part]), truth[part] * 1.0) for part in parts)


def photons(data, count=12):
    rng = np.random.default_rng(2)
    for image, peak in zip(crops(data, count, rng, 128), itertools.cycle([0.5, 3, 30])):
        yield camera(rng.poisson(peak * image)), peak * image
    yield from real_pairs(
        data / "noise" / "confocal", np.s_[64:256, 64:256], np.s_[256:448, 256:448]
    )


def photographs(data):
    yield from real_pairs(data / "noise" / "polyu", np.s_[160:352, 160:352])


def developed(scene, gain, rng):
    """A camera's way: a colour mosaic with photon noise, interpolation, a tone curve and JPEG."""
    sites = np.zeros(scene.shape)
    sites[::2, ::2, 0] = sites[1::2, ::2, 1] = sites[::2, 1::2, 1] = sites[1::2, 1::2, 2] = 1

    def picture(light):
        mosaic = (light * sites).sum(2, keepdims=True)

        def filled(values, channels):
            near = [
                ndimage.gaussian_filter(each * channels, 0.9, axes=(0, 1)) for each in (values, 1)
            ]
            return np.where(channels > 0, values, near[0] / near[1])

        green = filled(mosaic, sites[..., 1:2])
        return 255 * np.clip(green + filled(mosaic - green, sites), 0, 1) ** (1 / 2.2)

    light = (scene / 255) ** 2.2
    noise = np.sqrt(gain * (light + 0.01)) * rng.standard_normal(light.shape)
    file = io.BytesIO()
    Image.fromarray(picture(light + noise).round().astype(np.uint8)).save(file, "jpeg", quality=95)
    return np.asarray(Image.open(file)), picture(light)


def correlated(data):
    """Photographed scenes at half size, developed anew; and grey scenes under blurred noise."""
    rng = np.random.default_rng(3)
    means = sorted((data / "noise" / "polyu").glob("*_mean.*"))
    for path, gain in zip(means[1::2], itertools.cycle([3e-4, 1.5e-3, 6e-4])):
        picture, truth = developed(np.asarray(Image.open(path).reduce(2)), gain, rng)
        yield camera(picture), truth
    widths = itertools.cycle([(0.9, 0.9), (0.6, 0.6), (0, 0.8)])
    for image, width in zip(crops(data, 6, rng, 256), widths, strict=False):
        noise = ndimage.gaussian_filter(rng.standard_normal(image.shape), width)
        yield camera(image + 0.04 * noise / noise.std()), image
