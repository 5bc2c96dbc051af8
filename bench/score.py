"""Compares measured intensities with true ones, using no code of Harker's."""

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gemmi  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from inputs import Dataset
from numpy.typing import NDArray

Array = NDArray[Any]
SHELLS = 10
# The standard deviation of a normal distribution over its median absolute deviation.
SIGMA_PER_MAD = 1.4826
# How far each element of the metric tensor may differ, relative to the lengths of its two axes.
# This allows 3.5% in a length, which covers a wrong detector distance.
METRIC_TOLERANCE = 0.07


class Merged:
    """The columns of a merged MTZ file."""

    def __init__(self, path: Path) -> None:
        try:
            self.mtz = gemmi.read_mtz_file(str(path))
        except (RuntimeError, ValueError, OSError) as error:
            sys.exit(f"{path} cannot be read as an MTZ file: {error}")
        if not self.has("IMEAN") and not self.has("I"):
            sys.exit(f"{path} has no column IMEAN or I.")
        self.label = "IMEAN" if self.has("IMEAN") else "I"
        self.intensity = self.column(self.label)
        self.hkl: Array = np.array(self.mtz.make_miller_array(), np.int64)
        axes = np.array(self.mtz.cell.orth.mat.tolist())
        self.metric: Array = axes.T @ axes

    def has(self, label: str) -> bool:
        return label in self.mtz.column_labels()

    def column(self, label: str) -> Array:
        return np.array(self.mtz.column_with_label(label).array, float)


def correlation(a: Array, b: Array) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 5 else np.nan


def reindexing_operators(metric: Array, target: Array) -> list[Array]:
    """The integer matrices of determinant 1 that take one metric tensor to the other."""
    rows = np.array(list(itertools.product((-2, -1, 0, 1, 2), repeat=3)))
    squares = ((rows @ metric) * rows).sum(axis=1)
    diagonal = target.diagonal()
    candidates = [rows[abs(squares - square) < METRIC_TOLERANCE * square] for square in diagonal]
    allowed = METRIC_TOLERANCE * np.sqrt(np.outer(diagonal, diagonal))
    return [
        matrix
        for matrix in map(np.array, itertools.product(*candidates))
        if np.isclose(np.linalg.det(matrix), 1)
        and (abs(matrix @ metric @ matrix.T - target) < allowed).all()
    ]


@dataclass
class Match:
    """Measured reflections, paired with the truth's."""

    # Which measured reflections have a true intensity, and the truth's row for each of those.
    used: Array
    rows: Array
    # Whether each is the truth's I(+), and not its I(-).
    is_plus: Array


