"""Files are written with the `ismrmrd` package, and expectations made with NumPy alone."""

import ismrmrd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dipserve
from dipserve_models.instruments.mri.physics import coil_maps
from dipserve_models.task import TaskError, parse_task, plan_task
from dipserve_store.formats import ArrayInfo, list_arrays, resolve_arrays
from tests.formats.writers import letter_f, save_hdf5

COILS, LINES, WIDTH = 3, 18, 20
COIL_IMAGES = coil_maps((LINES, WIDTH), COILS) * letter_f((LINES, WIDTH))

HEADER = """<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><vendorExtra/><encoding>
<encodedSpace><matrixSize><x>{samples}</x><y>{lines}</y><z>1</z></matrixSize>
  <fieldOfView_mm><x>{width_mm}</x><y>{height_mm}</y><z>5</z></fieldOfView_mm></encodedSpace>
<reconSpace><matrixSize><x>20</x><y>{rows}</y><z>1</z></matrixSize>
  <fieldOfView_mm><x>200</x><y>{rows}0</y><z>5</z></fieldOfView_mm></reconSpace>
<encodingLimits><kspace_encoding_step_1><center>{centre}</center></kspace_encoding_step_1>
</encodingLimits><trajectory>{trajectory}</trajectory>{description}
<parallelImaging><calibrationMode>{calibration}</calibrationMode>{multiband}</parallelImaging>
</encoding>{after}</ismrmrdHeader>"""
REVERSE, PHASE_CORRECTION = ismrmrd.ACQ_IS_REVERSE, ismrmrd.ACQ_IS_PHASECORR_DATA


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
            "width_mm": 10 * header.get("samples", WIDTH),
            "lines": LINES,
            "height_mm": 10 * LINES,
            "rows": LINES,
            "centre": 9,
            "trajectory": "cartesian",
            "calibration": "embedded",
        } | dict.fromkeys(("description", "multiband", "after"), "")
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


def reconstructed(path, **fields):
    task = {"instrument": {"kind": "mri", "kspace": path, **fields}}
    return dipserve.reconstruct({**task, "method": {"kind": "classical"}}).image


def parameter(name, value):
    return f"<userParameterLong><name>{name}</name><value>{value}</value></userParameterLong>"


def assert_shows(image, coil_images, within=0.03):
    truth = np.linalg.norm(coil_images, axis=-3)
    assert image.shape == truth.shape
    assert np.linalg.norm(abs(image) - truth) < within * np.linalg.norm(truth)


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
    assert planned(path, noise_scan=None).task.instrument.noise_scan is None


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


@pytest.mark.parametrize(
    ("header", "named"),
    [
        (
            {"multiband": "<multiband><multiband_factor>2</multiband_factor></multiband>"},
            "multiband",
        ),
        ({"after": f"<userParameters>{parameter('MB_factor', 3)}</userParameters>"}, "multiband"),
        ({"description": parameter("rampUpTime", 90) + parameter("acqDelayTime", 20)}, "ramp"),
    ],
)
def test_what_only_calls_itself_cartesian_is_refused_by_name(header, named, scan, refusal):
    assert named in refusal(scan(lines_of(KSPACE), **header))


def test_a_capital_and_a_multiband_factor_of_one_change_nothing(scan, load):
    after = f"<userParameters>{parameter('MultiBandFactor', 1)}</userParameters>"
    path = scan(lines_of(KSPACE), trajectory="Cartesian", after=after)
    assert_allclose(load(path)["kspace"], KSPACE, atol=1e-6)


@pytest.mark.parametrize("centre", [6, 9], ids=["from the last stored", "from the first stored"])
def test_a_reversed_partial_echo_is_placed_by_its_peak(centre, scan, load):
    path = scan(lines_of(KSPACE[..., :3:-1], flags=[REVERSE], center_sample=centre))
    assert_allclose(load(path)["kspace"], KSPACE * (np.arange(WIDTH) > 3), atol=1e-6)


def test_a_whole_reversed_echo_whose_centre_counts_as_stored(scan, load):
    stored = np.roll(KSPACE[..., ::-1], 1, axis=-1)
    kspace = load(scan(lines_of(stored, flags=[REVERSE])))["kspace"]
    assert_allclose(kspace[..., 1:], KSPACE[..., 1:], atol=1e-6)


