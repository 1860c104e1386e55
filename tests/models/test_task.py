import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dipserve_models.task import (
    INSTRUMENTS,
    TaskError,
    parse_task,
    placeholder,
    plan_task,
    split_task,
)
from tests.models.helpers import simulated

MRI = {"kind": "mri", "kspace": "scan.mat"}


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({}, "instrument: is required"),
        ({"instrument": {"kind": "mr"}}, "instrument.kind.*Did you mean 'mri'"),
        ({"instrument": {**MRI, "centred": True}}, "instrument.centred.*Did you mean 'centered'"),
        ({"instrument": MRI, "noise": {"sigma": -1}}, "noise.sigma: found -1"),
        ({"instrument": MRI, "noise": {"sigma": True}}, "noise.sigma: found true"),
        ({"instrument": MRI, "noise": {"alpha": 1}}, "no shot noise"),
        (
            {"instrument": MRI, "method": {"kind": "bagged_dip"}},
            "Valid: asgld, nonlocal, classical",
        ),
        ({"instrument": {"kind": "speckle_image", "images": "a"}}, "quantity: is required"),
    ],
)
def test_a_fault_names_its_field(task, message):
    with pytest.raises(TaskError, match=message):
        parse_task(task)


@pytest.mark.parametrize(
    ("kind", "sigma", "steps", "burn_in"),
    [
        ("compressed_sensing", 0.1, 10_000, 2_000),
        ("compressed_sensing", 0.0, 30_000, 5_000),
        ("mri", 0.1, 7_000, 1_000),
        ("phase_retrieval", 0.0, 10_000, 2_000),
    ],
)
def test_the_paper_preset_has_the_published_lengths(kind, sigma, steps, burn_in):
    task, arrays = split_task({**simulated(kind, sigma=sigma), "method": {"preset": "paper"}})
    filled = plan_task(task, arrays).task
    assert (filled.method.steps, filled.method.burn_in) == (steps, burn_in)
    assert plan_task(parse_task(filled.model_dump()), arrays).task == filled


@pytest.mark.parametrize("kind", INSTRUMENTS)
def test_any_shape_gives_a_plan_or_a_message(kind):
    task, arrays = split_task(simulated(kind))
    shapes = st.lists(st.sampled_from([0, 1, 2, 3, 40, 272, 1089]), max_size=4)
    dtypes, axes = st.sampled_from(["u1", "f4", "c8", "U1"]), st.none() | st.integers(-5, 4)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(sorted(arrays)), shapes, dtypes, axes, axes)
    def check(name, shape, dtype, stack_axis, coil_axis):
        update = {"stack_axis": stack_axis} | ({"coil_axis": coil_axis} if kind == "mri" else {})
        varied = task.model_copy(update={"instrument": task.instrument.model_copy(update=update)})
        try:
            plan = plan_task(varied, {**arrays, name: placeholder(shape, dtype)})
        except TaskError as error:
            assert error.field.startswith(("instrument.", "reference"))
        else:
            assert min(plan.shape[:2]) >= 16

    check()


def test_the_task_package_loads_no_torch():
    code = "import sys, dipserve_models.simulation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
