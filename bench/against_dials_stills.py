#!/usr/bin/env python3
"""Times Harker and DIALS on the same stills, and the known-cell indexer on one core.

    bench/against_dials_stills.py ../shared/sweeps/stills.json

The description is for the simulator in the folder check/ beside its own. DIALS gets a set
of only --frames stills, since it holds every frame's results in memory.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from against_dials import ROOT, WORK, Sweep, install_dials, simulate, warm_page_cache
from measure import Cost, measure


def crystal_of(stills: Sweep) -> tuple[str, str]:
    truth = json.loads((stills.images[0].parent / "truth.json").read_text())
    return ",".join(map(str, truth["cell"])), truth["space_group"].replace(" ", "")


def run_dials(programs: Path, stills: Sweep, cores: int, folder: Path) -> dict[str, Cost]:
    cell, group = crystal_of(stills)
    arguments = {
        "import": [str(path) for path in stills.images],
        "find_spots": ["imported.expt", f"nproc={cores}"],
        "ssx_index": [
            *("imported.expt", "strong.refl", f"indexing.nproc={cores}"),
            *(f"unit_cell={cell}", f"space_group={group}"),
        ],
        "ssx_integrate": ["indexed.expt", "indexed.refl", f"nproc={cores}"],
    }
    return {
        step: measure([str(programs / f"dials.{step}"), *words], folder)
        for step, words in arguments.items()
    }


def run_harker(words: list[object], stills: Sweep, cores: int, folder: Path) -> Cost:
    cell, group = crystal_of(stills)
    command = [ROOT / "build/harker", *words, "--cell", cell, "--space-group", group, "-j", cores]
    return measure([*map(str, command), "--no-gpu", "-o", "."], folder)


def compare(programs: Path, stills: Sweep, cores: int, work: Path) -> None:
    def whole() -> Cost:
        return run_harker(["process", *stills.images], stills, cores, work / "Harker")

    # Harker runs before and after, and its slower run counts: a machine's speed drifts.
    before = whole()
    dials = run_dials(programs, stills, cores, work / "DIALS")
    ours = max(before, whole(), key=lambda cost: cost.seconds)
    spots = [work / "DIALS" / name for name in ("imported.expt", "strong.refl")]
    index = run_harker(["index", *spots], stills, cores, work / "index")
    crystals = len(json.loads((work / "DIALS/indexed.expt").read_text())["crystal"])
    own = json.loads((work / "index/report.json").read_text())["stills"]["crystals"]

    print("| | DIALS | Harker | ratio |\n| --- | ---: | ---: | ---: |")
    rows = {
        "indexing DIALS's spots, s": (dials["ssx_index"].seconds, index.seconds),
        "the whole run, s": (sum(cost.seconds for cost in dials.values()), ours.seconds),
        "peak memory, MB": (max(cost.megabytes for cost in dials.values()), ours.megabytes),
    }
    for name, (theirs, mine) in rows.items():
        print(f"| {name} | {theirs:.4g} | {mine:.3g} | {theirs / mine:.0f} |")
    print(f"| crystals indexed | {crystals} | {own} | |\n")


def score_merging(stills: Sweep, cores: int, folder: Path) -> None:
    print("| merging | s | MB | CC | R | error/sigma |\n| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, options in {"post-refined": [], "plain mean": ["--no-post-refinement"]}.items():
        cost = run_harker(["process", *stills.images, *options], stills, cores, folder)
        command = [word.replace("{}", str(folder / "merged.mtz")) for word in stills.scorer or []]
        score = json.loads(subprocess.check_output(command))
        ratios = [shell["error_over_sigma"] for shell in score["shells"]]
        print(
            f"| {name} | {cost.seconds:.1f} | {cost.megabytes:.0f} | {score['overall']['cc']} "
            f"| {score['overall']['r']} | {min(ratios)} to {max(ratios)} |"
        )
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("description", type=Path)
    parser.add_argument("--frames", type=int, default=200, help="for the comparison with DIALS")
    parser.add_argument("--dials", type=Path, help="the folder with dials.import")
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    work, description = options.work.resolve(), options.description.resolve()
    programs = options.dials.resolve() if options.dials else install_dials(work / "dials-3.26")
    timer = "harker_time_indexer"
    subprocess.run(["cmake", "--build", ROOT / "build", "--target", timer], check=True)
    few = simulate(description, work, str(options.frames), {"frames": options.frames})
    many = simulate(description, work)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    warm_page_cache(few)
    compare(programs, few, options.cores, work / "stills-runs")
    warm_page_cache(many)
    score_merging(many, options.cores, work / "stills-runs/all")
    lists = sorted((description.parent.parent / "data/spots/lysozyme-vectors").glob("*.txt"))
    print(subprocess.check_output([ROOT / "build" / timer, *lists], text=True))


if __name__ == "__main__":
    main()
