"""Scores Harker against the truth on simulated sweeps, and against other programs on real data.

bench/accuracy.py ../shared/sweeps
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import bias
from against_dials import ROOT, WORK, simulate

HARKER = ROOT / "build/harker"
# Harder versions of the sweep `small`.
HARDER: dict[str, dict[str, object]] = {
    "wide": {"mosaicity_deg": 0.45},
    "crowded": {
        "model": "../data/structures/thaumatin/model.pdb.gz",
        **{"d_min": 1.8, "score_d_min": 2.2, "distance_mm": 75, "crystal_mm": 0.06},
        **{"width_deg": 1.0, "frames": 90, "mosaicity_deg": 0.2},
    },
}
REAL_CASES = ["sweep/cinchonine", "scale/", "index/", "stills/nuclease", "rough/cysteine"]


def print_simulated(folder: Path) -> None:
    names = ("small", "standard", "weak-cbf")
    sweeps = {name: simulate(folder / f"{name}.json", WORK) for name in names}
    sweeps |= {name: simulate(folder / "small.json", WORK, name, c) for name, c in HARDER.items()}
    print("| sweep | completeness | R | inner CC | outer CC | anomalous CC | error/sigma |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    kinds: list[str] = []
    result = WORK / "accuracy"
    for name, sweep in sweeps.items():
        subprocess.run([HARKER, "process", *sweep.images, "-q", "-o", result], check=True)
        command = [word.replace("{}", str(result / "merged.mtz")) for word in sweep.scorer or []]
        score = json.loads(subprocess.check_output(command))
        overall, shells = score["overall"], score["shells"]
        ratios = [shell["error_over_sigma"] for shell in shells]
        print(
            f"| `{name}` | {overall['completeness']} | {overall['r']} | {shells[0]['cc']} "
            f"| {shells[-1]['cc']} | {overall['cc_anomalous_inner'] or ''} "
            f"| {min(ratios)} to {max(ratios)} |"
        )
        kinds += bias.rows(name, result, sweep.images[0].parent, folder.parent / "check")
    print("\n| sweep | observations | number | bias, % | mean error/sigma | its spread |")
    print("| --- | --- | ---: | ---: | ---: | ---: |", *kinds, sep="\n")


def print_real(check: Path) -> None:
    command = [sys.executable, "-B", check / "accept.py", HARKER, *REAL_CASES]
    print("\n| real data | figure | Harker |\n| --- | --- | ---: |")
    case = ""
    for line in subprocess.check_output([*map(str, command)], text=True).splitlines():
        if heading := re.match(r"ok +(\S+)", line):
            case = heading[1]
        elif found := re.match(r" +ok +((?:CC|R|Rmeas|spots indexed) .*) ([\d.]+) \(at", line):
            print(f"| `{case}` | {found[1]} | {float(found[2]):.4g} |")


if __name__ == "__main__":
    descriptions = Path(sys.argv[1]).resolve()
    print_simulated(descriptions)
    print_real(descriptions.parent / "check")
