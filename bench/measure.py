"""The time and memory that a program takes."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float
    megabytes: float


def resident_megabytes(session: int) -> float:
    """Of all the processes in a session, with the pages that they share counted once."""
    total = 0.0
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == session:
                lines = (folder / "smaps_rollup").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        except OSError:
            continue  # it has just ended
    return total / 1024


def measure(command: list[str], folder: Path, expected_status: int = 0) -> Cost:
    """The wall time, and the peak memory: the kernel's for one process, or sampled over several."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / f"{Path(command[0]).name}.out"
    samples, ended = [0.0], threading.Event()
    with log.open("w") as out:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, stdout=out, stderr=out, start_new_session=True
        )

        def sample() -> None:
            while not ended.wait(2):
                samples.append(resident_megabytes(process.pid))

        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    ended.set()
    if os.waitstatus_to_exitcode(status) != expected_status:
        sys.exit(f"{command[0]} failed: see {log}")
    return Cost(seconds, max(usage.ru_maxrss / 1024, *samples))
