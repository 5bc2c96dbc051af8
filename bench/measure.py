"""The time and memory that a program takes."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Cost:
    seconds: float
    megabytes: float


def resident_megabytes(session: int) -> float:
    """The memory of all the processes in a session, with their shared pages counted once."""
    total = 0.0
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(folder.name)) == session:
                lines = (folder / "smaps_rollup").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        except OSError:
            continue  # it has just ended
    return total / 1024


def measure(
    command: Sequence[object],
    folder: Path,
    statuses: Sequence[int] = (0,),
    variables: dict[str, str] | None = None,
) -> Cost:
    """Runs a program in a folder, and returns its wall time and peak memory.

    The memory is the kernel's figure for one process, or sampled every 2 s over several.
    """
    words = [str(word) for word in command]
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / f"{Path(words[0]).name}.out"
    samples, ended = [0.0], threading.Event()
    with log.open("w") as out:
        start = time.perf_counter()
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=os.environ | (variables or {}),
            stdout=out,
            stderr=out,
            start_new_session=True,
        )

        def sample() -> None:
            while not ended.wait(2):
                samples.append(resident_megabytes(process.pid))

        threading.Thread(target=sample, daemon=True).start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            # The program has a session of its own, so the terminal's Ctrl-C does not reach it.
            os.killpg(process.pid, signal.SIGINT)
            raise
        seconds = time.perf_counter() - start
    ended.set()
    if os.waitstatus_to_exitcode(status) not in statuses:
        last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
        sys.exit(f"{last_lines}\n{words[0]} failed. Its whole output is in {log}.")
    return Cost(seconds, max(usage.ru_maxrss / 1024, *samples))
