"""tidy.py LLVM_VERSION [--all | REVISION] runs clang-tidy on the units of build/ that changed.

A unit counts as changed if it includes a file that differs from REVISION. See scripts/lint.
"""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
# Clang takes a precompiled header only at the level of optimisation that it was made with.
LEVEL = "-O2"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def upstream() -> str:
    """The commit at which this branch left its upstream, or --all if it has nothing of its own."""
    found = subprocess.run(
        ["git", "merge-base", "HEAD", "@{upstream}"], check=False, capture_output=True, text=True
    )
    has_work = found.returncode == 0 and output_of("git", "diff", found.stdout.strip())
    return found.stdout.strip() if has_work else "--all"


def changed_files(revision: str) -> set[Path] | None:
    """None stands for every file."""
    if revision == "--all":
        return None
    names = output_of("git", "diff", "--name-only", "-z", revision, "--")
    names += output_of("git", "ls-files", "-z", "--others", "--exclude-standard")
    changed = names.split("\0")[:-1]
    return None if ".clang-tidy" in changed else {Path(name).resolve() for name in changed}


def included_files(command: list[str]) -> set[Path]:
    """The files that the compiler read for a unit, as Ninja recorded them."""
    listing = output_of("ninja", "-C", str(BUILD), "-t", "deps", command[command.index("-o") + 1])
    return {(BUILD / line.strip()).resolve() for line in listing.splitlines()[1:]}


def precompile(header: str, command: list[str], llvm: str) -> None:
    """clang-tidy cannot read GCC's precompiled header, and takes a .pch beside it instead."""
    flags = [*command[1 : command.index("-include")], LEVEL, "-w", "-fpch-instantiate-templates"]
    subprocess.run(
        [f"clang++-{llvm}", *flags, header, "-o", header + ".pch"], cwd=BUILD, check=True
    )


def main(llvm: str, revision: str | None = None) -> int:
    changed = changed_files(revision or upstream())
    units = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file, command = entry["file"], shlex.split(entry["command"])
        if file.endswith("cmake_pch.hxx.cxx"):
            precompile(file.removesuffix(".cxx"), command, llvm)
        elif is_our_code(Path(file)) and (changed is None or changed & included_files(command)):
            units.append(file)

    def passes(unit: str) -> bool:
        tidy = [f"clang-tidy-{llvm}", "-p", str(BUILD), "--quiet", f"--extra-arg={LEVEL}", unit]
        return subprocess.run(tidy, check=False).returncode == 0

    print(f"clang-tidy on {len(units)} units", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, units))) else 1


def is_our_code(file: Path) -> bool:
    """Of what the build generates, only the unity units stand for C++ that we wrote."""
    if file.resolve().is_relative_to(BUILD):
        return file.parent.name == "Unity" and "kernels" not in file.name
    return file.suffix == ".cpp" and file.resolve().is_relative_to(BUILD.parent)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
