"""Spot finding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import AnyArray, as_numpy, check_range, check_real, check_whole, host_array
from ._errors import InputError
from ._sweeps import Sweep


@dataclass(frozen=True, kw_only=True, eq=False)
class Spots:
    """A row for each spot.

    Attributes:
        positions: the centroids (x, y, z), in pixels and frames. The pixel [j, i] spans x from i to
            i + 1 and y from j to j + 1. Frame number n spans z from n - 1 to n.
        intensities: the sums of their pixels.
        sizes: the numbers of their pixels.
        vectors: reciprocal vectors in 1/A, with the goniometer at zero; None without a Sweep.
    """

    positions: NDArray[np.float64]
    intensities: NDArray[np.float64]
    sizes: NDArray[np.int32]
    vectors: NDArray[np.float64] | None


def _stack_of(frames: AnyArray) -> _core.OpenSweep:
    if isinstance(frames, list) and any(isinstance(item, Sweep) for item in frames):
        raise TypeError("frames must be one Sweep, not a list of them")
    array = as_numpy("frames", frames)
    if array.ndim not in (2, 3) or array.size == 0 or max(array.shape[-2:]) > 65535:
        raise InputError(
            "frames must have the shape (y, x) or (frames, y, x), with sides from 1 to 65535, "
            f"not {array.shape}"
        )
    dtype = array.dtype if array.dtype in (np.uint16, np.uint32) else np.int32
    return _core.OpenSweep(host_array("frames", array, dtype).reshape(-1, *array.shape[-2:]))


def find_spots(
    frames: Sweep | AnyArray,
    *,
    usable: AnyArray | None = None,
    gain: float | None = None,
    sigma: float = 3.0,
    min_size: int | None = None,
    stills: bool = False,
    device: str = "cpu",
    threads: int = 0,
) -> Spots:
    """Finds strong pixels, and joins them into spots across consecutive frames.

    A sweep's frames that cannot be read are left out, with a RuntimeWarning.

    Args:
        frames: a Sweep, or counts of the shape (y, x) or (frames, y, x), numbered from 1. Negative
            counts, and the top two values of uint16, take no part.
        usable: of the shape (y, x); False for further pixels to leave out.
        gain: counts for each photon; by default the sweep's, or 1.
        sigma: how far a strong pixel stands out from its surroundings.
        min_size: the fewest pixels in a spot; by default 3, or 2 on stills, and fewer for a strong
            spot that is sharper than a pixel.
        stills: join nothing across frames. A Sweep of stills implies it.
        device: "cpu", "auto", "cuda[:N]" or "opencl[:N]".
        threads: 0 for one to each core.
    """
    check_whole(min_size=min_size or 0, threads=threads)
    check_real(sigma=sigma)
    check_range("gain", gain, 1e-3, 1e5)
    check_range("sigma", sigma, 1, 100)
    check_range("min_size", min_size, 1, 1000)
    mask = None if usable is None else host_array("usable", usable, np.bool_, (None, None))
    source = frames._open if isinstance(frames, Sweep) else _stack_of(frames)
    fields = source.find_spots(mask, gain, sigma, min_size, bool(stills), device, threads)
    if not isinstance(frames, Sweep):
        fields["vectors"] = None
    return Spots(**fields)
