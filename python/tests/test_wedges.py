"""Sorting and merging many wedges, and differences, against planted forms."""

import os
import shutil
import subprocess

import gemmi
import numpy as np
import pytest

import harker

CELL = gemmi.UnitCell(50, 50, 60, 90, 90, 90)
GROUP = gemmi.SpaceGroup("P4")
UNIQUE = gemmi.make_miller_array(CELL, GROUP, 3.0)
ROTATIONS = [sign * np.array(op.rot) // op.DEN for op in GROUP.operations() for sign in (1, -1)]
OTHER_INDEXING = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def factors(seed):
    return np.random.default_rng(seed).normal(size=(len(UNIQUE), 2)) @ [1, 1j]


def form(angle, towards=2):
    """Intensities whose correlation with those of angle 0 is cos(angle) squared."""
    return abs(np.cos(angle) * factors(1) + np.sin(angle) * factors(towards)) ** 2


def write_wedges(folder, forms, counts=400, wavelengths=None, cells=None):
    rng, paths = np.random.default_rng(3), []
    for n, true in enumerate(forms):
        rows = rng.choice(len(UNIQUE), 500, replace=False)
        hkl = np.array([UNIQUE[row] @ ROTATIONS[rng.integers(8)] for row in rows])
        expected = true[rows] * counts * rng.lognormal(0, 0.3)
        sigma = np.sqrt(expected + 50)
        values = rng.normal(expected * rng.normal(1, 0.04, len(rows)), sigma)
        hkl = hkl @ OTHER_INDEXING if n % 2 else hkl
        header = [
            "FORMAT=XDS_ASCII MERGE=FALSE",
            "SPACE_GROUP_NUMBER= 1",
            f"UNIT_CELL_CONSTANTS= 50 50 {cells[n] if cells else 60} 90 90 90",
            f"X-RAY_WAVELENGTH= {wavelengths[n] if wavelengths else 1}",
            "NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD= 5",
            *(f"ITEM_{name}= {i + 1}" for i, name in enumerate([*"HKL", "IOBS", "SIGMA(IOBS)"])),
            "END_OF_HEADER",
        ]
        paths.append(folder / f"{n:03}.HKL")
        table = np.column_stack([hkl, values, sigma])
        text = {"header": "\n".join(header), "footer": "END_OF_DATA", "comments": "!"}
        np.savetxt(paths[-1], table, "%d %d %d %.2f %.2f", **text)
    return paths


def column(path, label="IMEAN"):
    mtz = gemmi.read_mtz_file(str(path))
    values = np.array(mtz.column_with_label(label))
    pairs = zip(map(tuple, mtz.make_miller_array()), values, strict=True)
    return {hkl: value for hkl, value in pairs if np.isfinite(value)}


def correlation(merged, true, indexing):
    asu, operations = gemmi.ReciprocalAsu(GROUP), GROUP.operations()
    indices = (tuple(asu.to_asu(hkl @ indexing, operations)[0]) for hkl in UNIQUE)
    pairs = [(merged[h], value) for h, value in zip(indices, true, strict=True) if h in merged]
    return np.corrcoef(np.array(pairs).T)[0, 1]


def indexing_of(merged, true):
    """The one indexing in which the merged intensities are the true ones."""
    both = [np.eye(3, dtype=int), OTHER_INDEXING]
    (found,) = (n for n in (0, 1) if correlation(merged, true, both[n]) > 0.98)
    return found


def codes(result):
    return {warning["code"] for warning in result.report["warnings"]}


def members(result):
    return [cluster["sweeps"] for cluster in result.report["clusters"]]


@pytest.mark.parametrize("counts", [15, 400])
def test_one_form_stays_one_however_weak(tmp_path, counts):
    result = harker.scale(write_wedges(tmp_path, [form(0)] * 60, counts), output=tmp_path / "out")
    assert members(result) == [list(range(1, 61))]
    assert result.report["symmetry"]["laue_class"] == "4/m"
    assert not codes(result) & {"several_forms", "sweeps_disagree", "sweep_left_out"}


def test_three_forms_are_parted_in_one_indexing_and_junk_is_dropped(tmp_path):
    forms = [form(0), form(0.4), form(0.5, towards=3)]
    junk = [abs(factors(10 + n)) ** 2 for n in range(5)]
    wedges = write_wedges(tmp_path, [forms[0]] * 30 + [forms[1]] * 20 + [forms[2]] * 10 + junk)
    result = harker.scale(wedges, output=tmp_path / "out")
    assert members(result) == [list(range(1, 31)), list(range(31, 51)), list(range(51, 61))]
    merged = [column(result.folder / c["folder"] / "merged.mtz") for c in result.report["clusters"]]
    assert len({indexing_of(*pair) for pair in zip(merged, forms, strict=True)}) == 1
    assert result.report["clusters"][1]["cc"] == pytest.approx(np.cos(0.4) ** 2, abs=0.06)
    for sweep in result.report["sweeps"][60:]:
        assert sweep["membership"]["cc"] < 0.3
        assert sweep["membership"]["delta_cc_half"] < 0
        assert "correlate" in sweep["left_out"]

    assert "sweeps_disagree" not in codes(result)

    # What the user has put into a cluster's folder outlasts any number of runs.
    (result.folder / "cluster_2/mine.pdb").touch()
    for count in (50, 50, 30):
        harker.scale(wedges[:count], output=result.folder)
    assert [path.name for path in result.folder.glob("cluster_*/*")] == ["mine.pdb"]
    assert (result.folder / "earlier/cluster_2/merged.mtz").exists()


def test_crystals_that_differ_by_degrees_stay_together_with_a_warning(tmp_path):
    angles = np.random.default_rng(1).normal(0, 0.2, 60).clip(-0.35, 0.35)
    result = harker.scale(write_wedges(tmp_path, map(form, angles)), output=tmp_path / "out")
    assert len(members(result)) == 1
    assert "sweeps_disagree" in codes(result)


def test_other_cells_and_bad_files_keep_their_numbers(tmp_path):
    wedges = write_wedges(tmp_path, [form(0)] * 18, cells=[60] * 12 + [70] * 5 + [90])
    wedges[1].write_text("!FORMAT=XDS_ASCII\n")
    result = harker.scale(wedges, output=tmp_path / "out")
    assert members(result) == [[1, *range(3, 13)], list(range(13, 18))]
    assert wedges[1].name in result.report["sweeps"][1]["left_out"]
    assert "cell" in result.report["sweeps"][17]["left_out"]
    assert {"files_left_out", "several_forms"} < codes(result)
    with pytest.raises(harker.InputError, match=wedges[1].name):
        harker.scale(wedges[1], output=tmp_path / "none")


def test_wavelengths_are_scaled_together_and_merged_apart(tmp_path):
    forms = [form(0), form(0.12)]
    wedges = write_wedges(
        tmp_path, [forms[0]] * 15 + [forms[1]] * 15, 4000, [0.98] * 15 + [0.9] * 15
    )
    path = harker.scale(wedges, output=tmp_path / "out").folder / "merged.mtz"
    datasets = gemmi.read_mtz_file(str(path)).datasets
    assert [(d.dataset_name, round(d.wavelength, 3)) for d in datasets][2:] == [
        ("w1", 0.98),
        ("w2", 0.9),
    ]
    parts = [column(path, f"IMEAN_w{n}") for n in (1, 2)]
    indexing = [np.eye(3, dtype=int), OTHER_INDEXING][indexing_of(parts[0], forms[0])]
    for part, own, other in zip(parts, forms, reversed(forms), strict=True):
        assert correlation(part, own, indexing) > correlation(part, other, indexing) + 0.005
    assert np.mean(list(parts[0].values())) == pytest.approx(np.mean(list(parts[1].values())), 0.05)


def simulate(folder, options):
    subprocess.run(["harker", "simulate", *options.split(), "-q", "-o", folder], check=True)
    return folder


def test_wedges_from_frames_give_the_same_on_any_threads_or_ranks(tmp_path):
    small = "--cell 40,40,30,90,90,90 --pixels 400 --d-min 2.4 --width 1 --frame-count 6"
    photons = [400] * 8 + [0.001]
    masters = [
        simulate(tmp_path / str(n), f"{small} --seed {n} --photons {p}") / "sweep_master.h5"
        for n, p in enumerate(photons)
    ]
    masters.append(tmp_path / "cut_master.h5")
    masters[-1].write_bytes(masters[0].read_bytes()[:3000])
    result = harker.process(masters, output=tmp_path / "one", threads=1)
    assert "cut_master.h5" in result.summary
    assert members(result) == [list(range(1, 9))]
    assert result.report["sweeps"][8]["left_out"]
    assert any("was tried first" in note for note in result.report["notes"])
    expected = (result.folder / "merged.mtz").read_bytes()
    harker.process(masters, output=tmp_path / "three", threads=3)
    assert (tmp_path / "three/merged.mtz").read_bytes() == expected

    launcher = os.environ.get("HARKER_MPIRUN") or pytest.skip("needs MPI")
    allowed = ["ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"]
    subprocess.run(
        [launcher, "-n", "2", shutil.which("harker"), "process", *masters, "-o", tmp_path / "two"],
        env=os.environ | {f"OMPI_{name}": "1" for name in allowed},
        check=True,
        timeout=300,
    )
    assert (tmp_path / "two/merged.mtz").read_bytes() == expected


def test_a_difference_is_found_in_either_indexing_and_extrapolates_to_the_truth(tmp_path):
    options = "--format merged --atoms 350 --space-group P43 --photons 2000"
    apo, part, whole = (
        simulate(tmp_path / str(n), f"{options} --ligand {ligand} --seed {n}")
        for n, ligand in enumerate([0, 0.3, 1])
    )
    mtz = gemmi.read_mtz_file(str(part / "data.mtz"))
    mtz.reindex(gemmi.Op("k,h,-l"))
    mtz.write_to_file(str(tmp_path / "turned.mtz"))
    known = apo / "data.mtz", apo / "truth.pdb"
    result = harker.difference(
        tmp_path / "turned.mtz", *known, occupancy=0.3, output=tmp_path / "d"
    )
    assert result.report["difference"]["reindex"] != "h,k,l"
    assert result.report["difference"]["blobs"][0]["height"] > 10
    assert "not_isomorphous" not in codes(result)
    found, start, end = (
        column(path, "F")
        for path in (result.folder / "extrapolated.mtz", apo / "data.mtz", whole / "data.mtz")
    )
    changes = np.array([(found[h] - start[h], end[h] - start[h]) for h in found]).T
    assert np.corrcoef(changes)[0, 1] > 0.7
    assert np.polyfit(changes[1], changes[0], 1)[0] == pytest.approx(1, abs=0.25)

    mtz.set_cell_for_all(
        gemmi.UnitCell(mtz.cell.a * 1.03, mtz.cell.b * 1.03, mtz.cell.c, 90, 90, 90)
    )
    mtz.write_to_file(str(tmp_path / "swollen.mtz"))
    swollen = harker.difference(tmp_path / "swollen.mtz", *known, output=tmp_path / "d")
    assert "not_isomorphous" in codes(swollen)
    other = simulate(tmp_path / "other", "--format merged --atoms 350 --space-group P43212")
    with pytest.raises(harker.NoResult, match="crystal form"):
        harker.difference(other / "data.mtz", *known, output=tmp_path / "d")
