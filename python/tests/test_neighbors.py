"""Neighbours, against brute force."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import harker

CELL = np.array([[7.0, 0, 0], [2, 6, 0], [-1, 1.5, 8]])
SHIFTS = np.array(list(itertools.product(range(-3, 4), repeat=3)))


def atoms(seed: int, *shape: int) -> NDArray[np.float64]:
    return np.asarray(np.random.default_rng(seed).uniform(-0.3, 1.3, (*shape, 3)) @ CELL)


def all_distances(r: NDArray[Any]) -> NDArray[Any]:
    """Indexed by i, j and shift; an atom is not its own neighbour."""
    d: NDArray[Any] = np.linalg.norm(r[None, :, None] + SHIFTS @ CELL - r[:, None, None], axis=3)
    d[d == 0] = np.inf
    return d


def brute_pairs(r: NDArray[Any], cutoff: float) -> set[tuple[int, ...]]:
    return {(i, j, *SHIFTS[n]) for i, j, n in np.argwhere(all_distances(r) < cutoff)}


def listed(found: harker.Neighbors, cutoff: float = np.inf) -> set[tuple[int, ...]]:
    rows = np.repeat(np.arange(len(found.starts) - 1), np.diff(found.starts))
    table = np.column_stack([rows, found.indices, found.shifts])
    return set(map(tuple, table[found.distances < cutoff]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nearest_in_several_frames(dtype: Any) -> None:
    frames = atoms(1, 3, 25).astype(dtype)
    found = harker.NeighborSearch().nearest(frames, CELL, 5)
    d = np.array([all_distances(r.astype(float)).min(axis=2) for r in frames])
    d[:, range(25), range(25)] = np.inf
    np.testing.assert_array_equal(found.indices.reshape(3, 25, 5), np.argsort(d)[..., :5])
    np.testing.assert_allclose(found.distances.reshape(3, 25, 5), np.sort(d)[..., :5], rtol=1e-9)


def test_pairs_and_their_options() -> None:
    r, search = atoms(2, 20), harker.NeighborSearch(threads=2)
    every = brute_pairs(r, 7.5)
    assert listed(search.pairs(np.asfortranarray(r), CELL.tolist(), 7.5)) == every
    half = listed(search.pairs(r, CELL, 7.5, half=True))
    assert half < every and 2 * len(half) == len(every)
    slab = search.pairs(r, CELL, 7.5, periodic=(True, True, False))
    assert listed(slab) == {pair for pair in every if pair[4] == 0}
    even = search.pairs(r, CELL, 7.5, mask=np.arange(20) % 2 == 0)
    assert listed(even) == {pair for pair in every if pair[0] % 2 == pair[1] % 2 == 0}
    assert search.pairs(r, CELL, 1e-3).shifts.shape == (0, 3)


def test_results_outlive_later_calls_and_the_search() -> None:
    frames, search = atoms(3, 6, 20), harker.NeighborSearch()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(search.pairs, frames, [CELL] * 6, [4] * 6))
    del search
    assert [listed(found) for found in results] == [brute_pairs(r, 4) for r in frames]
    assert not results[0].indices.flags.writeable and not results[0].indices.flags.owndata


def test_a_list_with_a_skin_is_kept_and_stays_complete() -> None:
    r, search, random = atoms(4, 30), harker.NeighborSearch(), np.random.default_rng(5)
    lists = set()
    for _ in range(12):
        r += random.normal(0, 0.04, r.shape)
        found = search.pairs(r, CELL, 3, skin=0.8)
        assert listed(found, 3) == brute_pairs(r, 3)
        lists.add(found.indices.tobytes())
    assert len(lists) <= 6


def test_a_device_gives_the_same_bits(opencl: str) -> None:
    r = atoms(6, 40)
    cpu, device = (harker.NeighborSearch(device=d).pairs(r, CELL, 4) for d in ("cpu", opencl))
    np.testing.assert_array_equal(device.distances, cpu.distances)
    assert listed(device) == brute_pairs(r, 4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"positions": np.zeros((3, 4))}, r"positions must have the shape .* not \(3, 4\)"),
        ({"positions": [[0, 0, 0], [0, np.nan, 0]]}, "atom 1"),
        ({"positions": [[0, 0, 0], [0, 0]]}, "positions is no array"),
        ({"cell": [7, 7, 7]}, "cell must have the shape"),
        ({"cell": np.ones((3, 3))}, "singular"),
        ({"cutoff": -1}, "cut-off must be positive"),
        ({"mask": [True]}, "mask must have the shape"),
    ],
)
def test_bad_arguments_are_named(change: dict[str, Any], words: str) -> None:
    sound: dict[str, Any] = {"positions": atoms(7, 4), "cell": CELL, "cutoff": 3}
    with pytest.raises(harker.InputError, match=words):
        harker.NeighborSearch().pairs(**(sound | change))


def test_a_batch_of_unequal_structures_has_the_pairs_of_each() -> None:
    random = np.random.default_rng(5)
    sizes, periodic = [7, 1, 30], [(True, True, True), (True, True, False), (False, False, False)]
    parts = [random.uniform(0, 6, (size, 3)) for size in sizes]
    cells = np.eye(3) * 4 + random.uniform(0, 1, (3, 3, 3))
    r, search = np.concatenate(parts), harker.NeighborSearch()
    batch = search.pairs_in_batch(r, cells, sizes, 5, periodic=periodic, vectors=True)
    alone = [
        search.pairs(*one, 5, periodic=p) for *one, p in zip(parts, cells, periodic, strict=True)
    ]
    np.testing.assert_array_equal(batch.distances, np.concatenate([a.distances for a in alone]))
    i = np.repeat(np.arange(len(r)), np.diff(batch.starts))
    shifts = np.einsum("na,nab->nb", batch.shifts, np.repeat(cells, sizes, axis=0)[i])
    np.testing.assert_allclose(batch.vectors, r[batch.indices] + shifts - r[i], atol=1e-12)
    assert alone[0].vectors is None
    with pytest.raises(harker.InputError, match="do not add up"):
        search.pairs_in_batch(r, cells, [7, 1, 29], 5)
