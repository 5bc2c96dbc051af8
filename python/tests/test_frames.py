"""Reading frames and finding spots, against frames that are made here."""

import gc
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import harker

# The pixel and the frame at which each spot starts; it covers 2 x 2 pixels on 2 frames.
CORNERS = np.array([[20, 30, 0], [70, 12, 1], [45, 50, 2]])


def planted_frames() -> NDArray[np.uint16]:
    frames = np.full((4, 64, 96), 10, np.uint16)
    for x, y, z in CORNERS:
        frames[z : z + 2, y : y + 2, x : x + 2] = 500
    return frames


def write_smv(folder: Path, frames: NDArray[np.uint16]) -> Path:
    for n, frame in enumerate(frames):
        header = (
            "{\nHEADER_BYTES=  512;\nDIM=2;\nBYTE_ORDER=little_endian;\nTYPE=unsigned_short;\n"
            "SIZE1=96;\nSIZE2=64;\nPIXEL_SIZE=0.1;\nDISTANCE=80;\nWAVELENGTH=1.25;\n"
            f"OSC_START={n / 2};\nOSC_RANGE=0.5;\nBEAM_CENTER_X=3;\nBEAM_CENTER_Y=3;\n}}"
        )
        (folder / f"x_{n + 11:03}.img").write_bytes(header.ljust(512).encode() + frame.tobytes())
    return folder / "x_###.img"


def test_frames_come_back_as_they_were_written(tmp_path: Path) -> None:
    frames = np.random.default_rng(1).integers(0, 60000, (3, 64, 96), np.uint16)
    (sweep,) = harker.read_sweeps(write_smv(tmp_path, frames))
    assert (sweep.frames, sweep.wavelength, sweep.distance) == (range(11, 14), 1.25, 80)
    assert sweep.frame_width == pytest.approx(0.5)
    read = [sweep.read(number) for number in sweep.frames]
    del sweep
    gc.collect()
    np.testing.assert_array_equal(read, frames)
    assert read[0].dtype == np.uint16 and not read[0].flags.owndata


def test_wide_pixels_and_a_geometry_file(tmp_path: Path) -> None:
    for kind in ("cbf", "nxmx"):
        options = f"-q --frame-count 2 --pixels 128 --format {kind}".split()
        subprocess.run(["harker", "simulate", "-o", tmp_path / kind, *options], check=True)
    (narrow,) = harker.read_sweeps(tmp_path / "nxmx" / "sweep_master.h5")
    truth = tmp_path / "cbf" / "truth.expt"
    (wide,) = harker.read_sweeps(sorted(tmp_path.glob("cbf/*.cbf")), geometry=truth)
    usable = narrow.usable_pixels()
    assert wide.read(2).dtype == np.int32 and usable.mean() > 0.5
    np.testing.assert_array_equal(wide.read(2)[usable], narrow.read(2)[usable])
    (panel,) = json.loads(truth.read_text())["detector"][0]["panels"]
    assert wide.distance == pytest.approx(-panel["origin"][2]) != narrow.distance


def test_frames_that_cannot_be_had_are_named(tmp_path: Path) -> None:
    (sweep,) = harker.read_sweeps(write_smv(tmp_path, planted_frames()))
    (tmp_path / "x_012.img").unlink()
    with pytest.raises(harker.InputError, match="x_012.img"):
        sweep.read(12)
    with pytest.raises(harker.InputError, match="no frame 1: they go from 11 to 14"):
        sweep.read(1)
    with pytest.warns(RuntimeWarning, match="12"):
        harker.find_spots(sweep, gain=1)
    with pytest.raises(harker.InputError, match="absent.cbf"):
        harker.read_sweeps(tmp_path / "absent.cbf")


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint32, np.int64, np.float32])
def test_planted_spots_are_found_in_an_array(dtype: Any) -> None:
    spots = harker.find_spots(planted_frames().astype(dtype))
    np.testing.assert_allclose(spots.positions, CORNERS + 1)
    np.testing.assert_array_equal(spots.sizes, 8)
    np.testing.assert_array_equal(spots.intensities, 8 * 500)
    assert spots.vectors is None


def test_the_options_of_spot_finding() -> None:
    frames = planted_frames()
    usable = np.ones((64, 96), bool)
    usable[:, 60:] = False
    np.testing.assert_allclose(harker.find_spots(frames, usable=usable).positions, CORNERS[::2] + 1)
    np.testing.assert_allclose(harker.find_spots(frames[0]).positions, [[21, 31, 0.5]])
    np.testing.assert_array_equal(harker.find_spots(frames, stills=True).sizes, [4] * 6)
    for options in ({"min_size": 9}, {"sigma": 100}, {"gain": 1e4}):
        given: dict[str, Any] = dict(options)
        assert harker.find_spots(frames, **given).positions.shape == (0, 3)


def test_a_sweep_gives_the_spots_of_its_frames_on_any_device(
    sweep_folder: Path, opencl: str
) -> None:
    (sweep,) = harker.read_sweeps(sweep_folder / "sweep_master.h5")
    frames = np.stack([sweep.read(number) for number in sweep.frames])
    loose = harker.find_spots(frames, usable=sweep.usable_pixels())
    assert len(loose.positions) > 500
    np.testing.assert_array_equal(
        harker.find_spots(sweep, device=opencl).positions, loose.positions
    )


@pytest.mark.parametrize(
    ("frames", "options", "words"),
    [
        (np.zeros(5), {}, r"shape \(y, x\)"),
        (np.zeros((0, 4, 4)), {}, "shape"),
        (np.full((9, 9), 0.5), {}, "whole numbers"),
        ("sweep_master.h5", {}, "real numbers"),
        (np.zeros((9, 9)), {"usable": np.ones((9, 8))}, r"usable has the shape \(9, 8\)"),
        (np.zeros((9, 9)), {"sigma": np.nan}, "sigma must be"),
        (np.zeros((9, 9)), {"device": "metal"}, "the device 'metal'"),
        (np.zeros((9, 9)), {"threads": -1}, "threads must be"),
    ],
)
def test_bad_arguments_are_named(frames: Any, options: dict[str, Any], words: str) -> None:
    with pytest.raises(harker.InputError, match=words):
        harker.find_spots(frames, **options)
