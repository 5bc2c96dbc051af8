"""Looks for bias in unmerged observations, by class, against a sweep's true intensities."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import read_json
from inputs import Dataset
from score import Merged, Truth, scale_onto

COLUMNS = ["observations", "number", "bias, %", "mean error/sigma", "its s.d."]
# The mean of fewer observations than this says nothing about a bias of a few per cent.
MIN_OBSERVATIONS = 30


def bias_rows(result: Path, dataset: Dataset) -> Iterator[list[object]]:
    """One row for each class of the observations in XDS_ASCII.HKL that are not outliers."""
    (sweep,) = read_json(result / "report.json")["sweeps"]
    truth = Truth(dataset)
    table = np.loadtxt(result / "XDS_ASCII.HKL", comments="!")
    table = table[table[:, 4] > 0]
    match = truth.match(table[:, :3].astype(int), table[:, 3], Merged(result / "merged.mtz").metric)
    measured, sigma, z, rlp, peak_percent = table[match.used][:, [3, 4, 7, 8, 9]].T

    true, s2 = truth.intensity[match.rows], truth.s2[match.rows]
    if truth.has("I(+)"):
        mates = np.where(match.is_plus, *(truth.column(c)[match.rows] for c in ("I(+)", "I(-)")))
        true = np.where(np.isfinite(mates), mates, true)
    scale = scale_onto(true, measured, s2)
    measured, sigma = measured * scale, sigma * scale

    # The reciprocal Lorentz factor is zeta sin(2 theta).
    zeta = rlp / np.sin(2 * np.arcsin(np.sqrt(s2) * sweep["wavelength"] / 2))
    first, last = sweep["frames"]
    degrees_from_end = np.minimum(z - (first - 1), last - z) * sweep["width"]
    mosaicity = dataset.facts.get("mosaicity_deg", sweep["integration"]["mosaicity"])
    is_at_end = degrees_from_end * zeta < 3 * mosaicity
    classes = {
        "weak": true < np.median(sigma),
        "strong": true > 30 * np.median(sigma),
        "masked or overlapped": (peak_percent < 90) & ~is_at_end,
        "at the scan's end": (peak_percent < 90) & is_at_end,
        "near the axis": zeta < 0.2,
    }
    for name, rows in classes.items():
        if rows.sum() >= MIN_OBSERVATIONS:
            errors = ((measured - true) / sigma)[rows]
            bias = 100 * (measured[rows].sum() / true[rows].sum() - 1)
            yield [name, rows.sum(), f"{bias:+.1f}", f"{errors.mean():+.2f}", f"{errors.std():.2f}"]
