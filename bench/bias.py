"""Looks for bias in single observations, by kind, against a simulated sweep's true intensities."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import gemmi  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Choice = NDArray[np.bool_]


class Observations:
    """Those of XDS_ASCII.HKL that Harker kept, on the scale of the truth."""

    def __init__(self, result: Path, sweep: Path, score: ModuleType) -> None:
        self.facts = json.loads((sweep / "truth.json").read_text())
        truth = gemmi.read_mtz_file(str(sweep / "truth.mtz"))
        cell = gemmi.read_mtz_file(str(result / "merged.mtz")).cell
        table = np.loadtxt(result / "XDS_ASCII.HKL", comments="!")
        table = table[table[:, 4] > 0]
        find, s2 = score.sphere_lookup(truth), truth.make_1_d2_array()

        def matched(change: Floats) -> tuple[Floats, Floats, Floats]:
            row, sign = find(table[:, :3].astype(int) @ change.T)
            used = (row >= 0) & (s2[row] <= self.facts["score_d_min"] ** -2)
            true = np.where(sign > 0, *(score.column(truth, c)[row] for c in ("I(+)", "I(-)")))
            return table[used], true[used], s2[row][used]

        self.table, self.true, self.s2 = max(
            map(matched, score.basis_changes(cell, truth.cell)),
            key=lambda match: np.corrcoef(match[0][:, 3], match[1])[0, 1],
        )
        scale = score.smooth_scale(self.s2, self.true, self.table[:, 3])
        self.measured, self.sigma = self.table[:, 3] * scale, self.table[:, 4] * scale

    def kinds(self) -> Iterator[tuple[str, Choice]]:
        z, lp, share = self.table[:, 7], self.table[:, 8], self.table[:, 9]
        zeta = lp / np.sin(2 * np.arcsin(np.sqrt(self.s2) * self.facts["wavelength"] / 2))
        from_end = np.minimum(z, self.facts["frames"] - z) * self.facts["width_deg"]
        is_at_end = from_end * zeta < 3 * self.facts["mosaicity_deg"]
        yield "weak", self.true < np.median(self.sigma)
        yield "strong", self.true > 30 * np.median(self.sigma)
        yield "cut or overlapped", (share < 90) & ~is_at_end
        yield "at the scan's end", (share < 90) & is_at_end
        yield "near the axis", zeta < 0.2

    def figures(self, chosen: Choice) -> str:
        """The mean and the spread of (measured - true) / sigma, and the relative bias."""
        errors = ((self.measured - self.true) / self.sigma)[chosen]
        bias = self.measured[chosen].sum() / self.true[chosen].sum() - 1
        return f"{chosen.sum()} | {100 * bias:+.1f} | {errors.mean():+.2f} | {errors.std():.2f}"


def rows(name: str, result: Path, sweep: Path, check: Path) -> Iterator[str]:
    sys.path.insert(0, str(check))
    observations = Observations(result, sweep, __import__("score"))
    for kind, chosen in observations.kinds():
        if chosen.sum() >= 30:
            yield f"| `{name}` | {kind} | {observations.figures(chosen)} |"
