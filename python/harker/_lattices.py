"""From reciprocal vectors to a lattice, and from a lattice to reflections on the detector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import AnyArray, check_range, check_type, check_whole, host_array
from ._errors import InputError
from ._sweeps import Sweep


@dataclass(frozen=True, kw_only=True, eq=False)
class Lattice:
    """One crystal's orientation.

    Attributes:
        basis: the rows a, b and c. The indices of vectors are `np.rint(vectors @ basis.T)`.
        indexed: how many vectors it explains that no earlier lattice does.
    """

    basis: NDArray[np.float64]
    indexed: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions:
    """A row for each passage of a reflection through the Ewald sphere, ordered by h, k and l.

    Attributes:
        hkl: the Miller indices.
        positions: (x, y, z), as for Spots. z may lie a little outside the scan.
        d: the resolution, in angstroms.
    """

    hkl: NDArray[np.int32]
    positions: NDArray[np.float64]
    d: NDArray[np.float64]


def index_vectors(
    vectors: AnyArray,
    cell: ArrayLike,
    *,
    space_group: str | int = "P1",
    max_crystals: int = 4,
    threads: int = 0,
) -> list[Lattice]:
    """The lattices of a known cell among reciprocal vectors, the strongest first; perhaps none.

    Args:
        vectors: of the shape (n, 3), in 1/A with no factor of 2 pi.
        cell: a, b, c, alpha, beta, gamma.
        space_group: needed only if the cell is centred.
        max_crystals: the most lattices to look for.
        threads: 0 for one to each core.
    """
    check_whole(max_crystals=max_crystals, threads=threads)
    points = host_array("vectors", vectors, np.float64, (None, 3))
    check_range("the vectors' components, in 1/A,", points, -10, 10)
    check_range("max_crystals", max_crystals, 1, 20)
    parameters = host_array("cell", cell, np.float64, (6,)).tolist()
    found = _core.index_vectors(points, parameters, str(space_group), max_crystals, threads)
    return [Lattice(basis=np.array(basis), indexed=count) for basis, count in found]


def predict(
    sweep: Sweep,
    basis: ArrayLike | None = None,
    *,
    space_group: str | int | None = None,
    mosaicity: float | None = None,
    d_min: float | None = None,
    d_max: float | None = None,
    device: str = "cpu",
    threads: int = 0,
) -> Predictions:
    """The reflections that hit the detector during a rotation sweep. No frame is read.

    Args:
        sweep: the geometry, and the crystal if it was read from an indexed .expt.
        basis: the rows a, b and c with the goniometer at zero, in place of the sweep's crystal.
        space_group: what its centring forbids is left out. By default the sweep's crystal's, or P1
            with a basis.
        mosaicity: the rocking curve's standard deviation in degrees; by default the file's, or 0.
        d_min, d_max: resolution limits; by default all that the detector reaches.
        device: "cpu", "auto", "cuda[:N]" or "opencl[:N]".
        threads: 0 for one to each core.
    """
    check_type(Sweep, sweep=sweep)
    check_whole(threads=threads)
    check_range("mosaicity", mosaicity, 0, 10)
    check_range("d_min", d_min, 0.1, 1e4)
    check_range("d_max", d_max, 0.1, 1e4)
    if d_min is not None and d_max is not None and d_min >= d_max:
        raise InputError("d_min must be under d_max")
    rows = None if basis is None else host_array("basis", basis, np.float64, (3, 3)).tolist()
    check_range("the basis's components", rows, -5000, 5000)
    group = None if space_group is None else str(space_group)
    return Predictions(**sweep._open.predict(rows, group, mosaicity, d_min, d_max, device, threads))
