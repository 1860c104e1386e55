import pytest

from dipserve_models.task import TaskError, parse_task
from dipserve_store.formats import ArrayInfo, resolve_arrays, split_ref


def info(name, shape=(16, 16), dtype="float32"):
    return ArrayInfo(name=name, shape=shape, dtype=dtype)


FILES = {
    "one.npy": ("A", [info("data")]),
    "scan #2.h5": ("B", [info("meta/big", (900, 900)), info("swath/HH#1", dtype="complex64")]),
    "many.h5": ("C", [*(info(f"t{n}", (5,)) for n in range(99)), info("s/HH", dtype="complex64")]),
}


def resolve(ref):
    return resolve_arrays(parse_task({"instrument": {"kind": "mri", "kspace": ref}}), FILES.get)


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("one.npy", ("A", "data")),
        ("one.npy#data", ("A", "data")),
        ("scan #2.h5#/swath/HH#1", ("B", "swath/HH#1")),
    ],
)
def test_a_ref_becomes_an_id_and_an_array(ref, expected):
    task, arrays = resolve(ref)
    assert split_ref(task.instrument.kspace) == expected
    assert arrays["kspace"].shape == (16, 16)


@pytest.mark.parametrize(
    ("ref", "words"),
    [
        ("scan #2.h5", ["2 arrays", "meta/big (900, 900)", "swath/HH#1 (16, 16) complex64"]),
        ("many.h5", ["It holds: s/HH", "70 more"]),
        ("many.h5#HH", ["Did you mean 's/HH'?"]),
        ("absent.npy", ["no file or upload for 'absent.npy'"]),
    ],
)
def test_nothing_is_guessed(ref, words):
    with pytest.raises(TaskError) as caught:
        resolve(ref)
    assert caught.value.field == "instrument.kspace"
    assert all(each in caught.value.message for each in words)
