"""Electrostatics by smooth particle-mesh Ewald, in angstroms, elementary charges and kJ/mol."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import (
    AnyArray,
    Output,
    any_array,
    as_numpy,
    check_range,
    check_real,
    check_type,
    check_whole,
    host_array,
    periodic_flags,
    positions_and_type,
)


@dataclass(frozen=True, kw_only=True)
class PmeParameters:
    """How the sum is split. `choose_pme_parameters` finds them for a tolerance.

    Attributes:
        alpha, cutoff: the direct part is erfc(alpha r) / r, out to the cut-off.
        grid: the points along a, b and c. Products of 2, 3, 5 and 7 are fastest.
        order: of the splines, from 4 to 8.
    """

    alpha: float
    cutoff: float
    grid: tuple[int, int, int]
    order: int


@dataclass(frozen=True, kw_only=True, eq=False)
class PmeResult:
    """Each has a first axis of frames if the positions have one.

    Attributes:
        energy: in kJ/mol.
        virial: minus the energy's derivative by strain, 3 x 3.
        forces: in kJ/mol/A, of the positions' type. For positions on a device they stay there, as
            a DLPack object.
        potentials: at each atom, in kJ/mol/e; likewise.
    """

    energy: float | Any
    virial: NDArray[np.float64]
    forces: Output
    potentials: Output


def _scaled_pairs(exclude: ArrayLike, scales: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    listed, factors = as_numpy("exclude", exclude), as_numpy("scales", scales)
    pairs = host_array("exclude", listed if listed.size else np.empty((0, 2)), np.int32, (None, 2))
    each = factors if factors.ndim else np.full(len(pairs), factors)
    return pairs, host_array("scales", each, np.float64, (len(pairs),))


def choose_pme_parameters(
    positions: AnyArray,
    cell: AnyArray,
    charges: AnyArray,
    *,
    tolerance: float = 1e-5,
    cutoff: float | None = None,
    exclude: ArrayLike = (),
    scales: ArrayLike = 0.0,
    periodic: tuple[bool, bool, bool] = (True, True, True),
    threads: int = 0,
) -> PmeParameters:
    """The cheapest parameters that hold the forces' relative RMS error within the tolerance.

    The error is measured on this one frame, which lies in the host's memory. A cut-off that is
    given is kept, with a RuntimeWarning if the tolerance is then missed. `Pme` explains the rest.
    """
    check_real(tolerance=tolerance)
    check_whole(threads=threads)
    check_range("cutoff", cutoff, 1e-3, 1e4)
    atoms = host_array("positions", positions, np.float64, (None, 3))
    alpha, reach, grid, order = _core.choose_pme_parameters(
        atoms,
        host_array("cell", cell, np.float64, (3, 3)),
        host_array("charges", charges, np.float64, (len(atoms),)),
        *_scaled_pairs(exclude, scales),
        tolerance,
        cutoff or 0,
        periodic_flags(periodic),
        threads,
    )
    return PmeParameters(alpha=alpha, cutoff=reach, grid=grid, order=order)


class Pme:
    """The Ewald sum, with a tin-foil boundary and a neutralising background.

    It keeps its workspace from call to call. Calls from several threads take turns.

    Args:
        parameters: from `choose_pme_parameters`, or your own.
        exclude: pairs of atoms, of the shape (n, 2), whose direct interaction at their nearest
            images is scaled.
        scales: one for all those pairs, or one for each; 0 drops the interaction.
        mesh_only: give only the reciprocal part: no direct sum, self term or background.
        device: "cpu", "auto", "cuda[:N]" or "opencl[:N]".
        threads: 0 for one to each core.
    """

    def __init__(
        self,
        parameters: PmeParameters,
        *,
        exclude: ArrayLike = (),
        scales: ArrayLike = 0.0,
        mesh_only: bool = False,
        device: str = "cpu",
        threads: int = 0,
    ) -> None:
        check_type(PmeParameters, parameters=parameters)
        check_real(alpha=parameters.alpha, cutoff=parameters.cutoff)
        check_whole(order=parameters.order, threads=threads)
        self._ewald = _core.Ewald(
            parameters.alpha,
            parameters.cutoff,
            host_array("grid", parameters.grid, np.int32, (3,)).tolist(),
            parameters.order,
            *_scaled_pairs(exclude, scales),
            bool(mesh_only),
            device,
            threads,
        )

    def compute(
        self,
        positions: AnyArray,
        cell: AnyArray,
        charges: AnyArray,
        *,
        periodic: tuple[bool, bool, bool] = (True, True, True),
    ) -> PmeResult:
        """Sums one frame or several. The mesh has the positions' precision.

        Args:
            positions: of the shape (atoms, 3) or (frames, atoms, 3), as float32 or float64.
            cell: the rows a, b and c, of the shape (3, 3) or (frames, 3, 3).
            charges: of the shape (atoms,) or (frames, atoms).
            periodic: with one axis False, a slab in the host's memory. Harker adds the vacuum, and
                ignores that axis's vector. Choose the parameters with the same `periodic`.
        """
        positions, real = positions_and_type(positions)
        fields = self._ewald.sum(
            positions,
            any_array("cell", cell, real),
            any_array("charges", charges, real),
            periodic_flags(periodic),
        )
        fields["virial"] = np.array(fields["virial"])
        if isinstance(fields["energy"], list):
            fields["energy"] = np.array(fields["energy"])
        return PmeResult(**fields)
