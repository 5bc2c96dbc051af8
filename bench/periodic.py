"""Times the neighbour search and PME, in turn with their peers on the same cores.

    bench/run periodic
    bench/run periodic nearest pairs mesh --atoms solvated.gro
    bench/against_periodic_peers

The peers are linkcell, SciPy, vesin, OpenMM and GROMACS. One that is not installed is left out;
the last command installs them all.
"""

import importlib
import multiprocessing
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from common import (
    Bench,
    count,
    existing_path,
    make_parser,
    note,
    output_of,
    print_header,
    print_row,
    set_up,
)
from numpy.typing import NDArray
from periodic_binding import Pme, Search
from periodic_peers import ALPHA, CUTOFF, EDGE, GRID, SPCE_CHARGES, Gromacs, OpenMm

PARTS = ["nearest", "pairs", "mesh", "growth", "uneven"]
DENSITY = 0.1  # atoms in a cubic angstrom, as in water
SHEAR = np.array([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.35, 1]])
Array = NDArray[Any]
Timer = Callable[[], float]


@dataclass
class Box:
    positions: Array
    # The rows are the cell's edges.
    cell: Array

    def is_orthorhombic(self) -> bool:
        return bool((self.cell == np.diag(abs(self.cell.diagonal()))).all())


def liquid(atoms: int, sheared: bool = False) -> Box:
    cell = (atoms / DENSITY) ** (1 / 3) * (SHEAR if sheared else np.eye(3))
    return Box(np.random.default_rng(1).random((atoms, 3)) @ cell, cell)


def water() -> Box:
    """8000 SPC/E molecules on a cubic grid, in random orientations."""
    half_angle = np.radians(109.47 / 2)
    x, y = np.sin(half_angle), np.cos(half_angle)
    molecule = np.array([[0, 0, 0], [x, y, 0], [-x, y, 0]])
    oxygens = (np.indices((20, 20, 20)).reshape(3, -1).T + 0.5) * EDGE / 20
    rotations = np.linalg.qr(np.random.default_rng(1).normal(size=(len(oxygens), 3, 3)))[0]
    return Box((oxygens[:, None] + molecule @ rotations).reshape(-1, 3), EDGE * np.eye(3))


def read_box(bench: Bench, path: Path) -> Box:
    """The first frame of any file that Harker reads, which Harker converts to extended XYZ."""
    xyz, table = bench.work / "atoms.xyz", bench.work / "atoms.tsv"
    output_of(bench.harker, "neighbors", path, "-k", 1, "--atoms", xyz, "-o", table, "-q")
    with xyz.open() as file:
        atoms, comment = int(file.readline()), file.readline()
        positions = np.loadtxt(file, usecols=(1, 2, 3), max_rows=atoms, ndmin=2)
    lattice = re.search(r'Lattice="(.*?)"', comment)
    if not lattice or re.search(r'pbc="[^"]*F', comment) or atoms <= 12:
        sys.exit(f"{path} needs a cell that is periodic on all three axes, and over 12 atoms.")
    return Box(positions, np.array(lattice[1].split(), float).reshape(3, 3))


def optional(module: str) -> ModuleType | None:
    try:
        return importlib.import_module(module)
    except ImportError:
        note(f"{module} is not installed, and is left out.")
        return None


def number_text(number: int) -> str:
    exponent = len(str(number)) - 1
    return f"10^{exponent}" if number == 10**exponent else str(number)


def fft_size(wanted: float) -> int:
    """The nearest even size with no prime factor over 7, which FFTW transforms quickly."""
    sizes = (n for n in range(8, 4097, 2) if pow(210, 12, n) == 0)
    return min(sizes, key=lambda n: abs(n - wanted))


def timer(work: Callable[[], object], calls: int = 1) -> Timer:
    def seconds() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls

    return seconds


def compare(work: str, ours: Timer, peer: str, theirs: Timer | None, rounds: int = 7) -> None:
    """Harker and its peer take turns, and each one's median counts."""
    own, other = np.median([(ours(), theirs() if theirs else 0) for _ in range(rounds)], axis=0)
    own_ms, other_ms = (f"{float(f'{1e3 * seconds:.4g}'):g}" for seconds in (own, other))
    if theirs:
        print_row(work, peer, other_ms, own_ms, f"{other / own:.2f}")
    else:
        print_row(work, "none", "", own_ms, "")


