"""Times `harker solve` or `harker phase` on your own data.

bench/run solving data.hkl --elements C,H,N,O
bench/run solving data.mtz --scatterer Se
"""

import statistics

from common import Bench, existing_path, make_parser, print_header, print_row, read_json, set_up
from measure import measure


def print_molecules(bench: Bench, cases: dict[str, tuple[list[object], float | None]]) -> None:
    """Takes each case's name, its arguments for `harker solve`, and any published R1."""
    print_header("molecule", "space group", "atoms", "verdict", "R1", "published R1", "s", "MB")
    times = []
    for name, (arguments, published) in cases.items():
        folder = bench.work / "solving" / name
        cost = measure([bench.harker, "solve", *arguments, "--no-gpu", "-o", "."], folder)
        report = read_json(folder / "report.json")
        structure = report["structure"]
        times.append(cost.seconds)
        print_row(
            f"`{name}`",
            report["crystal"]["space_group"],
            sum(atom["element"] != "H" for atom in structure["atoms"]),
            structure["verdict"],
            f"{structure['r1']:.3f}",
            f"{published:.3f}" if published else "",
            f"{cost.seconds:.1f}",
            f"{cost.megabytes:.0f}",
        )
    print_row("median", *[""] * 5, f"{statistics.median(times):.1f}", "")
    print()


def print_phasing(bench: Bench, cases: dict[str, list[object]]) -> None:
    """Takes each case's name, and its arguments for `harker phase`."""
    print_header("protein", "sites", "Z", "verdict", "FOM of SAD", "FOM at the end", "s", "MB")
    for name, arguments in cases.items():
        folder = bench.work / "solving" / name
        cost = measure([bench.harker, "phase", *arguments, "--no-gpu", "-o", "."], folder)
        phasing = read_json(folder / "report.json")["phasing"]
        print_row(
            f"`{name}`",
            f"{len(phasing['sites'])} {phasing['scatterer']}",
            f"{phasing['z_score']:.1f}",
            phasing["verdict"],
            *(f"{phasing[key]:.2f}" for key in ("sad_fom", "fom")),
            f"{cost.seconds:.1f}",
            f"{cost.megabytes:.0f}",
        )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("data", type=existing_path, help="a file of intensities, with its cell")
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--elements", help="those of a small molecule")
    kind.add_argument("--scatterer", help="a protein's anomalous scatterer")
    options = parser.parse_args()
    bench, name = set_up(options), options.data.name
    if options.elements:
        print_molecules(bench, {name: ([options.data, "--elements", options.elements], None)})
    else:
        print_phasing(bench, {name: [options.data, "--scatterer", options.scatterer]})


if __name__ == "__main__":
    main()
