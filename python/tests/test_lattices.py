"""Indexing and prediction, against planted lattices and the Ewald construction."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import harker


def true_basis(folder: Path) -> NDArray[np.float64]:
    (crystal,) = json.loads((folder / "truth.expt").read_text())["crystal"]
    return np.array([crystal[f"real_space_{axis}"] for axis in "abc"])


def is_same_lattice(basis: NDArray[Any], other: NDArray[Any]) -> bool:
    change = basis @ np.linalg.inv(other)
    whole = np.rint(change)
    return np.allclose(change, whole, atol=0.01) and round(np.linalg.det(whole)) == 1


def test_two_planted_lattices_are_found_among_noise() -> None:
    random = np.random.default_rng(2)
    turns = [np.linalg.qr(random.normal(size=(3, 3)))[0] for _ in range(2)]
    bases = [np.diag([41.0, 53.0, 67.0]) @ turn * np.linalg.det(turn) for turn in turns]
    points = [
        random.integers(-12, 13, (count, 3)) @ np.linalg.inv(basis).T
        for count, basis in zip((120, 60), bases, strict=True)
    ]
    vectors = np.vstack([*points, random.uniform(-0.2, 0.2, (20, 3))])
    first, second = harker.index_vectors(vectors, (41, 53, 67, 90, 90, 90))
    assert is_same_lattice(first.basis, bases[0]) and is_same_lattice(second.basis, bases[1])
    np.testing.assert_allclose(np.linalg.norm(first.basis, axis=1), [41, 53, 67], rtol=2e-3)
    assert 120 <= first.indexed < 140
    assert len(harker.index_vectors(vectors, (41, 53, 67, 90, 90, 90), max_crystals=1)) == 1
    assert harker.index_vectors(vectors[-20:], (41, 53, 67, 90, 90, 90)) == []


def test_the_vectors_of_spots_give_the_planted_orientation(sweep_folder: Path) -> None:
    (sweep,) = harker.read_sweeps(sweep_folder / "truth.expt")
    vectors = harker.find_spots(sweep).vectors
    assert vectors is not None
    (lattice,) = harker.index_vectors(vectors, (58, 58, 38, 90, 90, 90), space_group=96)
    assert is_same_lattice(lattice.basis, true_basis(sweep_folder))


def test_prediction_agrees_with_the_ewald_construction(sweep_folder: Path) -> None:
    (sweep,) = harker.read_sweeps(sweep_folder / "sweep_master.h5")
    basis = true_basis(sweep_folder)
    found = harker.predict(sweep, basis, d_min=5, d_max=20)

    def diffracted(hkl: NDArray[Any], degrees: NDArray[Any] | float) -> NDArray[Any]:
        x, y, z = np.linalg.inv(basis) @ hkl.T
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        return np.array([x, cos * y - sin * z, sin * y + cos * z - 1 / sweep.wavelength])

    rays = diffracted(found.hkl, found.positions[:, 2] * sweep.frame_width)
    np.testing.assert_allclose(np.linalg.norm(rays, axis=0), 1 / sweep.wavelength, atol=1e-7)
    assert sweep.beam_centre is not None
    pixels = (rays[:2] / rays[2]).T * [-1, 1] * sweep.distance / 0.15 + sweep.beam_centre
    # Rays go a little way into the sensor.
    np.testing.assert_allclose(found.positions[:, :2], pixels, atol=0.35)

    every = np.array([hkl for hkl in itertools.product(range(-12, 13), repeat=3) if any(hkl)])
    d = 1 / np.linalg.norm(every @ np.linalg.inv(basis).T, axis=1)
    before, after = (
        np.linalg.norm(diffracted(every, angle), axis=0) > 1 / sweep.wavelength for angle in (0, 40)
    )
    crossing = {tuple(hkl) for hkl in every[(before != after) & (d >= 5) & (d <= 20)]}
    predicted = {tuple(hkl) for hkl in found.hkl}
    # Those that graze the sphere are left out, or cross it twice.
    assert len(crossing) > 400 and len(crossing ^ predicted) <= 0.01 * len(crossing)
    np.testing.assert_allclose(
        1 / found.d, np.linalg.norm(found.hkl / [58, 58, 38], axis=1), rtol=1e-5
    )

    centred = harker.predict(sweep, basis, space_group="I4", d_min=5, d_max=20)
    np.testing.assert_array_equal(centred.hkl, found.hkl[found.hkl.sum(axis=1) % 2 == 0])
    assert len(harker.predict(sweep, basis, mosaicity=1, d_min=5, d_max=20).d) > len(found.d)


def test_an_expt_file_predicts_the_spots_that_are_seen(sweep_folder: Path) -> None:
    (sweep,) = harker.read_sweeps(sweep_folder / "truth.expt")
    predicted = harker.predict(sweep).positions
    seen = harker.find_spots(sweep).positions[::10]
    misses = np.linalg.norm(seen[:, None] - predicted, axis=2).min(axis=1)
    assert np.median(misses) < 0.4


def test_bad_arguments_are_named(sweep_folder: Path) -> None:
    (sweep,) = harker.read_sweeps(sweep_folder / "sweep_master.h5")
    with pytest.raises(harker.InputError, match="sweep_master.h5: there is no crystal"):
        harker.predict(sweep)
    with pytest.raises(TypeError, match="sweep must be a Sweep, not list"):
        harker.predict([sweep])  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="max_crystals must be a whole number, not float"):
        harker.index_vectors([], [], max_crystals=1.5)  # type: ignore[arg-type]
    with pytest.raises(harker.InputError, match="right-handed"):
        harker.predict(sweep, np.ones((3, 3)))
    with pytest.raises(harker.InputError, match="d_min must be under d_max"):
        harker.predict(sweep, np.eye(3) * 20, d_min=4, d_max=2)
    with pytest.raises(harker.InputError, match="components"):
        harker.index_vectors(np.full((20, 3), np.nan), (9, 9, 9, 90, 90, 90))
    with pytest.raises(harker.InputError, match="no crystal's cell"):
        harker.index_vectors(np.ones((20, 3)), (9, 9, 9, 90, 90, 200))
    with pytest.raises(harker.InputError, match=r"shape \(n, 3\), not \(3, 20\)"):
        harker.index_vectors(np.ones((3, 20)), (9, 9, 9, 90, 90, 90))
