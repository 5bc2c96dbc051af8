"""Finds or installs DIALS, and times its programs."""

import argparse
import shutil
import sys
from pathlib import Path

from common import Bench, conda_programs, existing_path, note
from measure import Cost, measure

PACKAGES = ["dials=3.26", "pandas<3", "numpy<2.4"]
PREFIX = "dials-3.26"


def add_dials_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dials",
        type=existing_path,
        metavar="DIR",
        help="the folder with dials.import; default: the one installed here, or on the PATH",
    )
    parser.add_argument(
        "--install-dials", action="store_true", help="fetch DIALS 3.26 from conda-forge into --work"
    )


def install_dials(bench: Bench) -> Path:
    return conda_programs(bench, PREFIX, PACKAGES)


def find_dials(bench: Bench, options: argparse.Namespace) -> Path | None:
    """The folder of DIALS's programs, or None if there is no DIALS."""
    if options.dials:
        if not (options.dials / "dials.import").exists():
            sys.exit(f"There is no dials.import in {options.dials}.")
        return Path(options.dials)
    if options.install_dials or (bench.work / PREFIX / "bin/dials.import").exists():
        return install_dials(bench)
    if program := shutil.which("dials.import"):
        return Path(program).parent
    note("DIALS was not found, so Harker runs alone. Give --dials or --install-dials to compare.")
    return None


def run_dials(programs: Path, steps: dict[str, list[object]], folder: Path) -> dict[str, Cost]:
    """Runs dials.STEP with its arguments for each step, in one folder."""
    return {
        step: measure([programs / f"dials.{step}", *arguments], folder)
        for step, arguments in steps.items()
    }
