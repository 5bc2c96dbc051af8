"""Many crystals: how merging grows with the wedges, against DIALS, and on a long stream.

    bench/run many
    bench/run many --install-dials --crystals 100000

All the data are simulated. The stream takes about 30 kB of disk for each crystal.
"""

import re
import statistics
from pathlib import Path

import gemmi
import numpy as np
from common import Bench, count, make_parser, output_of, print_header, print_row, read_json, set_up
from inputs import dataset_in, simulate
from measure import Cost, measure
from peer_dials import add_dials_options, find_dials, run_dials
from score import score

# P3121 can be indexed in two ways.
CRYSTAL = "--cell 89,89,106,90,90,120 --space-group P3121"
HEADER = """!FORMAT=XDS_ASCII MERGE=FALSE FRIEDEL'S_LAW=TRUE
!SPACE_GROUP_NUMBER= 143
!UNIT_CELL_CONSTANTS= {} {} {} 90 90 120
!NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD= 5
!ITEM_H= 1
!ITEM_K= 2
!ITEM_L= 3
!ITEM_IOBS= 4
!ITEM_SIGMA(IOBS)= 5
!END_OF_HEADER"""


def drawn_wedges(bench: Bench, number: int) -> list[Path]:
    """Files of the reflections that 1 degree of rotation brings through the Ewald sphere."""
    folder = bench.work / "many-drawn"
    paths = [folder / f"{n:04}.HKL" for n in range(number)]
    if paths[-1].exists():
        return paths
    merged = f"simulate --format merged --atoms 1500 --d-min 2.4 --photons 9000 {CRYSTAL} -o"
    output_of(bench.harker, *merged.split(), folder)
    mtz = gemmi.read_mtz_file(str(folder / "data.mtz"))
    mtz.expand_to_p1()
    hkl = np.concatenate([mtz.make_miller_array(), -mtz.make_miller_array()])
    true = np.tile(np.array(mtz.column_with_label("IMEAN")).clip(0), 2)
    vectors = hkl @ np.array(mtz.cell.frac.mat.tolist())
    s2 = (vectors**2).sum(axis=1)
    rng = np.random.default_rng(1)
    for path in paths:
        beam, across = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        start, end = (s2 + 2 * vectors @ (beam + turn * across) for turn in (0, np.radians(1)))
        seen = start * end < 0
        expected = true[seen] * 100 / true.mean() * rng.lognormal(0, 0.4)
        expected *= np.exp(-rng.uniform(0, 4) * s2[seen])
        sigma = np.sqrt(expected + 100)
        counts = rng.normal(expected * rng.normal(1, 0.05, len(sigma)), sigma)
        flip = rng.choice([-1, 1])
        rows = np.column_stack([hkl[seen] * [flip, flip, 1], counts, sigma])
        header = HEADER.format(mtz.cell.a, mtz.cell.b, mtz.cell.c)
        np.savetxt(
            path, rows, "%d %d %d %.5g %.5g", header=header, footer="!END_OF_DATA", comments=""
        )
    return paths


def median_cost(command: list[object], folder: Path, runs: int) -> Cost:
    costs = [measure(command, folder) for _ in range(runs)]
    return Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))


def print_growth(bench: Bench, numbers: tuple[int, ...] = (100, 1000, 5000)) -> None:
    paths = drawn_wedges(bench, max(numbers))
    out = bench.work / "many-out"
    print_header("wedges of 1 degree", "seconds", "times the first", "MB", "observations", "CC1/2")
    first = 0.0
    for number in numbers:
        command: list[object] = [bench.harker, "scale", *paths[:number], "-o", out]
        cost = median_cost(command, bench.work, runs=3 if number <= 1000 else 1)
        first = first or cost.seconds
        overall = read_json(out / "report.json")["merging"]["overall"]
        figures = f"{cost.seconds:.2f}", f"{cost.seconds / first:.1f}", f"{cost.megabytes:.0f}"
        print_row(str(number), *figures, str(overall["observations"]), f"{overall['cc_half']:.4f}")


def print_comparison(bench: Bench, dials: Path | None, number: int = 40) -> None:
    """Both programs start from the same integrated reflections, and neither is told the group."""
    options = f"{CRYSTAL} --d-min 2.6 --pixels 1024 --frame-count 10 --width 0.5 --seed"
    # dials.cosym tests the cell for exact symmetry, which rounding breaks for some seeds.
    wedges = [dataset_in(simulate(bench, f"{options} {n + 2}")) for n in range(number)]
    folder = bench.work / "many-compared"
    images = [image for wedge in wedges for image in wedge.images]
    output_of(bench.harker, "process", *images, "--step-files", "-o", folder)
    files: list[object] = [folder / "integrated.expt", folder / "integrated.refl"]
    own = median_cost([bench.harker, "scale", *files, "-o", "harker"], folder, runs=5)
    rows = {"`harker scale`": (own, folder / "harker/merged.mtz")}
    if dials:
        cores = f"nproc={bench.cores}"
        steps: dict[str, list[object]] = {
            "cosym": [*files, cores],
            "scale": ["symmetrized.expt", "symmetrized.refl", cores, "merged_mtz=dials.mtz"],
        }
        costs = run_dials(dials, steps, folder).values()
        both = Cost(sum(c.seconds for c in costs), max(c.megabytes for c in costs))
        rows["`dials.cosym` and `dials.scale`"] = both, folder / "dials.mtz"
    print_header(f"{number} wedges of 5 degrees", "seconds", "times Harker's", "MB", "R")
    for name, (cost, merged) in rows.items():
        times = f"{cost.seconds:.2f}", f"{cost.seconds / own.seconds:.0f}"
        print_row(name, *times, f"{cost.megabytes:.0f}", score(merged, wedges[0])["R"])


def long_stream(bench: Bench, crystals: int) -> Path:
    """Repeats a short run's chunks, at photon energies 0.01 eV apart so that none is a copy."""
    path = bench.work / f"many-{crystals}.stream"
    if path.exists():
        return path
    shots = dataset_in(simulate(bench, "--d-min 2 --width 0 --frame-count 1000 --photons 400"))
    output_of(bench.harker, "process", *shots.images, "--stream", "-o", bench.work / "many-out")
    text = (bench.work / "many-out/indexed.stream").read_text()
    header, *chunks = re.split("(?=----- Begin chunk)", text)
    chunks = [chunk for chunk in chunks if chunk.count("--- Begin crystal") == 1]
    with path.with_suffix(".part").open("w") as stream:
        stream.write(header)
        for n in range(crystals):
            copy, chunk = divmod(n, len(chunks))
            stream.write(
                chunks[chunk].replace("eV = 12398.420", f"eV = {12398.42 + copy / 100:.3f}")
            )
    return path.with_suffix(".part").rename(path)


def print_stream(bench: Bench, crystals: int) -> None:
    out = bench.work / "many-out"
    cost = measure([bench.harker, "scale", long_stream(bench, crystals), "-o", out], bench.work)
    stills = read_json(out / "report.json")["stills"]
    print_header("crystals in a stream", "observations", "seconds", "MB")
    figures = f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}"
    print_row(str(stills["crystals"]), str(stills["observations"]), *figures)


def main() -> None:
    parser = make_parser(__doc__)
    add_dials_options(parser)
    parser.add_argument("--crystals", type=count, default=10_000, help="default: 10000")
    options = parser.parse_args()
    bench = set_up(options)
    print_growth(bench)
    print_comparison(bench, find_dials(bench, options))
    print_stream(bench, options.crystals)


if __name__ == "__main__":
    main()
