"""The reciprocal-space part of PME in GROMACS and in OpenMM."""

import re
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The water box: its edge in angstroms, the mesh points along it, and the cut-off.
EDGE, GRID, CUTOFF = 62.3, 56, 9.0
# What GROMACS derives from that cut-off and its default ewald-rtol of 1e-5.
ALPHA = 0.347046
SPCE_CHARGES = [-0.8476, 0.4238, 0.4238]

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
    """Needs a topology, so it runs only on the water box that it makes itself."""

    def __init__(self, program: str, folder: Path, cores: int) -> None:
        self.program, self.folder, self.cores = program, folder, cores
        folder.mkdir(exist_ok=True)
        self.run("solvate", "-cs", "spc216.gro", "-box", *[str(EDGE / 10)] * 3, "-o", "water.gro")
        atoms = (folder / "water.gro").read_text().splitlines()[2:-1]
        self.positions = 10 * np.array([[a[20:28], a[28:36], a[36:44]] for a in atoms], float)
        (folder / "topol.top").write_text(TOPOLOGY.format(molecules=len(atoms) // 3))
        (folder / "grompp.mdp").write_text(SETTINGS)
        self.run("grompp", "-c", "water.gro")

    def run(self, *arguments: str) -> None:
        command = [self.program, "-nobackup", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{done.stderr}gmx {arguments[0]} failed.")

    def mesh_seconds(self) -> float:
        """The wall time of a step's "PME mesh" row, on all cores."""
        options = f"-ntmpi 1 -ntomp {self.cores} -nb cpu -notunepme -resetstep 100 -noconfout"
        self.run("mdrun", *options.split())
        row = re.search(
            r"^ PME mesh +\d+ +\d+ +(\d+) +([\d.]+)",
            (self.folder / "md.log").read_text(),
            re.MULTILINE,
        )
        assert row is not None
        return float(row[2]) / int(row[1])


class OpenMm:
    """OpenMM's CPU platform, whose splines are always of order 5."""

    def __init__(
        self,
        openmm: ModuleType,
        positions: NDArray[Any],
        cell: NDArray[Any],
        charges: NDArray[Any],
        grid: list[int],
        cores: int,
    ) -> None:
        system, force = openmm.System(), openmm.NonbondedForce()
        system.setDefaultPeriodicBoxVectors(*cell / 10)
        for charge in charges:
            system.addParticle(1e9)
            force.addParticle(charge, 0.1, 0)
        force.setNonbondedMethod(force.PME)
        force.setCutoffDistance(CUTOFF / 10)
        force.setPMEParameters(10 * ALPHA, *grid)
        force.setReciprocalSpaceForceGroup(1)
        system.addForce(force)
        self.integrator = openmm.VerletIntegrator(1e-6)
        platform = openmm.Platform.getPlatformByName("CPU")
        self.context = openmm.Context(system, self.integrator, platform, {"Threads": str(cores)})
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
