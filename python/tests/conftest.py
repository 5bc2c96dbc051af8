"""Data that several tests share. `harker` must be importable, and its command in PATH."""

import os
import subprocess
from pathlib import Path

import pytest

import harker


def simulate(folder: Path, options: str) -> Path:
    subprocess.run(["harker", "simulate", "-q", "-o", folder, *options.split()], check=True)
    return folder


@pytest.fixture(scope="session")
def sweep_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """P 43 21 2, with the cell 58, 58, 38."""
    options = "--frame-count 40 --width 1 --pixels 384 --d-min 3"
    return simulate(tmp_path_factory.mktemp("sweep"), options)


@pytest.fixture(scope="session")
def merged_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    options = "--format merged --atoms 150 --d-min 2.5 --space-group P21 --cell 22,24,26,90,100,90"
    return simulate(tmp_path_factory.mktemp("merged"), options)


@pytest.fixture(scope="session")
def blank_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return simulate(tmp_path_factory.mktemp("blank"), "--frame-count 5 --pixels 128 --photons 0")


@pytest.fixture
def opencl() -> str:
    try:
        harker.NeighborSearch(device="opencl")
    except harker.InputError as error:
        if os.environ.get("HARKER_NEEDS_DEVICE"):
            raise
        pytest.skip(str(error))
    return "opencl"
