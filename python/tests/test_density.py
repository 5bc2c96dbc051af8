"""Models and their density, against a direct sum of structure factors."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import harker

PDB = """\
CRYST1   12.000   10.000   14.000  90.00 105.00  90.00 C 1 2 1
ATOM      1  C   GLY A   1       1.500   2.250   3.000  1.00 20.00           C
ANISOU    1  C   GLY A   1     3000   2000   2600    500   -400    300       C
ATOM      2  CA  GLY A   1      -0.750   4.000   7.125  0.50 30.00           C
"""
# International Tables C, table 6.1.1.4.
CARBON = [(2.31, 20.8439), (1.02, 10.2075), (1.5886, 0.5687), (0.865, 51.6512), (0.2156, 0)]


@pytest.fixture
def model(tmp_path: Path) -> harker.Model:
    (tmp_path / "two.pdb").write_text(PDB)
    return harker.read_model(tmp_path / "two.pdb")


def test_a_model_is_read_as_it_was_written(model: harker.Model) -> None:
    np.testing.assert_allclose(model.positions, [[1.5, 2.25, 3], [-0.75, 4, 7.125]], atol=1e-6)
    np.testing.assert_array_equal(model.elements, [6, 6])
    assert (model.cell, model.space_group) == ((12, 10, 14, 90, 105, 90), "C 1 2 1")


def test_the_density_transforms_to_the_direct_sum(model: harker.Model) -> None:
    beta = np.radians(105)
    axes = np.array([[12, 0, 0], [0, 10, 0], [14 * np.cos(beta), 0, 14 * np.sin(beta)]])
    hkl = np.array(list(itertools.product(range(-3, 4), repeat=3)))
    s = hkl @ np.linalg.inv(axes).T
    form = sum(a * np.exp(-b * (s * s).sum(axis=1) / 4) for a, b in CARBON)
    u = np.array([[0.3, 0.05, -0.04], [0.05, 0.2, 0.03], [-0.04, 0.03, 0.26]])
    expected = np.zeros(len(hkl), complex)
    atoms = zip(model.positions, (1, 0.5), (8 * np.pi**2 * u, 30 * np.eye(3)), strict=True)
    for (position, occupancy, b), turned in itertools.product(atoms, (s, s * [-1, 1, -1])):
        spread = np.einsum("ni,ij,nj->n", turned, b, turned) / 4
        expected += occupancy * form * np.exp(2j * np.pi * turned @ position - spread)
    expected *= 1 + (-1.0) ** (hkl[:, 0] + hkl[:, 1])

    for density in (
        harker.model_density(model, spacing=0.3),
        harker.model_density(model, shape=(41, 35, 50)),
    ):
        factors = np.fft.ifftn(density)[tuple(hkl.T)] * np.linalg.det(axes)
        np.testing.assert_allclose(factors, expected, atol=0.02)
    assert density.shape == (41, 35, 50) and not density.flags.owndata


def test_one_carbon_scatters_as_the_tables_say() -> None:
    carbon = harker.Model(
        positions=np.zeros((1, 3)),
        elements=np.array([6]),
        b_factors=np.array([20.0]),
        cell=(10, 10, 10, 90, 90, 90),
    )
    assert 1000 * harker.model_density(carbon).mean() == pytest.approx(6, abs=0.01)
    assert 1000 * harker.model_density(carbon, probe="electron").mean() == pytest.approx(
        2.509, abs=0.01
    )


def test_a_device_gives_the_same_bits(model: harker.Model, opencl: str) -> None:
    np.testing.assert_array_equal(
        harker.model_density(model, device=opencl), harker.model_density(model)
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cell": None}, "no cell"),
        ({"space_group": "P43212"}, "does not suit the group"),
        ({"space_group": "Q1"}, "'Q1' is no space group"),
        ({"elements": np.array([6, 200])}, "elements must be from"),
        ({"elements": np.array(["C", "C"])}, "elements must hold real numbers"),
        ({"b_factors": np.array([20.0])}, r"b_factors must have the shape \(2\)"),
        ({"positions": np.full((2, 3), np.inf)}, "positions must be"),
    ],
)
def test_a_bad_model_is_refused(model: harker.Model, change: dict[str, Any], words: str) -> None:
    with pytest.raises(harker.InputError, match=words):
        harker.model_density(dataclasses.replace(model, **change))


def test_a_file_without_atoms_is_named(tmp_path: Path) -> None:
    (tmp_path / "empty.pdb").write_text("END\n")
    with pytest.raises(harker.InputError, match="empty.pdb"):
        harker.read_model(tmp_path / "empty.pdb")
