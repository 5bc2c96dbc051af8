"""Times Harker and DIALS on the same stills, scores the merging, and times the known-cell indexer.

    bench/run stills
    bench/run stills /data/run_12 --cell 79.3,79.3,37.8,90,90,90 --space-group P43212

DIALS holds every frame's results in memory, so the comparison runs on a smaller set of stills:
200 simulated ones, or those of --subset. Without DIALS it is left out.
"""

import sys
from pathlib import Path

import numpy as np
from common import (
    Bench,
    existing_path,
    make_parser,
    output_of,
    print_header,
    print_row,
    read_json,
    set_up,
)
from inputs import Dataset, add_image_options, dataset_in, one_dataset_from, simulate
from measure import Cost, measure
from peer_dials import add_dials_options, find_dials, run_dials
from score import Merged, score

LYSOZYME = (
    "--cell 79.3,79.3,37.8,90,90,90 --d-min 2.1 --pixels 1024 --width 0 --frame-count 2000 "
    "--hit-rate 0.6 --photons 300 --background 1.5"
)
FIGURES = ["CC", "R", "error/sigma"]
# The unit cell and the space group, as they are typed.
Crystal = tuple[str, str]


def true_crystal(stills: Dataset) -> Crystal:
    if not stills.truth:
        sys.exit("Give --cell and --space-group, or a --truth that has them.")
    mtz = Merged(stills.truth).mtz
    return ",".join(f"{x:g}" for x in mtz.cell.parameters), mtz.spacegroup.hm.replace(" ", "")


def run_harker(bench: Bench, arguments: list[object], crystal: Crystal, folder: Path) -> Cost:
    options = ["--cell", crystal[0], "--space-group", crystal[1], "-j", bench.cores, "--no-gpu"]
    return measure([bench.harker, *arguments, *options, "-o", "."], folder)


def print_comparison(bench: Bench, stills: Dataset, crystal: Crystal, dials: Path) -> None:
    work, nproc = bench.work / "stills-runs", f"nproc={bench.cores}"
    known = f"unit_cell={crystal[0]}", f"space_group={crystal[1]}"
    steps: dict[str, list[object]] = {
        "import": [*stills.images],
        "find_spots": ["imported.expt", nproc],
        "ssx_index": ["imported.expt", "strong.refl", f"indexing.{nproc}", *known],
        "ssx_integrate": ["indexed.expt", "indexed.refl", nproc],
    }

    def process() -> Cost:
        return run_harker(bench, ["process", *stills.images], crystal, work / "Harker")

    stills.warm_page_cache()
    # A machine's speed drifts, so Harker runs before and after, and its slower run counts.
    before = process()
    peer = run_dials(dials, steps, work / "DIALS")
    ours = max(before, process(), key=lambda cost: cost.seconds)
    spots = [work / "DIALS" / name for name in ("imported.expt", "strong.refl")]
    index = run_harker(bench, ["index", *spots], crystal, work / "index")

    print_header("", "DIALS", "Harker", "ratio")
    rows = {
        "indexing DIALS's spots, s": (peer["ssx_index"].seconds, index.seconds),
        "the whole run, s": (sum(cost.seconds for cost in peer.values()), ours.seconds),
        "peak memory, MB": (max(cost.megabytes for cost in peer.values()), ours.megabytes),
    }
    for name, (theirs, own) in rows.items():
        print_row(name, f"{theirs:.4g}", f"{own:.3g}", f"{theirs / own:.0f}")
    print_row(
        "crystals indexed",
        len(read_json(work / "DIALS/indexed.expt")["crystal"]),
        read_json(work / "index/report.json")["stills"]["crystals"],
        "",
    )


def print_merging(bench: Bench, stills: Dataset, crystal: Crystal) -> None:
    folder = bench.work / "stills-runs/all"
    stills.warm_page_cache()
    print_header("merging", "s", "MB", *FIGURES)
    for name, options in {"post-refined": [], "plain mean": ["--no-post-refinement"]}.items():
        cost = run_harker(bench, ["process", *stills.images, "--stills", *options], crystal, folder)
        figures = score(folder / "merged.mtz", stills) if stills.truth else {}
        print_row(name, f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}", *map(figures.get, FIGURES))


def make_vector_lists(folder: Path, lists: int = 18) -> list[Path]:
    """Noisy reciprocal vectors to 2 A, of lysozyme stills in random orientations."""
    edges, random = np.array([79.3, 79.3, 37.8]), np.random.default_rng(1)
    lattice = (np.indices((81, 81, 41)).reshape(3, -1).T - [40, 40, 20]) / edges
    lattice = lattice[(np.linalg.norm(lattice, axis=1) < 0.5) & lattice.any(axis=1)]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"still_{n}.txt" for n in range(lists)]
    for path in paths:
        rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
        points = lattice @ rotation
        # The wavelength is 1 A, so the Ewald sphere has a radius of 1.
        on_sphere = points[abs(np.linalg.norm(points - [0, 0, 1], axis=1) - 1) < 8e-4]
        noisy = on_sphere + random.normal(0, 3e-4, on_sphere.shape)
        np.savetxt(path, noisy, "%.6f", header=" ".join(map(str, np.diag(edges).flat)), comments="")
    return paths


def print_indexer(bench: Bench, vector_lists: list[Path]) -> None:
    print("\n" + output_of(bench.built("harker_time_indexer"), *vector_lists), end="")


def main() -> None:
    parser = make_parser(__doc__)
    add_image_options(parser)
    add_dials_options(parser)
    parser.add_argument("--cell", help="a,b,c,alpha,beta,gamma; default: the truth's")
    parser.add_argument("--space-group", help="default: the truth's")
    parser.add_argument(
        "--subset",
        type=existing_path,
        metavar="DIR",
        help="a folder of fewer stills, to compare with DIALS on; default: all of your images",
    )
    parser.add_argument(
        "--vectors",
        nargs="+",
        type=existing_path,
        metavar="FILE",
        help="lists of reciprocal vectors, as harker index reads them; default: generated ones",
    )
    options = parser.parse_args()
    bench = set_up(options)
    bench.built("harker_time_indexer")
    dials = find_dials(bench, options)
    stills = one_dataset_from(bench, options, LYSOZYME)
    crystal = options.cell, options.space_group
    if not all(crystal):
        cell, group = true_crystal(stills)
        crystal = options.cell or cell, options.space_group or group

    if dials:
        subset = dataset_in(options.subset) if options.subset else stills
        if not options.subset and not options.images:
            subset = dataset_in(simulate(bench, LYSOZYME, options.simulate, "--frame-count 200"))
        print_comparison(bench, subset, crystal, dials)
    print_merging(bench, stills, crystal)
    print_indexer(bench, options.vectors or make_vector_lists(bench.work / "vectors"))


if __name__ == "__main__":
    main()
