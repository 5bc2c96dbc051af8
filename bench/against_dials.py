#!/usr/bin/env python3
"""Times Harker and DIALS on one sweep, one after the other on the same cores, step by step.

    bench/against_dials.py ../shared/sweeps/standard.json
    bench/against_dials.py /data/lysozyme_master.h5 --dials /opt/dials/bin

A .json file describes a sweep for the simulator in the folder check/ beside its own, which also
scores both results against the truth. Without --dials, DIALS is installed from conda-forge.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, measure

ROOT = Path(__file__).resolve().parent.parent
WORK = Path.home() / ".cache/harker-bench"
DIALS_PACKAGES = ["dials=3.26", "pandas<3", "numpy<2.4"]
# Each of DIALS's steps, with the steps of Harker's report that do the same work.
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


@dataclass
class Sweep:
    images: list[Path]
    scorer: list[str] | None = None


def install_dials(prefix: Path) -> Path:
    if not (prefix / "bin/dials.import").exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if conda is None:
            sys.exit("Give --dials, or install micromamba so that DIALS can be fetched.")
        subprocess.run(
            [conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", *DIALS_PACKAGES], check=True
        )
    return prefix / "bin"


def simulate(
    description: Path, work: Path, variant: str = "", changes: dict[str, object] | None = None
) -> Sweep:
    check = description.parent.parent / "check"
    subprocess.run([ROOT / "scripts/python-tools", "-r", check / "requirements.txt"], check=True)
    python = [str(ROOT / "build/python/bin/python"), "-B"]
    folder = work / description.stem
    if changes:
        case = json.loads(description.read_text()) | changes
        for key in {"model", "observed"} & set(case):
            case[key] = str(description.parent / case[key])
        folder = work / f"{description.stem}-{variant}"
        folder.mkdir(parents=True, exist_ok=True)
        description = folder / "case.json"
        description.write_text(json.dumps(case))
    if not (folder / "truth.json").exists():
        subprocess.run([*python, check / "simulate_sweep.py", description, folder], check=True)
    d_min = json.loads((folder / "truth.json").read_text())["score_d_min"]
    return Sweep(
        sorted(folder.glob("*.cbf")) or [folder / "sweep_master.h5"],
        [*python, str(check / "score.py"), "merged", "{}", str(folder / "truth.mtz"), str(d_min)],
    )


def warm_page_cache(sweep: Sweep) -> None:
    """So that whichever program runs first does not pay for the disk."""
    for path in {*sweep.images, *sweep.images[0].parent.glob("*.h5")}:
        with path.open("rb") as file:
            while file.read(1 << 24):
                pass


def run_dials(programs: Path, sweep: Sweep, cores: int, folder: Path) -> dict[str, Cost]:
    def pair(name: str) -> list[str]:
        return [f"{name}.expt", f"{name}.refl"]

    arguments = {
        "import": [str(path) for path in sweep.images],
        "find_spots": ["imported.expt", f"nproc={cores}"],
        "index": ["imported.expt", "strong.refl", f"indexing.nproc={cores}"],
        "refine": pair("indexed"),
        "integrate": [*pair("refined"), f"nproc={cores}"],
        "symmetry": pair("integrated"),
        "scale": pair("symmetrized"),
        "merge": pair("scaled"),
    }
    return {
        step: measure([str(programs / f"dials.{step}"), *arguments[step]], folder) for step in STEPS
    }


def run_harker(program: Path, sweep: Sweep, cores: int, folder: Path) -> tuple[Cost, list[float]]:
    images = map(str, sweep.images)
    cost = measure([str(program), "process", *images, "-j", str(cores), "-o", "."], folder)
    timing = json.loads((folder / "report.json").read_text())["timing"]
    return cost, [sum(timing[name] for name in names) for names in STEPS.values()]


def print_accuracy(scorer: list[str], work: Path) -> None:
    print("\n| against the truth | completeness | R | inner CC | outer CC | error/sigma |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name in ("DIALS", "Harker"):
        command = [word.replace("{}", str(work / name / "merged.mtz")) for word in scorer]
        score = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        overall, shells = score["overall"], score["shells"]
        ratios = [shell["error_over_sigma"] for shell in shells]
        print(
            f"| {name} | {overall['completeness']} | {overall['r']} | {shells[0]['cc']} "
            f"| {shells[-1]['cc']} | {min(ratios)} to {max(ratios)} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sweep", nargs="+", type=Path, help="images, or a .json description")
    parser.add_argument("--harker", type=Path, default=ROOT / "build/harker")
    parser.add_argument("--dials", type=Path, help="the folder with dials.import")
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    work, inputs = options.work.resolve(), [path.resolve() for path in options.sweep]
    programs = options.dials.resolve() if options.dials else install_dials(work / "dials-3.26")
    sweep = simulate(inputs[0], work) if inputs[0].suffix == ".json" else Sweep(inputs)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    warm_page_cache(sweep)

    def harker() -> tuple[Cost, list[float]]:
        return run_harker(options.harker.resolve(), sweep, options.cores, work / "Harker")

    # Harker runs before and after, and its slower run counts: a machine's speed drifts.
    before = harker()
    dials = run_dials(programs, sweep, options.cores, work / "DIALS")
    ours, our_steps = max(before, harker(), key=lambda result: result[0].seconds)

    print(f"{options.cores} cores, {platform.machine()}\n")
    print("| step | DIALS, s | Harker, s | ratio |\n| --- | ---: | ---: | ---: |")
    rows = [(step, dials[step].seconds, own) for step, own in zip(STEPS, our_steps, strict=True)]
    rows.append(("start to end", sum(cost.seconds for cost in dials.values()), ours.seconds))
    for step, theirs, own in rows:
        print(f"| {step} | {theirs:.1f} | {own:.2f} | {theirs / own:.0f} |")
    memory = max(cost.megabytes for cost in dials.values())
    print(
        f"| peak memory, MB | {memory:.0f} | {ours.megabytes:.0f} | {memory / ours.megabytes:.0f} |"
    )
    if sweep.scorer:
        print_accuracy(sweep.scorer, work)


if __name__ == "__main__":
    main()
