"""First values of weights. Those that scale by fan read a weight as [kernel..., inputs, outputs]."""

from gradus import _core
from gradus._arrays import ArrayLike, f32, numbers
from gradus._core import Initializer

__all__ = [
    "Initializer",
    "constant",
    "fan_in_uniform",
    "fan_out_normal",
    "lecun_normal",
    "normal",
    "ones",
    "uniform",
    "zeros",
]


def constant(value: ArrayLike) -> Initializer:
    """One number for all elements, or an array of the variable's shape."""
    array = numbers("constant", value, f32)
    return _core.given(array) if array.ndim else _core.filled(float(array))


def zeros() -> Initializer:
    return constant(0)


def ones() -> Initializer:
    return constant(1)


def uniform(low: float, high: float) -> Initializer:
    return _core.uniform(low, high)


def normal(stddev: float) -> Initializer:
    return _core.normal(stddev)


def lecun_normal() -> Initializer:
    """Flax's default."""
    return _core.lecun_normal()


def fan_out_normal() -> Initializer:
    """He's rule by fan out: timm's choice for convolutions."""
    return _core.fan_out_normal()


def fan_in_uniform() -> Initializer:
    """PyTorch's default."""
    return _core.fan_in_uniform()
