"""Checks of what a caller gives. An array is copied only if its type or layout will not do."""

import numbers
import os
from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _core
from ._errors import InputError


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


File: TypeAlias = str | os.PathLike[str]
AnyArray: TypeAlias = ArrayLike | SupportsDLPack
# NumPy's for positions on the host, and a DLPack object for positions on a device.
Output: TypeAlias = NDArray[Any] | Any

# DLPack's numbers for plain and for pinned host memory, and for a CUDA device's.
_HOST_MEMORY = (1, 3)
_CUDA = 2


def files(given: File | Iterable[File]) -> list[File]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def check_type(kind: type, **given: object) -> None:
    """Names the argument, which the compiled module's own complaint would not."""
    words: dict[type, str] = {numbers.Integral: "a whole number", numbers.Real: "a number"}
    for name, value in given.items():
        if not isinstance(value, kind):
            wanted = words.get(kind, f"a {kind.__name__}")
            raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_whole(**given: object) -> None:
    check_type(numbers.Integral, **given)


def check_real(**given: object) -> None:
    check_type(numbers.Real, **given)


def check_range(name: str, value: ArrayLike | None, low: float, high: float) -> None:
    if value is None:
        return
    values = as_numpy(name, value)
    if not np.all((values >= low) & (values <= high)):
        raise InputError(f"{name} must be from {low:g} to {high:g}")


def is_on_device(given: object) -> bool:
    place = getattr(given, "__dlpack_device__", None)
    return place is not None and place()[0] not in _HOST_MEMORY


def as_numpy(name: str, given: Any) -> NDArray[Any]:  # noqa: ANN401
    if is_on_device(given):
        raise InputError(f"{name} must lie in the host's memory")
    try:
        is_foreign = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
        array = np.from_dlpack(given) if is_foreign else np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name} is no array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def host_array(
    name: str, given: AnyArray, dtype: DTypeLike, shape: tuple[int | None, ...] | None = None
) -> NDArray[Any]:
    """Contiguous and of this type. None in the shape stands for any length."""
    array = as_numpy(name, given)
    if shape is not None and (
        array.ndim != len(shape)
        or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True))
    ):
        wanted = ", ".join("n" if n is None else str(n) for n in shape)
        found = ", ".join(map(str, array.shape))
        raise InputError(f"{name} must have the shape ({wanted}), not ({found})")
    with np.errstate(invalid="ignore"):
        fitted = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    is_narrowed = fitted.dtype.kind in "iu" and not np.can_cast(array.dtype, fitted.dtype)
    if is_narrowed and not np.array_equal(fitted, array):
        raise InputError(f"{name} must hold whole numbers that fit {fitted.dtype}")
    return fitted


def periodic_flags(periodic: tuple[bool, bool, bool]) -> list[bool]:
    return [bool(flag) for flag in host_array("periodic", periodic, np.bool_, (3,))]


class _InDefaultStream:
    """Has a device array's owner finish its work on it before ours begins, as DLPack lays down.

    Harker's streams wait for CUDA's legacy default stream, whose number in DLPack is 1.
    """

    def __init__(self, array: Any) -> None:  # noqa: ANN401
        self._array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, index = self._array.__dlpack_device__()
        return kind, index

    def __dlpack__(self, **_: object) -> object:
        return self._array.__dlpack__(stream=1 if self.__dlpack_device__()[0] == _CUDA else None)


def any_array(name: str, given: AnyArray, dtype: DTypeLike) -> AnyArray:
    """One on a device cannot be converted here, and is left for the binding to check."""
    return _InDefaultStream(given) if is_on_device(given) else host_array(name, given, dtype)


def positions_and_type(positions: AnyArray) -> tuple[AnyArray, DTypeLike]:
    """Single precision is kept, and anything else becomes double."""
    if is_on_device(positions):
        ordered = _InDefaultStream(positions)
        return ordered, np.float32 if _core.is_single(ordered) else np.float64
    array = as_numpy("positions", positions)
    dtype: DTypeLike = np.float32 if array.dtype == np.float32 else np.float64
    return host_array("positions", array, dtype), dtype
