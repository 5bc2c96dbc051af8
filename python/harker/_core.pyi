# The compiled module, from python/bindings/. It is private, and may change.
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import AnyArray, File

version: str

def describe_options(command: str, /) -> list[tuple[str, str, str, bool]]: ...
def run_job(
    command: str,
    inputs: Sequence[File],
    output: File,
    options: Sequence[tuple[str, str]],
    progress: Callable[[str, float], object] | None,
    /,
) -> tuple[str, str]: ...
def run_stream(
    address: str,
    output: File,
    options: Sequence[tuple[str, str]],
    progress: Callable[[str, float], object] | None,
    on_report: Callable[[File, str, str], object],
    /,
) -> int: ...

class ViewServer:
    def __init__(self, folder: File, host: str, port: int, /) -> None: ...
    def url(self) -> str: ...

class OpenSweep:
    def __init__(self, stack: NDArray[Any], /) -> None: ...
    def describe(self) -> dict[str, Any]: ...
    def read(self, number: int, /) -> NDArray[np.uint16 | np.int32]: ...
    def usable_pixels(self) -> NDArray[np.bool_]: ...
    def find_spots(
        self,
        usable: NDArray[np.bool_] | None,
        gain: float | None,
        sigma: float,
        min_pixels: int | None,
        are_stills: bool,
        device: str,
        threads: int,
        /,
    ) -> dict[str, Any]: ...
    def predict(
        self,
        basis: Sequence[Sequence[float]] | None,
        group: str | None,
        mosaicity: float | None,
        d_min: float | None,
        d_max: float | None,
        device: str,
        threads: int,
        /,
    ) -> dict[str, Any]: ...

def read_sweeps(inputs: Sequence[File], geometry: File | None, /) -> list[OpenSweep]: ...
def index_vectors(
    vectors: NDArray[np.float64], cell: Sequence[float], group: str, most: int, threads: int, /
) -> list[tuple[list[list[float]], int]]: ...
def read_model(path: File, /) -> dict[str, Any]: ...
def model_density(
    positions: NDArray[np.float64],
    elements: NDArray[np.int32],
    b_factors: NDArray[np.float64],
    occupancies: NDArray[np.float64],
    anisotropy: NDArray[np.float64] | None,
    cell: Sequence[float],
    group: str,
    spacing: float,
    size: Sequence[int] | None,
    is_electron: bool,
    device: str,
    threads: int,
    /,
) -> NDArray[np.float32]: ...

class Search:
    def __init__(self, device: str, threads: int, /) -> None: ...
    def find(
        self,
        positions: AnyArray,
        cell: AnyArray,
        periodic: Sequence[bool],
        mask: AnyArray | None,
        k: int | None,
        cutoff: float,
        half: bool,
        skin: float,
        vectors: bool,
        /,
    ) -> dict[str, Any]: ...
    def find_in_batch(
        self,
        positions: NDArray[np.float64],
        cells: NDArray[np.float64],
        sizes: NDArray[np.int64],
        periodic: NDArray[np.uint8],
        cutoff: float,
        half: bool,
        vectors: bool,
        /,
    ) -> dict[str, Any]: ...

class Ewald:
    def __init__(
        self,
        alpha: float,
        cutoff: float,
        grid: Sequence[int],
        order: int,
        pairs: NDArray[np.int32],
        scales: NDArray[np.float64],
        mesh_only: bool,
        device: str,
        threads: int,
        /,
    ) -> None: ...
    def sum(
        self, positions: AnyArray, cell: AnyArray, charges: AnyArray, periodic: Sequence[bool], /
    ) -> dict[str, Any]: ...

def choose_pme_parameters(
    positions: NDArray[np.float64],
    cell: NDArray[np.float64],
    charges: NDArray[np.float64],
    pairs: NDArray[np.int32],
    scales: NDArray[np.float64],
    tolerance: float,
    cutoff: float,
    periodic: Sequence[bool],
    threads: int,
    /,
) -> tuple[float, float, tuple[int, int, int], int]: ...
def is_single(array: AnyArray, /) -> bool: ...