def require_agreement(agrees: bool, peer: str) -> None:
    if not agrees:
        sys.exit(f"Harker and {peer} give different results, so their times cannot be compared.")


def nearest(library: Path, boxes: dict[str, Box], cores: int) -> None:
    def allocating_afresh(box: Box) -> Timer:
        return timer(lambda: Search(library).find(box.positions, box.cell, k=12))

    linkcell = optional("linkcell")
    for name, box in boxes.items():
        theirs = None
        if linkcell:
            find = partial(linkcell.knearest, box.positions, box.cell, 12)
            search = Search(library)
            distances = search.find(box.positions, box.cell, k=12)["distance"]
            squares = np.from_dlpack(find()[1]).ravel()
            require_agreement(np.allclose(distances**2, squares), "linkcell")
            theirs = timer(find)
        compare(f"12 nearest of {name}", allocating_afresh(box), "linkcell", theirs)

    name, box = next(iter(boxes.items()))
    if box.is_orthorhombic() and (scipy := optional("scipy.spatial")):
        edges = box.cell.diagonal()
        # A tiny negative coordinate wraps to the edge itself, which SciPy refuses.
        inside = box.positions % edges % edges
        theirs = timer(
            lambda: scipy.cKDTree(inside, boxsize=edges).query(inside, 13, workers=cores)
        )
        compare(f"12 nearest of {name}", allocating_afresh(box), "cKDTree", theirs, 3)


def pairs(library: Path, box: Box) -> None:
    vesin = optional("vesin")
    for half in (False, True):
        ours = partial(Search(library).find, box.positions, box.cell, cutoff=6, half=half)
        pair_count, theirs = len(ours()), None
        if vesin:
            search = vesin.NeighborList(cutoff=6, full_list=not half)
            find = partial(search.compute, box.positions, box.cell, True, "ijSd", copy=False)
            # Pairs at exactly the cut-off may fall on either side of it.
            require_agreement(abs(pair_count - len(find()[0])) <= 1e-4 * pair_count, "vesin")
            theirs = timer(find)
        work = f"pairs within 6 A of {number_text(len(box.positions))}"
        compare(f"{work}, {'half' if half else 'full'}", timer(ours), "vesin", theirs)


def mesh(bench: Bench, library: Path, given: Box | None) -> None:
    box, gromacs, openmm = given or water(), None, None
    if not given:
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        if gmx := shutil.which("gmx", path=path):
            gromacs = Gromacs(gmx, bench.work / "gromacs", bench.cores)
            box.positions = gromacs.positions
        else:
            note("GROMACS is not installed, and is left out.")
    # The time does not depend on the charges, so a given file needs none.
    charges = np.resize(SPCE_CHARGES, len(box.positions))
    grid = [fft_size(edge * GRID / EDGE) for edge in np.linalg.norm(box.cell, axis=1)]
    fits_openmm = box.is_orthorhombic() and box.cell.diagonal().min() > 2 * CUTOFF
    if fits_openmm and (module := optional("openmm")):
        openmm = OpenMm(module, box.positions, box.cell, charges, grid, bench.cores)

    positions, cell = box.positions.astype("f4"), box.cell.astype("f4")
    forces = np.zeros_like(positions)
    for order, name, peer in ((4, "GROMACS", gromacs), (5, "OpenMM", openmm)):
        pme = Pme(library, ALPHA, grid, order)
        ours = timer(partial(pme.compute, positions, cell, charges.astype("f4"), forces), 200)
        theirs = peer.mesh_seconds if peer else None
        compare(f"mesh of {len(forces)} atoms, order {order}", ours, name, theirs, 11)
        if openmm:
            expected = openmm.mesh_forces()
            error = float(np.linalg.norm(forces - expected) / np.linalg.norm(expected))
            require_agreement(error < 0.02, "OpenMM")
        note(", ".join(f"{stage} {1e3 * s:.2f} ms" for stage, s in pme.seconds().items()))


def kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])


