"""Structures with no model, from intensities that NumPy and gemmi sum over planted atoms."""

import itertools
import json
import subprocess

import gemmi
import jsonschema
import numpy as np
import pytest
from test_reports import DOCS, closed, shown_in

import harker

CELL = gemmi.UnitCell(7.1, 8.3, 11.9, 90, 90, 90)
# A chiral molecule: 1-chloroethanol with a carboxyl group, in angstroms.
MOLECULE = [
    ("C", 0.0, 0.0, 0.0),
    ("Cl", 1.03, 1.03, 1.03),
    ("O", -0.82, -0.82, 0.82),
    ("C", -0.88, 0.88, -0.88),
    ("C", 0.88, -0.88, -0.88),
    ("O", 0.80, -2.10, -0.85),
    ("O", 1.72, -0.25, -1.68),
]


def intensities(group, cell, atoms, hkl, b, wavelength):
    """Takes elements with fractional positions."""
    s2 = cell.calculate_1_d2_array(hkl)
    total = 0
    for symbol in {atom[0] for atom in atoms}:
        element = gemmi.Element(symbol)
        real, imaginary = gemmi.cromer_liberman(element.atomic_number, gemmi.hc / wavelength)
        form = np.array([element.it92.calculate_sf(x / 4) for x in s2]) + real + 1j * imaginary
        sites = np.array([atom[1] for atom in atoms if atom[0] == symbol])
        for op in gemmi.SpaceGroup(group).operations():
            moved = (sites @ np.array(op.rot).T + op.tran) / op.DEN
            total = total + form * np.exp(2j * np.pi * hkl @ moved.T).sum(1)
    return abs(total) ** 2 * np.exp(-b * s2 / 2)


def sphere(cell, d_min):
    half = gemmi.make_miller_array(cell, gemmi.SpaceGroup("P1"), d_min)
    return np.concatenate([half, -half])


def planted(hand=1):
    return [
        (e, cell_position([hand * (c + o) for c, o in zip(at, (0.3, 1.2, 1.6), strict=True)]))
        for e, *at in MOLECULE
    ]


def cell_position(point):
    return CELL.fractionalize(gemmi.Position(*point)).tolist()


def write_hkl(path, cell, hkl, values):
    values = values * 9e4 / values.max()
    sigmas = np.sqrt(0.5 * values + 4 + (0.01 * values) ** 2)
    values = values + sigmas * np.random.default_rng(1).normal(size=len(values))
    rows = zip(hkl, values, sigmas, strict=True)
    path.write_text("".join(f"{h:4}{k:4}{m:4}{v:8.1f}{s:8.1f}\n" for (h, k, m), v, s in rows))
    path.with_suffix(".ins").write_text(f"CELL 1.54 {' '.join(map(str, cell.parameters))}\n")
    return path


def molecule_file(folder, hand=1):
    hkl = sphere(CELL, 0.85)
    values = intensities("P212121", CELL, planted(hand), hkl, 2.5, 1.54)
    return write_hkl(folder / "data.hkl", CELL, hkl, values)


def chiral_volume(points):
    """Of Cl, O and the carboxyl's C about the centre, which the bond lengths identify."""

    def near(centre, element, reach):
        return [p for e, p in points if e == element and 0 < np.linalg.norm(p - centre) < reach]

    chlorine = next(p for e, p in points if e == "Cl")
    (centre,) = near(chlorine, "C", 1.9)
    (oxygen,) = near(centre, "O", 1.6)
    (carboxyl,) = [p for p in near(centre, "C", 1.7) if len(near(p, "O", 1.5)) == 2]
    return np.linalg.det([p - centre for p in (chlorine, oxygen, carboxyl)])


def follows_schema(report):
    jsonschema.validate(report, closed(json.loads((DOCS / "report.schema.json").read_text())))


@pytest.mark.parametrize("hand", [1, -1])
def test_a_molecule_is_solved_whole_and_in_its_hand(tmp_path, hand):
    out = tmp_path / "out"
    report = harker.solve(
        molecule_file(tmp_path, hand), elements=["C", "O", "Cl"], output=out
    ).report
    follows_schema(report)
    structure = report["structure"]
    assert (structure["verdict"], structure["formula"]) == ("solved", "C3 Cl O3")
    assert structure["r1"] < 0.05
    assert abs(structure["flack"]) < 0.1
    solved = gemmi.read_small_structure(str(out / "solved.cif"))
    assert solved.spacegroup.number == 19
    found = [(s.element.name, np.array(s.orth(solved.cell).tolist())) for s in solved.sites]
    true = [(e, hand * np.array(at)) for e, *at in MOLECULE]
    assert chiral_volume(found) == pytest.approx(chiral_volume(true), abs=0.1)
    assert all(s.u_iso == pytest.approx(2.5 / (8 * np.pi**2), rel=0.15) for s in solved.sites)
    assert "LATT -1" in (out / "unmerged.ins").read_text()


