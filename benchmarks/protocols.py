"""The published experiments' images, measurements and scores."""

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.stats import spearmanr

from dipserve_models.scores import score
from dipserve_models.simulation import Acquisition, simulate

NOISY = 10 / 255
MRI_MASKS = {"lines": "mask1d0.25.mat", "radial": "mask1s0.25.mat", "random": "mask2r0.25.mat"}
SPECKLE_IMAGES = [
    "barbara", "peppers256", "house", "foreman", "boats", "Parrots", "Monarch", "cameraman"
]  # fmt: skip


def grey(path):
    return np.asarray(Image.open(path).convert("L")) / 255


def images(folder):
    return {path.stem: grey(path) for path in sorted(folder.iterdir())}


def held_out_bsd68(data):
    """Every fourth image from the 17th on; the first 16 were used for tuning."""
    return dict(list(images(data / "bsd68").items())[16::4])


def speckle_crops(data):
    return {name: grey(data / "set11" / f"{name}.tif")[32:160, 32:160] for name in SPECKLE_IMAGES}


def clipped_scores(image, truth):
    """PSNR and SSIM with a peak of 1, as the papers give them."""
    return score(np.clip(image.real, 0, 1), truth, peak=1.0)


def measure(image, kind, **settings):
    """A simulated task that carries no ground truth."""
    task = simulate(image, kind, Acquisition(**settings))
    del task["reference"]
    return task


def block_cs(image, ratio, sigma):
    return measure(image, "compressed_sensing", ratio=ratio, sigma=sigma)


def diffraction(image, noise, level):
    """`noise` is `snr`, in dB on amplitudes, or `alpha`, on a scale of 255."""
    task = measure(image, "phase_retrieval", sigma=0.0)
    instrument, amplitude = task["instrument"], task["instrument"]["measurements"]
    normal = np.random.default_rng(1).standard_normal(amplitude.shape)
    if noise == "snr":
        sigma = np.sqrt(np.mean(amplitude**2)) / 10 ** (level / 20)
        instrument["measurements"] = np.maximum(amplitude + sigma * normal, 0)
        return {"instrument": instrument, "noise": {"sigma": float(sigma)}}
    instrument["measurements"] = np.maximum(amplitude**2 + level / 255 * amplitude * normal, 0)
    return {"instrument": {**instrument, "quantity": "intensity"}, "noise": {"alpha": level / 255}}


def single_coil(data, mask_name, sigma):
    """The task, and the true image."""
    truth = grey(data / "mri" / "321.png")
    mask = loadmat(data / "mri" / MRI_MASKS[mask_name])["k"] != 0
    parts = np.random.default_rng(0).standard_normal((2, *truth.shape))
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(truth), norm="ortho"))
    kspace = mask * (kspace + sigma * (parts[0] + 1j * parts[1]))
    instrument = {"kind": "mri", "kspace": kspace, "mask": mask, "real": True}
    return {"instrument": instrument, "noise": {"sigma": sigma}}, truth


def error_bar_scores(result, truth):
    """How well `std` and `expected_rmse` describe the true error."""
    error, std = np.abs(result.image - truth).ravel(), result.std.ravel()
    covered, order = error <= 1.64 * std, np.argsort(std)
    every = max(1, len(std) // 50_000)
    miss = 20 * np.log10(result.report["expected_rmse"] / np.sqrt(np.mean(error**2)))
    return {
        "coverage": float(covered.mean()),
        "of the smallest fifth": float(covered[order[: len(std) // 5]].mean()),
        "of the largest": float(covered[order[-(len(std) // 5) :]].mean()),
        "beyond 4 std": float(np.mean(error > 4 * std)),
        "rank correlation": float(spearmanr(std[::every], error[::every]).statistic),
        "rmse within 1.5 dB": float(abs(miss) <= 1.5),
    }
