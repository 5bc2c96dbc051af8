"""Times Harker's steps against the floor, and the whole run by threads and by instruction set.

bench/sweep_speed.py ../shared/sweeps/standard.json ../shared/sweeps/large.json
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import h5py  # type: ignore[import-not-found, import-untyped, unused-ignore]
from against_dials import ROOT, WORK, Sweep, simulate, warm_page_cache
from measure import Cost, measure

CORES = len(os.sched_getaffinity(0))
ROUNDS = 5
# A ratio of two runs is the noisier.
VARIANT_ROUNDS = 15


@dataclass
class Trial:
    floor: float
    cost: Cost
    report: Any


def process(sweep: Sweep, threads: int = CORES, simd: str = "", name: str = "speed") -> Cost:
    # Replacing an earlier run's files would add the file system's time for freeing them.
    shutil.rmtree(WORK / name, ignore_errors=True)
    command = [ROOT / "build/harker", "process", *sweep.images, "-j", threads, "--no-gpu"]
    return measure(["env", f"HARKER_SIMD={simd}", *map(str, command), "-o", "."], WORK / name)


def trial(sweep: Sweep) -> Trial:
    warm_page_cache(sweep)
    floor = subprocess.check_output([ROOT / "build/harker_time_floor", str(CORES), *sweep.images])
    cost = process(sweep)
    return Trial(float(floor), cost, json.loads((WORK / "speed/report.json").read_text()))


def print_steps(sweeps: dict[str, Sweep]) -> None:
    rounds = [[trial(sweep) for sweep in sweeps.values()] for _ in range(ROUNDS)]
    by_sweep = list(zip(*rounds, strict=True))

    def row(name: str, seconds: Callable[[Trial], float], serial: Callable[[Trial], float]) -> None:
        cells = [
            f"{median(map(seconds, trials)):.2f} "
            f"| {median(seconds(t) / t.floor for t in trials):.2f} "
            f"| {1e3 * median(map(serial, trials)):.0f}"
            for trials in by_sweep
        ]
        print(f"| {name} | {' | '.join(cells)} |")

    def total(key: str) -> Callable[[Trial], float]:
        return lambda t: float(sum(t.report[key].values()))

    def of_step(key: str, step: str) -> Callable[[Trial], float]:
        return lambda t: float(t.report[key][step])

    print("| step |" + "".join(f" `{name}`, s | floors | serial, ms |" for name in sweeps))
    print("| --- |" + " ---: |" * 3 * len(sweeps))
    row("the floor", lambda t: t.floor, lambda _: 0)
    for step in rounds[0][0].report["timing"]:
        row(step, of_step("timing", step), of_step("serial_timing", step))

    def outside(t: Trial) -> float:
        return t.cost.seconds - total("timing")(t)

    row("loading and ending", outside, outside)
    row("start to end", lambda t: t.cost.seconds, lambda t: total("serial_timing")(t) + outside(t))

    print(
        "\n| sweep | ns a pixel | peak memory, MB | the steps' serial time, % of their CPU time |"
    )
    print("| --- | ---: | ---: | ---: |")
    for (name, sweep), trials in zip(sweeps.items(), by_sweep, strict=True):
        with h5py.File(sweep.images[0]) as master:
            pixels = master["entry/data/data"].size
        share = median(total("serial_timing")(t) / total("cpu_timing")(t) for t in trials)
        print(
            f"| `{name}` | {1e9 * median(t.cost.seconds for t in trials) / pixels:.2f} "
            f"| {max(t.cost.megabytes for t in trials):.0f} | {100 * share:.1f} |"
        )


def print_variants(sweep: Sweep) -> None:
    def two_at_once() -> float:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(lambda name: process(sweep, 1, name=name).seconds, ["a", "b"])) / 2

    variants: dict[str, Callable[[], float]] = {
        "two threads": lambda: process(sweep, 2).seconds,
        "one thread": lambda: process(sweep, 1).seconds,
        "two runs of one thread at once, halved": two_at_once,
    }
    if "avx512bw" in Path("/proc/cpuinfo").read_text():
        variants["two threads, AVX2 for AVX-512"] = lambda: process(sweep, 2, "avx2").seconds
    rounds = [[run() for run in variants.values()] for _ in range(VARIANT_ROUNDS)]
    print("\n| run | s | against the first | its range |\n| --- | ---: | ---: | ---: |")
    for n, name in enumerate(variants):
        ratios = [times[n] / times[0] for times in rounds]
        print(
            f"| {name} | {median(times[n] for times in rounds):.2f} | {median(ratios):.2f} "
            f"| {min(ratios):.2f} to {max(ratios):.2f} |"
        )


if __name__ == "__main__":
    simulated = {path.stem: simulate(path.resolve(), WORK) for path in map(Path, sys.argv[1:])}
    print_steps(simulated)
    print_variants(next(iter(simulated.values())))
