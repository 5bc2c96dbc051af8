"""Times Harker's steps against the floor, and the whole run by threads and by instruction set.

    bench/run sweep_speed
    bench/run sweep_speed /data/lysozyme /data/thaumatin

The floor is the time to read and decompress every frame once.
"""

import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from common import Bench, count, make_parser, output_of, print_header, print_row, read_json, set_up
from inputs import LONG_SWEEP, Dataset, add_image_options, datasets_from
from measure import Cost, measure

ROUNDS = 5


@dataclass
class Trial:
    floor: float
    cost: Cost
    # The wall time and the serial time of each row of the table, in seconds.
    times: dict[str, tuple[float, float]]
    # The steps' serial time over their CPU time.
    serial_fraction: float


def process(
    bench: Bench, sweep: Dataset, threads: int, simd: str = "", name: str = "speed"
) -> Cost:
    # Replacing an earlier run's files would add the file system's time for freeing them.
    shutil.rmtree(bench.work / name, ignore_errors=True)
    command = [bench.harker, "process", *sweep.images, "-j", threads, "--no-gpu", "-o", "."]
    return measure(command, bench.work / name, variables={"HARKER_SIMD": simd})


def pixels_in(bench: Bench, sweep: Dataset) -> int:
    output_of(bench.harker, "import", *sweep.images, "-q", "-o", bench.work / "speed")
    imported = read_json(bench.work / "speed/imported.expt")
    sweeps = read_json(bench.work / "speed/report.json")["sweeps"]
    if len(sweeps) != 1 or not sweeps[0]["width"]:
        sys.exit(f"The images in {sweep.images[0].parent} are not one rotation sweep.")
    first, last = sweeps[0]["frames"]
    sizes = [panel["image_size"] for panel in imported["detector"][0]["panels"]]
    return int((last - first + 1) * sum(width * height for width, height in sizes))


def run_trial(bench: Bench, sweep: Dataset) -> Trial:
    sweep.warm_page_cache()
    floor = float(output_of(bench.built("harker_time_floor"), bench.cores, *sweep.images))
    cost = process(bench, sweep, bench.cores)
    report = read_json(bench.work / "speed/report.json")
    wall, serial = report["timing"], report["serial_timing"]
    outside = cost.seconds - sum(wall.values())
    times = {
        "the floor": (floor, 0.0),
        **{step: (wall[step], serial[step]) for step in wall},
        "loading and ending": (outside, outside),
        "start to end": (cost.seconds, sum(serial.values()) + outside),
    }
    return Trial(floor, cost, times, sum(serial.values()) / sum(report["cpu_timing"].values()))


def print_steps(bench: Bench, sweeps: list[Dataset], rounds: int) -> None:
    pixels = [pixels_in(bench, sweep) for sweep in sweeps]
    by_round = [[run_trial(bench, sweep) for sweep in sweeps] for _ in range(rounds)]
    by_sweep = list(zip(*by_round, strict=True))

    print_header("step", *(c for s in sweeps for c in (f"`{s.name}`, s", "floors", "serial, ms")))
    for step in by_round[0][0].times:
        cells = []
        for trials in by_sweep:
            cells += [
                f"{median(trial.times[step][0] for trial in trials):.2f}",
                f"{median(trial.times[step][0] / trial.floor for trial in trials):.2f}",
                f"{1e3 * median(trial.times[step][1] for trial in trials):.0f}",
            ]
        print_row(step, *cells)

    print_header("sweep", "ns a pixel", "peak memory, MB", "serial time, % of CPU time")
    for sweep, pixel_count, trials in zip(sweeps, pixels, by_sweep, strict=True):
        print_row(
            f"`{sweep.name}`",
            f"{1e9 * median(trial.cost.seconds for trial in trials) / pixel_count:.2f}",
            f"{max(trial.cost.megabytes for trial in trials):.0f}",
            f"{100 * median(trial.serial_fraction for trial in trials):.1f}",
        )


def print_ratios(bench: Bench, kind: str, sweeps: list[Dataset], rounds: int) -> None:
    """Compares each sweep's whole run with its floor, and with the first sweep's run."""
    by_round = [[run_trial(bench, sweep) for sweep in sweeps] for _ in range(rounds)]
    print_header(kind, "the floor, s", "the run, s", "floors", "times the first")
    for n, sweep in enumerate(sweeps):
        figures = [
            (row[n].floor, seconds, seconds / row[n].floor, seconds / row[0].cost.seconds)
            for row in by_round
            for seconds in [row[n].cost.seconds]
        ]
        print_row(f"`{sweep.name}`", *(f"{median(c):.2f}" for c in zip(*figures, strict=True)))


def print_variants(bench: Bench, sweep: Dataset, rounds: int) -> None:
    cores = bench.cores

    def one_run_a_core() -> float:
        with ThreadPoolExecutor(cores) as pool:
            runs = pool.map(lambda n: process(bench, sweep, 1, name=f"speed-{n}"), range(cores))
            return max(cost.seconds for cost in runs) / cores

    variants: dict[str, Callable[[], float]] = {}
    if cores > 1:
        variants[f"{cores} threads"] = lambda: process(bench, sweep, cores).seconds
    variants["1 thread"] = lambda: process(bench, sweep, 1).seconds
    if cores > 1:
        variants[f"{cores} runs of 1 thread at once, divided by {cores}"] = one_run_a_core
    if "avx512bw" in Path("/proc/cpuinfo").read_text():
        variants["all threads, AVX2 for AVX-512"] = lambda: (
            process(bench, sweep, cores, "avx2").seconds
        )
    by_round = [[run() for run in variants.values()] for _ in range(rounds)]
    print_header("run", "s", "ratio to the first", "its range")
    for n, name in enumerate(variants):
        ratios = [times[n] / times[0] for times in by_round]
        print_row(
            name,
            f"{median(times[n] for times in by_round):.2f}",
            f"{median(ratios):.2f}",
            f"{min(ratios):.2f} to {max(ratios):.2f}",
        )


def print_tables(bench: Bench, sweeps: list[Dataset], rounds: int = ROUNDS) -> None:
    print_steps(bench, sweeps, rounds)
    # A ratio of two runs is noisier than one run, so it gets more rounds.
    print_variants(bench, sweeps[0], 2 * rounds)


def main() -> None:
    parser = make_parser(__doc__)
    add_image_options(parser, scores=False)
    parser.add_argument("--rounds", type=count, default=ROUNDS, help=f"default: {ROUNDS}")
    options = parser.parse_args()
    bench = set_up(options)
    bench.built("harker_time_floor")
    print_tables(bench, datasets_from(bench, options, {"simulated": LONG_SWEEP}), options.rounds)


if __name__ == "__main__":
    main()
