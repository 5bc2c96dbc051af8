"""What holds for the module as a whole: its stub, its manual, the GIL and copies."""

import ast
import doctest
import re
import subprocess
import sys
import threading
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import harker
from harker import _core

RANDOM = np.random.default_rng(1)
POSITIONS, CELL = RANDOM.uniform(0, 70, (30000, 3)), 70 * np.eye(3)
CHARGES = np.resize([1.0, -1.0], len(POSITIONS))
FRAMES = RANDOM.integers(0, 9, (8, 1024, 1024), np.uint16)
PARAMETERS = harker.PmeParameters(alpha=0.5, cutoff=5, grid=(32, 32, 32), order=4)
MODEL = harker.Model(
    positions=POSITIONS,
    elements=np.full(len(POSITIONS), 6, np.int32),
    b_factors=np.full(len(POSITIONS), 20.0),
    occupancies=np.ones(len(POSITIONS)),
    cell=(70, 70, 70, 90, 90, 90),
)
CALLS: dict[str, Callable[[], object]] = {
    "neighbours": lambda: harker.NeighborSearch(threads=1).nearest(POSITIONS, CELL, 12),
    "pme": lambda: harker.Pme(PARAMETERS, threads=1).compute(POSITIONS, CELL, CHARGES),
    "spots": lambda: harker.find_spots(FRAMES, threads=1),
    "density": lambda: harker.model_density(MODEL, spacing=1, threads=1),
}


@pytest.mark.parametrize("name", CALLS)
def test_other_threads_run_meanwhile(name: str) -> None:
    # With no forced switches, the watcher runs only where the GIL is given up.
    seen_in: set[str] = set()
    finished, caller = threading.Event(), threading.get_ident()

    def watch() -> None:
        while not finished.wait(0.0005):
            seen_in.add(sys._current_frames()[caller].f_code.co_name)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        wanted = {"_find", "compute", "find_spots", "model_density"}
        # A busy machine may not wake the watcher during one call.
        for _ in range(50):
            CALLS[name]()
            if seen_in & wanted:
                break
    finally:
        finished.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert seen_in & wanted


@pytest.mark.parametrize("name", CALLS)
def test_numpy_copies_neither_input_nor_output(name: str) -> None:
    tracemalloc.start()
    try:
        CALLS[name]()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < POSITIONS.nbytes / 2


def test_the_stub_matches_the_compiled_module() -> None:
    def check(body: list[ast.stmt], compiled: Any) -> None:
        declared = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        names = {name for name in vars(compiled) if not name.startswith("_")} - {"version"}
        assert names == declared.keys() - {"__init__"}
        for name, node in declared.items():
            member = getattr(compiled, name)
            if isinstance(node, ast.ClassDef):
                check(node.body, member)
            else:
                count = sum(a.arg != "self" for a in node.args.posonlyargs)
                assert len(re.findall(r"\barg\d*:", member.__doc__)) == count, name

    folder = Path(harker.__file__).parent
    assert (folder / "py.typed").exists()
    check(ast.parse((folder / "_core.pyi").read_text()).body, _core)


def test_the_version_is_the_commands() -> None:
    assert (
        subprocess.check_output(["harker", "--version"], text=True).split()[1] == harker.__version__
    )


def test_the_manual_names_everything_and_its_examples_run(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    manual = Path(__file__).parents[2] / "docs" / "python.md"
    text = manual.read_text()
    assert [name for name in harker.__all__ if not re.search(rf"[`.]{name}\b", text)] == []
    monkeypatch.chdir(tmp_path)
    for commands in re.findall(r"```sh\n(harker .*?)```", text, re.DOTALL):
        subprocess.run(["sh", "-ec", commands], check=True)
    examples = doctest.DocTestParser().get_doctest(
        re.sub(r"```\w*", "", text), {}, manual.name, str(manual), 0
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert outcome.attempted > 20 and outcome.failed == 0