def test_reduced_resolution_is_padded_to_the_images_matrix(scan, load):
    taken = KSPACE[:, 4:14, 2:18]
    path = scan(lines_of(taken, range(10)), lines=10, centre=5, samples=16, width_mm=200)
    assert_allclose(load(path)["kspace"], np.pad(taken, [(0, 0), (4, 4), (2, 2)]), atol=1e-6)


def test_lines_and_samples_beyond_the_headers_matrix_are_left_out(scan, load):
    more = np.pad(KSPACE, [(0, 0), (1, 2), (2, 2)], constant_values=9)
    assert_allclose(load(scan(lines_of(more, range(21)), centre=10))["kspace"], KSPACE, atol=1e-6)


def test_phase_oversampling_is_cut_off_once_it_is_unfolded(scan):
    body = coil_maps((36, WIDTH), 6) * (0.5 + letter_f((36, WIDTH)) / letter_f((36, WIDTH)).max())
    body[:, :3] = body[:, -3:] = 0
    sampled = sorted({*range(0, 36, 2), *range(8, 28)})
    path = scan(lines_of(to_kspace(body), sampled), lines=36, height_mm=360, centre=18)
    assert planned(path).shape == (LINES, WIDTH)
    assert_shows(reconstructed(path), body[:, 9:27], within=0.05)
    assert planned(path, crop=[36, WIDTH]).shape == (36, WIDTH)


@pytest.mark.parametrize("shape", [(-1,), (1, -1), (-1, 1)])
def test_a_mask_of_lines_runs_along_the_lines_of_a_square_scan(shape, scan):
    images = coil_maps((WIDTH, WIDTH), COILS) * letter_f((WIDTH, WIDTH))
    kspace, mask = to_kspace(images), ~np.isin(range(WIDTH), (1, 18))
    kspace[:, ~mask] = abs(kspace).max()
    path = scan(lines_of(kspace, range(WIDTH)), lines=WIDTH, rows=WIDTH, height_mm=200, centre=10)
    assert_shows(reconstructed(path, mask=mask.reshape(shape)), images, within=0.08)


@pytest.mark.parametrize("normal", [(0, 0.6, 0.8), (0, 0, 0)])
def test_slices_come_in_the_order_of_their_positions(normal, scan, load):
    lines = []
    for number, place in enumerate((1, 3, 0, 2)):
        where = {"position": (5, 3 * place - 9, 4 * place), "slice_dir": normal}
        head = {"counters": {"slice": number}, **where}
        lines += lines_of((1 + place) * KSPACE, **head)
        lines += lines_of(
            -(1 + place) * KSPACE, flags=[ismrmrd.ACQ_IS_PARALLEL_CALIBRATION], **head
        )
    arrays = load(scan(lines, calibration="separate"))
    assert_allclose(arrays["kspace"], np.multiply.outer([1, 2, 3, 4], KSPACE), atol=1e-5)
    assert_allclose(arrays["calibration"], -arrays["kspace"], atol=1e-5)


