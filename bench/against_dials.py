"""Times Harker and DIALS step by step on one sweep, one after the other on the same cores.

    bench/run against_dials --install-dials
    bench/run against_dials /data/lysozyme_master.h5 --dials /opt/dials/bin --all-frames

Both results are scored if there are true intensities. Without DIALS, Harker runs alone.
"""

import sys
from pathlib import Path
from typing import Any

from common import Bench, make_parser, print_header, print_row, read_json, set_up
from inputs import LONG_SWEEP, Dataset, add_image_options, one_dataset_from
from measure import Cost, measure
from peer_dials import add_dials_options, find_dials, run_dials
from score import score

# Each of DIALS's steps, with the steps in Harker's report that do the same work.
STEPS = {
    "import": ["import"],
    "find_spots": ["spots"],
    "index": ["index"],
    "refine": ["refine"],
    "integrate": ["integrate"],
    "symmetry": ["symmetry"],
    "scale": ["scale"],
    "merge": ["merge", "diagnose", "write"],
}
FIGURES = ["completeness", "R", "inner CC", "outer CC", "error/sigma"]


def dials_steps(sweep: Dataset, cores: int) -> dict[str, list[object]]:
    return {
        "import": [*sweep.images],
        "find_spots": ["imported.expt", f"nproc={cores}"],
        "index": ["imported.expt", "strong.refl", f"indexing.nproc={cores}"],
        "refine": ["indexed.expt", "indexed.refl"],
        "integrate": ["refined.expt", "refined.refl", f"nproc={cores}"],
        "symmetry": ["integrated.expt", "integrated.refl"],
        "scale": ["symmetrized.expt", "symmetrized.refl"],
        "merge": ["scaled.expt", "scaled.refl"],
    }


def spot_finding_label(sweeps: list[dict[str, Any]]) -> str:
    """Says so in the table when Harker searched fewer frames than DIALS does."""

    def frames_in(ranges: list[list[int]]) -> int:
        return sum(last - first + 1 for first, last in ranges)

    total = frames_in([sweep["frames"] for sweep in sweeps])
    searched = sum(frames_in(sweep.get("wedges", [sweep["frames"]])) for sweep in sweeps)
    if searched == total:
        return "find_spots"
    return f"find_spots (DIALS on {total} frames, Harker on {searched})"


def print_tables(bench: Bench, sweep: Dataset, dials: Path | None, all_frames: bool) -> None:
    def run_harker() -> tuple[Cost, Any]:
        options = ["-j", bench.cores, "-o", ".", *(["--all-frames"] if all_frames else [])]
        cost = measure([bench.harker, "process", *sweep.images, *options], bench.work / "Harker")
        return cost, read_json(bench.work / "Harker/report.json")

    sweep.warm_page_cache()
    runs, peer = [run_harker()], {}
    if "stills" in runs[0][1]:
        sys.exit("These images are stills. Use the benchmark `stills` for them.")
    if dials:
        peer = run_dials(dials, dials_steps(sweep, bench.cores), bench.work / "DIALS")
        # A machine's speed drifts, so Harker runs before and after, and its slower run counts.
        runs.append(run_harker())
    cost, report = max(runs, key=lambda run: run[0].seconds)

    def print_costs(
        name: str, theirs: float, ours: float, digits: tuple[int, int] = (1, 2)
    ) -> None:
        peer_text, ratio = (f"{theirs:.{digits[0]}f}", f"{theirs / ours:.0f}") if peer else ("", "")
        print_row(name, peer_text, f"{ours:.{digits[1]}f}", ratio)

    print_header("step", "DIALS, s", "Harker, s", "ratio")
    for step, own_steps in STEPS.items():
        print_costs(
            spot_finding_label(report["sweeps"]) if step == "find_spots" else step,
            peer[step].seconds if peer else 0,
            sum(report["timing"][name] for name in own_steps),
        )
    print_costs("start to end", sum(step.seconds for step in peer.values()), cost.seconds)
    peer_memory = max((step.megabytes for step in peer.values()), default=0)
    print_costs("peak memory, MB", peer_memory, cost.megabytes, (0, 0))

    if sweep.truth:
        print_header("against the truth", *FIGURES)
        for program in ["DIALS", "Harker"] if peer else ["Harker"]:
            figures = score(bench.work / program / "merged.mtz", sweep)
            print_row(program, *(figures[name] for name in FIGURES))


def main() -> None:
    parser = make_parser(__doc__)
    add_image_options(parser)
    add_dials_options(parser)
    parser.add_argument(
        "--all-frames", action="store_true", help="Harker finds spots on every frame, as DIALS does"
    )
    options = parser.parse_args()
    bench = set_up(options)
    dials = find_dials(bench, options)
    print_tables(bench, one_dataset_from(bench, options, LONG_SWEEP), dials, options.all_frames)


if __name__ == "__main__":
    main()
