import json
import pickle
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import harker


def test_process_finds_the_planted_crystal_and_writes_what_the_command_does(
    sweep_folder: Path, tmp_path: Path
) -> None:
    master = sweep_folder / "sweep_master.h5"
    steps: list[tuple[str, float]] = []
    result = harker.process(
        master,
        output=tmp_path / "module",
        progress=lambda step, done: steps.append((step, done)),
        cell=np.array([58, 58, 38, 90, 90, 90]),
        space_group="P43212",
        anomalous=True,
        static_crystal=False,
        d_max=None,
        d_min=3.1,
        exclude_frames=["3-4", 9],
        threads=2,
    )
    assert result.report["crystal"]["cell"] == pytest.approx([58, 58, 38, 90, 90, 90], rel=2e-3)
    assert result.report == json.loads((result.folder / "report.json").read_text())
    assert "P 43 21 2" in result.summary
    assert {("spots", 0), ("spots", 1), ("integrate", 0)} <= set(steps)

    options = "--cell 58,58,38,90,90,90 --space-group 96 --anomalous --d-min 3.1 -q"
    command = ["harker", "process", str(master), *options.split(), "--exclude-frames", "3-4,9"]
    subprocess.run([*command, "-o", tmp_path], check=True)
    assert (result.folder / "merged.mtz").read_bytes() == (tmp_path / "merged.mtz").read_bytes()


def test_two_jobs_run_at_once(sweep_folder: Path, tmp_path: Path) -> None:
    both_are_indexing = threading.Barrier(2, timeout=60)

    def run(name: str) -> bytes:
        result = harker.process(
            [sweep_folder / "sweep_master.h5"],
            output=tmp_path / name,
            progress=lambda step, done: (step, done) == ("index", 0) and both_are_indexing.wait(),
            frames="1-20",
        )
        return (result.folder / "merged.mtz").read_bytes()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, "ab")
    assert first == second


def test_mr_places_the_model_and_validate_agrees(merged_folder: Path, tmp_path: Path) -> None:
    data = merged_folder / "data.mtz"
    placed = harker.mr(data, merged_folder / "search.pdb", output=tmp_path / "mr", copies=1)
    truth = harker.validate(data, merged_folder / "truth.pdb", output=tmp_path / "truth")
    again = harker.validate(data, placed.folder / "placed.pdb", output=tmp_path / "again")
    assert [r.report["model"]["verdict"] for r in (placed, truth, again)] == ["fits"] * 3
    assert truth.report["model"]["r_work"] < 0.1
    assert again.report["model"]["r_work"] == pytest.approx(
        placed.report["model"]["r_work"], abs=0.01
    )


@pytest.mark.parametrize("job", [harker.process, harker.mr, harker.validate])
def test_the_help_lists_every_option_of_the_command(job: Any) -> None:
    shown = subprocess.check_output(["harker", job.__name__, "--help"], text=True)
    options = set(re.findall(r"^ +(?:-\w, *)?--([a-z0-9-]+)", shown, re.MULTILINE))
    listed = re.findall(r"^ +(\w+?)_?=", job.__doc__, re.MULTILINE)
    assert "space-group" in options
    assert {name.replace("_", "-") for name in listed} == options - {"help", "output", "memory"}


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"spacegroup": "P1"}, TypeError, "did you mean space_group"),
        ({"anomalus": False}, TypeError, "no option anomalus"),
        ({"space_group": "P99"}, harker.InputError, "'P99': is no space group"),
        ({"cell": (1, 2, 3)}, harker.InputError, "needs 6 numbers"),
        ({"cell": ()}, harker.InputError, "needs a value"),
        ({"exclude_frames": (3, 7)}, harker.InputError, "range as text"),
        ({"d_min": True}, harker.InputError, "d_min takes text"),
        ({"anomalous": "no"}, harker.InputError, "True or False"),
        ({"try_": ["absent.pdb"]}, harker.InputError, "absent.pdb"),
        ({"device": "opencl", "no_gpu": True}, harker.InputError, "hides"),
    ],
)
def test_bad_options_are_named(
    blank_folder: Path, tmp_path: Path, options: dict[str, Any], error: type[Exception], words: str
) -> None:
    with pytest.raises(error, match=words):
        harker.process(blank_folder / "sweep_master.h5", output=tmp_path, **options)


def test_bad_inputs_are_named(tmp_path: Path) -> None:
    (tmp_path / "junk.mtz").write_bytes(bytes(range(256)))
    with pytest.raises(harker.InputError, match="junk.mtz"):
        harker.validate(tmp_path / "junk.mtz", "model.pdb", output=tmp_path)
    with pytest.raises(harker.InputError, match=r"absent\\xff.h5"):
        harker.process("absent\udcff.h5", output=tmp_path)
    with pytest.raises(harker.InputError, match="needs inputs"):
        harker.process([], output=tmp_path)


def test_blank_frames_give_no_result_but_a_report(blank_folder: Path, tmp_path: Path) -> None:
    with pytest.raises(harker.NoResult, match="spots") as caught:
        harker.process(blank_folder / "sweep_master.h5", output=tmp_path)
    report = (tmp_path / "report.json").read_text()
    assert json.loads(report)["status"] == "failed"
    # A pool of processes sends exceptions back so.
    code = pickle.loads(pickle.dumps(caught.value)).code
    assert code and f'"{code}"' in report


def test_a_listener_can_end_the_job(sweep_folder: Path, tmp_path: Path) -> None:
    def stop(step: str, done: float) -> None:
        if step == "spots" and done > 0:
            raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        harker.process(sweep_folder / "sweep_master.h5", output=tmp_path, progress=stop)
    assert not (tmp_path / "merged.mtz").exists()


def test_a_signal_ends_the_job(sweep_folder: Path, tmp_path: Path) -> None:
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.03)
            harker.process(sweep_folder / "sweep_master.h5", output=tmp_path, threads=1)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert not (tmp_path / "merged.mtz").exists()


def test_refine_model_takes_its_options(merged_folder, tmp_path):
    result = harker.refine_model(
        merged_folder / "data.mtz",
        merged_folder / "truth.pdb",
        restraints=[merged_folder / "ligand.cif"],
        no_waters=True,
        output=tmp_path,
    )
    refinement = result.report["model"]["refinement"]
    assert refinement["composition"]["water"]["atoms"] == 0
    assert not any("LIG" in residue for residue in refinement["without_dictionary"])
    assert "ligand" in harker.refine_model.__doc__
