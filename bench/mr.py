"""Times molecular replacement as one whole run, from merged data to refined model and maps.

bench/run mr
bench/run mr data.mtz homologue.pdb --identity 0.35
"""

import sys
from pathlib import Path
from statistics import median

import gemmi  # type: ignore[import-not-found, unused-ignore]
from common import Bench, existing_path, make_parser, print_header, print_row, read_json, set_up
from inputs import add_simulate_option, simulate
from measure import measure

INVENTED = (
    "--format merged --atoms 5000 --copies 4 --space-group P212121 --cell 80,100,130,90,90,90 "
    "--d-min 2.2"
)


def invented_case(bench: Bench, changes: str = "") -> list[object]:
    folder = simulate(bench, INVENTED, changes)
    return ["mr", folder / "data.mtz", folder / "search.pdb"]


def print_against(bench: Bench, earlier: Path, name: str, arguments: list[object]) -> None:
    """Times one case beside another build of Harker. They take turns, and the medians count."""
    folder = bench.work / "mr" / "paired"
    rounds = [
        [
            measure([program, *arguments, "--no-gpu", "-o", "."], folder / str(n)).seconds
            for n, program in enumerate((earlier, bench.harker))
        ]
        for _ in range(3)
    ]
    before, now = map(median, zip(*rounds, strict=True))
    print_header("case", "the earlier build, s", "this one, s", "ratio")
    print_row(f"`{name}`", f"{before:.1f}", f"{now:.1f}", f"{now / before:.2f}")


def print_table(bench: Bench, cases: dict[str, list[object]]) -> None:
    """Takes each case's name, and its arguments for `harker`."""
    print_header("case", "copies", "atoms", "verdict", "Z", "R-free, placed", "refined", "s", "MB")
    for name, arguments in cases.items():
        folder = bench.work / "mr" / name
        # A wrong model ends with status 1, and is a result like any other.
        cost = measure([bench.harker, *arguments, "--no-gpu", "-o", "."], folder, statuses=(0, 1))
        report = read_json(folder / "report.json")
        if not (model := report.get("model")):
            sys.exit(f"{name}: {report['verdict']}")
        r_free = [fit and fit["r_free"] for fit in (model, model.get("refined"))]
        print_row(
            f"`{name}`",
            len(model["placement"]["copies"]),
            gemmi.read_structure(str(folder / "placed.cif"))[0].count_atom_sites(),
            model["verdict"],
            f"{model['z_score']:.1f}",
            *(f"{r:.3f}" if r else "" for r in r_free),
            f"{cost.seconds:.1f}",
            f"{cost.megabytes:.0f}",
        )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=existing_path,
        help="merged data, and then the search models; default: a crystal from harker simulate",
    )
    parser.add_argument("--identity", default="1", help="as for harker mr")
    add_simulate_option(parser)
    options = parser.parse_args()
    if len(options.files) == 1:
        parser.error("name a search model after the merged data")
    bench = set_up(options)
    name = options.files[1].name if options.files else "invented"
    arguments = ["mr", *options.files] if options.files else invented_case(bench, options.simulate)
    print_table(bench, {name: [*arguments, "--identity", options.identity]})


if __name__ == "__main__":
    main()
