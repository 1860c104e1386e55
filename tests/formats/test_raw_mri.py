"""Files are written with the `ismrmrd` package, and expectations made with NumPy alone."""

import ismrmrd
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dipserve_models.instruments.mri.physics import coil_maps
from dipserve_models.task import parse_task, plan_task
from dipserve_store.formats import list_arrays, resolve_arrays
from tests.formats.writers import letter_f, save_hdf5

COILS, LINES, WIDTH = 3, 18, 20
COIL_IMAGES = coil_maps((LINES, WIDTH), COILS) * letter_f((LINES, WIDTH))

HEADER = """<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><vendorExtra/><encoding>
<encodedSpace><matrixSize><x>{samples}</x><y>18</y><z>1</z></matrixSize>
  <fieldOfView_mm><x>{samples}0</x><y>180</y><z>5</z></fieldOfView_mm></encodedSpace>
<reconSpace><matrixSize><x>20</x><y>18</y><z>1</z></matrixSize>
  <fieldOfView_mm><x>200</x><y>180</y><z>5</z></fieldOfView_mm></reconSpace>
<encodingLimits><kspace_encoding_step_1><center>{centre}</center></kspace_encoding_step_1>
</encodingLimits><trajectory>{trajectory}</trajectory>
<parallelImaging><calibrationMode>{calibration}</calibrationMode></parallelImaging>
</encoding></ismrmrdHeader>"""


def to_kspace(images, oversampling=1):
    margin = (oversampling - 1) * WIDTH // 2
    padded = np.fft.ifftshift(np.pad(images, [(0, 0), (0, 0), (margin, margin)]), (1, 2))
    return np.fft.fftshift(np.fft.fft2(padded, norm="ortho"), (1, 2))


KSPACE = to_kspace(COIL_IMAGES)


