"""DLPack. The CUDA emulator's memory is the host's, so an array crosses by a change of label."""

import ctypes
import os
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import harker

CPU, CUDA, OPENCL = 1, 2, 4
CELL = np.diag([9.0, 10, 11])
POSITIONS = np.random.default_rng(1).uniform(0, 10, (30, 3))
CHARGES = np.resize([1.0, -1.0], 30)

emulated = pytest.mark.skipif(
    "HARKER_EMULATES_CUDA" not in os.environ, reason="needs the build's CUDA emulator"
)


class Relabelled:
    """Another array's memory, said to lie on this device."""

    def __init__(self, array: Any, kind: int, index: int = 0) -> None:
        self.array, self.device = array, (kind, index)
        self.streams: set[object] = set()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, stream: object = None, **_: object) -> object:
        self.streams.add(stream)
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        # In a DLTensor, the device follows the pointer to the data.
        device = (ctypes.c_int32 * 2).from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
        device[0], device[1] = self.device
        return capsule


def fetched(array: Any) -> NDArray[Any]:
    assert array.__dlpack_device__() == (CUDA, 0)
    on_host: Any = Relabelled(array, CPU)
    return np.from_dlpack(on_host)


@emulated
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neighbours_stay_on_the_device(dtype: Any) -> None:
    r, mask = POSITIONS.astype(dtype), np.arange(30) > 3
    expected = harker.NeighborSearch().pairs(r, CELL, 4, mask=mask)
    search = harker.NeighborSearch(device="cuda")
    found = search.pairs(Relabelled(r, CUDA), CELL, 4, mask=Relabelled(mask, CUDA))
    nearest = search.nearest(Relabelled(r, CUDA), Relabelled(CELL.astype(dtype), CUDA), 2)
    del search
    for name in ("starts", "indices", "distances", "shifts"):
        np.testing.assert_array_equal(fetched(getattr(found, name)), getattr(expected, name))
    np.testing.assert_array_equal(
        fetched(nearest.indices), harker.NeighborSearch().nearest(r, CELL, 2).indices
    )


@emulated
def test_owners_are_told_the_stream_and_results_take_any() -> None:
    given = Relabelled(POSITIONS, CUDA), Relabelled(CELL, CUDA)
    found = harker.NeighborSearch(device="cuda").pairs(*given, 4, vectors=True)
    assert [array.streams for array in given] == [{1}, {1}]
    assert found.indices.__dlpack__(stream=12345) is not None
    expected = harker.NeighborSearch().pairs(POSITIONS, CELL, 4, vectors=True)
    np.testing.assert_array_equal(fetched(found.vectors), expected.vectors)


@emulated
def test_forces_stay_on_the_device() -> None:
    parameters = harker.PmeParameters(alpha=0.5, cutoff=6, grid=(16, 16, 16), order=4)
    expected = harker.Pme(parameters).compute(POSITIONS, CELL, CHARGES)
    found = harker.Pme(parameters, device="cuda").compute(
        Relabelled(POSITIONS, CUDA), CELL, Relabelled(CHARGES, CUDA)
    )
    assert found.energy == pytest.approx(expected.energy, rel=1e-9)
    np.testing.assert_allclose(fetched(found.forces), expected.forces, atol=1e-6)
    np.testing.assert_allclose(fetched(found.potentials), expected.potentials, atol=1e-6)


@emulated
def test_an_array_on_another_gpu_is_refused() -> None:
    with pytest.raises(harker.InputError, match="needs device='cuda:1'"):
        harker.NeighborSearch(device="cuda:0").nearest(Relabelled(POSITIONS, CUDA, 1), CELL, 2)


def test_another_librarys_host_array_gives_numpy_arrays() -> None:
    search = harker.NeighborSearch()
    found = search.nearest(Relabelled(POSITIONS, CPU), CELL, 2).indices
    assert isinstance(found, np.ndarray)
    np.testing.assert_array_equal(found, search.nearest(POSITIONS, CELL, 2).indices)


@pytest.mark.parametrize(
    ("positions", "words"),
    [
        (Relabelled(POSITIONS, CUDA), "needs device='cuda:0'"),
        (Relabelled(POSITIONS, OPENCL), "host's memory or a CUDA device's"),
        (Relabelled(POSITIONS[::2], CUDA), "contiguous"),
        (Relabelled(POSITIONS.astype(int), CUDA), "float32 or float64"),
    ],
)
def test_arrays_that_cannot_be_used_are_refused(positions: Relabelled, words: str) -> None:
    with pytest.raises(harker.InputError, match=words):
        harker.NeighborSearch().nearest(positions, CELL, 2)


def test_the_other_parts_want_host_arrays() -> None:
    with pytest.raises(harker.InputError, match="frames must lie in the host's memory"):
        harker.find_spots(Relabelled(np.zeros((9, 9), np.uint16), CUDA))
