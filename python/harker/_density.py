"""Atomic models and their density."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import File, check_range, check_real, check_type, check_whole, host_array
from ._errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """The atoms of an asymmetric unit, a row for each. Make one, or use `read_model`.

    Attributes:
        positions: Cartesian, with a along x and b in the x-y plane.
        elements: atomic numbers; 0 is an unknown one, which scatters as oxygen.
        b_factors: isotropic, in square angstroms.
        occupancies: None for all 1.
        anisotropy: of the shape (atoms, 3, 3): the tensor 8 pi^2 U, less B times the identity.
        cell: a, b, c, alpha, beta, gamma; None if the file has none.
        space_group: such as "P43212", "P 43 21 2" or 96.
        notes: what was assumed or left out in reading.
    """

    positions: NDArray[np.floating[Any]]
    elements: NDArray[np.integer[Any]]
    b_factors: NDArray[np.floating[Any]]
    occupancies: NDArray[np.floating[Any]] | None = None
    anisotropy: NDArray[np.floating[Any]] | None = None
    cell: tuple[float, ...] | None = None
    space_group: str | int = "P 1"
    notes: list[str] = field(default_factory=list)


def read_model(path: File) -> Model:
    """The first model of a PDB or mmCIF file, with any copies that the file only describes."""
    fields = _core.read_model(path)
    fields["anisotropy"] = fields["anisotropy"].reshape(-1, 3, 3)
    fields["cell"] = fields["cell"] and tuple(fields["cell"])
    return Model(**fields)


def _checked(
    name: str, given: NDArray[Any], shape: tuple[int | None, ...], low: float, high: float
) -> NDArray[Any]:
    array = host_array(name, given, np.int32 if name == "elements" else np.float64, shape)
    check_range(name, array, low, high)
    return array


def model_density(
    model: Model,
    *,
    spacing: float = 0.5,
    shape: tuple[int, int, int] | None = None,
    probe: Literal["x-ray", "electron"] = "x-ray",
    device: str = "cpu",
    threads: int = 0,
) -> NDArray[np.float32]:
    """The density over the whole cell, with every copy that the space group makes and no solvent.

    The element [i, j, k] lies at the fractional coordinates (i, j, k) / shape. It is in electrons
    for each cubic angstrom; for electrons, it is the transform of form factors in angstroms. An
    atom ends where it falls to 1e-5. The bits are the same on any device.

    Args:
        model: it needs a cell.
        spacing: the grid is at least this fine, and suits the group and a fast FFT.
        shape: the points along a, b and c, in place of a spacing.
        probe: what is scattered.
        device: "cpu", "auto", "cuda[:N]" or "opencl[:N]".
        threads: 0 for one to each core.
    """
    check_type(Model, model=model)
    check_whole(threads=threads)
    check_real(spacing=spacing)
    if model.cell is None:
        raise InputError("the model has no cell: give it one with dataclasses.replace")
    if probe not in ("x-ray", "electron"):
        raise InputError(f"probe must be 'x-ray' or 'electron', not {probe!r}")
    check_range("spacing", spacing, 0.02, 10)
    size = None if shape is None else host_array("shape", shape, np.int32, (3,)).tolist()
    check_range("shape", size, 1, 4096)
    positions = _checked("positions", model.positions, (None, 3), -1e6, 1e6)
    count = len(positions)
    occupancies = np.ones(count) if model.occupancies is None else model.occupancies
    tensors = model.anisotropy
    return _core.model_density(
        positions,
        _checked("elements", model.elements, (count,), 0, 98),
        _checked("b_factors", model.b_factors, (count,), 0, 1e4),
        _checked("occupancies", occupancies, (count,), 0, 100),
        None if tensors is None else _checked("anisotropy", tensors, (count, 3, 3), -1e4, 1e4),
        host_array("cell", model.cell, np.float64, (6,)).tolist(),
        str(model.space_group),
        spacing,
        size,
        probe == "electron",
        device,
        threads,
    )
