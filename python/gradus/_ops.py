"""Operations on tensors. They broadcast as NumPy's do, and take numbers and arrays too."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
import numpy.typing as npt

from gradus import _core
from gradus._arrays import Shape, Size, dtype_of, i32, pair, sides, sizes
from gradus._sources import constant
from gradus._tensor import Tensor, TensorLike, apply, graph_of, primitive, refuse_bools

F = TypeVar("F", bound=Callable[..., Tensor])


class _Reduction(Protocol):
    def __call__(
        self, x: TensorLike, axis: int | Sequence[int] | None = None, keepdims: bool = False
    ) -> Tensor: ...


class _Pool(Protocol):
    def __call__(
        self, x: TensorLike, kernel: Size = 2, stride: Size | None = None, padding: Size = 0
    ) -> Tensor: ...


def _as(native: Callable[..., object], function: F) -> F:
    function.__name__ = function.__qualname__ = native.__name__
    return function


def _of_one(native: Callable[..., _core.Value]) -> Callable[[TensorLike], Tensor]:
    def function(x: TensorLike) -> Tensor:
        return apply(native, [x])

    return _as(native, function)


def _of_two(native: Callable[..., _core.Value]) -> Callable[[TensorLike, TensorLike], Tensor]:
    def function(a: TensorLike, b: TensorLike) -> Tensor:
        return apply(native, [a, b])

    return _as(native, function)


def _reduction(native: Callable[..., _core.Value]) -> _Reduction:
    def function(x: TensorLike, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
        """Over the given axes, or over all."""
        axes = [] if axis is None else np.atleast_1d(axis).tolist()
        return apply(native, [x], axes, keepdims) if axes or axis is None else apply(_core.add, [x, 0])

    return _as(native, function)


def _pool(native: Callable[..., _core.Value]) -> _Pool:
    def function(x: TensorLike, kernel: Size = 2, stride: Size | None = None, padding: Size = 0) -> Tensor:
        """Of images [N, H, W, C]. The stride is by default the kernel."""
        return apply(native, [x], pair(kernel), pair(kernel if stride is None else stride), sides(padding))

    return _as(native, function)


abs = _of_one(primitive("abs"))
square = _of_one(primitive("square"))
sqrt = _of_one(primitive("sqrt"))
exp = _of_one(primitive("exp"))
expm1 = _of_one(primitive("expm1"))
log = _of_one(primitive("log"))
sin = _of_one(primitive("sin"))
cos = _of_one(primitive("cos"))
tanh = _of_one(primitive("tanh"))
sigmoid = _of_one(primitive("sigmoid"))
relu = _of_one(primitive("relu"))
relu6 = _of_one(primitive("relu6"))
gelu = _of_one(primitive("gelu"))
silu = _of_one(_core.silu)
hard_sigmoid = _of_one(_core.hard_sigmoid)
hard_swish = _of_one(_core.hard_swish)
floor = _of_one(primitive("floor"))
stop_gradient = _of_one(_core.stop_gradient)
zeros_like = _of_one(_core.zeros_like)
ones_like = _of_one(_core.ones_like)
flatten = _of_one(_core.flatten)
argmax = _of_one(_core.argmax)
global_avg_pool = _of_one(_core.global_avg_pool)
softmax = _of_one(_core.softmax)
log_softmax = _of_one(_core.log_softmax)

add = _of_two(_core.add)
subtract = _of_two(_core.subtract)
multiply = _of_two(_core.multiply)
divide = _of_two(_core.divide)
maximum = _of_two(_core.maximum)
minimum = _of_two(_core.minimum)
less = _of_two(_core.less)
greater = _of_two(_core.greater)
equal = _of_two(_core.equal)
matmul = _of_two(_core.matmul)

sum = _reduction(_core.sum)
mean = _reduction(_core.mean)
max = _reduction(_core.max)
min = _reduction(_core.min)

max_pool = _pool(_core.max_pool)
avg_pool = _pool(_core.avg_pool)


def _tensor(
    value: TensorLike, dtype: npt.DTypeLike | None = None, beside: Sequence[TensorLike] = ()
) -> Tensor:
    """For an operand whose type is not that of the others."""
    with graph_of(beside):
        return value if isinstance(value, Tensor) else constant(value, dtype)


def where(condition: TensorLike, a: TensorLike, b: TensorLike) -> Tensor:
    """a where the condition is above zero, and b elsewhere."""
    refuse_bools("where", [condition])
    return apply(_core.where, [_tensor(condition, np.float32, [a, b]), a, b])


def cast(x: TensorLike, dtype: npt.DTypeLike) -> Tensor:
    """To i32, it rounds toward zero."""
    return apply(_core.cast, [_tensor(x)], dtype_of(dtype))


def reshape(x: TensorLike, shape: Shape) -> Tensor:
    """One size may be -1, for the rest. The batch must stay an axis of its own."""
    return apply(_core.reshape, [_tensor(x)], sizes(shape))


def broadcast_to(x: TensorLike, shape: Shape) -> Tensor:
    return apply(_core.broadcast_to, [_tensor(x)], sizes(shape))


def transpose(x: TensorLike, order: Sequence[int] | None = None) -> Tensor:
    """By default it reverses the axes."""
    x = _tensor(x)
    return apply(_core.transpose, [x], list(reversed(range(len(x.shape))) if order is None else order))


def conv2d(
    x: TensorLike,
    weight: TensorLike,
    stride: Size = 1,
    padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Of images [N, H, W, C] and a weight [height, width, C / groups, outputs]."""
    return apply(_core.conv2d, [x, weight], pair(stride), sides(padding), pair(dilation), groups)


def layer_norm(x: TensorLike, weight: TensorLike, bias: TensorLike, epsilon: float = 1e-5) -> Tensor:
    """Standardizes x along its last axis, which the two vectors then scale and shift."""
    return apply(_core.layer_norm, [x, weight, bias], epsilon)


def attention(qkv: TensorLike, heads: int) -> Tensor:
    """Self-attention, from [N, tokens, 3 * D] to [N, tokens, D]. A token holds its query, key and value."""
    return apply(_core.attention, [qkv], heads)


def one_hot(labels: TensorLike, classes: int) -> Tensor:
    return apply(_core.one_hot, [_tensor(labels, i32)], classes)


def cross_entropy(logits: TensorLike, labels: TensorLike, label_smoothing: float = 0) -> Tensor:
    """The loss of each example, from logits [N, K] and i32 labels [N]."""
    operands = [_tensor(logits, np.float32, [labels]), _tensor(labels, i32, [logits])]
    return apply(_core.cross_entropy, operands, label_smoothing)
