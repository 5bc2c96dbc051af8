"""Exact neighbours in a periodic cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import (
    AnyArray,
    Output,
    any_array,
    as_numpy,
    check_range,
    check_real,
    check_whole,
    host_array,
    periodic_flags,
    positions_and_type,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Neighbors:
    """A row for each atom, frame after frame, sorted by distance, then index, then shift.

    The vector from atom i to its neighbour n is `r[indices[n]] + shifts[n] @ cell - r[i]`. The
    arrays must not be written to. For positions on a device they stay there, as DLPack objects.

    Attributes:
        starts: row i is the entries from `starts[i]` up to `starts[i + 1]` (int64).
        indices: each entry's atom within its frame (int32).
        distances: rounded to 11 digits, so that equal ones tie (float64).
        shifts: of the shape (entries, 3), in whole cells (int32).
        vectors: of the shape (entries, 3), if they were asked for (float64).
    """

    starts: Output
    indices: Output
    distances: Output
    shifts: Output
    vectors: Output | None = None


class NeighborSearch:
    """Keeps its workspace from call to call. Calls from several threads take turns.

    `nearest` and `pairs` take these:
        positions: of the shape (atoms, 3) or (frames, atoms, 3), as float32 or float64.
        cell: the rows a, b and c, of the shape (3, 3) or (frames, 3, 3).
        periodic: for each axis. The vector of one that is not periodic may be zero.
        mask: of the shape (atoms,); those with False neither have nor are neighbours.
        vectors: also give the vector from each atom to each of its neighbours.
    """

    def __init__(self, *, device: str = "cpu", threads: int = 0) -> None:
        """The device is "cpu", "auto", "cuda[:N]" or "opencl[:N]"; 0 threads is one a core."""
        check_whole(threads=threads)
        self._search = _core.Search(device, threads)

    def nearest(
        self,
        positions: AnyArray,
        cell: AnyArray,
        k: int,
        *,
        periodic: tuple[bool, bool, bool] = (True, True, True),
        mask: AnyArray | None = None,
        vectors: bool = False,
    ) -> Neighbors:
        """Each atom's k nearest other atoms, each at its nearest image.

        Every row has k entries. Where there are too few, the rest have the index -1.
        """
        check_whole(k=k)
        check_range("k", k, 1, 2**30)
        return self._find(positions, cell, periodic, mask, k, 0, False, 0, vectors)

    def pairs(
        self,
        positions: AnyArray,
        cell: AnyArray,
        cutoff: float,
        *,
        half: bool = False,
        skin: float = 0.0,
        periodic: tuple[bool, bool, bool] = (True, True, True),
        mask: AnyArray | None = None,
        vectors: bool = False,
    ) -> Neighbors:
        """Every image of every atom that is nearer than the cut-off, an atom's own included.

        Args:
            half: list each pair once.
            skin: reach this much further, and keep the list for later calls while it must still be
                complete. They update its distances, but not its order.
        """
        check_real(cutoff=cutoff, skin=skin)
        return self._find(positions, cell, periodic, mask, None, cutoff, bool(half), skin, vectors)

    def pairs_in_batch(
        self,
        positions: AnyArray,
        cells: AnyArray,
        sizes: AnyArray,
        cutoff: float,
        *,
        half: bool = False,
        periodic: ArrayLike = (True, True, True),
        vectors: bool = False,
    ) -> Neighbors:
        """`pairs` for structures of unequal sizes, on the CPU. Indices count through all atoms.

        Args:
            positions: of all the structures one after another, of the shape (atoms, 3).
            cells: of the shape (structures, 3, 3).
            sizes: the number of atoms in each structure.
            periodic: of the shape (3,) or (structures, 3).
        """
        check_real(cutoff=cutoff)
        counts = host_array("sizes", sizes, np.int64, (None,))
        flags = as_numpy("periodic", periodic)
        each = np.tile(flags, (len(counts), 1)) if flags.ndim == 1 else flags
        fields = self._search.find_in_batch(
            host_array("positions", positions, np.float64, (None, 3)),
            host_array("cells", cells, np.float64, (len(counts), 3, 3)),
            counts,
            host_array("periodic", each, np.uint8, (len(counts), 3)),
            cutoff,
            bool(half),
            bool(vectors),
        )
        return Neighbors(**fields)

    def _find(
        self,
        positions: AnyArray,
        cell: AnyArray,
        periodic: tuple[bool, bool, bool],
        mask: AnyArray | None,
        k: int | None,
        cutoff: float,
        half: bool,
        skin: float,
        vectors: bool,
    ) -> Neighbors:
        positions, real = positions_and_type(positions)
        fields = self._search.find(
            positions,
            any_array("cell", cell, real),
            periodic_flags(periodic),
            None if mask is None else any_array("mask", mask, np.bool_),
            k,
            cutoff,
            half,
            skin,
            bool(vectors),
        )
        return Neighbors(**fields)
