"""From what users pass to the arrays and sizes that the extension takes."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from gradus import _core


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array = npt.NDArray[Any]
ArrayLike = npt.ArrayLike | SupportsDLPack
Shape = int | Sequence[int | None]
Size = int | Sequence[int]

f32 = np.dtype(np.float32)
i32 = np.dtype(np.int32)


def error(place: str, cause: str, fix: str) -> _core.Error:
    return _core.Error(f"{place}: {cause}\n  fix: {fix}")


@contextlib.contextmanager
def plain_type_errors() -> Iterator[None]:
    """The extension's own message would show a signature that users never see."""
    try:
        yield
    except TypeError as raised:
        if "incompatible function arguments" not in str(raised):
            raise
        raise TypeError(
            "an argument has the wrong type, such as a float or a text for a whole number"
        ) from None


def dtype_of(dtype: npt.DTypeLike) -> _core.DType:
    if np.dtype(dtype) not in (f32, i32):
        raise error("dtype", f"a graph has no {np.dtype(dtype)}", "give gradus.f32 or gradus.i32")
    return _core.DType.f32 if np.dtype(dtype) == f32 else _core.DType.i32


def as_array(value: ArrayLike) -> Array:
    """Without a copy, where there can be none."""
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return np.from_dlpack(value)  # type: ignore[arg-type]
    return np.asarray(value)


def numbers(place: str, value: ArrayLike, dtype: npt.DTypeLike | None = None) -> Array:
    """By default whole numbers become i32, and others f32. Nothing is cut off to fit an i32."""
    array = as_array(value)
    if array.dtype.kind not in "biuf":
        raise error(
            place, f"takes numbers, but got {type(value).__name__}", "give a number, a list or an array"
        )
    if dtype is None:
        dtype = i32 if array.dtype.kind in "iu" else f32
    wants_whole = dtype_of(dtype) == _core.DType.i32
    with np.errstate(invalid="ignore"):
        converted = np.require(array, dtype, ["C", "A"])
    if wants_whole and array.dtype != i32 and not np.array_equal(converted, array):
        raise error(
            place, f"takes i32, which cannot hold these {array.dtype}", "give whole numbers below 2^31"
        )
    return converted


def sizes(shape: Shape) -> list[int]:
    """None is the batch."""
    given = [shape] if isinstance(shape, int | np.integer) else shape
    return [_core.BATCH if size is None else operator.index(size) for size in given]


def pair(size: Size) -> list[int]:
    both = [size, size] if isinstance(size, int | np.integer) else list(size)
    if len(both) != 2:
        raise error("size", f"{size!r} is not allowed", "give a number, or (rows, columns)")
    return [operator.index(side) for side in both]


def sides(padding: Size) -> list[int]:
    if isinstance(padding, str):
        raise error("padding", f"{padding!r} is not allowed", "give a number, such as kernel // 2")
    if not isinstance(padding, int | np.integer) and len(padding) == 4:
        return list(padding)
    rows, columns = pair(padding)
    return [rows, rows, columns, columns]
