"""Every real measurement, over HTTP with default settings. Pictures land beside the results.

python -m benchmarks.real_files pictures --data DATA
"""

import time

import click
import numpy as np
from scipy.ndimage import gaussian_filter

import dipserve
from dipserve_store.formats import encode_array

from .harness import benchmark

SWATH = "swaths/frequencyA/HH"


def house_camera(data):
    """The 8×8 blocks that hold the house, in reading order. Upright after a quarter turn."""
    folder = data / "block_cs"
    values = dipserve.read(folder / "reconnet_house_cs_meas_0_10.mat")
    x, y = (dipserve.read(folder / f"reconnet_{a}_blk_ind.mat").ravel().astype(int) for a in "xy")
    grid = np.zeros((y.max() - y.min() + 1, x.max(), 109))
    grid[y.max() - y, x - 1] = values.reshape(-1, 109)
    columns = x.max() - 14
    return {
        "kind": "compressed_sensing",
        "measurements": grid[9:17, columns : columns + 8].reshape(64, 109),
        "matrix": f"{folder}/csbnn_phi_0_10_1089.mat#phi",
        "shape": [264, 264],
        "block": 33,
        "order": "F",
    }


def instruments(data):
    def mri(name, **fields):
        return {"kind": "mri", "kspace": f"{data}/{name}", **fields}

    def radar(name):
        return {"kind": "speckle_aperture", "looks": f"{data}/sar/{name}"}

    def oct_scan(name, quantity):
        return {"kind": "speckle_image", "images": f"{data}/oct/{name}", "quantity": quantity}

    return {
        "house": house_camera(data),
        "merlin": radar("merlin_test_image_data.npy"),
        "san-andreas": radar(f"SanAnd_138.h5#science/LSAR/SLC/{SWATH}"),
        "sentinel-1": radar("sentinel1_two_dates.npy"),
        "reflector": radar(
            f"calib_RSLC_ALPSRP025826990_RIO_BRANCO_CR.h5#science/LSAR/RSLC/{SWATH}"
        ),
        "retina": oct_scan("oct_retina_test.tif", "display"),
        "orange": oct_scan("oct_orange_0018_noisy.tif", "intensity"),
        "brain-full": mri("mri/espirit_full.cfl", coil_axis=-1),
        "brain-2x2": mri("mri/espirit_und2x2.cfl", coil_axis=-1),
        "brain-12-percent": mri("mri/sigpy_cartesian_ksp.npy", coil_axis=0),
        "ismrmrd": mri("mri/ismrmrd_grappa2_1rep.h5"),
        "matlab": mri("formats/matlab_v7.3_setup_sc_axial.mat#ycart"),
    }


def figures(name, instrument, result, data):
    row = {"warnings": result.report["warnings"]}
    if instrument["kind"].startswith("speckle") and name != "retina":
        power = 2 if instrument["kind"] == "speckle_aperture" else 1
        given, found = (each.astype(float) ** power for each in (result.baseline, result.image))
        ratio = given[found > 0] / found[found > 0]
        row["mean kept"] = found.mean() / given.mean()
        row["ratio's mean"] = ratio.mean()
        row["ratio's variance × looks"] = ratio.var() * result.report["looks"]
        strips = zip(np.array_split(found, 7), np.array_split(given, 7), strict=True)
        row["worst strip, dB"] = max(abs(10 * np.log10(a.sum() / b.sum())) for a, b in strips)
        row["peak, dB"] = 10 * np.log10(found.max() / given.max())
    if name == "retina":
        average = dipserve.read(data / "oct" / "oct_retina_average.tif") * 1.0
        smoothed = (gaussian_filter(result.baseline, width) for width in np.arange(1, 5, 0.25))
        row["mean kept"] = float(result.image.mean() / result.baseline.mean())
        row["dB from the average"] = psnr(result.image, average, 255)
        row["best smoothing"] = max(psnr(each, average, 255) for each in smoothed)
    return row


def psnr(image, truth, peak):
    return float(10 * np.log10(peak**2 / np.mean((image - truth) ** 2)))


