"""Times the model's density beside gemmi's, and molecular replacement on real and invented data."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import gemmi  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from against_dials import WORK, simulate
from measure import measure

ROOT = Path(__file__).resolve().parent.parent
HARKER = str(ROOT / "build/harker")
TURNS = 9
DISPLACED = ["1cbs", "1g8a", "7rin", "2uui", "1l2h", "4byh", "3t5o"]
# The data's folder, the model under mr/, its identity, and the exit status.
SEARCHES = {
    **{name: (name, f"{name}/search.pdb.gz", 1.0, 0) for name in DISPLACED},
    "hewl-other-form": ("hewl", "hewl/search_1lys.pdb.gz", 1.0, 0),
    "dhfr-other-form": ("dhfr", "dhfr/search_4dfr.pdb.gz", 1.0, 0),
    "dhfr-tuberculosis": ("dhfr", "dhfr/search_1df7.pdb.gz", 0.35, 0),
    "toxd": ("toxd", "toxd/search_1bik.pdb.gz", 0.37, 0),
    "wrong-protein-1": ("1cbs", "hewl/search_1lys.pdb.gz", 1.0, 1),
    "wrong-protein-2": ("dhfr", "1l2h/search.pdb.gz", 1.0, 1),
}


def compare_density(folder: Path, work: Path) -> str:
    """gemmi's grid, blur and cut-off. Neither side's time includes the symmetry mates."""
    path = next(folder.glob("model.*"))
    structure = gemmi.read_structure(str(path))
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min = gemmi.read_mtz_file(str(folder / "data.mtz.gz")).resolution_high()
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.set_grid_cell_and_spacegroup(structure)
    calculator.initialize_grid()
    grid = calculator.grid
    values = [path, *grid.shape, calculator.blur, calculator.cutoff, work / "density"]
    command = [str(word) for word in [ROOT / "build/harker_time_density", *values]]
    theirs, ours = [], []
    for _ in range(TURNS):
        start = time.perf_counter()
        grid.fill(0)
        calculator.add_model_density_to_grid(structure[0])
        theirs.append(time.perf_counter() - start)
        ours.append(float(subprocess.check_output(command)))
    expected = grid.array.ravel(order="F")
    gap = np.abs(np.fromfile(work / "density", np.float32) - expected).sum() / expected.sum()
    peer, own = statistics.median(theirs), statistics.median(ours)
    return (
        f"| `{folder.name}` | {structure[0].count_atom_sites()} "
        f"| {' x '.join(map(str, grid.shape))} | {1e3 * peer:.0f} | {1e3 * own:.1f} "
        f"| {peer / own:.1f} | {gap:.0e} |"
    )


def time_search(name: str, arguments: list[object], work: Path, status: int = 0) -> str:
    cost = measure([HARKER, *map(str, arguments), "--no-gpu", "-o", "."], work / name, status)
    model = json.loads((work / name / "report.json").read_text())["model"]
    atoms = gemmi.read_structure(str(work / name / "placed.cif"))[0].count_atom_sites()
    r_free = [f"{r:.3f}" if r else "" for r in (model["r_free"], model["refined"]["r_free"])]
    return (
        f"| `{name}` | {len(model['placement']['copies'])} | {atoms} | {model['verdict']} "
        f"| {model['z_score']:.1f} | {' | '.join(r_free)} "
        f"| {cost.seconds:.1f} | {cost.megabytes:.0f} |"
    )


def print_searches(shared: Path, work: Path) -> None:
    print("| case | copies | atoms | verdict | z | R-free, placed | refined | s | MB |")
    print("| --- | ---: | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    cases = shared / "data/mr"
    for name, (data, model, identity, status) in SEARCHES.items():
        arguments = ["mr", cases / data / "data.mtz.gz", cases / model, "--identity", identity]
        print(time_search(name, arguments, work, status), flush=True)

    small = simulate(shared / "sweeps/small.json", WORK)
    arguments = ["process", *small.images, "--model", cases / "hewl/search_1lys.pdb.gz"]
    print(time_search("from-images", arguments, work), flush=True)

    invented = "--format merged --atoms 5000 --copies 4 --space-group P212121 --d-min 2.2 -q"
    cell = ["--cell", "80,100,130,90,90,90"]
    subprocess.run([HARKER, "simulate", *invented.split(), *cell, "-o", work], check=True)
    print(time_search("invented", ["mr", work / "data.mtz", work / "search.pdb"], work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--only", choices=["density", "mr"])
    options = parser.parse_args()
    shared = options.shared.resolve()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "mr":
            peer = f"gemmi {version('gemmi')}"
            print(f"| model | atoms | grid | {peer}, ms | Harker, ms | ratio | gap |")
            print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
            for name in ("3t5o", "7rin"):
                print(compare_density(shared / "data/structures" / name, Path(folder)))
            print()
        if options.only != "density":
            print_searches(shared, Path(folder))


if __name__ == "__main__":
    main()
