"""Each operator against its adjoint, and against NumPy written from the documented model."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from dipserve_models.instruments.arrays import measure
from dipserve_models.instruments.camera.optics import Optics
from dipserve_models.operators.blocks import Blocks
from dipserve_models.operators.blur import Blur
from dipserve_models.operators.fourier import encoding
from dipserve_models.operators.sampling import Bin, Crop, Multiply
from tests.models.helpers import (
    CLASSICAL,
    centred_fft,
    changed,
    complex_normal,
    problem_of,
    relative_error,
    scene,
    simulated,
    solve,
)

ODD = scene(31, 33)
RNG = np.random.default_rng(0)


def uneven_psf():
    return changed(simulated("camera", scene(30, 33), downsample=3), psf=RNG.random((4, 5)))


ADJOINT_CASES = {
    "blocks": lambda: simulated("compressed_sensing", ODD, block=7),
    "blocks by columns": lambda: changed(simulated("compressed_sensing", ODD, block=7), order="F"),
    "whole frame": lambda: changed(simulated("compressed_sensing", ODD, block=0), order="F"),
    "real mri": lambda: simulated("mri", ODD),
    "complex mri": lambda: changed(simulated("mri", ODD), real=False),
    "coils": lambda: simulated("mri", ODD, coils=3),
    "real object": lambda: simulated("phase_retrieval", ODD),
    "complex object": lambda: simulated("phase_retrieval", ODD * np.exp(1j * ODD)),
    "blur and binning": uneven_psf,
    "colour": lambda: simulated("camera", np.dstack([ODD, 1 - ODD, ODD**2])),
}


@pytest.mark.parametrize("case", ADJOINT_CASES)
def test_the_adjoint_is_the_adjoint(case):
    problem = problem_of(ADJOINT_CASES[case]())
    torch.manual_seed(0)
    for operator in (
        problem.likelihood.operator,
        problem.likelihood.linearised(problem.rough)[0],
    ):
        image = torch.randn_like(problem.rough)
        forward = operator.forward(image)
        other = torch.randn_like(forward)
        left, right = (forward.conj() * other).real.sum(), (image * operator.adjoint(other)).sum()
        assert abs(left - right) < 1e-5 * forward.norm() * other.norm()


def recovers(instrument, truth, tolerance=2e-3):
    """The data determines the image, so only a model that agrees with it can return the truth."""
    result = solve({"instrument": instrument, "noise": {"sigma": 0}}, CLASSICAL)
    assert relative_error(result.image, truth) < tolerance


@pytest.mark.parametrize("order", ["C", "F"])
def test_blocks_follow_the_documented_model(order):
    matrix, padded = RNG.standard_normal((90, 49)), np.pad(ODD, [(0, 4), (0, 2)])
    rows = [
        matrix @ padded[top : top + 7, left : left + 7].flatten(order)
        for top in range(0, 35, 7)
        for left in range(0, 35, 7)
    ]
    fields = {"measurements": np.array(rows), "matrix": matrix, "block": 7, "order": order}
    recovers({"kind": "compressed_sensing", "shape": [31, 33], **fields}, ODD)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_whole_frame_follows_the_documented_model(order):
    truth, matrix = scene(17, 19), RNG.integers(0, 2, (500, 17 * 19), dtype=np.uint8)
    fields = {"measurements": matrix @ truth.flatten(order), "matrix": matrix, "order": order}
    recovers({"kind": "compressed_sensing", "shape": [17, 19], **fields}, truth)


@pytest.mark.parametrize("centered", [True, False])
def test_mri_follows_the_documented_model(centered):
    truth, maps = ODD * np.exp(2j * ODD[::-1]), 3 + complex_normal(RNG, 2, 31, 33)
    kspace = centred_fft(maps * truth) if centered else np.fft.fft2(maps * truth, norm="ortho")
    fields = {"kspace": kspace, "maps": maps, "coil_axis": 0, "centered": centered}
    recovers({"kind": "mri", **fields}, truth)


@pytest.mark.parametrize(("quantity", "centered"), [("amplitude", False), ("intensity", True)])
def test_diffraction_follows_the_documented_model(quantity, centered):
    masks = complex_normal(RNG, 5, 31, 33)
    patterns = np.abs(np.fft.fft2(masks * -ODD, norm="ortho")) ** (1 + (quantity == "intensity"))
    patterns = np.fft.fftshift(patterns, (1, 2)) if centered else patterns
    fields = {"measurements": patterns, "masks": masks, "quantity": quantity, "centered": centered}
    recovers({"kind": "phase_retrieval", **fields}, ODD)


def test_the_camera_follows_the_documented_model():
    truth, psf = scene(30, 33), RNG.random((4, 5))
    padded, blurred = np.pad(truth, 5, mode="symmetric"), np.zeros_like(truth)
    for (row, column), weight in np.ndenumerate(psf / psf.sum()):
        top, left = 5 - (row - 4 // 2), 5 - (column - 5 // 2)
        blurred += weight * padded[top : top + 30, left : left + 33]
    binned = blurred.reshape(10, 3, 11, 3).mean(axis=(1, 3))
    optics = Optics(psf / psf.sum(), 3, torch.ones(1, 10, 11, dtype=torch.bool))
    found = measure(optics.operator, optics.mirrored(truth[None]))[0] / optics.gain
    assert np.abs(found - binned).max() < 1e-5


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(len(shape)))


VOLUME = (2, 6, 10, 9)
PARTS = {
    "weights": lambda: Multiply(randn(10, 9, dtype=torch.complex64), VOLUME),
    "crop": lambda: Crop(VOLUME, (1, 0, 3), (4, 10, 5)),
    "bins": lambda: Bin(VOLUME, (2, 1, 3)),
    "blur": lambda: Blur(randn(3, 4, 11), VOLUME),
    "blocks": lambda: Blocks(VOLUME[1:], (4, 3, 5), by_columns=True),
    "coils": lambda: encoding(randn(2, *VOLUME, dtype=torch.complex64), randn(10, 9) > 0, False),
    "composed": lambda: Bin(VOLUME, (2, 2, 3)) @ Blur(randn(3, 3, 3), VOLUME),
}


@pytest.mark.parametrize("part", PARTS)
def test_an_operator_on_a_volume_has_its_shapes_and_its_adjoint(part):
    operator = PARTS[part]()
    forward = operator.forward(image := randn(*operator.input_shape))
    back = operator.adjoint(other := randn(*operator.output_shape, dtype=forward.dtype))
    assert (back.shape, forward.shape) == (operator.input_shape, operator.output_shape)
    difference = (forward.conj() * other).real.sum() - (image * back).real.sum()
    assert abs(difference) < 1e-5 * forward.norm() * other.norm()


def test_operators_of_unlike_shapes_do_not_compose():
    with pytest.raises(ValueError, match="cannot feed"):
        Blur(randn(3, 3, 3), VOLUME) @ Bin(VOLUME, (2, 2, 3))


def test_an_operator_with_a_gain_over_one_does_not_diverge():
    """A sharpening kernel sums to 1, and has a gain of 5."""
    psf = np.array([[0, -0.5, 0], [-0.5, 3, -0.5], [0, -0.5, 0]])
    picture = ndimage.convolve(ODD, psf) + 0.01 * RNG.standard_normal(ODD.shape)
    result = solve(
        {"instrument": {"kind": "camera", "image": picture, "psf": psf}, "noise": {"sigma": 0.01}}
    )
    assert relative_error(result.image, ODD) < 0.1
