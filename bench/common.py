"""The options that every benchmark has, the programs that it runs, and its Markdown tables."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Bench:
    harker: Path = ROOT / "build/harker"
    work: Path = Path.home() / ".cache/harker-bench"
    cores: int = len(os.sched_getaffinity(0))

    def built(self, name: str, target: str = "") -> Path:
        """A file that the build puts beside the program."""
        path = self.harker.parent / name
        if not path.is_file():
            sys.exit(
                f"There is no {path}. Use bench/run, or build it with: "
                f"cmake --build {path.parent} --target {target or name}"
            )
        return path


def count(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no file or folder '{text}'")
    return Path(text).absolute()


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--harker", type=Path, default=Bench.harker, help="default: build/harker")
    parser.add_argument(
        "--work",
        type=Path,
        default=Bench.work,
        help="the folder for simulated data and results; default: ~/.cache/harker-bench",
    )
    parser.add_argument("--cores", type=count, default=Bench.cores, help="default: all")
    return parser


def set_up(options: argparse.Namespace) -> Bench:
    """Checks the common options, and confines this process and its children to the cores."""
    if not options.harker.is_file():
        sys.exit(f"There is no {options.harker}. Build it with ./run build, or give --harker.")
    if options.cores > Bench.cores:
        sys.exit(f"--cores is {options.cores}, but only {Bench.cores} can be used here.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    options.work.mkdir(parents=True, exist_ok=True)
    return Bench(options.harker.absolute(), options.work.absolute(), options.cores)


def output_of(*command: object) -> str:
    """Runs a program that is not being timed. If it fails, its own message is the explanation."""
    done = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{command[0]} ended with status {done.returncode}.")
    return done.stdout


def read_json(path: Path) -> Any:  # noqa: ANN401
    return json.loads(path.read_text())


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_row(*cells: object) -> None:
    print("|", " | ".join("" if cell is None else str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str, text_columns: int = 1) -> None:
    """Starts a table. The columns after the text columns hold numbers, and are set to the right."""
    print()
    print_row(*names)
    print_row(*("---" if n < text_columns else "---:" for n in range(len(names))))


def conda_programs(bench: Bench, name: str, packages: list[str]) -> Path:
    """The folder of the programs of these conda-forge packages, which are fetched on first use."""
    prefix = bench.work / name
    if not (prefix / "conda-meta/history").exists():
        conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
        if conda is None:
            sys.exit(f"Installing {name} needs micromamba, mamba or conda.")
        output_of(conda, "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages)
    return prefix / "bin"
