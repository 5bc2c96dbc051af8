"""Runs the benchmarks, and puts what each prints between its marks in docs/performance.md."""

import re
import subprocess
import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PAGE = BENCH.parent / "docs/performance.md"
SWEEPS = BENCH.parent.parent / "shared/sweeps"
PARTS: dict[str, list[object]] = {
    "dials": ["against_dials.py", SWEEPS / "standard.json"],
    "steps": ["sweep_speed.py", SWEEPS / "standard.json", SWEEPS / "large.json"],
    "accuracy": ["accuracy.py", SWEEPS],
    "density": ["models.py", "--only", "density"],
    "mr": ["models.py", "--only", "mr"],
    "stills": ["against_dials_stills.py", SWEEPS / "stills.json"],
    "periodic": ["against_periodic_peers"],
}


def regenerate(part: str) -> None:
    script, *arguments = map(str, PARTS[part])
    python = [sys.executable, "-B"] if script.endswith(".py") else []
    output = subprocess.check_output([*python, BENCH / script, *arguments], text=True)
    tables = "\n".join(re.findall(r"(?:^\|.*\n)+", output, re.MULTILINE))
    before, mark, rest = PAGE.read_text().partition(f"<!-- {part} -->\n")
    PAGE.write_text(before + mark + tables + "\n" + rest[rest.index("<!-- end -->") :])
    print(tables, flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"There is no part {', '.join(unknown)}: give some of {', '.join(PARTS)}")
    for name in sys.argv[1:] or PARTS:
        regenerate(name)
