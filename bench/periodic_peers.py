"""A box of water, and the mesh part of its PME in GROMACS and in OpenMM."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import openmm  # type: ignore[import-not-found]
from numpy.typing import NDArray

EDGE, GRID, CUTOFF = 62.3, 56, 9.0
# What GROMACS derives from that cut-off and its default ewald-rtol of 1e-5.
ALPHA = 0.347046
CORES = len(os.sched_getaffinity(0))

TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
SOL {molecules}
"""
SETTINGS = f"""integrator = md
dt = 0.0005
nsteps = 300
nstcalcenergy = 1000
coulombtype = PME
rcoulomb = {CUTOFF / 10}
rvdw = {CUTOFF / 10}
fourier-nx = {GRID}
fourier-ny = {GRID}
fourier-nz = {GRID}
pme-order = 4
"""


class Gromacs:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        self.run("solvate", "-cs", "spc216.gro", "-box", *[str(EDGE / 10)] * 3, "-o", "water.gro")
        atoms = (folder / "water.gro").read_text().splitlines()[2:-1]
        self.positions = 10 * np.array([[a[20:28], a[28:36], a[36:44]] for a in atoms], float)
        self.charges = np.tile([-0.8476, 0.4238, 0.4238], len(atoms) // 3)
        (folder / "topol.top").write_text(TOPOLOGY.format(molecules=len(atoms) // 3))
        (folder / "grompp.mdp").write_text(SETTINGS)
        self.run("grompp", "-c", "water.gro")

    def run(self, *arguments: str) -> None:
        command = [str(self.program), "-nobackup", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def mesh_seconds(self) -> float:
        """The wall time of a step's "PME mesh" row, on all cores."""
        self.run(
            "mdrun",
            "-ntmpi",
            "1",
            "-ntomp",
            str(CORES),
            "-nb",
            "cpu",
            "-notunepme",
            "-resetstep",
            "100",
            "-noconfout",
        )
        row = re.search(
            r"^ PME mesh +\d+ +\d+ +(\d+) +([\d.]+)",
            (self.folder / "md.log").read_text(),
            re.MULTILINE,
        )
        assert row is not None
        return float(row[2]) / int(row[1])


class OpenMm:
    """Its CPU platform, whose splines are always of order 5."""

    def __init__(self, positions: NDArray[Any], charges: NDArray[Any]) -> None:
        system, force = openmm.System(), openmm.NonbondedForce()
        system.setDefaultPeriodicBoxVectors(*np.eye(3) * EDGE / 10)
        for charge in charges:
            system.addParticle(1e9)
            force.addParticle(charge, 0.1, 0)
        force.setNonbondedMethod(force.PME)
        force.setCutoffDistance(CUTOFF / 10)
        force.setPMEParameters(10 * ALPHA, GRID, GRID, GRID)
        force.setReciprocalSpaceForceGroup(1)
        system.addForce(force)
        self.integrator = openmm.VerletIntegrator(1e-6)
        platform = openmm.Platform.getPlatformByName("CPU")
        self.context = openmm.Context(system, self.integrator, platform, {"Threads": str(CORES)})
        self.context.setPositions(positions / 10)

    def mesh_forces(self) -> NDArray[Any]:
        state = self.context.getState(getForces=True, groups={1})
        return np.array(state.getForces(asNumpy=True)._value / 10)

    def mesh_seconds(self) -> float:
        """A step with the mesh's forces, less a step with none."""
        times = []
        for groups in ({1}, {2}):
            self.integrator.setIntegrationForceGroups(groups)
            self.integrator.step(10)
            start = time.perf_counter()
            self.integrator.step(100)
            times.append((time.perf_counter() - start) / 100)
        return times[0] - times[1]