def test_the_files_are_the_same_on_any_threads_and_can_be_solved_again(tmp_path):
    data = molecule_file(tmp_path)
    for threads in (1, 3):
        harker.solve(data, elements="C3 O3 Cl", threads=threads, output=tmp_path / str(threads))
    cif, res, hkl = ((tmp_path / "1" / f"solved.{e}").read_text() for e in ("cif", "res", "hkl"))
    assert res == (tmp_path / "3/solved.res").read_text()
    assert max(map(len, res.splitlines())) <= 80
    whole = tmp_path / "whole.cif"
    whole.write_text(f"{cif}_shelx_res_file\n;\n{res};\n_shelx_hkl_file\n;\n{hkl};\n")
    for source in (whole, tmp_path / "1/solved.hkl", tmp_path / "1/merged.mtz"):
        report = harker.solve(source, elements="C,O,Cl", output=tmp_path / "again").report
        assert report["structure"]["formula"] == "C3 Cl O3"
    assert "ellipsoids at 50%" in shown_in(tmp_path / "again")["text"]


@pytest.mark.parametrize("edge", [5.3, 5.5, 5.7, 5.9, 6.1, 6.3])
def test_rock_salt_keeps_its_centre_though_its_strong_reflections_fit_a_false_one(tmp_path, edge):
    cell = gemmi.UnitCell(edge, edge, edge, 90, 90, 90)
    hkl = sphere(cell, 0.5)
    hkl = np.ascontiguousarray(hkl[np.ptp(hkl % 2, axis=1) == 0])
    values = intensities("F1", cell, [("Cl", (0, 0, 0)), ("Na", (0.5, 0, 0))], hkl, 1.5, 0.71)
    data = write_hkl(tmp_path / "data.hkl", cell, hkl, values)
    report = harker.solve(data, elements="Na,Cl", wavelength=0.71, output=tmp_path / "out").report
    assert (report["crystal"]["space_group"], report["structure"]["verdict"]) == (
        "F m -3 m",
        "solved",
    )


def test_a_cif_may_list_its_reflections_and_must_list_them_whole(tmp_path):
    names = [f"length_{n}" for n in "abc"] + [f"angle_{n}" for n in ("alpha", "beta", "gamma")]
    cell = "".join(f"_cell_{n} {x}(1)\n" for n, x in zip(names, CELL.parameters, strict=True))
    tags = ["index_h", "index_k", "index_l", "F_squared_meas", "F_squared_sigma"]
    loop = "".join(f"_refln_{tag}\n" for tag in tags) + molecule_file(tmp_path).read_text()
    text = f"data_a\n{cell}_diffrn_radiation_wavelength 1.54\nloop_\n{loop}"
    cif, out = tmp_path / "listed.cif", tmp_path / "out"
    cif.write_text(text + "1 2 3 ? ?\n")
    assert harker.solve(cif, elements="C,O,Cl", output=out).report["structure"]["r1"] < 0.05
    cif.write_text(text.replace("index_l", "scale_group_code"))
    with pytest.raises(harker.InputError, match=r"listed\.cif.*no number for _refln_index_l"):
        harker.solve(cif, elements="C,O,Cl", output=out)


def test_a_device_makes_the_density_and_changes_nothing(tmp_path, opencl):
    data = molecule_file(tmp_path)
    for device in ("cpu", opencl):
        report = harker.solve(
            data, elements="C,O,Cl", device=device, output=tmp_path / device
        ).report
    assert report["devices"]["density"] == opencl
    assert len({(tmp_path / device / "solved.res").read_text() for device in ("cpu", opencl)}) == 1


@pytest.mark.parametrize(("heavy", "is_worth_it"), [("Se", True), ("C", False)])
def test_the_verdict_says_when_the_anomalous_signal_is_worth_phasing(tmp_path, heavy, is_worth_it):
    cell = gemmi.UnitCell(30, 34, 40, 90, 90, 90)
    places = np.random.default_rng(5).random((400, 3))
    atoms = [(heavy if n < 4 else "C", at) for n, at in enumerate(places)]
    hkl = sphere(cell, 2.5)
    data = write_hkl(
        tmp_path / "data.hkl", cell, hkl, intensities("P212121", cell, atoms, hkl, 20, 0.97)
    )
    report = harker.scale(data, output=tmp_path / "out").report
    assert ("worth phasing to 2." in report["verdict"]) == is_worth_it
    assert bool(report["merging"].get("anomalous_limit")) == is_worth_it


def test_bad_options_are_named(tmp_path):
    data, out = molecule_file(tmp_path), tmp_path / "out"
    with pytest.raises(harker.InputError, match="Xx is no element"):
        harker.solve(data, elements="C,Xx", output=out)
    with pytest.raises(harker.InputError, match="needs the crystal's elements"):
        harker.solve(data, output=out)
    with pytest.raises(harker.InputError, match="one-letter codes"):
        harker.phase(data, scatterer="S", sequence=data, output=out)
    (tmp_path / "long.seq").write_text("MET ALA CYS GLY\n")
    with pytest.raises(harker.InputError, match="not those of three letters"):
        harker.phase(data, scatterer="S", sequence=tmp_path / "long.seq", output=out)


