"""Frames from files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import File, check_whole, files
from ._errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Sweep:
    """A rotation sweep or a run of stills, from `read_sweeps`. Threads may share one.

    Attributes:
        path: the master file, or the frames' template.
        frames: the frames' numbers: those in their names, or from 1 in a master.
        wavelength: in angstroms.
        distance: from the crystal to the first panel's plane, in millimetres.
        beam_centre: (x, y) in pixels; None if the beam does not meet that plane.
        frame_width: each frame's rotation in degrees; 0 for stills.
        notes: what had to be assumed.
    """

    path: Path
    frames: range
    wavelength: float
    distance: float
    beam_centre: tuple[float, float] | None
    frame_width: float
    notes: list[str]
    _open: _core.OpenSweep = field(repr=False)

    def read(self, number: int) -> NDArray[np.uint16 | np.int32]:
        """The frame with this number, indexed [y, x], as uint16 or int32.

        A detector's marks for bad pixels come out as 65534 and 65535, or as negative numbers.
        """
        check_whole(number=number)
        return self._open.read(number)

    def usable_pixels(self) -> NDArray[np.bool_]:
        """False for the pixels that are masked, never trusted, or in the beamstop's shadow."""
        return self._open.usable_pixels()


def read_sweeps(images: File | Iterable[File], *, geometry: File | None = None) -> list[Sweep]:
    """Reads the headers of whatever `process` takes. Frames are read when they are asked for.

    Args:
        images: NXmx masters, frames, a folder, a template, a list, an XDS.INP or an .expt.
        geometry: a DIALS .expt or a CrystFEL .geom, in place of the headers' detector and beam.
    """
    inputs = files(images)
    if not inputs:
        raise InputError("no images are named")
    return [Sweep(_open=one, **one.describe()) for one in _core.read_sweeps(inputs, geometry)]