def echo_train(kspace, offset, slope, navigators, **head):
    """Every other line is reversed and out of step."""
    turns = np.fft.ifftshift(np.exp(1j * (offset + slope * (np.arange(WIDTH) - WIDTH // 2))))
    late = np.fft.fftshift(np.fft.fft(np.fft.ifft(np.fft.ifftshift(kspace, -1)) * turns), -1)

    def line(number, backwards, *flags, drift=0):
        values = (late[:, number, ::-1] if backwards else kspace[:, number]) * np.exp(1j * drift)
        return acquisition(values, number, [*flags, *[REVERSE] * backwards], **head)

    first = [line(9, n % 2, PHASE_CORRECTION, drift=0.3 * n) for n in range(navigators)]
    return first + [line(number, number % 2) for number in range(LINES)]


def test_each_echo_train_is_corrected_by_its_own_phase_correction_lines(scan, load):
    lines = []
    for index, (offset, slope) in enumerate([(0.6, 0.04), (-3, 0.1), (2, -0.12), (0, 0)]):
        counters = {"slice": index % 2, "repetition": index // 2}
        lines += echo_train(KSPACE, offset, slope, navigators=3, counters=counters)
    assert_allclose(load(scan(lines))["kspace"], [KSPACE] * 4, atol=1e-4 * abs(KSPACE).max())


@pytest.mark.parametrize(("offset", "slope"), [(0, 0), (0.6, 0.04), (2.5, -0.1)])
def test_without_such_lines_the_ghost_itself_shows_the_phase(offset, slope, scan, load):
    rows = np.arange(LINES)[:, None]
    kspace = to_kspace(COIL_IMAGES * (abs(rows - 9) < 6))
    found = load(scan(echo_train(kspace, offset, slope, navigators=0)))["kspace"]
    assert_allclose(found, kspace, atol=0.01 * abs(kspace).max() if offset else 1e-5)


def test_a_ghost_among_skipped_lines_is_refused(scan, load):
    train = echo_train(KSPACE, 0.6, 0.04, navigators=0)
    with pytest.raises(TaskError, match="echo-planar scan without phase-correction"):
        load(scan(train[::3]))


def test_time_interleaved_frames_fill_the_centre_together(scan):
    images = np.multiply.outer(
        [1, 1.02, 1, 1.02], coil_maps((LINES, WIDTH), 6) * letter_f((18, 20))
    )
    lines = []
    for frame, kspace in enumerate(map(to_kspace, images)):
        lines += lines_of(kspace, range(frame // 2, LINES, 2), counters={"repetition": frame})
    assert_shows(reconstructed(scan(lines)), images, within=0.08)


@pytest.mark.parametrize("counter", ["phase", "repetition"])
def test_a_short_frame_takes_what_it_lacks_from_its_neighbour(counter, scan, load):
    taken = [range(LINES)] * 3 + [range(4), range(LINES), range(0, LINES, 2)]
    frames = [lines_of((1 + n) * KSPACE, taken[n], counters={counter: n}) for n in range(6)]
    arrays = load(scan([line for frame in frames for line in frame]))
    short = KSPACE * np.where(np.arange(LINES) < 4, 4, 3)[:, None]
    assert_allclose(arrays["kspace"][3], short, atol=1e-5)
    assert not arrays["kspace"][5][:, 1::2].any()  # The coils fill gaps as narrow as these.
    assert_allclose(arrays["calibration"], [5 * KSPACE] * 6, atol=1e-5)


def test_a_slices_echoes_share_the_strongest_as_their_reference(scan, load):
    lines = []
    for (echo, number), strength in np.ndenumerate([[1, 4], [2, 3]]):
        lines += lines_of(strength * KSPACE, counters={"contrast": echo, "slice": number})
    path = scan(lines)
    assert_allclose(load(path)["calibration"], np.multiply.outer([2, 4, 2, 4], KSPACE), atol=1e-5)
    assert planned(path).task.instrument.calibration == "ID#calibration"
    assert planned(path, maps="scan.h5#kspace").task.instrument.calibration is None


def test_one_coils_noise_scan_is_left_out_of_the_task(scan):
    noise = acquisition(white_noise(1, 64), flags=[ismrmrd.ACQ_IS_NOISE_MEASUREMENT])
    assert planned(scan([noise, *lines_of(KSPACE[:1])])).task.instrument.noise_scan is None


def test_a_listing_that_the_first_release_stored_still_makes_a_task():
    stored = {"name": "kspace", "shape": [3, 18, 20], "dtype": "complex64", "role": "kspace"}
    listing = ("ID", [ArrayInfo.model_validate({**stored, "axes": {"coil_axis": 0}})])
    task = parse_task({"instrument": {"kind": "mri", "kspace": "ID"}})
    assert plan_task(*resolve_arrays(task, {"ID": listing}.get)).shape == (LINES, WIDTH)


@pytest.mark.parametrize(("kspace", "coil_axis"), [(KSPACE, None), (np.stack([KSPACE] * 3), 1)])
def test_fastmri_axes_are_known(kspace, coil_axis, tmp_path):
    path = tmp_path / "scan.h5"
    save_hdf5(path, kspace=kspace, reconstruction_rss=abs(COIL_IMAGES), ismrmrd_header="<xml/>")
    plan = planned(path)
    assert (plan.items, plan.task.instrument.coil_axis) == (3, coil_axis)
