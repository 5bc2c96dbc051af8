"""Projects a run's time on more cores than this machine has, from a record of its tasks.

    bench/run scaling
    bench/run scaling --losses 20 -- process /data/lysozyme_master.h5

The tasks are run on one thread, cut up as for 64, and then replayed. The projection knows their
times and their order. It knows nothing of memory's bandwidth, of locks or of the disk.
"""

import argparse
import shutil
from collections.abc import Sequence
from statistics import median

from common import Bench, count, make_parser, output_of, print_header, print_row, set_up
from inputs import LONG_SWEEP, dataset_in, simulate
from measure import measure
from task_graph import TaskGraph, read_trace

WORKERS = 16, 64


def seconds_of(bench: Bench, job: Sequence[object], threads: int, **variables: str) -> float:
    shutil.rmtree(bench.work / "scaling", ignore_errors=True)
    command = [bench.harker, *job, "-j", threads, "--no-gpu", "-o", "."]
    return measure(command, bench.work / "scaling", variables=variables).seconds


def record(bench: Bench, job: Sequence[object]) -> TaskGraph:
    trace = bench.work / "tasks.txt"
    graphs = []
    for _ in range(3):
        seconds_of(bench, job, max(WORKERS), HARKER_TRACE=str(trace))
        graphs.append(read_trace(trace))
    # One interruption passes for serial work, so the run with the median gain counts.
    graph = sorted(graphs, key=lambda run: run.work / run.replay(max(WORKERS))[0])[1]
    # The trace begins once the program and its libraries are loaded.
    loading = min(
        measure([bench.harker, "--version"], bench.work / "scaling").seconds for _ in range(5)
    )
    graph.seconds[0] += loading
    graph.work += loading
    return graph


def print_table(bench: Bench, jobs: dict[str, list[object]], rounds: int = 5) -> None:
    projections = [f"{workers}, projected" for workers in WORKERS]
    print_header(
        "run", "1 thread, s", "2 threads, measured", "2, projected", *projections, "serial, %"
    )
    for name, job in jobs.items():
        graph = record(bench, job)
        pairs = [(seconds_of(bench, job, 1), seconds_of(bench, job, 2)) for _ in range(rounds)]
        gains = [graph.work / graph.replay(workers)[0] for workers in (2, *WORKERS)]
        # The fraction that would give this gain by Amdahl's law (Karp and Flatt 1990).
        serial = (max(WORKERS) / gains[-1] - 1) / (max(WORKERS) - 1)
        print_row(
            f"`{name}`",
            f"{median(one for one, _ in pairs):.2f}",
            f"{median(one / two for one, two in pairs):.2f}",
            f"{gains[0]:.2f}",
            *(f"{gain:.1f}" for gain in gains[1:]),
            f"{100 * serial:.1f}",
        )


def print_losses(graph: TaskGraph, rows: int) -> None:
    seconds, lost = graph.replay(max(WORKERS))
    print(f"{graph.work:.3f} s of work take {seconds:.3f} s on {max(WORKERS)} workers.")
    print_header("step", "loop", "ms lost", text_columns=2)
    for step, loop in sorted(lost, key=lambda place: -lost[place])[:rows]:
        name = (
            output_of("c++filt", "-t", *loop.split()).replace("\n", " ") if loop else "at its end"
        )
        print_row(step, name, f"{1e3 * lost[step, loop]:.1f}")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "job",
        nargs=argparse.ZERO_OR_MORE,
        help="a command of harker with absolute paths; default: process on simulated frames",
    )
    parser.add_argument(
        "--losses",
        type=count,
        metavar="N",
        help="list the N places where workers idle most, in place of the table",
    )
    options = parser.parse_args()
    bench = set_up(options)
    job = options.job or ["process", *dataset_in(simulate(bench, LONG_SWEEP)).images]
    if options.losses:
        print_losses(record(bench, job), options.losses)
    else:
        print_table(bench, {str(job[0]): job})


if __name__ == "__main__":
    main()