def describe(name, row):
    values = (f"{key} {value:.3f}" for key, value in row.items() if key != "warnings")
    click.echo(f"{name:17} {', '.join(values)} {' '.join(row.get('warnings', []))}")


@benchmark
def pictures(bench):
    """Baseline and result side by side, with the figures that each file allows."""
    for name, instrument in instruments(bench.data).items():

        def measure(name=name, instrument=instrument):
            noise = {"sigma": 0.008} if name == "house" else {}
            result, seconds = bench.job({"instrument": instrument, "noise": noise})
            pair = [np.rot90(each, name == "house") for each in (result.baseline, result.image)]
            if instrument["kind"] == "speckle_aperture":  # And their ratio: pure speckle, at best.
                pair.append(result.baseline / result.image * result.image.mean())
            (bench.results / f"{name}.png").write_bytes(encode_array(np.hstack(pair), "png"))
            return {"seconds": seconds, **figures(name, instrument, result, bench.data)}

        describe(name, bench.row(name, measure))


@benchmark
@click.option("--crop", is_flag=True, help="Only 200×240 pixels around the fovea.")
def retinas(bench, crop):
    """One frame and five of each Duke scan, against its registered average."""

    def measure(folder):
        names = "test", "1", "2", "3", "4", "average"
        frames = np.stack([dipserve.read(folder / f"{name}.tif") for name in names])
        frames = frames[:, 30:230, 330:570] if crop else frames
        first, average = frames[0] * 1.0, frames[5] * 1.0
        smoothed = (gaussian_filter(first, width) for width in np.arange(1, 6, 0.25))
        row = {"best smoothing": max(psnr(each, average, 255) for each in smoothed)}
        for count in (1, 5):
            scan = {"kind": "speckle_image", "images": frames[:count], "quantity": "display"}
            row[f"{count} frame(s)"] = psnr(bench.job({"instrument": scan})[0].image, average, 255)
        return row

    for folder in sorted((bench.data / "oct").glob("duke_*")):
        describe(folder.name, bench.row(f"{folder.name} {crop}", lambda at=folder: measure(at)))


@benchmark
def eight_coils(bench):
    """35% of a real scan, beside SigPy's L1-wavelet with its weight tuned against the truth."""
    import sigpy.mri

    full = np.moveaxis(dipserve.read(bench.data / "mri" / "espirit_full.cfl")[0], -1, 0)
    kept = np.zeros(180, bool)
    kept[2::4] = kept[78:102] = True
    kspace = full * kept
    truth, zero_filled = (
        np.linalg.norm(sigpy.ifft(k, axes=(1, 2)), axis=0) for k in (full, kspace)
    )
    head = truth > truth.max() / 10

    def score(image):
        return psnr(np.abs(image)[head], truth[head], truth.max())

    def ours():
        result, seconds = bench.job(
            {"instrument": {"kind": "mri", "kspace": kspace, "coil_axis": 0}}
        )
        return {"dB": score(result.image), "classical": score(result.baseline), "seconds": seconds}

    def theirs():
        started = time.perf_counter()
        maps = sigpy.mri.app.EspiritCalib(kspace, show_pbar=False).run()
        calibrating, rows = time.perf_counter() - started, []
        for weight in (1e-3, 1.5e-3, 2e-3, 3e-3, 5e-3):
            started = time.perf_counter()
            image = sigpy.mri.app.L1WaveletRecon(
                kspace, maps, weight * truth.max(), show_pbar=False
            ).run()
            seconds = calibrating + time.perf_counter() - started
            rows.append({"dB": score(image), "weight": weight, "seconds": seconds})
        return max(rows, key=lambda row: row["dB"])

    describe("zero filling", {"dB": score(zero_filled)})
    describe("dipserve", bench.row("dipserve", ours))
    describe("SigPy", bench.row("sigpy", theirs))


main = click.Group(commands=[pictures, retinas, eight_coils])

if __name__ == "__main__":
    main()
