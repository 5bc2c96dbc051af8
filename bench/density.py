"""Times the calculation of a model's density beside gemmi's, on gemmi's grid and with its blur.

    bench/run density
    bench/run density 3t5o.cif --d-min 2.9

Neither side's time includes the symmetry mates.
"""

import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median

import gemmi  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from common import Bench, existing_path, make_parser, output_of, print_header, print_row, set_up
from inputs import add_simulate_option, simulate

ROUNDS = 9
INVENTED = "--format merged --atoms 6000 --space-group P212121 --cell 60,70,80,90,90,90 --d-min 2"


def compare(bench: Bench, path: Path, d_min: float) -> list[object]:
    try:
        structure = gemmi.read_structure(str(path))
    except (RuntimeError, ValueError, OSError) as error:
        sys.exit(f"{path} cannot be read as a model: {error}")
    if not len(structure) or not structure.cell.is_crystal():
        sys.exit(f"{path} needs atoms and a unit cell.")
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min = d_min
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.set_grid_cell_and_spacegroup(structure)
    calculator.initialize_grid()
    grid, values = calculator.grid, bench.work / "density"
    arguments = [path, *grid.shape, calculator.blur, calculator.cutoff, values]
    theirs, ours = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        grid.fill(0)
        calculator.add_model_density_to_grid(structure[0])
        theirs.append(time.perf_counter() - start)
        ours.append(float(output_of(bench.built("harker_time_density"), *arguments)))
    expected = grid.array.ravel(order="F")
    difference = np.abs(np.fromfile(values, np.float32) - expected).sum() / expected.sum()
    return [
        structure[0].count_atom_sites(),
        " x ".join(map(str, grid.shape)),
        f"{1e3 * median(theirs):.0f}",
        f"{1e3 * median(ours):.1f}",
        f"{median(theirs) / median(ours):.1f}",
        f"{difference:.0e}",
    ]


def print_table(bench: Bench, models: list[tuple[str, Path, float]]) -> None:
    """Takes each model's name, its file, and the resolution that sets its grid."""
    peer = f"gemmi {version('gemmi')}, ms"
    print_header("model", "atoms", "grid", peer, "Harker, ms", "ratio", "difference")
    for name, path, d_min in models:
        print_row(f"`{name}`", *compare(bench, path, d_min))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        type=existing_path,
        help="PDB or mmCIF files with a cell; default: a protein from harker simulate",
    )
    parser.add_argument("--d-min", type=float, default=2, help="sets the grid; default: 2 A")
    add_simulate_option(parser)
    options = parser.parse_args()
    if not options.d_min > 0:
        parser.error("--d-min must be above 0")
    bench = set_up(options)
    bench.built("harker_time_density")
    paths = options.models or [simulate(bench, INVENTED, options.simulate) / "truth.pdb"]
    print_table(bench, [(path.name, path, options.d_min) for path in paths])


if __name__ == "__main__":
    main()
