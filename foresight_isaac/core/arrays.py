"""The array type, and the check that keeps NaN away from the compiled kernels."""

from typing import Any

import numpy as np
import numpy.typing as npt

from foresight_isaac.core.errors import InputError

Array = npt.NDArray[Any]


def checked(name: str, value: npt.ArrayLike, *shape: int) -> Array:
    """A finite float64 copy of `value` with this shape; a leading -1 allows any length."""
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of equal length") from None
    if shape[0] == -1 and array.size == 0:
        return array.reshape(0, *shape[1:])
    if array.shape != ((*array.shape[:1], *shape[1:]) if shape[0] == -1 else shape):
        wanted = ", ".join("N" if size == -1 else str(size) for size in shape)
        raise InputError(f"{name} must have shape [{wanted}], not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity")
    return array


def unit_circle(count: int) -> Array:
    """Evenly spaced points [count, 2], starting on the x axis."""
    return np.exp(2j * np.pi * np.arange(count) / count).view(np.float64).reshape(-1, 2)


def lengths(vectors: Array) -> Array:
    """Euclidean length along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