class Truth(Merged):
    def __init__(self, dataset: Dataset) -> None:
        assert dataset.truth
        super().__init__(dataset.truth)
        self.s2: Array = np.array(self.mtz.make_1_d2_array(), float)
        max_s2 = min(self.s2.max(), dataset.facts.get("score_d_min", 0.01) ** -2)
        self.is_scored = np.isfinite(self.intensity) & (self.s2 <= max_s2)
        # The shells have equal volumes in reciprocal space.
        edges = np.linspace(self.s2.min() ** 1.5, max_s2**1.5, SHELLS + 1)
        self.shell = np.digitize(self.s2**1.5, edges[1:-1])
        means = [self.intensity[self.is_scored & (self.shell == n)] for n in range(SHELLS)]
        if min(map(len, means)) == 0:
            sys.exit(f"{dataset.truth} has too few reflections within the resolution limit.")
        self.shell_mean = np.array([values.mean() for values in means])[self.shell]
        self.keys, self.key_is_plus = self.unique_keys(self.hkl)
        self.order = np.argsort(self.keys)

    def unique_keys(self, hkl: Array) -> tuple[Array, Array]:
        """A number that all symmetry and Friedel mates share, and which Friedel mate each is."""
        operations = self.mtz.spacegroup.operations().sym_ops
        packing = np.array([1 << 32, 1 << 16, 1])
        keys = np.array([hkl @ (np.array(op.rot) // op.DEN @ packing) for op in operations])
        plus, minus = keys.max(axis=0), (-keys).max(axis=0)
        return np.maximum(plus, minus), plus >= minus

    def match(self, hkl: Array, intensity: Array, metric: Array) -> Match:
        """Pairs the reflections in the indexing that gives the best correlation."""

        def match_in(operator: Array) -> Match:
            keys, is_plus = self.unique_keys(hkl @ operator.T)
            rows = self.order[np.searchsorted(self.keys, keys, sorter=self.order) % len(self.keys)]
            used = (self.keys[rows] == keys) & self.is_scored[rows] & np.isfinite(intensity)
            return Match(used, rows[used], (is_plus == self.key_is_plus[rows])[used])

        def merit(match: Match) -> float:
            mean = self.shell_mean[match.rows]
            cc = correlation(intensity[match.used] / mean, self.intensity[match.rows] / mean)
            return float(np.nan_to_num(cc) * np.sqrt(len(mean)))

        best = max(
            map(match_in, reindexing_operators(metric, self.metric)), key=merit, default=None
        )
        if best is None or merit(best) <= 0:
            sys.exit(
                "The result does not have the truth's cell and intensities, so it has no score."
            )
        return best


def scale_onto(true: Array, measured: Array, s2: Array) -> Array:
    """A factor exp(cubic in 1/d^2), since an overall scale and B factor are not errors."""
    bins = np.array_split(np.argsort(s2), min(max(len(s2) // 15, 2), 30))
    bins = [rows for rows in bins if measured[rows].sum() > 0 and true[rows].sum() > 0]
    polynomial = np.polynomial.Polynomial.fit(
        [s2[rows].mean() for rows in bins],
        [np.log(true[rows].sum() / measured[rows].sum()) for rows in bins],
        deg=3 if len(bins) >= 10 else 1,
        w=[measured[rows].mean() / measured[rows].std() for rows in bins],
    )
    return np.asarray(np.exp(polynomial(s2)))


def score(merged_mtz: Path, dataset: Dataset) -> dict[str, str]:
    """The figures of a merged file against the data set's truth, under their columns' names."""
    merged, truth = Merged(merged_mtz), Truth(dataset)
    match = truth.match(merged.hkl, merged.intensity, merged.metric)
    true, shell = truth.intensity[match.rows], truth.shell[match.rows]
    scale = scale_onto(true, merged.intensity[match.used], truth.s2[match.rows])
    measured = scale * merged.intensity[match.used]
    deviations = abs(measured - true) / (scale * merged.column("SIG" + merged.label)[match.used])
    ratios = [SIGMA_PER_MAD * np.median(deviations[shell == n]) for n in np.unique(shell)]
    inner, outer = shell == 0, shell == SHELLS - 1

    anomalous_cc = np.nan
    if merged.has("I(+)") and truth.has("I(+)"):
        own, expected = (file.column("I(+)") - file.column("I(-)") for file in (merged, truth))
        own = np.where(match.is_plus, scale, -scale) * own[match.used]
        own, expected = np.array([own, expected[match.rows]]) / truth.shell_mean[match.rows]
        pairs = np.isfinite(own) & (abs(expected) > 1e-4) & (shell < SHELLS // 3)
        anomalous_cc = correlation(own[pairs], expected[pairs])

    figures = {
        "completeness": len(np.unique(match.rows)) / truth.is_scored.sum(),
        "R": abs(measured - true).sum() / abs(true).sum(),
        "CC": correlation(measured, true),
        "inner CC": correlation(measured[inner], true[inner]),
        "outer CC": correlation(measured[outer], true[outer]),
        "anomalous CC": anomalous_cc,
    }
    texts = {name: f"{value:.4f}" if np.isfinite(value) else "" for name, value in figures.items()}
    return texts | {"error/sigma": f"{min(ratios):.2f} to {max(ratios):.2f}"}
