"""As much of harker/c/harker_periodic.h as the benchmarks need, through ctypes."""

import ctypes
from collections.abc import Callable
from ctypes import Structure, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LIBRARY = ctypes.CDLL(str(Path(__file__).resolve().parent.parent / "build/libharker_periodic.so"))
LIBRARY.harker_last_error.restype = c_char_p
NEIGHBOR = np.dtype([("distance", "f8"), ("index", "i4"), ("shift", "i4", 3)])
STAGES = ["spread", "transform", "solve", "transform back", "gather", "direct"]


def structure(**fields: object) -> Callable[..., Structure]:
    return type("Struct", (Structure,), {"_fields_": list(fields.items())})


Array = structure(data=c_void_p, size=c_size_t, on_device=c_int)
Execution = structure(
    device=c_char_p, stream=c_void_p, has_stream=c_int, high_priority=c_int, threads=c_int
)
Frames = structure(
    positions=Array, cells=Array, count=c_size_t, single=c_int, not_periodic=c_int * 3
)
Query = structure(
    k=c_int,
    half=c_int,
    keep_on_device=c_int,
    cutoff=c_double,
    skin=c_double,
    bin_size=c_double,
    mask=Array,
)
Rows = structure(starts=Array, entries=Array, reused=c_int)
Parameters = structure(alpha=c_double, cutoff=c_double, grid=c_int * 3, order=c_int)
Options = structure(
    single=c_int, mesh_only=c_int, fft_on_cpu=c_int, measure_plans=c_int, execution=Execution
)
Request = structure(
    frames=Frames, charges=Array, forces=Array, potentials=Array, add=c_int, totals=c_int
)


def call(name: str, *arguments: object) -> None:
    if getattr(LIBRARY, "harker_" + name)(*arguments) != 0:
        raise RuntimeError(LIBRARY.harker_last_error().decode())


def array(values: NDArray[Any]) -> Structure:
    assert values.flags.c_contiguous
    return Array(values.ctypes.data, values.size)


def frames(positions: NDArray[Any], cell: NDArray[Any]) -> Structure:
    return Frames(array(positions), array(cell), 1, positions.dtype == np.float32)


class Search:
    def __init__(self) -> None:
        self.handle = c_void_p()
        call("search_create", None, byref(self.handle))

    def __del__(self) -> None:
        LIBRARY.harker_search_destroy(self.handle)

    def find(self, positions: NDArray[Any], cell: NDArray[Any], **query: float) -> NDArray[Any]:
        """The entries, which last as long as this object and until its next call."""
        rows = Rows()
        call(
            "search_start", self.handle, byref(frames(positions, cell)), byref(Query(**query)), None
        )
        call("search_finish", self.handle, byref(rows))
        memory = (ctypes.c_char * (rows.entries.size * NEIGHBOR.itemsize)).from_address(
            rows.entries.data
        )
        return np.frombuffer(memory, NEIGHBOR)


class Pme:
    """In single precision, with measured plans."""

    def __init__(self, alpha: float, grid: int, order: int, cutoff: float = 0) -> None:
        self.handle = c_void_p()
        parameters = Parameters(alpha, cutoff, (grid,) * 3, order)
        call(
            "pme_create",
            byref(parameters),
            byref(Options(1, cutoff == 0, 0, 1)),
            byref(self.handle),
        )

    def __del__(self) -> None:
        LIBRARY.harker_pme_destroy(self.handle)

    def compute(
        self,
        positions: NDArray[Any],
        cell: NDArray[Any],
        charges: NDArray[Any],
        forces: NDArray[Any],
    ) -> None:
        call(
            "pme_load",
            self.handle,
            byref(Request(frames(positions, cell), array(charges), array(forces))),
        )
        call("pme_finish", self.handle, None)

    def seconds(self) -> dict[str, float]:
        times = {}
        for stage, name in enumerate(STAGES):
            value = c_double()
            call("pme_seconds", self.handle, stage, byref(value))
            times[name] = value.value
        return times