def test_random_intensities_are_unsolved(tmp_path):
    cell = gemmi.UnitCell(6.1, 7.3, 8.2, 81, 76, 69)
    half = gemmi.make_miller_array(cell, gemmi.SpaceGroup("P1"), 0.95)
    values = np.random.default_rng(2).exponential(size=len(half))
    values *= np.exp(-3 * cell.calculate_1_d2_array(half))
    data = write_hkl(tmp_path / "data.hkl", cell, np.concatenate([half, -half]), np.tile(values, 2))
    with pytest.raises(harker.NoResult):
        harker.solve(data, elements="C,O", output=tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    follows_schema(report)
    assert report["structure"]["verdict"] == "unsolved"
    assert not (tmp_path / "solved.cif").exists()


def test_a_twin_that_mimics_a_higher_symmetry_is_known_by_its_absences(tmp_path):
    cell = gemmi.UnitCell(14, 14, 12, 90, 90, 90)
    atoms = [("C", at) for at in np.random.default_rng(3).random((14, 3))]
    hkl = sphere(cell, 1.0)
    mates = np.ascontiguousarray(hkl[:, [1, 0, 2]] * np.int32([1, 1, -1]))
    values = sum(intensities("I41/a", cell, atoms, h, 2, 1.54) for h in (hkl, mates))
    data = write_hkl(tmp_path / "data.hkl", cell, hkl, values)
    report = harker.scale(data, output=tmp_path / "out").report
    assert "twinning" in [warning["code"] for warning in report["warnings"]]
    assert 88 in [gemmi.SpaceGroup(n).number for n in report["crystal"]["space_group_candidates"]]


def test_a_protein_is_phased_in_its_hand(tmp_path):
    crystal = "--format merged --atoms 500 --cell 42,42,48,90,90,90 --space-group P43 --d-min 2.2"
    subprocess.run(["harker", "simulate", *crystal.split(), "-o", tmp_path], check=True)
    with pytest.raises(harker.InputError, match="needs Bijvoet pairs"):
        harker.phase(tmp_path / "data.mtz", scatterer="Se", output=tmp_path / "none")

    truth = gemmi.read_structure(str(tmp_path / "truth.pdb"))
    cell, group = truth.cell, gemmi.SpaceGroup("P43")
    sites = [cell.fractionalize(site.atom.pos).tolist() for site in truth[0].all()]
    atoms = [("Se" if n % 170 == 50 else "C", at) for n, at in enumerate(sites)]
    hkl = gemmi.make_miller_array(cell, group, 2.2, 20)
    plus, minus = (np.sqrt(intensities("P43", cell, atoms, h, 20, 0.97)) for h in (hkl, -hkl))
    sigma = np.full(len(hkl), 0.01 * plus.mean())
    noise = sigma * np.random.default_rng(4).normal(size=(2, len(hkl)))
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = gemmi.SpaceGroup("P41")
    mtz.add_dataset("peak").wavelength = 0.97
    mtz.set_cell_for_all(cell)
    for mate, (label, kind) in itertools.product(("(+)", "(-)"), (("F", "G"), ("SIGF", "L"))):
        mtz.add_column(label + mate, kind)
    columns = [hkl, abs(plus + noise[0]), sigma, abs(minus + noise[1]), sigma]
    mtz.set_data(np.column_stack(columns).astype(np.float32))
    mtz.write_to_file(str(tmp_path / "sad.mtz"))
    (tmp_path / "one.fasta").write_text(">invented\nMMM" + "A" * (len(sites) // 8) + "\n")

    options = {"scatterer": "Se", "sequence": tmp_path / "one.fasta", "residues": len(sites) // 8}
    for threads in (1, 3):
        out = tmp_path / str(threads)
        report = harker.phase(tmp_path / "sad.mtz", threads=threads, output=out, **options).report
    assert (out / "maps.mtz").read_bytes() == (tmp_path / "1/maps.mtz").read_bytes()
    follows_schema(report)
    assert (report["phasing"]["verdict"], report["crystal"]["space_group"]) == ("solved", "P 43")
    maps = gemmi.read_mtz_file(str(out / "maps.mtz"))
    assert maps.column_with_label("HLD").type == "A"
    # The origin is free along c, and has two choices across it.
    grid = maps.transform_f_phi_to_map("FWT", "PHWT", sample_rate=3)
    grid.normalize()
    light = [at for element, at in atoms[::10] if element == "C"]
    heights = [
        np.mean(
            [grid.interpolate_value(gemmi.Fractional(x + u, y + u, z + w)) for x, y, z in light]
        )
        for u, w in itertools.product((0, 0.5), np.arange(0, 1, 0.005))
    ]
    assert max(heights) > 1.5
    assert "Se sites" in shown_in(out)["plots"]
