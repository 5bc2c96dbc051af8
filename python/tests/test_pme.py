"""PME, against a direct Ewald sum."""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import harker

COULOMB = 1389.35457644
CELL = np.array([[9.0, 0, 0], [1, 8, 0], [-1, 2, 10]])
POSITIONS = np.random.default_rng(1).uniform(size=(8, 3)) @ CELL
CHARGES = np.array([1, -1, 0.5, -0.5, 2, -1, -0.75, -0.25])


def lattice(reach: int) -> NDArray[Any]:
    return np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)))


def reciprocal_potentials(r: NDArray[Any], alpha: float) -> NDArray[Any]:
    k = 2 * np.pi * lattice(8) @ np.linalg.inv(CELL).T
    k = k[k.any(axis=1)]
    k2, waves = (k * k).sum(axis=1), np.exp(1j * k @ r.T)
    terms = np.exp(-k2 / (4 * alpha**2)) / k2 * (waves @ CHARGES)
    return np.asarray(COULOMB * 4 * np.pi / np.linalg.det(CELL) * (terms @ waves.conj()).real)


def ewald_potentials(r: NDArray[Any]) -> NDArray[Any]:
    alpha = 0.4
    d = np.linalg.norm(r[None, :, None] + lattice(2) @ CELL - r[:, None, None], axis=3)
    d[d == 0] = np.inf
    direct = (np.vectorize(math.erfc)(alpha * d) / d).sum(axis=2) @ CHARGES
    own = 2 * alpha / np.sqrt(np.pi) * CHARGES
    return np.asarray(reciprocal_potentials(r, alpha) + COULOMB * (direct - own))


def ewald_energy(r: NDArray[Any]) -> float:
    return float(CHARGES @ ewald_potentials(r) / 2)


@pytest.fixture(scope="module")
def parameters() -> harker.PmeParameters:
    return harker.choose_pme_parameters(POSITIONS, CELL, CHARGES, tolerance=1e-7)


def test_the_sum_agrees_with_ewalds(parameters: harker.PmeParameters) -> None:
    result = harker.Pme(parameters).compute(POSITIONS, CELL, CHARGES)
    assert result.energy == pytest.approx(ewald_energy(POSITIONS), rel=1e-6)
    assert np.trace(result.virial) == pytest.approx(result.energy, rel=1e-5)
    np.testing.assert_allclose(result.potentials, ewald_potentials(POSITIONS), atol=1e-3)
    steps = 1e-4 * np.eye(24).reshape(24, 8, 3)
    slopes = [(ewald_energy(POSITIONS + s) - ewald_energy(POSITIONS - s)) / 2e-4 for s in steps]
    np.testing.assert_allclose(-result.forces.ravel(), slopes, atol=1e-3)
    assert not result.forces.flags.owndata


def test_frames_in_single_precision(parameters: harker.PmeParameters) -> None:
    frames = np.stack([POSITIONS, POSITIONS[::-1]])
    result = harker.Pme(parameters).compute(frames.astype(np.float32), CELL, CHARGES)
    np.testing.assert_allclose(result.energy, [ewald_energy(r) for r in frames], rtol=1e-4)
    assert result.forces.dtype == np.float32
    assert (result.forces.shape, result.potentials.shape, result.virial.shape) == (
        (2, 8, 3),
        (2, 8),
        (2, 3, 3),
    )


def test_scaled_pairs_and_the_mesh_alone(parameters: harker.PmeParameters) -> None:
    def coulomb(i: int, j: int) -> float:
        d = np.linalg.norm(POSITIONS[j] + lattice(1) @ CELL - POSITIONS[i], axis=1).min()
        return float(COULOMB * CHARGES[i] * CHARGES[j] / d)

    scaled = harker.Pme(parameters, exclude=[(0, 1), (2, 4)], scales=[0, 0.75])
    expected = ewald_energy(POSITIONS) - coulomb(0, 1) - coulomb(2, 4) / 4
    assert scaled.compute(POSITIONS, CELL, CHARGES).energy == pytest.approx(expected, rel=1e-6)

    own = harker.PmeParameters(alpha=0.4, cutoff=9, grid=(32, 32, 32), order=8)
    mesh = harker.Pme(own, mesh_only=True).compute(POSITIONS, CELL, CHARGES)
    np.testing.assert_allclose(mesh.potentials, reciprocal_potentials(POSITIONS, 0.4), atol=1e-3)
    assert harker.choose_pme_parameters(POSITIONS, CELL, CHARGES, cutoff=6).cutoff == 6


def test_bad_arguments_are_named(parameters: harker.PmeParameters) -> None:
    with pytest.raises(harker.InputError, match="order"):
        harker.Pme(dataclasses.replace(parameters, order=20))
    with pytest.raises(harker.InputError, match="charges must have the shape"):
        harker.Pme(parameters).compute(POSITIONS, CELL, CHARGES[1:])
    with pytest.raises(harker.InputError, match="names atom 8"):
        harker.Pme(parameters, exclude=[(0, 8)]).compute(POSITIONS, CELL, CHARGES)
    with pytest.raises(harker.InputError, match="scales must have the shape"):
        harker.Pme(parameters, exclude=[(0, 1)], scales=[0, 1])
    with pytest.raises(harker.InputError, match="tolerance"):
        harker.choose_pme_parameters(POSITIONS, CELL, CHARGES, tolerance=0)


def test_two_charged_sheets_attract_as_a_capacitor_does() -> None:
    r, cell, charges = [[0, 0, 0], [1, 1, 12]], np.diag([3.0, 4, 0]), [1, -1]
    slab = (True, True, False)
    parameters = harker.choose_pme_parameters(r, cell, charges, tolerance=1e-7, periodic=slab)
    forces = harker.Pme(parameters).compute(r, cell, charges, periodic=slab).forces
    np.testing.assert_allclose(forces[0], [0, 0, 2 * np.pi * 1389.35457644 / 12], atol=1e-3)
