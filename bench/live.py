"""How soon after a sweep's last frame `harker live` has its result, and its memory over a shift.

    bench/run live
    bench/run live /data/lysozyme --truth xds_merged.mtz --d-min 1.8

The sweep is sent on loopback, from the same cores, at two thirds of the rate that `harker process`
reaches. The two take turns, and the table has the medians.
"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import Bench, count, make_parser, print_header, print_row, read_json, set_up
from inputs import LONG_SWEEP, Dataset, add_image_options, one_dataset_from, simulate
from measure import measure
from score import score
from stream_sender import Sender, messages_of

SHORT_SERIES = "--cell 40,40,30,90,90,90 --d-min 2.6 --pixels 400 --frame-count 60 --width 1"


def await_file(folder: Path, pattern: str, receiver: subprocess.Popen[bytes]) -> Path:
    while True:
        has_ended = receiver.poll() is not None
        if found := next(folder.glob(pattern), None):
            return found
        if has_ended:
            sys.exit(f"harker live ended without {pattern}: see {folder / 'live.log'}.")
        time.sleep(0.005)


def start_receiver(bench: Bench, sender: Sender, *options: str) -> subprocess.Popen[bytes]:
    folder = bench.work / "live"
    shutil.rmtree(folder, ignore_errors=True)
    return subprocess.Popen([bench.harker, "live", sender.address, "-q", "-o", folder, *options])


def print_latency(bench: Bench, dataset: Dataset, runs: int) -> None:
    messages = messages_of(bench, dataset.images[0])
    dataset.warm_page_cache()
    whole, after, first_cell = [], [], []
    for _ in range(runs):
        command = [bench.harker, "process", dataset.images[0], "-q", "-o", "."]
        whole.append(measure(command, bench.work / "live-process").seconds)
        sender = Sender()
        with start_receiver(bench, sender, "--series", "1") as receiver:
            last_frame = sender.send(messages, 2 / 3 * (len(messages) - 2) / whole[-1])
            merged = await_file(bench.work / "live", "*/merged.mtz", receiver)
            after.append(time.perf_counter() - last_frame)
        width = read_json(merged.parent / "report.json")["sweeps"][0]["width"]
        first_cell.append(width * read_json(merged.parent / "status.json")["first_cell_frames"])
    ratios = sorted(100 * late / all_ for late, all_ in zip(after, whole, strict=True))
    files = [bench.work / "live-process/merged.mtz", merged]
    print_header(
        *("sweep", "`process`, s", "after the last frame, s", "of `process`", "range"),
        *("first cell, degrees", "R of `process`", "R of `live`"),
    )
    print_row(
        f"`{dataset.name}`",
        *(f"{statistics.median(seconds):.2f}" for seconds in (whole, after)),
        f"{statistics.median(ratios):.0f}%",
        f"{ratios[0]:.0f}-{ratios[-1]:.0f}%",
        f"{max(first_cell):.0f}",
        *(score(file, dataset)["R"] if dataset.truth else None for file in files),
    )


def print_memory(bench: Bench, series: int) -> None:
    messages = messages_of(bench, simulate(bench, SHORT_SERIES) / "sweep_master.h5")
    sender, resident = Sender(), []
    with start_receiver(bench, sender, "--delete-frames") as receiver:
        for number in range(1, series + 1):
            sender.send(messages, 2000)
            await_file(bench.work / "live", f"{number:06}_*/harker.log", receiver)
            time.sleep(0.05)
            pages = Path(f"/proc/{receiver.pid}/statm").read_text().split()[1]
            resident.append(int(pages) * 4096 / 1e6)
        receiver.terminate()
    step = max(series // 4, 1)
    parts = [(first, min(first + step, series)) for first in range(0, series, step)]
    print_header("series", *(f"{first + 1}-{last}" for first, last in parts))
    print_row(
        "resident between series, MB",
        *(f"{statistics.median(resident[first:last]):.1f}" for first, last in parts),
    )


def main() -> None:
    parser = make_parser(__doc__)
    add_image_options(parser)
    parser.add_argument("--runs", type=count, default=7, help="default: 7")
    parser.add_argument("--series", type=count, default=200, help="of the shift; default: 200")
    options = parser.parse_args()
    bench = set_up(options)
    print_latency(bench, one_dataset_from(bench, options, LONG_SWEEP), options.runs)
    print_memory(bench, options.series)


if __name__ == "__main__":
    main()
