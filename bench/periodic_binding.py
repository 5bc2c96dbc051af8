"""As much of harker/c/harker_periodic.h as the benchmarks need, through ctypes."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import Structure, byref, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


class Handle:
    """An object of the C interface, whose functions are named harker_KIND_..."""

    def __init__(self, library: Path, kind: str, *arguments: object) -> None:
        self.library, self.kind, self.handle = ctypes.CDLL(str(library)), kind, c_void_p()
        self.library.harker_last_error.restype = c_char_p
        self.check(self.library[f"harker_{kind}_create"](*arguments, byref(self.handle)))

    def __del__(self) -> None:
        self.library[f"harker_{self.kind}_destroy"](self.handle)

    def check(self, status: int) -> None:
        if status != 0:
            sys.exit(f"Harker failed: {self.library.harker_last_error().decode()}")

    def call(self, name: str, *arguments: object) -> None:
        self.check(getattr(self.library, f"harker_{self.kind}_{name}")(self.handle, *arguments))


def array(values: NDArray[Any]) -> Structure:
    assert values.flags.c_contiguous
    return Array(values.ctypes.data, values.size)


def frames(positions: NDArray[Any], cell: NDArray[Any]) -> Structure:
    return Frames(array(positions), array(cell), 1, positions.dtype == np.float32)


class Search(Handle):
    def __init__(self, library: Path) -> None:
        super().__init__(library, "search", None)

    def find(self, positions: NDArray[Any], cell: NDArray[Any], **query: float) -> NDArray[Any]:
        """Returns the neighbours, which last until this object's next call or its end."""
        rows = Rows()
        self.call("start", byref(frames(positions, cell)), byref(Query(**query)), None)
        self.call("finish", byref(rows))
        memory = ctypes.c_char * (rows.entries.size * NEIGHBOR.itemsize)
        return np.frombuffer(memory.from_address(rows.entries.data or 0), NEIGHBOR)


class Pme(Handle):
    """PME in single precision with measured FFT plans. Without a cut-off it is the mesh alone."""

    def __init__(
        self, library: Path, alpha: float, grid: list[int], order: int, cutoff: float = 0
    ) -> None:
        parameters = Parameters(alpha, cutoff, tuple(grid), order)
        super().__init__(library, "pme", byref(parameters), byref(Options(1, cutoff == 0, 0, 1)))

    def compute(
        self,
        positions: NDArray[Any],
        cell: NDArray[Any],
        charges: NDArray[Any],
        forces: NDArray[Any],
    ) -> None:
        self.call("load", byref(Request(frames(positions, cell), array(charges), array(forces))))
        self.call("finish", None)

    def seconds(self) -> dict[str, float]:
        times = {}
        for stage, name in enumerate(STAGES):
            value = c_double()
            self.call("seconds", stage, byref(value))
            times[name] = value.value
        return times
