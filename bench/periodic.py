"""Times the neighbour search and PME against their peers, in turn on the same cores.

Run it through bench/against_periodic_peers, which installs them. Arguments choose parts: nearest,
pairs, mesh, growth, uneven.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import linkcell  # type: ignore[import-not-found]
import numpy as np
import periodic_peers as peers
import vesin  # type: ignore[import-not-found]
from numpy.typing import NDArray
from periodic_binding import Pme, Search
from scipy.spatial import cKDTree  # type: ignore[import-not-found, import-untyped, unused-ignore]

DENSITY = 0.1  # atoms in a cubic angstrom, as in water
SHEAR = np.array([[1, 0, 0], [0.4, 1, 0], [-0.3, 0.35, 1]])
Timer = Callable[[], float]


def liquid(atoms: int, sheared: bool = False) -> tuple[NDArray[Any], NDArray[Any]]:
    cell = (atoms / DENSITY) ** (1 / 3) * (SHEAR if sheared else np.eye(3))
    return np.random.default_rng(1).random((atoms, 3)) @ cell, cell


def timer(work: Callable[[], object], calls: int = 1) -> Timer:
    def seconds() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls

    return seconds


def compare(work: str, ours: Timer, peer: str, theirs: Timer, rounds: int = 7) -> None:
    """The two take turns, and each one's median counts."""
    own, other = np.median([(ours(), theirs()) for _ in range(rounds)], axis=0)
    times = " | ".join(f"{float(f'{1e3 * seconds:.4g}'):g}" for seconds in (other, own))
    print(f"| {work} | {peer} | {times} | {other / own:.2f} |", flush=True)


def nearest() -> None:
    def afresh(positions: NDArray[Any], cell: NDArray[Any]) -> None:
        Search().find(positions, cell, k=12)

    for sheared in (False, True):
        positions, cell = liquid(10**6, sheared)
        search = Search()
        squares = np.from_dlpack(linkcell.knearest(positions, cell, 12)[1])
        assert np.allclose(search.find(positions, cell, k=12)["distance"] ** 2, squares.ravel())
        work = f"12 nearest of 10^6, {'sheared' if sheared else 'cubic'}"
        ours = timer(partial(afresh, positions, cell))
        compare(work, ours, "linkcell", timer(partial(linkcell.knearest, positions, cell, 12)))
    positions, cell = liquid(10**6)
    by_scipy = timer(
        lambda: cKDTree(positions, boxsize=cell[0, 0]).query(positions, 13, workers=peers.CORES)
    )
    compare(
        "12 nearest of 10^6, cubic", timer(partial(afresh, positions, cell)), "cKDTree", by_scipy, 3
    )


def pairs() -> None:
    positions, cell = liquid(10**5)
    for half in (False, True):
        ours = partial(Search().find, positions, cell, cutoff=6, half=half)
        theirs = partial(
            vesin.NeighborList(cutoff=6, full_list=not half).compute,
            positions,
            cell,
            True,
            "ijSd",
            copy=False,
        )
        assert len(ours()) == len(theirs()[0])
        compare(
            f"pairs within 6 A of 10^5, {'half' if half else 'full'}",
            timer(ours),
            "vesin",
            timer(theirs),
        )


def mesh() -> None:
    with tempfile.TemporaryDirectory() as folder:
        gromacs = peers.Gromacs(Path(sys.executable).parent / "gmx", Path(folder))
        openmm = peers.OpenMm(gromacs.positions, gromacs.charges)
        positions, charges = gromacs.positions.astype("f4"), gromacs.charges.astype("f4")
        cell = np.diag([peers.EDGE] * 3).astype("f4")
        forces, expected = np.zeros_like(positions), openmm.mesh_forces()
        for order, peer, theirs in (
            (4, "GROMACS", gromacs.mesh_seconds),
            (5, "OpenMM", openmm.mesh_seconds),
        ):
            pme = Pme(peers.ALPHA, peers.GRID, order)
            ours = timer(partial(pme.compute, positions, cell, charges, forces), 200)
            compare(f"mesh of {len(forces)} atoms, order {order}", ours, peer, theirs, 11)
            assert np.linalg.norm(forces - expected) < 0.02 * np.linalg.norm(expected)
            print(
                "   ",
                ", ".join(f"{name} {1e3 * time:.2f}" for name, time in pme.seconds().items()),
                file=sys.stderr,
            )


def kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])


def cost(kind: str, atoms: int) -> tuple[float, float]:
    """The seconds of a call, and the megabytes that all calls take beyond their input."""
    positions, cell = liquid(atoms)
    arrays = [a.astype("f4") for a in (positions, cell, np.resize([1, -1], atoms), positions)]
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    # The same points to an atom, at sizes that FFTW likes alike.
    grid = {10**5: 90, 10**6: 196}[atoms]
    work: Callable[[], object]
    if kind.startswith("PME"):
        work = partial(
            Pme(peers.ALPHA, grid, 4, peers.CUTOFF if "whole" in kind else 0).compute, *arrays
        )
    else:
        work = partial(
            Search().find, positions, cell, **({"k": 12} if "nearest" in kind else {"cutoff": 6})
        )
    seconds = float(np.median([timer(work)() for _ in range(7)]))
    return seconds, (kilobytes("VmHWM") - before) / 1024


def growth() -> None:
    print("\n| work | ms at 10^5 | at 10^6 | growth | MB at 10^5 | at 10^6 | growth |")
    print("| --- |" + " ---: |" * 6)
    for kind in ("12 nearest", "pairs within 6 A", "PME, mesh", "PME, whole sum"):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = [[pool.apply(cost, (kind, atoms)) for atoms in (10**5, 10**6)] for _ in range(3)]
        (short, small), (long, large) = np.median(runs, axis=0)
        print(
            f"| {kind} | {1e3 * short:.3g} | {1e3 * long:.4g} | {long / short:.1f} "
            f"| {small:.0f} | {large:.0f} | {large / small:.1f} |",
            flush=True,
        )


def uneven() -> None:
    positions, cell = liquid(10**6)
    random = np.random.default_rng(2)
    gas = np.concatenate([positions[10**4 :], random.random((10**4, 3)) @ (20 * cell)])
    cases = {
        "even": (positions, cell),
        "a slab, with 3 times its volume empty": (positions, cell * [1, 1, 4]),
        "a droplet, in a cell 1000 times as wide": (positions, 1000 * cell),
        "a droplet and 1% of gas, in a cell 20 times as wide": (gas, 20 * cell),
    }
    print("\n| 10^6 atoms | 12 nearest, ms | pairs within 3 A, ms |\n| --- | ---: | ---: |")
    for name, (atoms, box) in cases.items():
        search = Search()
        queries: list[dict[str, float]] = [{"k": 12}, {"cutoff": 3}]
        times = [
            min(timer(partial(search.find, atoms, box, **query))() for _ in range(3))
            for query in queries
        ]
        print(f"| {name} | {1e3 * times[0]:.0f} | {1e3 * times[1]:.0f} |", flush=True)


if __name__ == "__main__":
    print(f"On {peers.CORES} cores\n\n| work | peer | peer, ms | Harker, ms | times faster |")
    print("| --- | --- | ---: | ---: | ---: |")
    for part in (nearest, pairs, mesh, growth, uneven):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
