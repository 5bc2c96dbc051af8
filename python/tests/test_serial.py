"""Stills that are integrated already, their conditions, and each event's own geometry."""

import gzip
import re
import shutil

import h5py
import numpy as np
import pytest
from test_wedges import codes, column, simulate

import harker

SMALL = "--cell 40,40,30,90,90,90 --pixels 400 --width 0 --photons 400"
KNOWN = {"cell": "40,40,30,90,90,90", "space_group": "P43212"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run, whose frames are gone."""
    folder = tmp_path_factory.mktemp("serial")
    shots = simulate(folder / "shots", f"{SMALL} --d-min 2.4 --frame-count 300")
    harker.process(shots, stream=True, frames="2-300", output=folder / "run", **KNOWN)
    shutil.copy(shots / "truth.mtz", folder / "run")
    shutil.rmtree(shots)
    return folder / "run"


def cc_of(first, second):
    ours, theirs = column(first), column(second)
    return np.corrcoef(np.array([(ours[h], theirs[h]) for h in ours if h in theirs]).T)[0, 1]


def crystals_by_frame(run):
    chunks = (run / "indexed.stream").read_text().split("Begin chunk")[1:]
    return {int(re.search(r"Event: //(\d+)", c)[1]) + 1: c.count("Begin crystal") for c in chunks}


def test_a_stream_or_a_folder_merges_as_the_frames_did(run, tmp_path):
    packed = tmp_path / "run.stream.gz"
    packed.write_bytes(gzip.compress((run / "indexed.stream").read_bytes(), 1))
    from_frames = cc_of(run / "merged.mtz", run / "truth.mtz")
    for given in (packed, run):
        result = harker.scale(given, output=tmp_path / "out")
        assert "P 43 21 2" in result.report["crystal"]["space_group_candidates"]
        assert cc_of(result.folder / "merged.mtz", run / "truth.mtz") > from_frames - 0.01


def test_patterns_files_and_subsets_count_the_right_frames(run, tmp_path):
    counts = crystals_by_frame(run)

    def total(frames):
        return sum(counts.get(frame, 0) for frame in frames)

    def merged(given, **options):
        report = harker.scale(given, output=tmp_path / "out", **KNOWN, **options).report
        return [(c["name"], c["crystals"]) for c in report["conditions"]]

    thirds = [
        ("dark", total(range(1, 301, 3))),
        ("on", total(range(1, 301)) - total(range(1, 301, 3))),
    ]
    assert merged(run / "indexed.stream", pattern="dark,on,on") == thirds
    assert merged(run, pattern="dark,on,on") == thirds
    assert cc_of(tmp_path / "out/condition_on/merged.mtz", run / "truth.mtz") > 0.9
    assert column(tmp_path / "out/condition_on/merged.mtz") != column(tmp_path / "out/merged.mtz")

    labels = tmp_path / "labels.csv"
    events = "".join(f"shots/sweep_master.h5\t//{n} late\r\n" for n in range(200, 300))
    labels.write_text(
        f"\ufeff# the first run\r\nFrames,Label\r\n1-100, early # before the pump\r\n\r\n{events}"
    )
    halves = [("early", total(range(1, 101))), ("late", total(range(201, 301)))]
    assert merged(run / "indexed.stream", conditions=labels) == halves
    assert merged(run, conditions=labels) == halves
    subset = harker.scale(run, frames="151-300", output=tmp_path / "out", **KNOWN)
    assert subset.report["stills"]["crystals"] == total(range(151, 301))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1-10 a\n10-20 b\n", "line 2: an earlier line"),
        ("dark\n", "line 1: it needs frames"),
        ("1-10 ../up\n", "no slash"),
        ("900-999 dark\n1-300 light\n", "first condition, dark"),
        ('"1-10","dark"\n11-20 late dark\n', "line 2: frames take one label"),
        ("# none\n", "labels no frames"),
        ("other/sweep_master.h5 dark\n", "labels none"),
    ],
)
def test_bad_labels_are_refused(run, tmp_path, text, cause):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(harker.InputError, match=cause):
        harker.scale(run / "indexed.stream", conditions=tmp_path / "labels", output=tmp_path / "o")


def test_copies_are_merged_once_and_a_wrong_cell_is_refused(run, tmp_path):
    alone = harker.scale(run, output=tmp_path / "out").report["stills"]["observations"]
    both = harker.scale([run, run / "indexed.stream"], output=tmp_path / "out")
    assert both.report["stills"]["observations"] == alone
    assert "duplicate_data" in codes(both)
    with pytest.raises(harker.NoResult, match="None of the crystals"):
        harker.scale(run, cell="80,90,100,90,90,90", output=tmp_path / "out")


def test_damaged_chunks_and_files_are_named_and_the_rest_go_on(run, tmp_path):
    text = (run / "indexed.stream").read_text()
    cut = tmp_path / "cut.stream"
    cut.write_text(
        text[: text.rindex("End of reflections") - 30].replace("astar = ", "astar = x", 1)
    )
    (tmp_path / "empty.stream").touch()
    result = harker.scale([tmp_path / "empty.stream", cut], output=tmp_path / "out")
    assert {"files_left_out", "frames_unreadable"} <= codes(result)
    assert result.report["stills"]["unreadable"] == 2
    assert all("cut.stream" in fault for fault in result.report["stills"]["faults"])

    # Without this line, Harker's serial numbers would give a pattern the wrong phase.
    cut.write_text(re.sub("header/int/harker/frame.*\n", "", text))
    with pytest.raises(harker.InputError, match="which frame"):
        harker.scale(cut, pattern="a,b", output=tmp_path / "out")


def test_each_event_has_its_own_camera_length_and_shift(tmp_path):
    rng, frames, lengths, shifts = np.random.default_rng(1), [], [], []
    for seed, d_min in enumerate([2.4, 2.6]):
        shots = simulate(
            tmp_path / "shots", f"{SMALL} --d-min {d_min} --frame-count 100 --seed {seed}"
        )
        (sweep,) = harker.read_sweeps(shots)
        for number in range(1, 101):
            shifts.append(rng.integers(-6, 7))
            frames.append(np.roll(sweep.read(number), -shifts[-1], axis=1))
            lengths.append(sweep.distance)
    pixel, (x, y) = 0.15, sweep.beam_centre
    with h5py.File(tmp_path / "run.cxi", "w") as file:
        file["data"] = np.array(frames, dtype=np.int32)
        file["clen"], file["shift"] = lengths, np.array(shifts) * pixel
    (tmp_path / "run.geom").write_text(
        "wavelength = 1 A\nclen = /clen mm\ndetector_shift_x = /shift mm\nadu_per_photon = 1\n"
        f"data = /data\ndim0 = %\ndim1 = ss\ndim2 = fs\nres = {1000 / pixel}\nflag_equal = 65535\n"
        "p/min_fs = 0\np/max_fs = 399\np/min_ss = 0\np/max_ss = 399\np/fs = x\np/ss = y\n"
        f"p/corner_x = {-x}\np/corner_y = {-y}\n"
    )
    result = harker.process(
        tmp_path / "run.cxi", geometry=tmp_path / "run.geom", output=tmp_path / "out", **KNOWN
    )
    assert result.report["stills"]["indexed"] > 0.95 * result.report["stills"]["hits"] > 40
    assert cc_of(result.folder / "merged.mtz", shots / "truth.mtz") > 0.95


@pytest.mark.parametrize(("frames", "is_resolved"), [(100, False), (500, True)])
def test_a_triclinic_crystal_in_a_tetragonal_cell_stays_triclinic(tmp_path, frames, is_resolved):
    crystal = "--cell 50,50,40,90,90,90 --space-group P1 --pixels 600 --d-min 2.4"
    shots = simulate(
        tmp_path / "shots", f"{crystal} --width 0 --photons 400 --frame-count {frames}"
    )
    result = harker.process(shots, output=tmp_path / "out")
    assert result.report["crystal"]["space_group"] == "P 1"
    assert ("laue_group_uncertain" not in codes(result)) == is_resolved
    assert not is_resolved or result.report["merging"]["overall"]["cc_half"] > 0.9
