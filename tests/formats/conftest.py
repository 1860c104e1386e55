import pytest

from dipserve_models.task import TaskError
from dipserve_store.formats import list_arrays, read_array


@pytest.fixture
def load():
    """Every array in a file by name, each checked against its listing."""

    def load(path, name=None):
        arrays = {}
        for info in list_arrays(path, name or path.name, 2**30):
            array = arrays[info.name] = read_array(path, name or path.name, info.name)
            assert (array.shape, array.dtype.name) == (info.shape, info.dtype)
            assert array.dtype.isnative and array.flags.c_contiguous and array.flags.writeable
        return arrays

    return load


@pytest.fixture
def refusal():
    """The message with which listing a file fails."""

    def refusal(path, max_bytes=2**30):
        with pytest.raises(TaskError) as caught:
            list_arrays(path, path.name, max_bytes)
        assert path.name in str(caught.value)
        assert str(path.parent) not in str(caught.value)
        return str(caught.value).replace(path.name, "FILE")

    return refusal