def acquisition(values, line=0, flags=(), counters=None, **head):
    head = {"center_sample": values.shape[1] // 2, **head}
    made = ismrmrd.Acquisition.from_array(values.astype(np.complex64), **head)
    for name, value in {"kspace_encode_step_1": line, **(counters or {})}.items():
        setattr(made.idx, name, value)
    for flag in flags:
        made.set_flag(flag)
    return made


def lines_of(kspace, lines=range(LINES), **options):
    return [acquisition(kspace[:, line], line, **options) for line in lines]


def white_noise(*shape):
    return np.random.default_rng(shape).standard_normal((*shape, 2)) @ [1, 1j]


@pytest.fixture
def scan(tmp_path):
    def scan(acquisitions, **header):
        usual = {
            "samples": WIDTH,
            "centre": 9,
            "trajectory": "cartesian",
            "calibration": "embedded",
        }
        with ismrmrd.File(str(tmp_path / "scan.h5"), "w") as file:
            file["dataset"].acquisitions = acquisitions
        with ismrmrd.Dataset(str(tmp_path / "scan.h5")) as dataset:
            dataset.write_xml_header(HEADER.format(**usual | header))
        return tmp_path / "scan.h5"

    return scan


def planned(path, **fields):
    task = parse_task({"instrument": {"kind": "mri", "kspace": "scan.h5", **fields}})
    listing = ("ID", list_arrays(path, path.name))
    return plan_task(*resolve_arrays(task, {"scan.h5": listing}.get))


def test_the_file_is_a_whole_task(scan, load):
    sampled = [0, 4, 8, 9, 10, 14]
    noise = acquisition(white_noise(COILS, 64), flags=[ismrmrd.ACQ_IS_NOISE_MEASUREMENT])
    navigator = acquisition(KSPACE[:, 9], 1, flags=[ismrmrd.ACQ_IS_NAVIGATION_DATA])
    slices = [lines_of((1 + n) * KSPACE, sampled, counters={"slice": n}) for n in (1, 0)]
    path = scan([noise, navigator, *slices[0], *slices[1]])

    masked = KSPACE * np.isin(range(LINES), sampled)[:, None]
    assert_allclose(load(path)["kspace"], [masked, 2 * masked], atol=1e-6)
    plan = planned(path)
    assert (plan.items, plan.shape) == (2, (LINES, WIDTH))
    spec = plan.task.instrument
    assert (spec.stack_axis, spec.coil_axis, spec.noise_scan) == (0, 1, "ID#noise_scan")
    assert planned(path, noise_scan="scan.h5#kspace").task.instrument.noise_scan == "ID#kspace"


def test_readout_oversampling_is_removed(scan, load):
    path = scan(lines_of(to_kspace(COIL_IMAGES, 2)), samples=2 * WIDTH)
    assert_allclose(load(path)["kspace"], KSPACE, atol=1e-6)


def test_the_noise_scan_has_the_level_of_the_noise_in_kspace(scan, load):
    """Twice oversampled, two averages, and a noise scan at a quarter of the bandwidth."""
    flags = [ismrmrd.ACQ_IS_NOISE_MEASUREMENT]
    acquisitions = [acquisition(white_noise(COILS, 2000) / 2, flags=flags, sample_time_us=10)]
    for average, noise in enumerate(white_noise(2, COILS, LINES, 2 * WIDTH)):
        acquisitions += lines_of(noise, counters={"average": average}, sample_time_us=2.5)
    arrays = load(scan(acquisitions, samples=2 * WIDTH))
    assert arrays["kspace"].std() == pytest.approx(1, rel=0.05)
    assert arrays["noise_scan"].std() == pytest.approx(1, rel=0.05)


def test_partial_fourier_and_partial_echo_stay_centred_and_unsampled(scan, load):
    taken = to_kspace(COIL_IMAGES, 2)[:, 4:, 6:]
    acquisitions = lines_of(taken, range(LINES - 4), center_sample=WIDTH - 6)
    kspace = load(scan(acquisitions, samples=2 * WIDTH, centre=5))["kspace"]
    assert not kspace[:, :4].any() and not kspace[:, :, :3].any()
    assert_allclose(kspace[:, 4:, 5:-1], KSPACE[:, 4:, 5:-1], atol=0.05 * abs(KSPACE).max())


def test_discarded_samples_and_reversed_lines(scan, load):
    padded = np.pad(KSPACE[..., ::-1], [(0, 0), (0, 0), (2, 1)], constant_values=99)
    head = {"discard_pre": 2, "discard_post": 1, "flags": [ismrmrd.ACQ_IS_REVERSE]}
    assert_allclose(load(scan(lines_of(padded, **head)))["kspace"], KSPACE, atol=1e-6)


def test_a_separate_calibration_scan_stays_out_of_kspace(scan, load):
    reference = lines_of(5 * KSPACE, range(6, 12), flags=[ismrmrd.ACQ_IS_PARALLEL_CALIBRATION])
    arrays = load(scan(reference + lines_of(KSPACE), calibration="separate"))
    assert_allclose(arrays["kspace"], KSPACE, atol=1e-6)
    assert_allclose(arrays["calibration"][:, 6:12], 5 * KSPACE[:, 6:12], atol=1e-5)


def test_a_slices_calibration_scan_serves_all_its_repetitions(scan, load):
    flags, lines = [ismrmrd.ACQ_IS_PARALLEL_CALIBRATION], []
    for n in (3, 5):
        lines += lines_of(n * KSPACE, range(4, 14), flags=flags, counters={"slice": n})
        for repetition in (0, 1):
            counters = {"slice": n, "repetition": repetition}
            lines += lines_of(KSPACE, range(0, LINES, 2), counters=counters)
    path = scan(lines, calibration="separate")
    expected = np.multiply.outer([3, 5, 3, 5], KSPACE[:, 4:14])
    assert_allclose(load(path)["calibration"][:, :, 4:14], expected, atol=1e-5)
    assert planned(path).task.instrument.calibration.endswith("calibration")


def test_what_is_not_2d_cartesian_is_refused(scan, refusal):
    assert "'radial'. Only 2-D Cartesian" in refusal(scan(lines_of(KSPACE), trajectory="radial"))
    volume = lines_of(KSPACE) + lines_of(KSPACE, counters={"kspace_encode_step_2": 1})
    assert "3-D" in refusal(scan(volume))


@pytest.mark.parametrize(("kspace", "coil_axis"), [(KSPACE, None), (np.stack([KSPACE] * 3), 1)])
def test_fastmri_axes_are_known(kspace, coil_axis, tmp_path):
    path = tmp_path / "scan.h5"
    save_hdf5(path, kspace=kspace, reconstruction_rss=abs(COIL_IMAGES), ismrmrd_header="<xml/>")
    plan = planned(path)
    assert (plan.items, plan.task.instrument.coil_axis) == (3, coil_axis)