def cost(library: Path, kind: str, atoms: int) -> tuple[float, float]:
    """The seconds of one call, and the megabytes that the calls take beyond their input."""
    box = liquid(atoms)
    charges = np.resize([1, -1], atoms)
    arrays = [array.astype("f4") for array in (box.positions, box.cell, charges, box.positions)]
    # This resets the peak memory that the kernel records.
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    work: Callable[[], object]
    if kind.startswith("PME"):
        # 196^3 points for a million atoms, and as many to an atom at other sizes.
        grid = [fft_size(1.96 * atoms ** (1 / 3))] * 3
        work = partial(
            Pme(library, ALPHA, grid, 4, CUTOFF if "whole" in kind else 0).compute, *arrays
        )
    else:
        query = {"k": 12} if "nearest" in kind else {"cutoff": 6}
        work = partial(Search(library).find, box.positions, box.cell, **query)
    seconds = float(np.median([timer(work)() for _ in range(7)]))
    return seconds, (kilobytes("VmHWM") - before) / 1024


def growth(library: Path, atoms: int) -> None:
    sizes = atoms // 10, atoms
    few, many = map(number_text, sizes)
    print_header(
        "work", f"ms at {few}", f"at {many}", "growth", f"MB at {few}", f"at {many}", "growth"
    )
    for kind in ("12 nearest", "pairs within 6 A", "PME, mesh", "PME, whole sum"):
        # Each run has a new process, so that its peak memory is its own.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [[pool.apply(cost, (library, kind, size)) for size in sizes] for _ in range(3)]
        (short, small), (long, large) = np.median(runs, axis=0)
        times = f"{1e3 * short:.3g}", f"{1e3 * long:.4g}", f"{long / short:.1f}"
        print_row(kind, *times, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}")


def uneven(library: Path, atoms: int) -> None:
    box = liquid(atoms)
    gas = np.random.default_rng(2).random((atoms // 100, 3)) @ (20 * box.cell)
    cases = {
        "even": box,
        "a slab, with 3 times its volume empty": Box(box.positions, box.cell * [1, 1, 4]),
        "a droplet, in a cell 1000 times as wide": Box(box.positions, 1000 * box.cell),
        "a droplet and 1% of gas, in a cell 20 times as wide": Box(
            np.concatenate([box.positions[len(gas) :], gas]), 20 * box.cell
        ),
    }
    queries: list[dict[str, float]] = [{"k": 12}, {"cutoff": 3}]
    print_header(f"{number_text(atoms)} atoms", "12 nearest, ms", "pairs within 3 A, ms")
    for name, case in cases.items():
        search = Search(library)
        timers = [timer(partial(search.find, case.positions, case.cell, **q)) for q in queries]
        print_row(name, *(f"{1e3 * min(run() for _ in range(3)):.0f}" for run in timers))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--atoms",
        type=existing_path,
        metavar="FILE",
        help="your atoms, for nearest, pairs and mesh; default: random atoms and a water box",
    )
    parser.add_argument(
        "--count", type=count, default=10**6, help="the number of random atoms; default: 1000000"
    )
    options = parser.parse_args()
    parts, atoms = options.parts or PARTS, options.count
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}: give any of {', '.join(PARTS)}")
    if atoms < 1000:
        parser.error("--count must be 1000 or more")
    bench = set_up(options)
    library = bench.built("libharker_periodic.so", "harker_periodic")
    given = read_box(bench, options.atoms) if options.atoms else None

    if {"nearest", "pairs", "mesh"} & set(parts):
        print_header("work", "peer", "peer, ms", "Harker, ms", "times faster", text_columns=2)
    if "nearest" in parts and given:
        nearest(library, {number_text(len(given.positions)): given}, bench.cores)
    elif "nearest" in parts:
        name = number_text(atoms)
        boxes = {f"{name}, cubic": liquid(atoms), f"{name}, sheared": liquid(atoms, sheared=True)}
        nearest(library, boxes, bench.cores)
    if "pairs" in parts:
        pairs(library, given or liquid(atoms // 10))
    if "mesh" in parts:
        mesh(bench, library, given)
    if "growth" in parts:
        growth(library, atoms)
    if "uneven" in parts:
        uneven(library, atoms)


if __name__ == "__main__":
    main()
