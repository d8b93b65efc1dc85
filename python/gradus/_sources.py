"""Constants, placeholders and random numbers. They join the default graph."""

from collections.abc import Callable

import numpy.typing as npt

from gradus import _core
from gradus._arrays import ArrayLike, Shape, dtype_of, f32, i32, numbers, sizes
from gradus._graph import get_default_graph
from gradus._tensor import Tensor


def _made(function: Callable[..., _core.Value], *arguments: object) -> Tensor:
    graph = get_default_graph()
    with graph._growing():
        return Tensor(graph, function(graph._native, *arguments))


def constant(value: ArrayLike, dtype: npt.DTypeLike | None = None, *, name: str | None = None) -> Tensor:
    """By default whole numbers are i32, and others f32."""
    tensor = _made(_core.constant, numbers("constant", value, dtype))
    return tensor.named(name) if name else tensor


def placeholder(dtype: npt.DTypeLike = f32, shape: Shape = (), *, name: str | None = None) -> Tensor:
    """A tensor that each run is fed: a scalar, unless it has a shape. A size of None is the batch."""
    graph = get_default_graph()
    with graph._lock:
        return _made(
            _core.Graph.placeholder, graph._free_name(name or "placeholder"), dtype_of(dtype), sizes(shape)
        )


def fill(shape: Shape, value: float, dtype: npt.DTypeLike = f32) -> Tensor:
    return _made(_core.fill, dtype_of(dtype), sizes(shape), value)


def zeros(shape: Shape, dtype: npt.DTypeLike = f32) -> Tensor:
    return fill(shape, 0, dtype)


def ones(shape: Shape, dtype: npt.DTypeLike = f32) -> Tensor:
    return fill(shape, 1, dtype)


def linspace(start: float, stop: float, count: int) -> Tensor:
    """Both ends are included."""
    return _made(_core.linspace, start, stop, count)


def range(
    start: float, stop: float | None = None, step: float = 1, dtype: npt.DTypeLike | None = None
) -> Tensor:
    """As Python's range. By default it is i32 unless a bound or the step is a float."""
    start, stop = (0, start) if stop is None else (start, stop)
    if dtype is None:
        dtype = i32 if numbers("range", [start, stop, step]).dtype == i32 else f32
    return _made(_core.range, start, stop, step, dtype_of(dtype))


def random_uniform(shape: Shape, low: float = 0, high: float = 1, *, seed: int | None = None) -> Tensor:
    """New numbers on each run. Their sequence depends on the graph's seed and on `seed`."""
    return _made(_core.random_uniform, sizes(shape), low, high, seed)


def random_normal(shape: Shape, mean: float = 0, stddev: float = 1, *, seed: int | None = None) -> Tensor:
    """New numbers on each run. Their sequence depends on the graph's seed and on `seed`."""
    return _made(_core.random_normal, sizes(shape), mean, stddev, seed)
